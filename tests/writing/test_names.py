"""The names and the shape that an output has unasked."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import vecconv

ROWS = [[0.6, 0.8], [1.0, 0.0]]


@pytest.fixture
def named(tmp_path):
    vectors = pa.array(ROWS, pa.list_(pa.float32()))
    pq.write_table(pa.table({"sku": ["a", "b"], "vec": vectors}), tmp_path / "in.parquet")
    return tmp_path / "in.parquet"


@pytest.mark.parametrize("end", ["arrow", "jsonl", "json", "csv", "npz", "vecl", "db", "duckdb"])
def test_names_come_back(named, tmp_path, end):
    assert not vecconv.convert(named, tmp_path / f"a.{end}", verify=True).renamed
    vecconv.convert(tmp_path / f"a.{end}", tmp_path / "back.parquet")
    assert pq.read_table(tmp_path / "back.parquet").to_pydict() == pq.read_table(named).to_pydict()


def test_no_keep_names(named, tmp_path, cli):
    assert cli("convert", named, tmp_path / "a.jsonl", "--no-keep-names")[0] == 0
    assert list(json.loads((tmp_path / "a.jsonl").read_text().split()[0])) == ["id", "embedding"]


@pytest.mark.parametrize(
    "content",
    [
        {"ids": ["a", "b"], "embeddings": ROWS},
        [{"id": key, "embeddings": {"float": row}} for key, row in zip("ab", ROWS, strict=True)],
    ],
)
def test_lists_and_paths_give_no_names(file, tmp_path, content):
    vecconv.convert(file(json.dumps(content), "in.json"), tmp_path / "a.parquet")
    assert pq.read_schema(tmp_path / "a.parquet").names == ["id", "embedding"]


def test_an_array_keeps_its_name_among_arrays(tmp_path):
    np.savez(tmp_path / "in.npz", words=["a", "b"], vectors=np.float32(ROWS))
    vecconv.convert(tmp_path / "in.npz", tmp_path / "a.npz")
    vecconv.convert(tmp_path / "in.npz", tmp_path / "a.json")
    with np.load(tmp_path / "a.npz") as found:
        assert sorted(found) == ["vectors", "words"]
    assert list(json.loads((tmp_path / "a.json").read_text())) == ["a", "b"]


def test_keys_that_json_would_not_show_are_called_id(file, tmp_path):
    rows = [{"title": t, "doc_id": n, "vec": ROWS[n]} for n, t in enumerate("ab")]
    vecconv.convert(file(json.dumps(rows), "in.json"), tmp_path / "a.jsonl", key="title")
    assert list(vecconv.load(tmp_path / "a.jsonl").keys) == ["a", "b"]


def test_collections_keep_their_names_and_an_existing_one_its_fields(named, tmp_path):
    for name in ("docs", "faq"):
        vecconv.convert(named, tmp_path / "a.duckdb", collection_name=name, keep_names=False)
        vecconv.convert(tmp_path / "a.duckdb", tmp_path / "b.duckdb", collection=name)
    vecconv.convert(named, tmp_path / "b.duckdb", collection_name="faq", overwrite=True)
    with pytest.importorskip("duckdb").connect(tmp_path / "b.duckdb") as database:
        for name in ("docs", "faq"):
            fields = database.execute(f"select * from {name}").description
            assert [field[0] for field in fields] == ["id", "embedding"]


def test_qdrant_gets_an_unnamed_vector(named, tmp_path):
    pytest.importorskip("qdrant_client")
    named = pq.read_table(named).set_column(0, "sku", pa.array([1, 2]))
    vecconv.save(tmp_path / "q", named, format="qdrant", key="sku", metric="dot")
    settings = json.loads((tmp_path / "q/meta.json").read_text())["collections"]["embeddings"]
    assert settings["vectors"]["size"] == 2


@pytest.mark.parametrize(("source", "wanted"), [("word2vec-bin",) * 2, ("word2vec", "packed")])
def test_bin(tmp_path, source, wanted):
    vecconv.save(tmp_path / "in", np.float32(ROWS), ["a", "b"], format=source)
    assert vecconv.convert(tmp_path / "in", tmp_path / "a.bin").target_format == wanted
