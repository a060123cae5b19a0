"""The only search for a table in a nested value."""

from dataclasses import dataclass, field

from vecconv.roles import names
from vecconv.roles.fields import Kind
from vecconv.roles.names import VectorName
from vecconv.roles.nodes import FEW, Form, Member, Node, Path, dotted
from vecconv.roles.tables import (
    DEEPEST_TABLE,
    FoundTable,
    Shape,
    are_columns,
    has_groups,
    has_rows,
    is_keyed_alike,
    is_never,
    repeated_id,
    row_list,
    shape_by_id,
    value_columns,
    vector_fields,
)


def find_tables(root: Node, asked: str | None, second: Node | None = None) -> list[FoundTable]:
    """The tables to choose from; none if `root` is one record. `second` is the value after it."""
    search = _TableSearch(root, second, asked)
    search.gather((), root)
    return search.likely() if asked is None else search.as_asked(asked)


@dataclass
class _TableSearch:
    root: Node
    second: Node | None
    asked: str | None
    tables: list[FoundTable] = field(default_factory=list)
    others: list[Member] = field(default_factory=list)
    """What lies outside them."""

    def gather(self, path: Path, node: Node) -> None:
        if shape := self._shape(path, node):
            self.tables.append(FoundTable(shape, path, node))
            return
        tables, others = len(self.tables), len(self.others)
        parts = node.parts if len(path) < DEEPEST_TABLE and not node.is_vector() else ()
        for name, child in parts:
            self.gather((*path, name), child)
        if not parts or (node.is_list and len(self.tables) == tables):
            self.others[others:] = [(path, node)]
            if node.is_list and any(child.is_object for child in node.children):
                self.tables.append(FoundTable(Shape.RECORDS, path, node))

    def as_asked(self, asked: str) -> list[FoundTable]:
        if meant := [table for table in self.tables if is_meant(table, asked)]:
            return [table for table in meant if _lies_in(asked, table.path)] or meant
        if any(_lies_in(asked, path) for path, _ in self.others if path):
            return []
        tables = [table for table in self.tables if table.vectors] or self.tables
        if meant := [table for table in tables if ends_in(table, asked)]:
            return meant
        entry = next((table for table in tables if is_entry(table, asked)), None)
        return [] if entry and not self._is_sure(entry) else tables

    def likely(self) -> list[FoundTable]:
        """The vector of one record competes with the tables in its other fields."""
        found = [table for table in self.tables if table.vectors]
        lists = [table for table in found if table.shape is Shape.RECORDS]
        tables = [table for table in found if table.shape is not Shape.RECORDS]
        rivals = [
            (at, node)
            for at, node in self.others
            if at and node.is_vector(at) and not (is_never(at) or names.is_header(at[-1]))
        ]
        if packed := [table for table in tables if table.shape is Shape.PACKED]:
            return [] if rivals else packed
        firm = [table for table in tables if self._is_firm(table)]
        best = max((names.vector_name(table.path) for table in firm), default=None)
        for at, _ in rivals:
            rank = names.vector_name(at)
            # Beside a sure table, `mean_vector` is no more than a fact about it.
            least = VectorName.LIKE if best is VectorName.AGAINST else VectorName.SHORT
            is_named = names.is_vectors(at) if best is None else rank >= least
            if is_named and (best is None or rank > best):
                return [table for table in lists if table.is_named and self.root.is_streamed]
        if named := [table for table in lists if table.is_named]:
            return named + [table for table in firm if table.is_named and table.node.shape]
        if named := [table for table in tables if table.is_named]:
            return named
        unread = (at for at, node in self.others if at and not (firm and node.is_vector()))
        if any(names.is_vectors(at) and not is_never(at) for at in unread):
            return lists  # nothing stands in for vectors that cannot be read
        if firm:
            return found
        labelled = [t for t in tables if all(_labels_rows(node, t) for _, node in rivals)]
        return lists or labelled or ([] if rivals else self.tables)

    def _is_firm(self, table: FoundTable) -> bool:
        """It is too much of a table to be a field of one record."""
        node = table.node
        if node.shape or node.form is Form.FRAME:
            return True
        is_long = table.rows >= FEW or any(child.shape for child in node.children)
        is_long = is_long or (table.rows > 1 and self._is_labelled(table.path, node))
        return is_long and self.second is None and not self._is_one_item(table.path)

    def _is_labelled(self, path: Path, node: Node) -> bool:
        return any(
            other.is_list
            and other.count == node.count
            and (names.is_id(at[-1]) or _names_rows(at[-1]) or at[-1].isdigit())
            for at, other in self.root.beside(path)
        )

    def _shape(self, path: Path, node: Node) -> Shape | None:
        if node.shape is not None:
            is_table = len(node.shape) > 1 and node.item_kind is not Kind.TEXT
            return Shape.LISTS if is_table else None
        is_alone = not path and self.second is None
        if node.form is Form.FRAME or (is_alone and (value_columns(node) or are_columns(node))):
            return Shape.COLUMNS
        is_sought = self.asked == dotted(path) if self.asked else not path or names.is_vectors(path)
        if is_sought and self.second is None and has_groups(node) and not self._is_one_item(path):
            return Shape.GROUPS_BY_ID
        if shape := shape_by_id(node, path):
            return shape if self._names_are_ids(FoundTable(shape, path, node)) else None
        if has_rows(node, path) and self._lists_are_rows(path, node):
            return Shape.LISTS
        if node.is_list and vector_fields(node.children):
            is_tuple = any(c.is_matrix or c.form is Form.FRAME for _, c in node.parts)
            return None if is_tuple else Shape.RECORDS
        is_packed = node.form is Form.TEXT and node.is_vector(path)
        is_packed = is_packed and not (names.is_one_vector(path) or self._is_one_item(path))
        return Shape.PACKED if is_packed and row_list(self.root.beside(path)) else None

    def _is_sure(self, table: FoundTable) -> bool:
        """The names of an object are ids beyond doubt."""
        node = table.node
        if node.count >= FEW or repeated_id(node):
            return True
        has_twin = any(is_keyed_alike(node, other) for _, other in self.root.beside(table.path))
        return has_twin and not self._is_one_item(table.path)

    def _names_are_ids(self, table: FoundTable) -> bool:
        node, path = table.node, table.path
        again = self.second and self.second.at(path)
        are_generated = all(map(names.is_generated, node.names))
        recur = again and 2 * len(set(again.names) & set(node.names)) >= len(node.names)
        if recur and not repeated_id(node) and not are_generated:
            return False
        if self._is_sure(table) or (self.asked == table.name and node.count > 1):
            return True
        scalars = list(map(names.plain, self._scalars_beside(path)))
        says_many = names.is_vectors(path) and not names.is_one_vector(path)
        texts = set(filter(names.is_row_text, scalars))
        if texts and (again or node.count == 1 or not texts <= {"name", "title"}):
            return False
        has_id = any(names.is_row_id(name) and not child.count for name, child in node.members)
        if has_id or self._is_one_item(path) or ("label" in scalars and not says_many):
            return False
        if are_generated or says_many:
            return True
        if not table.name and not again and all(child.is_vector() for child in node.children):
            return True
        if node.count == 1:
            return bool(again and not path and table.shape is Shape.RECORDS_BY_ID)
        widths = {child.width for child in node.children if child.is_vector() or child.is_numbered}
        return len(widths) < node.count

    def _lists_are_rows(self, path: Path, node: Node) -> bool:
        is_asked = self.asked == dotted(path)
        if not path or (is_never(path) and not is_asked):
            return not path
        has_id, is_alone = self._is_one_item(path), self.second is None
        sizes = {other.is_list and other.count for _, other in self.root.beside(path)}
        is_labelled = self._is_labelled(path, node) or (is_alone and sizes == {node.count})
        if names.is_one_vector(path):  # if it has several rows, they may be those of its tokens
            return not has_id and (is_labelled or (is_alone and node.count > 1))
        if is_labelled or node.count > 1:
            return is_asked or names.is_vectors(path) or (not has_id and (is_labelled or is_alone))
        return names.is_vectors(path) and not any(map(_names_rows, self._scalars_beside(path)))

    def _is_one_item(self, path: Path) -> bool:
        """An object around the path has an id of its own."""
        return any(map(names.is_row_id, self._scalars_beside(path)))

    def _scalars_beside(self, path: Path) -> list[str]:
        others = self.root.beside(path)
        return [at[-1] for at, other in others if other.is_scalar or "$oid" in other.names[:1]]


