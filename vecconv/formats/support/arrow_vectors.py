"""The vectors of Arrow's record batches, from lists, from bytes or text, or from many columns."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, Protocol

import numpy as np

from vecconv.cells.packed import named_type
from vecconv.cells.vector_decoder import VectorDecoder, refuse_bytes_as, vector_decoder
from vecconv.cells.vectors import common_type
from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import Array, DType
from vecconv.core.errors import counted, show
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.formats.support.arrow_lists import NULL, innermost_list, number_type, unwrapped
from vecconv.formats.support.arrow_paths import ArrowInput, Place, is_number, null_rows, stored
from vecconv.formats.support.arrow_roles import cells_of
from vecconv.formats.support.arrow_tags import WIDTH_TAG
from vecconv.formats.support.text_cells import scalar_of
from vecconv.roles.fields import SAMPLED_VECTORS, Roles, first_values

_NUMPY_NAMES = {"halffloat": "float16", "float": "float32", "double": "float64"}


class Vectors(Protocol):
    dim: int
    dtype: DType

    def read(self, table: Any, first: int, faults: dict[int, str]) -> Array:
        """The matrix of the rows without a fault. Its own faults are added to those given."""


def settle_vectors(
    table: ArrowInput, places: Mapping[str, Place], roles: Roles, options: ReadOptions, notes: Notes
) -> Vectors:
    own = {field.name: places[field.name] for field in roles.vector}
    if not own:
        return _Nothing()
    name, place = next(iter(own.items()))
    if not (roles.is_wide or innermost_list(place.kind)):
        cells = roles.vector[0].first_cells(SAMPLED_VECTORS)
        cells = cells if any(cells) else roles.vector[0].sample
        beside = _stated(table, place) | first_values(roles.columns)
        return _Cells(place, vector_decoder(name, cells, beside, options, notes))
    if roles.is_wide or str(number_type(place.kind)) != "uint8":
        refuse_bytes_as(name, options, notes)
    return _Columns(own, notes) if roles.is_wide else _Lists(table, name, place, options, notes)


def _stated(table: ArrowInput, place: Place) -> dict[str, Any]:
    """The metadata, which may name the type or the width of bytes."""
    entries = {**(table.fields.metadata or {}), **(place.field.metadata or {})}
    return {
        name.decode(errors="replace"): scalar_of(text[:100].decode(errors="replace"))
        for name, text in entries.items()
    }


class _Nothing:
    dim, dtype = 0, np.dtype(np.float32)

    def read(self, table: Any, first: int, faults: dict[int, str]) -> Array:
        return np.empty((len(table) - len(faults), 0), self.dtype)


class _Cells:
    def __init__(self, place: Place, decoder: VectorDecoder) -> None:
        self._place, self._decoder = place, decoder
        self.dim, self.dtype, self.may_widen = decoder.dim, decoder.dtype, decoder.may_widen

    def read(self, table: Any, first: int, faults: dict[int, str]) -> Array:
        return self._decoder.decode(cells_of(stored(self._place.column(table))), faults)


class _Columns:
    def __init__(self, places: Mapping[str, Place], notes: Notes) -> None:
        self._places, self._notes, self.dim = places, notes, len(places)
        for name, place in places.items():
            if not is_number(place.kind):
                raise notes.error(
                    f"expected numbers in the column {show(name)}, found {place.kind}"
                )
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
        self, table: ArrowInput, name: str, place: Place, options: ReadOptions, notes: Notes
    ) -> None:
        self._name, self._place, self._notes = name, place, notes
        self.dtype = _common_dtype({number_type(self._place.kind)})
        fixed = getattr(innermost_list(self._place.kind), "list_size", None)
        self.dim = (
            int(fixed) if fixed is not None else self._asked(options) or self._width(table, options)
        )

    def _asked(self, options: ReadOptions) -> int | None:
        stored = named_type(options) if self.dtype == np.uint8 else None
        return options.width and options.width * (1 if stored is None else stored.itemsize)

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
    return common_type({np.dtype(_NUMPY_NAMES.get(str(kind), str(kind))) for kind in kinds})
