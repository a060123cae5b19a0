"""Choosing rows in the reader: the columns that decide come first, then only the kept rows.

The others are not checked, and a row group without any is not read.
"""

from collections import deque
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from vecconv.cells.bad_rows import BadRows
from vecconv.core.arrow_compaction import take_rows
from vecconv.core.batch import Array, Batch
from vecconv.core.errors import VecconvError
from vecconv.core.limits import BATCH_BYTES
from vecconv.core.reading import Filterable, Reading, RowFilter
from vecconv.formats.parquet.batch_sizes import Span, leaves_of, spans_of
from vecconv.formats.parquet.reading import ParquetReader
from vecconv.formats.parquet.vector_pages import MOST_DECODERS, Irregular, VectorPages
from vecconv.streams.parallel import on_threads, read_ahead

_LONGEST_GAP = 32  # rows that are quicker to copy than to skip
_ROWS_PER_KEY = 20


class FilteringReader(ParquetReader):
    _filter: RowFilter | None = None

    def reading(self) -> Reading:
        reading = super().reading()
        return replace(reading, batches=Filterable(reading.batches, self._take_filter))

    def _take_filter(self, wanted: RowFilter) -> bool:
        arrow, options = self._arrow, self._options
        counts_rows = options.limit is not None or options.on_bad_row == "skip"
        is_numbered = any(place.numbers is not None for place in arrow.places.values())
        if counts_rows or is_numbered or self._source.path is None or self._decoded is not None:
            return False
        # A span waits for all of its keys, so only several spans keep the threads busy.
        is_split = len(spans_of(self._group_rows, 4 * self._sizes()[1])) > 3
        if wanted.listed_keys * _ROWS_PER_KEY * (1 if is_split else 100) > self._rows:
            return False
        names = arrow.stored_names(wanted.columns, vectors=False, keys=wanted.keys)
        # They are decoded twice.
        chunks = (self._lists.chunks.get(0, number) for number, _ in leaves_of(self._footer, names))
        if 8 * sum(chunk.size for chunk in chunks if chunk) <= self._row_bytes * sum(
            self._group_rows[:1]
        ):
            self._filter = wanted
        return self._filter is not None

    def _batches(self) -> Iterator[Batch]:
        if self._filter is None:
            return (yield from super()._batches())
        pages, workers = self._vector_pages(), self._options.workers

        def begun(kept: tuple[Span, Array]) -> Iterator[Batch]:
            """Read as far as is safe to hold, which is to the end if few rows are kept."""
            batches, first, rows = self._kept_batches(*kept, pages), [], 0
            for batch in batches:
                first.append(batch)
                if (rows := rows + len(batch)) >= self._sizes()[1]:
                    break
            return chain(first, read_ahead(batches, workers))

        spans, threads = self._masks(self._filter), min(workers, MOST_DECODERS)
        if threads == 1:
            yield from chain.from_iterable(map(begun, spans))
            return
        with closing(on_threads(begun, spans, threads, threads + 1)) as parts:
            yield from chain.from_iterable(parts)

    def _masks(self, wanted: RowFilter) -> Iterator[tuple[Span, Array]]:
        masks, held = wanted.masks(self._asked_about(wanted)), [np.empty(0, bool)]
        for span in spans_of(self._group_rows, 4 * self._sizes()[1]):
            missing = span.rows - len(held[0])
            while missing > 0:
                held.append(next(masks))
                missing -= len(held[-1])
            mask, *held = np.split(np.concatenate(held), [span.rows])
            if mask.any():
                yield span, mask
        deque(masks, 0)  # so the file is seen to end where its footer says

    def _asked_about(self, wanted: RowFilter) -> Iterator[Batch]:
        names = self._arrow.stored_names(wanted.columns, vectors=False, keys=wanted.keys)
        bad_rows = BadRows(self._source, self._options)
        for first, table in self._tables(names, BATCH_BYTES, 8 * self._sizes()[1]):
            no_vectors = np.empty((len(table), 0))
            with self._damage(f"row {first + 1} or soon after"):
                batch = self._arrow.batch(table, bad_rows, wanted.columns, no_vectors, wanted.keys)
            yield replace(batch, source_rows=np.arange(first, first + len(table)))

    def _kept_batches(self, span: Span, mask: Array, pages: VectorPages | None) -> Iterator[Batch]:
        columns = self._arrow.columns if self._source.wants_columns else []
        done, (size, most_rows) = span.first, self._sizes()
        last = span.first + span.rows - 1 - int(mask[::-1].argmax())

        def tables(vectors: bool, scale: int) -> Iterator[tuple[Array, Any, int]]:
            names = self._arrow.stored_names(columns, vectors=vectors)
            for first, table in self._tables(names, scale * size, scale * most_rows, span):
                kept = first + np.flatnonzero(mask[first - span.first :][: len(table)])
                if len(kept := kept[kept >= done]):
                    yield kept, table, first
                if last < first + len(table) < span.first + span.rows:
                    return

        if pages:
            with suppress(Irregular):
                take = pages.in_order(span.groups)
                # A batch is sized by what it keeps, where that is little throughout.
                scale = 4 if 8 * np.count_nonzero(mask) <= len(mask) else 1
                for kept, table, first in tables(False, scale):
                    parts, end = [], done
                    for run in np.split(kept, np.flatnonzero(np.diff(kept) > _LONGEST_GAP) + 1):
                        start = int(run[0])
                        rows = take(int(run[-1]) + 1 - start, start - end)
                        parts.append(rows if len(rows) == len(run) else rows[run - start])
                        end = start + len(rows)
                    vectors = np.concatenate(parts) if len(parts) > 1 else parts[0]
                    yield self._kept(kept, table, first, columns, vectors)
                    done = end
                return
        for kept, table, first in tables(True, 1):
            yield self._kept(kept, table, first, columns, None)

    def _kept(
        self, kept: Array, table: Any, first: int, columns: list[str], vectors: Array | None
    ) -> Batch:
        source, options, few = self._source, self._options, table.slice(0, len(kept))
        if len(kept) < len(table) and table.num_columns:
            with self._damage(f"row {first + 1} or soon after"):
                arrays = [take_rows(column, kept - first) for column in table.columns]
                few = self._pa.record_batch(arrays, schema=table.schema)
        try:
            batch = self._batch(few, BadRows(source, options, int(kept[0])), columns, vectors)
        except VecconvError:
            for place, row in enumerate(kept.tolist()):  # alone, it is named by its own number
                vector = None if vectors is None else vectors[place : place + 1]
                self._batch(few.slice(place, 1), BadRows(source, options, row), columns, vector)
            raise
        return replace(batch, source_rows=kept)
