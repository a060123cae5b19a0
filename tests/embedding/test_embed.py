import csv
import json
import os
from pathlib import Path

import numpy as np
import pytest

import vecconv
from tests.embedding.stand_in import vectors_of
from tests.stores.clients import PostgresClient
from tests.support import refusal, warns

pytest.importorskip("pyarrow")

MODEL = "own/tiny"
TEXTS = [f"this is the long text of row number {row}" for row in range(40)]
KEYS = [f"k{row}" for row in range(40)]
OLD = np.random.default_rng(0).standard_normal((40, 6), np.float32)
STORES = {"sqlite": "apsw", "duckdb": "duckdb", "lance": "lance", "chroma": "chromadb"}
STORES["qdrant"] = "qdrant_client"
STORES["milvus"] = "milvus_lite"


def records(path="in.jsonl", texts=TEXTS, **more):
    rows = [
        {"id": f"k{row}", "text": text, "page": row, **{n: c[row] for n, c in more.items()}}
        for row, text in enumerate(texts)
    ]
    with open(path, "w", newline="") as file:
        if path.endswith(".csv"):
            (writer := csv.DictWriter(file, rows[0])).writeheader()
            writer.writerows(rows)
        elif path.endswith(".jsonl"):
            file.writelines(json.dumps(row) + "\n" for row in rows)
    if path.endswith(".parquet"):
        import pyarrow.parquet

        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path)
    return path


def assert_embedded(table, columns=("text", "page")):
    assert sorted(table.keys) == sorted(KEYS)
    assert sorted(table.columns) == sorted(columns)
    assert np.array_equal(table[KEYS], vectors_of(TEXTS))
    assert (table.metadata["model"], table.metric) == (MODEL, "cosine")


@pytest.mark.parametrize("name", ["in.jsonl", "in.csv", "in.parquet"])
def test_a_source_without_vectors_keeps_its_key_and_its_numbers(tiny, name):
    source = records(name, price=[0.5] * 40, rating=[1.5] * 40)
    report = vecconv.convert(source, "out.parquet", embed=MODEL, verify=True)
    assert (report.embedded, report.keys_from, report.text_from) == (40, "id", "text")
    assert_embedded(vecconv.load("out.parquet"), ("text", "page", "price", "rating"))


@pytest.mark.parametrize("name", ["in.jsonl", "in.csv", "in.parquet"])
@pytest.mark.parametrize("present", [0, 20, 40])
def test_old_vectors_are_replaced_even_where_they_are_missing(tiny, name, present):
    source = records(name, embedding=OLD[:present].tolist() + [None] * (40 - present))
    assert_embedded(vecconv.load(source, embed=MODEL))


@pytest.mark.parametrize("to", ["vecl", "parquet", "arrow", "npz", "npy", "csv", "json", *STORES])
def test_each_container_is_a_source(tiny, to):
    pytest.importorskip(STORES.get(to, "numpy"))
    columns, meta = {"text": TEXTS, "page": list(range(40))}, {"model": "old", "licence": "MIT"}
    vecconv.save(f"in.{to}", OLD, KEYS, columns=columns, meta=meta, metric="l2", format=to)
    vecconv.convert(f"in.{to}", "out.vecl", embed=MODEL)
    assert_embedded(table := vecconv.load("out.vecl"))
    assert table.metadata["licence"] == "MIT"


def test_a_typed_column_is_replaced_and_a_further_one_stays(tiny, client_of):
    location = client_of(PostgresClient).location
    with pytest.importorskip("psycopg").connect(location) as connection:
        connection.execute(
            "CREATE EXTENSION IF NOT EXISTS vector;"
            "CREATE TABLE docs (id int PRIMARY KEY, content text, vec vector(2), image vector(2));"
            "INSERT INTO docs VALUES (1, 'a', '[1,2]', '[3,4]'), (2, 'b', NULL, '[5,6]')"
        )
    table = vecconv.load(location, embed=MODEL)
    assert list(table.columns) == ["content", "image"]
    assert np.array_equal(table[["1", "2"]], vectors_of("ab"))


