"""Reading Arrow a few MiB at a time, however large its record batches are."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any
from weakref import proxy

from vecconv.cells.bad_rows import BadRows
from vecconv.core.arrow_compaction import Compacted
from vecconv.core.batch import Array, Batch
from vecconv.core.errors import show
from vecconv.core.limits import BATCH_BYTES
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.arrow.record_batches import RecordBatches, damage
from vecconv.formats.arrow.view import mapped_view
from vecconv.formats.support.arrow_extensions import disabled_extensions
from vecconv.formats.support.arrow_paths import ArrowInput
from vecconv.formats.support.arrow_rows import ArrowRows
from vecconv.numeric.dtypes import all_finite
from vecconv.streams.parallel import ordered_map

_SAMPLED_ROWS = 64


class ArrowReader:
    def __init__(self, source: Source, options: ReadOptions) -> None:
        self._source, self._options = source, options
        file = self._file = RecordBatches(source, options)
        with damage(source, "the first rows"):
            # A cycle would keep each shard in memory until the collector runs.
            table = ArrowInput(file.fields, file.rows, partial(ArrowReader._pieces, proxy(self)))
            self._arrow = ArrowRows(table, options, source.notes)
            self._schema = self._arrow.schema()
        for name in self._arrow.columns:
            if extension := next(disabled_extensions(self._arrow.places[name].field), None):
                source.notes.remark(
                    f"the column {show(name)} has the extension type {show(extension, 100)}, "
                    "and was read as the plain values that store it"
                )

    def reading(self) -> Reading:
        source, rows, skips = self._source, self._file.rows, self._options.on_bad_row == "skip"
        # The counts have no checksum, so memory is set aside only if the size bears them out.
        certain = not skips and rows * self._schema.dim <= 16 * (source.size or 0)
        schema = replace(self._schema, rows=None if skips else rows, rows_certain=certain)
        view = partial(mapped_view, source, self._file, self._arrow, self._options)
        can_map = rows and not (skips or self._file.is_compressed)
        return Reading(schema, self._batches(), rows, view if can_map else None)

    def _pieces(self, name: str) -> Iterator[Any]:
        return (piece for _, piece in self._file.slices([name], BATCH_BYTES, _SAMPLED_ROWS))

    def _batches(self) -> Iterator[Batch]:
        """They keep neither the file mapped nor a whole record batch in memory."""
        takes_all = self._source.is_loading and self._options.limit is None
        by_threads = takes_all and not self._file.is_compressed
        workers = self._options.workers if by_threads else 1
        yield from ordered_map(self._copied, self._placed(by_threads), workers)

    def _copied(self, placed: tuple[Batch, Array]) -> Batch:
        batch, place = placed
        self._file.bytes.copy_into(place, batch.vectors)
        return replace(batch, vectors=place, known_finite=all_finite(place))

    def _placed(self, by_threads: bool) -> Iterator[tuple[Batch, Array]]:
        source, bad_rows = self._source, BadRows(self._source, self._options)
        # With a column for each value, each batch has a cost for each column.
        scale = 4 if len(self._arrow.roles.vector) > 1 or by_threads else 1
        most_rows = scale * source.batch_rows(self._schema)
        columns = self._arrow.columns if source.wants_columns else []
        names = self._arrow.stored_names(columns)
        for first, piece in self._file.slices(names, scale * BATCH_BYTES, most_rows):
            with damage(source, f"row {first + 1} or soon after"):
                batch = self._with_own_columns(piece, bad_rows, columns)
            source.progress = (first + len(piece)) / self._file.rows
            del piece  # before the next record batch is unpacked
            yield batch, source.allocate((len(batch), self._schema.dim), self._schema.dtype)
            del batch

    def _with_own_columns(self, piece: Any, bad_rows: BadRows, columns: list[str]) -> Batch:
        for name in {self._arrow.places[other].path[0] for other in columns}:
            if (number := piece.schema.get_field_index(name)) >= 0:
                copy = Compacted(piece.column(number)).array
                piece = piece.set_column(number, piece.schema.field(number), copy)
        return self._arrow.batch(piece, bad_rows, columns)
