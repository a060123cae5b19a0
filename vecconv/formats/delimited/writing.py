"""Writing CSV and TSV: a header, and then the key, the values and the other columns of each row."""

import re
from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from itertools import chain, islice
from typing import Any

from vecconv.cells.numbers import is_number
from vecconv.core.batch import KEY_NAME, Batch, Schema
from vecconv.core.column import plain, values_of
from vecconv.core.errors import VecconvError, show
from vecconv.core.format import Sink
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions, WriteOptions
from vecconv.formats.delimited.cell_values import is_like_id
from vecconv.formats.delimited.formulas import needs_guard
from vecconv.formats.delimited.header import VALUE_STEM
from vecconv.formats.delimited.packed import Asked
from vecconv.formats.delimited.reading import plan_rows
from vecconv.formats.delimited.sample import best_sample
from vecconv.formats.support.numbers import RowFrames, write_rows
from vecconv.formats.support.text_cells import nested_of, scalar_of, text_of
from vecconv.roles.vector_candidates import NUMBERED

_COME_BACK = (int, float, date, list, tuple, dict)
_TRIAL_ROWS = 200


class TableWriter:
    def __init__(self, sink: Sink, schema: Schema, separator: str, options: WriteOptions) -> None:
        self._sink, self._schema, self._separator, self._options = sink, schema, separator, options
        self._needs_quotes = re.compile(rf'[{separator}"\r\n]|\A\Z').search
        self._quotes_integers: bool | None = None

    def write(self, batches: Iterable[Batch]) -> None:
        rest = filter(len, batches)
        first = list(islice(rest, 1))
        start = first[0].take(slice(_TRIAL_ROWS)) if first else None
        self._sink.stream.write(self._header(start, is_marked=self._needs_mark(start)))
        rows = chain(map(first.pop, [0] * len(first)), rest)
        write_rows(self._sink, self._schema, rows, self._frames, self._separator.encode())

    def _header(self, start: Batch | None, *, is_marked: bool) -> bytes:
        """The names, with the needless quotes that `OwnHeader` describes."""
        names = self._names()
        marked = {name for name in self._schema.columns if start and _is_json_text(start, name)}
        marked.update(names[:is_marked])
        cells = [self._cell(name, None, name in marked or name != name.strip()) for name in names]
        return self._encoded(self._separator.join(cells) + "\n", None)

    def _needs_mark(self, start: Batch | None) -> bool:
        """Whether a trial with the first rows shows that our reader would be misled."""
        has_plain_key = (self._options.key_name or KEY_NAME) == KEY_NAME
        is_plain = has_plain_key if self._schema.has_keys else not self._schema.columns
        if is_plain and not self._options.vector_name:
            return False
        # More values than other columns can rival change nothing.
        schema = replace(self._schema, dim=min(self._schema.dim, len(self._schema.columns) + 2))
        sink = replace(self._sink, notes=Notes(self._sink.notes.name, quiet=True))
        trial = TableWriter(sink, schema, self._separator, self._options)
        values = self._separator.join(["0.5"] * schema.dim).encode()
        frames = zip(*trial._frames(start), strict=True) if start else ()
        rows = [head + values + tail for head, tail in frames]
        header = trial._header(start, is_marked=False)
        # Of wide rows, the reader looks at only a few.
        return not all(_reads_back(header + b"".join(some), schema) for some in (rows, rows[:8]))

    def _names(self) -> list[str]:
        schema, options = self._schema, self._options
        key = [options.key_name or KEY_NAME] if schema.has_keys else []
        stem = options.vector_name or VALUE_STEM
        for name in (*key, *schema.columns):
            numbered = NUMBERED.fullmatch(name.strip())
            if numbered and numbered[1].lower() == stem.lower():
                raise self._clash(name, "a value", "--vector-name")
        for name in schema.columns:
            if key and name.strip().lower() == key[0].lower():
                raise self._clash(name, "the keys", "--key-name")
        prefix = f"{stem}_" if options.vector_name else stem
        values = [f"{prefix}{place}" for place in range(schema.dim)]
        # Names without a number could not be told from those of other columns.
        keeps_names = options.keep_names and options.vector_name == schema.vector_name is not None
        if keeps_names and len(schema.vector_columns) == schema.dim:
            values = list(schema.vector_columns)
        return [*key, *values, *schema.columns]

    def _clash(self, name: str, role: str, flag: str) -> VecconvError:
        return VecconvError(
            f"{self._sink.notes.name}: the column {show(name)} would be taken for {role}; "
            f"choose another name with {flag}, or leave it out with --keep"
        )

    def _frames(self, batch: Batch) -> RowFrames:
        heads, tails, separator = [b""] * len(batch), [b"\n"] * len(batch), self._separator
        rows = list(map(batch.source_row, range(len(batch))))
        if batch.keys:
            if self._quotes_integers is None:
                # Text keys that start as integers would come back as integers.
                first = batch.keys[0]
                self._quotes_integers = is_like_id(first) and not self._schema.integer_keys
            heads = [
                (
                    self._cell(key, row, self._quotes_integers and is_like_id(key)) + separator
                ).encode()
                for row, key in zip(rows, batch.keys, strict=True)
            ]
        if self._schema.columns:
            columns = [
                self._column(name, batch.columns[name], rows) for name in self._schema.columns
            ]
            tails = [
                self._encoded(separator + separator.join(cells) + "\n", row)
                for row, *cells in zip(rows, *columns, strict=True)
            ]
        for at, (head, tail) in enumerate(zip(heads, tails, strict=True)):
            if (b"\n" in head or tail.count(b"\n") > 1) and _has_lines_like_rows(
                head, tail, separator.encode(), self._schema.dim
            ):
                heads[at] += b" "  # see `rows.swallows_rows`
        return RowFrames(heads, tails)

    def _column(self, name: str, column: Any, rows: list[int]) -> list[str]:
        cells, values = [], map(plain, values_of(column))
        for row, value in zip(rows, values, strict=True):
            if value is None:
                cells.append("")
            elif isinstance(value, int | float):
                cells.append(text_of(value))
            elif isinstance(value, _COME_BACK):
                cells.append(self._cell(text_of(value), row, False))
            else:
                if not isinstance(value, str) and name not in self._schema.column_types:
                    form = "Base64 text" if isinstance(value, bytes) else "text"
                    self._sink.notes.remark(f"the column {show(name)} was written as {form}")
                text = text_of(value)
                cells.append(self._cell(text, row, not isinstance(scalar_of(text), str)))
        return cells

    def _cell(self, text: str, row: int | None, quoted: bool) -> str:
        is_asked = self._options.spreadsheet_safe is not False
        if is_asked and needs_guard(text) and self._sink.note_guard(_place(row), text):
            text, quoted = "'" + text, True
        return '"' + text.replace('"', '""') + '"' if quoted or self._needs_quotes(text) else text

    def _encoded(self, text: str, row: int | None) -> bytes:
        try:
            return text.encode()
        except UnicodeError:
            problem = "a cell has bytes or surrogates that UTF-8 cannot encode"
            raise VecconvError(
                f"{self._sink.notes.name}: {_place(row)}: {problem}; leave it out with --keep"
            ) from None


