"""Reading the table in a file of named arrays, such as npz and HDF5."""

from collections import Counter
from dataclasses import replace
from os.path import commonprefix
from typing import Any

import numpy as np

from vecconv.cells.vectors import common_type
from vecconv.core.batch import Batch, Schema
from vecconv.core.errors import listed, show
from vecconv.core.reading import Reading
from vecconv.formats.support.array_nodes import MOST_PARTS, PICKLED, ArrayFile, ArrayNode, Group
from vecconv.formats.support.array_per_key import ArrayPerKey
from vecconv.formats.support.labelled import Labels, labelled, leave_out, without_vectors
from vecconv.formats.support.stored_array import matrix_shape
from vecconv.numeric.dtypes import dtype_named
from vecconv.roles import names
from vecconv.roles.fields import NUMBERS, Kind
from vecconv.roles.nodes import Path, dotted
from vecconv.roles.table_choice import POOL, choose_path, choose_table
from vecconv.roles.table_fields import Cells, NestedField, TableFields
from vecconv.roles.table_search import find_tables
from vecconv.roles.tables import FoundTable, Shape, value_columns

_MANY = 10


class NamedArrays(ArrayFile):
    """Finds the table among the arrays, and reads it."""

    def read(self, asked: str | None, key: str | None = None) -> Reading:
        source, options = self.source, self.options
        if columns := self._as_columns(asked, key):
            return columns
        if asked is None and len(self.arrays) < _MANY:  # among more, it is a word like any other
            usual = [n for n in self.arrays if names.vector_name([n]) is names.VectorName.USUAL]
            is_flat = all(len(array.shape) <= 1 for array in self.arrays.values())
            asked = usual[0] if len(usual) == 1 and is_flat else None
        root = Group(self, self._nested(asked))
        table = self._table(root, asked)
        node, extra = table.node, list[NestedField]()
        others = root.beside(table.path)
        bad_vectors: dict[int, str] | None = None
        if isinstance(node, ArrayNode):
            reading = self.matrix(node.name)
            if self.pieces is None:
                if others and options.vector is None:
                    held = f"also holds {listed(dotted(p) for p, _ in others)}"
                    is_of_rows = any(other.count == node.count for _, other in others)
                    if is_of_rows and not names.is_weights(table.path):
                        raise source.error(f"{held}; --vector {node.name} reads only that")
                    source.notes.warn(f"{held}, not read")
                return reading.with_batches(
                    reading.batches, vector_name=node.name, names_lists=True
                )
            rows = node.stored.table_shape[0]
        else:
            assert isinstance(node, Group)
            each = ArrayPerKey(self, list(node.content.values()))
            reading, extra, bad_vectors, rows = each.reading(), each.fields, each.faults, node.count
        if key and key in self.arrays:
            if refusal := self.arrays[key].refusal:
                raise source.error(f"the array {show(key)} {refusal}; --key '' reads no keys")
            key = key.replace("/", ".")
        chosen = replace(options, key=key, vector=None if options.vector is None else table.name)
        fields = TableFields(table, rows, others, chosen, source.notes, extra)
        labels = Labels.of(
            fields.roles, rows, source, lambda f: self._cells(f, f is fields.roles.key)
        )
        if isinstance(node, ArrayNode) and options.needs_vectors:
            labels.facts["vector_name"] = node.name
        reading = reading if options.needs_vectors else without_vectors(rows)
        return labelled(source, reading, labels, options, bad_vectors)

    def _as_columns(self, asked: str | None, key: str | None) -> Reading | None:
        """Arrays of one length, if no vectors are wanted, or each has one value of every vector."""
        source, options, arrays = self.source, self.options, self.arrays
        if len(arrays) > MOST_PARTS or len({a.shape[:1] for a in arrays.values()}) != 1:
            return None
        root = Group(self, {name: name for name in arrays})
        root.names = list(arrays)
        # Without ids beside them, the arrays are rows.
        has_ids = len({array.item_kind for array in arrays.values()}) > 1
        if options.needs_vectors and (asked in arrays or not (has_ids and value_columns(root))):
            return None
        if not (self.pieces and all(part.is_list for _, part in root.parts)):
            if not options.needs_vectors or asked is not None:
                return None
            raise source.error(
                f"the arrays {listed(value_columns(root), 2)} seem to be a table's columns, each "
                "with one value of every vector; save them as one matrix"
            )
        table = FoundTable(Shape.COLUMNS, (), root)
        roles = TableFields(table, table.rows, [], replace(options, key=key), source.notes).roles
        labels = Labels.of(roles, table.rows, source, lambda f: self._cells(f, f is roles.key))
        values = [field.name for field in roles.vector]
        reading = self._side_by_side(values, table.rows) if values else without_vectors(table.rows)
        return labelled(source, reading, labels, options)

    def _side_by_side(self, columns: list[str], rows: int) -> Reading:
        assert self.pieces is not None
        for name in columns:
            matrix_shape(self.source, replace(self.arrays[name], shape=(1,)), show(name))
        dtype = common_type({dtype_named(self.arrays[name].type_name) for name in columns})
        pieces = zip(*map(self.pieces, columns), strict=True)
        batches = (Batch(np.column_stack(own).astype(dtype, copy=False)) for own in pieces)
        return Reading(Schema(len(columns), dtype, False, rows), batches)

    def _cells(self, field: NestedField, is_key: bool) -> Cells | None:
        is_pickled = isinstance(field.node, ArrayNode) and field.node.stored.type_name == PICKLED
        for cell in field.cells() if is_pickled and not is_key else ():
            if isinstance(cell, Exception):
                has_data = not all(isinstance(c, Exception | None) for c in field.cells())
                leave_out(field.name, cell, has_data, self.options, self.source.notes)
                return None
        return field.cells

    def _table(self, root: "Group", asked: str | None) -> FoundTable:
        notes, arrays = self.source.notes, self.arrays
        if not arrays:
            raise notes.error("found no array that holds vectors")
        if asked not in arrays and (asked is not None or len(arrays) > 1):
            name = asked and asked.strip("/").replace("/", ".")
            tables = find_tables(root, name)
            has_records = any(table.has_records for table in tables)
            if name is None and (has_records or len(tables) > 1):
                rows = (n for n, a in arrays.items() if "/" in n and a.table_shape[:-1] == (1,))
                for last, count in Counter(n.rpartition("/")[2] for n in rows).most_common(1):
                    if count > 1 and (has_records or not any(t.is_named for t in tables)):
                        remedy = f"--vector {last} reads the arrays that have one vector each"
                        raise notes.error(f"{POOL}. {remedy}")
            if tables := [table for table in tables if table.shape in _SHAPES]:
                return choose_table(tables, name, notes)
            if len(arrays) > MOST_PARTS:
                raise notes.error(POOL)
            kinds: dict[Path, Kind] = {
                (n,): _LISTS.get(a.item_kind, Kind.OTHER) for n, a in arrays.items() if a.shape
            }
            (asked,) = choose_path(kinds, asked, notes)
        name = asked or next(iter(arrays))
        return FoundTable(Shape.LISTS, root.path_of(name), ArrayNode(self, name))

    def _nested(self, asked: str | None) -> dict[str, Any]:
        """Arrays that are one vector each make one object, as their keys may have a / too."""
        rows, content = ([] if asked in self.arrays else self._rows(asked)), dict[str, Any]()
        group = "".join(commonprefix(rows).rpartition("/")[:2])  # noqa: RUF071
        ending = "".join(rows[0].removeprefix(group).rpartition("/")[1:]) if rows else ""
        if not (ending.startswith("/") and all(name.endswith(ending) for name in rows)):
            ending = ""
        entries = {name[len(group) : len(name) - len(ending)]: name for name in rows}
        others = [] if len(rows) == len(self.arrays) else self.arrays.keys() - set(rows)
        if ending and (inner := [name for name in others if "/" in name.removeprefix(group)]):
            others = set(others).difference(inner)
            if asked is None:
                self.source.notes.warn(f"also holds {listed(sorted(inner))}, not read")

        def put(name: str, value: Any) -> None:
            parent, steps = content, name.split("/")
            while len(steps) > 1 and type(parent.setdefault(steps[0], {})) is dict:
                parent = parent[steps.pop(0)]
            name = "/".join(steps)
            parent[name + "/" * (name in parent)] = value

        for name in (name for name in self.arrays if name in others) if others else ():
            put(name, name)
        if rows and (content or group or ending):
            put((asked or ending or group).strip("/"), entries)
        return content or entries

    def _rows(self, asked: str | None) -> list[str]:
        """Those in the group that was asked for, or else all, unless there is a matrix."""
        arrays, start, end = self.arrays, f"{asked}".rstrip("/") + "/", f"/{asked}"
        numbers = {
            name: array
            for name, array in arrays.items()
            if array.shape and array.item_kind in NUMBERS
            if asked is None or name.startswith(start) or name.endswith(end)
        }
        kinds = Counter(numbers.values())
        wide = sum(count for array, count in kinds.items() if array.table_shape[:-1] != (1,))
        if 2 * wide >= len(numbers) or (wide and asked is None):
            return []
        floats = sum(count for array, count in kinds.items() if array.item_kind is Kind.FLOAT)
        kind = (
            Kind.FLOAT
            if floats and len(numbers) - floats < max(floats + 1, _MANY)
            else Kind.INTEGER
        )
        rows = [name for name, array in numbers.items() if array.item_kind is kind]
        return rows if len(rows) > (asked is None) else []


_SHAPES = (Shape.LISTS, Shape.VECTORS_BY_ID)
_LISTS: dict[Kind | None, Kind] = {Kind.FLOAT: Kind.FLOATS, Kind.INTEGER: Kind.INTEGERS}
