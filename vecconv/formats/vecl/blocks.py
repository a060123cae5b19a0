"""Bytes in and out, with a checksum for each block of the file."""

from typing import Any, BinaryIO

import numpy as np
from xxhash import xxh3_64

from vecconv.core.batch import Array
from vecconv.core.source import Source
from vecconv.formats.vecl.layout import BLOCK_BYTES, SUMS, VeclLayout, checksum, damaged


class Bytes:
    """Exact reads at any offset, from any thread."""

    def __init__(self, source: Source) -> None:
        self.source = source

    def fill(self, offset: int, buffer: memoryview) -> None:
        if self.source.read_into(offset, buffer) < len(buffer):
            raise self.source.error("the file shrank while it was being read")

    def read(self, offset: int, count: int) -> bytes:
        buffer = bytearray(count)
        self.fill(offset, memoryview(buffer))
        return bytes(buffer)

    def array(self, offset: int, count: int, dtype: str) -> Array:
        items = np.empty(count, dtype)
        self.fill(offset, items.view(np.uint8).data)
        return items

    def check_rest(self) -> None:
        """Verify what has not been read."""


class CheckedBytes(Bytes):
    """Gives no byte before the whole of its block has been verified."""

    def __init__(self, source: Source, layout: VeclLayout) -> None:
        super().__init__(source)
        self._plain = Bytes(source)
        self._sums, size = layout.sections[SUMS]
        self._verified = np.zeros(size // 8, bool)

    def fill(self, offset: int, buffer: memoryview) -> None:
        self._plain.fill(offset, buffer)
        end = offset + len(buffer)
        blocks = range(offset // BLOCK_BYTES, -(-end // BLOCK_BYTES))
        sums = self._plain.read(self._sums + 8 * blocks.start, 8 * len(blocks))
        for number, block in enumerate(blocks):
            if self._verified[block]:
                continue
            start, stop = block * BLOCK_BYTES, min((block + 1) * BLOCK_BYTES, self._sums)
            data: bytes | memoryview = buffer[max(start - offset, 0) : stop - offset]
            if len(data) < stop - start:
                data = self._plain.array(start, stop - start, "u1").data
            if checksum(data) != sums[8 * number : 8 * number + 8]:
                raise damaged(self.source, "the checksum fails", f"bytes {start} to {stop - 1}")
            self._verified[block] = True

    def check_rest(self) -> None:
        for block in np.flatnonzero(~self._verified).tolist():
            self.read(block * BLOCK_BYTES, 1)


def checked_bytes(source: Source, layout: VeclLayout) -> Bytes:
    return CheckedBytes(source, layout) if layout.sections else Bytes(source)


class SummingWriter:
    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._block = xxh3_64()
        self._sums = bytearray()
        self.offset = 0

    def write(self, data: Any) -> None:
        rest = memoryview(data).cast("B")
        self._stream.write(rest)
        while rest:
            part = rest[: BLOCK_BYTES - self.offset % BLOCK_BYTES]
            self._block.update(part)
            self.offset, rest = self.offset + len(part), rest[len(part) :]
            if self.offset % BLOCK_BYTES == 0:
                self._end_block()

    def pad_to(self, offset: int) -> None:
        self.write(bytes(offset - self.offset))

    def write_sums(self) -> None:
        if self.offset % BLOCK_BYTES:
            self._end_block()
        self._stream.write(self._sums)

    def _end_block(self) -> None:
        self._sums += self._block.digest()[::-1]
        self._block.reset()
