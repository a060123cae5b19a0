"""The same table gives the same result in every container, as its own library writes it."""

import base64
import csv
import json
import pickle
import sqlite3
from contextlib import closing
from typing import NamedTuple

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import vecconv
from tests.support import any_warnings

MATRIX = np.array([[0.5, -1.25, 2.5], [1.5, 0.25, -0.75], [-2.5, 3.5, 0.125], [0.75, 0.5, 1.5]])
VECTORS = MATRIX.tolist()
WORDS, TITLES = ["oak", "elm", "ash", "yew"], ["An oak", "An elm", "An ash", "A yew"]
PAIRS, IDS = ["a", "a", "b", "b"], [907, 12, 55, 3]
PROSE = [f"The {word} grows by the north wall, in the shade." for word in WORDS]
E = {"embedding": VECTORS}


def spread(*names):
    return dict(zip(names, MATRIX.T.tolist(), strict=True))


def spelled(how):
    return {"id": WORDS, "embedding": [how(row) for row in MATRIX]}


class Case(NamedTuple):
    table: dict
    key: str | None
    text: str | None = None
    vector: tuple = ("embedding",)


CASES = {
    "id": Case({"id": WORDS, **E}, "id"),
    "integer id last": Case({**E, "text": PROSE, "id": IDS}, "id", "text"),
    "id in capitals": Case({"title": TITLES, "ID": WORDS, **E}, "ID"),
    "id that repeats": Case({"id": PAIRS, "uuid": WORDS, **E}, "id"),
    "custom_id": Case({"custom_id": WORDS, "text": PROSE, **E}, "custom_id", "text"),
    "chunk_id": Case({"doc_id": PAIRS, "chunk_id": IDS, "text": PROSE, **E}, "chunk_id", "text"),
    "first of two ids": Case({"docId": WORDS, "item_id": IDS, **E}, "docId"),
    "prose": Case({"text": PROSE, **E}, None, "text"),
    "short text": Case({"content": TITLES, **E}, None, "content"),
    "prose under any name": Case({"review": PROSE, **E}, None),
    "a constant model": Case({"model": ["mini"] * 4, **E}, None),
    "a model and a file": Case({"model": ["mini"] * 4, "file": WORDS, **E}, "file"),
    "word that repeats": Case({"word": PAIRS, "note": TITLES, **E}, "word"),
    "name beside a text": Case({"name": PAIRS, "page_content": PROSE, **E}, None, "page_content"),
    "two short texts": Case({"file": WORDS, "title": TITLES, "body": PROSE, **E}, None, "body"),
    "integers without a name": Case({"year": IDS, **E}, None),
    "only vectors": Case(E, None),
    "tokens beside": Case({"id": WORDS, "input_ids": [[1, 2, 3]] * 4, **E}, "id"),
    "fractions beside integers": Case({"loc": [[1, 2]] * 4, "x": VECTORS}, None, None, ("x",)),
    "named beside unnamed": Case({"p": [[0.5, 0.5]] * 4, "vec": VECTORS}, None, None, ("vec",)),
    "numbered": Case({"word": WORDS, **spread("d0", "d1", "d2")}, "word", None, ("d0", "d1", "d2")),
    "numbered among numbers": Case(
        {"user_id": IDS, "label": [1, 0, 0, 1], **spread("f1", "f2", "f3")},
        "user_id",
        vector=("f1", "f2", "f3"),
    ),
    "loose numbers": Case(
        {"user_id": IDS, "label": [1, 0, 0, 1], **spread("x", "y", "z")},
        "user_id",
        vector=("x", "y", "z"),
    ),
    "many columns": Case({"id": WORDS, **{f"n{n}_": TITLES for n in range(120)}, **E}, "id"),
    "in a column of objects": Case(
        {"id": WORDS, "doc": [{"embedding": row} for row in VECTORS]}, "id", None, ("doc",)
    ),
    "one row": Case({"id": WORDS[:1], "text": PROSE[:1], "embedding": VECTORS[:1]}, "id", "text"),
    "one row, by its file": Case({"file": WORDS[:1], "embedding": VECTORS[:1]}, "file"),
    "one row, by a number": Case(
        {"item_id": IDS[:1], "vec": VECTORS[:1]}, "item_id", None, ("vec",)
    ),
    "JSON in text": Case(spelled(lambda row: json.dumps(row.tolist())), "id"),
    "NumPy's print": Case(spelled(str), "id"),
    "NumPy's repr": Case(spelled(repr), "id"),
    "braces": Case(spelled(lambda row: "{" + ",".join(map(str, row)) + "}"), "id"),
    "semicolons": Case(spelled(lambda row: ";".join(map(str, row))), "id"),
    "base64": Case(spelled(lambda row: base64.b64encode(row.astype("<f4")).decode()), "id"),
    "hex": Case(spelled(lambda row: "\\x" + row.astype("<f4").tobytes().hex()), "id"),
}


def records(table):
    return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]


def flat_rows(table):
    rows = zip(*table.values(), strict=True)
    return [
        [json.dumps(c, separators=",:") if type(c) in (list, dict) else c for c in r] for r in rows
    ]


def write_csv(path, table):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([list(table), *flat_rows(table)])


