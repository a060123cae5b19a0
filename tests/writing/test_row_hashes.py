from decimal import Decimal
from uuid import UUID

import numpy as np
import pyarrow as pa
import pytest

import vecconv
from vecconv.core.batch import Batch
from vecconv.core.column import ArrowColumn
from vecconv.stores.sqlite.store import Sqlite
from vecconv.writing.database.verify import _Sums
from vecconv.writing.row_hashes import NULL_HASH, byte_hashes, cell_hashes, paired


def hashes(column):
    return cell_hashes(column, Sqlite()).tolist()


@pytest.mark.parametrize(
    ("cells", "kinds"),
    [
        ([7, 0, -5, 100], ["int8", "int64", "double"]),
        ([7, 0, None, -(2**63)], ["int64"]),
        ([7, 1, 2**64 - 1], ["uint64"]),
        (["x", "", "bk", "止", '"\n\0'], ["string", "large_string"]),
        (["x", "null", None], ["string", "large_string"]),
    ],
)
def test_a_cell_has_one_hash_in_any_column(cells, kinds):
    alone = [hashes([cell, {}])[0] for cell in cells]
    assert len(set(alone)) == len(cells)
    assert hashes(cells) == alone
    for kind in kinds:
        array = pa.array(cells, kind)
        assert hashes(ArrowColumn(pa.chunked_array([array[:1], array[1:]]))) == alone
        assert hashes(ArrowColumn(array.dictionary_encode())) == alone


def test_only_equal_values_share_a_hash():
    assert len(set(hashes([5, 5.0, Decimal("5.00")]))) == 1
    assert hashes([UUID(int=1)]) == hashes([str(UUID(int=1))])
    assert hashes([None, float("nan")]) == [NULL_HASH] * 2
    others = [5, "5", b"5", [5], 5.5, None, "None", "null", "\ud8005"]
    assert len(set(hashes(others))) == len(others)


def test_a_sum_shows_traded_cells():
    rows, cells = byte_hashes([b"a", b"b"]), byte_hashes([b"x", b"y"])
    assert paired(rows, cells).sum() != paired(rows, cells[::-1]).sum()


def test_a_null_does_not_change_the_integers_beside_it(tmp_path):
    path, vectors, keys = tmp_path / "t.vecl", np.eye(3, dtype="f4"), ["a", "b", "c"]
    vecconv.save(path, vectors, keys, columns={"page": [1, 2, 3]})
    assert vecconv.save(path, vectors, keys, columns={"page": [1, 2, None]}, sync=True).changed == 1


@pytest.mark.parametrize(("old", "new"), [(5, "5"), (True, "true"), ([1], "[1]"), (1.5, "1.5")])
def test_a_sync_tells_a_value_from_its_json(tmp_path, old, new):
    path, vectors, keys = tmp_path / "t.vecl", np.eye(2, dtype="f4"), ["a", "b"]
    vecconv.save(path, vectors, keys, columns={"c": [old, "x"]})
    assert vecconv.save(path, vectors, keys, columns={"c": [new, "x"]}, sync=True).changed == 1
    assert list(vecconv.load(path).columns["c"]) == [new, "x"]


def test_verify_follows_a_plugin_that_stores_integers_as_text():
    class AllText(Sqlite):
        def stored_cell(self, value):
            return str(value)

    given, found, vectors = _Sums(AllText()), _Sums(AllText()), np.ones((1, 2), "f4")
    given.add(Batch(vectors, ["a"], {"page": [5]}), vectors)
    found.add(Batch(vectors, ["a"], {"page": ["5"]}), vectors)
    assert given.facts == found.facts
