"""What becomes of each value that lies beside a table."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import repeat
from typing import Any

from vecconv.core.errors import counted, listed, show
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.roles import names
from vecconv.roles.nodes import Form, Member, Node, Path, dotted
from vecconv.roles.tables import FoundTable, Shape, is_keyed_alike

_DEEPEST = 8


class Link(Enum):
    """How a value's entries go to the rows."""

    IN_ORDER = auto()
    RECORDS = auto()
    """In order, and their fields become those of the rows."""
    BY_ID = auto()
    BY_ROW = auto()
    VOCABULARY = auto()
    """Each name goes to the row that its value numbers."""
    SHARED = auto()


@dataclass(frozen=True)
class Neighbour:
    path: Path
    node: Node
    link: Link

    @property
    def name(self) -> str:
        return dotted(self.path)

    def cells(self, table: Node, rows: int) -> Iterator[Any]:
        node = self.node
        if self.link is Link.SHARED:
            return repeat(node.value(), rows)
        if self.link is Link.BY_ID and not node.is_streamed:
            return map(dict(_entries(node)).get, table.labels())
        if self.link is Link.BY_ROW:
            return map({int(row): cell for row, cell in _entries(node)}.get, range(rows))
        if self.link is Link.VOCABULARY:
            return map({row: name for name, row in _entries(node)}.get, range(rows))
        return node.cells()


def _entries(node: Node) -> Iterator[tuple[Any, Any]]:
    return zip(node.labels(whole=True), node.cells(whole=True), strict=True)


