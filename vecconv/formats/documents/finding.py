"""Whether a file is a series of documents that hold a table, and where each of them starts."""

from contextlib import suppress

from vecconv.core.source import Source
from vecconv.formats.documents.outline import Outline, Outliner
from vecconv.formats.documents.text import (
    HEAD_BYTES,
    PIECE_BYTES,
    Broken,
    CutShort,
    JsonText,
    unexpected,
)
from vecconv.roles.table_search import find_tables
from vecconv.roles.tables import FoundTable, Shape


class Series:
    """`first` and `after` give where a document starts, or None at the end of the file."""

    def __init__(self, text: JsonText, start: int) -> None:
        self._text = text
        at, byte = text.next_byte(start)
        inner, first = text.next_byte(at + 1)
        self._in_list = byte == b"[" and first == b"{"
        self.first = inner if self._in_list else at

    def after(self, end: int) -> int | None:
        text = self._text
        at, byte = text.next_byte(end)
        if byte == b",":
            at, byte = text.next_byte(at + 1)
        elif self._in_list and byte == b"]":
            at, byte = text.next_byte(at + 1)
            if byte not in (b"[", b""):
                raise unexpected(text, at, "the end of the file")
            return text.next_byte(at + 1)[0] if byte else None
        if byte in (b"{", b"["):
            return at
        if byte or self._in_list:
            raise unexpected(text, at, "another document")
        return None


def is_document(source: Source, start: int, asked: str | None) -> bool:
    """It holds a table, or is too long to be read as a record. Only its head is looked at."""
    text = JsonText(source, HEAD_BYTES)
    series = Series(text, start)
    root, is_too_long = Outline(text, series.first), False
    try:
        Outliner(text).fill(root)
    except Broken as fault:
        if _is_one_of_lines(text, root):
            return False
        is_too_long = isinstance(fault, CutShort) and bool(text.read(HEAD_BYTES - 1, 1))
    if is_too_long and root.is_object:
        return True
    # The next document can only speak against a table, but for `{id: record}` on each line.
    is_lone_entry = root.is_object and root.count == 1 and root.children[0].is_object
    if not (is_lone_entry or any(map(_needs_rewriting, find_tables(root, asked)))):
        return False
    tables = find_tables(root, asked, second_document(text, series, root))
    return any(map(_needs_rewriting, tables))


def _needs_rewriting(table: FoundTable) -> bool:
    """Records are read as they are, and one object of key to list by the format `json`."""
    is_keyed = table.shape is Shape.VECTORS_BY_ID and not table.path
    is_keyed = is_keyed and any(child.is_numbers for child in table.node.children)
    return table.shape is not Shape.RECORDS and not is_keyed


def second_document(text: JsonText, series: Series, first: Outline) -> Outline | None:
    second = None
    with suppress(Broken):
        if first.end and (start := series.after(first.end)):
            Outliner(text).fill(second := Outline(text, start))
    return second


def _is_one_of_lines(text: JsonText, root: Outline) -> bool:
    """The next line starts as the first does, which is then a damaged record."""
    at, opening = root.start, root.head.partition(b":")[0]
    while piece := text.read(at, PIECE_BYTES):
        if (end := piece.find(b"\n")) >= 0:
            return text.read(at + end + 1, len(opening)) == opening
        at += len(piece)
    return False
