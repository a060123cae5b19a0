"""Excel workbooks. A sheet is read as the CSV that has all of its digits."""

import io
import re
from typing import Any

from vecconv.core.errors import listed, show
from vecconv.core.extras import import_extra
from vecconv.core.format import Fit, Format
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source

_OFFICE = re.compile(rb"(?s)PK\x03\x04.{26}(?:\[Content_Types\]\.xml|_rels/|docProps/|xl/)")
_WORKBOOK = re.compile(rb"(?s)PK\x03\x04.{26}xl/")
_PLAIN_TEXT = re.compile(r'(?!true\Z|false\Z)[^\W\d][^,;|"\t\r\n]*+(?<! )', re.IGNORECASE)


class Xlsx(Format):
    name = "xlsx"
    description = "Excel workbook: its first sheet, or the one that --member names"
    other_suffixes = (".xlsx", ".xlsm")
    is_text = True
    keys = "optional"
    options = frozenset({"key", "vector", "has_header", "bytes_as", "member"})
    reads_by_seeking = True

    def sniff(self, source: Source, options: ReadOptions) -> Fit:
        is_workbook = _OFFICE.match(source.peek(64)) and _WORKBOOK.search(source.peek(1 << 20))
        return Fit.CERTAIN if is_workbook else Fit.NO

    def read(self, source: Source, options: ReadOptions) -> Reading:
        from vecconv.formats.delimited.reading import read_table

        text = b"".join(
            f"{','.join(map(_spelled, row))}\n".encode() for row in _rows(source, options)
        )
        sheet = source.unpacked(io.BytesIO(text), source.filename, len(text))
        sheet.skipped = source.skipped
        return read_table(sheet, options)


def _rows(source: Source, options: ReadOptions) -> Any:
    calamine = import_extra("python_calamine", "excel", "an Excel workbook")
    # In an archive, --member has named the workbook itself.
    asked = None if (options.member or "").endswith(source.filename) else options.member
    try:
        book = calamine.CalamineWorkbook.from_filelike(source.open())
        if asked is not None and asked not in book.sheet_names:
            raise source.error(f"has no sheet {show(asked)}; it has {listed(book.sheet_names)}")
        sheet = book.get_sheet_by_name(asked or book.sheet_names[0], load_merged_cells=False)
    except (calamine.CalamineError, IndexError) as error:
        raise source.error(f"the workbook is damaged: {show(str(error), 200)}") from None
    if others := [name for name in book.sheet_names if name != sheet.name and not asked]:
        source.notes.remark(f"read the sheet {show(sheet.name)}; --member reads {listed(others)}")
    if not sheet.height:
        raise source.error(f"the sheet {show(sheet.name)} is empty; name another with --member")
    return sheet.iter_rows()


def _spelled(cell: Any) -> str:
    """Quotes keep text from being read as a number. A sheet keeps only 15 digits of an id."""
    if type(cell) is float:
        if abs(cell) >= 1e15:
            return f"{cell:.16e}"
        return f"{cell:.0f}" if cell.is_integer() else repr(cell)
    if type(cell) is not str:
        return str(cell).lower() if type(cell) is bool else str(cell)
    return cell if not cell or _PLAIN_TEXT.fullmatch(cell) else '"' + cell.replace('"', '""') + '"'
