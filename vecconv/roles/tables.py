"""The only search for a table in a nested value, and the choice among several."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from itertools import chain, islice

from vecconv.cells.keys import id_in
from vecconv.core.errors import listed, show
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.roles import names
from vecconv.roles.asked import field_named
from vecconv.roles.fields import Field, Kind
from vecconv.roles.names import VectorName
from vecconv.roles.nodes import FEW, Form, Member, Node, Path, dotted
from vecconv.roles.vector import NUMBERED, choose_vector

BY_ROWS = "save it by rows, as with pandas' to_json(orient='split')"
POOL = (
    "it holds many matrices, as with a vector per token or per residue, or with batches. A table "
    "has one vector for each key, so pool each matrix first, as by its mean, or join the batches"
)
_DEEPEST_TABLE, _DEEPEST_FIELD, _MANY_MATRICES = 64, 8, 10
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
            return _vector_fields([self.node] if self.shape is Shape.RECORD else self.node.children)
        if self.shape is not Shape.COLUMNS:
            return [()]
        columns = self.node.parts
        lists = [at for name, column in columns for at in _vector_fields(column.children, (name,))]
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


def find_tables(root: Node, asked: str | None, second: Node | None = None) -> list[FoundTable]:
    """The tables to choose from; none if `root` is one record. `second` is the value after it."""
    search = _TableSearch(root, second, asked)
    search.gather((), root)
    return search.likely() if asked is None else search.as_asked(asked)


def choose_table(tables: Sequence[FoundTable], asked: str | None, notes: Notes) -> FoundTable:
    if asked is not None and not any(_is_meant(t, asked) or _ends_in(t, asked) for t in tables):
        for table in filter(lambda table: _is_entry(table, asked), tables):
            name = dotted(table.vectors[0]) or table.name
            remedy = f"with --vector {name}" if name else "by leaving --vector out"
            raise notes.error(
                f"{show(asked, 100)} is one row of {table.shape.value}; read them all {remedy}"
            )
        if len(tables) > 1:
            raise _not_found(asked, [table.name for table in tables], notes)
    if exact := [table for table in tables if table.name == asked]:
        return exact[0]
    # Wider integers may be token ids, which must not stand in for vectors that the file lacks.
    first = tables[0].node
    is_wide = first.item_kind is Kind.INTEGER and not first.type_name.endswith("int8")
    if len(tables) == 1 and (asked or not (is_wide and tables[0].path)):
        return tables[0]
    matrices = [t.node for t in tables if t.node.shape and not names.is_weights(t.path)]
    is_alike = len({t.path[-1:] for t in tables}) == 1 < len(tables) and not tables[0].is_named
    is_many = is_alike or len(tables) >= _MANY_MATRICES
    if is_many and len(matrices) == len(tables) and len({node.width for node in matrices}) == 1:
        raise notes.error(
            f"{POOL}; --vector NAME reads one of {listed((t.name for t in tables), 3)}"
        )
    if sum(names.is_weights(t.path) for t in tables) > 1 and not any(t.is_named for t in tables):
        offered = listed((table.name for table in tables), 30)
        raise notes.error(f"it holds a model's layers: {offered}; choose with --vector NAME")
    places = {(*table.path, *inner): table for table in tables for inner in table.vectors or [()]}
    kinds = {
        at: Kind.FLOATS if _has_fractions(table, at) else Kind.INTEGERS
        for at, table in places.items()
    }
    return places[()] if () in places else places[choose_path(kinds, None, notes)]


def choose_path(kinds: Mapping[Path, Kind], asked: str | None, notes: Notes) -> Path:
    """Which of several matrices is meant, by what each holds and what it is called."""
    fields = [Field(path, kind, lambda _: ()) for path, kind in kinds.items()]
    if asked is None:
        return choose_vector(fields, ReadOptions(), notes)[0][0].path
    if (found := field_named(fields, asked)) is None:
        raise _not_found(asked, [each.name for each in fields], notes)
    return found.path


def choose_matrix(candidates: Sequence[str], asked: str | None, notes: Notes) -> str:
    return choose_path({(name,): Kind.FLOATS for name in candidates}, asked, notes)[0]


def _not_found(asked: str, offered: list[str], notes: Notes) -> Exception:
    return notes.error(
        f"has no field {show(asked)} that can hold vectors; those that can: {listed(offered, 30)}"
    )


def _has_fractions(table: FoundTable, path: Path) -> bool:
    """Unless it is seen to have only integers."""
    return len(path) > len(table.path) or table.shape is Shape.PACKED or table.node.has_fractions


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
        parts = node.parts if len(path) < _DEEPEST_TABLE and not node.is_vector() else ()
        for name, child in parts:
            self.gather((*path, name), child)
        if not parts or (node.is_list and len(self.tables) == tables):
            self.others[others:] = [(path, node)]
            if node.is_list and any(child.is_object for child in node.children):
                self.tables.append(FoundTable(Shape.RECORDS, path, node))

    def as_asked(self, asked: str) -> list[FoundTable]:
        if meant := [table for table in self.tables if _is_meant(table, asked)]:
            return [table for table in meant if _lies_in(asked, table.path)] or meant
        if any(_lies_in(asked, path) for path, _ in self.others if path):
            return []
        tables = [table for table in self.tables if table.vectors] or self.tables
        if meant := [table for table in tables if _ends_in(table, asked)]:
            return meant
        entry = next((table for table in tables if _is_entry(table, asked)), None)
        return [] if entry and not self._is_sure(entry) else tables

    def likely(self) -> list[FoundTable]:
        """The vector of one record competes with the tables in its other fields."""
        found = [table for table in self.tables if table.vectors]
        lists = [table for table in found if table.shape is Shape.RECORDS]
        tables = [table for table in found if table.shape is not Shape.RECORDS]
        rivals = [
            (at, node)
            for at, node in self.others
            if at and node.is_vector(at) and not (_is_never(at) or names.is_header(at[-1]))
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
        if any(names.is_vectors(at) and not _is_never(at) for at in unread):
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
        if node.form is Form.FRAME or (is_alone and (value_columns(node) or _are_columns(node))):
            return Shape.COLUMNS
        is_meant = self.asked == dotted(path) if self.asked else not path or names.is_vectors(path)
        if is_meant and self.second is None and _has_groups(node) and not self._is_one_item(path):
            return Shape.GROUPS_BY_ID
        if shape := _shape_by_id(node, path):
            return shape if self._names_are_ids(FoundTable(shape, path, node)) else None
        if _has_rows(node, path) and self._lists_are_rows(path, node):
            return Shape.LISTS
        if node.is_list and _vector_fields(node.children):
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
        if not path or (_is_never(path) and not is_asked):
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


def _is_never(path: Path) -> bool:
    return names.vector_name(path) is VectorName.AGAINST


def _labels_rows(node: Node, table: FoundTable) -> bool:
    """A list of fractions is as likely to be the vector of a record, unless ids say otherwise."""
    return node.is_numbers and node.count == table.rows and not node.has_fractions


def _has_rows(node: Node, path: Path) -> bool:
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
            is_unlikely = _is_never(inner) or (has_matrix and not names.is_vectors(inner))
            found += [] if is_unlikely else [inner]
        elif deeper := _vectors_in(child, inner):
            found += deeper
        elif child.is_object and names.is_one_vector(inner):
            found.append(inner)
    return found


def _vector_fields(cells: Sequence[Node], path: Path = ()) -> list[Path]:
    """Of records, or of the cells of the column at `path`. The commonest first."""
    found = ([path] if path and cell.is_vector(path) else _vectors_in(cell, path) for cell in cells)
    return [at for at, _ in Counter(chain.from_iterable(found)).most_common()]


def _shape_by_id(node: Node, path: Path) -> Shape | None:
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
    if not (fields := _vector_fields(entries)):
        return None
    model = next(entry for entry in entries if entry.at(fields[0]))
    similar = [entry for entry in entries if _is_like(entry, model, fields[0])]
    if 4 * len(similar) < 3 * len(entries):
        return None
    # Tables side by side, a column each, have more names inside than outside.
    inner = similar[0]
    if node.count < FEW and len(path) < _DEEPEST_TABLE and _shape_by_id(inner, (*path, "-")):
        if any(map(names.is_field_name, node.names)) or all(map(names.is_generated, inner.names)):
            return None
        is_larger = inner.count > node.count or node.count == 1
        if is_larger and inner.count > 1 and not all(map(names.is_generated, node.names)):
            return None
    return Shape.RECORDS_BY_ID


def _has_groups(node: Node) -> bool:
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


def _are_columns(node: Node) -> bool:
    """Lists of one length: some of scalars, and one of objects that hold the vectors."""
    columns = node.children if node.is_object and node.count < FEW else ()
    if not all(c.is_list and c.count == columns[0].count and not c.is_matrix for c in columns):
        return False
    has_scalars = any(cell.is_scalar for column in columns for cell in column.children)
    return has_scalars and sum(bool(_vector_fields(column.children)) for column in columns) == 1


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


def _lies_in(asked: str, path: Path) -> bool:
    """Either is a part of the other."""
    one, other = asked.lower().replace("[", ".") + ".", dotted(path).lower() + "."
    return one.startswith(other) or other.startswith(one)


def _is_entry(table: FoundTable, asked: str) -> bool:
    return table.is_by_id and any(_lies_in(asked, (*table.path, n)) for n in table.node.names)


def _is_meant(table: FoundTable, asked: str) -> bool:
    if f"{table.name}.".lower().startswith(f"{asked}.".lower()):
        return True
    if table.shape is Shape.RECORDS_BY_ID:
        inner = table.inner_name(asked) or ""
        return any(_lies_in(inner, (name,)) for c in table.node.children for name in c.names)
    return not table.is_by_id and (not table.path or _lies_in(asked, table.path))


def _ends_in(table: FoundTable, asked: str) -> bool:
    inner = [*table.vectors, *((name,) for name in table.node.names if not table.is_by_id)]
    return any(f".{dotted((*table.path, *at))}".endswith(f".{asked}") for at in inner)
