"""Reading Parquet a few pages at a time, however large its row groups are."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from inspect import signature
from itertools import chain
from threading import Event
from typing import Any
from weakref import proxy

import numpy as np

from vecconv.cells.bad_rows import BadRows
from vecconv.core.arrow_sizes import TooLarge, check_row_count
from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import Array, Batch, DType
from vecconv.core.column import arrow_view
from vecconv.core.errors import VecconvError, counted, show
from vecconv.core.limits import BATCH_BYTES
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.parquet.batch_sizes import (
    SizedBatches,
    Span,
    leaves_of,
    longest_texts,
    spans_of,
)
from vecconv.formats.parquet.long_lists import LongLists
from vecconv.formats.parquet.vector_pages import MOST_DECODERS, Irregular, VectorPages
from vecconv.formats.support.arrow_lists import is_plain_list
from vecconv.formats.support.arrow_paths import ArrowInput
from vecconv.formats.support.arrow_rows import ArrowRows, copied_into
from vecconv.streams.parallel import on_threads, read_ahead

_BUFFER_BYTES = 1 << 20
_SAMPLED_ROWS = 64
_SMALL_BYTES, _FEW_COLUMNS = 1 << 20, 64
_signature = cache(signature)


class ParquetReader:
    def __init__(self, source: Source, options: ReadOptions) -> None:
        self._source, self._options, self._pa = source, options, pyarrow()
        # Arrow's own allocator keeps tens of MiB for each thread. Older versions give no choice.
        has_choice = "memory_pool" in _signature(pyarrow("parquet").ParquetFile).parameters
        self._pool = {"memory_pool": self._pa.system_memory_pool()} if has_choice else {}
        with self._damage("the footer"):
            footer = self._footer = pyarrow("parquet").read_metadata(source.open())
            self._file, self._lists = self._open(), LongLists(source, footer)
            fields = self._file.schema_arrow
            groups = [footer.row_group(number) for number in range(footer.num_row_groups)]
            self._group_rows: list[int] = [group.num_rows for group in groups]
            self._rows = sum(self._group_rows)
            # Not from the columns' own entries: pyarrow aborts the process on a damaged one.
            sizes = [group.total_byte_size // max(1, group.num_rows) for group in groups]
            self._row_bytes: int = max([64, *sizes])
        if self._rows != footer.num_rows or min(self._group_rows, default=0) < 0:
            counts = f"{footer.num_rows:,} rows, but its row groups have {self._rows:,}"
            raise source.error(f"the footer is damaged: it promises {counts}")
        self._whole = Span(range(len(groups)), 0, self._rows)
        self._decoded = self._decoded_if_small(fields.names)
        with self._damage("the first rows"):
            # A cycle would keep each shard in memory until the collector runs.
            table = ArrowInput(
                fields, self._rows, partial(ParquetReader._pieces, proxy(self), fields)
            )
            self._arrow = ArrowRows(table, options, source.notes)
            if not self._arrow.roles.vector:  # such a table is held in memory
                check_row_count(self._rows, source.size or 0)
        self._dim = self._arrow.vectors.dim
        # The footer has no checksum, so memory is set aside only if the size bears it out.
        self._is_borne_out = self._rows * self._dim <= 16 * (source.size or 0)
        self._is_certain = self._is_borne_out and options.on_bad_row != "skip"
        source.position = 0  # progress goes by the pages, not by the footer

    def reading(self) -> Reading:
        skips = self._options.on_bad_row == "skip"
        schema = replace(
            self._arrow.schema(), rows=None if skips else self._rows, rows_certain=self._is_certain
        )
        return Reading(schema, self._batches(), self._rows)

    def _open(self, read_dictionary: list[int] | None = None) -> Any:
        return pyarrow("parquet").ParquetFile(
            self._source.open(),
            metadata=self._footer,
            read_dictionary=read_dictionary,
            # Without these two, a whole column of a row group is read at once.
            pre_buffer=False,
            buffer_size=max(1 << 14, _BUFFER_BYTES // max(1, self._footer.num_columns)),
            page_checksum_verification=True,
            **self._pool,
        )

    @contextmanager
    def _damage(self, place: str) -> Iterator[None]:
        try:
            yield
        except TooLarge as error:
            raise self._source.error(str(error)) from None
        except (self._pa.ArrowException, OSError, UnicodeError) as error:
            said = show(" ".join(str(error).split()), 200)
            problem = f"the file is damaged, or uses what pyarrow cannot read: {said}"
            raise self._source.error(problem, place) from None

    def _tables(
        self, names: list[str], batch_bytes: int, most_rows: int, span: Span | None = None
    ) -> Iterator[tuple[int, Any]]:
        """Batches of Arrow, each after the number of rows before it.

        A span gets a decoder of its own, and so may be read beside others.
        """
        file, span = self._open() if span else self._file, span or self._whole
        # A preview is not worth fetching pages twice.
        measured = [] if self._source.preview else names
        texts = longest_texts(self._footer, measured, span.groups, self._open, self._lists.chunks)
        lists = self._longest_lists(span.groups, names)
        # Lists come first: looking for texts decodes rows.
        groups = ((rows, size + text) for (rows, size), text in zip(lists, texts, strict=True))
        sized = SizedBatches(batch_bytes, max(1, most_rows), groups)
        return self._counted(sized.of(file, names, span.groups), span)

    def _tables_from(self, row: int, names: list[str], size: int, most_rows: int) -> Iterator[Any]:
        for first, table in self._tables(names, size, most_rows):
            if first + len(table) > row:
                yield table.slice(row - first) if first < row else table

    def _longest_lists(self, groups: range, names: list[str]) -> Iterator[tuple[int, int]]:
        return ((self._group_rows[n], self._lists.row_bytes(n, names)) for n in groups)

    def _counted(self, tables: Iterator[Any], span: Span) -> Iterator[tuple[int, Any]]:
        rows = 0
        while True:
            with self._damage(f"row {span.first + rows + 1} or soon after"):
                table = next(tables, None)
            if table is None:
                break
            yield span.first + rows, table
            rows += len(table)
        if rows != span.rows:
            promised, found = counted(self._rows, "row"), self._rows - span.rows + rows
            counts = f"the footer promises {promised}, but the file has {found:,}"
            raise self._source.error(f"{counts}; it is damaged")

    def _decoded_if_small(self, names: list[str]) -> Any:
        """All the rows as one batch, or None. Each start of a decoder costs as much as they do."""
        source, rows = self._source, self._rows
        is_small = (source.size or 0) <= _SMALL_BYTES and 2 * rows * self._row_bytes < BATCH_BYTES
        if is_small and rows and source.path and self._footer.num_columns <= _FEW_COLUMNS:
            # Damage is named if its row and its column are read.
            with suppress(VecconvError):
                _, table = next(tables := self._tables(names, BATCH_BYTES, rows))
                if len(table) == rows and next(tables, None) is None:
                    return table
        return None

    def _pieces(self, fields: Any, name: str) -> Iterator[Any]:
        rows = min(_SAMPLED_ROWS, BATCH_BYTES // self._row_bytes)
        if self._decoded is not None:
            return (self._decoded.slice(first, rows) for first in range(0, self._rows, rows))
        first = self._from_large_page(name, fields.field(name).type, rows)
        return chain(first, self._tables_from(sum(map(len, first)), [name], BATCH_BYTES, rows))

    def _from_large_page(self, name: str, kind: Any, rows: int) -> list[Any]:
        """The first lists of floats, where pyarrow would unpack many MB for them."""
        leaves, group_rows = leaves_of(self._footer, [name]), sum(self._group_rows[:1])
        chunk = self._lists.chunks.get(0, leaves[0][0]) if leaves and self._source.path else None
        if chunk and is_plain_list(kind) and 0 < rows <= group_rows <= chunk.values:
            dim, dtype = (
                chunk.values // group_rows,
                np.dtype(f"f{max(2, kind.value_type.byte_width)}"),
            )
            pages = self._pages_of(name, dim, dtype) if rows * dim <= BATCH_BYTES else None
            with suppress(Irregular):
                if pages and pages.start_with_a_large_one():
                    values = arrow_view(pages.in_order(range(1))(rows, 0).reshape(-1))
                    lists = self._pa.FixedSizeListArray.from_arrays(values, dim)
                    return [self._pa.record_batch([lists], [name])]
        return []

    def _sizes(self) -> tuple[int, int]:
        """The bytes and the most rows of a batch."""
        row_bytes = max(self._row_bytes, self._dim * self._arrow.vectors.dtype.itemsize + 64)
        # With a column for each value, each batch has a cost for each column.
        size = BATCH_BYTES * (4 if len(self._arrow.roles.vector) > 1 else 1)
        return size, _SAMPLED_ROWS if self._source.preview else max(1, size // row_bytes)

    def _batches(self) -> Iterator[Batch]:
        source, options, is_wide = self._source, self._options, len(self._arrow.roles.vector) > 1
        columns = self._arrow.columns if source.wants_columns else []
        if self._decoded is not None and options.limit is None and not source.preview:
            source.position = source.size or 0
            yield self._batch(self._decoded, BadRows(source, options), columns)
            return
        sizes, pages = self._sizes(), self._vector_pages()
        spans = spans_of(self._group_rows, 4 * sizes[1])
        # A remote file is fetched in large ranges only while it is read in order.
        by_threads = options.workers > 1 and source.stored.url is None and len(spans) > 1
        takes_all = self._is_certain and options.limit is None
        if takes_all and (pages or by_threads) and self._dim and not is_wide:
            matrix = source.place_in_table(self._rows, self._dim, self._arrow.vectors.dtype)
            if matrix is not None:
                return (yield from self._filling(matrix, columns, pages))
        bad_rows, parts = BadRows(source, options), self._in_order(columns, sizes, pages)
        with closing(read_ahead(parts, 1 if source.preview else options.workers)) as ahead:
            for table, vectors in ahead:
                yield self._batch(table, bad_rows, columns, vectors)

    def _vector_pages(self) -> VectorPages | None:
        vector, source = self._arrow.roles.vector, self._source
        if len(vector) != 1 or source.path is None or not self._is_borne_out:
            return None
        name, place = vector[0].name, self._arrow.places[vector[0].name]
        if len(place.path) > 1 or not is_plain_list(place.kind):
            return None
        pages = self._pages_of(name, self._dim, self._arrow.vectors.dtype)
        return pages if pages and pages.are_worth_reading() else None

    def _pages_of(self, name: str, dim: int, dtype: DType) -> VectorPages | None:
        def first_rows(group: int, count: int) -> Array:
            faults: dict[int, str] = {}
            if not self._lists.row_bytes(group, [name]):
                table = next(self._open().iter_batches(count, [group], [name], False), ())
                if len(table) == count:
                    rows = self._arrow.vectors.read(table, 0, faults)
                    if not faults:
                        return rows
            raise Irregular

        if len(leaves := leaves_of(self._footer, [name])) != 1:
            return None
        (number, leaf), shape = leaves[0], (self._group_rows, dim, dtype)
        return VectorPages(self._source, self._lists.chunks, number, leaf, *shape, first_rows)

    def _in_order(
        self, columns: list[str], sizes: tuple[int, int], pages: VectorPages | None
    ) -> Iterator[tuple[Any, Array | None]]:
        """Batches of Arrow, with their vectors beside them for as long as the pages are regular."""
        done = 0
        if pages:
            with suppress(Irregular):
                take = pages.in_order(self._whole.groups)
                names = self._arrow.stored_names(columns, vectors=False)
                for _, table in self._tables(names, *sizes):
                    yield table, take(len(table), 0)
                    done += len(table)
                return
        for table in self._tables_from(done, self._arrow.stored_names(columns), *sizes):
            yield table, None

    def _filling(
        self, matrix: Array, columns: list[str], pages: VectorPages | None
    ) -> Iterable[Batch]:
        if pages:
            with suppress(Irregular, VecconvError):  # pyarrow then finds the first fault
                return list(self._side_by_side(matrix, columns, pages))
        return self._side_by_side(matrix, columns, None)

    def _side_by_side(
        self, matrix: Array, columns: list[str], pages: VectorPages | None
    ) -> Iterator[Batch]:
        """Workers fill the final matrix. They may run far ahead, as all their rows will be kept."""
        is_over, names = Event(), self._arrow.stored_names(columns, vectors=not pages)
        sizes = self._sizes()
        spans = spans_of(self._group_rows, 4 * sizes[1])
        if pages:  # the other columns are then far smaller than a batch
            sizes = sizes[0], 8 * sizes[1]

        def read_span(span: Span) -> list[Batch]:
            block, batches = matrix[span.first :][: span.rows], []
            lists = self._longest_lists(span.groups, names)
            tables = SizedBatches(*sizes, lists).of(self._open(), names, span.groups)
            for first, table in self._counted(tables, span):
                if is_over.is_set():  # a row group may take many seconds
                    break
                place = block[first - span.first :][: len(table)]
                bad_rows = BadRows(self._source, self._options, first)
                batch = self._batch(table, bad_rows, columns, place if pages else None)
                # Rows beyond those promised end in an error.
                if len(place) == len(table):
                    batches.append(batch if pages else copied_into((batch, place)))
            return batches

        if pages:
            reads = [partial(read_span, span) for span in spans]
            is_finite, parts = pages.fill(matrix, self._options.workers, reads, is_over)
            yield from (replace(batch, known_finite=is_finite) for batch in chain(*parts))
            return
        threads = min(self._options.workers, MOST_DECODERS)
        if threads == 1:
            yield from chain.from_iterable(map(read_span, spans))
            return
        with closing(on_threads(read_span, spans, threads, 2 * threads, is_over)) as results:
            yield from chain.from_iterable(results)

    def _batch(
        self, table: Any, bad_rows: BadRows, columns: list[str], vectors: Array | None = None
    ) -> Batch:
        with self._damage(f"row {bad_rows.rows + 1} or soon after"):
            return self._arrow.batch(table, bad_rows, columns, vectors)
