"""A column beside the key and the vector: a sequence of Python values, whatever holds them.

A typed source gives an Arrow array, JSON and CSV give a list, and a plugin may give a NumPy array.
Rows are moved only by the functions here, which keep a column in the form that it came in.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vecconv.core.arrow_compaction import Compacted, take_rows
from vecconv.core.arrow_values import Converter, pyarrow

Column = Sequence[Any] | NDArray[Any]
Rows = slice | Sequence[int] | NDArray[Any]

_CONVERTED_AT_ONCE = 1 << 16
_JOINED_BYTES = 256 << 20


class ArrowColumn(Sequence[Any]):
    """An Arrow array that reads as a list. It becomes Python values only if those are asked for."""

    def __init__(self, array: Any) -> None:
        self.chunks: list[Any] = [array]
        if hasattr(array, "chunks"):
            self.chunks = array.chunks or [pyarrow().nulls(0, array.type)]
        self._whole = array
        self.type = array.type

    @property
    def array(self) -> Any:
        """One Arrow array."""
        return self.chunks[0] if len(self.chunks) == 1 else pyarrow().concat_arrays(self.chunks)

    def __len__(self) -> int:
        return len(self._whole)

    def __getitem__(self, index: Any) -> Any:
        rows = range(len(self))[index]
        if isinstance(rows, range):
            if rows.step != 1:
                return take(self, rows)
            return ArrowColumn(self._whole.slice(rows.start, len(rows)))
        return self._values[rows] if len(self) <= _CONVERTED_AT_ONCE else self[rows : rows + 1][0]

    def __iter__(self) -> Iterator[Any]:
        if len(self) <= (step := _CONVERTED_AT_ONCE):
            return iter(self._values)
        return chain.from_iterable(self[at : at + step] for at in range(0, len(self), step))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | ArrowColumn) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"<column of {len(self)} {self.type}>"

    def __reduce__(self) -> tuple[Any, ...]:
        # Arrow's own pickle of a slice holds the whole array that it was cut from.
        chunks = [Compacted(chunk).array for chunk in self.chunks]
        return ArrowColumn, (pyarrow().chunked_array(chunks, self.type),)

    @cached_property
    def _values(self) -> list[Any]:
        converter = Converter()
        return [value for chunk in self.chunks for value in converter.values(chunk)]


class DeferredColumn(ArrowColumn):
    """Validation reads all of a column, so that waits until one of its values is asked for."""

    def __init__(self, validated: Callable[[], Any], kind: Any, rows: int) -> None:
        self._validated, self.type, self._rows = validated, kind, rows

    def __len__(self) -> int:
        return self._rows

    @cached_property
    def _whole(self) -> Any:
        return self._validated()

    @cached_property
    def chunks(self) -> list[Any]:  # type: ignore[override]
        return list(self._whole.chunks)


def arrow_view(values: NDArray[Any]) -> Any:
    """A flat array of numbers as Arrow, without a copy. `pyarrow.array` would import pandas."""
    pa, values = pyarrow(), np.ascontiguousarray(values)
    kind = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(values)])


def values_of(column: Column) -> list[Any]:
    return column if type(column) is list else list(plain(column))


def plain(value: Any) -> Any:
    """NumPy's arrays and scalars as Python's."""
    if not isinstance(value, np.ndarray | np.generic):
        return value
    array: Any = np.asanyarray(value)
    if array.dtype.kind in "Mm" and np.datetime_data(array.dtype)[0] in ("ns", "ps", "fs", "as"):
        # Python has no type for these, and `tolist` would give bare integers.
        coarse = array.astype(f"{array.dtype.kind}8[us]")
        if np.array_equal(coarse, array, equal_nan=True):
            return coarse.tolist()
        return np.ma.masked_where(np.isnat(array), array.astype(str)).tolist()
    return array.tolist()


def nulls(count: int, arrow_type: Any = None) -> Column:
    return [None] * count if arrow_type is None else ArrowColumn(pyarrow().nulls(count, arrow_type))


def take(column: Column, rows: Rows) -> Column:
    if isinstance(rows, slice) or isinstance(column, np.ndarray):
        return column[rows]  # type: ignore[index]
    if not isinstance(column, ArrowColumn):
        return [column[row] for row in (rows.tolist() if isinstance(rows, np.ndarray) else rows)]
    numbers, chunks = np.asarray(rows, np.int64), column.chunks
    numbers = np.where(numbers < 0, numbers + len(column), numbers)
    if len(chunks) == 1 or not len(numbers):
        return ArrowColumn(take_rows(chunks[0], numbers))
    # Arrow would join all the chunks first, for each call.
    starts, order = np.cumsum([0, *map(len, chunks)]), np.argsort(numbers)
    ordered = numbers[order]
    spans = pairwise(np.searchsorted(ordered, starts).tolist())
    parts = [
        take_rows(chunks[n], ordered[a:b] - starts[n]) for n, (a, b) in enumerate(spans) if a < b
    ]
    return ArrowColumn(take_rows(pyarrow().concat_arrays(parts), np.argsort(order)))


def concat(columns: Sequence[Column]) -> Column:
    """One column of all their rows. It has an Arrow type if they all have the same."""
    typed = [column for column in columns if isinstance(column, ArrowColumn)]
    if typed and len(typed) == len(columns) and all(c.type == typed[0].type for c in typed):
        chunks = [chunk for column in typed for chunk in column.chunks]
        return ArrowColumn(pyarrow().chunked_array(chunks, typed[0].type))
    return list(chain.from_iterable(map(values_of, columns)))


def for_many_takes(column: Column) -> Column:
    """In one chunk, unless the copy would be large: a `take` makes a call for each chunk."""
    if not isinstance(column, ArrowColumn):
        return column
    size = sum(chunk.get_total_buffer_size() for chunk in column.chunks)
    return ArrowColumn(column.array) if size <= _JOINED_BYTES else column


def concat_columns(parts: Iterable[tuple[int, Mapping[str, Column]]]) -> dict[str, Column]:
    """The columns of parts, each given after its count of rows. One that a part lacks is null."""
    parts = list(parts)
    kinds = {name: type_of(column) for _, columns in parts for name, column in columns.items()}
    return {
        name: concat([some[name] if name in some else nulls(count, kind) for count, some in parts])
        for name, kind in kinds.items()
    }


def type_of(column: Column) -> Any:
    """Its Arrow type, or None."""
    return column.type if isinstance(column, ArrowColumn) else None


def to_arrow(column: Column, arrow_type: Any) -> Any:
    """One Arrow array of the type. Arrow raises its own error for a value that does not fit."""
    if isinstance(column, ArrowColumn):
        return column.array if column.type == arrow_type else column.array.cast(arrow_type)
    return pyarrow().array(values_of(column), arrow_type)
