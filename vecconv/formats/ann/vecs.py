"""fvecs, ivecs and bvecs: no header, and each row starts with its width as an int32."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from vecconv.core.batch import Array, Batch, Schema
from vecconv.core.errors import counted
from vecconv.core.format import Fit, Sink
from vecconv.core.limits import MAX_DIM
from vecconv.core.options import ReadOptions, WriteOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.ann.typed_by_name import SAMPLE_BYTES, TypedByName, known_size, words
from vecconv.formats.support.dense.batches import by_rows, checked_reading
from vecconv.formats.support.dense.layout import Dense
from vecconv.formats.support.dense.rows import as_bytes, read_rows
from vecconv.formats.support.scanning import check_dim

_ENDLESS = 1 << 62


class _Vecs(TypedByName):
    def _layout(self, source: Source) -> Dense:
        dim = int.from_bytes(source.peek(4), "little", signed=True)
        return Dense(0, _ENDLESS, dim, self.stored, width_first=True)

    def sniff(self, source: Source, options: ReadOptions) -> Fit:
        layout = self._layout(source)
        if not 1 <= layout.dim <= MAX_DIM or len(source.peek(4)) < 4:
            return Fit.NO
        peeked = max(SAMPLE_BYTES, layout.stride + 4)
        head = source.peek(peeked)
        widths = np.ndarray((len(head) - 4) // layout.stride + 1, "<i4", head, 0, layout.stride)
        several = len(widths) > 1 and (widths == layout.dim).all()
        if several or known_size(source, peeked) == layout.stride:
            return Fit.LIKELY
        return Fit.POSSIBLE if self.is_named(source) else Fit.NO

    def read(self, source: Source, options: ReadOptions) -> Reading:
        if (found := len(source.peek(4))) < 4:
            raise source.error(f"expected a width of 4 bytes, found {found}; it is cut short")
        layout = self._layout(source)
        check_dim(source, layout.dim, layout.place(0))
        if self.stored.itemsize == 4:
            self.refuse_doubt(source, _first_values(source, layout), ("fvecs", "ivecs"))
        if source.size is None:
            schema = Schema(layout.dim, layout.dtype, has_keys=False)
            return Reading(schema, _from_stream(source, layout, options))
        layout = replace(layout, rows=source.size // layout.stride)
        reading = checked_reading(source, layout, options)
        if layout.end == source.size:
            return reading
        if options.limit is None or options.limit > layout.rows:
            _refuse_other_width(source, layout)
            _partial_row(source, layout, source.size, options)
        return replace(reading, batches=_then_skipped(source, reading.batches, layout.rows))

    def write(
        self, sink: Sink, schema: Schema, batches: Iterable[Batch], options: WriteOptions
    ) -> None:
        record = np.dtype([("width", "<i4"), ("values", self.stored, (schema.dim,))])
        for batch in batches:
            records = np.empty(len(batch), record)
            records["width"], records["values"] = schema.dim, batch.vectors
            sink.stream.write(as_bytes(records))


def _first_values(source: Source, layout: Dense) -> Array:
    sample = words(source.peek(SAMPLE_BYTES + layout.stride))
    return np.delete(sample, np.s_[:: layout.dim + 1])


def _refuse_other_width(source: Source, layout: Dense) -> None:
    """A row of another width puts all later ones out of step, so bisection finds it."""
    width = source.peek(4)

    def out_of_step(row: int) -> bool:
        return not width.startswith(source.read(row * layout.stride, 4))

    if (row := bisect_left(range(layout.rows + 1), True, key=out_of_step)) <= layout.rows:
        read_rows(source, layout, row, np.empty((1, layout.dim), layout.dtype))


def _partial_row(source: Source, layout: Dense, size: int, options: ReadOptions) -> None:
    rows, left = divmod(size, layout.stride)
    problem = f"the file ends after {counted(left, 'byte')} of this row's {layout.stride:,}"
    if not options.ignore_count and options.on_bad_row != "skip":
        remedy = "--ignore-count reads the whole rows"
        raise source.error(f"{problem}; it is cut short. {remedy}", layout.place(rows))
    source.notes.warn(f"{layout.place(rows)}: {problem}, so the row was skipped")


def _then_skipped(source: Source, batches: Iterable[Batch], rows: int) -> Iterator[Batch]:
    yield from batches
    source.skipped.append(rows)


def _from_stream(source: Source, layout: Dense, options: ReadOptions) -> Iterator[Batch]:
    size = yield from by_rows(source, layout, options)
    if size is not None and size % layout.stride:
        _partial_row(source, layout, size, options)
        yield from _then_skipped(source, (), size // layout.stride)


class Fvecs(_Vecs):
    name = "fvecs"
    description = "each row: its width, then float32 values"
    suffixes = (".fvecs",)


class Ivecs(_Vecs):
    name = "ivecs"
    description = "each row: its width, then int32 values"
    suffixes = (".ivecs",)
    dtypes = ("int32",)


class Bvecs(_Vecs):
    name = "bvecs"
    description = "each row: its width, then uint8 values"
    suffixes = (".bvecs",)
    dtypes = ("uint8",)
