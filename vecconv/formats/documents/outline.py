"""The outline of a JSON value: where its parts lie, and the first entries of each."""

import json
import re
from collections.abc import Iterator
from typing import Any

from vecconv.core.limits import MAX_KEY_BYTES
from vecconv.formats.documents.text import (
    Broken,
    Entries,
    JsonText,
    name_of,
    split_member,
    unexpected,
)
from vecconv.roles.fields import SAMPLED_ROWS
from vecconv.roles.nodes import FEW, MOST_SHARED_BYTES, Form, Node
from vecconv.roles.tables import value_columns

_MOST_ITEMS, _MOST_MEMBERS, _MOST_NODES, _DEEPEST = 8, 100, 20_000, 12
_SHOWN_BYTES, _SAMPLED_BYTES = 256, 1 << 18
_NUMBER = re.compile(rb"\s*+[-+.\dNI]")
_WORD = re.compile(rb"[-+.\w]++")
_CLOSING = {b"[": b"]", b"{": b"}"}
_FORMS = {b"[": Form.LIST, b"{": Form.OBJECT, b'"': Form.TEXT, b"n": Form.NULL}


class Outline(Node):
    is_streamed = True
    children: list["Outline"]
    names: list[str]

    def __init__(self, text: JsonText, start: int) -> None:
        self._text, self.start, self.children, self.names = text, start, [], []
        self.end = 0
        """0 if it was not followed that far."""

    @property
    def is_numbers(self) -> bool:
        if self.children:
            return self.is_list and self.has_only_numbers
        return self.is_list and _NUMBER.match(self.head, 1) is not None

    @property
    def has_fractions(self) -> bool:
        return b"." in self.head

    @property
    def is_small(self) -> bool:
        return self.end - self.start <= MOST_SHARED_BYTES

    @property
    def text(self) -> bytes:
        return self._text.read(self.start, self.end - self.start)

    def value(self) -> Any:
        return _parsed(self.text) if self.end and self.is_small else None

    def cells(self, whole: bool = False) -> Iterator[Any]:
        for at, entry in self._entries(whole):
            yield _parsed(split_member(at, entry)[1] if self.is_object else entry)

    def labels(self, whole: bool = False) -> Iterator[str]:
        if not whole:
            return iter(self.names)
        return (name_of(split_member(at, entry)[0], at) for at, entry in self._entries(whole))

    def _entries(self, whole: bool) -> Iterator[tuple[int, bytes]]:
        for count, (at, entry) in enumerate(Entries(self._text, self.start), 1):
            yield at, entry
            is_long = count >= FEW and at - self.start > _SAMPLED_BYTES
            if not whole and (is_long or count == SAMPLED_ROWS):
                return


def _parsed(text: bytes) -> Any:
    """What is not valid is reported when its row is read."""
    try:
        return json.loads(text.decode(errors="replace"))
    except (ValueError, RecursionError):
        return None


def _has_columns(node: Outline) -> bool:
    """Its members so far are a table's columns, so all the others are needed too."""
    if not all(c.is_list and c.count == node.children[0].count for c in node.children):
        return False
    return bool(value_columns(node)) or 2 * sum(c.is_numbers for c in node.children) < node.count


class Outliner:
    """Fills nodes in place, so that what came before a fault can still be looked at."""

    def __init__(self, text: JsonText) -> None:
        self._text, self._nodes = text, 0

    def fill(self, node: Outline, depth: int = 0) -> Outline:
        """At depth 0, a long list or object is left open: nothing else can stand beside it."""
        text = self._text
        self._nodes += 1
        node.start, byte = text.next_byte(node.start)
        node.head = text.read(node.start, _SHOWN_BYTES)
        node.form = _FORMS.get(byte) or (Form.NUMBER if _NUMBER.match(byte) else Form.OTHER)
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

    def _cross_numbers(self, node: Outline) -> bool:
        for size in (1 << 13, 1 << 17) if node.is_numbers else ():
            inside, bracket, _ = self._text.read(node.start + 1, size).partition(b"]")
            if b'"' in inside or b"[" in inside or b"{" in inside:
                break
            if bracket:
                node.end, node.count = node.start + len(inside) + 2, inside.count(b",") + 1
                return True
        return False

    def _fill_entries(self, node: Outline, closing: bytes, depth: int) -> None:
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
            node.children.append(child := Outline(text, at))
            node.count += 1
            at, byte = text.next_byte(self.fill(child, depth + 1).end)
            if byte == b",":
                at += 1
                if text.next_byte(at)[1] == closing:
                    raise Broken("JSON allows no comma before a closing bracket", at - 1)
            elif byte != closing:
                raise unexpected(text, at, f"',' or '{closing.decode()}'")
        node.end = at + 1

    def _has_enough(self, node: Outline, depth: int) -> bool:
        if depth > _DEEPEST:
            return True
        if node.is_list or (depth > 1 and self._nodes > _MOST_NODES):
            return node.count >= _MOST_ITEMS
        if depth:
            return node.count >= _MOST_MEMBERS
        if node.count == FEW:
            return all(child.is_numbers for child in node.children) and not _has_columns(node)
        return node.count == _MOST_NODES or (node.count == _MOST_MEMBERS and not _has_columns(node))

    def _read_name(self, node: Outline, at: int) -> int:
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


def outline(text: JsonText, at: int, depth: int = 0) -> Outline:
    return Outliner(text).fill(Outline(text, at), depth)
