"""The fields beside a table: which have a value for each row, and which speak of all rows."""

from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from vecconv.core.errors import counted, show
from vecconv.core.notes import Notes
from vecconv.formats.documents.outline import Node, Path, dotted
from vecconv.formats.documents.shapes import is_keyed_alike
from vecconv.formats.documents.text import Entries, Text, name_of, split_member

MOST_SHARED_BYTES = 1 << 16
"""Of a field that is repeated in every row."""

Member = tuple[Path, Node]


@dataclass
class Parts:
    parallel: list[Member] = field(default_factory=list)
    """Lists with an item for each row, or objects with the same names as the table."""
    shared: list[Member] = field(default_factory=list)
    mismatched: list[Member] = field(default_factory=list)
    too_long: list[Member] = field(default_factory=list)

    def report_losses(self, notes: Notes, rows: int) -> None:
        for path, node in self.mismatched:
            example = f"{show(dotted(path))} has {counted(node.count, 'item')} for {rows:,}"
            notes.tally("lists left out, as they have no item for each row", example)
        for path, _ in self.too_long:
            report_too_long(notes, path)


def report_too_long(notes: Notes, path: Path) -> None:
    notes.tally("fields left out, as they are too long to repeat in every row", show(dotted(path)))


def sort_parts(table: Node, rows: int, others: list[Member]) -> Parts:
    """Nulls and empty objects hold nothing, and are in none of the parts."""
    parts, names = Parts(), {name for path, _ in others for name in path}
    for path, node in others:
        if node.is_null or (node.is_object and not node.count):
            continue
        if node.is_list and not table.is_object and not _lists_fields(node, names):
            (parts.parallel if node.count == rows else parts.mismatched).append((path, node))
        elif is_keyed_alike(table, node):
            parts.parallel.append((path, node))
        else:
            is_short = node.end - node.start <= MOST_SHARED_BYTES
            (parts.shared if is_short else parts.too_long).append((path, node))
    return parts


def _lists_fields(node: Node, names: set[str]) -> bool:
    """A list of the document's own fields may have as many items as there are rows, by chance."""
    known = names | {"embeddings", "vectors"}
    return bool(node.children) and all(child.short_text in known for child in node.children)


class ByName:
    """The values of an object, asked for by name. That is quickest in their own order."""

    def __init__(self, text: Text, node: Node) -> None:
        self._text, self._node = text, node
        self._members = self._all()
        self._hashes: np.ndarray | None = None
        self._found = 0

    @property
    def unused(self) -> int:
        return max(0, self._node.count - self._found)

    def take(self, quoted_name: bytes, at: int) -> bytes:
        """The text of the value, which is null if there is none."""
        if self._hashes is None:
            _, _, name, value = next(self._members, (0, 0, b"", b"null"))
            if name == quoted_name:
                self._found += 1
                return value
            self._hashes = self._index()
        wanted = name_of(quoted_name, at)
        row = int(self._hashes.searchsorted(hash(wanted)))
        while row < len(self._hashes) and self._hashes[row] == hash(wanted):
            start, size = self._spans[row].tolist()
            member = self._text.read_once(self._text.next_byte(start)[0], size)
            name, value = split_member(start, member)
            if name_of(name, start) == wanted:
                self._found += 1
                return value
            row += 1
        return b"null"

    def _all(self) -> Iterator[tuple[int, int, bytes, bytes]]:
        for at, member in Entries(self._text, self._node.start):
            yield at, len(member), *split_member(at, member)

    def _index(self) -> np.ndarray:
        """The names' hashes in order. With where each member is, they take 24 bytes a row."""
        numbers = array("q")
        for at, size, name, _ in self._all():
            numbers.extend((hash(name_of(name, at)), at, size))
        index = np.frombuffer(numbers, np.int64).reshape(-1, 3)
        order = np.argsort(index[:, 0])
        self._spans = index[order, 1:]
        return np.ascontiguousarray(index[order, 0])
