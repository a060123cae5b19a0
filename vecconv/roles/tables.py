"""The shapes that a table in a nested value can have, and how each is recognized."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from itertools import chain, islice

from vecconv.cells.keys import id_in
from vecconv.roles import names
from vecconv.roles.names import VectorName
from vecconv.roles.nodes import FEW, Form, Member, Node, Path, dotted
from vecconv.roles.vector_candidates import NUMBERED

BY_ROWS = "save it by rows, as with pandas' to_json(orient='split')"
DEEPEST_TABLE, _DEEPEST_FIELD = 64, 8
_SPLITS = frozenset({"train", "test", "queries", "documents", "corpus", "data", "x"})
_USUAL_COLUMN = re.compile(r"(?:[a-z]{0,2}|dim|col|(?:emb|vec|feat)[a-z]*)[_ ]?\d*", re.IGNORECASE)


class Shape(Enum):
    VECTORS_BY_ID = "an object of id to vector"
    GROUPS_BY_ID = "an object of id to several vectors"
    RECORDS_BY_ID = "an object of id to record"
    LISTS = "a list of lists"
    PACKED = "one base64 matrix"
    RECORDS = "a list of records"
    COLUMNS = "a list for each column"
    RECORD = "one record"


@dataclass(frozen=True)
class FoundTable:
    shape: Shape
    path: Path
    node: Node

    @property
    def name(self) -> str:
        return dotted(self.path)

    @property
    def is_by_id(self) -> bool:
        return self.shape in (Shape.VECTORS_BY_ID, Shape.GROUPS_BY_ID, Shape.RECORDS_BY_ID)

    @property
    def has_records(self) -> bool:
        return self.shape in (Shape.RECORDS, Shape.RECORDS_BY_ID, Shape.RECORD)

    @property
    def rows(self) -> int:
        if self.shape is Shape.COLUMNS and self.node.is_object:
            return self.node.children[0].count
        return 1 if self.shape is Shape.RECORD else self.node.count

    @cached_property
    def vectors(self) -> list[Path]:
        """Where in a row its vector may be."""
        if self.has_records:
            return vector_fields([self.node] if self.shape is Shape.RECORD else self.node.children)
        if self.shape is not Shape.COLUMNS:
            return [()]
        columns = self.node.parts
        lists = [at for name, column in columns for at in vector_fields(column.children, (name,))]
        values = sum(c.is_numbers and bool(NUMBERED.fullmatch(n)) for n, c in columns)
        return lists or [()] * (self.node.is_object or 2 * values > len(columns) > 1)

    @property
    def is_named(self) -> bool:
        """As vectors are."""
        return any(map(names.is_vectors, [self.path, *self.vectors]))

    def inner_name(self, asked: str | None) -> str | None:
        """A path within a row, which may be given with or without the table's own."""
        if asked is None or f".{asked}.".lower() in f".{self.name}.".lower():
            is_field = self.has_records and any(dotted(at) == asked for at in self.vectors)
            return asked if is_field else None
        return asked.removeprefix(f"{self.name}.").removeprefix("*.")


def is_never(path: Path) -> bool:
    return names.vector_name(path) is VectorName.AGAINST


def has_rows(node: Node, path: Path) -> bool:
    def is_row(row: Node) -> bool:
        cells = row.children if row.is_list else ()
        numbers = sum(cell.form is Form.NUMBER for cell in cells)
        return row.is_vector(path) or numbers > 1 or any(cell.is_vector() for cell in cells)

    rows = [child for child in node.children if not child.is_null] if node.is_list else []
    if not rows or (found := sum(map(is_row, rows))) * 2 < len(rows):
        return False
    # A tuple, such as that of the keys and the matrix, is taken apart instead.
    return not node.parts or (3 * found >= 2 * len(rows) and not any(r.is_matrix for r in rows))


