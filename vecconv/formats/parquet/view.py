"""A large Parquet file as a table that stays on disk. Only its keys are read at once."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import partial
from threading import Event
from typing import Any

import numpy as np

from vecconv.cells.bad_rows import BadRows
from vecconv.core.aligned import page_aligned
from vecconv.core.batch import Array
from vecconv.core.column import DeferredColumn
from vecconv.core.lazy_rows import DeferredRows
from vecconv.core.limits import BATCH_BYTES
from vecconv.core.reading import Access, Reading, View
from vecconv.formats.parquet.batch_sizes import Span, spans_of
from vecconv.formats.parquet.filtering import FilteringReader
from vecconv.formats.parquet.long_lists import LongLists
from vecconv.formats.parquet.vector_pages import Irregular, VectorPages

_LEAST_VALUES = 1 << 20


class ViewingReader(FilteringReader):
    _rows_read = 0

    def reading(self) -> Reading:
        is_large = self._rows * self._dim >= _LEAST_VALUES
        can_view = is_large and self._is_certain and len(self._arrow.roles.vector) == 1
        return replace(super().reading(), view=self._view if can_view else None)

    def _view(self, access: Access) -> View:
        reader = copy(self)
        source = reader._source = self._source.detached()
        source.watch()
        reader._file, reader._lists = reader._open(), LongLists(source, self._footer)
        arrow, shape = self._arrow, (self._rows, self._dim)
        columns = {
            name: DeferredColumn(
                partial(reader._column, name), arrow.places[name].field.type, self._rows
            )
            for name in arrow.columns
        }
        fetch = partial(reader._some_vectors, pages := reader._vector_pages())
        vectors = DeferredRows(shape, arrow.vectors.dtype, fetch, partial(reader._matrix, pages))
        return View(vectors, reader._keys() if arrow.roles.key else None, columns=columns)

    def _alone(self, names: list[str], span: Span) -> Iterator[tuple[int, Any]]:
        return self._tables(names, BATCH_BYTES, self._rows, span)

    def _keys(self) -> list[str]:
        keys: list[str] = []
        bad_rows = BadRows(self._source, self._options)
        for _, table in self._alone(self._arrow.stored_names([], vectors=False), self._whole):
            keys += self._batch(table, bad_rows, [], np.empty((len(table), 0))).keys or ()
        return keys

    def _column(self, name: str) -> Any:
        place, chunks = self._arrow.places[name], []
        for first, table in self._alone([place.path[0]] * (place.numbers is None), self._whole):
            with self._damage(f"row {first + 1} or soon after"):
                chunks.append(place.column(table, first))
                chunks[-1].validate(full=True)
        return self._pa.chunked_array(chunks)

    def _matrix(self, pages: VectorPages | None) -> Array:
        matrix = page_aligned((self._rows, self._dim), self._arrow.vectors.dtype)
        if pages:
            with suppress(Irregular):  # the keys have been read
                pages.fill(matrix, self._options.workers, [], Event())
                return matrix
        deque(self._side_by_side(matrix, [], None), 0)
        return matrix

    def _some_vectors(self, pages: VectorPages | None, rows: Array) -> Array | None:
        """None once look-ups have decoded half as much as loading would."""
        found = np.empty((len(rows), self._dim), self._arrow.vectors.dtype)
        for place, row in enumerate(rows.tolist()):
            if (
                2 * (self._rows_read + (pages.values_read // self._dim if pages else 0))
                > self._rows
            ):
                return None
            found[place] = self._vector(pages, row)
        return found

    def _vector(self, pages: VectorPages | None, row: int) -> Array:
        if pages:
            with suppress(Irregular):
                return pages.row(row)
        span = next(span for span in spans_of(self._group_rows, 1) if row < span.first + span.rows)
        tables = self._alone(self._arrow.stored_names([]), span)
        first, table = next((first, table) for first, table in tables if row < first + len(table))
        self._rows_read += first + len(table) - span.first
        bad_rows = BadRows(self._source, self._options, row)
        return self._batch(table.slice(row - first, 1), bad_rows, []).vectors
