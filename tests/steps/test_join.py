import gzip
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import vecconv
from tests.support import (
    KEYS,
    VALUES,
    WORD2VEC,
    any_warnings,
    assert_table,
    refusal,
    remarks,
    warns,
)

TEXTS = {"text": ['a "b"\nc', "007", None], "page": [1, 2, 3]}
FRAME = pd.DataFrame({"id": KEYS, **TEXTS})
WRITERS = {
    "t.parquet": lambda frame, path: frame.to_parquet(path),
    "indexed.parquet": lambda frame, path: frame.set_index("id").to_parquet(path),
    "t.feather": lambda frame, path: frame.reset_index(drop=True).to_feather(path),
    "t.csv": lambda frame, path: frame.reset_index(drop=True).to_csv(path),
    "t.csv.gz": lambda frame, path: frame.to_csv(path, index=False),
    "t.tsv": lambda frame, path: frame.to_csv(path, sep="\t", index=False, encoding="utf-8-sig"),
    "excel.csv": lambda frame, path: frame.to_csv(
        path, sep=";", index=False, lineterminator="\r\n"
    ),
    "t.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "t.json": lambda frame, path: frame.to_json(path, orient="records", indent=2),
    "t.vecl": lambda frame, path: vecconv.save(
        path, frame.assign(vector=list(VALUES)), metric="l2"
    ),
    "t.sqlite": lambda frame, path: vecconv.save(
        path, frame.assign(vector=list(VALUES)), metric="l2"
    ),
}


def columns(table):
    return {name: list(values) for name, values in table.columns.items()}


@pytest.fixture
def vectors(file):
    return file(WORD2VEC, "in.vec")


@pytest.mark.parametrize("name", WRITERS)
def test_by_key_in_any_order(vectors, tmp_path, name):
    WRITERS[name](FRAME.iloc[[2, 0, 1]].reset_index(drop=True), tmp_path / name)
    table = vecconv.load(vectors, join=tmp_path / name)
    assert_table(table)
    assert columns(table) == TEXTS


@pytest.mark.parametrize("name", ["t.parquet", "t.csv", "t.jsonl"])
def test_keyless_rows_by_position_and_with_its_ids(tmp_path, name):
    np.save(tmp_path / "in.npy", VALUES)
    WRITERS[name](FRAME, tmp_path / name)
    out = tmp_path / "out.parquet"
    report = vecconv.convert(tmp_path / "in.npy", out, join=tmp_path / name, verify=True)
    assert report.keys_from.startswith("id in ")
    assert pq.read_table(out).drop(["embedding"]).to_pydict() == {"id": KEYS, **TEXTS}
    assert list(vecconv.load(tmp_path / "in.npy", join=tmp_path / name, select=["山"]).keys) == [
        "山"
    ]


