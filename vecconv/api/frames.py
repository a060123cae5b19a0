"""pandas frames, polars frames and Arrow tables on their way in."""

import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from itertools import chain
from typing import Any

import numpy as np
import orjson

from vecconv.api.series import PlainCells, as_arrow, holds_objects, is_untyped, plain_cells
from vecconv.cells.bad_rows import BadRows
from vecconv.core.arrow_values import pyarrow
from vecconv.core.column import ArrowColumn, Column, take
from vecconv.core.errors import UsageError, show
from vecconv.core.foreign import library_of, without_tensor
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.support.arrow_paths import ArrowInput, is_float, is_number
from vecconv.formats.support.arrow_rows import ArrowRows
from vecconv.formats.support.arrow_tags import UNNAMED_INDEX
from vecconv.reading.collect import Contents, collect
from vecconv.roles.choose import choose_roles
from vecconv.roles.fields import SAMPLED_ROWS, Field, Kind, Roles
from vecconv.roles.names import is_unnamed_index

_SAMPLED_ROWS = 64


def is_records(thing: Any) -> bool:
    return isinstance(thing, list | tuple) and bool(thing) and isinstance(thing[0], Mapping)


def by_name(rows: Sequence[Any]) -> dict[str, list[Any]]:
    """A dict for each row, or None as Chroma gives. A field that a row lacks is null."""
    rows = [{} if row is None else row for row in rows]
    if odd := [kind for kind in set(map(type, rows)) if not issubclass(kind, Mapping)]:
        raise UsageError(f"expected a dict for each row, not a list of {odd[0].__name__}")
    return {name: [row.get(name) for row in rows] for name in dict.fromkeys(chain(*rows))}


def is_frame(thing: Any) -> bool:
    """A series and an array offer Arrow's stream too, but have one type."""
    if library_of(thing) == "pandas":
        return bool(getattr(thing, "ndim", 0) == 2)
    is_series = hasattr(type(thing), "dtype") or hasattr(type(thing), "type")
    return hasattr(type(thing), "__arrow_c_stream__") and not is_series


def number_frame(
    frame: Any, has_keys: bool, options: ReadOptions, notes: Notes
) -> tuple[Any, Roles, dict[str, Any]] | None:
    """If it has only numbers: its matrix, and its other series by name. This needs no pyarrow."""
    if not (columns := _number_columns(frame)):
        return None
    is_pandas = library_of(frame) == "pandas"

    def series(place: int) -> Any:
        if is_pandas:
            return frame.iloc[:, place]
        return (
            ArrowColumn(frame.column(place))
            if library_of(frame) == "pyarrow"
            else frame.to_series(place)
        )

    def first_cells(place: int, count: int) -> list[Any]:
        return list(plain_cells(series(place)[:count]))

    fields = [
        Field((name,), Kind.FLOAT if floats else Kind.INTEGER, partial(first_cells, place))
        for place, (name, floats) in enumerate(columns)
    ]
    places, levels = {field: place for place, field in enumerate(fields)}, _index_levels(frame)
    for name, level in levels.items():
        facts = {"declared": "index", "is_named": not is_unnamed_index(name)}
        fields.append(Field.of_cells((name,), plain_cells(level[:SAMPLED_ROWS]), **facts))
    options = replace(options, key="" if has_keys and options.key is None else options.key)
    roles = choose_roles(fields, options, notes)
    if (values := [places.get(field) for field in roles.vector]) != list(places.values()):
        if None in values:
            return None
        matrix = (
            frame.iloc[:, values] if is_pandas else frame.select([f.name for f in roles.vector])
        )
    else:
        matrix = frame
    others = [field for field in (roles.key, *roles.columns) if field]
    return (
        matrix,
        roles,
        {f.name: series(places[f]) if f in places else levels[f.name] for f in others},
    )


def _index_levels(frame: Any) -> dict[str, Any]:
    """Those of pandas' index by name, unless it only counts the rows."""
    if library_of(frame) != "pandas" or _only_counts_rows(index := frame.index):
        return {}
    return {
        UNNAMED_INDEX.format(level)
        if name is None or name in frame.columns
        else str(name): index.get_level_values(level)
        for level, name in enumerate(index.names)
    }


def _number_columns(frame: Any) -> list[tuple[str, bool]] | None:
    """Each column's name and whether it holds floats, if all of them hold numbers."""
    library = library_of(frame)
    if library == "pandas":
        types = [getattr(t, "categories", t) for t in frame.infer_objects().dtypes]
        letters = [getattr(kind, "dtype", kind).kind for kind in types]
        found = [(one in "fiub", one == "f") for one in letters]
    elif library == "polars":
        found = [(t.is_numeric() or str(t) == "Boolean", t.is_float()) for t in frame.dtypes]
    elif library == "pyarrow" and hasattr(frame, "column_names"):
        found = [(is_number(kind), is_float(kind)) for kind in frame.schema.types]
    else:
        return None
    if not all(is_numeric for is_numeric, _ in found):
        return None
    names = frame.column_names if library == "pyarrow" else frame.columns
    return [(str(name), floats) for name, (_, floats) in zip(names, found, strict=True)]


