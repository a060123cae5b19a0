"""Writing CSV and TSV: a header, and then the key, the values and the other columns of each row."""

import re
from collections.abc import Iterable
from datetime import date
from typing import Any

from vecconv.core.batch import KEY_NAME, Batch, Schema
from vecconv.core.column import plain
from vecconv.core.errors import VecconvError, show
from vecconv.core.format import Sink
from vecconv.core.options import WriteOptions
from vecconv.formats.delimited.layout import NUMBERED, VALUE_STEM
from vecconv.formats.support.numbers import RowFrames, write_rows
from vecconv.formats.support.text_cells import cells_of, is_integer, scalar_of, text_of

# A signed number is shown as it is, not run.
_FORMULA = re.compile(r"(?![+-]\d++(?:\.\d++)?\Z)(?: *+[=+\-@]|[\t\r])")
_FORMULA_NOTE = (
    "keys or cells that a spreadsheet would run as formulas, unless written with --spreadsheet-safe"
)
_COME_BACK = (int, float, date, list, tuple, dict)


class TableWriter:
    def __init__(self, sink: Sink, schema: Schema, separator: str, options: WriteOptions) -> None:
        self._sink, self._schema, self._separator, self._options = sink, schema, separator, options
        self._needs_quotes = re.compile(rf'[{separator}"\r\n]|\A\Z').search
        self._quotes_integers: bool | None = None

    def write(self, batches: Iterable[Batch]) -> None:
        names = [self._name_cell(name) for name in self._names()]
        self._sink.stream.write(self._encoded(self._separator.join(names) + "\n", None))
        write_rows(self._sink, self._schema, batches, self._frames, self._separator.encode())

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
        return [*key, *(f"{prefix}{place}" for place in range(schema.dim)), *schema.columns]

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
                self._quotes_integers = is_integer(batch.keys[0]) and not self._schema.integer_keys
            heads = [
                (
                    self._cell(key, row, self._quotes_integers and is_integer(key)) + separator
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
        return RowFrames(heads, tails)

    def _column(self, name: str, column: Any, rows: list[int]) -> list[str]:
        cells, values = [], map(plain, cells_of(name, column, self._sink.notes))
        for row, value in zip(rows, values, strict=True):
            if value is None:
                cells.append("")
            elif isinstance(value, int | float):
                cells.append(text_of(value))
            elif isinstance(value, _COME_BACK):
                cells.append(self._cell(text_of(value), row, False))
            else:
                if not isinstance(value, str):
                    form = "Base64 text" if isinstance(value, bytes) else "text"
                    self._sink.notes.warn(f"the column {show(name)} was written as {form}")
                text = text_of(value)
                cells.append(self._cell(text, row, not isinstance(scalar_of(text), str)))
        return cells

    def _name_cell(self, name: str) -> str:
        return self._cell(name, None, name != name.strip())

    def _cell(self, text: str, row: int | None, quoted: bool) -> str:
        if _FORMULA.match(text):
            if self._options.spreadsheet_safe:
                text, quoted = "'" + text, True
            else:
                self._sink.notes.tally(_FORMULA_NOTE, f"{_place(row)}: {show(text)}")
        return '"' + text.replace('"', '""') + '"' if quoted or self._needs_quotes(text) else text

    def _encoded(self, text: str, row: int | None) -> bytes:
        try:
            return text.encode()
        except UnicodeError:
            problem = "a cell has bytes or surrogates that UTF-8 cannot encode"
            raise VecconvError(
                f"{self._sink.notes.name}: {_place(row)}: {problem}; leave it out with --keep"
            ) from None


def _place(row: int | None) -> str:
    return "the header" if row is None else f"row {row + 1}" if row >= 0 else "an added row"
