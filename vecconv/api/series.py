"""One series or array on its way in. Arrow's guess at Python objects changes some in silence."""

from datetime import datetime
from typing import Any

import numpy as np

from vecconv.core.arrow_values import pyarrow
from vecconv.core.column import plain

_DEEPEST = 12
_MARKS_FOR_NONE = ("NAType", "NaTType")
_SAFELY_TYPED: tuple[set[type], ...] = ({str}, {bytes}, {bool}, {float}, set())


def holds_objects(series: Any) -> bool:
    return str(series.dtype).lower() == "object"


def _cells(series: Any) -> list[Any]:
    """Among text or objects, pandas marks none with NaN."""
    if hasattr(series, "isna"):
        return [None if gap else cell for cell, gap in zip(series, series.isna(), strict=True)]
    return list(plain(series))


def is_untyped(series: Any) -> bool:
    if not holds_objects(series):
        return False
    cells = [cell for cell in _cells(series) if cell is not None]
    kinds = set(map(type, cells))
    if kinds == {np.ndarray}:
        return len(types := {cell.dtype for cell in cells}) > 1 or types.pop().kind not in "fiub"
    return kinds not in _SAFELY_TYPED


def as_arrow(series: Any) -> Any:
    """Objects that no one type holds become nulls, which hold the column's place."""
    pa = pyarrow()
    if not holds_objects(series):
        is_floats = isinstance(series.dtype, np.dtype) and series.dtype.kind == "f"
        return pa.array(series, from_pandas=not is_floats)
    try:
        return pa.array(_cells(series))
    except (pa.ArrowException, OverflowError, TypeError):
        return pa.nulls(len(series))


def plain_cells(values: Any) -> list[Any]:
    return list(map(_plain_cell, _cells(values)))


def _plain_cell(cell: Any, depth: int = 0) -> Any:
    """What lies deeper than data ever does, as in a cycle, is left for the writer to judge."""
    if cell is None or type(cell) in (str, int, float, bool) or depth > _DEEPEST:
        return cell
    if type(cell).__name__ in _MARKS_FOR_NONE:
        return None
    if isinstance(cell, datetime) and getattr(cell, "nanosecond", None):
        return cell.isoformat()
    if type(cell := plain(cell)) is dict:
        return {name: _plain_cell(value, depth + 1) for name, value in cell.items()}
    return [_plain_cell(value, depth + 1) for value in cell] if type(cell) is list else cell
