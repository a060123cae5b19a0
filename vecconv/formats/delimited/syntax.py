"""Where the rows and cells of CSV and TSV end.

The csv module cannot serve: it makes an object of every value, caps a cell at 128 KiB for the whole
process, and does not tell which cells were quoted.
"""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from vecconv.cells.numbers import SPREADSHEET_ERROR
from vecconv.core.limits import MAX_ROW_BYTES

_OPENED = re.compile(rb'"[^"]*+(?:""[^"]*+)*+')
_QUOTED = re.compile(_OPENED.pattern + b'"')

# What databases, Python, R and spreadsheets print where a value is missing.
NO_VALUE = re.compile(rb"\\N|null|none|n/?a|<NA>|" + SPREADSHEET_ERROR.pattern, re.IGNORECASE)

Cell = tuple[str, bool]
"""Its text, and whether it was quoted."""


class Cells(NamedTuple):
    """Those of one column."""

    texts: list[str]
    quoted: list[Any]
    """True for each that was."""

    def add(self, texts: Iterable[str], quoted: Iterable[object]) -> None:
        self.texts.extend(texts)
        self.quoted.extend(quoted)


class Dialect:
    """A cell is quoted if a quote opens it and one closes it. Any other quote is a character."""

    def __init__(self, separator: bytes) -> None:
        self.separator = separator
        mark = re.escape(separator)
        quoted = rb"%b(?=%b|\r?\n)" % (_QUOTED.pattern, mark)
        self._quoted_cells = re.compile(rb"(?<![^%b\n])%b(?:%b%b)*+" % (mark, quoted, mark, quoted))
        self._cell = re.compile(rb"(%b(?=%b)|[^%b]*+)%b" % (_QUOTED.pattern, mark, mark, mark))
        self._padding = re.compile(rb'(?:[ \t\r\n%b]++|""(?!"))*+' % mark)

    def past_empty_rows(self, text: bytes, start: int) -> int:
        """Where the next row with any content starts. A sheet may have a million with none."""
        padding = self._padding.match(text, start)
        return max(start, text.rfind(b"\n", start, padding.end() if padding else start) + 1)

    def whole_rows(self, text: bytes, last: bool) -> int:
        """The end of the last row that more text could not change."""
        end = at = 0
        while (quote := text.find(b'"', at)) >= 0:
            end = max(end, text.rfind(b"\n", at, quote) + 1)
            at = self._past(text, quote)
            may_wait = not last and len(text) - end <= MAX_ROW_BYTES
            if at == quote + 1 and may_wait and self._may_close_later(text, quote):
                return end
            if text.startswith(b'""', quote) and (past := self.past_empty_rows(text, at)) > at:
                end = at = past
        return max(end, text.rfind(b"\n", at) + 1)

    def row_at(self, text: bytes, start: int) -> tuple[bytes, int]:
        """One of the whole rows in `text`, less its line end, and where the next starts."""
        at, end = start, text.find(b"\n", start)
        while (quote := text.find(b'"', at, end)) >= 0:
            at = self._past(text, quote)
            if at > end:
                end = text.find(b"\n", at)
        return bytes(text[start:end]).removesuffix(b"\r"), end + 1

    def cells(self, row: bytes) -> list[bytes]:
        """They keep their quotes."""
        if b'"' not in row:
            return row.split(self.separator)
        return self._cell.findall(row + self.separator)

    def peel(self, row: bytes, before: int, after: int) -> tuple[list[bytes], bytes] | None:
        """The cells at both ends, and the text between in one piece, if that has no quotes."""
        cells, at = [], 0
        for _ in range(before):
            if not (cell := self._cell.match(row, at)):
                return None
            cells.append(cell[1])
            at = cell.end()
        end, last = len(row), []
        if (quote := row.find(b'"', at)) >= 0:
            end = row.rfind(self.separator, at, quote)
            if end < 0 or len(last := self.cells(row[end + 1 :])) > after:
                return None
        middle, *plain = row[at:end].rsplit(self.separator, after - len(last))
        return (cells + plain + last, middle) if len(plain) + len(last) == after else None

    def _past(self, text: bytes, quote: int) -> int:
        cells = self._quoted_cells.match(text, quote)
        return cells.end() if cells else quote + 1

    def _may_close_later(self, text: bytes, quote: int) -> bool:
        if quote and text[quote - 1] not in self.separator + b"\n":
            return False
        if text.find(b'"', quote + 1) < 0:  # far quicker than the pattern, over many MB
            return True
        opened = _OPENED.match(text, quote)
        return opened is not None and opened.end() >= len(text) - len(b'"\r')


def is_quoted(cell: bytes) -> bool:
    return cell.startswith(b'"') and _QUOTED.fullmatch(cell) is not None


def unquoted(cell: bytes) -> bytes:
    if len(cell) > 1 and cell.startswith(b'"') and cell.find(b'"', 1) == len(cell) - 1:
        return cell[1:-1]
    return cell[1:-1].replace(b'""', b'"') if is_quoted(cell) else cell
