"""Columns as arrays beside a matrix, as npz and HDF5 get them, and the index that lists them."""

import json
import pickle
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.util import find_spec
from itertools import chain, islice
from typing import IO, Any

import numpy as np

from vecconv.cells.conversion import convert_exactly
from vecconv.core.batch import Array, Batch, DType, Schema
from vecconv.core.column import plain, values_of
from vecconv.core.description import Description
from vecconv.core.errors import show
from vecconv.core.limits import BATCH_BYTES
from vecconv.core.notes import Notes
from vecconv.core.reading import Reading
from vecconv.formats.support.array_nodes import ArrayNode
from vecconv.formats.support.labelled import Labels, labelled, without_vectors
from vecconv.formats.support.named_arrays import NamedArrays
from vecconv.formats.vecl.columns.json_values import json_line, values_in
from vecconv.roles.choose import choose_roles
from vecconv.roles.fields import SAMPLED_VECTORS, Field, Kind, kind_of
from vecconv.roles.table_fields import NestedField

INDEX = "vecconv.json"
_PLAIN_TYPE = re.compile(r"string|bool|u?int\d+|float|double")
_NUMBERS = {bool: "bool", int: "int64", float: "float64"}


@dataclass
class ColumnArray:
    """It has numbers, rows of numbers or text if all the cells are alike, and else their JSON."""

    name: str
    arrow_type: Any
    spool: IO[bytes]
    offsets: list[int] = field(default_factory=list)
    forms: set[tuple[str, tuple[int, ...]] | None] = field(default_factory=set)
    """Of each batch: its type and the shape of a cell, or None if it needs JSON."""

    def add(self, cells: list[Any], notes: Notes) -> None:
        self.forms.add(form := _form(cells))
        if form is None:
            line = json_line(cells, lambda what: notes.warn(f"in {show(self.name)}, {what}"))
            cells = values_in([line])[0]
        is_sure = self.arrow_type is None or (form and _PLAIN_TYPE.fullmatch(str(self.arrow_type)))
        if not is_sure and convert_exactly(cells, self.arrow_type) is None:
            self.arrow_type = None  # the values come back without it
        self.offsets.append(self.spool.tell())
        pickle.dump(cells, self.spool)

    @property
    def is_json(self) -> bool:
        return len(self.forms) > 1 or None in self.forms

    @property
    def form(self) -> tuple[DType, tuple[int, ...]]:
        """The type of text has no length."""
        name, shape = (not self.is_json and next(iter(self.forms), None)) or ("U", ())
        leaf = getattr(self.arrow_type, "value_type", None) if shape else self.arrow_type
        narrow = {"halffloat": "float16", "float": "float32"}.get(str(leaf), str(leaf))
        is_narrower = narrow.startswith(("int", "uint", "float")) and name != "U"
        return np.dtype(narrow if is_narrower else name), shape

    def pieces(self) -> Iterator[list[Any]]:
        for offset in self.offsets:
            self.spool.seek(offset)
            cells = pickle.load(self.spool)  # what `add` wrote, to a file without a name
            yield [json_line(cell).decode() for cell in cells] if self.is_json else cells

    def blocks(self, dtype: DType) -> Iterator[Array]:
        step = max(1, BATCH_BYTES // dtype.itemsize)
        for cells in self.pieces():
            for start in range(0, len(cells), step):
                yield np.array(cells[start : start + step], dtype)


def _form(cells: list[Any]) -> tuple[str, tuple[int, ...]] | None:
    types, shape = set(map(type, cells)), tuple[int, ...]()
    if types == {str}:
        text = "".join(cells)
        is_plain = "\0" not in text and text.encode(errors="replace").decode() == text
        return ("U", ()) if is_plain else None
    # A reader takes rows of one number for numbers.
    if types == {list} and len(set(map(len, cells))) == 1 and len(cells[0]) > 1:
        shape, cells = (len(cells[0]),), list(chain.from_iterable(cells))
        types = set(map(type, cells))
    if types == {int} and not -(1 << 63) <= min(cells) <= max(cells) < 1 << 63:
        return None
    name = _NUMBERS.get(types.pop()) if len(types) == 1 else None
    return (name, shape) if name else None


class ColumnArrays:
    """They wait on disk, as an array's type is known only once all its cells have been seen."""

    def __init__(self, spool: IO[bytes], schema: Schema, taken: Collection[str]) -> None:
        self._schema, self.by_array = schema, dict[str, ColumnArray]()
        for number, name in enumerate(schema.columns, 1):
            array = name if is_array_name(name) else f"column {number}"
            while array in taken or array in self.by_array:
                array += "_"
            self.by_array[array] = ColumnArray(name, schema.column_types.get(name), spool)

    def add(self, batch: Batch, notes: Notes) -> None:
        for column in self.by_array.values() if len(batch) else ():
            column.add(values_of(batch.with_columns_of(self._schema).columns[column.name]), notes)

    def index(self, key: str | None, vector: str) -> str:
        columns = self.by_array
        types = {c.name: c.arrow_type for c in columns.values() if c.arrow_type is not None}
        text = self._schema.description.text_name
        own = Description(key_name=key, vector_name=vector, text_name=text, column_types=types)
        listed = [{"name": c.name, "array": name, "json": c.is_json} for name, c in columns.items()]
        return json.dumps({**own.to_json(), "columns": listed})


def is_array_name(name: str) -> bool:
    return name.isprintable() and 0 < len(name) <= 1000 and name != "." and "/" not in name


def read_as_indexed(file: NamedArrays, index: str | bytes) -> Reading | None:
    """None if another matrix is asked for, or another program has changed the arrays."""
    source, options, arrays = file.source, file.options, file.arrays
    try:
        found = json.loads(index)
        own = Description.from_json(found if find_spec("pyarrow") else found | {"column_types": {}})
        listed = {str(c["array"]): (str(c["name"]), c["json"]) for c in found["columns"]}
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise source.error(f"{INDEX} is damaged: {show(str(error), 200)}") from None
    vector, key = own.vector_name or "", own.key_name
    listed = ({key: (key, False)} if key else {}) | listed
    if options.vector not in (None, vector) or arrays.keys() != {vector, *listed}:
        return None
    if len(counts := {array.shape[:1] for array in arrays.values()}) > 1 or () in counts:
        return None

    def cells(array: str, is_json: bool) -> Iterator[Any]:
        stored = ArrayNode(file, array).cells()
        try:
            while is_json and (lines := [str(cell).encode() for cell in islice(stored, 256)]):
                yield from values_in(lines)
        except ValueError:
            raise source.error(f"the array {show(array)} is not JSON; it is damaged") from None
        yield from stored

    def first(every: Callable[[], Iterator[Any]], count: int) -> list[Any]:
        return list(map(plain, islice(every(), count)))

    fields: list[Field] = [Field((vector,), Kind.FLOATS, lambda _: (), "vector")]
    for array, (name, is_json) in listed.items():
        every, node = partial(cells, array, is_json), None if is_json else ArrayNode(file, array)
        kind = node.item_kind if node and node.shape and len(node.shape) == 1 else None
        kind = kind or kind_of(first(every, SAMPLED_VECTORS))
        role: Any = "key" if array == key else "text" if name == own.text_name else None
        fields.append(
            NestedField((name,), kind, partial(first, every), role, cells=every, node=node)
        )
    chosen = replace(options, vector=None, key=(key or "") if options.key is None else options.key)
    roles = choose_roles(fields[not options.needs_vectors :], chosen, source.notes)
    labels = Labels.of(roles, rows := counts.pop()[0], source, lambda field: field.cells)
    labels.facts["column_types"] = {
        n: t for n, t in own.column_types.items() if n in labels.columns
    }
    reading = file.matrix(vector) if options.needs_vectors else without_vectors(rows)
    return labelled(source, reading, labels, options)
