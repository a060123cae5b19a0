"""Random access, in the three ways of the published design. `SUMS` is used only on request."""

import sys
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from vecconv.core.batch import Array
from vecconv.core.lazy_rows import LazyRows
from vecconv.core.reading import Access, View
from vecconv.core.source import Source
from vecconv.formats.vecl.blocks import Bytes, checked_bytes
from vecconv.formats.vecl.keys import StoredKeys
from vecconv.formats.vecl.layout import KEY_TEXT, SCALES, VeclLayout
from vecconv.formats.vecl.reading import fill_rows, read_offsets

if TYPE_CHECKING:
    from vecconv.formats.vecl.columns.reading import StoredColumns

_INDEX_BLOCK_ROWS = 4096
_CACHED_BLOCKS = 8


def open_view(
    source: Source, layout: VeclLayout, columns: "StoredColumns | None", access: Access
) -> View:
    checks = source.wants_checksums and bool(layout.sections)
    file = checked_bytes(source.detached(), layout) if checks else Bytes(source.detached())
    mapped = source.map() if access == "mmap" and not checks else None
    section = layout.sections.get(SCALES)
    contents = file if mapped is None else _Mapped(file.source, memoryview(mapped))
    shape = layout.rows, layout.dim
    vectors: Any
    if mapped is not None and (place := _even_spacing(file, layout)):
        strides = place[1], layout.dtype.itemsize
        vectors = np.ndarray(shape, layout.dtype, memoryview(mapped), place[0], strides)
    else:
        offsets_of = _through_cache(file, layout) if access != "seek" else _by_seek(file, layout)

        def fetch(rows: Array) -> Array:
            block = np.empty((len(rows), layout.dim), layout.dtype)
            fill_rows(contents, offsets_of(rows), block)
            if checks and section:  # the scales are mapped, so this is what verifies them
                for row in rows.tolist():
                    file.read(section.offset + 4 * row, 4)
            return block

        vectors = LazyRows(shape, layout.dtype, fetch)
    scales = None
    if section:
        scales = np.frombuffer(mapped or source.map(), "<f4", layout.rows, section.offset)
    keys = StoredKeys(contents, layout) if KEY_TEXT in layout.sections else None
    stored = columns.on_disk(contents) if columns else {}
    return View(vectors, keys, None if keys is None else keys.find, scales, stored)


class _Mapped(Bytes):
    def __init__(self, source: Source, mapped: memoryview) -> None:
        super().__init__(source)
        self._mapped = mapped

    def fill(self, offset: int, buffer: memoryview) -> None:
        buffer[:] = self._mapped[offset : offset + len(buffer)]

    def read(self, offset: int, count: int) -> bytes:
        return self._mapped[offset : offset + count].tobytes()


def _even_spacing(file: Bytes, layout: VeclLayout) -> tuple[int, int] | None:
    """The first vector's offset and the step to the next, if they can be viewed as an array."""
    if sys.byteorder != "little":
        return None
    # Files with sections are in order by their specification, which spares reading the index.
    if layout.sections or not layout.rows:
        return min(layout.data, file.source.size or 0), layout.row_bytes
    first, *second = read_offsets(file, layout, 0, min(2, layout.rows)).tolist()
    step = second[0] - first if second else layout.row_bytes
    for start in range(0, layout.rows, 1 << 17):
        rows = np.arange(start, min(layout.rows, start + (1 << 17)))
        if (read_offsets(file, layout, start, len(rows)) != first + step * rows).any():
            return None
    return (first, step) if step >= layout.row_bytes else None


def _by_seek(file: Bytes, layout: VeclLayout) -> Callable[[Array], Array]:
    def offsets_of(rows: Array) -> Array:
        runs = np.split(rows, np.flatnonzero(np.diff(rows) != 1) + 1) if len(rows) else []
        return _joined([read_offsets(file, layout, int(run[0]), len(run)) for run in runs])

    return offsets_of


def _through_cache(file: Bytes, layout: VeclLayout) -> Callable[[Array], Array]:
    @lru_cache(_CACHED_BLOCKS)
    def index_block(number: int) -> Array:
        start = number * _INDEX_BLOCK_ROWS
        return read_offsets(file, layout, start, min(_INDEX_BLOCK_ROWS, layout.rows - start))

    def offsets_of(rows: Array) -> Array:
        changes = np.flatnonzero(np.diff(rows // _INDEX_BLOCK_ROWS)) + 1
        runs = np.split(rows, changes) if len(rows) else []
        return _joined(
            [index_block(int(run[0]) // _INDEX_BLOCK_ROWS)[run % _INDEX_BLOCK_ROWS] for run in runs]
        )

    return offsets_of


def _joined(parts: list[Array]) -> Array:
    return np.concatenate([np.empty(0, np.int64), *parts])
