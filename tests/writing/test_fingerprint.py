"""The hash of a typed column depends on its cells, and not on what holds them or how it is cut."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from vecconv.core.batch import Batch, Schema
from vecconv.core.column import ArrowColumn
from vecconv.formats.parquet.format import Parquet
from vecconv.writing.verify import Fingerprint

CELLS = [{"x": x, "t": ['é"\n']} for x in (0.5, 1e300, -0.0, float("nan"), None, 2.0)] + [None]
KIND = pa.array(CELLS).type
SCHEMA = Schema(1, np.dtype("f4"), False, columns=("c",), column_types={"c": KIND})


def facts(*parts, kind=KIND):
    found = Fingerprint(replace(SCHEMA, column_types={"c": kind}), Parquet())
    for part in parts:
        found.add(Batch(np.zeros((len(part), 1), "f4"), columns={"c": part}))
    return found.facts(SCHEMA)


def singly(cells):
    return [ArrowColumn(pa.array([cell], KIND)) for cell in cells]


def test_lists_and_arrays_hash_alike():
    assert facts(CELLS) == facts(ArrowColumn(pa.array(CELLS))) == facts(*singly(CELLS))


@pytest.mark.parametrize(("row", "x"), [(0, 0.25), (2, 0.0), (3, None), (3, float("inf"))])
def test_a_changed_cell_shows(row, x):
    changed = [*CELLS[:row], {**CELLS[row], "x": x}, *CELLS[row + 1 :]]
    assert facts(*singly(changed)) != facts(*singly(CELLS))


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string()])
def test_texts_hash_by_their_rows_and_bytes(kind):
    def hashed(cells):
        whole = ArrowColumn(pa.array(["before", *cells], kind))[1:]
        found = facts(cells, kind=kind)
        assert found == facts(whole, kind=kind) == facts(whole[:1], whole[1:], kind=kind)
        return found["column 'c'"]

    tables = [["é", "b"], ["éb", ""], ["", "éb"], ["éb", None], [None, "éb"], ["null", "éb"]]
    assert len(set(map(hashed, [*tables, ["é", "c"]]))) == 7
