"""The vectors of Arrow's record batches, from lists, from bytes or text, or from many columns."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, Protocol

import numpy as np

from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import Array, DType
from vecconv.core.errors import UsageError, counted, show
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.formats.support.arrow_cells import PackedCells, TextCells, first_cells, is_list_as_text
from vecconv.formats.support.arrow_layout import Layout
from vecconv.formats.support.arrow_lists import NULL, innermost_list, number_type, unwrapped
from vecconv.formats.support.arrow_paths import ArrowInput, is_number, null_rows, stored
from vecconv.formats.support.arrow_tags import WIDTH_TAG

_NUMPY_NAMES = {"halffloat": "float16", "float": "float32", "double": "float64"}


class Vectors(Protocol):
    dim: int
    dtype: DType

    def read(self, table: Any, first: int, faults: dict[int, str]) -> Array:
        """The matrix of the rows without a fault. Its own faults are added to those given."""


def settle_vectors(
    table: ArrowInput, layout: Layout, options: ReadOptions, notes: Notes
) -> Vectors:
    kind, vectors = layout.places[layout.vector[0]].kind, None
    if not (is_number(kind) or innermost_list(kind)):
        cells = first_cells(table, layout, notes)
        if not is_list_as_text(cells):
            return PackedCells(table, layout, cells, options, notes)
        vectors = TextCells(layout, cells, options)
    if options.bytes_as is not None and options.refuses_unused:
        raise UsageError(
            f"the vectors of {notes.name}, in {show(layout.vector[0])}, are not stored as bytes, "
            "so --bytes-as does not apply"
        )
    if vectors is not None:
        return vectors
    return _Columns(layout, notes) if is_number(kind) else _Lists(table, layout, options, notes)


class _Columns:
    def __init__(self, layout: Layout, notes: Notes) -> None:
        self._places, self._notes = {name: layout.places[name] for name in layout.vector}, notes
        self.dim = len(layout.vector)
        self.dtype = _common_dtype({place.kind for place in self._places.values()})

    def read(self, table: Any, first: int, faults: dict[int, str]) -> Array:
        columns = {name: stored(place.column(table)) for name, place in self._places.items()}
        for name, column in columns.items():
            for row in null_rows(column):
                faults.setdefault(row, f"the value in the column {show(name)} is null")
        if faults:
            kept = pyarrow().array(_good_rows(len(table), faults))
            columns = {name: column.filter(kept) for name, column in columns.items()}
        values = [_numbers(name, c, self.dtype, first, self._notes) for name, c in columns.items()]
        return np.ascontiguousarray(np.stack(values).T)


class _Lists:
    def __init__(
        self, table: ArrowInput, layout: Layout, options: ReadOptions, notes: Notes
    ) -> None:
        self._name, self._notes = layout.vector[0], notes
        self._place = layout.places[self._name]
        self.dtype = _common_dtype({number_type(self._place.kind)})
        fixed = getattr(innermost_list(self._place.kind), "list_size", None)
        self.dim = self._width(table, options) if fixed is None else int(fixed)

    def _width(self, table: ArrowInput, options: ReadOptions) -> int:
        widths: Counter[int] = Counter()
        rows, odd = 0, None
        for lists in map(unwrapped, self._place.pieces(table)):
            lengths = enumerate(lists.lengths.tolist())
            widths.update(length for row, length in lengths if length and row not in lists.found)
            others = ((rows + row, what) for row, what in lists.found.items() if what != NULL)
            odd, rows = odd or min(others, default=None), rows + len(lists.lengths)
            if widths.total() >= 3 or (odd and options.on_bad_row != "skip"):
                break
        if widths:
            return widths.most_common(1)[0][0]
        if odd:
            problem = f"the column {show(self._name)} holds {odd[1]}"
            raise self._notes.error(problem, f"row {odd[0] + 1}")
        if rows:
            problem = f"the vector is null or empty, as are all in the column {show(self._name)}"
            raise self._notes.error(problem, "row 1")
        tag = (self._place.field.metadata or {}).get(WIDTH_TAG, b"")
        if not (tag.isdigit() and len(tag) < 20):
            raise self._notes.error("the table is empty, and nothing shows the vectors' width")
        return int(tag)

    def read(self, table: Any, first: int, faults: dict[int, str]) -> Array:
        lists = unwrapped(self._place.column(table))
        values, lengths = lists.values, lists.lengths
        expected = f"expected {counted(self.dim, 'value')}"
        for row, what in lists.found.items():
            faults.setdefault(row, f"{expected}, found {what}")
        for row in np.flatnonzero(lengths != self.dim).tolist():
            faults.setdefault(row, f"{expected}, found {lengths[row]:,}")
        if values.null_count:
            ends, places = np.cumsum(lengths), np.array(null_rows(values))
            rows, firsts = np.unique(np.searchsorted(ends, places, "right"), return_index=True)
            for row, place in zip(rows.tolist(), places[firsts].tolist(), strict=True):
                number = place - ends[row] + lengths[row] + 1
                faults.setdefault(row, f"value {number} of {self.dim} is null")
        if faults:
            values = values.filter(np.repeat(_good_rows(len(table), faults), lengths))
        return _numbers(self._name, values, self.dtype, first, self._notes).reshape(-1, self.dim)


def _good_rows(count: int, faults: Iterable[int]) -> Array:
    return ~np.isin(np.arange(count), list(faults))


def _numbers(name: str, column: Any, dtype: DType, first: int, notes: Notes) -> Array:
    pa = pyarrow()
    kind = pa.from_numpy_dtype(dtype)
    try:
        column = column if column.type == kind else column.cast(kind)
    except pa.ArrowInvalid as error:
        problem = f"{dtype} cannot hold the column {show(name)} exactly: {error}"
        raise notes.error(problem, f"row {first + 1} or soon after") from None
    data = column.buffers()[1] or b""
    return np.frombuffer(data, dtype, len(column), column.offset * kind.byte_width)


def _common_dtype(kinds: set[Any]) -> DType:
    dtypes = [np.dtype(_NUMPY_NAMES.get(str(kind), str(kind))) for kind in kinds]
    return np.result_type(*(np.int64 if dtype == np.uint64 else dtype for dtype in dtypes))
