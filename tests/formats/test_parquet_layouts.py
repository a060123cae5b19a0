"""Vectors and keys in the shapes that other programs give them in Parquet."""

import base64
import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import vecconv
from tests.support import KEYS, VALUES, assert_table, refusal, warns
from vecconv.formats.parquet import reading as parquet_reading

LISTS, DOUBLES = VALUES.tolist(), VALUES.astype("f8")
TOKENS = [[4, 9]] * 3
SPARK = pa.struct(
    {
        "type": "int8",
        "size": "int32",
        "indices": pa.list_(pa.int32()),
        "values": pa.list_(pa.float64()),
    }
)
SPARSE = {"type": 0, "size": 9, "indices": [1, 4, 5], "values": [0.5, 1.5, 2.5]}
WRAPPERS = {
    "spark": lambda row: {"type": 1, "size": None, "indices": None, "values": row},
    "bigquery": lambda row: {"list": [{"element": value} for value in row]},
    "elements": lambda row: [{"item": value} for value in row],
    "list": lambda row: [row],
}


def wrapped(kind, rows=LISTS):
    return pa.array(
        [row and WRAPPERS[kind](row) for row in rows], SPARK if kind == "spark" else None
    )


@pytest.fixture
def parquet(tmp_path):
    def write(columns):
        pq.write_table(pa.table(columns), tmp_path / "in.parquet")
        return tmp_path / "in.parquet"

    return write


@pytest.mark.parametrize("kind", WRAPPERS)
def test_wrapped_lists(parquet, tmp_path, kind):
    columns = {"id": KEYS, "input_ids": TOKENS, "codes": TOKENS, "features": wrapped(kind)}
    assert_table(table := vecconv.load(parquet(columns)), KEYS, DOUBLES)
    assert table.columns == {"input_ids": TOKENS, "codes": TOKENS}
    vecconv.save(tmp_path / "out.npy", pa.table(columns).slice(1), keep="")
    assert_table(vecconv.load(tmp_path / "out.npy"), KEYS[1:], DOUBLES[1:])
    path = parquet({"id": ["a", "b", *KEYS], "x": wrapped(kind, [None, [1.0], *LISTS])})
    assert "row 1, key 'a': expected 3 values, found null" in refusal(vecconv.load, path)
    with warns("skipped: 2"):
        assert_table(vecconv.load(path, on_bad_row="skip"), KEYS, DOUBLES)


def test_tensors_of_one_row(parquet, tmp_path):
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(VALUES[:, None].copy())
    assert_table(vecconv.load(parquet({"id": KEYS, "x": tensors})))
    pl.DataFrame({"id": KEYS, "x": pl.Series(VALUES[:, None])}).write_parquet(tmp_path / "a.pq")
    assert_table(vecconv.load(tmp_path / "a.pq"))


def test_sparse_rows_and_several_vectors_are_refused(parquet):
    mixed = pa.concat_arrays([wrapped("spark"), pa.array([SPARSE], SPARK)])
    for vector in (None, "x.values"):
        message = refusal(vecconv.load, parquet({"x": mixed}), vector=vector)
        assert "row 4: expected 3 values, found a sparse vector" in message
    others = ({"indices": [1], "values": [0.5]}, {"indices": [1], "values": [0.5], "dim": 9})
    for cell in (SPARSE, *others):
        assert "sparse" in refusal(vecconv.load, parquet({"tokens": TOKENS, "x": [cell] * 3}))
    assert_table(vecconv.load(parquet({"x": LISTS, "emb": [others[0]] * 3})), None, DOUBLES)
    assert "several vectors for each row" in refusal(vecconv.load, parquet({"x": [LISTS]}))


def test_lists_of_integers(parquet):
    path = parquet({"tokens": TOKENS})
    assert "--vector tokens" in refusal(vecconv.load, path)
    assert_table(vecconv.load(path, vector="tokens"), None, TOKENS)
    with warns("only integers"):
        assert_table(vecconv.load(parquet({"codes": TOKENS})), None, TOKENS)


