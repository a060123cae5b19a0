"""The header as we write it: a key, then `d0, d1...` or `NAME_0, NAME_1...`, then other columns.

Where names and cells would suggest another reading, the writer puts needless quotes around a name,
which no other reader minds. Around the first, they say that the columns are in this order. Around
that of another column, they say that it holds text.
"""

import re
from itertools import takewhile
from typing import NamedTuple

from vecconv.formats.delimited.syntax import is_quoted, unquoted

VALUE_STEM = "d"
_FIRST_VALUE = re.compile(rb"(d|.+_)0", re.DOTALL)


class OwnHeader(NamedTuple):
    values: list[int]
    is_marked: bool
    text_columns: list[int]

    @property
    def key(self) -> int | None:
        return 0 if self.values[0] else None


def own_header(cells: list[bytes], separator: bytes) -> OwnHeader | None:
    """None if we would not have written these cells."""
    runs = [_values_from(cells, start) for start in (1, 0)]
    if not (values := max(runs, key=len)):
        return None
    plain = re.compile(rb'"(?! )[^"\r\n%b]++(?<! )"' % re.escape(separator))
    quotes_tell = not all(map(is_quoted, cells))
    others = range(values[-1] + 1, len(cells)) if not is_quoted(cells[values[-1]]) else ()
    texts = [column for column in others if plain.fullmatch(cells[column])]
    return OwnHeader(values, quotes_tell and is_quoted(cells[0]), texts)


def _values_from(cells: list[bytes], start: int) -> list[int]:
    if start >= len(cells) or not (first := _FIRST_VALUE.fullmatch(unquoted(cells[start]))):
        return []
    columns = range(start, len(cells))
    return list(takewhile(lambda c: unquoted(cells[c]) == b"%b%d" % (first[1], c - start), columns))
