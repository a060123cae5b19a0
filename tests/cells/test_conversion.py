import datetime as dt
from uuid import UUID

import pyarrow as pa
import pytest

from vecconv.cells.conversion import convert_exactly
from vecconv.core.column import ArrowColumn

PAGE = pa.struct({"page": pa.int8(), "note": pa.string()})
SAME = [
    ([1, None], pa.int8(), [1, None]),
    ([2.0], pa.int64(), [2]),
    ([2**53], pa.float64(), [2.0**53]),
    ([0.5], pa.float32(), [0.5]),
    ([{"page": 1}], PAGE, [{"page": 1, "note": None}]),
    (["2024-02-29"], pa.date32(), [dt.date(2024, 2, 29)]),
    ([str(UUID(int=5))], pa.uuid(), [UUID(int=5)]),
]
CHANGED = [
    ([128], pa.int8()),
    ([0.5], pa.int64()),
    ([2**53 + 1], pa.float64()),
    ([0.1], pa.float32()),
    (["7"], pa.int64()),
    ([7], pa.string()),
    ([True], pa.int64()),
    ([1], pa.bool_()),
    ([1], pa.timestamp("s")),
    ([{"page": 1, "line": 2}], PAGE),
    (["2024-02-29T12:30:01.5"], pa.timestamp("s")),
    ([dt.datetime(2024, 2, 29, 12)], pa.date32()),
]
HELD = pytest.mark.parametrize("held", [list, lambda cells: ArrowColumn(pa.array(cells))])


@HELD
@pytest.mark.parametrize(("cells", "kind", "wanted"), SAME)
def test_values_that_stay_the_same_get_the_type(held, cells, kind, wanted):
    converted = convert_exactly(held(cells), kind)
    assert (converted.type, list(converted)) == (kind, wanted)


@HELD
@pytest.mark.parametrize(("cells", "kind"), CHANGED)
def test_a_value_that_would_change_is_declined(held, cells, kind):
    assert convert_exactly(held(cells), kind) is None
