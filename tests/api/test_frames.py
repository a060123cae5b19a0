"""Tables to and from pandas, polars and Arrow."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import vecconv
from tests.columns import EMBEDDING, PLAIN, TYPED, table_with
from tests.support import KEYS, VALUES, any_warnings, assert_table, refusal, warns

IDS = pa.array([7, 8, 9], pa.int32())
SOURCE = table_with(**PLAIN, **TYPED).set_column(0, "id", IDS).replace_schema_metadata({"m": "1"})


@pytest.fixture
def source(tmp_path):
    pq.write_table(SOURCE, tmp_path / "in.parquet")
    return tmp_path / "in.parquet"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.parquet"


def test_columns_read_as_lists(source):
    for table in (loaded := vecconv.load(source), pickle.loads(pickle.dumps(loaded))):
        assert list(table.columns) == [*PLAIN, *TYPED]
        column = table.columns["int8"]
        assert (column, column[-1], column[1:], len(column)) == ([1, None, -3], -3, [None, -3], 3)
    assert vecconv.load(source, keep="bool", limit=0).columns == {"bool": []}


@pytest.mark.parametrize("name", ["a.parquet", "a.jsonl", "a.csv", "a.vecl", "a.npz"])
@pytest.mark.parametrize("origin", ["parquet", "records", "csv"])
def test_load_then_save_gives_what_convert_gives(source, tmp_path, origin, name):
    with any_warnings():
        vecconv.convert(source, path := tmp_path / "in", target_format=origin)
        vecconv.convert(path, tmp_path / name)
        vecconv.save(tmp_path / f"b{name}", vecconv.load(path))
    assert (tmp_path / name).read_bytes() == (tmp_path / f"b{name}").read_bytes()


def test_pandas_loses_nothing(source, out):
    table = vecconv.load(source)
    frame = table.to_pandas()
    assert list(frame.columns) == SOURCE.column_names
    assert np.shares_memory(frame["embedding"][1], table.vectors)
    vecconv.save(out, frame)
    assert pq.read_table(out).equals(pq.read_table(source))
    assert vecconv.load(out).metadata == {"m": "1"}


def test_arrow_and_polars_share_the_matrix(source, out):
    table = vecconv.load(source, keep="struct,nanoseconds,int8")
    for arrow in (table.to_arrow(), pa.table(table), table.to_polars().to_arrow()):
        assert (arrow["id"].type, arrow["embedding"].type) == (IDS.type, pa.list_(pa.float32(), 3))
        assert np.shares_memory(arrow["embedding"].chunk(0).values.to_numpy(), table.vectors)
    for frame in (table.to_arrow(), table.to_polars(), table.to_arrow().to_reader()):
        vecconv.save(out, frame, overwrite=True)
        assert vecconv.diff(source, out, keep="struct,nanoseconds,int8", columns=True).equal


def test_columns_from_json_get_types_on_export(file):
    rows = [{"id": 1, "n": 1, "mixed": 1}, {"id": 2, "n": 2.5, "mixed": "a"}]
    table = vecconv.load(file("\n".join(json.dumps(row | {"embedding": [0.5]}) for row in rows)))
    with warns("no Arrow type holds all of 'mixed'"):
        found = table.to_arrow().to_pydict()
    assert found == {"id": [1, 2], "embedding": [[0.5]] * 2, "n": [1.0, 2.5], "mixed": ["1", "a"]}


@pytest.mark.parametrize("keys", [None, KEYS])
@pytest.mark.parametrize("rows", [0, 3])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int8"])
def test_any_opened_table_can_be_exported(tmp_path, keys, rows, dtype):
    vecconv.save(tmp_path / "a.vecl", VALUES[:rows], keys and keys[:rows], dtype=dtype)
    table = vecconv.open(tmp_path / "a.vecl", access="seek")
    wanted = np.asarray(table.vectors).astype("f4").tolist()
    assert table.to_polars()["embedding"].to_list() == wanted
    assert [row.tolist() for row in table.to_pandas()["embedding"]] == wanted


def test_a_column_named_id_keeps_its_name(tmp_path):
    pq.write_table(table_with(url=["a", "b", "c"]), tmp_path / "a.parquet")
    arrow = vecconv.load(tmp_path / "a.parquet", key="url").to_arrow()
    assert arrow.column_names == ["url", "embedding", "id"]


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_key_and_vector_are_chosen_as_in_parquet(out, make):
    frame = make({"a": KEYS, "b": ["x", None, "z"], "v": VALUES.tolist(), "w": [[1.5]] * 3})
    assert "choose with --vector" in refusal(vecconv.save, out, frame)
    report = vecconv.save(out, frame, key="a", vector="v", keep="b", dtype="float32")
    assert (report.columns, report.renamed) == (("b",), {})
    assert_table(table := vecconv.load(out))
    assert table.columns == {"b": ["x", None, "z"]}


def test_a_bad_row_of_a_frame_is_named(out):
    frame = pd.DataFrame({"id": KEYS, "embedding": [[1.0], None, [2.0]]})
    assert refusal(vecconv.save, out, frame).endswith(
        "row 2, key 'élm': expected 1 value, found null (--on-bad-row skip leaves such rows out)"
    )


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_frame_of_numbers_is_a_matrix(out, make):
    columns = dict(zip("zyx", VALUES.T, strict=True))
    vecconv.save(out, make(columns))
    assert_table(vecconv.load(out), None)
    vecconv.save(out, make({"id": [7, 8, 9], **columns}), overwrite=True)
    assert_table(vecconv.load(out), ["7", "8", "9"])


def test_the_index_of_pandas_is_accounted_for(out):
    vecconv.save(out, pd.DataFrame(VALUES, index=KEYS))
    assert_table(vecconv.load(out))
    frame = pd.DataFrame(
        {"embedding": list(VALUES), "score": [0.5, np.nan, 1]}, pd.Index([7, 8, 9], name="id")
    )
    vecconv.save(out, frame, overwrite=True)
    assert_table(table := vecconv.load(out), ["7", "8", "9"])
    assert np.isnan(table.columns["score"][1])


def test_columns_may_be_lists_arrays_or_series(out):
    columns = {
        "list": ["a", None, "c"],
        "numpy": np.int16([1, 2, 3]),
        "pandas": pd.Series([1, None, 3], dtype="Int8"),
        "polars": pl.Series([True, None, False]),
        "arrow": TYPED["nanoseconds"],
        "range": range(3),
    }
    vecconv.save(out, VALUES, KEYS, columns=columns)
    types = [str(field.type) for field in pq.read_schema(out)][2:]
    assert types == ["string", "int16", "int8", "bool", "timestamp[ns]", "int64"]
    assert vecconv.load(out).columns["pandas"] == [1, None, 3]


@pytest.mark.parametrize(
    ("columns", "problem"),
    [
        ({"a": [1, 2]}, "3 rows but the column 'a' has 2 values"),
        ({"a": "abc"}, "a list of values"),
        ({"a": {1, 2, 3}}, "a list of values"),
        ([[1, 2, 3]], "a dict for each row"),
    ],
)
def test_columns_that_do_not_fit_the_rows(out, columns, problem):
    assert problem in refusal(vecconv.save, out, VALUES, KEYS, columns=columns)


def test_names_key_type_and_fixed_size(tmp_path, out, cli):
    fixed = EMBEDDING.cast(pa.list_(pa.float32(), 3))
    pq.write_table(pa.table({"doc_id": IDS, "emb": fixed}), path := tmp_path / "in.parquet")
    said = cli("convert", path, out, "--no-keep-names")[2]
    assert "renamed 'doc_id' to 'id' and 'emb' to 'embedding'" in said
    assert pq.read_table(out).equals(pa.table({"id": IDS, "embedding": fixed}))
    assert "renamed" not in cli("convert", path, out, "--force", "--verify")[2]
    assert pq.read_table(out).equals(pq.read_table(path))
    vecconv.convert(path, tmp_path / "a.jsonl")
    assert (tmp_path / "a.jsonl").read_text().startswith('{"doc_id":7,"emb":[0.5,')
    vecconv.convert(tmp_path / "a.jsonl", out, fixed_size=True, overwrite=True)
    assert pq.read_schema(out).types == [pa.int32(), fixed.type]


def test_columns_follow_keys_that_were_reordered_by_hand(source, out):
    table = vecconv.load(source, keep="int8")
    table.keys, table.vectors = table.keys[:0:-1], table.vectors[:0:-1]
    vecconv.save(out, table)
    assert vecconv.load(out).columns == {"int8": [-3, None]}
    table.keys = ["new", "newer"]
    with warns("rows were replaced, so its columns 'int8' are left out"):
        vecconv.save(out, table, overwrite=True)


@pytest.mark.parametrize(
    "cells",
    [
        [{"a": 1}, {"b": [2.5, None]}, None],
        [1.5, True, None],
        ["text", 2, [3]],
        [2**70, 1, None],
    ],
    ids=repr,
)
@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_python_objects_in_a_frame_stay_as_they_are(tmp_path, cells, library):
    matrix = np.ones((3, 2), np.float32)
    if library == "pandas":
        frame = pd.DataFrame({"id": list("abc"), "x": pd.Series(cells, dtype=object)})
        frame["embedding"] = list(matrix)
    else:
        objects = pl.Series(cells, dtype=pl.Object)
        frame = pl.DataFrame({"id": list("abc"), "x": objects, "embedding": matrix})
    vecconv.save(tmp_path / "out.vecl", frame)
    assert repr(list(vecconv.load(tmp_path / "out.vecl").columns["x"])) == repr(cells)


def test_nan_inside_a_cell_is_a_value_and_marks_for_none_are_null(tmp_path):
    frame = pd.DataFrame({"id": ["a", "b"], "embedding": [[1.0, np.nan], [2.0, 3.0]]})
    frame["scores"] = [[np.nan, 1.0], np.nan]
    columns = {"gaps": [pd.NA, pd.NaT], "raw": np.array(["a\0b", "c"])}
    with any_warnings():
        vecconv.save(tmp_path / "out.vecl", frame, columns=columns)
        table = vecconv.load(tmp_path / "out.vecl")
    assert np.isnan(table.vectors[0, 1])
    assert repr([list(column) for column in table.columns.values()]) == repr(
        [[[np.nan, 1.0], None], [None, None], ["a\0b", "c"]]
    )


def test_row_numbers_left_by_a_filter_are_not_keys(tmp_path):
    frame = pd.DataFrame(np.eye(3, dtype=np.float32)).add_prefix("d").iloc[[2, 0]]
    vecconv.save(tmp_path / "out.npy", frame)
    table = vecconv.load(tmp_path / "out.npy")
    assert (table.keys, list(table.columns["__index_level_0__"])) == (None, [2, 0])


def test_counts_of_words_are_a_matrix_whatever_the_words(tmp_path):
    frame = pd.DataFrame({"class": [1, 0], "id": [2, 5], "vector": [0, 7]})
    vecconv.save(tmp_path / "out.npy", frame)
    assert np.load(tmp_path / "out.npy").tolist() == [[1, 2, 0], [0, 5, 7]]


@pytest.mark.parametrize("frame_of", [pa.table, pd.DataFrame, pl.DataFrame])
def test_a_sync_sees_the_columns_that_keep_leaves_out(tmp_path, frame_of):
    rows = {"word": KEYS, "embedding": VALUES.tolist(), "id": ["x", "x", "y"], "n": [1, 2, 3]}
    for where in ("n < 3", "id <> 'y'"):
        vecconv.save(path := tmp_path / "a.vecl", VALUES.astype(float), KEYS, overwrite=True)
        vecconv.convert(frame_of(rows), path, key="word", where=where, keep="", sync=True)
        assert (vecconv.load(path).keys, vecconv.load(path).columns) == (KEYS[:2], {})


def test_a_late_list_in_text_keeps_its_digits():
    cells = ["[0.1, 2]"] * 300 + ["[0.123456789012345, 2]"]
    table = vecconv.load(pa.table({"embedding": cells}))
    assert table.vectors[[0, -1], 0].tolist() == [0.1, 0.123456789012345]