def _only_counts_rows(index: Any) -> bool:
    is_integers = index.names == [None] and index.inferred_type in ("integer", "empty")
    return is_integers and bool(np.array_equal(index, np.arange(len(index))))


def frame_contents(frame: Any, has_keys: bool, options: ReadOptions, notes: Notes) -> Contents:
    """The frame, read by the rules for a Parquet file. With `has_keys`, no column is the keys."""
    try:
        table, untyped = _as_arrow(frame)
    except pyarrow().ArrowException as error:
        raise notes.error(f"Arrow cannot hold the frame: {show(str(error), 200)}") from None
    options = replace(options, key="" if has_keys and options.key is None else options.key)
    given = ArrowInput(
        table.schema, len(table), lambda name: table.select([name]).to_batches(_SAMPLED_ROWS)
    )
    arrow = ArrowRows(given, options, notes)
    schema = replace(arrow.schema(), rows=len(table), rows_certain=True)
    bad_rows = BadRows(source := Source(io.BytesIO(), notes), options)
    pieces = table.select(arrow.stored_names(arrow.columns)).to_batches()
    batches = [arrow.batch(piece, bad_rows, arrow.columns) for piece in pieces]
    notes.flush()
    if len(batches) == 1:  # which spares a copy of the matrix
        contents = Contents(schema, batches[0].vectors, batches[0].keys, batches[0].columns)
    else:
        contents = collect(Reading(schema, batches))
    cells: dict[str, Column] = {
        name: plain_cells(untyped[name]) for name in contents.columns if name in untyped
    }
    if (rows := len(contents.vectors)) < len(table):
        good = np.arange(rows) + np.searchsorted(source.skipped, np.arange(rows), "right")
        cells = {name: take(column, good) for name, column in cells.items()}
    types = {name: kind for name, kind in schema.column_types.items() if name not in cells}
    schema = replace(contents.schema, rows=rows, column_types=types)
    columns = {**contents.columns, **cells}
    return replace(contents, schema=schema, columns=columns, skipped=source.skipped)


def _as_arrow(frame: Any) -> tuple[Any, dict[str, Any]]:
    """The table, and those columns of Python objects that Arrow would not give back as they are."""
    pa, library = pyarrow(), library_of(frame)
    if library == "polars":
        objects = {name: frame[name] for name in frame.columns if holds_objects(frame[name])}
        # Its stream has views, which older readers of Parquet refuse.
        table = frame.drop(objects).to_arrow()
        for name, series in objects.items():
            table = table.add_column(frame.columns.index(name), name, as_arrow(series))
        return table, objects
    if is_records(frame):
        frame = {name: np.fromiter(cells, object) for name, cells in by_name(frame).items()}
    elif library != "pandas":
        return pa.table(frame), {}
    levels, attributes = _index_levels(frame), getattr(frame, "attrs", {})
    named = [(str(name), series) for name, series in chain(frame.items(), levels.items())]
    metadata = {k: v for k, v in attributes.items() if isinstance(k, str) and isinstance(v, str)}
    if levels:
        metadata["pandas"] = orjson.dumps({"index_columns": list(levels)}).decode()
    arrays = [as_arrow(series) for _, series in named]
    table = pa.Table.from_arrays(arrays, [name for name, _ in named], metadata=metadata or None)
    return table, {name: series for name, series in named if is_untyped(series)}


def typed_column(values: Iterable[Any]) -> Column:
    """One of `columns=`. It keeps the type that it has, where there is pyarrow to hold that."""
    values = without_tensor(values)
    if isinstance(values, Sequence) and type(values).__module__.startswith("vecconv."):
        return values[:]  # a loaded table's, or an opened one's
    if isinstance(values, list):
        return PlainCells(values)
    library, dtype = library_of(values), getattr(values, "dtype", None)
    if library == "pyarrow":
        return ArrowColumn(values)
    if dtype is None or not find_spec("pyarrow"):
        return plain_cells(values)
    if library == "polars" and not holds_objects(values):
        return ArrowColumn(values.to_arrow())
    # Arrow would cut NumPy's fixed-width text at the first NUL.
    is_flat = isinstance(values, np.ndarray) and values.ndim == 1 and dtype.kind not in "OUSV"
    if is_flat or (library == "pandas" and not is_untyped(values)):
        return ArrowColumn(as_arrow(values))
    return plain_cells(values)
