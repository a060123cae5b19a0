"""Where the messages of Arrow IPC lie, and their rows, which pyarrow tells only by decoding them.

A message is 0xFFFFFFFF, a length, that many bytes of FlatBuffers, and a body. A stream is a schema,
other messages, and a length of 0. A file adds a footer that has the schema and lists the batches.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from vecconv.core.limits import MAX_ROW_BYTES
from vecconv.core.source import Source

FILE_MAGIC = b"ARROW1\0\0"
_CONTINUATION = b"\xff" * 4
_END_OF_STREAM, _SCHEMA, _RECORD_BATCH = -1, 1, 3
_BLOCK_BYTES = 24
_LONGEST_METADATA = 2 * MAX_ROW_BYTES


class IpcFraming(NamedTuple):
    is_file: bool
    schema: range
    """The bytes that have it: the footer, or the first message."""
    batch_rows: list[int]
    is_compressed: bool


class _Message(NamedTuple):
    kind: int
    end: int
    rows: int = 0
    is_compressed: bool = False


def starts_stream(head: bytes) -> bool:
    try:
        return head.startswith(_CONTINUATION) and _Table(head[8:]).number(1, "B") == _SCHEMA
    except ValueError:
        return False


def framing_of(source: Source, may_be_cut: bool) -> IpcFraming:
    """Raises ValueError if the messages are damaged."""
    if is_file := source.peek(8) == FILE_MAGIC:
        schema = _footer(source)
        blocks = _Table(source.read(schema.start, len(schema))).block_offsets(3)
        found = [_message(source, offset) for offset in blocks]
        if not all(message and message.kind == _RECORD_BATCH for message in found):
            raise ValueError("the footer lists a batch where there is none")
    elif (first := _message(source, 0)) and first.kind == _SCHEMA:
        schema, found = range(first.end), list(_streamed(source, first.end, may_be_cut))
    else:
        raise source.error(
            f"expected Arrow, which starts {FILE_MAGIC[:6]!r} or with a whole schema, found "
            f"{source.peek(8)!r}"
        )
    batches = [message for message in found if message and message.kind == _RECORD_BATCH]
    rows = [message.rows for message in batches]
    return IpcFraming(is_file, schema, rows, any(message.is_compressed for message in batches))


def _footer(source: Source) -> range:
    size = source.size or 0
    if size < 18 or (tail := source.read(size - 10, 10))[4:] != FILE_MAGIC[:6]:
        problem = "the Arrow footer is missing; the file is cut short or still being written"
        raise source.error(problem, f"byte {size}")
    if (length := int.from_bytes(tail[:4], "little")) > min(size - 18, _LONGEST_METADATA):
        raise ValueError(f"the footer claims {length:,} bytes")
    return range(size - 10 - length, size)


def _streamed(source: Source, offset: int, may_be_cut: bool) -> Iterator[_Message]:
    while (message := _message(source, offset)) and message.kind != _END_OF_STREAM:
        yield message
        offset = message.end
    if message and message.end == source.size:
        return
    problem = "the Arrow stream stops without its end mark, so it may be cut short"
    if message:
        problem = "more follows the end of the Arrow stream; give joined files as separate inputs"
    if not may_be_cut:
        remedy = "--ignore-count reads the batches up to here"
        raise source.error(f"{problem}. {remedy}", f"byte {offset}")
    source.notes.warn(f"byte {offset}: {problem}")


def _message(source: Source, offset: int) -> _Message | None:
    """The message at `offset`, or None if it is not all within the file."""
    size = source.size or 0
    prefix = source.read(offset, 8) if 0 <= offset <= size else b""
    width = 8 if prefix.startswith(_CONTINUATION) else 4  # before Arrow 0.15, only the length
    length = int.from_bytes(prefix[width - 4 : width], "little")
    if len(prefix) < width or (body := offset + width + length) > size:
        return None
    if not length:
        return _Message(_END_OF_STREAM, body)
    if length > _LONGEST_METADATA:
        raise ValueError(f"the message at byte {offset} claims {length:,} bytes")
    message = _Table(source.read(offset + width, length))
    if (end := body + message.number(3, "Q")) > size:
        return None
    if (kind := message.number(1, "B")) != _RECORD_BATCH:
        return _Message(kind, end)
    batch = message.table(2)
    return _Message(kind, end, batch.number(0, "Q"), batch.has(3))


class _Table:
    """A table of FlatBuffers, whose fields go by number. Without `at`, the root."""

    def __init__(self, data: bytes, at: int | None = None) -> None:
        self._data = data
        self._at = self._read("I", 0) if at is None else at
        self._places = self._at - self._read("i", self._at)

    def has(self, field: int) -> bool:
        return bool(self._place(field))

    def number(self, field: int, code: str) -> int:
        return self._read(code, self._at + self._place(field)) if self.has(field) else 0

    def table(self, field: int) -> "_Table":
        return _Table(self._data, self._pointed_at(field))

    def block_offsets(self, field: int) -> list[int]:
        if not self.has(field):
            return []
        start = self._pointed_at(field)
        blocks = range(self._read("I", start))
        return [self._read("q", start + 4 + _BLOCK_BYTES * block) for block in blocks]

    def _pointed_at(self, field: int) -> int:
        return self._at + self._place(field) + self.number(field, "I")

    def _place(self, field: int) -> int:
        entry = 4 + 2 * field
        return self._read("H", self._places + entry) if entry < self._read("H", self._places) else 0

    def _read(self, code: str, at: int) -> int:
        if not 0 <= at <= len(self._data) - struct.calcsize(code):
            raise ValueError("a message's metadata points outside itself")
        return int(struct.unpack_from("<" + code, self._data, at)[0])