@pytest.mark.parametrize("name", ["in.jsonl", "in.parquet"])
def test_no_old_vector_stays_inside_an_object(tiny, name):
    pose = {"vector": [0.5, 1.5]}
    records(name, doc=[{"embedding": [0.5] * 32, "pose": pose}] * 40)
    vecconv.convert(name, "out.parquet", embed=MODEL, verify=True)
    assert_embedded(table := vecconv.load("out.parquet"), ("text", "page", "doc"))
    assert list(table.columns["doc"]) == [{"embedding": None, "pose": pose}] * 40
    named = vecconv.load(name, embed=MODEL, vector="doc.pose.vector")
    assert named.columns["doc"][0]["pose"] == {"vector": None}


def test_an_application_is_told_of_the_new_model_only(tiny):
    pytest.importorskip("lance")
    meta = {"embeddingModel": "old", "team": "a"}
    vecconv.save("t.vecl", OLD, KEYS, columns={"text": TEXTS}, meta=meta)
    asked = {"target_format": "lance", "framework": "langchain", "metric": "l2"}
    report = vecconv.convert("t.vecl", "app/", embed=MODEL, dim=8, **asked)
    assert "model 'own/tiny'; model.steps 'embed 16, dim 8'" in report.open_with.splitlines()[0]
    assert set(vecconv.load("app").metadata) == {"team", "model", "model.steps"}


def test_a_matrix_gets_its_texts_from_its_folder_or_a_join(tiny):
    os.mkdir("parts")
    np.save("parts/embeddings.npy", OLD)
    records("parts/chunks.jsonl")
    assert_embedded(vecconv.load("parts", embed=MODEL))
    vecconv.save("in.vecl", OLD, KEYS)
    assert "--text" in refusal(vecconv.load, "in.vecl", embed=MODEL)
    assert_embedded(vecconv.load("in.vecl", embed=MODEL, join="parts/chunks.jsonl"))


def test_rows_are_chosen_first_and_the_text_may_be_left_out(tiny):
    pytest.importorskip("duckdb")
    options = {"where": "page < 9", "sample": 3, "keep": "page", "duplicates": "last"}
    table = vecconv.load(records(), embed=MODEL, rename={"page": "p"}, **options)
    assert list(table.columns) == ["p"]
    assert len(tiny.sent) == 3
    assert np.array_equal(table.vectors, vectors_of(TEXTS[p] for p in table.columns["p"]))
    chosen = vecconv.load("in.jsonl", embed=MODEL, select=["k7", "k2"])
    assert np.array_equal(chosen.vectors, vectors_of([TEXTS[7], TEXTS[2]]))


def test_equal_texts_go_once_and_long_ones_are_counted(tiny, monkeypatch, cli):
    monkeypatch.setattr("vecconv.steps.embed.WINDOW_ROWS", 4)
    texts = ["a", "b" * 200, "a", "cc", "a", "b" * 200]
    status, _, said = cli("convert", records(texts=texts), "out.vecl", "--embed", MODEL)
    assert status == 0
    assert "3 texts embedded" in said
    assert "the model reads: 2 (first at row 2" in said
    assert tiny.sent == ["b" * 200, "cc", "a"]
    assert np.array_equal(vecconv.load("out.vecl").vectors, vectors_of(texts))


def test_a_row_without_text_is_a_bad_row(tiny):
    source = records(texts=["a", None, " ", "b"])
    assert "row 2, key 'k1': it has no text" in refusal(vecconv.load, source, embed=MODEL)
    with warns("bad rows skipped: 2"):
        assert vecconv.load(source, embed=MODEL, on_bad_row="skip").keys == ["k0", "k3"]


def test_a_failed_run_goes_on_from_a_private_cache(tiny, monkeypatch, cache_folder):
    monkeypatch.setattr("vecconv.steps.embed.TEXTS_AT_ONCE", 10)
    tiny.fails_after = 30
    assert "broke" in refusal(vecconv.convert, records(), "out.vecl", embed=MODEL)
    (file,) = cache_folder.iterdir()
    assert os.name == "nt" or not (file.stat().st_mode | cache_folder.stat().st_mode) & 0o77
    assert not Path("out.vecl").exists()
    assert b"long text" not in file.read_bytes()
    tiny.fails_after = None
    assert vecconv.convert("in.jsonl", "other.vecl", embed=MODEL, prompt="p").embedded == 40
    assert vecconv.convert("in.jsonl", "out.vecl", embed=MODEL).embedded == 10
    assert_embedded(vecconv.load("out.vecl"))
    assert not list(cache_folder.iterdir())


