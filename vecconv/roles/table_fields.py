"""The fields of a table that was found in a nested value, and their roles."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import chain, islice
from operator import itemgetter
from typing import Any

from vecconv.cells.keys import id_in
from vecconv.core.batch import VECTOR_NAME
from vecconv.core.errors import counted, show
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.roles import names
from vecconv.roles.asked import field_named
from vecconv.roles.beside import Link, Neighbour, Surroundings
from vecconv.roles.choose import choose_roles
from vecconv.roles.fields import SAMPLED_ROWS, Field, Kind, Roles, kind_of
from vecconv.roles.nodes import Form, Member, Node, Path, dotted
from vecconv.roles.responses import ENVELOPE, in_index_order
from vecconv.roles.tables import BY_ROWS, FoundTable, Shape, repeated_id, value_columns

Cells = Callable[[], Iterator[Any]]

SHARED_KEY = "rows that share a record, and so have ':' and their index after its key"
_ROWS_FOR_KIND = 32


@dataclass(frozen=True, eq=False)
class NestedField(Field):
    cells: Cells = lambda: iter(())
    """From the first row on, as `Node.cells` gives them."""
    node: Node | None = None
    """If the cells are just its entries."""
    prefix: Path = ()
    """It is part of the name, but tells nothing of the field."""

    @cached_property
    def name(self) -> str:
        return ".".join((*filter(None, self.prefix), *self.path))


class TableFields:
    """`others` lie beside the table, and `extra` are fields that its container adds."""

    def __init__(
        self,
        table: FoundTable,
        rows: int,
        others: Sequence[Member],
        options: ReadOptions,
        notes: Notes,
        extra: Sequence[NestedField] = (),
    ) -> None:
        self._table, self._rows, self._options, self._notes = table, rows, options, notes
        header = header_of(table, others)
        is_listed = table.shape is Shape.RECORDS and table.path == ("data",)
        self._is_response = is_listed and any(
            record.at(("embedding",)) and record.at(("index",)) for record in table.node.children
        )
        asked = [options.key, options.text, *options.named_columns]
        hidden = (
            ENVELOPE.difference(asked, (f"data.{n}" for n in asked)) if self._is_response else ()
        )
        others = [each for each in others if each is not header and dotted(each[0]) not in hidden]
        self.cell_names: list[str] = []
        """If each row is a list of cells."""
        self.labels: NestedField | None = None
        """The names of the entries, unless each record repeats its own."""
        own = [*self._own(header, is_bare=not (others or table.is_named)), *extra]
        own = [field for field in own if field.name not in hidden]
        self.taken = {field.name for field in own}
        found = Surroundings(table, rows, others, options, notes).neighbours(self.taken)
        beside = self._beside(found)
        shared = [field for field in beside if field.is_shared]
        beside = [field for field in beside if not field.is_shared]
        fields = [*own, *beside] if table.path[-1:] == ("0",) else [*beside, *own]
        self.fields = [*fields, *shared]
        if table.is_by_id:
            self.fields = self._with_labels(self.fields)
        self.roles = self._choose()

    def _choose(self) -> Roles:
        table, options, fields = self._table, self._options, self.fields
        key, vector = options.key, table.inner_name(options.vector)
        if key and not field_named(fields, key):
            key = key.removeprefix(f"{table.name}.").removeprefix("*.")
        if vector and any(field.declared == "vector" for field in fields):
            raise self._notes.error(
                f"has no field {show(vector)} that can hold vectors; those that can: "
                + (show(table.name) if table.name else "the rows, so leave --vector out")
            )
        roles = choose_roles(fields, replace(options, key=key, vector=vector), self._notes)
        has_fields = table.has_records or table.shape is Shape.COLUMNS or self.cell_names
        return replace(roles, are_lists=not has_fields)

    def _field(self, path: Path, cells: Cells, **facts: Any) -> NestedField:
        node: Node | None = facts.get("node")
        sample = cache(lambda: list(islice(cells(), SAMPLED_ROWS)))

        def first_cells(count: int) -> list[Any]:
            few = (
                islice(cells(), count) if count <= _ROWS_FOR_KIND and not node else sample()[:count]
            )
            return self._table.node.plain(list(few))

        if node and node.shape and node.item_kind:
            kind = node.item_kind if node.shape[1:] in ((), (1,)) else Kind.OTHER
        elif (kind := kind_of(first_cells(_ROWS_FOR_KIND))) is Kind.NULL:
            kind = kind_of(first_cells(SAMPLED_ROWS))
        return NestedField(path, kind, first_cells, cells=cells, **facts)

    def _own(self, header: Member | None, is_bare: bool) -> list[NestedField]:
        table, node = self._table, self._table.node
        if table.has_records:
            is_one = table.shape is Shape.RECORD
            prefix = table.path if table.shape is Shape.RECORDS else ()
            records = [node.value()] if is_one else list(node.cells())
            if self._is_response:
                try:
                    records = in_index_order(list(map(node.record, records)))
                except ValueError as error:
                    raise self._notes.error(str(error)) from None
            return self._of_records(records, (), prefix)
        if table.shape is Shape.COLUMNS:
            return [field for member in self._columns() for field in self._of_column(*member)]
        if table.shape is Shape.LISTS and (header or self._has_cells(is_bare)):
            return self._of_cells(header)
        if not table.name and any(entry.is_numbered for entry in node.children):
            self._notes.warn(
                "each object of numbers was read as a vector; if they are a table's columns, "
                + BY_ROWS
            )
        is_named = bool(table.name) and not table.name.isdigit()
        path, facts = (table.name or VECTOR_NAME,), {"cells": node.cells, "node": node}
        return [NestedField(path, Kind.FLOATS, lambda _: (), "vector", is_named, **facts)]  # type: ignore[arg-type]

    def _columns(self) -> Sequence[tuple[str, Node]]:
        node = self._table.node
        are_lists = all(c.is_list and c.count == self._rows for _, c in node.parts)
        if node.form is Form.FRAME or (node.parts and are_lists):
            return node.parts
        some = ", ".join(map(show, (value_columns(node) or node.names)[:2]))
        raise self._notes.error(
            f"the fields {some}... seem to be a table's columns, each with one value of every "
            f"vector; {BY_ROWS}"
        )

    def _of_column(self, name: str, column: Node) -> list[NestedField]:
        is_named = bool(name) and not names.is_unnamed_index(name)
        facts = {"declared": "index" if column.is_index else None, "is_named": is_named}
        field = self._field((name or VECTOR_NAME,), column.cells, node=column, **facts)
        is_open = field.kind is Kind.OBJECT and self._opens(field.path)
        return [field, *(self._of_records(list(column.cells()), field.path, ()) if is_open else ())]

    def _opens(self, path: Path) -> bool:
        """An object is opened if it may hold the vectors, or a field that was asked for."""
        options = self._options
        asked = [options.key, options.vector, options.text, *options.named_columns]
        is_asked = any(f".{dotted(path)}." in f".{each}" for each in asked if each)
        return is_asked or any(at[: len(path)] == path != at for at in self._table.vectors)

    def _of_records(self, records: list[Any], above: Path, prefix: Path) -> list[NestedField]:
        records = list(map(self._table.node.record, records))
        found = []
        for name in dict.fromkeys(chain.from_iterable(records)):
            if not isinstance(name, str | int | bytes):
                raise self._notes.error("the fields of a record must be named by text or integers")
            path = (*above, name.decode(errors="replace") if type(name) is bytes else str(name))
            cells = partial(_picked, records, name)
            found.append(self._field(path, cells, prefix=prefix))
            if self._opens(path):
                found += self._of_records(list(cells()), path, prefix)
        return found

    def _has_cells(self, is_bare: bool) -> bool:
        """As `["oak", [0.5, 1.5]]` and `["oak", 0.5, 1.5]` have, and `[907, 0.5, 1.5]`."""
        node = self._table.node
        rows = [row for row in node.children if row.is_list]
        if (self._table.inner_name(self._options.vector) or "").startswith("column "):
            return bool(rows)

        def is_mixed(row: Node) -> bool:
            forms = {cell.form for cell in row.children} - {Form.NULL}
            return len(forms) > 1 or forms == {Form.OTHER}

        if 2 * sum(map(is_mixed, rows)) > len(rows):
            return True
        if not is_bare or self._options.key == "" or len(rows) < 2 or rows[0].shape:
            return False
        ids = set()
        for row in islice(node.cells(), len(rows)):
            if not (type(row) in (list, tuple) and len(row) > 2 and type(row[0]) is int):
                return False
            ids.add(None if int in map(type, row[1:8]) else row[0])
        return len(ids - {None}) == len(rows)

    def _of_cells(self, header: Member | None) -> list[NestedField]:
        node = self._table.node
        width = Counter(row.count for row in node.children if row.is_list).most_common(1)[0][0]
        self.cell_names = [f"column {number + 1}" for number in range(width)]
        if header:
            self.cell_names = header_names(header[1])
            if not len(self.cell_names) == len(set(self.cell_names)) == width:
                raise self._notes.error(
                    f"{show(header[0][-1])} has "
                    f"{counted(len(set(self.cell_names)), 'different name')}, "
                    f"but the rows have {counted(width, 'cell')}"
                )
        # A row of another length is left without a vector, and so is a bad row.
        empty = [None] * width
        rows = [
            row if type(row) in (list, tuple) and len(row) == width else empty
            for row in map(node.row, node.cells())
        ]
        return [
            self._field((name,), partial(map, itemgetter(place), rows), is_named=bool(header))
            for place, name in enumerate(self.cell_names)
        ]

    def _beside(self, found: list[Neighbour]) -> list[NestedField]:
        fields, node, rows = [], self._table.node, self._rows
        has_ids = any(names.is_row_id(n.path[-1]) for n in found if n.link is Link.IN_ORDER)
        vocabularies = [each for each in found if each.link is Link.VOCABULARY]
        twins: list[Neighbour] = []
        if len(vocabularies) == 1 and not node.is_streamed and not self._options.key:
            words = list(vocabularies[0].cells(node, rows))
            lists = [n for n in found if n.link in (Link.IN_ORDER, Link.BY_ROW)]
            twins = [n for n in lists if not n.node.is_matrix and _same(n.cells(node, rows), words)]
        for each in found:
            if each.link is Link.RECORDS:
                fields += self._of_records(list(each.node.cells()), (), ())
            elif not (twins and each in vocabularies):  # one that is there twice counts once
                is_key = not has_ids and each in (
                    twins[:1] or vocabularies[:1] * (not vocabularies[1:])
                )
                is_index, name = each.node.is_index, each.path[-1]
                field = self._field(
                    each.path[-1:] if name else (each.name,),
                    partial(each.cells, node, rows),
                    prefix=each.path[:-1] if name else (),
                    node=each.node if each.link is Link.IN_ORDER else None,
                    declared="key" if is_key else "index" if is_index else None,
                    is_named=not (name.isdigit() or names.is_unnamed_index(name)),
                    is_shared=each.link is Link.SHARED,
                )
                fields.append(field)
        return fields

    def _with_labels(self, fields: list[NestedField]) -> list[NestedField]:
        """The names of the entries are the keys, unless they only number rows that have ids."""
        node = self._table.node
        if (name := repeated_id(node)) and (own := field_named(fields, name)):
            assert isinstance(own, NestedField)
            pairs = zip(node.labels(), own.cells(), strict=False)
            if node.is_streamed or all(b is None or _same([a], [b]) for a, b in pairs):
                key = replace(own, declared="key", cells=node.labels)
                return [key if field is own else field for field in fields]
        is_numbered = all(map(str.isdigit, node.names))
        name = "index" if is_numbered and node.label_name == "key" else node.label_name
        while any(field.name == name for field in fields):
            name = f"entry {name}"
        if type(first := next(node.labels(), None)) is tuple:  # such as (text, model)
            rows = [row if type(row) is tuple else (row,) for row in node.labels()]
            cells = (partial(_placed, rows, place) for place in range(max(map(len, rows))))
            return [*(self._field((f"{name}.{n}",), own) for n, own in enumerate(cells)), *fields]
        ids = [f.path[-1] for f in fields if names.is_row_id(f.path[-1]) and not f.is_shared]
        is_counting = first in (0, "0") and list(node.names) == list(
            map(str, range(len(node.names)))
        )
        has_ids = is_numbered and (any(map(names.is_bare_id, ids)) or (is_counting and ids))
        declared = None if has_ids else "key"
        self.labels = self._field((name,), node.labels, declared=declared, is_named=False)
        return [*fields, self.labels] if has_ids else [self.labels, *fields]


def _picked(records: list[dict[Any, Any]], name: Any) -> Iterator[Any]:
    return (record.get(name) for record in records)


def _placed(rows: Sequence[Sequence[Any]], place: int) -> Iterator[Any]:
    return (row[place] if place < len(row) else None for row in rows)


def _same(cells: Any, ids: Sequence[Any]) -> bool:
    pairs = zip(map(id_in, cells), map(id_in, ids), strict=False)
    return all(a is not None and (a == b or str(a) == str(b)) for a, b in pairs)


def header_of(table: FoundTable, others: Sequence[Member]) -> Member | None:
    """The list that names the cells of each row."""
    rows = [row for row in table.node.children if row.is_list and not row.shape]
    for member in others if table.shape is Shape.LISTS and rows else ():
        path, node = member
        if node.is_list and node.count and names.is_header(path[-1]) and not table.is_named:
            return member
    return None


def header_names(header: Node) -> list[str]:
    cells = header.plain(list(header.cells(whole=True)))
    return [str(cell.get("name", "") if type(cell) is dict else cell) for cell in cells]
