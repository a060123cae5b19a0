"""The rules for one row of CSV or TSV."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from vecconv.cells.lists import list_values
from vecconv.cells.numbers import is_number, keeps_digits, values_problem
from vecconv.cells.vector_decoder import VectorDecoder
from vecconv.core.batch import Array, DType
from vecconv.core.errors import counted, show
from vecconv.core.limits import MAX_KEY_BYTES
from vecconv.core.options import ReadOptions
from vecconv.formats.delimited.cell_values import IdSpelling
from vecconv.formats.delimited.layout import TableLayout
from vecconv.formats.delimited.syntax import Cell, Dialect, unquoted
from vecconv.formats.support.repeated_header import RepeatedHeader
from vecconv.formats.support.scanning import BadRow
from vecconv.kernels import active
from vecconv.streams.text import undecodable, utf8_errors

STRAY_QUOTES = "quotes that would enclose whole rows, and so were read as characters"
# The kernel takes TABs for blanks, and so would not see an empty cell between two.
_TAB_AS_SEMICOLON = bytes.maketrans(b"\t;", b";\t")


class Spelling(NamedTuple):
    """How a file writes its values, its ids and its header."""

    point: bytes = b"."
    decoder: VectorDecoder | None = None
    """If the vector is in one cell."""
    ids: IdSpelling | None = None
    header: RepeatedHeader | None = None

    @property
    def is_packed(self) -> bool:
        return self.decoder is not None and bool(self.decoder.packing or self.decoder.is_serialized)


class RowReader:
    """Workers share it, so it keeps no state."""

    def __init__(
        self, dialect: Dialect, layout: TableLayout, spelling: Spelling, options: ReadOptions
    ) -> None:
        self.dialect, self.layout, self._options = dialect, layout, options
        self.spelling, self.point = spelling, spelling.point
        self._errors, self.exact = utf8_errors(options), keeps_digits(options)
        values, width = layout.values, len(layout.names)
        self.outer = sorted(set(range(width)).difference(values))
        """The columns whose cells `read` returns."""
        self.key_at = None if layout.key is None else self.outer.index(layout.key)
        self.unused_at = [self.outer.index(column) for column in layout.unused]
        in_one_run = bool(values) and values == list(range(values[0], values[0] + len(values)))
        self.side_by_side = in_one_run and not layout.in_one_cell
        """Each value has a cell, and no other cell lies between them."""
        self.before, self.after = (values[0], width - values[-1] - 1) if values else (0, 0)

    def read(self, row: bytes, out: Array) -> list[Cell]:
        """Put the values into `out` and return the outer cells, or raise BadRow."""
        parts = self.dialect.peel(row, self.before, self.after) if self.side_by_side else None
        if parts and self._parse_run(parts[1], out):
            return self._decoded(parts[0])
        cells = self._cells(row)
        outer = self._decoded([cells[column] for column in self.outer])
        self.read_values(cells, out)
        return outer

    def is_header(self, row: bytes) -> bool:
        return self.spelling.header is not None and self.spelling.header.matches(row)

    def read_values(self, cells: list[bytes], out: Array) -> None:
        if decoder := self.spelling.decoder:
            text = unquoted(cells[self.layout.values[0]]).strip()
            found = None if decoder.packing else list_values(text, self.point)
            if not (
                found
                and active.kernel.parse_values(found[0], out, found[1], self.point, self.exact)
            ):
                try:
                    decoder.decode_into(text.decode(errors="replace"), out)
                except ValueError as error:
                    raise BadRow(str(error)) from None
        elif self.layout.values:
            fields = [unquoted(cells[column]) for column in self.layout.values]
            if not active.kernel.parse_values(b";".join(fields), out, b";", self.point, self.exact):
                raise BadRow(self._problem([field.strip() for field in fields], out.dtype))

    def outer_cells(self, row: bytes) -> list[Cell]:
        """As `read` does, but with no look at the values."""
        parts = self.dialect.peel(row, self.before, self.after) if self.side_by_side else None
        if parts and parts[1].count(self.dialect.separator) == len(self.layout.values) - 1:
            return self._decoded(parts[0])
        cells = self._cells(row)
        return self._decoded([cells[column] for column in self.outer])

    def _parse_run(self, text: bytes, out: Array) -> bool:
        separator = self.dialect.separator
        if separator == b"\t":
            text, separator = text.translate(_TAB_AS_SEMICOLON), b";"
        return active.kernel.parse_values(text, out, separator, self.point, self.exact)

    def _cells(self, row: bytes) -> list[bytes]:
        cells, width = self.dialect.cells(row), len(self.layout.names)
        lacking = range(len(cells), width)
        if set(lacking).issubset(self.layout.unused) and not any(map(_filled, cells[width:])):
            return cells + [b""] * len(lacking)
        if b"..." in map(bytes.strip, cells):
            raise BadRow(values_problem([b"..."], width, np.dtype(np.float32)))
        self._decoded(cells, checks=False)  # a stray quote is the likelier cause
        problem = f"expected {counted(width, 'cell')}, found {len(cells):,}"
        if len(cells) > width:
            problem += f"; a cell that holds {show(self.dialect.separator)} must be in quotes"
        raise BadRow(f"{problem}, in the row that starts {show(row, 20)}")

    def _decoded(self, cells: list[bytes], *, checks: bool = True) -> list[Cell]:
        decoded = []
        for cell in cells:
            text = unquoted(cell) if (opens := cell.startswith(b'"')) else cell
            # Much TSV is written with no quoting at all, so there such a quote is a character.
            if opens and text is cell and self.dialect.separator != b"\t":
                raise BadRow(f"the quote that opens {show(cell)} does not close where a cell ends")
            try:
                decoded.append((text.decode("utf-8", self._errors), text is not cell))
            except UnicodeError as error:
                raise BadRow(f"{show(text)} is {undecodable(error, self._options)}") from None
        if not checks:
            return decoded
        if self.key_at is not None and len(unquoted(key := cells[self.key_at])) > MAX_KEY_BYTES:
            raise BadRow(f"the key {show(key)} is over the limit of {MAX_KEY_BYTES:,} bytes")
        if self.spelling.ids and self.key_at is not None and not cells[self.key_at]:
            raise BadRow(f"the id in {show(self.layout.names[self.outer[self.key_at]])} is empty")
        for at in self.unused_at:
            if _filled(cells[at]):
                place = f"column {self.outer[at] + 1}, which has no name"
                raise BadRow(f"found {show(cells[at])} in {place}")
        return decoded

    def _problem(self, fields: list[bytes], dtype: DType) -> str:
        other = b"," if self.point == b"." else b"."
        for column, field in zip(self.layout.values, fields, strict=True):
            if field != b"..." and (other in field or not is_number(field)):
                mark = f" with the decimal mark {show(self.point)}" if is_number(field) else ""
                found = show(field) if field else "nothing"
                name = show(self.layout.names[column])
                return f"expected a number{mark} in the column {name}, found {found}"
        return values_problem([field.replace(b",", b".") for field in fields], len(fields), dtype)


def _filled(cell: bytes) -> bool:
    return bool(unquoted(cell).strip())


def swallows_rows(row: bytes, reader: RowReader, spare: Array) -> bool:
    """Whether two unpaired quotes have met: most of its lines, and two at least, are rows."""
    layout, separator = reader.layout, reader.dialect.separator
    if not layout.values:
        return False  # any line of text would pass for a row
    least = max(max(layout.values) + 1, len(layout.names) - len(layout.unused), 2)
    if row.count(separator) < 2 * (least - 1) or _vouched_for(reader.dialect.cells(row), reader):
        return False
    lines, whole = [line.rstrip(b"\r") for line in row.split(b"\n") if line.strip()], 0
    for line in lines:
        if len(cells := line.split(separator)) >= least:
            with suppress(BadRow):
                reader.read_values(cells, spare)
                whole += 1
    return whole > 1 and 2 * whole > len(lines)


def _vouched_for(cells: list[bytes], reader: RowReader) -> bool:
    """Our writer puts a space before the first value, and no other, of a row that only looks so."""
    values = [b"".join(cells[column : column + 1]) for column in reader.layout.values[:2]]
    return values[0].startswith(b" ") and not b"".join(values[1:]).startswith(b" ")
