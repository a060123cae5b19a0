"""A table with the fields beside it, in one document or in one group of its rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from vecconv.core.errors import show
from vecconv.formats.documents.cells import is_header
from vecconv.formats.documents.outline import Node, beside, outline
from vecconv.formats.documents.parts import Member, Parts, sort_parts
from vecconv.formats.documents.shapes import Shape, Table, row_list
from vecconv.formats.documents.text import Broken, Text


@dataclass(frozen=True)
class Block:
    table: Table
    rows: int
    """Not all of them, if the table is the whole document and was left open."""
    parts: Parts
    header: Member | None = None
    """The names of the cells of each row."""


def blocks_of(text: Text, root: Node, like: Table) -> Iterator[Block]:
    """The document's rows, where the first document has them."""
    node = root.at(like.path)
    if node is None or node.head[:1] != like.node.head[:1]:
        where = f" in {show(like.name)}" if like.path else ""
        problem = f"expected {like.shape.value}{where}, as in the first document"
        raise Broken(f"{problem}, found {show((node or root).head, 100)}", root.start)
    table, others = replace(like, node=node), beside(root, like.path)
    if any(parent and parent.count > len(parent.children) for parent in _parents(root, table)):
        raise Broken(f"there are too many fields beside {show(like.name)}", root.start)
    if table.shape is Shape.PACKED:
        listed = row_list(root, table.path)
        rows = listed[1].count if listed else 0
        yield Block(table, rows, sort_parts(node, rows, others), listed)
    elif table.shape is not Shape.LISTS:
        yield Block(table, node.count, sort_parts(node, node.count, others))
    elif header := next(filter(is_header, others), None):
        others.remove(header)
        yield Block(table, node.count, sort_parts(node, node.count, others), header)
    elif grouped := _grouped(node, others):
        yield from _groups(text, table, grouped, [m for m in others if m not in grouped])
    else:
        yield Block(table, node.count, sort_parts(node, node.count, others))


def _parents(root: Node, table: Table) -> list[Node | None]:
    return [root.at(table.path[:depth]) for depth in range(len(table.path))]


def _grouped(table: Node, others: list[Member]) -> list[Member]:
    """If the rows come in groups, such as one for each query: the lists that are grouped alike."""
    groups = [child for child in table.children if child.count]
    if not groups or not all(g.children and g.children[0].is_numbers for g in groups):
        return []
    sizes = [group.count for group in table.children]
    alike = [
        (path, node)
        for path, node in others
        if node.is_list and node.count == table.count and node.children
        if all(child.is_list for child in node.children)
    ]
    return alike if any([c.count for c in node.children] == sizes for _, node in alike) else []


def _groups(text: Text, table: Table, grouped: list[Member], rest: list[Member]) -> Iterator[Block]:
    columns = zip(*(_items(text, node) for _, node in grouped), strict=True)
    for group, cells in zip(_items(text, table.node), columns, strict=True):
        if not group.is_list:
            raise Broken(f"expected a list of vectors, found {show(group.head)}", group.start)
        members = [(path, cell) for (path, _), cell in zip(grouped, cells, strict=True)]
        parts, outer = sort_parts(group, group.count, members), sort_parts(group, -1, rest)
        parts.shared += outer.shared
        parts.mismatched += outer.mismatched
        parts.too_long += outer.too_long
        yield Block(replace(table, node=group), group.count, parts)


def _items(text: Text, node: Node) -> Iterator[Node]:
    """Unlike the entries of a table, these may be of any length."""
    at = node.start + 1
    for _ in range(node.count):
        yield (item := outline(text, at, 1))
        at, byte = text.next_byte(item.end)
        if byte not in (b",", b"]"):
            raise Broken(f"not valid JSON: expected ',' or ']', found {show(byte)}", at)
        at += 1
