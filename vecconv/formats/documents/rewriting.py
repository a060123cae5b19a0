"""The rows of a table as the text of records. No number is converted on the way."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat

from vecconv.core.batch import VECTOR_NAME
from vecconv.core.errors import counted, show
from vecconv.core.notes import Notes
from vecconv.formats.documents.blocks import Block, blocks_of
from vecconv.formats.documents.cells import header_names
from vecconv.formats.documents.outline import Node, dotted
from vecconv.formats.documents.packed import packed_rows
from vecconv.formats.documents.parts import ByName
from vecconv.formats.documents.plan import Plan
from vecconv.formats.documents.shapes import Shape, Table
from vecconv.formats.documents.text import Broken, Entries, Text, name_of, quoted, split_member

SHARED_KEY = "rows that share a record, and so have ':' and their index after its key"


@dataclass(frozen=True)
class TableRewriter:
    text: Text
    table: Table
    plan: Plan
    notes: Notes

    def records(self, root: Node) -> Iterator[bytes]:
        """Those of one document. If it was left open, its end is then set."""
        for block in blocks_of(self.text, root, self.table):
            self._check(block)
            entries = Entries(self.text, block.table.node.start)
            rows = (self._by_id if self.table.is_by_id else self._listed)(block, entries)
            for row, shared in zip(rows, self._shared(block), strict=False):
                yield b"{%b}" % b",".join(filter(None, [*row, shared]))
            root.end = root.end or entries.end

    def _check(self, block: Block) -> None:
        parts, cells = block.parts, self.plan.cells
        for path, node in parts.mismatched:
            if f"{self.plan.key}.".startswith(f"{dotted(path)}.") or path == self.plan.spread:
                raise Broken(
                    f"{show(dotted(path))} has {counted(node.count, 'item')}, "
                    f"but there are {counted(block.rows, 'vector')}",
                    node.start,
                )
        if cells and block.header and header_names(self.text, block.header[1]) != cells.names:
            raise Broken("the columns are not those of the first document", block.header[1].start)
        parts.mismatched = [(path, node) for path, node in parts.mismatched if node.count]
        parts.report_losses(self.notes, block.rows)

    def _shared(self, block: Block) -> Iterator[bytes]:
        """For each row, the members that speak of the whole document."""
        values = {self.plan.shared_name(path): node for path, node in block.parts.shared}
        key = values.pop(self.plan.key) if self.plan.key in values and block.rows > 1 else None
        members = [
            b"%b:%b" % (quoted(name), self.text.read(node.start, node.end - node.start))
            for name, node in values.items()
        ]
        if key is None:
            yield from repeat(b",".join(members))
            return
        for value in numbered_keys(self.text, key, block.rows, self.notes):
            yield b",".join([*members, b"%b:%b" % (quoted(self.plan.key), value)])

    def _listed(self, block: Block, entries: Entries) -> Iterator[list[bytes]]:
        plan, parallel = self.plan, block.parts.parallel
        vector = quoted(plan.vector or self.table.name or VECTOR_NAME)
        if self.table.shape is not Shape.PACKED:
            rows: Iterator[bytes] = (row for _, row in entries)
        elif block.header:
            rows = packed_rows(self.text, block.table, block.header, block.parts.shared)
        else:
            raise Broken(f"no list says how many rows {show(self.table.name)} has", entries.end)
        names = [
            None if path == plan.spread else quoted(plan.parallel_name(path))
            for path, _ in parallel
        ]
        columns = [Entries(self.text, node.start) for _, node in parallel]
        for row, *cells in zip(rows, *columns, strict=True):
            members = [
                b"%b:%b" % (name, cell) if name else _members(at, cell)
                for name, (at, cell) in zip(names, cells, strict=True)
            ]
            own = plan.cells.fields(row, vector) if plan.cells else b"%b:%b" % (vector, row)
            yield [*members, own]

    def _by_id(self, block: Block, entries: Entries) -> Iterator[list[bytes]]:
        plan, is_records = self.plan, self.table.shape is Shape.RECORDS_BY_ID
        field, vector = plan.names and quoted(plan.names), quoted(plan.vector or "")
        columns = {dotted(path): ByName(self.text, node) for path, node in block.parts.parallel}
        named = [(quoted(name), column) for name, column in columns.items()]
        for at, member in entries:
            name, value = split_member(at, member)
            if not is_records:
                own = b"%b:%b" % (vector, value)
            else:  # anything but a record is left without a vector, and so is a bad row
                own = _members(at, value) if value.startswith(b"{") else b""
            if not field and own and value.find(name[1:-1]) < 0:
                what = "names left out, as their records have another id"
                self.notes.tally(what, show(name_of(name, at)))
            first = b"%b:%b" % (field or quoted(plan.key), name) if field or not own else b""
            yield [first, own, *(b"%b:%b" % (n, column.take(name, at)) for n, column in named)]
        for title, column in columns.items():
            if column.unused:
                what = f"entries of {show(title)} left out, as they have no vector"
                self.notes.tally(what, f"beside {show(self.table.name)}", column.unused)


def numbered_keys(text: Text, key: Node, rows: int, notes: Notes) -> Iterator[bytes]:
    """A key for each of the rows that share one."""
    value = text.read(key.start, key.end - key.start)
    if not (key.is_string or value.lstrip(b"-").isdigit()):
        raise Broken(f"expected text or an integer as the key, found {show(value)}", key.start)
    stem = value[:-1] if key.is_string else b'"' + value
    notes.tally(SHARED_KEY, show(stem[1:] + b":0"), rows)
    return (b'%b:%d"' % (stem, row) for row in range(rows))


def _members(at: int, record: bytes) -> bytes:
    if record == b"null":
        return b""
    if not (record.startswith(b"{") and record.endswith(b"}")):
        raise Broken(f"expected a record, found {show(record)}", at)
    return record[1:-1].strip()
