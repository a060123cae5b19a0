"""Two unpaired quotes, which make one cell of all the rows that lie between them."""

from contextlib import suppress

from vecconv.core.batch import Array
from vecconv.formats.delimited.rows import RowReader
from vecconv.formats.support.scanning import BadRow

STRAY_QUOTES = "quotes that would enclose whole rows, and so were read as characters"


def swallows_rows(row: bytes, reader: RowReader, spare: Array) -> bool:
    """Whether most lines of this row, and two at least, are rows themselves."""
    layout, separator = reader.layout, reader.dialect.separator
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