def _vectors_in(record: Node, path: Path = ()) -> list[Path]:
    members = record.members if record.is_object and len(path) < _DEEPEST_FIELD else []
    # Beside an array of vectors, as a layer's bias is, a vector needs a name that says so.
    has_matrix = any(child.shape and child.is_matrix for _, child in members)
    found = []
    for name, child in members:
        inner = (*path, name)
        if child.is_vector(inner):
            is_unlikely = is_never(inner) or (has_matrix and not names.is_vectors(inner))
            found += [] if is_unlikely else [inner]
        elif deeper := _vectors_in(child, inner):
            found += deeper
        elif child.is_object and names.is_one_vector(inner):
            found.append(inner)
    return found


def vector_fields(cells: Sequence[Node], path: Path = ()) -> list[Path]:
    """Of records, or of the cells of the column at `path`. The commonest first."""
    found = ([path] if path and cell.is_vector(path) else _vectors_in(cell, path) for cell in cells)
    return [at for at, _ in Counter(chain.from_iterable(found)).most_common()]


def shape_by_id(node: Node, path: Path) -> Shape | None:
    """What an object is if its names are ids. Its entries must be alike, but for a few."""
    entries = [child for child in node.children if not child.is_null] if node.is_object else []
    if not entries or any(entry.shape and entry.is_matrix for entry in entries):
        return None
    if node.count < FEW and 2 * sum(map(names.is_field_name, node.names)) >= node.count:
        # Yet words such as `vector` may be among the keys of a whole file.
        kinds = {(e.width, e.item_kind) if e.is_vector() else None for e in node.children}
        if dotted(path) or node.count < 2 or len(kinds) > 1 or None in kinds:
            return None
    if 4 * sum(entry.is_vector(path) for entry in entries) >= 3 * len(entries):
        return Shape.VECTORS_BY_ID
    if all(entry.is_numbered for entry in entries) and "id" not in node.names:
        return Shape.VECTORS_BY_ID
    if not (fields := vector_fields(entries)):
        return None
    model = next(entry for entry in entries if entry.at(fields[0]))
    similar = [entry for entry in entries if _is_like(entry, model, fields[0])]
    if 4 * len(similar) < 3 * len(entries):
        return None
    # Tables side by side, a column each, have more names inside than outside.
    inner = similar[0]
    if node.count < FEW and len(path) < DEEPEST_TABLE and shape_by_id(inner, (*path, "-")):
        if any(map(names.is_field_name, node.names)) or all(map(names.is_generated, inner.names)):
            return None
        is_larger = inner.count > node.count or node.count == 1
        if is_larger and inner.count > 1 and not all(map(names.is_generated, node.names)):
            return None
    return Shape.RECORDS_BY_ID


def has_groups(node: Node) -> bool:
    """A list of vectors for each name. An array of two axes is more likely one for each token."""
    groups = node.children if node.is_object and node.count > 1 else ()
    if not any(g.is_matrix for g in groups) or not all(g.is_list and not g.shape for g in groups):
        return False
    if node.count < FEW and any(names.is_field_name(n) or n.lower() in _SPLITS for n in node.names):
        return False
    rows = [row for group in groups for row in group.children]
    return all(row.is_vector() for row in rows) and len({row.width for row in rows}) == 1


def _is_like(record: Node, model: Node, vector: Path) -> bool:
    if (value := record.at(vector)) is None:  # only a name shows that its fields are a record's
        shared = len(set(record.names) & set(model.names))
        return names.is_vectors(vector) and 2 * shared >= model.count
    return value.is_null or value.is_list or vector in _vectors_in(record)


