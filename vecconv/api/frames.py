"""pandas frames, polars frames and Arrow tables on their way in."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import numpy as np

from vecconv.core.arrow_values import pyarrow
from vecconv.core.column import ArrowColumn, Column, plain
from vecconv.core.errors import show
from vecconv.core.limits import MAX_DIM
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.formats.support.arrow_layout import choose_layout, is_number
from vecconv.formats.support.arrow_rows import ArrowRows, find_width
from vecconv.formats.support.choosing import is_usual_name
from vecconv.reading.collect import Contents, collect

_UNNAMED_INDEX = "__index_level_{}__"  # as in the Parquet files that pandas writes


def _library(thing: Any) -> str:
    libraries = (kind.__module__.partition(".")[0] for kind in type(thing).__mro__)
    return next((name for name in libraries if name in ("pandas", "polars", "pyarrow")), "")


def is_frame(thing: Any) -> bool:
    """A series and an array offer Arrow's stream too, but have one type."""
    if _library(thing) == "pandas":
        return bool(getattr(thing, "ndim", 0) == 2)
    is_series = hasattr(type(thing), "dtype") or hasattr(type(thing), "type")
    return hasattr(type(thing), "__arrow_c_stream__") and not is_series


def split_matrix_frame(
    frame: Any, keys: Any, options: ReadOptions, notes: Notes
) -> tuple[Any, Any] | None:
    """The matrix and its keys, if the frame has only numbers and none is named as the keys."""
    library = _library(frame)
    if library == "pandas":
        names, numbers = frame.columns, all(kind.kind in "fiu" for kind in frame.dtypes)
        numbers = numbers or all(kind.kind in "fiub" for kind in frame.infer_objects().dtypes)
    elif library == "polars":
        names, numbers = frame.columns, all(kind.is_numeric() for kind in frame.dtypes)
    elif library == "pyarrow" and hasattr(frame, "column_names"):
        names, numbers = frame.column_names, all(map(is_number, frame.schema.types))
    else:
        return None
    chosen = options.key is not None or options.vector is not None
    if chosen or not numbers or (keys is None and any(is_usual_name(str(n)) for n in names)):
        return None
    if library == "pandas" and keys is None and not _only_counts_rows(frame.index):
        if frame.index.inferred_type in ("string", "integer"):
            return frame, frame.index
        notes.warn("the frame's index is neither text nor integers, so it was left out; see keys=")
    return frame, keys


def _only_counts_rows(index: Any) -> bool:
    is_integers = index.names == [None] and index.inferred_type in ("integer", "empty")
    return is_integers and bool(np.array_equal(index, np.arange(len(index))))


def frame_contents(frame: Any, has_keys: bool, options: ReadOptions, notes: Notes) -> Contents:
    """The frame, read by the rules for a Parquet file. With `has_keys`, no column is the keys."""
    try:
        table = _as_arrow(frame, notes)
    except pyarrow().ArrowException as error:
        raise notes.error(f"Arrow cannot hold the frame: {show(str(error), 200)}") from None
    options = replace(options, key="" if has_keys and options.key is None else options.key)
    layout = choose_layout(notes, table.schema, options)
    dim = find_width(table.schema, layout, lambda: table[layout.vector[0]].chunks, notes)
    if not 1 <= dim <= MAX_DIM:
        raise notes.error(f"expected rows of 1 to {MAX_DIM:,} values, found {dim:,}")
    arrow = ArrowRows(table.schema, layout, dim, options, notes)
    schema = replace(arrow.schema(), rows=len(table), rows_certain=True)

    def refuse(_: int, problem: str, place: str) -> None:
        raise notes.error(problem, place)

    batches, first = [], 0
    for piece in table.select(layout.names).to_batches():
        batches.append(arrow.batch(piece, first, refuse))
        first += len(piece)
    if len(batches) == 1:  # which spares a copy of the matrix
        return Contents(schema, batches[0].vectors, batches[0].keys, batches[0].columns)
    return collect(Reading(schema, batches))


def _as_arrow(frame: Any, notes: Notes) -> Any:
    pa, library = pyarrow(), _library(frame)
    if library == "polars":
        return frame.to_arrow()  # its stream has views, which older readers of Parquet refuse
    if library != "pandas":
        return pa.table(frame)
    named = [(str(name), series) for name, series in frame.items()]
    if not _only_counts_rows(index := frame.index):
        for level, name in enumerate(index.names):
            taken = name is None or name in frame.columns
            label = _UNNAMED_INDEX.format(level) if taken else str(name)
            named.append((label, index.get_level_values(level)))
    metadata = {k: v for k, v in frame.attrs.items() if isinstance(k, str) and isinstance(v, str)}
    arrays = [_series_as_arrow(name, series, notes) for name, series in named]
    return pa.Table.from_arrays(arrays, [name for name, _ in named], metadata=metadata or None)


def _series_as_arrow(name: str, series: Any, notes: Notes) -> Any:
    pa = pyarrow()
    # In a column of floats NaN is a value; among text or objects it is pandas' mark for none.
    is_floats = isinstance(series.dtype, np.dtype) and series.dtype.kind == "f"
    try:
        return pa.array(series, from_pandas=not is_floats)
    except (pa.ArrowException, OverflowError) as error:
        raise notes.error(
            f"no Arrow type holds all of the column {show(name)} ({show(str(error), 200)}); "
            "drop it from the frame and pass its values as a list in columns="
        ) from None


def typed_column(name: str, values: Iterable[Any], notes: Notes) -> Column:
    """One of `columns=`. It keeps the type that it has, where there is pyarrow to hold that."""
    if isinstance(values, Sequence) and type(values).__module__.startswith("vecconv."):
        return values[:]  # a loaded table's, or an opened one's
    library, dtype = _library(values), getattr(values, "dtype", None)
    if library == "pyarrow":
        return ArrowColumn(values)
    has_type = library == "polars" or (dtype is not None and getattr(dtype, "kind", "O") != "O")
    if (has_type or not isinstance(dtype, np.dtype | None)) and find_spec("pyarrow"):
        if library == "polars":
            return ArrowColumn(values.to_arrow())  # type: ignore[attr-defined]
        if library == "pandas" or (isinstance(values, np.ndarray) and values.ndim == 1):
            return ArrowColumn(_series_as_arrow(name, values, notes))
    return list(map(plain, plain(values)))