def test_fields_of_structs(parquet):
    docs = [
        {"id": key, "title": "t", "more": {"n": ord(key[0])}, "embedding": row}
        for key, row in zip(KEYS, LISTS, strict=True)
    ]
    path = parquet({"doc": docs, "source": ["a", "b", "c"], "scores": TOKENS})
    assert_table(table := vecconv.load(path), KEYS, DOUBLES)
    assert list(table.columns) == ["doc.title", "doc.more", "source", "scores"]
    assert table.columns["doc.more"] == [{"n": 111}, {"n": 233}, {"n": 23665}]
    table = vecconv.load(path, key="doc.more.n", vector="scores", keep="doc.id")
    assert (table.keys, table.columns) == (["111", "233", "23665"], {"doc.id": KEYS})
    assert "row 4" in refusal(vecconv.load, parquet({"doc": [*docs, None]}))


def test_a_plain_list_wins_and_structs_stay_whole(parquet):
    meta = [{"id": "m", "scores": [0.5]}] * 3
    table = vecconv.load(parquet({"name": KEYS, "x": LISTS, "meta": meta}))
    assert_table(table, KEYS, DOUBLES)
    assert table.columns == {"meta": meta}
    path = parquet({"x": LISTS, "y": wrapped("spark")})
    assert "'x', 'y'; choose with --vector" in refusal(vecconv.load, path)


@pytest.mark.parametrize(
    "pack",
    [bytes, bytes.hex, lambda raw: base64.b64encode(raw).decode()],
    ids=["raw", "hex", "base64"],
)
@pytest.mark.parametrize("dtype", ["<f4", ">f4", "f8"])
def test_vectors_as_bytes(parquet, pack, dtype):
    cells = [pack(row.astype(dtype).tobytes()) for row in VALUES]
    path = parquet({"name": KEYS, "codes": TOKENS, "emb": cells})
    assert_table(vecconv.load(path, bytes_as=dtype), KEYS, VALUES.astype(dtype[-2:]))
    if dtype == "<f4":
        assert_table(vecconv.load(path))
    else:
        assert "--bytes-as" in refusal(vecconv.load, path)


def test_bytes_that_are_odd(parquet):
    cells = [row.tobytes() for row in VALUES]
    assert_table(vecconv.load(parquet({"id": KEYS, "x": pa.array(cells, pa.binary(12))})))
    assert "'dim' says 6" in refusal(vecconv.load, parquet({"embedding": cells, "dim": [6] * 3}))
    path = parquet({"embedding": [b"abcd", None, *cells]})
    assert "row 1: expected 3 values" in refusal(vecconv.load, path)
    with warns("skipped: 2"):
        assert_table(vecconv.load(path, on_bad_row="skip"), None)
    assert "does not apply" in refusal(vecconv.load, parquet({"x": LISTS}), bytes_as="f2")


@pytest.mark.parametrize(
    "spell", [json.dumps, lambda row: str(np.array(row)), lambda r: str(r)[1:-1]]
)
def test_lists_as_text(parquet, spell):
    assert_table(vecconv.load(parquet({"name": KEYS, "embedding": list(map(spell, LISTS))})))


def test_text_that_is_no_list(parquet):
    for cell, cause in [("[0,05,-0,5]", "decimal points"), ("[0.5 ... 1.5]", "shortened")]:
        assert cause in refusal(vecconv.load, parquet({"embedding": [cell]}))
    assert "'embedding'" in refusal(vecconv.load, parquet({"embedding": ["n/a"], "x": [[0.5]]}))
    assert vecconv.load(parquet({"embedding": ["[16777217, 2]"]})).vectors[0, 0] == 2**24 + 1


