"""The first rows of a CSV or TSV file: their separator, and which of them is the header."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice, takewhile
from typing import NamedTuple

from vecconv.core.limits import MAX_ROW_BYTES
from vecconv.core.options import ReadOptions
from vecconv.core.source import Source
from vecconv.formats.delimited.syntax import Dialect, is_list, is_number, unquoted
from vecconv.formats.support.choosing import is_usual_name
from vecconv.formats.support.numbers import INTEGER, SPREADSHEET_ERROR
from vecconv.streams.text import peek_text

_DIALECTS = tuple(map(Dialect, (b",", b"\t", b";", b"|")))
_BY_TABS = _DIALECTS[1]
_SEP_LINE = re.compile(rb'"?sep=([^\w"\r\n.+-])"?[,;\t]*+\r?\n', re.IGNORECASE)
_OTHER_CONTENT = re.compile(
    rb'(?:(?:#|//)[^\n]*+\n)*+[\s\d]*+(?:\{\s*+"|\[\s*+[\[{]|<[!?h])|[^\n]*\0'
    rb"|\s*+\{\s*+'[^'\n]*+'\s*+:\s*+\["  # a dict as Python prints it
)
# What databases, Python, R and spreadsheets print where a value is missing.
_NO_VALUE = re.compile(rb"\\N|null|none|n/?a|<NA>|" + SPREADSHEET_ERROR.pattern, re.IGNORECASE)
_OPEN_LIST = re.compile(rb"\[ *+[-+.]*+\d[\d.eE+-]*+\Z")
_STARTS_AS_VALUES = re.compile(rb"[\[({]|[-+.]*+\d[\d.,eE+-]*+(?:\s|\Z)")
_VALUE_NAME = re.compile(rb"emb|vec|\d\Z", re.IGNORECASE)
KEY_HEADINGS = (b"", b"id", b"key", b"word", b"token")
_OTHER_HEADINGS = ("text", "sentence", "content", "title", "name", "label", "features")
_MOST_ROWS = 200
_LONG_RUN = 8


class Row(NamedTuple):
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


@dataclass(frozen=True)
class Sample:
    dialect: Dialect
    rows: list[Row]
    value_columns: list[int]
    """Those that mostly hold numbers or lists."""
    header: Row | None = None
    titles: tuple[Row, ...] = ()
    numbers_as_names: bool = False
    """The header is 0, 1, 2..., and nothing else in it shows that it is no row."""


def sample_table(source: Source, options: ReadOptions) -> Sample | None:
    """None if no separator makes a table of it."""
    size = 1 << 16
    while True:
        text, whole = peek_text(source, options, size)
        if _OTHER_CONTENT.match(text):
            return None
        sample, rows = _best_sample(text + b"\n" * whole, whole, options.has_header)
        if whole or rows >= (8 if size < 1 << 20 else 3) or size > MAX_ROW_BYTES:
            return sample
        size *= 2


def rows_of(
    text: bytes, whole: bool, dialect: Dialect, at: int
) -> Iterator[tuple[int, bytes, int]]:
    """The start, text and end of each row from `at` on that is whole and not empty."""
    stop = dialect.whole_rows(text, whole)
    while at < stop:
        row, end = dialect.row_at(text, at)
        if not dialect.is_empty_row(row):
            yield at, row, end
        at = end


@lru_cache(maxsize=1)  # csv and tsv both ask while sniffing, and the reader once more
def _best_sample(text: bytes, whole: bool, has_header: bool | None) -> tuple[Sample | None, int]:
    """Also the number of rows that it was chosen by."""
    declared = _SEP_LINE.match(text)
    dialects = [Dialect(declared[1])] if declared else [d for d in _DIALECTS if d.separator in text]
    if not declared and text.startswith(b"[") and _BY_TABS not in dialects:
        dialects.append(_BY_TABS)  # a list alone on each line has no separator of cells
    if not dialects and not re.match(rb'\s*+"?(d0|[a-z_]*(emb|vec)\w*)"?\r?\n', text, re.I):
        return None, _MOST_ROWS
    samples, counts = [], []
    for dialect in dialects or _DIALECTS[:1]:
        rows = _first_rows(text, whole, dialect, declared.end() if declared else 0)
        counts.append(len(rows))
        if rows:
            samples.append(_find_header(Sample(dialect, rows, _value_columns(rows)), has_header))
    best = max(samples, key=_merit, default=None)
    return best, len(best.rows) + 1 if best and best.header else min(counts)


def _first_rows(text: bytes, whole: bool, dialect: Dialect, at: int) -> list[Row]:
    rows, line, counted_to = [], 1, 0
    for start, row, end in islice(rows_of(text, whole, dialect, at), _MOST_ROWS):
        line, counted_to = line + text.count(b"\n", counted_to, start), start
        cells = dialect.cells(row)
        texts = map(unquoted, cells) if b'"' in row else cells
        rows.append(Row(line, start, end, cells, list(map(bytes.strip, texts))))
    return rows


def _holds_values(row: Row, column: int) -> bool:
    text = row.text(column)
    # A line of bare numbers is no list in a cell: it has another separator.
    alone = len(row.cells) == 1 and row.cells[0][:1] not in b'"[' and b"(" not in text
    return is_number(text) or (not alone and is_list(text))


def _value_columns(rows: list[Row]) -> list[int]:
    late = rows[max(1, len(rows) // 2) :][-5:] or rows
    columns = range(max(len(row.cells) for row in late))
    return [c for c in columns if 2 * sum(_holds_values(row, c) for row in late) >= len(late)]


def cuts_lists(sample: Sample) -> bool:
    """The separator is that of a list, which has no quotes to keep it in one cell."""
    late = sample.rows[-5:]
    cut = sum(
        row.cells[-1].rstrip().endswith(b"]") and any(map(_OPEN_LIST.search, row.cells))
        for row in late
    )
    return 2 * cut >= len(late) > 0


def _merit(sample: Sample) -> tuple[bool, bool, bool, int, int]:
    first = sample.header or sample.rows[0]
    covered = sum(len(row.text(c)) + 1 for row in sample.rows[-2:] for c in sample.value_columns)
    named = sample.header is not None and bool(sample.value_columns)
    usable, width = bool(sample.value_columns) and not cuts_lists(sample), len(first.cells)
    return b"d0" in first.texts, usable, named and width > 1, covered, width


def _find_header(sample: Sample, has_header: bool | None) -> Sample:
    rows, columns = sample.rows, sample.value_columns

    def is_data(row: Row) -> bool:
        return bool(columns) and all(_holds_values(row, column) for column in columns)

    def is_title(row: Row) -> bool:
        if is_data(row) or _NO_VALUE.fullmatch(row.texts[0]):
            return False
        return row.cells[0].startswith(b"#") or sum(map(bool, row.texts)) == 1

    above = list(takewhile(lambda row: not is_data(row), rows))
    titles = list(takewhile(is_title, rows[:-1]))
    names = [row for row in rows[: len(above) + 1] if _could_be_names(row, sample)]
    header = max(names, key=lambda row: _count_value_names(row, columns), default=None)
    if has_header is not None:
        header = (header or rows[len(titles)]) if has_header else None
    if header is None:
        return replace(sample, rows=rows[len(titles) :], titles=tuple(titles))
    at = rows.index(header)
    sample = replace(sample, rows=rows[at + 1 :], header=header, titles=tuple(rows[:at]))
    if has_header or b"d0" in header.texts or not (run := _numbers_in(header)):
        return sample
    plain = header.texts[0].lower() in KEY_HEADINGS
    plain |= len(run) >= _LONG_RUN and has_fractions(sample)
    return replace(sample, numbers_as_names=not plain)


def header_may_be_row(sample: Sample) -> bool:
    """All that makes it a header is one cell that holds no values, as a damaged row's would."""
    header, columns = sample.header, sample.value_columns
    if header is None or len(columns) != 1 or _count_value_names(header, columns):
        return False
    names = [text.decode(errors="replace").lower() for text in header.texts]
    return not any(is_usual_name(name) or name in _OTHER_HEADINGS for name in names)


