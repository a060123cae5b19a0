"""Files of named arrays, such as npz and HDF5, as nested values."""

import sys
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, islice
from os.path import commonprefix
from typing import Any

import numpy as np

from vecconv.cells.vectors import common_type
from vecconv.core.batch import Array, Batch, Schema
from vecconv.core.column import plain
from vecconv.core.errors import counted, listed, show
from vecconv.core.limits import BATCH_BYTES
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.support.labelled import Labels, labelled, leave_out, without_vectors
from vecconv.formats.support.stored_array import Stored, matrix_shape
from vecconv.numeric.dtypes import dtype_named
from vecconv.roles import names
from vecconv.roles.fields import NUMBERS, Field, Kind
from vecconv.roles.nodes import MOST_SHARED_BYTES, Form, Node, Path, dotted
from vecconv.roles.table_choice import POOL, choose_path, choose_table
from vecconv.roles.table_fields import Cells, NestedField, TableFields
from vecconv.roles.table_search import find_tables
from vecconv.roles.tables import FoundTable, Shape, value_columns

PICKLED = "pickled objects"
"""The type of an array whose items may be anything."""

_MANY = 10
_SAMPLED, _MOST_PARTS, _MOST_BATCH_ROWS, _MOST_CELLS = 100, 20_000, 2048, 1 << 12


@dataclass(frozen=True)
class NamedArrays:
    """A name may have a / between its groups."""

    source: Source
    options: ReadOptions
    arrays: Mapping[str, Stored]
    matrix: Callable[[str], Reading]
    small_arrays: Callable[[Sequence[str], Sequence[str]], Iterator[tuple[Array, list[Any]]]]
    """Given the names of arrays and of attributes, yields each array with those values."""
    pieces: Callable[[str], Iterator[Any]] | None = None
    """Yields an array's rows, some at a time. Without it, nothing beside a matrix is read."""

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
            each = _ArrayPerKey(self, list(node.content.values()))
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
        if len(arrays) > _MOST_PARTS or len({a.shape[:1] for a in arrays.values()}) != 1:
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
            if len(arrays) > _MOST_PARTS:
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


class Group(Node):
    form, label_name = Form.OBJECT, "name"

    def __init__(self, file: NamedArrays, content: dict[str, Any]) -> None:
        self._file, self.content, self.count = file, content, len(content)
        self.names = list(islice(content, _SAMPLED))

    @cached_property
    def children(self) -> list[Node]:  # type: ignore[override]
        return [self._child(name) for name in self.names]

    @cached_property
    def parts(self) -> list[tuple[str, Any]]:
        return [(name, self._child(name)) for name in self.content if self.count <= _MOST_PARTS]

    def _child(self, name: str) -> Node:
        found = self.content[name]
        return Group(self._file, found) if type(found) is dict else ArrayNode(self._file, found)

    def path_of(self, name: str) -> Path:
        return tuple(name.split("/")) if name not in self.content else (name,)

    def labels(self, whole: bool = False) -> Iterator[str]:
        return iter(self.content)

    def cells(self, whole: bool = False) -> Iterator[Any]:
        return (self._child(name).value() for name in self.content)

    def value(self) -> Any:
        return dict(zip(self.labels(), self.cells(), strict=True))

    @property
    def is_small(self) -> bool:
        return self.count <= _SAMPLED and all(child.is_small for child in self.children)


class ArrayNode(Node):
    def __init__(self, file: NamedArrays, name: str) -> None:
        self._file, self.name, self.stored = file, name, (stored := file.arrays[name])
        if stored.refusal or stored.item_kind is None:
            return
        if stored.type_name == PICKLED:
            self.form, self.count = Form.LIST, stored.shape[0]
        elif stored.shape:
            self.form, self.count, self.shape = Form.LIST, stored.shape[0], stored.shape
            self.type_name, self.item_kind = stored.type_name, stored.item_kind
        elif stored.item_kind is not Kind.OTHER:
            self.form = Form.TEXT if stored.item_kind is Kind.TEXT else Form.NUMBER

    def cells(self, whole: bool = False) -> Iterator[Any]:
        assert self._file.pieces is not None
        return chain.from_iterable(map(self._decoded, self._file.pieces(self.name)))

    def value(self) -> Any:
        if self._file.pieces is None:
            return None
        return list(map(plain, self.cells())) if self.shape else next(self.cells())

    @property
    def is_small(self) -> bool:
        stored = self.stored
        if stored.shape or stored.refusal or not (stored.item_kind and self._file.pieces):
            return False
        return len(str(self.value())) <= MOST_SHARED_BYTES

    def _decoded(self, piece: Any) -> Any:
        if type(piece) is list:
            return piece
        piece = piece.reshape(-1) if piece.shape[1:] in ((), (1,)) else piece
        is_text = piece.dtype.kind == "U" and piece.size
        if is_text and piece.reshape(-1).view(f"{piece.dtype.byteorder}u4").max() > sys.maxunicode:
            raise self._file.source.error(f"{show(self.name)} is not Unicode; it is damaged")
        if piece.dtype.kind in "SO":
            return _texts(piece.tolist(), self._file.options)
        return plain(piece) if piece.ndim == 1 else piece