def test_ids_that_are_floats_or_wrapped(parquet, tmp_path):
    path = parquet({"id": [7.0, -8.0, 2.0**52], "title": KEYS, "x": LISTS})
    vecconv.convert(path, tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet")["id"].to_pylist() == [7, -8, 2**52]
    path = parquet({"_id": [{"$oid": key} for key in KEYS], "title": ["t"] * 3, "x": LISTS})
    assert_table(vecconv.load(path), KEYS, DOUBLES)


@pytest.mark.parametrize(
    ("ids", "cause"),
    [
        ([0.5, 1.0, 2.0], "no whole number"),
        (np.float32([2**24, 1, 2]), "may have been rounded"),
        (pa.nulls(3), "only nulls"),
        (pa.nulls(3, pa.string()), "is null"),
        ([True, False, True], "another type"),
    ],
)
def test_no_column_stands_in_for_an_unusable_id(parquet, ids, cause):
    path = parquet({"id": ids, "title": KEYS, "x": LISTS})
    assert cause in (message := refusal(vecconv.load, path))
    assert "--key NAME" in message
    assert_table(vecconv.load(path, key="title"), KEYS, DOUBLES)


def frame(index):
    return pd.DataFrame({"title": KEYS, "x": LISTS}, index)


@pytest.mark.parametrize("name", ["id", "movie_id"])
@pytest.mark.parametrize("stored", [None, True])
def test_a_pandas_index_of_ids(tmp_path, monkeypatch, name, stored):
    monkeypatch.setattr(parquet_reading, "BATCH_BYTES", 64)
    given = frame(pd.RangeIndex(30, 0, -10, name=name))
    given.to_parquet(tmp_path / "in.parquet", index=stored)
    vecconv.save(tmp_path / "out.parquet", given)
    for path in tmp_path.iterdir():
        assert_table(table := vecconv.load(path), ["30", "20", "10"], DOUBLES)
        assert table.columns == {"title": KEYS}


@pytest.mark.parametrize(
    ("index", "columns"),
    [
        (pd.RangeIndex(3), {}),
        (pd.RangeIndex(3, name="row"), {"row": [0, 1, 2]}),
        (pd.RangeIndex(5, 8), {"__index_level_0__": [5, 6, 7]}),
    ],
)
def test_another_pandas_index_is_a_column(tmp_path, index, columns):
    frame(index).to_parquet(tmp_path / "in.parquet")
    assert_table(table := vecconv.load(tmp_path / "in.parquet"), KEYS, DOUBLES)
    assert table.columns == columns


def test_slices_of_one_frame_have_one_index(tmp_path):
    whole = frame(pd.RangeIndex(3))
    whole[:2].to_parquet(tmp_path / "1.parquet")
    whole[2:].to_parquet(tmp_path / "2.parquet")
    assert_table(table := vecconv.load(tmp_path), KEYS, DOUBLES)
    assert table.columns == {"__index_level_0__": [0, 1, 2]}


def test_an_index_that_no_longer_fits_the_rows(parquet):
    path = parquet(pa.table(frame(pd.RangeIndex(101, 104, name="id"))).slice(1))
    with warns("is for 3 rows, but the table has 2"):
        assert "--key NAME" in refusal(vecconv.load, path)
        assert vecconv.load(path, key="title").keys == KEYS[1:]
    assert vecconv.load(parquet(pa.table(frame(pd.RangeIndex(3))).slice(1))).keys == KEYS[1:]


@pytest.mark.parametrize("keys", [None, KEYS, [7, 8, 9]])
def test_our_own_reads_back_whatever_the_names(tmp_path, keys):
    columns = {"id": [0.5] * 3, "word": ["w"] * 3, "embedding": TOKENS}
    names = {"key_name": keys and "doc", "vector_name": "input_ids"}
    vecconv.save(tmp_path / "out.parquet", VALUES, keys, columns=columns, **names)
    assert_table(table := vecconv.load(tmp_path / "out.parquet"), keys and list(map(str, keys)))
    assert table.columns == columns


def test_our_tags_lapse_once_the_columns_change(parquet, tmp_path):
    vecconv.save(tmp_path / "out.parquet", -VALUES, vector_name="old")
    ours = pq.read_table(tmp_path / "out.parquet")
    changed = ours.append_column("id", pa.array(KEYS)).append_column("embedding", pa.array(LISTS))
    assert_table(vecconv.load(parquet(changed)), KEYS, DOUBLES)


@pytest.mark.parametrize("name", ["{}.parquet", "00000{}_0"])
@pytest.mark.parametrize("empty", [0, 1, 2])
def test_an_empty_part_anywhere(tmp_path, name, empty):
    parts = [frame(pd.RangeIndex(3))[:1], pd.DataFrame({"title": KEYS[1:], "x": LISTS[1:]})]
    parts.insert(empty, pd.DataFrame())
    for number, part in enumerate(parts):
        part.to_parquet(tmp_path / name.format(number))
    assert_table(vecconv.load(tmp_path), KEYS, DOUBLES)


def test_values_beside_their_indices_are_sparse(tmp_path):
    path = tmp_path / "in.parquet"
    pq.write_table(pa.table({"id": KEYS, "indices": [[1, 5, 9]] * 3, "values": LISTS}), path)
    assert "sparse" in refusal(vecconv.load, path)
    assert_table(vecconv.load(path, vector="values"), KEYS, DOUBLES)