def _names_rows(name: str) -> bool:
    return names.is_row_id(name) or names.is_row_text(name)


def _labels_rows(node: Node, table: FoundTable) -> bool:
    """A list of fractions is as likely to be the vector of a record, unless ids say otherwise."""
    return node.is_numbers and node.count == table.rows and not node.has_fractions


def _lies_in(asked: str, path: Path) -> bool:
    """Either is a part of the other."""
    one, other = asked.lower().replace("[", ".") + ".", dotted(path).lower() + "."
    return one.startswith(other) or other.startswith(one)


def is_entry(table: FoundTable, asked: str) -> bool:
    return table.is_by_id and any(_lies_in(asked, (*table.path, n)) for n in table.node.names)


def is_meant(table: FoundTable, asked: str) -> bool:
    if f"{table.name}.".lower().startswith(f"{asked}.".lower()):
        return True
    if table.shape is Shape.RECORDS_BY_ID:
        inner = table.inner_name(asked) or ""
        return any(_lies_in(inner, (name,)) for c in table.node.children for name in c.names)
    return not table.is_by_id and (not table.path or _lies_in(asked, table.path))


def ends_in(table: FoundTable, asked: str) -> bool:
    inner = [*table.vectors, *((name,) for name in table.node.names if not table.is_by_id)]
    return any(f".{dotted((*table.path, *at))}".endswith(f".{asked}") for at in inner)
