"""The rows of a matrix, joined to keys and columns that are read alongside it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from itertools import islice
from typing import Any

import numpy as np

from vecconv.cells.bad_rows import BadRows, Faults
from vecconv.cells.conversion import convert_exactly
from vecconv.cells.keys import decode_keys
from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import Batch, Schema
from vecconv.core.column import ArrowColumn, Column, arrow_view, plain
from vecconv.core.errors import show
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Access, Reading, View
from vecconv.core.source import Source
from vecconv.formats.support.arrow_shredding import fitting_array
from vecconv.formats.support.stored_array import NUMPY_NUMBERS
from vecconv.roles.fields import Kind, Roles
from vecconv.roles.table_fields import SHARED_KEY, Cells, NestedField

_WIDEST_LISTS = 16
"""Longer rows of an array stay packed, as Python's floats take eight times their room."""


@dataclass
class Labels:
    keys: Cells | None = None
    columns: dict[str, Cells] = field(default_factory=dict)
    """Each gives plain values, or the rows of an array."""
    facts: dict[str, Any] = field(default_factory=dict)
    """For the schema."""

    @classmethod
    def of(
        cls,
        roles: Roles,
        rows: int,
        source: Source,
        cells_of: Callable[[NestedField], Cells | None],
    ) -> "Labels":
        """A column is left out if `cells_of` gives nothing."""
        found, types = cls(facts=roles.names), {}
        for column in roles.columns:
            assert isinstance(column, NestedField)
            if cells := cells_of(column):
                found.columns[column.name] = cells
                types[column.name] = _arrow_type(column)
        found.facts["column_types"] = {name: kind for name, kind in types.items() if kind}
        if found.facts["text_name"] not in found.columns:
            found.facts["text_name"] = None
        if isinstance(key := roles.key, NestedField):
            found.keys = cells_of(key)
            found.facts["integer_keys"] = key.kind in (Kind.INTEGER, Kind.FLOAT)
            if key.node and key.node.item_kind is Kind.INTEGER:
                found.facts["key_type"] = np.dtype(key.node.type_name)
            if key.is_shared and rows > 1:
                source.notes.tally(SHARED_KEY, show(f"{(stem := key.sample[0])}:0"), rows)
                found.keys = lambda: (f"{stem}:{row}" for row in range(rows))
                found.facts["integer_keys"] = False
        return found


def _arrow_type(column: NestedField) -> Any:
    node = column.node
    if not (node and node.shape and len(node.shape) == 2 and node.shape[1] > _WIDEST_LISTS):
        return None
    if node.type_name not in NUMPY_NUMBERS or not find_spec("pyarrow"):
        return None
    return pyarrow().list_(pyarrow().from_numpy_dtype(np.dtype(node.type_name)), node.shape[1])


def _column(cells: list[Any], arrow_type: Any, source: Source) -> Column:
    if cells and type(cells[0]) is np.ndarray:
        if arrow_type is not None and cells[0].dtype.kind in "iuf":
            values = arrow_view(np.concatenate(cells, dtype=cells[0].dtype.newbyteorder("=")))
            rows = pyarrow().FixedSizeListArray.from_arrays(values, len(cells[0]))
            if rows.type == arrow_type:
                return ArrowColumn(rows)
        cells = list(map(plain, cells))
    if arrow_type is None:
        return cells
    if (fitting := fitting_array(cells, arrow_type)) is not None:
        return ArrowColumn(fitting)
    if (typed := convert_exactly(cells, arrow_type)) is None:
        raise source.error(f"a column has cells that are not {arrow_type}, as it says of itself")
    return typed


def without_vectors(rows: int) -> Reading:
    schema = Schema(0, np.dtype(np.float32), False, rows, rows_certain=True)
    counts = (min(schema.batch_rows, rows - at) for at in range(0, rows, schema.batch_rows))
    return Reading(schema, (Batch(np.empty((count, 0), np.float32)) for count in counts))


def leave_out(name: str, what: object, has_data: bool, options: ReadOptions, notes: Notes) -> None:
    """A column with a cell that is not data. Any target could hold those of its cells that are."""
    if options.kept_columns is not None and name not in options.kept_columns:
        return
    if has_data:
        raise notes.error(f"the column {show(name)} holds {what}; leave it out with --keep")
    notes.leave_out(name, what)


def labelled(
    source: Source,
    reading: Reading,
    labels: Labels,
    options: ReadOptions,
    bad_vectors: Mapping[int, str] | None = None,
) -> Reading:
    """`bad_vectors` says, by the time that its batch comes, what is wrong with a row."""
    schema = replace(replace(reading.schema, **labels.facts), columns=tuple(labels.columns))
    if not (labels.keys or labels.columns or bad_vectors is not None):
        return replace(reading, schema=schema)
    may_skip = options.on_bad_row == "skip"
    is_certain = schema.rows_certain and not may_skip
    schema = replace(schema, has_keys=labels.keys is not None, rows_certain=is_certain)

    def labeller() -> Callable[[int], tuple[Any, dict[str, Column], list[int] | None]]:
        """It gives the keys and the columns of the next rows, and which of those are good."""
        bad, keys = BadRows(source, options), labels.keys() if labels.keys else None
        columns = {name: cells() for name, cells in labels.columns.items() if source.wants_columns}

        def take(count: int) -> tuple[Any, dict[str, Column], list[int] | None]:
            position, texts = source.position, None
            rows = range(bad.rows, bad.rows + count) if bad_vectors else ()
            faults: Faults = {n - bad.rows: p for n in rows if (p := (bad_vectors or {}).get(n))}
            if keys is not None:
                texts = decode_keys(list(islice(keys, count)), schema.key_name, options, faults)
            own = {
                name: _column(list(islice(cells, count)), schema.column_types.get(name), source)
                for name, cells in columns.items()
            }
            source.position = position  # which is that of the values
            return texts, own, bad.kept(count, faults, texts)

        return take

    def batches() -> Iterator[Batch]:
        take = labeller()
        for batch in reading.batches:
            keys, columns, kept = take(len(batch))
            batch = replace(batch, keys=keys, columns=columns)
            yield batch if kept is None else batch.take(kept)

    def view(access: Access) -> View:
        assert reading.view is not None
        keys, columns, _ = labeller()(schema.rows or 0)
        return replace(reading.view(access), keys=keys, columns=columns)

    return Reading(schema, batches(), schema.rows, view if reading.view and not may_skip else None)
