"""Which columns of a CSV or TSV file may hold vectors as base64 or hex, to find its header by.

Short words and hashes are valid base64 too, so a name or the lack of anything else must tell.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from vecconv.cells.numbers import is_number
from vecconv.formats.delimited.syntax import NO_VALUE
from vecconv.roles.names import VectorName, is_about_vectors, is_heading, vector_name

_PACKED = re.compile(rb"(?:\\{1,2}x|0x)?(?:[0-9a-fA-F]{2})++|(?:[A-Za-z0-9+/=]{4})++")
_LONGER_THAN_WORDS = 16


class Asked(NamedTuple):
    """What the user's options say."""

    has_header: bool | None = None
    vector: str | None = None
    has_bytes: bool = False
    needs_vectors: bool = True


def named_packed(
    names: Sequence[bytes], rows: Sequence[Sequence[bytes]], asked: Asked
) -> list[int]:
    """The columns whose names speak of vectors, and whose cells could be their bytes."""
    columns = []
    for column, raw in enumerate(names):
        if not any(_PACKED.fullmatch(text) for row in rows for text in row[column : column + 1]):
            continue
        name = raw.decode(errors="replace")
        is_sure = (rank := vector_name([name])) >= VectorName.SHORT
        is_sure |= name.lower() == (asked.vector or "").lower() != ""
        if is_sure or (rank >= VectorName.LIKE and not is_about_vectors(name)):
            cell = _usual_cell(rows, column)
            if cell and (is_sure or asked.has_bytes or len(cell) >= 8):
                columns.append(column)
    return columns


def unnamed_packed(rows: Sequence[Sequence[bytes]], asked: Asked) -> list[int]:
    """The column with the longest cells that could be bytes, unless they may as well be words."""
    cells = {column: _usual_cell(rows, column) for column in range(len(rows[-1]))}
    column = max(reversed(cells), key=lambda column: len(cells[column]))
    cell = cells[column]
    is_plain = asked.has_bytes or len(cell) >= _LONGER_THAN_WORDS or cell.endswith(b"=")
    return [column] if cell and is_plain else []


def is_packed_row(first: Sequence[bytes], last: Sequence[bytes], column: int) -> bool:
    """Whether the first line is a row like the last, and not the names of the columns."""
    cell = b"".join(first[column : column + 1])
    if len(cell) != len(last[column]):
        return False
    names = (name.decode(errors="replace") for name in first)
    return len(cell) >= _LONGER_THAN_WORDS or not any(map(is_heading, names))


def _usual_cell(rows: Sequence[Sequence[bytes]], column: int) -> bytes:
    """One of the column's cells, if most are packed and of its length."""
    texts = [text for row in rows for text in row[column : column + 1]]
    texts = [text for text in texts if text and not NO_VALUE.fullmatch(text)]
    packed = [text for text in texts if _PACKED.fullmatch(text)]
    if not packed:
        return b""
    length, count = Counter(map(len, packed)).most_common(1)[0]
    if 2 * count < len(texts) or (length < _LONGER_THAN_WORDS and all(map(is_number, packed))):
        return b""
    return next(text for text in packed if len(text) == length)
