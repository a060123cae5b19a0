"""Our own CSV and TSV reads back with no options, whatever its names and cells are."""

import csv

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import vecconv
from tests.support import KEYS, VALUES, any_warnings, assert_table

KEY_SETS = [
    KEYS,
    [7, 3, 12],
    [7, 7, 7],
    ["1", "2", "3"],
    ["1.0", "2.0", "3.0"],
    ["0.5", "1.5", "2.5"],
    ["a", "a", "b"],
    ["", "", ""],
    ["[1,2]", "[3,4]", "[5,6]"],
    ["a:0.5", "b:1.5", "c:2.5"],
    ["a,1,2,3\nb", "a\t1\t2\t3\nb", "c,1\nd"],
]
CELLS = [
    ["a", "b", "c"],
    [1, 2, 3],
    [0.5, 1.5, 2.5],
    ["12", "13", "14"],
    ["[1,2]", None, "[3,4]"],
    [[1.5, 2.5], [0.5, 1.5], [3.5, 4.5]],
    ["0.5 1.5", "1;2;3", "4|5|6"],
    ["AAAAPwAAoL8AAABA"] * 3,
    [None, None, None],
    ["x\nk,1,2,3,y", "x\nk\t1\t2\t3\ty", "x\nk,1,y"],
]
COLUMN_NAMES = ["word", "id", "doc_id", "text", "embedding", "x1", "x2", "2024", "bbox", "n"]


@settings(max_examples=300)
@given(
    keys=st.sampled_from(KEY_SETS),
    columns=st.dictionaries(st.sampled_from(COLUMN_NAMES), st.sampled_from(CELLS), max_size=3),
    names=st.fixed_dictionaries(
        {
            "key_name": st.sampled_from([None, "doc", "title", "token", "vector", "7", "a,b"]),
            "vector_name": st.sampled_from([None, "emb", "f", "tokens", "my vec"]),
        }
    ),
    dim=st.sampled_from([1, 3]),
    name=st.sampled_from(["t.csv", "t.tsv"]),
)
def test_whatever_the_names(tmp_path, keys, columns, names, dim, name):
    if not names["key_name"]:
        columns.pop("id", None)
    path, values = tmp_path / name, VALUES[:, :dim]
    with any_warnings():
        vecconv.save(path, values, keys, columns=columns, overwrite=True, verify=True, **names)
        table = vecconv.load(path)
    assert_table(table, list(map(str, keys)), values)
    assert table._schema.integer_keys == isinstance(keys[0], int)
    assert {name: list(cells) for name, cells in table.columns.items()} == columns
    with open(path, newline="", encoding="utf-8") as stream:
        header, *rows = csv.reader(stream, delimiter="\t" if name == "t.tsv" else ",", strict=True)
    assert header[0] == (names["key_name"] or "id")
    assert np.float32([row[1 : 1 + dim] for row in rows]).tolist() == values.tolist()


@pytest.mark.parametrize(
    ("column", "header"),
    [("word", "doc,d0,d1,d2,word"), ("n", "doc,d0,d1,d2,n"), ("id", '"doc",d0,d1,d2,id')],
)
def test_a_name_is_quoted_only_where_that_is_needed(tmp_path, column, header):
    vecconv.save(tmp_path / "t.csv", VALUES, KEYS, columns={column: list("abc")}, key_name="doc")
    assert (tmp_path / "t.csv").read_text("utf-8").splitlines()[0] == header
