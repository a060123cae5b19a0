"""Which of the first rows of a CSV or TSV file is the header."""

import codecs
import re
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from vecconv.cells.lists import is_list
from vecconv.cells.numbers import INTEGER, is_number
from vecconv.formats.delimited.syntax import NO_VALUE, Dialect, is_quoted, unquoted
from vecconv.roles.names import is_heading

_STARTS_AS_VALUES = re.compile(rb"[\[({]|[-+.]*+\d[\d.,eE+-]*+(?:[\s;|]|\Z)")
_ENDS_IN_VALUE = re.compile(rb" [-+]?\d[\d.eE+-]*+\Z")
_VALUE_NAME = re.compile(rb"emb|vec|\d\Z", re.IGNORECASE)
KEY_HEADINGS = (b"", b"id", b"key", b"word", b"token")
VALUE_STEM = "d"
_FIRST_VALUE = re.compile(rb"(d|.+_)0", re.DOTALL)
_LONG_RUN = 8


class SampledRow(NamedTuple):
    line: int
    start: int
    end: int
    cells: list[bytes]
    texts: list[bytes]
    """The cells less their quotes and outer blanks."""

    def text(self, column: int) -> bytes:
        return self.texts[column] if column < len(self.texts) else b""

    @property
    def width(self) -> int:
        """Up to the last cell that is not empty."""
        return len(self.texts) - sum(1 for _ in takewhile(b"".__eq__, reversed(self.texts)))


class OwnHeader(NamedTuple):
    """As we write it: a key, then `d0, d1...` or `NAME_0, NAME_1...`, then other columns.

    Where names and cells would suggest another reading, the writer puts needless quotes around a
    name, which no other reader minds. Around the first, they say that the columns are in this
    order. Around that of another column, they say that it holds text.
    """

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


@dataclass(frozen=True)
class TableSample:
    dialect: Dialect
    rows: list[SampledRow]
    value_columns: list[int]
    """Those that mostly hold numbers or lists."""
    header: SampledRow | None = None
    titles: tuple[SampledRow, ...] = ()
    numbers_as_names: bool = False
    """The header is 0, 1, 2..., and nothing else in it shows that it is no row."""
    packed_columns: tuple[int, ...] = ()
    """Those that may hold vectors as base64 or hexadecimal text."""

    @cached_property
    def own_header(self) -> OwnHeader | None:
        return own_header(self.header.cells, self.dialect.separator) if self.header else None

    @property
    def is_ours(self) -> bool:
        """The header leaves no doubt that we wrote it."""
        if self.header and b"d0" in self.header.texts[:2]:
            return True
        return self.own_header is not None and self.own_header.is_marked

    def under(self, header: SampledRow) -> "TableSample":
        """The sample with this row as its header, and without its repeats."""

        def is_repeat(row: SampledRow) -> bool:
            first = row.cells[0].removeprefix(codecs.BOM_UTF8)
            return first == header.cells[0] and row.cells[1:] == header.cells[1:]

        at = self.rows.index(header)
        rows = [row for row in self.rows[at + 1 :] if not is_repeat(row)]
        return replace(self, rows=rows, header=header, titles=tuple(self.rows[:at]))


def holds_values(row: SampledRow, column: int) -> bool:
    text = row.text(column)
    # A line of bare numbers is no list in a cell: it has another separator.
    alone = len(row.cells) == 1 and row.cells[0][:1] not in b'"[' and b"(" not in text
    return is_number(text) or (not alone and is_list(text))


def find_header(sample: TableSample, has_header: bool | None) -> TableSample:
    rows, columns = sample.rows, sample.value_columns

    def is_data(row: SampledRow) -> bool:
        return bool(columns) and all(holds_values(row, column) for column in columns)

    def is_title(row: SampledRow) -> bool:
        if is_data(row) or NO_VALUE.fullmatch(row.texts[0]):
            return False
        return row.cells[0].startswith(b"#") or sum(map(bool, row.texts)) == 1

    own = own_header(rows[0].cells, sample.dialect.separator)
    if own and own.is_marked and has_header is not False:
        return sample.under(rows[0])
    above = list(takewhile(lambda row: not is_data(row), rows))
    titles = list(takewhile(is_title, rows[:-1]))
    names = [row for row in rows[: len(above) + 1] if _could_be_names(row, sample)]
    header = max(names, key=lambda row: _count_value_names(row, columns), default=None)
    if has_header is not None:
        header = (header or rows[len(titles)]) if has_header else None
    if header is None:
        return replace(sample, rows=rows[len(titles) :], titles=tuple(titles))
    sample = sample.under(header)
    if has_header or b"d0" in header.texts or not (run := _numbers_in(header)):
        return sample
    plain = header.texts[0].lower() in KEY_HEADINGS
    plain |= len(run) >= _LONG_RUN and has_fractions(sample)
    return replace(sample, numbers_as_names=not plain)


def header_may_be_row(sample: TableSample) -> bool:
    """All that makes it a header is one cell that holds no values, as a damaged row's would."""
    header, columns = sample.header, sample.value_columns
    if header is None or sample.is_ours or len(columns) != 1 or _count_value_names(header, columns):
        return False
    return not any(is_heading(text.decode(errors="replace")) for text in header.texts)


def has_fractions(sample: TableSample) -> bool:
    cells = (row.text(column) for row in sample.rows for column in sample.value_columns)
    return any(is_number(cell) and not INTEGER.fullmatch(cell) for cell in cells)


def _count_value_names(row: SampledRow, columns: list[int]) -> int:
    return sum(bool(_VALUE_NAME.search(row.text(column))) for column in columns)


def _numbers_in(row: SampledRow) -> list[bytes]:
    return list(filter(_STARTS_AS_VALUES.match, row.texts))


def _could_be_names(row: SampledRow, sample: TableSample) -> bool:
    columns = sample.value_columns
    if b"d0" in row.texts and (b"d1" in row.texts or row is sample.rows[0]):
        is_ours = row.texts[:2] == [b"id", b"d0"]
        return is_ours or not holds_values(row, row.texts.index(b"d0") + 1)
    if numbers := _numbers_in(row):
        # pandas numbers its columns from 0. From 1, it is more often a made-up row.
        keyed = row.texts[0].lower() in KEY_HEADINGS
        first = int(numbers[0] == b"1" and (keyed or len(numbers) >= _LONG_RUN))
        counting = all(text == b"%d" % number for number, text in enumerate(numbers, first))
        in_one_run = row.texts[row.texts.index(numbers[0]) :][: len(numbers)] == numbers
        enough = 2 * len(numbers) >= len(columns) and (keyed or len(numbers) > 1)
        return counting and in_one_run and enough
    if len(row.cells) == 1 and _ENDS_IN_VALUE.search(row.texts[0]):
        return False  # a line of key and values by spaces
    if not columns:
        return row.width > 1 and sum(map(bool, row.texts)) > 1
    if lacks_first_name(row, sample.rows[-1]):
        return True
    names = [row.text(column) for column in columns if column or row.texts[0]]
    if any(is_number(name) or is_list(name) or NO_VALUE.fullmatch(name) for name in names):
        return False
    return all(names) and len(set(names)) == len(names)


def lacks_first_name(header: SampledRow, row: SampledRow) -> bool:
    """R writes V1, V2... above rows that start with their names."""
    short = len(header.cells) == row.width - 1 and len(header.cells) > 1
    return short and all(text == b"V%d" % n for n, text in enumerate(header.texts, 1))