def write_sqlite(path, table):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(f"CREATE TABLE t ({', '.join(table)})")
        db.executemany(f"INSERT INTO t VALUES ({', '.join('?' * len(table))})", flat_rows(table))


def write_duckdb(path, table):
    with duckdb.connect(path) as db:
        db.register("given", pa.table(table))
        db.execute("CREATE TABLE t AS FROM given")


WRITERS = {
    "lines.jsonl": lambda p, t: p.write_text("".join(json.dumps(r) + "\n" for r in records(t))),
    "array.json": lambda p, t: p.write_text(json.dumps(records(t))),
    "columns.json": lambda p, t: p.write_text(json.dumps(t)),
    "columns.pkl": lambda p, t: p.write_bytes(pickle.dumps(t)),
    "records.pkl": lambda p, t: p.write_bytes(pickle.dumps(records(t))),
    "frame.pkl": lambda p, t: pd.DataFrame(t).to_pickle(p),
    "table.csv": write_csv,
    "table.parquet": lambda p, t: pq.write_table(pa.table(t), p),
    "table.sqlite": write_sqlite,
    "table.duckdb": write_duckdb,
    "memory": None,
}


@pytest.mark.parametrize("container", WRITERS)
@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_roles_and_cells(case, container, tmp_path):
    out = tmp_path / "out.vecl"
    with any_warnings():
        if container == "memory":
            report = vecconv.save(out, pd.DataFrame(case.table))
        else:
            WRITERS[container](path := tmp_path / container, case.table)
            # Loose numbers make no table a collection unasked.
            named = {"collection": "t"} if container.endswith(("sqlite", "duckdb")) else {}
            report = vecconv.convert(path, out, **named)
        table = vecconv.load(out)
    assert (report.keys_from, report.text_from) == (case.key, case.text)
    assert np.array_equal(table.vectors, MATRIX[: len(records(case.table))])
    keys = None if table.keys is None else list(table.keys)
    assert keys == (case.key and list(map(str, case.table[case.key])))
    others = {n: c for n, c in case.table.items() if n != case.key and n not in case.vector}
    if container.endswith("sqlite"):  # its lists are text, which a column keeps as it is
        others = dict(zip(others, map(list, zip(*flat_rows(others), strict=True)), strict=True))
    assert {name: list(column) for name, column in table.columns.items()} == others


@pytest.mark.parametrize("container", [name for name in WRITERS if name != "memory"])
def test_flags_mean_the_same_everywhere(container, tmp_path):
    table = {"id": WORDS, "text": PROSE, "note": TITLES, **E, "other": (-MATRIX).tolist()}
    WRITERS[container](path := tmp_path / container, table)
    flags = {"key": "text", "text": "note", "vector": "other"}
    with any_warnings():
        found, loaded = vecconv.inspect(path, **flags), vecconv.load(path, **flags)
    assert (found.keys_from, found.text_from, list(loaded.keys)) == ("text", "note", PROSE)
    assert np.array_equal(loaded.vectors, -MATRIX)


BARE, NAMED = pd.DataFrame(MATRIX), pd.DataFrame(spread("d0", "d1", "d2"))
LEVELS = pd.MultiIndex.from_arrays([PAIRS, IDS], names=["shelf", "item"])
INDEXED = {
    "ids": (BARE.set_axis(IDS), IDS, 0),
    "ids that ascend": (BARE.set_axis([0, 2, 5, 6]), [0, 2, 5, 6], 0),
    "a range from 1": (BARE.set_axis(range(1, 5)), [1, 2, 3, 4], 0),
    "the plain index": (BARE, None, 0),
    "an index that repeats": (BARE.set_axis([4, 4, 5, 5]), None, 1),
    "beside names": (NAMED.set_axis(IDS), None, 1),
    "beside another column": (BARE.rename(columns=str).set_axis(IDS).assign(shelf=PAIRS), None, 2),
    "two levels": (NAMED.set_axis(LEVELS), IDS, 1),
}


@pytest.mark.parametrize("kind", ["csv", "parquet", "pickle", "memory"])
@pytest.mark.parametrize("name", INDEXED)
def test_the_index_of_a_frame(kind, name, tmp_path):
    (frame, keys, columns), path = INDEXED[name], tmp_path / f"t.{kind}"
    with any_warnings():
        if kind == "memory":
            vecconv.save(path := tmp_path / "t.vecl", frame)
        else:
            getattr(frame, f"to_{kind}")(path)
        table = vecconv.load(path)
    if kind == "csv" and frame.index.nlevels > 1:  # nothing there tells levels from columns
        keys, columns = None, 2
    assert (table.keys and list(table.keys)) == (keys and list(map(str, keys)))
    assert np.array_equal(table.vectors, MATRIX)
    assert len(table.columns) == columns


@pytest.mark.parametrize("kind", ["csv", "parquet", "pickle"])
def test_the_slices_of_a_frame_are_shards_without_keys(kind, tmp_path):
    for start in (0, 2):
        getattr(BARE[start : start + 2], f"to_{kind}")(tmp_path / f"{start}.{kind}")
    with any_warnings():
        table = vecconv.load(tmp_path / f"*.{kind}")
    assert table.keys is None
    assert np.array_equal(table.vectors, MATRIX)