def has_fractions(sample: Sample) -> bool:
    cells = (row.text(column) for row in sample.rows for column in sample.value_columns)
    return any(is_number(cell) and not INTEGER.fullmatch(cell) for cell in cells)


def _count_value_names(row: Row, columns: list[int]) -> int:
    return sum(bool(_VALUE_NAME.search(row.text(column))) for column in columns)


def _numbers_in(row: Row) -> list[bytes]:
    return list(filter(_STARTS_AS_VALUES.match, row.texts))


def _could_be_names(row: Row, sample: Sample) -> bool:
    columns = sample.value_columns
    if b"d0" in row.texts and (b"d1" in row.texts or row is sample.rows[0]):
        return not _holds_values(row, row.texts.index(b"d0") + 1)
    if numbers := _numbers_in(row):
        # pandas numbers its columns from 0. From 1, it is more often a made-up row.
        keyed = row.texts[0].lower() in KEY_HEADINGS
        first = int(numbers[0] == b"1" and (keyed or len(numbers) >= _LONG_RUN))
        counting = all(text == b"%d" % number for number, text in enumerate(numbers, first))
        in_one_run = row.texts[row.texts.index(numbers[0]) :][: len(numbers)] == numbers
        enough = 2 * len(numbers) >= len(columns) and (keyed or len(numbers) > 1)
        return counting and in_one_run and enough
    if not columns:
        return row.width > 1 and sum(map(bool, row.texts)) > 1
    if lacks_first_name(row, sample.rows[-1]):
        return True
    names = [row.text(column) for column in columns if column or row.texts[0]]
    if any(is_number(name) or _NO_VALUE.fullmatch(name) for name in names):
        return False
    return all(names) and len(set(names)) == len(names)


def lacks_first_name(header: Row, row: Row) -> bool:
    """R writes V1, V2... above rows that start with their names."""
    short = len(header.cells) == row.width - 1 and len(header.cells) > 1
    return short and all(text == b"V%d" % n for n, text in enumerate(header.texts, 1))