def _texts(cell: Any, options: ReadOptions) -> Any:
    """What is not text stays bytes."""
    try:
        encoding, errors = options.encoding, options.encoding_errors
        return [raw.decode(encoding, errors) for raw in cell]
    except (AttributeError, UnicodeError):
        if len(cell) == 1 and type(cell[0]) is not list:
            return cell
        return [_texts(c, options) if type(c) is list else _texts([c], options)[0] for c in cell]


def piece_rows(shape: tuple[int, ...], item_size: int) -> int:
    """A good number of an array's rows to read at once."""
    row_bytes = int(np.prod(shape[1:], dtype=object)) * item_size
    return max(1, min(_MOST_CELLS, BATCH_BYTES // (row_bytes + 64)))


class _ArrayPerKey:
    """Each array is a row, and the attributes that they all have are columns."""

    def __init__(self, file: NamedArrays, names: list[str]) -> None:
        self._file, self._names, arrays = file, names, file.arrays
        kinds = Counter(map(arrays.__getitem__, names))
        widths: Counter[int] = Counter()
        for array, count in kinds.items():
            widths[array.shape[-1] if array.table_shape[:-1] == (1,) else 0] += count
        self._dim, count = widths.most_common(1)[0]
        if 2 * count <= len(names) or not self._dim:
            some = ", ".join(f"{show(name, 100)} {arrays[name].shape}" for name in names[:5])
            raise file.source.error(f"its arrays differ in length, so they are no table: {some}")
        self._kinds = {a for a in kinds if a.table_shape == (1, self._dim) and not a.refusal}
        self._good = [name for name in names if arrays[name] in self._kinds]
        first = (self._good or names)[0]
        matrix_shape(file.source, arrays[first], f"the array {show(first)}")
        self._attributes = [
            name
            for name in arrays[first].attributes
            if all(name in a.attributes for a in self._kinds)
        ]
        rest = {n for a in self._kinds for n in a.attributes}.difference(self._attributes)
        if rest and file.options.kept_columns is None:
            raise file.source.error(
                f"only some rows have the attributes {listed(sorted(rest))}; leave them out with "
                f"--keep {show(','.join(self._attributes), 200)}"
            )
        # The attributes come with the values, and wait here for their batch.
        self._waiting = [deque[Any]() for _ in self._attributes]
        self.faults = {
            row: f"it {array.refusal}"
            if array.refusal
            else f"expected {counted(self._dim, 'value')}, found shape {array.shape}"
            for row, name in enumerate(names if len(self._good) < len(names) else ())
            if (array := arrays[name]) not in self._kinds
        }

    @property
    def fields(self) -> list[NestedField]:
        few = self._good[: _SAMPLED * bool(self._attributes)]
        sample = [own for _, own in self._file.small_arrays(few, self._attributes)] if few else []
        found = []
        for place, name in enumerate(self._attributes):
            seen = Field.of_cells((name,), [own[place] for own in sample])
            cells = partial(_drained, self._waiting[place])
            found.append(NestedField(seen.path, seen.kind, seen.first_cells, cells=cells))
        return found

    def reading(self) -> Reading:
        dtype = np.result_type(*(array.type_name for array in self._kinds))
        schema = Schema(self._dim, dtype, False, len(self._good))
        return Reading(schema, self._batches(schema))

    def _batches(self, schema: Schema) -> Iterator[Batch]:
        source, limit, total = self._file.source, self._file.options.limit, len(self._names)
        total = total if limit is None else min(total, limit + len(self.faults))
        found = self._file.small_arrays(self._good, self._attributes)
        lacking = [None] * len(self._attributes)
        for start in range(0, total, step := min(source.batch_rows(schema), _MOST_BATCH_ROWS)):
            block = source.allocate((min(step, total - start), schema.dim), schema.dtype)
            for waiting in self._waiting:
                waiting.clear()
            for row, out in enumerate(block, start):
                values, own = (out, lacking) if row in self.faults else next(found)
                out[:] = values.reshape(-1)
                for waiting, cell in zip(self._waiting, own, strict=True):
                    waiting.append(cell)
            source.progress = (start + len(block)) / total
            yield Batch(block)


def _drained(waiting: deque[Any]) -> Iterator[Any]:
    while True:
        yield waiting.popleft()
