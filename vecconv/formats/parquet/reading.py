"""Reading Parquet a few pages at a time, however large its row groups are."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import Batch
from vecconv.core.errors import counted, show
from vecconv.core.limits import BATCH_BYTES
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.support.arrow_paths import ArrowInput
from vecconv.formats.support.arrow_rows import ArrowRows
from vecconv.formats.support.bad_rows import skip_or_refuse
from vecconv.formats.support.scanning import check_dim

_BUFFER_BYTES = 1 << 20
_SAMPLED_ROWS = 64


class ParquetReader:
    def __init__(self, source: Source, options: ReadOptions) -> None:
        self._source, self._options, self._pa = source, options, pyarrow()
        with self._damage("the footer"):
            footer = pyarrow("parquet").read_metadata(source.open())
            self._file = pyarrow("parquet").ParquetFile(
                source.open(),
                metadata=footer,
                # Without these two, a whole column of a row group is read at once.
                pre_buffer=False,
                buffer_size=max(1 << 14, _BUFFER_BYTES // max(1, footer.num_columns)),
                page_checksum_verification=True,
            )
            fields = self._file.schema_arrow
            groups = [footer.row_group(number) for number in range(footer.num_row_groups)]
            self._rows: int = sum(group.num_rows for group in groups)
            # Not from the columns' own entries: pyarrow aborts the process on a damaged one.
            sizes = [group.total_byte_size // max(1, group.num_rows) for group in groups]
            self._row_bytes: int = max([64, *sizes])
        if not 0 <= self._rows == footer.num_rows:
            counts = f"{footer.num_rows:,} rows, but its row groups have {self._rows:,}"
            raise source.error(f"the footer is damaged: it promises {counts}")
        with self._damage("the first rows"):
            table = ArrowInput(fields, self._rows, self._pieces)
            self._arrow = ArrowRows(table, options, source.notes)
        self._dim = self._arrow.vectors.dim
        check_dim(source, self._dim, f"column {show(self._arrow.layout.vector[0])}")
        source.position = 0  # progress goes by the pages, not by the footer

    def reading(self) -> Reading:
        skips = self._options.on_bad_row == "skip"
        # The footer has no checksum, so memory is set aside only if the size bears it out.
        certain = not skips and self._rows * self._dim <= 16 * (self._source.size or 0)
        schema = replace(
            self._arrow.schema(), rows=None if skips else self._rows, rows_certain=certain
        )
        return Reading(schema, self._batches(), self._rows)

    @contextmanager
    def _damage(self, place: str) -> Iterator[None]:
        try:
            yield
        except (self._pa.ArrowException, OSError, UnicodeError) as error:
            said = show(" ".join(str(error).split()), 200)
            problem = f"the file is damaged, or uses what pyarrow cannot read: {said}"
            raise self._source.error(problem, place) from None

    def _tables(self, names: list[str], batch_rows: int) -> Iterator[tuple[int, Any]]:
        """Batches of Arrow, each after the number of rows before it."""
        rows = 0
        with self._damage("row 1"):
            tables = self._file.iter_batches(max(1, batch_rows), columns=names, use_threads=False)
        while True:
            with self._damage(f"row {rows + 1} or soon after"):
                table = next(tables, None)
            if table is None:
                break
            yield rows, table
            rows += len(table)
        if rows != self._rows:
            counts = f"the footer promises {counted(self._rows, 'row')}, but the file has {rows:,}"
            raise self._source.error(f"{counts}; it is damaged")

    def _pieces(self, name: str) -> Iterator[Any]:
        rows = min(_SAMPLED_ROWS, BATCH_BYTES // self._row_bytes)
        return (table for _, table in self._tables([name], rows))

    def _batches(self) -> Iterator[Batch]:
        source, layout, good_rows, limit = self._source, self._arrow.layout, 0, self._options.limit
        row_bytes = max(self._row_bytes, self._dim * self._arrow.vectors.dtype.itemsize + 64)
        # With a column for each value, each batch has a cost for each column.
        batch_bytes = BATCH_BYTES * (1 if len(layout.vector) == 1 else 4)
        batch_rows = _SAMPLED_ROWS if source.preview else batch_bytes // row_bytes

        def on_bad_row(before: int, problem: str, place: str) -> None:
            if limit is None or good_rows + before < limit:
                skip_or_refuse(source, self._options, problem, place, [good_rows + before])

        layout = layout if source.wants_columns else replace(layout, others=[])
        for first, table in self._tables(layout.stored_names, batch_rows):
            with self._damage(f"row {first + 1} or soon after"):
                batch = self._arrow.batch(table, first, on_bad_row, layout.others)
            good_rows += len(batch)
            yield batch
