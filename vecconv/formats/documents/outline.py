"""The outline of a JSON value: where its parts lie, and the first entries of each."""

import re
from contextlib import suppress
from dataclasses import dataclass, field

from vecconv.core.limits import MAX_KEY_BYTES
from vecconv.formats.documents.text import Broken, Text, name_of, unexpected

FEW = 16
"""A record has fewer named vectors than this."""

_MOST_ITEMS, _MOST_MEMBERS, _MOST_NODES, _DEEPEST = 8, 100, 20_000, 12
_SHOWN_BYTES = 256
_NUMBER = re.compile(rb"\s*+[-+.\dNI]")
_WORD = re.compile(rb"[-+.\w]++")
_CLOSING = {b"[": b"]", b"{": b"}"}

Path = tuple[str, ...]


@dataclass(slots=True)
class Node:
    start: int
    head: bytes = b""
    """Its first bytes."""
    end: int = 0
    """0 if it was not followed that far."""
    count: int = 0
    """Of its entries."""
    children: list["Node"] = field(default_factory=list)
    """The first of them, unless they are all numbers."""
    names: list[str] = field(default_factory=list)

    @property
    def is_object(self) -> bool:
        return self.head.startswith(b"{")

    @property
    def is_list(self) -> bool:
        return self.head.startswith(b"[")

    @property
    def is_string(self) -> bool:
        return self.head.startswith(b'"')

    @property
    def is_null(self) -> bool:
        return self.head == b"null"

    @property
    def is_number(self) -> bool:
        return _NUMBER.match(self.head) is not None

    @property
    def is_numbers(self) -> bool:
        if self.children:
            return self.is_list and all(child.is_number for child in self.children)
        return self.is_list and _NUMBER.match(self.head, 1) is not None

    @property
    def short_text(self) -> str | None:
        """A short string or a number, as a name would spell it."""
        if self.end - self.start != len(self.head) or not (self.is_string or self.is_number):
            return None
        with suppress(Broken):
            return name_of(self.head, self.start)
        return None

    @property
    def members(self) -> list[tuple[str, "Node"]]:
        return list(zip(self.names, self.children, strict=False))

    def at(self, path: Path) -> "Node | None":
        node: Node | None = self
        for name in path:
            node = dict(node.members).get(name) if node else None
        return node


class Outliner:
    """Fills nodes in place, so that what came before a fault can still be looked at."""

    def __init__(self, text: Text) -> None:
        self._text, self._nodes = text, 0

    def fill(self, node: Node, depth: int = 0) -> Node:
        """At depth 0, a long list or object is left open: nothing else can stand beside it."""
        text = self._text
        self._nodes += 1
        node.start, byte = text.next_byte(node.start)
        node.head = text.read(node.start, _SHOWN_BYTES)
        if byte == b'"':
            node.end = text.string_end(node.start)
        elif byte in _CLOSING:
            if not self._cross_numbers(node):
                self._fill_entries(node, _CLOSING[byte], depth)
        elif word := _WORD.match(node.head) and _WORD.match(text.read(node.start, 8192)):
            node.end = node.start + word.end()
        else:
            raise unexpected(text, node.start, "a value")
        if node.end:
            node.head = node.head[: node.end - node.start]
        return node

    def _cross_numbers(self, node: Node) -> bool:
        for size in (1 << 13, 1 << 17) if node.is_numbers else ():
            inside, bracket, _ = self._text.read(node.start + 1, size).partition(b"]")
            if b'"' in inside or b"[" in inside or b"{" in inside:
                break
            if bracket:
                node.end, node.count = node.start + len(inside) + 2, inside.count(b",") + 1
                return True
        return False

    def _fill_entries(self, node: Node, closing: bytes, depth: int) -> None:
        text = self._text
        at, byte = text.next_byte(node.start + 1)
        while byte != closing:
            if self._has_enough(node, depth):
                if not depth:
                    return
                for start, _, ends in text.separators(at, closing):
                    node.count += len(ends)
                    at = start + ends[-1] if ends else at
                break
            if node.is_object:
                at = self._read_name(node, at)
            node.children.append(child := Node(at))
            node.count += 1
            at, byte = text.next_byte(self.fill(child, depth + 1).end)
            if byte == b",":
                at += 1
                if text.next_byte(at)[1] == closing:
                    raise Broken("JSON allows no comma before a closing bracket", at - 1)
            elif byte != closing:
                raise unexpected(text, at, f"',' or '{closing.decode()}'")
        node.end = at + 1

    def _has_enough(self, node: Node, depth: int) -> bool:
        if depth > _DEEPEST:
            return True
        if node.is_list or (depth > 1 and self._nodes > _MOST_NODES):
            return node.count >= _MOST_ITEMS
        if node.count == FEW and not depth:
            return all(child.is_numbers for child in node.children)
        return node.count >= _MOST_MEMBERS

    def _read_name(self, node: Node, at: int) -> int:
        """Returns where the value starts."""
        text = self._text
        at, byte = text.next_byte(at)
        if byte != b'"' or (end := text.string_end(at)) - at > 6 * MAX_KEY_BYTES + 2:
            raise unexpected(text, at, "a name in double quotes")
        name = name_of(text.read(at, end - at), at)
        at, byte = text.next_byte(end)
        if byte != b":":
            raise unexpected(text, at, "':'")
        node.names.append(name)
        return at + 1


def outline(text: Text, at: int, depth: int = 0) -> Node:
    return Outliner(text).fill(Node(at), depth)


def dotted(path: Path) -> str:
    return ".".join(path)


def beside(root: Node, path: Path) -> list[tuple[Path, Node]]:
    """The members of every object on the way to `path`, other than that way itself."""
    found = []
    for depth, step in enumerate(path):
        if parent := root.at(path[:depth]):
            found += [((*path[:depth], n), child) for n, child in parent.members if n != step]
    return sorted(found, key=lambda member: member[1].start)