@dataclass(frozen=True)
class Surroundings:
    table: FoundTable
    rows: int
    others: Sequence[Member]
    options: ReadOptions
    notes: Notes

    def neighbours(self, taken: Collection[str]) -> list[Neighbour]:
        """Those that become fields, beside the names `taken`. The rest is reported."""
        found: list[Neighbour] = []
        unread: list[Member] = []
        for path, node in self.others:
            self._sort(path, node, found, unread)
        self._report(unread)
        return self._named(self._with_records(found), taken)

    def _sort(self, path: Path, node: Node, found: list[Neighbour], unread: list[Member]) -> None:
        is_empty = not node.count and (node.is_object or (node.is_list and self.rows))
        if node.is_null or is_empty:
            return
        if node.form is Form.FRAME and self._fits(node) and not self._points_to_rows(node):
            is_series = sum(not column.is_index for _, column in node.parts) == 1
            for name, column in node.parts:
                own = path if is_series and not (column.is_index or name) else (name,)
                is_used = any(dotted(own) == other.name for other in found)
                found.append(Neighbour((*path, name) if is_used else own, column, Link.IN_ORDER))
        elif link := self._link(path, node):
            found.append(Neighbour(path, node, link))
        elif self._has_columns(node, len(path)):
            for name, child in node.parts:
                self._sort((*path, name), child, found, unread)
        elif self._is_shared(path, node):
            found.append(Neighbour(path, node, Link.SHARED))
        else:
            unread.append((path, node))

    def _fits(self, node: Node) -> bool:
        return node.count == self.rows and not self.table.is_by_id

    def _is_asked(self, path: Path) -> bool:
        return bool(self.options.key) and f".{dotted(path)}".endswith(f".{self.options.key}")

    def _has_columns(self, node: Node, depth: int) -> bool:
        members = node.parts if node.is_object and depth < _DEEPEST else ()
        return self.rows > 1 and any(
            (child.is_list and self._fits(child)) or self._has_columns(child, depth + 1)
            for _, child in members
        )

    def _link(self, path: Path, node: Node) -> Link | None:
        if self.table.is_by_id:
            return Link.BY_ID if self._has_same_ids(node) else None
        if node.is_object:
            return self._link_by_row(path, node)
        if self._is_asked(path):
            return (
                Link.IN_ORDER if node.form in (Form.LIST, Form.SET) and self._fits(node) else None
            )
        # The numbers beside a layer's weights belong to the model, not to its rows.
        is_models = names.is_weights(self.table.path) and (node.is_matrix or node.is_vector())
        is_other = is_models or names.is_header(path[-1]) or self._lists_fields(node)
        return Link.IN_ORDER if node.is_list and self._fits(node) and not is_other else None

    def _has_same_ids(self, node: Node) -> bool:
        table = self.table.node
        if node.is_streamed or not (node.is_object and table.is_object):
            return is_keyed_alike(table, node)
        shared = len(set(node.labels()).intersection(table.labels()))
        if not shared or 2 * shared < min(node.count, table.count):
            return False
        if extra := node.count - shared:
            self.notes.warn(f"entries without a vector were left out: {extra:,}")
        return True

    def _link_by_row(self, path: Path, node: Node) -> Link | None:
        """Of a dict of row to value, or of key to row. Where it could be either, its name says."""
        # A vocabulary may skip rows, such as one for padding. Asked for, it makes bad rows of them.
        is_whole = node.count == self.rows
        if not (is_whole or self._is_asked(path)):
            return None
        is_by_row = is_whole and all(map(str.isdigit, node.names))
        is_by_row = is_by_row and set(map(str, node.labels(True))) == set(
            map(str, range(self.rows))
        )
        is_vocabulary = self._numbers_rows(node) and (self.rows > 1 or self._is_asked(path))
        if is_by_row and is_vocabulary:
            to_rows = names.maps_to_rows(path[-1])
            is_by_row, is_vocabulary = to_rows is False, to_rows is True
        return Link.BY_ROW if is_by_row else Link.VOCABULARY if is_vocabulary else None

    def _numbers_rows(self, node: Node) -> bool:
        """Its values are different rows' numbers."""
        if not (node.has_only_numbers or node.is_numbers) or node.has_fractions:
            return False
        rows = {row for row in node.cells(True) if type(row) is int and 0 <= row < self.rows}
        return len(rows) == node.count

    def _points_to_rows(self, frame: Node) -> bool:
        """A series of key to row is not in the order of the rows, unless it only counts them."""
        values = [column for _, column in frame.parts if not column.is_index]
        if len(values) != 1 or len(frame.parts) == 1 or not self._numbers_rows(values[0]):
            return False
        return list(values[0].cells()) != list(range(self.rows))

    def _lists_fields(self, node: Node) -> bool:
        """A list of the document's own fields may have as many items as there are rows."""
        if not node.children or node.children[0].form is not Form.TEXT:
            return False
        known = {"embeddings", "vectors", *(name for path, _ in self.others for name in path)}
        return all(child.form is Form.TEXT and child.value() in known for child in node.children)

    def _is_shared(self, path: Path, node: Node) -> bool:
        if path[-1].isdigit() or names.is_weights(self.table.path) or not node.is_small:
            return False
        if node.form is Form.SET:
            return False
        if node.is_object:  # unless it is meant for some of the rows
            is_vocabulary = self.rows < 2 * node.count > 2 and self._numbers_rows(node)
            return not (is_vocabulary or all(map(str.isdigit, node.names)))
        return not node.is_list or self.table.is_by_id or self._lists_fields(node)

    def _report(self, unread: list[Member]) -> None:
        matrices = {node.count for _, node in self.others if node.is_matrix}
        for path, node in unread if not (self.table.is_by_id or self.table.node.is_numbers) else ():
            is_ids = self.options.key is None and names.is_row_id(path[-1])
            is_ids = is_ids and node.form in (Form.LIST, Form.SET, Form.FRAME)
            is_ids = is_ids and node.count not in matrices and not self.table.has_records
            if self._is_asked(path) or (is_ids and not self._lists_fields(node)):
                held = (
                    counted(node.count, "item") if node.count != self.rows else "items for no row"
                )
                held = "a set, which has no order" if node.form is Form.SET else held
                raise self.notes.error(
                    f"{show(dotted(path))} has {held}, but there are "
                    f"{counted(self.rows, 'vector')}; to read those without it, pass --key ''"
                )
        if self.options.vector is not None:  # whoever names a matrix knows that there are others
            is_model = names.is_weights(self.table.path)
            unread = [(at, n) for at, n in unread if not (is_model or n.shape or n.is_matrix)]
        if unread:
            self.notes.warn(f"also holds {listed(dotted(path) for path, _ in unread)}, not read")

    def _with_records(self, found: list[Neighbour]) -> list[Neighbour]:
        """The only list of records with ids gives its fields, unless the ids are elsewhere."""
        lists = [each for each in found if each.link is Link.IN_ORDER]
        records = [
            each
            for each in lists
            if (first := next(iter(each.node.children), None)) and first.is_object
            if self.table.shape is Shape.PACKED or any(map(names.is_row_id, first.names))
        ]
        if len(records) != 1 or self.table.has_records:
            return found
        if any(names.is_row_id(each.path[-1]) for each in lists):
            return found
        return [replace(each, link=Link.RECORDS) if each is records[0] else each for each in found]

    def _named(self, found: list[Neighbour], taken: Collection[str]) -> list[Neighbour]:
        """The `id` of a response is not that of its rows, and no field may hide another."""
        records = [row for each in found if each.link is Link.RECORDS for row in each.node.children]
        taken, named = {*taken, *(name for row in records for name in row.names)}, []
        is_one_row = self.rows == 1 and not (self.table.is_by_id or self.table.node.is_streamed)
        for each in found:
            is_id = each.link is Link.SHARED and each.name == "id" and not is_one_row
            path = (f"document.{each.name}",) if is_id else each.path
            while not dotted(path) or (dotted(path) in taken and each.link is not Link.RECORDS):
                path = (dotted(("document", *path)),)
            taken.add(dotted(path))
            named.append(replace(each, path=path))
        return named