def value_columns(node: Node) -> list[str]:
    """The members that each have one value of every vector, as in a frame saved by columns."""
    members = [(name, child) for name, child in node.members if child.count]
    if not node.is_object or len(members) < len(node.children) - 1:  # the last may be cut short
        return []
    if len({child.count for _, child in members[: max(2, len(members) - 1)]}) != 1:
        return []
    numbers = {name: c for name, c in members if c.is_numbers or c.has_only_numbers}
    others = [child for name, child in members if name not in numbers]
    if any(child.is_matrix or any(cell.count for cell in child.children) for child in others):
        return []
    found = [name for name in numbers if not names.is_label(name) and not names.is_word(name)]
    if not set(found) <= set("xyz"):
        series: defaultdict[str, dict[int, str]] = defaultdict(dict)
        for parts in filter(None, map(NUMBERED.fullmatch, found)):
            series[parts[1]][int(parts[3])] = parts[0]
        longest = max(series.values(), key=len, default={})
        is_whole = longest and max(longest) - min(longest) == len(longest) - 1
        found = list(longest.values()) if is_whole and 2 * len(longest) >= len(found) else []
    if len(found) < 2:
        return []
    has_ids = any(child.is_list for child in others) or any(
        (names.is_row_id(name) or names.is_id(name)) and not child.has_fractions
        for name, child in members
    )
    # Without ids, lists under numbered names are as likely to be the vectors of numbered keys.
    if (first := numbers[found[0]]).is_list:
        return found if has_ids and first.has_fractions else []
    return found if has_ids or _USUAL_COLUMN.fullmatch(found[0]) else []


def are_columns(node: Node) -> bool:
    """Lists of one length: some of scalars, and one of objects that hold the vectors."""
    columns = node.children if node.is_object and node.count < FEW else ()
    if not all(c.is_list and c.count == columns[0].count and not c.is_matrix for c in columns):
        return False
    has_scalars = any(cell.is_scalar for column in columns for cell in column.children)
    return has_scalars and sum(bool(vector_fields(column.children)) for column in columns) == 1


def grouped_alike(table: Node, others: Sequence[Member]) -> list[Member]:
    """If the rows come in groups, such as one for each query: the lists that are grouped alike."""
    groups = [child for child in table.children if child.count] if table.is_list else []
    if not groups or not all(
        len(g.shape or ()) == 2 or (g.children and g.children[0].is_numbers) for g in groups
    ):
        return []
    sizes = [group.count for group in table.children]
    alike = [
        (path, node)
        for path, node in others
        if node.is_list and node.count == table.count and node.children
        if all(child.is_list for child in node.children)
    ]
    return alike if any([c.count for c in node.children] == sizes for _, node in alike) else []


def whole_table(root: Node) -> FoundTable:
    """Where `find_tables` has found none."""
    counts = {child.count if child.is_list else 0 for child in root.children}
    has_columns = root.is_object and root.count > 1 and len(counts) == 1 and 0 not in counts
    has_columns = has_columns and not all(child.is_vector() for child in root.children)
    table = FoundTable(Shape.RECORD, (), root)
    is_record = not has_columns or any(map(names.is_one_vector, table.vectors))
    return table if is_record else replace(table, shape=Shape.COLUMNS)


def is_keyed_alike(table: Node, other: Node) -> bool:
    if not (table.is_object and other.is_object and other.names):
        return False
    shared = len(set(table.names) & set(other.names))
    is_unseen = table.count > len(table.names) and other.count > len(other.names)
    return is_unseen or 2 * shared >= min(len(other.names), len(table.names))


def repeated_id(records: Node) -> str | None:
    """The field in which each of the first records repeats the name that it stands under."""
    entries = [(name, child) for name, child in records.members if child.is_object]
    for own in filter(names.is_row_id, entries[0][1].names if entries else ()):
        ids = ((name, child.at((own,))) for name, child in islice(entries, FEW))
        if all(cell and cell.is_scalar and str(id_in(cell.value())) == name for name, cell in ids):
            return own
    return None


def row_list(others: Sequence[Member]) -> Member | None:
    """The list that says how many rows a packed matrix has."""
    lists = [(at, node) for at, node in others if node.is_list and node.count]
    ids = [each for each in lists if names.is_row_id(each[0][-1])]
    records = [each for each in lists if each[1].children and each[1].children[0].is_object]
    texts = [each for each in lists if names.is_row_text(each[0][-1])]
    return next(iter(ids + records + texts), None)
