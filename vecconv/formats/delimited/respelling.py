"""Two ways of parting cells that the first lines give away, rewritten as plain CSV.

R's `write.table` has spaces between cells and quotes around names. People put a space after commas.
"""

import io
import re
from collections.abc import Iterator

from vecconv.core.source import Source
from vecconv.streams.text import PieceStream

R_HEADER = re.compile(rb'"[^"\n]*+"(?: "[^"\n]*+")++\r?\n')
# If only numbers follow the spaces, the kernel reads the file as it is.
_SPACED = re.compile(
    rb'(?:"[^"\n]*+"|[^,"\t\n]*+)(?:, (?:"[^"\n]*+"|[^,"\t\n\[\]]++))++\r?\n'
    rb"(?=[^\n]*?, (?![-+.\d]++(?:e[-+]?\d++)?[,\r\n]))"
)
_R_CELL = re.compile(rb'(?:"(?:[^"\\]|\\.)*+"|[^\s"]++)(?:( )|\r?\n)')


def _gap(head: bytes) -> bytes | None:
    if spaced := _SPACED.match(head):
        return None if re.search(rb", [-+]?\d*\.\d", spaced[0]) else b", "
    return b" " if R_HEADER.match(head) else None


def _pieces(lines: Iterator[bytes], gap: bytes, head: bytes) -> Iterator[bytes]:
    if gap == b" " and (header := R_HEADER.match(head)):
        cells, at = 1, header.end()
        while (cell := _R_CELL.match(head, at)) and cell[1]:
            cells, at = cells + 1, cell.end()
        if cells == header[0].count(b'" "') + 2:
            yield b'"",'  # the rows' names have no heading
    is_quoted = False
    for text in lines:
        parts = (text.replace(b'\\"', b'""') if gap == b" " else text).split(b'"')
        parts[is_quoted::2] = [part.replace(gap, b",") for part in parts[is_quoted::2]]
        is_quoted ^= len(parts) % 2 == 0
        yield b'"'.join(parts)


def respelled_head(head: bytes) -> bytes:
    return b"".join(_pieces(iter([head]), gap, head)) if (gap := _gap(head)) else head


def respelled(data: Source, start: int) -> tuple[Source, int]:
    """`data` is UTF-8 whose text begins at `start`, and so is the result."""
    if (gap := _gap(head := data.peek(1 << 16)[start:])) is None:
        return data, start
    stream = data.open(start)
    lines = iter(lambda: stream.read(1 << 20) + stream.readline(1 << 20), b"")
    text = io.BufferedReader(PieceStream(_pieces(lines, gap, head)))
    return Source(text, data.notes, filename=data.filename), 0