@pytest.mark.parametrize(
    ("to", "steps"),
    [
        *((to, {}) for to in ("vecl", *STORES)),
        ("sqlite", {"dim": 8, "normalize": True}),
        ("vecl", {"normalize": True, "dtype": "float16"}),
        ("vecl", {"dtype": "int8"}),
        ("vecl", {"binarize": True}),
    ],
)
def test_a_sync_embeds_only_new_texts(tiny, to, steps):
    pytest.importorskip(STORES.get(to, "numpy"))
    options = {"embed": MODEL, "target_format": to, **steps}
    assert vecconv.convert(records(), f"out.{to}", sync=True, **options).embedded == 40
    records(texts=["changed", *TEXTS[1:], "added"])
    report = vecconv.convert("in.jsonl", f"out.{to}", sync=True, **options)
    assert (report.embedded, report.added, report.changed, report.deleted) == (2, 1, 1, 0)
    vecconv.convert("in.jsonl", f"fresh.{to}", **options)
    synced, fresh = vecconv.load(f"out.{to}"), vecconv.load(f"fresh.{to}")
    assert np.allclose(synced[fresh.keys], fresh.vectors, atol=1e-6)


@pytest.mark.parametrize("change", [{"embed": "own/other"}, {"prompt": "p"}, {"normalize": True}])
def test_a_sync_never_mixes_two_ways_of_embedding(tiny, change):
    vecconv.convert(records(), "out.vecl", embed=MODEL)
    options = {"embed": MODEL, "sync": True} | change
    assert "model" in refusal(vecconv.convert, "in.jsonl", "out.vecl", **options)


def test_replaced_rows_are_described_anew(tiny):
    pytest.importorskip("apsw")
    vecconv.convert(records(), "out.sqlite", embed=MODEL, prompt="p")
    vecconv.convert("in.jsonl", "out.sqlite", embed=MODEL, normalize=True, overwrite=True)
    stated = {"model": MODEL, "model.steps": "embed 16, normalize"}
    assert vecconv.load("out.sqlite").metadata == stated


def test_shard_by_shard(tiny, cache_folder):
    os.mkdir("in")
    records("in/a.jsonl", TEXTS[:20]), records("in/b.jsonl", TEXTS[20:])
    report = vecconv.convert("in", "out/", embed=MODEL, suffix=".parquet", workers=1, dim=4)
    assert report.embedded == 40
    assert not list(cache_folder.iterdir())
    assert np.array_equal(vecconv.load("out/b.parquet").vectors, vectors_of(TEXTS[20:])[:, :4])


@pytest.mark.parametrize("steps", [{}, {"dim": 9, "normalize": True}, {"binarize": True}])
def test_a_question_takes_the_way_of_the_rows(tiny, steps):
    vecconv.convert(records(), "out.parquet", embed=MODEL, **steps)
    ((key, score),) = vecconv.open("out.parquet").ask(TEXTS[5], top=1)
    assert key == "k5"
    assert score == pytest.approx(0 if "binarize" in steps else 1)
    assert vecconv.inspect("out.parquet", embed=MODEL).model_check.wrong_rows == 0


def test_a_question_needs_the_very_map(tiny):
    vecconv.convert(records(), "other.vecl", embed=MODEL, pca=8, limit=20, map_out="other.map")
    vecconv.convert("in.jsonl", "out.vecl", embed=MODEL, pca=8, map_out="own.map", dim=6)
    table = vecconv.open("out.vecl")
    assert "--map" in refusal(table.ask, "a")
    assert "--map" in refusal(table.ask, "a", embed=MODEL)
    assert "another map" in refusal(table.ask, "a", map="other.map")
    assert table.ask(TEXTS[5], 1, map="own.map") == [("k5", pytest.approx(1))]


