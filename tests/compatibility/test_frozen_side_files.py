"""Side files are stored formats: these samples must always read the same."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import vecconv

FROZEN = Path(__file__).parent / "frozen" / "side-files"
VALUES = np.array([[0.5, -1], [0.25, 2]], np.float16)
TYPED = {
    "page": pa.array([1, None], pa.int16()),
    "at": pa.array([datetime(2020, 1, 2, tzinfo=UTC), None], pa.timestamp("ms", "UTC")),
    "span": pa.array([timedelta(1, 2), None]),
    "price": pa.array([Decimal("1.50"), None]),
    "raw": pa.array([b"\0\xff", None]),
    "size": pa.DictionaryArray.from_arrays(pa.array([1, 0], pa.int8()), ["S", "L"], ordered=True),
}
UNTYPED = {"day": [date(2020, 1, 2), "soon"], "mixed": [2**70, {"a": (1, b"2")}]}


@pytest.mark.parametrize("name", ["columns.fvecs", "guarded.csv"])
def test_a_set_reads_as_it_was_written(name):
    table = vecconv.load(FROZEN / name)
    assert (table.keys, table.metric, table.metadata) == (["=A1", "'=A1"], "l2", {"model": "m"})
    assert table.vectors.tobytes() == VALUES.tobytes()
    for column, cells in TYPED.items():
        assert table.columns[column].array.equals(cells)
    if name == "columns.fvecs":
        assert {column: table.columns[column] for column in UNTYPED} == UNTYPED


def test_a_scale_is_applied():
    assert np.allclose(vecconv.load(FROZEN / "scaled.npy").vectors, VALUES, atol=0.01)
