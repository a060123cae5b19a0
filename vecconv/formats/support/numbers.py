"""What text formats share: the look of a number, the `N D` line, and printing rows."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from vecconv.cells.numbers import NUMBER
from vecconv.core.batch import Array, Batch, Schema
from vecconv.core.format import Sink
from vecconv.kernels import active
from vecconv.kernels.interface import print_room
from vecconv.numeric.dtypes import FLOATS, INTEGERS, cast, is_float, largest_error
from vecconv.streams.parallel import ordered_map

TEXT_DTYPES = FLOATS + INTEGERS
CR_ALONE = "lines end in CR alone; save the file with LF or CRLF line ends"

HEADER = re.compile(rb"[ \t]*+(\d{1,20})[ \t,;]++(\d{1,20})[ \t,;\r]*+")
LATER_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?" + HEADER.pattern)


def is_fraction(field: bytes) -> bool:
    return (b"." in field or b"-" in field[1:]) and NUMBER.fullmatch(field) is not None


def mostly_distinct(fields: Sequence[bytes]) -> bool:
    """Enough to be ids, of which real files repeat a few."""
    return 10 * len(set(fields)) >= 9 * len(fields)


def header_line(schema: Schema) -> bytes:
    return f"{schema.rows} {schema.dim}\n".encode()


class RowFrames(NamedTuple):
    """What goes before and after the values of each row."""

    heads: Iterable[bytes]
    tails: Iterable[bytes]


_Piece = tuple[Array, tuple[bytes, ...], tuple[bytes, ...]]


def write_rows(
    sink: Sink,
    schema: Schema,
    batches: Iterable[Batch],
    frames: Callable[[Batch], RowFrames],
    separator: bytes,
) -> None:
    """Print batches on threads. `frames` is called in order, on the calling thread."""
    spare: list[memoryview] = []
    # Text is up to 26 bytes a value; small pieces keep the buffers in flight small.
    piece_rows = max(1, (1 << 17) // (schema.dim + 4))

    def pieces() -> Iterable[_Piece]:
        for batch in batches:
            if schema.dtype == np.int64 and largest_error(
                batch.vectors, cast(batch.vectors, np.dtype(np.float64))
            ):
                sink.notes.lose("text is read as floats, which rounds these integers beyond 2^53")
            heads, tails = map(tuple, frames(batch) if len(batch) else ((), ()))
            for start in range(0, len(batch), piece_rows):
                rows = slice(start, start + piece_rows)
                yield batch.vectors[rows], heads[rows], tails[rows]

    def print_piece(piece: _Piece) -> tuple[memoryview, int]:
        vectors, heads, tails = _printable(piece[0]), piece[1], piece[2]
        room = print_room(vectors, heads, tails)
        try:
            buffer = spare.pop()
        except IndexError:
            buffer = memoryview(b"")
        if len(buffer) < room:
            buffer = np.empty(room + room // 16, np.uint8).data
        return buffer, active.kernel.print_rows(vectors, heads, tails, separator, buffer)

    for buffer, size in ordered_map(print_piece, pieces(), sink.workers):
        sink.stream.write(buffer[:size])
        spare.append(buffer)


def _printable(vectors: Array) -> Array:
    if not is_float(vectors.dtype):
        return vectors.astype(np.int64, copy=False)
    return vectors if vectors.dtype == np.float64 else cast(vectors, np.dtype(np.float32))
