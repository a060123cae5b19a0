"""The columns of CSV, TSV and JSON records."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from vecconv.core.column import Column
from vecconv.core.errors import counted, show
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.formats.delimited.sample import DIALECTS, SEP_LINE, rows_of
from vecconv.formats.delimited.syntax import Dialect, is_quoted, unquoted
from vecconv.formats.support.text_cells import are_of_one_type, nested_of, scalar_of
from vecconv.streams.text import undecodable, utf8_errors

Part = tuple[int, dict[str, Column]]
"""A number of rows, and their columns."""

_SAMPLED_ROWS, _SAMPLED_BYTES = 200, 4 << 20
_SPACE = re.compile(r"\s*+")


def read_json(content: bytes, notes: Notes, options: ReadOptions) -> Part:
    """Records: a line each, back to back, or in one array."""
    text, records, decoder = _decoded(content, notes, options), [], json.JSONDecoder()
    at = _past_space(text, 0)
    try:
        while at < len(text):
            value, end = decoder.raw_decode(text, at)
            found = value if type(value) is list else [value]
            if not all(type(record) is dict for record in found):
                raise json.JSONDecodeError("expected a record, such as {'id': 'a'}", text, at)
            records += found
            at = _past_space(text, end)
    except json.JSONDecodeError as error:
        raise notes.error(f"not JSON records: {error.msg}", f"line {error.lineno}") from None
    except (RecursionError, ValueError):
        place = f"record {len(records) + 1}"
        raise notes.error("it is nested too deeply, or has too long a number", place) from None
    names = dict.fromkeys(name for record in records for name in record)
    if len(names) * len(records) > 16 * len(content):
        raise notes.error("its records do not share their fields, so they are no table")
    return len(records), {name: [record.get(name) for record in records] for name in names}


def _past_space(text: str, at: int) -> int:
    return _SPACE.match(text, at).end()  # type: ignore[union-attr]


def read_delimited(content: bytes, notes: Notes, options: ReadOptions) -> Part:
    """Under a header. Narrower rows above it are a title."""
    content += b"\n"
    start = declared.end() if (declared := SEP_LINE.match(content)) else 0
    dialects = [Dialect(declared[1])] if declared else DIALECTS
    shapes = {
        dialect: _usual_width(content[:_SAMPLED_BYTES], dialect, start) for dialect in dialects
    }
    dialect = max(shapes, key=lambda one: (shapes[one][0] > 1, shapes[one][::-1]))
    rows, width = _rows(content, dialect, start), shapes[dialect][0]
    for _, header in rows:
        if len(header) == width and (width == 1 or sum(map(bool, header)) > 1 or header[-1]):
            break
        notes.warn(f"the line {show(b' '.join(header).strip())} was skipped as a title")
    else:
        raise notes.error("expected a header that names the columns, found nothing")
    names = [_decoded(unquoted(cell), notes, options).strip() for cell in header]
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise notes.error(f"more than one column is named {show(repeated[0])}; rename them")
    table = []
    for at, cells in rows:
        if len(cells) != width:
            line = content.count(b"\n", 0, at) + 1
            problem = f"expected {counted(width, 'cell')}, as in the header, found {len(cells):,}"
            raise notes.error(problem, f"line {line}")
        table.append(cells)
    columns: dict[str, Column] = {}
    for number, name in enumerate(names):
        values = _values([row[number] for row in table], notes, options)
        # pandas writes its index without a name, and a spreadsheet pads its rows.
        if name or not (values == list(range(len(table))) or values == [None] * len(table)):
            columns[name or f"column {number + 1}"] = values
    return len(table), columns


def _rows(content: bytes, dialect: Dialect, start: int) -> Iterator[tuple[int, list[bytes]]]:
    return ((at, dialect.cells(row)) for at, row, _ in rows_of(content, True, dialect, start))


def _usual_width(head: bytes, dialect: Dialect, start: int) -> tuple[int, int]:
    """The commonest number of cells, and how many rows have it."""
    widths = Counter(len(cells) for _, cells in islice(_rows(head, dialect, start), _SAMPLED_ROWS))
    return max(widths.items(), key=lambda found: found[::-1], default=(0, 0))


def _values(cells: list[bytes], notes: Notes, options: ReadOptions) -> list[Any]:
    """Typed where all of them agree, and no spelling is lost."""
    texts = [_decoded(unquoted(cell), notes, options) if cell else None for cell in cells]
    typed = (
        None if text is None else nested_of(text) if is_quoted(cell) else scalar_of(text)
        for cell, text in zip(cells, texts, strict=True)
    )
    values = [nested_of(value) if type(value) is str else value for value in typed]
    return values if are_of_one_type(values) else texts


def _decoded(raw: bytes, notes: Notes, options: ReadOptions) -> str:
    try:
        return raw.decode("utf-8", utf8_errors(options))
    except UnicodeError as error:
        raise notes.error(f"it is {undecodable(error, options)}") from None
