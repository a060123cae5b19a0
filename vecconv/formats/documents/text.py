"""The text of a JSON document at any offset, and the entries of its lists and objects."""

import json
import re
import weakref
from collections.abc import Iterator
from typing import IO

from vecconv.core.errors import os_errors, show
from vecconv.core.limits import MAX_ROW_BYTES
from vecconv.core.source import Source
from vecconv.core.temporary import temporary_file
from vecconv.kernels import active

PIECE_BYTES = 1 << 18
HEAD_BYTES = MAX_ROW_BYTES
"""A document that ends within these can be read as one record."""

_NAME = re.compile(rb'\s*+("[^"\\]*+(?:\\.[^"\\]*+)*+")\s*+:\s*+')


class Broken(Exception):
    def __init__(self, problem: str, at: int) -> None:
        self.problem, self.at = problem, at


class CutShort(Broken):
    def __init__(self, at: int) -> None:
        super().__init__("the file ends before the document is closed; it is cut short", at)


class JsonText:
    """A source that can be read anywhere. What a stream has beyond its head is spooled."""

    def __init__(self, source: Source, end: int | None = None) -> None:
        self._source, self._end = source, end
        self._peeked, self._spooled = 0, HEAD_BYTES
        self._spool: IO[bytes] | None = None
        self._start, self._window = 0, b""

    def read(self, at: int, count: int) -> bytes:
        if not self._start <= at <= at + count <= self._start + len(self._window):
            self._start, self._window = at, self.read_once(at, max(count, 1 << 16))
        return self._window[at - self._start : at - self._start + count]

    def read_once(self, at: int, count: int) -> bytes:
        """The same bytes, for a place whose surroundings will not be asked for."""
        end = at + count if self._end is None else max(at, min(at + count, self._end))
        if self._source.size is not None:
            return self._source.read(at, end - at)
        if self._peeked < min(end, HEAD_BYTES):
            self._peeked = min(2 * end, HEAD_BYTES)
            self._source.peek(self._peeked)
        head = self._source.read(at, min(end, HEAD_BYTES) - at) if at < HEAD_BYTES else b""
        return head + self._from_spool(max(at, HEAD_BYTES), end) if end > HEAD_BYTES else head

    def _from_spool(self, at: int, end: int) -> bytes:
        with os_errors(self._source.name, "make a temporary copy (TMPDIR says where)"):
            if self._spool is None:
                self._spool = temporary_file()
                weakref.finalize(self, self._spool.close)
            self._spool.seek(self._spooled - HEAD_BYTES)
            while self._spooled < end and (more := self._source.read(self._spooled, PIECE_BYTES)):
                self._spooled += self._spool.write(more)
            self._spool.seek(at - HEAD_BYTES)
            return self._spool.read(end - at)

    def next_byte(self, at: int) -> tuple[int, bytes]:
        """The first that is not blank, and where it is. It is empty at the end of the text."""
        while piece := self.read(at, 256):
            rest = piece.lstrip()
            at += len(piece) - len(rest)
            if rest:
                return at, rest[:1]
        return at, b""

    def string_end(self, start: int) -> int:
        for at, _, plain in self._pieces(start + 1, 256):
            if (quote := plain.find(b'"')) >= 0:
                return at + quote + 1
        raise CutShort(start)

    def separators(self, at: int, closing: bytes) -> Iterator[tuple[int, bytes, tuple[int, ...]]]:
        """From inside a list or object: each piece, its offset, and where entries end in it.

        The last of those places is the closing bracket. The entries are only checked for balance.
        """
        depth, in_string, end = 1, False, at
        for start, piece, plain in self._pieces(at, 1 << 13):
            ends, depth, in_string = active.kernel.find_entry_ends(plain, depth, in_string)
            if not depth and piece[ends[-1]] != closing[0]:
                raise unexpected(self, start + ends[-1], f"',' or {show(closing)}")
            yield start, piece, ends
            if not depth:
                return
            end = start + len(piece)
        raise CutShort(end)

    def _pieces(self, at: int, size: int) -> Iterator[tuple[int, bytes, bytes]]:
        """Ever larger pieces, each with its offset and a copy without escaped quotes."""
        is_escaped = False
        while piece := self.read(at, min(size, PIECE_BYTES)):
            plain = b"_" + piece[1:] if is_escaped else piece
            if b"\\" in plain:
                plain = plain.replace(b"\\\\", b"__").replace(b'\\"', b"__")
            yield at, piece, plain
            at, size, is_escaped = at + len(piece), min(4 * size, PIECE_BYTES), plain[-1] == 0x5C


class Entries:
    """The offset and the text of each item of a list, or each member of an object."""

    def __init__(self, text: JsonText, start: int) -> None:
        self._text, self._start = text, start
        self.end = start
        """Just past the closing bracket, once all have been taken."""

    def __iter__(self) -> Iterator[tuple[int, bytes]]:
        closing = b"]" if self._text.read(self._start, 1) == b"[" else b"}"
        at, byte = self._text.next_byte(self._start + 1)
        self.end = at + 1
        if byte == closing:
            return
        begun: list[bytes] = []
        for start, piece, ends in self._text.separators(at, closing):
            for end in ends:
                entry = piece[at - start : end] if at > start else b"".join([*begun, piece[:end]])
                if not (entry := entry.strip()):
                    raise unexpected(self._text, start + end, "a value")
                yield at, entry
                at = start + end + 1
            if ends:
                self.end, begun = at, [piece[at - start :]]
                continue
            begun.append(piece)
            if start + len(piece) - at > MAX_ROW_BYTES:
                limit = f"the limit of {MAX_ROW_BYTES:,} bytes"
                raise Broken(f"the row is over {limit}, or is never closed", at)


def split_member(at: int, member: bytes) -> tuple[bytes, bytes]:
    """Its name, in quotes, and its value."""
    if not (name := _NAME.match(member)):
        raise Broken(f'not valid JSON: expected "name": value, found {show(member)}', at)
    return name[1], member[name.end() :]


def name_of(quoted: bytes, at: int) -> str:
    try:
        return str(json.loads(quoted.decode(errors="replace")))
    except ValueError:
        raise Broken(f"the name {show(quoted)} is not a valid JSON string", at) from None


def quoted(name: str) -> bytes:
    return json.dumps(name).encode()


def unexpected(text: JsonText, at: int, wanted: str) -> Broken:
    found = text.read(at, 200)
    if not found:
        return CutShort(at)
    return Broken(f"not valid JSON: expected {wanted}, found {show(found)}", at)
