"""The values of a table in a pickle: an array, columns of numbers, or a vector for each row."""

from array import array
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from operator import attrgetter
from typing import Any

import numpy as np

from vecconv.cells.bad_rows import Faults
from vecconv.cells.keys import is_missing
from vecconv.cells.vector_decoder import vector_decoder
from vecconv.cells.vectors import common_type, readable
from vecconv.core.batch import Array, Batch, DType, Schema
from vecconv.core.limits import MAX_DIM
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.pickled.arrays import Strided
from vecconv.formats.pickled.cells import NotData, as_cell, as_sequence
from vecconv.formats.pickled.checksums import verified, verify
from vecconv.formats.pickled.values import Blob, Budget, Floats, Instance, described
from vecconv.formats.support.dense.batches import checked_reading
from vecconv.formats.support.dense.layout import Dense
from vecconv.formats.support.stored_array import NUMBERS
from vecconv.numeric.dtypes import dtype_named
from vecconv.roles.fields import SAMPLED_VECTORS

_FLOAT64 = np.dtype(np.float64)
_READ_BYTES = 1 << 19
_LAYOUT = attrgetter("dtype", "shape", "strides", "start")
_ORIGIN = attrgetter("source", "checksum")


def _common_type(types: set[DType]) -> DType:
    return dtype_named(types.pop().name) if len(types) == 1 else common_type(types)


@dataclass
class StridedMatrix:
    """Arrays of two axes, side by side."""

    parts: list[Strided]

    @classmethod
    def of_columns(cls, columns: Sequence[Strided]) -> "StridedMatrix":
        """Those that lie evenly spaced in one array are read together."""
        parts: list[Strided] = []
        for column in columns:
            last = parts[-1] if parts else None
            if last and (last.data, last.dtype) == (column.data, column.dtype):
                step, rest = divmod(column.start - last.start, width := last.shape[1])
                is_even = not rest and step > 0 and (width == 1 or step == last.strides[1])
                if is_even and last.strides[0] == column.strides[0]:
                    last.shape, last.strides = (last.shape[0], width + 1), (last.strides[0], step)
                    continue
            parts.append(replace(column, shape=(*column.shape, 1), strides=(*column.strides, 0)))
        return cls(parts)

    def __post_init__(self) -> None:
        self.rows, self.dim = self.parts[0].shape[0], sum(part.shape[1] for part in self.parts)
        self.dtype = _common_type({part.dtype for part in self.parts})

    def fill(self, start: int, block: Array) -> None:
        left = 0
        for part in self.parts:
            _verify(part)
            part.part(start, len(block)).read_into(block[:, left : left + part.shape[1]])
            left += part.shape[1]


