"""Text in any encoding as UTF-8, which is all that the parsers know."""

import codecs
import io
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from vecconv.core.options import ReadOptions
from vecconv.core.source import Source

# Lets the lone surrogates that an error handler may produce travel through UTF-8 and back.
_CARRY_SURROGATES = "surrogatepass"


def peek_text(source: Source, options: ReadOptions, count: int) -> tuple[bytes, bool]:
    """About `count` bytes of the start, without a BOM, and whether that is all there is."""
    head = source.peek(count)
    whole = len(head) < count
    if not options.is_utf8:
        head = head.decode(options.encoding, "replace").encode(errors="replace")
    if _ends_lines_by_cr(head):
        head = head.replace(b"\r", b"\n")
    return head.removeprefix(codecs.BOM_UTF8), whole


def _ends_lines_by_cr(head: bytes) -> bool:
    """As Excel's "CSV (Macintosh)" does, which has LF only inside quotes."""
    if (end := head.find(b"\r")) < 0 or b"\n" in head[: end + 2] or b"\0" in head[:end]:
        return False
    outside = b"".join(head.rstrip().split(b'"')[::2])
    return b"\r" in outside and b"\n" not in outside


def as_utf8(source: Source, options: ReadOptions) -> tuple[Source, int]:
    """The source as UTF-8, and the offset at which its text starts, past any BOM."""
    text = source
    if not options.is_utf8:
        stream = io.BufferedReader(PieceStream(_transcode(source, options)))
        text = Source(stream, source.notes, filename=source.filename)
    head = text.peek(1 << 16)
    if len(head) == 1 << 16 and b"\n" not in head and head.lstrip()[:1] not in b"[{":
        head = text.peek(1 << 22)  # a row may be longer
    if _ends_lines_by_cr(head):
        pieces = iter(partial(text.open().read, 1 << 20), b"")
        lines = PieceStream(piece.replace(b"\r", b"\n") for piece in pieces)
        text = Source(io.BufferedReader(lines), source.notes, filename=source.filename)
    return text, len(codecs.BOM_UTF8) if text.peek(3) == codecs.BOM_UTF8 else 0


def utf8_errors(options: ReadOptions) -> str:
    """The error handler for decoding keys that were cut from `as_utf8`."""
    return options.encoding_errors if options.is_utf8 else _CARRY_SURROGATES


def as_transcoded(options: ReadOptions) -> ReadOptions:
    """For decoding cells that were cut from `as_utf8`."""
    return replace(options, encoding="utf-8", encoding_errors=utf8_errors(options))


def undecodable(error: UnicodeError, options: ReadOptions) -> str:
    found = ""
    if isinstance(error, UnicodeDecodeError):
        found = f" (bytes {error.object[error.start : error.end][:8].hex(' ')})"
    return (
        f"not valid {options.encoding.upper()}{found}; name the file's encoding with --encoding, "
        "or pass --encoding-errors replace"
    )


def _transcode(source: Source, options: ReadOptions) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(options.encoding)(options.encoding_errors)
    stream, line = source.open(), 1
    while True:
        raw, state = stream.read(1 << 20), decoder.getstate()
        try:
            text = decoder.decode(raw, final=not raw)
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                decoder.setstate(state)
                decoder.errors = "replace"
                before = raw[: max(0, len(raw) - len(error.object) + error.start)]
                line += decoder.decode(before).count("\n")
            raise source.error(undecodable(error, options), f"line {line}") from None
        line += text.count("\n")
        yield text.encode(errors=_CARRY_SURROGATES)
        if not raw:
            return


class PieceStream(io.RawIOBase):
    """A readable stream of the pieces that an iterator gives."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces = filter(None, pieces)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._pieces, b""))
        count = min(len(rest), len(buffer))
        buffer[:count], self._rest = rest[:count], rest[count:]
        return count
