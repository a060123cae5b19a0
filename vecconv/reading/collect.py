"""Gathering a reading in memory."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vecconv.core.aligned import page_aligned
from vecconv.core.batch import Array, Batch, DType, Schema, in_batches
from vecconv.core.column import Column, concat_columns, nulls, type_of
from vecconv.core.context import Context
from vecconv.core.garbage import seldom_collecting
from vecconv.core.packed_keys import concat_keys
from vecconv.core.reading import Compose, Reading


@dataclass(frozen=True)
class Contents:
    schema: Schema
    vectors: Any
    keys: Sequence[str] | None
    columns: Mapping[str, Column]
    find: Callable[[str], int | None] | None = None
    """The first row of a key, where a file has an index."""
    compose: Compose | None = None
    skipped: Sequence[int] = ()
    """For each bad row that was left out, the count of good ones before it."""

    def batches(self) -> Iterator[Batch]:
        return in_batches(self.schema, self.vectors, self.keys, self.columns)


def collect(
    reading: Reading, limit: int | None = None, in_place: Context | None = None
) -> Contents:
    """`in_place` is given if no step changes the rows: the reader then fills the final matrix."""
    schema, keys, parts = reading.schema, [], []
    builder = MatrixBuilder(schema, _room_for(reading, limit))
    if in_place is not None:
        in_place.allocate = builder.allocate
    with seldom_collecting(schema):
        for batch in reading.batches:
            builder.add(batch.vectors)
            keys.append(batch.keys or [])
            parts.append((len(batch), batch.columns))
    columns = {
        name: nulls(0, schema.column_types.get(name)) for name in schema.columns if not parts
    }
    columns |= concat_columns(parts)
    types = {name: kind for name, c in columns.items() if (kind := type_of(c)) is not None}
    schema = replace(schema, columns=tuple(columns), column_types=types, late_columns=False)
    found = concat_keys(keys) if schema.has_keys else None
    return Contents(schema, builder.finish(), found, columns, compose=reading.compose)


def _room_for(reading: Reading, limit: int | None) -> int:
    """Rows to set aside: a header is believed only as far as the file's size bears it out."""
    schema, estimate, size = reading.schema, reading.estimated_rows, reading.origin.size
    if schema.rows_certain:
        return schema.rows or 0
    promised = (schema.rows or 0) * 65 // 64
    if estimate is not None and size is not None:
        rows = promised if estimate / 1.2 <= promised <= 4 * estimate else int(1.5 * estimate)
        rows = min(rows, size // schema.dim)
    else:
        # Compressed, a value still takes a byte, and more often three.
        most = (size or 0) // schema.dim
        rows = min(promised, most) or most // 2
    return min(rows + 16, limit or rows + 16)


# One slab is held twice while they are joined, so it is no larger than it must be for the
# allocator to return it to the system as soon as it is freed: glibc may keep up to 32 MiB.
_SLAB_BYTES = 32 << 20


class MatrixBuilder:
    """Rows go into a first slab of the expected size, and any more into further slabs.

    Pages that are never written cost nothing, so the first slab can be generous.
    """

    def __init__(self, schema: Schema, expected_rows: int) -> None:
        self._dim, self._dtype = schema.dim, schema.dtype
        self._slabs = [page_aligned((expected_rows, self._dim), self._dtype)]
        self._filled = 0  # rows of the last slab
        self._first = self._slabs[0]
        self._allocated = 0
        self._in_place = True

    def allocate(self, shape: tuple[int, int], dtype: DType) -> Array:
        """The next rows of the matrix itself, for a reader to fill; `add` then copies nothing."""
        end = self._allocated + shape[0]
        if end > len(self._first) or (shape[1], dtype) != (self._dim, self._dtype):
            self._in_place = False
        if not self._in_place:
            return np.empty(shape, dtype)
        block, self._allocated = self._first[self._allocated : end], end
        return block

    def add(self, block: Array) -> None:
        place = self._slabs[-1][self._filled :][: len(block)]
        if len(place) == len(block) and place.ctypes.data == block.ctypes.data:
            self._filled += len(block)
            return
        # Rows were dropped on the way, so what is allocated from now on would leave gaps.
        self._in_place = False
        place[:] = block[: len(place)]
        self._filled += len(place)
        if rest := len(block) - len(place):
            slab_rows = max(rest, _SLAB_BYTES // (self._dim * self._dtype.itemsize) + 1)
            self._slabs.append(np.empty((slab_rows, self._dim), self._dtype))
            self._slabs[-1][:rest], self._filled = block[len(place) :], rest

    def finish(self) -> Array:
        slabs = self._slabs
        del self._first
        slabs[-1] = slabs[-1][: self._filled]
        if len(slabs) == 1 and slabs[0].nbytes > _SLAB_BYTES // 2:
            return slabs[0]
        matrix = np.empty((sum(map(len, slabs)), self._dim), self._dtype)
        end = len(matrix)
        while slabs:
            start = end - len(slabs[-1])
            matrix[start:end] = slabs.pop()
            end = start
        return matrix