def test_an_evaluation_takes_a_prompt_and_a_map_for_each_table(tiny, file):
    vecconv.convert(records(), "a.vecl", embed=MODEL, prompt="odd: ")
    vecconv.convert("in.jsonl", "b.vecl", embed=MODEL, pca=8, map_out="own.map")
    asked = {"queries": "in.jsonl", "relevant": file("k5 k5\nk9 k9\n", "qrels.txt")}
    tables, prompts, maps = ["a.vecl", "b.vecl"], ["odd: ", ""], ["", "own.map"]
    assert "--prompt" in refusal(vecconv.evaluate, tables, **asked, map=maps)
    assert "--map" in refusal(vecconv.evaluate, tables, **asked, prompt=prompts)
    found = vecconv.evaluate(tables, **asked, prompt=prompts, map=maps)
    assert [table.mrr_at_10 for table in found.tables] == [1, 1]


def test_a_question_gets_the_prompt_that_goes_with_the_rows(tiny):
    vecconv.load(records(), embed=MODEL, prompt="passage: ").ask("why")
    assert tiny.sent[-1] == "query: why"
    table = vecconv.load("in.jsonl", embed=MODEL, prompt="odd: ")
    assert "--prompt" in refusal(table.ask, "why")
    assert table.ask(TEXTS[1], 1, prompt="odd: ")[0][0] == "k1"
    assert "not 'own/other'" in refusal(table.ask, "why", embed="own/other")


@pytest.mark.parametrize("model", ["openai:a", "./here", "/a/b", "~/a", "a@0f", "http://a/b"])
def test_a_recorded_model_is_no_service_and_no_path(tiny, model):
    vecconv.save("t.vecl", OLD, meta={"model": model})
    assert "only if --embed names it" in refusal(vecconv.open("t.vecl").ask, "a")


def test_similar_asks_shows_the_text_and_filters(tiny, cli):
    pytest.importorskip("duckdb")
    vecconv.convert(records(), "t.vecl", embed=MODEL)
    assert cli("similar", "t.vecl", "--ask", TEXTS[3], "--top", 1)[1] == f"k3\t1\t{TEXTS[3]}\n"
    for query in (["--ask", TEXTS[3]], ["k3"], ["--row", 3]):
        lines = cli("similar", "t.vecl", *query, "--where", "page > 37")[1].splitlines()
        assert sorted(line.split("\t")[0] for line in lines) == ["k38", "k39"]
    table = vecconv.open("t.vecl")
    assert {key for key, _ in table.similar("k3", where="page > 37")} == {"k38", "k39"}
    assert table.search(table.vectors[:1], 2, where="page = 39").rows.tolist() == [[39, -1]]
    assert table.similar(table["k3"], 1)[0][0] == "k3"
    records("q.jsonl", [TEXTS[8]])
    found = cli("similar", "t.vecl", "--queries", "q.jsonl", "--top", 1)[1]
    assert found == f"k0\tk8\t1\t{TEXTS[8]}\n"
    flags = "--queries", "q.jsonl", "--where", "page = 39", "--top", 2, "--out", "gt.npy"
    assert cli("similar", "t.vecl", *flags)[0] == 0
    assert np.load("gt.npy").tolist() == [[39, -1]]


@pytest.mark.parametrize("name", ["q.csv", "q.npy"])
def test_questions_in_a_lone_column_or_beside_a_matrix(tiny, cli, name):
    vecconv.convert(records(), "t.vecl", embed=MODEL)
    Path("q.csv").write_text(f"question\n{TEXTS[8]}\n")
    vecconv.save("q.npy", OLD[:1], columns={"text": TEXTS[8:9]})
    flags = ["--embed", MODEL] * (name == "q.npy")
    assert cli("similar", "t.vecl", "--queries", name, *flags)[1].startswith("0\tk8\t1\t")


def test_the_check_finds_texts_that_slipped(tiny, cli):
    vecconv.save("t.vecl", vectors_of(TEXTS), KEYS, columns={"text": TEXTS}, dtype="int8")
    assert cli("inspect", "t.vecl", "--check", "--embed", MODEL)[0] == 0
    assert cli("inspect", "t.vecl", "--check", "--embed", "own/other")[0] == 1
    slipped = [*TEXTS[:30], *TEXTS[31:], TEXTS[30]]
    vecconv.save("u.vecl", vectors_of(TEXTS), KEYS, columns={"text": slipped})
    status, shown, _ = cli("inspect", "u.vecl", "--check", "--embed", MODEL)
    assert status == 1
    assert "10 of 40 sampled rows (25.0%)" in shown
    assert "key 'k30': cos" in shown
