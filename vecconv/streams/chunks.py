"""Cutting a source into chunks of whole rows, and parsing those on threads.

Each piece of the file goes through three stages. It is read (by its worker, if the source allows
random access). It is joined to the unfinished row of the piece before and cut after its own last
whole row; only this short stage runs in order. Then it is parsed, while still in the cache.
"""

from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Generic, TypeVar

import numpy as np

from vecconv.core.aligned import page_aligned
from vecconv.core.source import Source
from vecconv.streams.parallel import ordered_map

CHUNK_BYTES = 2 << 20
_PREVIEW_BYTES = 64 << 10
_HEADROOM = 1 << 17  # before each piece, so that the unfinished row can be put in front of it

Chunk = TypeVar("Chunk")
Result = TypeVar("Result")
_Carry = SimpleQueue[bytes | bytearray | None]  # None: there is nothing more to do


@dataclass
class _Piece:
    offset: int
    before: _Carry
    after: _Carry
    buffer: memoryview | None = None
    size: int = 0


@dataclass
class ChunkedParse(Generic[Chunk, Result]):
    source: Source
    cut: Callable[[memoryview, bool], tuple[int, Chunk]]
    """Given data and whether it is the last: the bytes to take now, and what `parse` needs."""
    parse: Callable[[Chunk], Result]
    """Its result must not refer to the data, whose buffer is used again."""
    prefix: bytes = b""
    suffix: bytes = b""
    """Put before the first byte and after the last, to spare the parser special cases."""
    bytes_held: Callable[[Result], int] | None = None
    """If given, pieces double when the first result is small, since each costs some Python."""
    most_bytes: int | None = None
    """Of a piece, where the usual size would parse to too much."""

    def run(self, start: int, workers: int) -> Generator[Result, None, None]:
        self._spare: list[memoryview] = []
        # Many workers take smaller chunks, so that the memory in flight stays the same.
        self._chunk_bytes = max(1, CHUNK_BYTES // ((workers + 3) // 4))
        self._chunk_bytes = min(self._chunk_bytes, self.most_bytes or CHUNK_BYTES)
        if self.source.preview:
            self._chunk_bytes = min(self._chunk_bytes, _PREVIEW_BYTES)
        results = ordered_map(self._work, self._pieces(start), workers)
        try:
            for first in next(results):  # no other piece has been begun
                if self.bytes_held and 2 * self.bytes_held(first) <= self._chunk_bytes:
                    self._chunk_bytes, self._spare = 2 * self._chunk_bytes, []
                yield first
                del first
            for result in results:
                yield from result
        finally:
            results.close()

    def _pieces(self, offset: int) -> Iterator[_Piece]:
        before = _Carry()
        before.put(self.prefix)
        while True:
            piece = _Piece(offset, before, _Carry())
            if self.source.size is None:
                self._read(piece)
            offset, before = offset + self._chunk_bytes, piece.after
            yield piece
            end = piece.offset + piece.size if self.source.size is None else self.source.size
            if offset > end:
                return

    def _read(self, piece: _Piece) -> memoryview:
        if piece.buffer is None:
            try:
                piece.buffer = self._spare.pop()
            except IndexError:
                room = _HEADROOM + self._chunk_bytes + len(self.suffix)
                piece.buffer = page_aligned((room,), np.uint8).data
            wanted = self._chunk_bytes
            if self.source.size is not None:
                wanted = max(0, min(wanted, self.source.size - piece.offset))
            piece.size = self.source.read_into(piece.offset, piece.buffer[_HEADROOM:][:wanted])
            if piece.size < wanted and self.source.size is not None:
                raise self.source.error("the file shrank while it was being read")
        return piece.buffer

    def _work(self, piece: _Piece) -> list[Result]:
        rest: bytes | bytearray | None = None
        try:
            buffer = self._read(piece)
            carried = piece.before.get()
            if carried is None:
                return []
            last = piece.size < self._chunk_bytes
            end = _HEADROOM + piece.size
            if last:
                buffer[end : end + len(self.suffix)] = self.suffix
                end += len(self.suffix)
            if len(carried) <= _HEADROOM:
                data = buffer[_HEADROOM - len(carried) : end]
                data[: len(carried)] = carried
            else:
                data = memoryview(carried := _extended(carried, buffer[_HEADROOM:end]))
            taken, chunk = self.cut(data, last)
            if taken or data.obj is not carried:
                rest = bytes(data[taken:])
            else:
                del chunk, data  # with no views left, the row can grow where it is
                rest = carried
        finally:
            piece.after.put(rest)
        results = [self.parse(chunk)] if taken else []
        self._spare.append(buffer)
        return results


def _extended(start: bytes | bytearray, more: memoryview) -> bytearray:
    """A long row with its next piece. A copy for each piece would leave the heap full of holes."""
    if isinstance(start, bytearray):
        with suppress(BufferError):  # a view of it is still alive
            start += more
            return start
    return bytearray().join((start, more))
