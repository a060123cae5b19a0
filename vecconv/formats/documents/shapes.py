"""Which parts of a document are tables, as opposed to the fields of one record."""

import re
from collections import Counter
from dataclasses import dataclass
from enum import Enum

from vecconv.formats.documents.names import (
    is_field_name,
    is_made_up,
    may_name_a_table,
    says_id,
    says_one_vector,
    says_text,
    says_vectors,
)
from vecconv.formats.documents.outline import FEW, Node, Path, beside, dotted
from vecconv.formats.support.choosing import is_never_vectors

_ENCODED = re.compile(rb'"(?:[A-Za-z0-9+/=\\]{8,}+(?:"|\Z)|\[\s*+[-.\d])')


class Shape(Enum):
    VECTORS_BY_ID = "an object of id to vector"
    RECORDS_BY_ID = "an object of id to record"
    LISTS = "a list of lists"
    PACKED = "one base64 matrix"


@dataclass(frozen=True)
class Table:
    shape: Shape
    path: Path
    node: Node

    @property
    def name(self) -> str:
        return dotted(self.path)

    @property
    def is_by_id(self) -> bool:
        return self.node.is_object

    @property
    def is_named(self) -> bool:
        """As vectors are."""
        inner = vector_fields(self.node) if self.shape is Shape.RECORDS_BY_ID else []
        return any(map(says_vectors, [self.path, *inner]))


def is_vector(node: Node, path: Path) -> bool:
    if node.is_string:
        return says_vectors(path) and _ENCODED.match(node.head) is not None
    return node.is_numbers or (node.is_list and node.count == 1 and node.children[0].is_numbers)


def vectors_in(node: Node, path: Path = ()) -> list[Path]:
    """The fields of a record that may be its vector."""
    found = []
    for name, child in node.members:
        inner = (*path, name)
        if is_vector(child, inner):
            found += [] if is_never_vectors(name) else [inner]
        elif deeper := vectors_in(child, inner):
            found += deeper
        elif says_one_vector(inner) and child.is_object:
            found.append(inner)
    return found


def vector_fields(records: Node) -> list[Path]:
    """Those of the records in a list or an object, the commonest first."""
    counts = Counter(path for child in records.children for path in vectors_in(child))
    return [path for path, _ in counts.most_common()]


def shape_by_id(node: Node, path: Path) -> Shape | None:
    """What an object is if its names are ids. Its entries must be alike, but for a few."""
    entries = [child for child in node.children if not child.is_null]
    if not (node.is_object and entries):
        return None
    if node.count < FEW and 2 * sum(map(is_field_name, node.names)) >= node.count:
        return None
    if 4 * sum(is_vector(entry, path) for entry in entries) >= 3 * len(entries):
        return Shape.VECTORS_BY_ID
    if not (fields := vector_fields(node)):
        return None
    model = next(entry for entry in entries if entry.at(fields[0]))
    alike = [entry for entry in entries if _is_like(entry, model, fields[0])]
    if 4 * len(alike) < 3 * len(entries):
        return None
    # Tables side by side, a column each, have more names inside than outside.
    inner = alike[0]
    if node.count < FEW and shape_by_id(inner, ()):
        names_say_so = any(map(is_field_name, node.names)) or all(map(is_made_up, inner.names))
        if names_say_so or (inner.count > node.count and not all(map(is_made_up, node.names))):
            return None
    return Shape.RECORDS_BY_ID


def _is_like(record: Node, model: Node, vector: Path) -> bool:
    value = record.at(vector)
    if value is None:  # only a name that says so shows that the other fields are a record's
        return says_vectors(vector) and 2 * len(set(record.names) & set(model.names)) >= model.count
    return value.is_null or value.is_list or vector in vectors_in(record)


def is_keyed_alike(table: Node, other: Node) -> bool:
    if not (table.is_object and other.is_object and other.names):
        return False
    shared = len(set(table.names) & set(other.names))
    is_unseen = table.count > len(table.names) and other.count > len(other.names)
    return is_unseen or 2 * shared >= min(len(other.names), len(table.names))


def repeated_id(records: Node) -> str | None:
    """The field in which each record repeats the name that it stands under."""
    entries = [(name, child) for name, child in records.members if child.is_object]
    for field in filter(says_id, entries[0][1].names if entries else ()):
        ids = [(name, child.at((field,))) for name, child in entries]
        if all(own and own.short_text == name for name, own in ids):
            return field
    return None


