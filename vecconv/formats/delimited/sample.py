"""The first rows of a CSV or TSV file, under the separator that makes the best table of them."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import islice

from vecconv.cells.lists import is_list
from vecconv.cells.numbers import INTEGER, is_number
from vecconv.core.format import Fit
from vecconv.core.limits import MAX_ROW_BYTES
from vecconv.core.options import ReadOptions
from vecconv.core.source import Source
from vecconv.formats.delimited.header import (
    SampledRow,
    TableSample,
    find_header,
    holds_values,
    lacks_first_name,
)
from vecconv.formats.delimited.packed import Asked, is_packed_row, named_packed, unnamed_packed
from vecconv.formats.delimited.respelling import respelled_head
from vecconv.formats.delimited.syntax import Dialect, is_quoted, unquoted
from vecconv.formats.support.joined_keys import Joint, joint_of
from vecconv.formats.support.numbers import HEADER
from vecconv.streams.text import peek_text

DIALECTS = tuple(map(Dialect, (b",", b"\t", b";", b"|")))
_BY_TABS = DIALECTS[1]
SEP_LINE = re.compile(rb'"?sep=([^\w"\r\n.+-])"?[,;\t]*+\r?\n', re.IGNORECASE)
_OTHER_CONTENT = re.compile(
    rb'(?:(?:#|//)[^\n]*+\n)*+[\s\d]*+(?:\{\s*+"|\[\s*+[\[{]|<[!?h])|[^\n]*\0'
    rb"|\s*+\{\s*+'[^'\n]*+'\s*+:\s*+\["  # a dict as Python prints it
)
_OPEN_LIST = re.compile(rb"\[ *+[-+.]*+\d[\d.eE+-]*+\Z")
_MOST_ROWS = 200
# Just past the limit of a row, a quote that never closes stops hiding the rows after it.
_SAMPLE_BYTES = (*(1 << n for n in range(16, 24)), MAX_ROW_BYTES + (2 << 20), 2 * MAX_ROW_BYTES)


def sample_table(source: Source, options: ReadOptions) -> TableSample | None:
    """None if no separator makes a table of it."""
    asked = Asked(
        options.has_header, options.vector, options.bytes_as is not None, options.needs_vectors
    )
    for size in _SAMPLE_BYTES:
        text, whole = peek_text(source, options, size)
        if _OTHER_CONTENT.match(text):
            return None
        sample, rows = best_sample(respelled_head(text) + b"\n" * whole, whole, asked)
        if whole or rows >= (8 if size < 1 << 20 else 3):
            break
    return sample


def rows_of(
    text: bytes, whole: bool, dialect: Dialect, at: int
) -> Iterator[tuple[int, bytes, int]]:
    """The start, text and end of each row from `at` on that is whole and not empty."""
    stop = dialect.whole_rows(text, whole)
    while (at := dialect.past_empty_rows(text, at)) < stop:
        row, end = dialect.row_at(text, at)
        yield at, row, end
        at = end


@lru_cache(maxsize=1)  # csv and tsv both ask while sniffing, and the reader once more
def best_sample(text: bytes, whole: bool, asked: Asked) -> tuple[TableSample | None, int]:
    """Also the number of rows that it was chosen by."""
    declared = SEP_LINE.match(text)
    dialects = [Dialect(declared[1])] if declared else [d for d in DIALECTS if d.separator in text]
    if not asked.needs_vectors:
        return _plain_sample(text, whole, dialects, declared.end() if declared else 0, asked)
    if not declared and text.startswith(b"[") and _BY_TABS not in dialects:
        dialects.append(_BY_TABS)  # a list alone on each line has no separator of cells
    if not dialects and not re.match(rb'\s*+"?(d0|\w+_0|[a-z_]*(emb|vec)\w*)"?\r?\n', text, re.I):
        return None, 0 if text.isspace() else _MOST_ROWS
    samples, counts = [], []
    for dialect in dialects or DIALECTS[:1]:
        rows = _first_rows(text, whole, dialect, declared.end() if declared else 0)
        counts.append(len(rows))
        if rows:
            sample = TableSample(dialect, rows, _value_columns(rows))
            found = find_header(sample, asked.has_header)
            samples.append(found if found.is_ours else _with_packed(sample, asked) or found)
    best = max(samples, key=_merit, default=None)
    return best, len(best.rows) + 1 if best and best.header else min(counts)


def _plain_sample(
    text: bytes, whole: bool, dialects: list[Dialect], at: int, asked: Asked
) -> tuple[TableSample | None, int]:
    """With no values to go by, the header is the first row that is as wide as most."""
    found = []
    for dialect in dialects + [d for d in DIALECTS[:2] if not at and d not in dialects]:
        if rows := _first_rows(text, whole, dialect, at):
            widths = Counter(len(row.cells) for row in rows)
            width, count = max(widths.items(), key=lambda pair: pair[::-1])
            # Texts are full of commas, but seldom have a tab in every row.
            is_table, by_tabs = width > 1 and 2 * count > len(rows), dialect.separator == b"\t"
            found.append(((is_table, count, by_tabs and width > 1, width), dialect, rows))
    if not found:
        return None, 0
    (*_, width), dialect, rows = max(found, key=lambda one: one[0])
    sample = TableSample(dialect, rows, [])
    if asked.has_header is False:
        return sample, len(rows)
    full = [row for row in rows if len(row.cells) == width]
    # A spreadsheet pads a title to the width of the table.
    names = (row for row in full if row.texts[-1] or sum(map(bool, row.texts)) > 1)
    return sample.under(next(names, full[0])), len(rows)


def _first_rows(text: bytes, whole: bool, dialect: Dialect, at: int) -> list[SampledRow]:
    rows, line, counted_to = [], 1, 0
    for start, row, end in islice(rows_of(text, whole, dialect, at), _MOST_ROWS):
        line, counted_to = line + text.count(b"\n", counted_to, start), start
        cells = dialect.cells(row)
        texts = map(unquoted, cells) if b'"' in row else cells
        rows.append(SampledRow(line, start, end, cells, list(map(bytes.strip, texts))))
    return rows


def _value_columns(rows: list[SampledRow]) -> list[int]:
    late = rows[max(1, len(rows) // 2) :][-5:] or rows
    columns = range(max(len(row.cells) for row in late))
    return [c for c in columns if 2 * sum(holds_values(row, c) for row in late) >= len(late)]


def _with_packed(sample: TableSample, asked: Asked) -> TableSample | None:
    """The sample under its header, if a column may hold vectors as bytes."""
    rows, values = sample.rows, sample.value_columns
    first = next(row for row in rows if row.width > 1 or row.width >= rows[-1].width)
    late = [row.texts for row in rows[rows.index(first) + 1 :][-20:]]
    may_be_header = asked.has_header is not False
    packed = named_packed(first.texts, late, asked) if may_be_header else []
    if not packed and len(values) <= 1 + asked.has_bytes:
        packed = unnamed_packed(late or [first.texts], asked)
        # Integer ids may come first. Any other numbers are more likely the values.
        numbers = set(values).difference(packed if asked.has_bytes else ())
        if not packed or numbers - ({0} if INTEGER.fullmatch(rows[-1].texts[0]) else set()):
            return None
        if asked.has_header is None:
            may_be_header = not is_packed_row(first.texts, rows[-1].texts, packed[0])
    if not packed:
        return None
    sample = replace(sample, value_columns=sorted({*values, *packed}), packed_columns=tuple(packed))
    return sample.under(first) if may_be_header else sample


def joint_in(sample: TableSample) -> Joint | None:
    """The separator that the keys seem to have of their own, as in `710:-1.19,0.48`."""
    if sample.is_ours or not sample.rows:
        return None
    columns = [c for c in sample.value_columns[:20] if is_number(sample.rows[-1].text(c))]
    if not columns or not columns[0]:
        return None
    key = columns[0] - 1
    cells = [b"".join(row.cells[key : key + 1]) for row in sample.rows]
    values = [row.text(column) for row in sample.rows[:20] for column in columns]
    if any(map(is_quoted, cells)):
        return None
    if any(b"," in value for value in values):
        cells = [cell.replace(b",", b".") for cell in cells]
    joint = joint_of(cells, values)
    # A header with a name for each cell shows where the cells end.
    named = joint and sample.header and joint.mark not in sample.header.text(key)
    return None if named else joint


def cuts_lists(sample: TableSample) -> bool:
    """The separator is that of a list, which has no quotes to keep it in one cell."""
    late = sample.rows[-5:]
    cut = sum(
        row.cells[-1].rstrip().endswith(b"]") and any(map(_OPEN_LIST.search, row.cells))
        for row in late
    )
    return 2 * cut >= len(late) > 0


def _merit(sample: TableSample) -> tuple[bool, bool, bool, int, bool, int, int]:
    first = sample.header or sample.rows[0]
    covered = sum(len(row.text(c)) + 1 for row in sample.rows[-2:] for c in sample.value_columns)
    named = sample.header is not None and bool(sample.value_columns)
    usable, width = bool(sample.value_columns) and not cuts_lists(sample), len(first.cells)
    # `0,5;1;2,5` is three numbers, not a list between two.
    plain = all(is_number(row.text(c)) for row in sample.rows[-1:] for c in sample.value_columns)
    # `7,0.5|1.5|2.5` is an id and a list, not a list of two and some numbers.
    longest = 0 if plain else max(len(sample.rows[-1].text(c)) for c in sample.value_columns)
    ours = sample.is_ours or b"d0" in first.texts
    return ours, usable, named and width > 1, covered, plain, longest, width


def fit_of(sample: TableSample) -> Fit:
    """The plain text formats can read many such files too. Ours are those with CSV's own marks."""
    header, rows, separator = sample.header, sample.rows, sample.dialect.separator
    if sample.is_ours:
        return Fit.CERTAIN
    if (joint := joint_in(sample)) and joint.is_plain:
        return Fit.NO
    top = (*sample.titles, *([] if header else rows[:1]))
    if not sample.value_columns or any(HEADER.fullmatch(separator.join(r.cells)) for r in top):
        return Fit.NO
    if header:
        fitting = sum(
            row.width <= len(header.cells) + lacks_first_name(header, row)
            and len(row.cells) >= header.width
            for row in rows
        )
        comment = header.cells[0].startswith((b"#", b"--"))  # a shell's or SQL's
        return Fit.CERTAIN if rows and 2 * fitting >= len(rows) and not comment else Fit.POSSIBLE
    if any(is_quoted(cell) for row in rows for cell in row.cells[:2]):
        return Fit.LIKELY
    if len(rows[-1].cells) > 1 or is_list(rows[-1].texts[0]):
        return Fit.POSSIBLE
    return Fit.NO
