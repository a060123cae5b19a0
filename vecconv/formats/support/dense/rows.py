"""Fetching given rows of a dense matrix, by reading them or by mapping the file."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from vecconv.core.batch import Array
from vecconv.core.errors import VecconvError
from vecconv.core.lazy_rows import LazyRows
from vecconv.core.reading import Access, View
from vecconv.core.source import Source
from vecconv.formats.support.dense.layout import Dense

_WIDTHS_SAMPLED = 64


def as_bytes(values: Array) -> memoryview:
    """The memory of a contiguous array. bfloat16 has no buffer format of its own."""
    return values.reshape(-1).view(np.uint8).data


def shrank(source: Source) -> VecconvError:
    return source.error("the file shrank while it was being read")


def read_rows(source: Source, layout: Dense, start: int, block: Array) -> int:
    """Fill `block` from row `start` on, as far as the data goes. Returns the bytes read."""
    offset = layout.offset + start * layout.stride
    if not layout.width_first:
        count = source.read_into(offset, as_bytes(block))
        if not layout.stored.isnative:
            block.byteswap(inplace=True)
        return count
    raw = np.empty((len(block), layout.stride), np.uint8)
    count = source.read_into(offset, as_bytes(raw))
    # The width of a last, partial row says whether it is cut short or of another width.
    widths = raw[: (count + layout.stride - 4) // layout.stride, :4].view("<i4")[:, 0]
    if (wrong := widths != layout.dim).any():
        raise source.error(
            f"expected a width of {layout.dim:,} as in row 1, found {widths[wrong][0]:,}; the "
            "rows differ in length, or the file is damaged or has values of another size",
            layout.place(start + int(wrong.argmax())),
        )
    rows = count // layout.stride
    block[:rows] = raw[:rows, 4:].view(layout.stored)
    return count


def dense_view(source: Source, layout: Dense, access: Access) -> View:
    shape = layout.rows, layout.dim
    if layout.width_first and layout.rows:
        # Looking at every width would read the whole file. A row of another length puts all
        # later ones out of step, so a few, with the last among them, will show it.
        for row in np.unique(np.linspace(0, layout.rows - 1, _WIDTHS_SAMPLED, dtype=np.int64)):
            read_rows(source, layout, int(row), np.empty((1, layout.dim), layout.dtype))
    if access != "mmap" and not layout.by_columns:
        file = source.detached()
        return View(LazyRows(shape, layout.dtype, lambda rows: _fetch(file, layout, rows)))
    mapped = map_matrix(source, layout)
    if layout.stored.isnative:
        return View(mapped)
    return View(LazyRows(shape, layout.dtype, lambda rows: mapped[rows].astype(layout.dtype)))


def map_matrix(source: Source, layout: Dense) -> Array:
    shape, size = (layout.rows, layout.dim), layout.stored.itemsize
    strides = (size, layout.rows * size) if layout.by_columns else (layout.stride, size)
    start = layout.offset + layout.lead if layout.rows else 0
    # By way of `frombuffer`, which keeps the map from being closed under the array.
    return np.ndarray(shape, layout.stored, np.frombuffer(source.map(), np.uint8), start, strides)


def runs(rows: Array) -> Iterator[tuple[int, slice]]:
    """Each run of neighbouring rows, which takes one read: its first row, and its place."""
    starts = np.flatnonzero(np.diff(rows, prepend=-2) != 1).tolist()
    return ((int(rows[first]), slice(first, end)) for first, end in pairwise([*starts, len(rows)]))


def _fetch(source: Source, layout: Dense, rows: Array) -> Array:
    block = np.empty((len(rows), layout.dim), layout.dtype)
    for start, run in runs(rows):
        if read_rows(source, layout, start, block[run]) < len(block[run]) * layout.stride:
            raise shrank(source)
    return block