@dataclass(frozen=True)
class Evidence:
    """What tells a table from one record."""

    root: Node
    second: Node | None
    """The document after it."""
    asked: str | None

    def table_at(self, path: Path, node: Node) -> Table | None:
        if shape := shape_by_id(node, path):
            table = Table(shape, path, node)
            return table if self._names_are_ids(table) else None
        if _has_rows(node, path) and self._lists_are_rows(path, node):
            return Table(Shape.LISTS, path, node)
        if node.is_string and is_vector(node, path) and self._is_matrix(path):
            return Table(Shape.PACKED, path, node)
        return None

    def is_sure(self, table: Table) -> bool:
        """The names of an object are ids beyond doubt."""
        node, others = table.node, beside(self.root, table.path)
        if node.count >= FEW or repeated_id(node):
            return True
        has_twin = any(is_keyed_alike(node, other) for _, other in others)
        return has_twin and not self._is_one_item(table.path)

    def _names_are_ids(self, table: Table) -> bool:
        node, path = table.node, table.path
        again = self.second and self.second.at(path)
        recur = again and 2 * len(set(again.names) & set(node.names)) >= len(node.names)
        if recur and not repeated_id(node) and not all(map(is_made_up, node.names)):
            return False
        if self.is_sure(table) or (self.asked == table.name and node.count > 1):
            return True
        texts = [at[-1] for at in self._scalars_beside(path) if says_text(at[-1])]
        if texts and (again or node.count == 1 or not all(map(may_name_a_table, texts))):
            return False
        if self._is_one_item(path) or any(
            says_id(name) and not child.count for name, child in node.members
        ):
            return False
        if all(map(is_made_up, node.names)):
            return True
        says_many = says_vectors(path) and not says_one_vector(path)
        if node.count == 1:
            return says_many or bool(again and not path and table.shape is Shape.RECORDS_BY_ID)
        widths = {child.count for child in node.children if child.is_numbers}
        return says_many or len(widths) < node.count

    def _lists_are_rows(self, path: Path, node: Node) -> bool:
        is_asked = self.asked == dotted(path)
        if not path or (is_never_vectors(path[-1]) and not is_asked):
            return not path
        has_id, is_alone = self._is_one_item(path), self.second is None
        is_labelled = any(
            other.is_list and other.count == node.count and (says_id(at[-1]) or says_text(at[-1]))
            for at, other in beside(self.root, path)
        )
        if says_one_vector(path):  # if it has several rows, they may be those of its tokens
            return not has_id and (is_labelled or (is_alone and node.count > 1))
        if is_labelled or node.count > 1:
            return is_asked or says_vectors(path) or (not has_id and (is_labelled or is_alone))
        return says_vectors(path) and not self._is_one_item(path, by_text=True)

    def _is_matrix(self, path: Path) -> bool:
        if says_one_vector(path) or self._is_one_item(path):
            return False
        return row_list(self.root, path) is not None

    def _is_one_item(self, path: Path, by_text: bool = False) -> bool:
        """An object around the path has an id of its own."""
        names = [at[-1] for at in self._scalars_beside(path)]
        return any(says_id(name) or (by_text and says_text(name)) for name in names)

    def _scalars_beside(self, path: Path) -> list[Path]:
        return [
            at
            for at, other in beside(self.root, path)
            if other.is_string or other.is_number or other.names[:1] == ["$oid"]
        ]


def row_list(root: Node, matrix: Path) -> tuple[Path, Node] | None:
    """The list that says how many rows a packed matrix has."""
    lists = [(at, node) for at, node in beside(root, matrix) if node.is_list and node.count]
    ids = [each for each in lists if says_id(each[0][-1])]
    records = [each for each in lists if each[1].children and each[1].children[0].is_object]
    return next(iter(ids + records + [each for each in lists if says_text(each[0][-1])]), None)


def _has_rows(node: Node, path: Path) -> bool:
    def is_row(row: Node) -> bool:
        if is_vector(row, path):
            return True
        cells = row.children if row.is_list else []
        return any(is_vector(cell, ()) for cell in cells) or sum(c.is_number for c in cells) > 1

    rows = [child for child in node.children if not child.is_null] if node.is_list else []
    return bool(rows) and 2 * sum(map(is_row, rows)) >= len(rows)
