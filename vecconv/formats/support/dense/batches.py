"""Reading and writing a matrix that lies in a file as it would in memory.

Values go from the file straight into the memory of their batch: on threads if the source has a
size, and one batch after another if it is a stream.
"""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import BinaryIO

import numpy as np

from vecconv.core.batch import Array, Batch, Schema
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.support.dense.layout import Dense, is_believable, little_endian, rows_present
from vecconv.formats.support.dense.rows import as_bytes, dense_view, read_rows, shrank
from vecconv.numeric.dtypes import all_finite
from vecconv.streams.inputs import seekable
from vecconv.streams.parallel import ordered_map

# Values stored by columns take one read for each column, so many batches are fetched at once.
_STRIPE_BYTES = 32 << 20
_SURPLUS_SAMPLED = 1 << 16


def dense_reading(source: Source, layout: Dense, options: ReadOptions) -> Reading:
    if source.size is None:
        return Reading(
            promised_schema(source, layout, options), dense_batches(source, layout, options)
        )
    surplus = source.read(
        layout.file_size, min(max(0, source.size - layout.file_size), _SURPLUS_SAMPLED)
    )
    rows = rows_present(source, layout, source.size, surplus, options)
    return checked_reading(source, replace(layout, rows=rows), options)


def checked_reading(source: Source, layout: Dense, options: ReadOptions) -> Reading:
    """For rows that are known to be in the file."""
    schema = Schema(layout.dim, layout.dtype, False, layout.rows, rows_certain=True)
    batches = _from_file(source, layout, options)
    return Reading(schema, batches, view=partial(dense_view, source, layout))


def promised_schema(source: Source, layout: Dense, options: ReadOptions) -> Schema:
    certain = not options.ignore_count and is_believable(layout.end, source)
    return Schema(layout.dim, layout.dtype, False, layout.rows, rows_certain=certain)


def dense_batches(stream: Source, layout: Dense, options: ReadOptions) -> Iterator[Batch]:
    """The rows of a stream, whose size is held against the header at its end."""
    if layout.by_columns:
        with seekable(stream) as copy:
            copy.allocate = stream.allocate
            yield from dense_reading(copy, layout, options).batches
        return
    reached = yield from by_rows(stream, layout, options)
    if reached is None:
        return
    surplus = b""
    if reached == layout.end:
        # Reading on from a far offset skips to it in pieces of the size asked for.
        surplus = more = stream.read(layout.file_size, _SURPLUS_SAMPLED)
        while more:
            more = stream.read(stream.position, 1 << 20)
    rows_present(stream, layout, stream.position, surplus, options)


def by_rows(
    source: Source, layout: Dense, options: ReadOptions
) -> Generator[Batch, None, int | None]:
    """Returns the offset at which the rows or the data ended, or None if `limit` came first."""
    rows, step = _extent(source, layout, options)

    def fill(job: tuple[int, Array]) -> tuple[Batch, int]:
        start, block = job
        count = read_rows(source, layout, start, block)
        block = block[: count // layout.stride]
        return Batch(block, known_finite=all_finite(block)), count

    jobs = (
        (start, source.allocate((min(step, rows - start), layout.dim), layout.dtype))
        for start in range(0, rows, step)
    )
    reached, end = layout.offset, layout.offset + rows * layout.stride
    workers = 1 if source.size is None else options.workers
    with closing(ordered_map(fill, jobs, workers)) as results:
        for batch, count in results:
            reached += count
            if len(batch) < step and reached < end:
                if source.size is not None:
                    raise shrank(source)
                yield batch
                return reached
            yield batch
    return reached if rows == layout.rows else None


def _from_file(source: Source, layout: Dense, options: ReadOptions) -> Iterator[Batch]:
    if not layout.by_columns:
        yield from by_rows(source, layout, options)
        return
    rows, step = _extent(source, layout, options)
    height = max(step, _STRIPE_BYTES // layout.stride)
    for start in range(0, rows, height):
        columns = np.empty((layout.dim, min(height, rows - start)), layout.stored)
        # With every row in the stripe, the columns touch, and one read takes them all.
        pieces = [columns] if columns.shape[1] == layout.rows else columns
        for number, piece in enumerate(pieces):
            offset = layout.offset + (number * layout.rows + start) * layout.stored.itemsize
            if source.read_into(offset, as_bytes(piece)) < piece.nbytes:
                raise shrank(source)
        for first in range(0, columns.shape[1], step):
            part = columns[:, first : first + step].T
            block = source.allocate((len(part), layout.dim), layout.dtype)
            block[:] = part
            yield Batch(block)


def _extent(source: Source, layout: Dense, options: ReadOptions) -> tuple[int, int]:
    """The rows to read, and the rows of one batch."""
    rows = layout.rows if options.limit is None else min(layout.rows, options.limit)
    return rows, source.batch_rows(Schema(layout.dim, layout.dtype, False))


def write_values(stream: BinaryIO, values: Array) -> None:
    stream.write(as_bytes(np.ascontiguousarray(values, little_endian(values.dtype.name))))


def write_rows(stream: BinaryIO, batches: Iterable[Batch]) -> None:
    for batch in batches:
        write_values(stream, batch.vectors)
