"""Ways through a document's text that its outline does not give."""

import re
from array import array
from collections.abc import Iterator

import numpy as np

from vecconv.core.errors import show
from vecconv.formats.documents.outline import Outline, outline
from vecconv.formats.documents.text import Broken, Entries, JsonText, name_of, split_member

_TOKEN = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"|\[[^"\[\]{]*+\]|[\[\]{},]', re.DOTALL)


class ByName:
    """The values of an object, asked for by name. That is quickest in their own order."""

    def __init__(self, text: JsonText, node: Outline) -> None:
        self._text, self._node = text, node
        self._members = iter(Entries(text, node.start))
        self._hashes: np.ndarray | None = None
        self._found = 0

    @property
    def unused(self) -> int:
        return max(0, self._node.count - self._found)

    def take(self, quoted_name: bytes, at: int) -> bytes:
        """The text of the value, which is null if there is none."""
        if self._hashes is None:
            _, member = next(self._members, (0, b""))
            if member.startswith(quoted_name):
                value = member[len(quoted_name) :].lstrip()
                if value.startswith(b":"):
                    self._found += 1
                    return value[1:]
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

    def _index(self) -> np.ndarray:
        """The names' hashes in order. With where each member is, they take 24 bytes a row."""
        numbers = array("q")
        for at, member in Entries(self._text, self._node.start):
            numbers.extend((hash(name_of(split_member(at, member)[0], at)), at, len(member)))
        index = np.frombuffer(numbers, np.int64).reshape(-1, 3)
        order = np.argsort(index[:, 0])
        self._spans = index[order, 1:]
        return np.ascontiguousarray(index[order, 0])


def items_of(text: JsonText, node: Outline) -> Iterator[Outline]:
    """Unlike the entries of a table, these may be of any length."""
    at = node.start + 1
    for _ in range(node.count):
        yield (item := outline(text, at, 1))
        at, byte = text.next_byte(item.end)
        if byte not in (b",", b"]"):
            raise Broken(f"not valid JSON: expected ',' or ']', found {show(byte)}", at)
        at += 1


def split_row(row: bytes) -> list[bytes]:
    inside, cells, depth, start = row[1:-1], [], 0, 0
    # Only the part with strings and brackets in it needs a closer look than `split` takes.
    plain = max(map(inside.rfind, b'"]}')) + 1
    for token in _TOKEN.finditer(inside, 0, plain):
        if token[0] == b"," and not depth:
            cells.append(inside[start : token.start()])
            start = token.end()
        depth += (token[0] in (b"[", b"{")) - (token[0] in (b"]", b"}"))
    first, *rest = inside[plain:].split(b",")
    return [*cells, inside[start:plain] + first, *rest]
