"""The rows of a table as the text of records. No number is converted on the way."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any, cast

from vecconv.core.batch import VECTOR_NAME
from vecconv.core.errors import counted, show
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.formats.documents.entries import ByName, items_of, split_row
from vecconv.formats.documents.outline import Outline
from vecconv.formats.documents.packed import packed_rows
from vecconv.formats.documents.text import Broken, Entries, JsonText, name_of, quoted, split_member
from vecconv.roles.beside import Link, Neighbour, Surroundings
from vecconv.roles.nodes import Form, Path
from vecconv.roles.table_fields import SHARED_KEY, TableFields, header_names, header_of
from vecconv.roles.tables import BY_ROWS, FoundTable, Shape, grouped_alike, row_list

Members = list[tuple[Path, Outline]]


@dataclass(frozen=True)
class Block:
    """A table with the fields beside it, in one document or in one group of its rows."""

    table: FoundTable
    rows: int
    """Not all of them, if the table is the whole document and was left open."""
    others: Members


def blocks_of(text: JsonText, root: Outline, like: FoundTable) -> Iterator[Block]:
    """The document's rows, where the first document has them."""
    node = root.at(like.path)
    if node is None or node.form is not like.node.form:
        where = f" in {show(like.name)}" if like.path else ""
        problem = f"expected {like.shape.value}{where}, as in the first document"
        raise Broken(f"{problem}, found {show((node or root).head, 100)}", root.start)
    table, others = replace(like, node=node), root.beside(like.path)
    parents = (root.at(like.path[:depth]) for depth in range(len(like.path)))
    if any(parent and not parent.parts for parent in parents):
        raise Broken(f"there are too many fields beside {show(like.name)}", root.start)
    if table.shape is Shape.PACKED:
        listed = row_list(others)
        yield Block(table, listed[1].count if listed else 0, others)
    elif grouped := grouped_alike(node, others):
        rest = [member for member in others if member not in grouped]
        columns = zip(*(items_of(text, cast(Outline, each)) for _, each in grouped), strict=True)
        for group, cells in zip(items_of(text, node), columns, strict=True):
            if not group.is_list:
                raise Broken(f"expected a list of vectors, found {show(group.head)}", group.start)
            members = [(path, cell) for (path, _), cell in zip(grouped, cells, strict=True)]
            yield Block(replace(table, node=group), group.count, members + rest)
    else:
        yield Block(table, table.rows, others)


