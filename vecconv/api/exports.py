"""A table as an Arrow table, a pandas frame, a polars frame or gensim's `KeyedVectors`."""

from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np

from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import KEY_NAME, VECTOR_NAME, Batch, Schema
from vecconv.core.errors import VecconvError, show
from vecconv.core.notes import Notes
from vecconv.core.reading import Reading
from vecconv.formats.support.arrow_tables import arrow_fields, arrow_table
from vecconv.numeric.dtypes import cast
from vecconv.reading.collect import Contents
from vecconv.writing.column_types import TypeRequirements, with_column_types_in_memory


def to_arrow(contents: Contents, notes: Notes) -> Any:
    pa, schema = pyarrow(), replace(contents.schema, metadata=_metadata(contents.schema))
    if schema.dtype.name == "bfloat16":  # Arrow has none
        schema = replace(schema, dtype=np.dtype(np.float32))
    keys = None if contents.keys is None else list(contents.keys)
    matrix = np.ascontiguousarray(cast(np.asarray(contents.vectors), schema.dtype))
    whole = Batch(matrix, keys, {name: column[:] for name, column in contents.columns.items()})
    # Arrow's strings have 32-bit offsets, so a large table goes in pieces.
    step = 64 * schema.batch_rows
    pieces = [whole.take(slice(at, at + step)) for at in range(0, len(whole) or 1, step)]
    needs = TypeRequirements("Arrow", types=True, key_type=True)
    reading = with_column_types_in_memory(Reading(schema, pieces), needs, notes)
    fields = arrow_fields(reading.schema, *_names(reading.schema), fixed_size=True)
    try:
        return pa.concat_tables([arrow_table(piece, fields) for piece in reading.batches])
    except UnicodeError as error:
        raise notes.error(f"Arrow cannot hold a key that is not valid Unicode: {error}") from None


def to_pandas(contents: Contents, notes: Notes) -> Any:
    pandas, matrix = _library("pandas"), np.asarray(contents.vectors)
    table = to_arrow(replace(contents, vectors=matrix), notes)
    place = int(contents.keys is not None)
    # With NumPy's types, a null would turn a column of integers into floats.
    frame = table.remove_column(place).to_pandas(types_mapper=pandas.ArrowDtype)
    if matrix.dtype.name == "bfloat16":
        matrix = cast(matrix, np.dtype(np.float32))
    rows = np.fromiter(matrix, object, len(matrix))
    frame = frame.reindex(pandas.RangeIndex(len(rows))) if frame.columns.empty else frame
    frame.insert(place, table.column_names[place], rows)
    frame.attrs.update(_metadata(contents.schema))
    return frame


def to_polars(contents: Contents, notes: Notes) -> Any:
    polars, table = _library("polars"), to_arrow(contents, notes)
    try:
        return polars.from_arrow(table, rechunk=False)
    except polars.exceptions.PolarsError as error:
        problem = f"polars cannot hold one of the columns ({show(str(error), 200)})"
        raise notes.error(f"{problem}; choose with keep=") from None


def to_gensim(contents: Contents, notes: Notes) -> Any:
    keyed = _library("gensim").models.KeyedVectors(contents.schema.dim)
    rows: dict[str | int, int] = {}
    keys: Sequence[str | int] = contents.keys or range(len(contents.vectors))
    for row, key in enumerate(keys):
        rows.setdefault(key, row)
    if repeats := len(contents.vectors) - len(rows):
        notes.warn(f"KeyedVectors has one row for a key, so {repeats:,} later ones are left out")
    keyed.vectors = cast(contents.vectors[list(rows.values())], np.dtype(np.float32))
    keyed.index_to_key = list(rows)
    keyed.key_to_index = {key: row for row, key in enumerate(rows)}
    keyed.next_index = len(rows)
    return keyed


def _metadata(schema: Schema) -> dict[str, str]:
    return {**schema.metadata, **schema.description.marks}


def _names(schema: Schema) -> tuple[str, str]:
    """The usual names of the keys and the vectors, unless another column has one."""
    names: list[str] = []
    for usual, own in ((KEY_NAME, schema.key_name), (VECTOR_NAME, schema.vector_name)):
        name = own if usual in schema.columns and own else usual
        while name in (*schema.columns, *names):
            name = "_" + name
        names.append(name)
    return names[0], names[1]


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        from vecconv.core.installing import command_for

        needs = f"to_{name} needs {name} ({error})"
        raise VecconvError(f"{needs}; run: {command_for([name])}") from None