def _is_json_text(batch: Batch, name: str) -> bool:
    """Whether the column holds text that would come back as lists or dicts."""
    values = [value for value in values_of(batch.columns[name]) if value is not None]
    return bool(values) and all(isinstance(v, str) and nested_of(v) is not v for v in values)


def _place(row: int | None) -> str:
    return "the header" if row is None else f"row {row + 1}" if row >= 0 else "an added row"


def _reads_back(text: bytes, schema: Schema) -> bool:
    """Whether the key and the values are found where we put them, with no warning."""
    sample, _ = best_sample(text, True, Asked())
    if sample is None or sample.header is None or sample.titles:
        return False
    notes = Notes("", quiet=True)
    try:
        layout = plan_rows(sample, text, True, ReadOptions(), notes)[0].layout
    except VecconvError:
        return False
    values = list(range(schema.has_keys, schema.has_keys + schema.dim))
    has_same_key = layout.key == (0 if schema.has_keys else None)
    return layout.values == values and has_same_key and not notes.said


def _has_lines_like_rows(head: bytes, tail: bytes, separator: bytes, dim: int) -> bool:
    """Whether a line of the text around the values has as many numbers in its cells as a row."""
    lines = head.split(b"\n")[:-1] + tail.split(b"\n")[1:]
    cells = (line.split(separator) for line in lines if line.count(separator) >= dim)
    return any(sum(is_number(cell.strip(b' \t\r"')) for cell in row) >= dim for row in cells)
