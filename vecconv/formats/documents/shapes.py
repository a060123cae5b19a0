"""The shapes that a table has in a document."""

import re
from collections import Counter
from dataclasses import dataclass
from enum import Enum

from vecconv.formats.documents.names import (
    is_field_name,
    is_made_up,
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
    if node.is_list and 2 * sum(child.is_number for child in node.children) > len(node.children):
        return True  # a null among them makes it a bad row, not something else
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


def row_list(root: Node, matrix: Path) -> tuple[Path, Node] | None:
    """The list that says how many rows a packed matrix has."""
    lists = [(at, node) for at, node in beside(root, matrix) if node.is_list and node.count]
    ids = [each for each in lists if says_id(each[0][-1])]
    records = [each for each in lists if each[1].children and each[1].children[0].is_object]
    return next(iter(ids + records + [each for each in lists if says_text(each[0][-1])]), None)