def test_shards_on_both_sides(tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
    for number, rows in ((2, slice(2)), (10, slice(2, 3))):
        np.save(tmp_path / f"a/part{number}.npy", VALUES[rows])
    for number, rows in ((2, slice(1)), (10, slice(1, 3))):
        FRAME[rows].to_parquet(tmp_path / f"b/part{number}.parquet", index=False)
    table = vecconv.load(tmp_path / "a", join=tmp_path / "b")
    assert_table(table)
    assert columns(table) == TEXTS


def test_by_position_the_counts_must_agree(tmp_path, file):
    np.save(path := tmp_path / "in.npy", VALUES)
    for rows in (2, 4):
        texts = file("text\n" + "a\n" * rows, "t.csv")
        assert f"has 3 rows, but t.csv has {rows}" in refusal(vecconv.load, path, join=texts)
    assert columns(vecconv.load(path, join=texts, limit=2)) == {"text": ["a", "a"]}


def test_a_skipped_row_takes_its_partner_with_it(file):
    path = file(
        '{"vector":[1.5]}\n{"vector":null}\n{"vector":[2.5]}\n',
        "in.jsonl",
    )
    with warns("bad rows skipped"):
        table = vecconv.load(path, join=file("n\n1\n2\n3\n", "t.csv"), on_bad_row="skip")
    assert columns(table) == {"n": [1, 3]}


def test_what_does_not_match_is_reported(vectors, file):
    texts = file("id,n\noak,1\nash,2\noak,1\n,4\n山,5\n", "t.csv")
    with warns("") as caught, remarks(r": 1 \(such as 'ash'\)"):
        assert columns(vecconv.load(vectors, join=texts)) == {"n": [1, None, 5]}
    said = "\n".join(str(warning.message) for warning in caught)
    assert "rows with no 'id', which were not joined: 1 (row 4)" in said
    assert "whose new columns are null: 1 (row 2, key 'élm')" in said


def test_join_on_names_a_column_of_either_table(tmp_path, vectors, file):
    texts = file("name,code,n\noak,x,1\nélm,y,2\n山,z,3\n", "t.csv")
    assert "name it with --join-on" in refusal(vecconv.load, vectors, join=texts)
    assert columns(vecconv.load(vectors, join=texts, join_on="name"))["n"] == [1, 2, 3]
    assert "'name', 'code', 'n'" in refusal(vecconv.load, vectors, join=texts, join_on="nme")
    vecconv.save(chunks := tmp_path / "c.parquet", VALUES, KEYS, columns={"doc": [7, 8, 7]})
    for name in ("doc", "id"):
        pq.write_table(pa.table({name: [8.0, 7.0], "title": ["b", "a"]}), tmp_path / "d.parquet")
        table = vecconv.load(chunks, join=tmp_path / "d.parquet", join_on="doc")
        assert columns(table) == {"doc": [7, 8, 7], "title": ["a", "b", "a"]}


@pytest.mark.parametrize(
    ("others", "key"),
    [
        ({"chunk_id": KEYS, "doc_id": ["a", "a", "b"]}, "chunk_id"),
        ({"doc_id": KEYS[::-1], "_id": KEYS}, "_id"),
        ({"n": [1, 2, 3], "word": KEYS}, "word"),
        ({"doc_id": KEYS[::-1], "chunk_id": KEYS}, None),
    ],
)
def test_rows_with_keys_and_without_take_the_same_column(tmp_path, vectors, others, key):
    np.save(keyless := tmp_path / "in.npy", VALUES)
    table = vecconv.load(keyless, join=(frame := pa.table(others)))
    assert columns(table) == {name: cells for name, cells in others.items() if name != key}
    if key:
        assert list(table.keys) == KEYS
        assert columns(vecconv.load(vectors, join=frame)) == columns(table)
    else:
        assert "name it with --join-on" in refusal(vecconv.load, vectors, join=frame)


def test_keys_that_look_like_numbers_stay_as_they_are(tmp_path, file):
    vecconv.save(path := tmp_path / "in.vecl", VALUES, ["007", "7", "1.0"])
    table = vecconv.load(path, join=file("id,n\n7,a\n1.0,b\n007,c\n", "t.csv"))
    assert columns(table) == {"n": ["c", "a", "b"]}


def test_a_clash_of_names_and_its_remedy(tmp_path):
    vecconv.save(path := tmp_path / "in.vecl", VALUES, KEYS, columns={"page": [0, 0, 0]})
    FRAME.to_parquet(other := tmp_path / "t.parquet")
    assert "it has 'page', and so has t.parquet" in refusal(vecconv.load, path, join=other)
    assert columns(vecconv.load(path, join=other, keep="text")) == {"text": TEXTS["text"]}


def test_a_title_and_empty_rows(vectors, file):
    texts = file("Trees, 2024\n\nID;n;\n;;\noak;1;\nélm;2;\n\n山;3;\n", "t.csv")
    assert columns(vecconv.load(vectors, join=texts)) == {"n": [1, 2, 3]}


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("id,n\noak,1\nélm\n山,3\n", "line 3: expected 2 cells"),
        ("id,n,n\noak,1,2\n", "more than one column is named 'n'"),
        (json.dumps({"id": "oak"}) + "\n{oops", "line 2: expected a record"),
        ("[1, 2]", "cannot tell which of its columns has the keys"),
        (b"id,n\n\xe9lm,1\n", "--encoding"),
        (FRAME.to_parquet()[:-9], "cut short"),
        (gzip.compress(b""), "is empty"),
    ],
    ids=range(7),
)
def test_bad_files(vectors, file, content, problem):
    assert problem in refusal(vecconv.load, vectors, join=file(content, "t"))


def test_the_joined_file_is_not_replaced(vectors, file):
    texts = file("id,n\noak,1\n", "t.csv")
    assert "is an input too" in refusal(vecconv.convert, vectors, texts, join=texts, overwrite=True)


@pytest.mark.parametrize("keys", [["1.0", "2.5", "3"], ["true", "false"]])
def test_keys_that_a_csv_spells_like_values(keys, file, tmp_path):
    vecconv.save(path := tmp_path / "t.vecl", VALUES[: len(keys)], keys)
    texts = file("id,text\n" + "".join(f"{key},is {key}\n" for key in keys[::-1]), "t.csv")
    assert columns(vecconv.load(path, join=texts)) == {"text": [f"is {key}" for key in keys]}


def test_the_keys_never_stand_in_for_a_column_that_the_input_has(file, tmp_path):
    records = [{"id": str(n), "vector": [0.5] * 200} for n in range(6000)]
    records[-1]["doc"] = 7
    path, typed = file("\n".join(map(json.dumps, records)), "t.jsonl"), tmp_path / "t.parquet"
    texts = file("doc,text\n7,seven\n", "t.csv")
    with any_warnings():
        assert "to Parquet first" in refusal(vecconv.load, path, join=texts, join_on="doc")
        vecconv.convert(path, typed)
        table = vecconv.load(typed, join=texts, join_on="DOC")
    assert columns(table)["text"] == [None] * 5999 + ["seven"]


def test_a_nested_field_of_the_joined_table_is_not_kept_as_nulls(file):
    path = file('{"id": "a", "vector": [1, 2]}', "t.jsonl")
    texts = file('{"id": "a", "body": {"input": "x"}}', "texts.jsonl")
    with any_warnings():
        assert "name 'body'" in refusal(vecconv.load, path, join=texts, keep="body.input")
    assert columns(vecconv.load(path, join=texts, keep="body")) == {"body": [{"input": "x"}]}
