"""One series or array on its way in. Arrow's guess at Python objects changes some in silence."""

from collections.abc import Sequence
from datetime import datetime
from itertools import chain
from typing import Any

import numpy as np

from vecconv.core.arrow_values import pyarrow
from vecconv.core.column import plain

_DEEPEST = 12
_ROWS_AT_ONCE, _MOST_AT_ONCE = 1 << 9, 1 << 20
_SCALARS = {str, int, float, bool, type(None)}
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
    cells = _cells(values)
    for start in range(0, len(cells), _ROWS_AT_ONCE):
        if not _are_plain(some := cells[start : start + _ROWS_AT_ONCE]):
            cells[start : start + _ROWS_AT_ONCE] = map(_plain_cell, some)
    return cells


class PlainCells(Sequence[Any]):
    """A list whose cells are made plain a slice at a time, while the slice before is written."""

    def __init__(self, cells: list[Any]) -> None:
        self._cells = cells

    def __len__(self) -> int:
        return len(self._cells)

    def __getitem__(self, index: Any) -> Any:
        cells = self._cells[index]
        return plain_cells(cells) if isinstance(index, slice) else _plain_cell(cells)


def _are_plain(cells: list[Any]) -> bool:
    """Level by level, which is many times quicker than cell by cell."""
    for _ in range(_DEEPEST):
        if not (nested := set(map(type, cells)) - _SCALARS) or nested - {dict, list}:
            return not nested
        inner = [c.values() if type(c) is dict else c for c in cells if type(c) in nested]
        if sum(map(len, inner)) > _MOST_AT_ONCE:
            break
        cells = list(chain.from_iterable(inner))
    return False


def _plain_cell(cell: Any, depth: int = 0) -> Any:
    """What lies deeper than data ever does, as in a cycle, is left for the writer to judge."""
    if type(cell) in _SCALARS or depth > _DEEPEST:
        return cell
    if type(cell).__name__ in _MARKS_FOR_NONE:
        return None
    if isinstance(cell, datetime) and getattr(cell, "nanosecond", None):
        return cell.isoformat()
    if type(cell := plain(cell)) is dict:
        return {name: _plain_cell(value, depth + 1) for name, value in cell.items()}
    return [_plain_cell(value, depth + 1) for value in cell] if type(cell) is list else cell