class RowVectors:
    """`faults` has those of the rows that have been filled. Their values are left unset."""

    def __init__(
        self,
        name: str,
        cells: list[Any],
        beside: Mapping[str, Any],
        budget: Budget,
        options: ReadOptions,
    ) -> None:
        self.rows, self._cells = len(cells), cells
        self.faults: Faults = {}
        self._plain = partial(plain_vector, budget=budget)
        present = islice((cell for cell in cells if not is_missing(cell)), 4 * SAMPLED_VECTORS)
        first = [self._plain(cell) for cell in present]
        # A row of another width is a bad row, and has no say in the type.
        widths = Counter(len(cell) for cell in first if isinstance(cell, list | tuple | np.ndarray))
        if widths and (usual := widths.most_common(1)[0])[1] * 2 > len(first):
            first = [cell for cell in first if hasattr(cell, "__len__") and len(cell) == usual[0]]
        decoder = vector_decoder(name, first, beside, options, budget.source.notes)
        budget.spend(self.rows * decoder.dim)
        # A later row may need a wider type.
        stored = {c.dtype for c in cells if type(c) is Strided and c.shape[-1:] == (decoder.dim,)}
        types = {decoder.dtype, *(kind for kind in stored if kind.name in NUMBERS)}
        may_widen = decoder.dtype != _FLOAT64 and set(map(type, cells)) != {Strided}
        floats = map(self._plain, filter(_has_floats, cells)) if may_widen else ()
        if any(len(cell) == decoder.dim and readable([cell]) for cell in floats):
            types.add(_FLOAT64)
        self.dim, self.dtype = decoder.dim, _common_type({dtype_named(t.name) for t in types})
        self._decoder = replace(decoder, dtype=self.dtype)

    def fill(self, start: int, block: Array) -> None:
        step = max(1, _READ_BYTES // (self.dim * self.dtype.itemsize))
        for at in range(0, len(block), step):
            if not self._read_together(start + at, part := block[at : at + step]):
                self._fill_each(start + at, part)

    def _read_together(self, start: int, block: Array) -> bool:
        """In one read, if all are plain arrays that lie close together in one file."""
        cells, size = self._cells[start : start + len(block)], block[0].nbytes
        if set(map(type, cells)) != {Strided}:
            return False
        if set(map(_LAYOUT, cells)) != {(block.dtype, (self.dim,), (block.itemsize,), 0)}:
            return False
        blobs = [cell.data for cell in cells]
        if set(map(type, blobs)) != {Blob} or set(map(_ORIGIN, blobs)) != {(blobs[0].source, None)}:
            return False
        offsets = np.array([blob.offset for blob in blobs])
        first, span = int(offsets.min()), int(np.ptp(offsets)) + size
        if span > 4 * block.nbytes:
            return False
        Blob(blobs[0].source, first, span).read_into(0, (raw := np.empty(span, np.uint8)).data)
        rows = np.ndarray((span - size + 1, size), np.uint8, raw, 0, (1, 1))  # one at every byte
        block[:] = rows[offsets - first].view(block.dtype)
        return True

    def _fill_each(self, start: int, block: Array) -> None:
        shape, is_double, only_floats = (self.dim,), self.dtype == _FLOAT64, [float] * self.dim
        for row, out in enumerate(block, start):
            cell = self._cells[row]
            if type(cell) is Strided and cell.shape == shape and cell.dtype == self.dtype:
                _verify(cell)
                cell.read_into(out)
            elif type(cell) is Floats and type(cell.items) is array and len(cell.items) == self.dim:
                out[:] = cell.items
            elif is_double and type(cell) is tuple and list(map(type, cell)) == only_floats:
                out[:] = cell
            elif type(cell) is Instance:
                self.faults[row] = f"expected a vector, found {described(cell)}"
            else:
                try:
                    self._decoder.decode_into(self._plain(cell), out)
                except ValueError as error:
                    self.faults[row] = str(error)


def plain_vector(cell: Any, budget: Budget, depth: int = 0) -> Any:
    """Arrays and NumPy's numbers keep their type."""
    if type(cell) is Strided and cell.dtype.name in NUMBERS:
        budget.spend(cell.nbytes)
        _verify(cell)
        return cell.read()
    if (items := as_sequence(cell, budget)) is not None and depth < 2:
        if type(items) is array:
            return np.array(items)
        if all(issubclass(kind, int | float | np.generic) for kind in set(map(type, items))):
            return items
        return [plain_vector(item, budget, depth + 1) for item in items]
    try:
        return cell if isinstance(cell, np.generic) else as_cell(cell, budget)
    except NotData as what:
        return str(what)


def _has_floats(cell: Any) -> bool:
    return type(cell) is Floats or (type(cell) in (list, tuple) and float in map(type, cell))


def _verify(array: Strided) -> None:
    if type(array.data) is Blob:
        verify(array.data)


def values_of(source: Source, vectors: StridedMatrix | RowVectors, options: ReadOptions) -> Reading:
    if not 1 <= vectors.dim <= MAX_DIM:
        raise source.error(f"expected rows of 1 to {MAX_DIM:,} values, found {vectors.dim:,}")
    if isinstance(vectors, StridedMatrix) and (reading := _in_place(source, vectors, options)):
        return reading
    schema = Schema(vectors.dim, vectors.dtype, False, vectors.rows, rows_certain=True)

    def batches() -> Iterator[Batch]:
        for start in range(0, vectors.rows, step := source.batch_rows(schema)):
            block = source.allocate((min(step, vectors.rows - start), schema.dim), schema.dtype)
            vectors.fill(start, block)
            source.progress = (start + len(block)) / vectors.rows
            yield Batch(block)

    return Reading(schema, batches())


def _in_place(source: Source, matrix: StridedMatrix, options: ReadOptions) -> Reading | None:
    """For a matrix that lies in the file as it would in an npy."""
    (array, *more), size = matrix.parts, matrix.dtype.itemsize
    by_rows, by_columns = (matrix.dim * size, size), (size, matrix.rows * size)
    blob = array.data
    if more or type(blob) is not Blob or array.strides not in (by_rows, by_columns):
        return None
    if blob.source is not source:
        return None
    start, is_turned = blob.offset + array.start, array.strides != by_rows
    layout = Dense(start, matrix.rows, matrix.dim, array.dtype, by_columns=is_turned)
    reading = checked_reading(source, layout, options)
    if array.nbytes == blob.size and array.dtype.isnative and not is_turned:
        return replace(reading, batches=verified(blob, reading.batches))

    def batches() -> Iterator[Batch]:
        verify(blob)
        yield from reading.batches

    return replace(reading, batches=batches())
