"""A stated metric and model travel, and none is guessed."""

import json

import numpy as np
import pytest

import vecconv
from tests.support import refusal

NEARLY_UNIT = np.float32([[0.6, 0.8], [1.005, 0], [0, -0.995]])
UNEQUAL = np.float32([[3, 4], [1, 0], [0, 2]])
FIXING = {"faiss": "dot", "chroma": "dot", "qdrant": "dot", "sqlite": "cosine"}


def save(path, rows=UNEQUAL, first=0, **options):
    return vecconv.save(path, rows, range(first, first + len(rows)), **options)


@pytest.mark.parametrize("format", FIXING)
def test_unit_rows_go_on_unaltered(tmp_path, format):
    assert save(tmp_path / "a", NEARLY_UNIT, format=format).metric == FIXING[format]
    assert vecconv.load(tmp_path / "a").vectors.tobytes() == NEARLY_UNIT.tobytes()
    assert vecconv.inspect(tmp_path / "a").metric == FIXING[format]


@pytest.mark.parametrize("format", FIXING)
def test_a_late_row_of_another_length_is_refused(tmp_path, format, monkeypatch):
    monkeypatch.setattr("vecconv.core.batch.BATCH_BYTES", 1)
    rows = np.float32([*NEARLY_UNIT, [1.02, 0]])
    said = refusal(save, tmp_path / "a", rows, format=format)
    assert "row 4" in said
    assert "--metric cosine or" in said
    assert not list(tmp_path.iterdir())
    assert save(tmp_path / "a", rows, format=format, metric="l2").metric == "l2"


@pytest.mark.parametrize("name", ["a.duckdb", "a.lance", "a.parquet"])
def test_no_guess_is_recorded(tmp_path, name):
    assert save(tmp_path / name).metric is None
    assert vecconv.inspect(tmp_path / name).metric is None


@pytest.mark.parametrize("end", ["parquet", "arrow", "vecl", "safetensors", "h5", "npz", "vec"])
def test_a_metric_passes_through_a_file(tmp_path, cli, end):
    save(tmp_path / "a.db", metric="l2")
    assert "metric l2" in cli("convert", tmp_path / "a.db", path := tmp_path / f"b.{end}")[2]
    assert json.loads(cli("inspect", path, "--json")[1])["metric"] == "l2"
    assert vecconv.convert(path, tmp_path / "c.db").metric == "l2"


@pytest.mark.parametrize("name", ["a.db", "a.duckdb", "a.vecl"])
def test_append_holds_to_the_metric(tmp_path, name):
    save(path := tmp_path / name, metric="l2")
    save(new := tmp_path / "new.parquet", first=3, metric="cosine")
    assert "--metric l2" in refusal(vecconv.convert, new, path, append=True)
    vecconv.convert(new, path, append=True, metric="l2")
    save(path, first=6, append=True)
    assert (vecconv.inspect(path).metric, len(vecconv.load(path))) == ("l2", 9)


def test_a_table_without_a_place_for_the_metric_says_so(tmp_path):
    with pytest.importorskip("duckdb").connect(path := tmp_path / "a.duckdb") as database:
        database.execute("CREATE TABLE embeddings (id BIGINT PRIMARY KEY, embedding FLOAT[2])")
    for first, how in enumerate(["overwrite", "append"]):
        options = {"first": 3 * first, "metric": "l2", how: True}
        assert "l2 is lost; pass --drop-meta" in refusal(save, path, **options)
        assert save(path, drop_meta=True, **options).rows == 3 + 3 * first


def test_other_models_and_metrics_are_not_joined(tmp_path):
    paths, out = [tmp_path / f"{n}.parquet" for n in range(3)], tmp_path / "out.vecl"
    save(paths[0], metric="dot", meta={"model": "a"})
    save(paths[1], first=3, metric="l2", meta={"model": "a"})
    save(paths[2], first=6, meta={"model": "b"})
    assert "its model is 'b'" in refusal(vecconv.load, paths)
    assert "its model is 'b'" in refusal(vecconv.convert, paths[1], out, join=paths[2])
    assert "dot and l2; pass --metric" in refusal(vecconv.convert, paths[:2], out)


@pytest.mark.parametrize(
    ("step", "stated", "kept"),
    [
        ({"pca": 1}, "l2", "l2"),
        ({"pca": 1}, "dot", None),
        ({"normalize": True}, "dot", "dot"),
        ({"binarize": True}, "dot", None),
    ],
)
def test_steps(tmp_path, step, stated, kept):
    save(tmp_path / "a.parquet", metric=stated)
    vecconv.convert(tmp_path / "a.parquet", tmp_path / "b.parquet", **step)
    assert vecconv.inspect(tmp_path / "b.parquet").metric == kept