class TableRewriter:
    """The fields and their roles are those of the `first` block."""

    def __init__(self, text: JsonText, first: Block, options: ReadOptions, notes: Notes) -> None:
        self._text, self._table, self._notes = text, first.table, notes
        self._fields = TableFields(first.table, first.rows, first.others, options, notes)
        self.roles = roles = self._fields.roles
        self.key = roles.key.name if roles.key else ""
        self._options = replace(options, key=self.key)
        self._names = self._fields.cell_names
        if first.table.shape is Shape.COLUMNS:
            self._names = list(first.table.node.names)
        places = {name: place for place, name in enumerate(self._names)}
        self._values = [
            places.pop(field.name) for field in roles.vector if roles.is_wide and places
        ]
        self._others = {quoted(name): place for name, place in places.items()}
        self._is_whole = not places and self._values == sorted(self._values)
        self.vector = first.table.name or VECTOR_NAME
        if self._values:
            self.vector += "_" * (self.vector in places)
        elif roles.vector:
            self.vector = ",".join(field.name for field in roles.vector)

    def records(self, root: Outline) -> Iterator[bytes]:
        """Those of one document. If it was left open, its end is then set."""
        for block in blocks_of(self._text, root, self._table):
            table, others = block.table, block.others
            if header := header_of(table, others):
                if header_names(header[1]) != self._names:
                    problem = "the columns are not those of the first document"
                    raise Broken(problem, cast(Outline, header[1]).start)
                others = [member for member in others if member is not header]
            around = Surroundings(table, block.rows, others, self._options, self._notes)
            found = around.neighbours(self._fields.taken)
            shared = self._shared([n for n in found if n.link is Link.SHARED], block.rows)
            found = [each for each in found if each.link is not Link.SHARED]
            entries = Entries(self._text, cast(Outline, table.node).start)
            rows = (self._by_id if table.is_by_id else self._listed)(block, entries, found)
            for row, same in zip(rows, shared, strict=False):
                row.append(same)
                yield b"".join((b"{", b",".join(filter(None, row)), b"}"))
            root.end = root.end or entries.end

    def _shared(self, shared: list[Neighbour], rows: int) -> Iterator[bytes]:
        """For each row, the members that speak of the whole document."""
        values = {each.name: cast(Outline, each.node) for each in shared}
        key = values.pop(self.key) if self.key in values and rows > 1 else None
        members = [b"%b:%b" % (quoted(name), node.text) for name, node in values.items()]
        if key is None:
            return repeat(b",".join(members))
        keys = numbered_keys(key, rows, self._notes)
        return (b",".join([*members, b"%b:%b" % (quoted(self.key), value)]) for value in keys)

    def _listed(
        self, block: Block, entries: Entries, found: list[Neighbour]
    ) -> Iterator[list[bytes]]:
        text, table, vector = self._text, block.table, quoted(self.vector)
        rows: Iterator[bytes] = (row for _, row in entries)
        if table.shape is Shape.PACKED:
            rows = packed_rows(text, table, block.others)
        if table.shape is Shape.COLUMNS:
            if not (whole := cast(Outline, table.node)).end:
                raise Broken(f"there are too many columns; {BY_ROWS}", whole.start)
            lists = (Entries(text, cast(Outline, each).start) for each in table.node.children)
            rows = (b"[%b]" % b",".join([c for _, c in row]) for row in zip(*lists, strict=True))
        own = (self._of_cells(r, vector) if self._names else b"%b:%b" % (vector, r) for r in rows)
        columns = [self._members(each, block) for each in found]
        return map(list, zip(*columns, own, strict=True))

    def _members(self, beside: Neighbour, block: Block) -> Iterator[bytes]:
        label = quoted(beside.name) + b":"
        entries = Entries(self._text, cast(Outline, beside.node).start)
        if beside.link is Link.RECORDS:
            return (_inside(at, record) for at, record in entries)
        if beside.link is Link.IN_ORDER:
            return (label + cell for _, cell in entries)
        cells: Iterator[Any] = beside.cells(block.table.node, block.rows)
        return (label + json.dumps(cell).encode() for cell in cells)

    def _of_cells(self, row: bytes, vector: bytes) -> bytes:
        """A row of another length is left for the reader to refuse."""
        if self._is_whole:
            return b"%b:%b" % (vector, row)
        cells = split_row(row) if row.startswith(b"[") else []
        if len(cells) != len(self._names):
            found = f"a row of {counted(len(cells), 'cell')}, not {len(self._names):,}"
            return b"%b:%b" % (vector, quoted(found))
        members = [b"%b:%b" % (name, cells[place]) for name, place in self._others.items()]
        if self._values:
            members.append(b"%b:[%b]" % (vector, b",".join([cells[n] for n in self._values])))
        return b",".join(members)

    def _by_id(
        self, block: Block, entries: Entries, found: list[Neighbour]
    ) -> Iterator[list[bytes]]:
        labels, has_records = self._fields.labels, block.table.has_records
        field, vector = quoted(labels.name) if labels else None, quoted(self.vector) + b":"
        columns = {each.name: ByName(self._text, cast(Outline, each.node)) for each in found}
        named = [(quoted(name) + b":", column) for name, column in columns.items()]
        are_groups = block.table.shape is Shape.GROUPS_BY_ID
        for at, member in entries:
            name, value = split_member(at, member)
            if not has_records:
                own = vector + value
            else:  # anything but a record is left without a vector, and so is a bad row
                own = _inside(at, value) if value.startswith(b"{") else b""
            if not field and own and value.find(name[1:-1]) < 0:
                what = "names left out, as their records have another id"
                self._notes.tally(what, show(name_of(name, at)))
            first = b"%b:%b" % (field or quoted(self.key), name) if field or not own else b""
            row = [first, own]
            for label, column in named:
                row.append(label + column.take(name, at))
            if are_groups and value.startswith(b"["):
                for one in split_row(value):
                    yield [first, vector + (one.strip() or b"null"), *row[2:]]
            else:
                yield row
        for title, column in columns.items():
            if column.unused:
                what = f"entries of {show(title)} left out, as they have no vector"
                self._notes.tally(what, f"beside {show(self._table.name)}", column.unused)


def numbered_keys(key: Outline, rows: int, notes: Notes) -> Iterator[bytes]:
    """A key for each of the rows that share one."""
    value = key.text
    if not (key.form is Form.TEXT or value.lstrip(b"-").isdigit()):
        raise Broken(f"expected text or an integer as the key, found {show(value)}", key.start)
    stem = value[:-1] if key.form is Form.TEXT else b'"' + value
    notes.tally(SHARED_KEY, show(stem[1:] + b":0"), rows)
    return (b'%b:%d"' % (stem, row) for row in range(rows))


def _inside(at: int, record: bytes) -> bytes:
    if record == b"null":
        return b""
    if not (record.startswith(b"{") and record.endswith(b"}")):
        raise Broken(f"expected a record, found {show(record)}", at)
    return record[1:-1].strip()
