"""Gathering batches into one matrix without ever holding it twice."""

import numpy as np

from vecconv.core.aligned import page_aligned
from vecconv.core.batch import Array, DType, Schema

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
