"""What `save` is given, as the contents of a table."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from vecconv.api.frames import (
    by_name,
    frame_contents,
    is_frame,
    is_records,
    number_frame,
    typed_column,
)
from vecconv.api.series import plain_cells
from vecconv.cells.keys import are_integer_ids, id_in
from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import Schema
from vecconv.core.column import Column, take, type_of
from vecconv.core.errors import UsageError, counted, listed, show
from vecconv.core.foreign import without_dataset, without_tensor
from vecconv.core.limits import MAX_DIM
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.numeric.dtypes import FLOATS, INTEGERS
from vecconv.reading.collect import Contents
from vecconv.roles.fields import Roles

if TYPE_CHECKING:
    from vecconv.api.table import Table

_MOST_COLUMNS = 100


def contents_of(
    vectors: Any, keys: Any, columns: Any, options: ReadOptions, notes: Notes
) -> Contents:
    if isinstance(keys, set | frozenset) or not isinstance(keys, Iterable | None):
        raise UsageError(f"keys go to the rows in order; pass a list, not {type(keys).__name__}")
    contents, vectors = None, _as_rows(vectors)
    if has_fields := is_frame(vectors) or is_records(vectors):
        has_keys = keys is not None
        if options.needs_vectors and (numbers := number_frame(vectors, has_keys, options, notes)):
            contents = _number_contents(*numbers, notes)
        else:
            contents = frame_contents(vectors, has_keys, options, notes)
        if contents.skipped and (has_keys or columns is not None):
            raise notes.error("to skip rows, the frame itself must have their keys and columns")
    elif options.refuses_unused and (options.key, options.vector, options.bytes_as) != (None,) * 3:
        raise UsageError("--key, --vector and --bytes-as need the columns of a frame")
    elif isinstance(vectors, Contents):
        contents = vectors
    elif isinstance(vectors, Mapping):
        if keys is not None and list(keys) != list(vectors):
            raise UsageError("a dict has its own keys; to take only some of them, pass select=")
        first = islice(vectors.values(), _MOST_COLUMNS)
        if any(isinstance(one, list) and str in map(type, one[:1]) for one in first):
            raise UsageError("a dict gives each key its vector; pass columns as a frame")
        vectors, keys = list(vectors.values()), list(vectors)
    contents = contents or _matrix_contents(vectors, notes)
    contents = contents if keys is None else _with_keys(contents, keys, notes)
    contents = contents if columns is None else _with_columns(contents, columns, notes)
    return _with_text(contents, options, has_fields, notes)


def _as_rows(thing: Any) -> Any:
    """A series of vectors becomes a frame, so that its index counts."""
    if type(thing).__name__ == "Series" and np.asarray(thing.head(1)).dtype == object:
        return thing.to_frame()
    is_generator = isinstance(thing, Iterator) and not is_frame(thing)
    return list(thing) if is_generator else without_dataset(thing)


def _with_text(contents: Contents, options: ReadOptions, is_chosen: bool, notes: Notes) -> Contents:
    if not (name := options.text):
        return contents
    if name in contents.columns:
        return replace(contents, schema=replace(contents.schema, text_name=name))
    if (is_chosen and contents.schema.text_name) or not options.refuses_unused:
        return contents
    raise notes.error(f"no column {show(name)} for the text; it has {listed(contents.columns)}")


def _number_contents(matrix: Any, roles: Roles, series: dict[str, Any], notes: Notes) -> Contents:
    contents = _matrix_contents(matrix, notes)
    if roles.key:
        contents = _with_keys(contents, plain_cells(series.pop(roles.key.name)), notes)
    contents = _with_columns(contents, series, notes)
    return replace(contents, schema=replace(contents.schema, **roles.names))


def table_contents(table: "Table", notes: Notes) -> Contents:
    """Its `vectors` and `keys` may have been replaced since it was read."""
    own, found = table._schema, _matrix_contents(table.vectors, notes)
    facts = {name: getattr(found.schema, name) for name in ("dim", "dtype", "rows", "rows_certain")}
    contents = replace(
        found, schema=replace(own, **facts, has_keys=False, columns=(), column_types={})
    )
    if table.keys is not None:
        contents = _with_keys(contents, table.keys, notes)
        if table.keys is table._own_keys and own.integer_keys:
            key_type = own.key_type if _all_fit(contents.keys or (), own.key_type) else None
            schema = replace(contents.schema, integer_keys=True, key_type=key_type)
            contents = replace(contents, schema=schema)
    types = {
        name: own.column_types[name]
        for name, column in table.columns.items()
        if name in own.column_types and not isinstance(column, list)
    }
    return _joined(contents, _columns_in_step(table, notes), types, notes)


def _columns_in_step(table: "Table", notes: Notes) -> Mapping[str, Column]:
    """The columns follow their keys, if the table's rows have been chosen or reordered by hand."""
    columns, keys = table.columns, table.keys
    if columns and keys is not None and keys is not table._own_keys and table._own_keys is not None:
        rows = {key: row for row, key in reversed(list(enumerate(table._own_keys)))}
        if list(keys) != list(table._own_keys) and all(key in rows for key in keys):
            return {name: take(c[:], [rows[key] for key in keys]) for name, c in columns.items()}
    own_rows = {len(column) for column in columns.values()}
    if len(own_rows) == 1 and own_rows != {len(table.vectors)}:
        notes.warn(f"the table's rows were replaced, so its columns {listed(columns)} are left out")
        return {}
    return columns


def _all_fit(keys: Iterable[str], key_type: Any) -> bool:
    try:
        return list(map(str, np.array(list(map(int, keys)), key_type).tolist())) == keys
    except (ValueError, OverflowError):
        return False


def _matrix_contents(vectors: Any, notes: Notes) -> Contents:
    if np.ma.is_masked(vectors):
        raise notes.error("some values are masked; fill them first")
    try:
        if (matrix := np.asarray(without_tensor(vectors))).dtype == object and matrix.ndim == 1:
            matrix = np.array(list(matrix))  # as a frame's column of vectors gives
        matrix = np.atleast_2d(matrix)
    except (ValueError, TypeError, RuntimeError) as error:
        raise notes.error(f"the vectors do not form a matrix: {error}") from None
    if matrix.ndim != 2 or not 1 <= matrix.shape[1] <= MAX_DIM:
        raise notes.error(f"expected rows of 1 to {MAX_DIM:,} values, found shape {matrix.shape}")
    if matrix.dtype.name not in FLOATS + INTEGERS:
        raise notes.error(f"expected floats or integers, found {matrix.dtype}")
    dtype = matrix.dtype if matrix.dtype.isnative else matrix.dtype.newbyteorder("=")
    return Contents(Schema(matrix.shape[1], dtype, False, len(matrix), True), matrix, None, {})


def _with_keys(contents: Contents, keys: Iterable[Any], notes: Notes) -> Contents:
    given = [keys] if isinstance(keys, str | bytes) else list(without_tensor(keys))
    # Text that no format holds is left to `on_bad_key`.
    are_text = set(map(type, given)) == {str}
    cells: list[Any] = given if are_text else [k if isinstance(k, str) else id_in(k) for k in given]
    if not are_text and not all(issubclass(kind, str | int) for kind in set(map(type, cells))):
        pairs = zip(given, cells, strict=True)
        odd = next(key for key, cell in pairs if not isinstance(cell, str | int))
        raise notes.error(f"keys must be text or integers, found {type(odd).__name__}")
    if len(given) != (rows := len(contents.vectors)):
        raise notes.error(f"there are {counted(rows, 'row')} but {counted(len(given), 'key')}")
    integers = are_integer_ids(cells)
    schema = replace(contents.schema, has_keys=True, integer_keys=integers, key_type=None)
    return replace(contents, schema=schema, keys=cells if are_text else list(map(str, cells)))


def _with_columns(contents: Contents, columns: Any, notes: Notes) -> Contents:
    columns = without_dataset(columns)
    if isinstance(columns, list | tuple):
        count, columns = len(columns), by_name(columns)
        if count != (rows := len(contents.vectors)):
            raise notes.error(f"there are {counted(rows, 'row')} but {count:,} in columns")
    if is_frame(columns):
        columns = columns if hasattr(columns, "columns") else pyarrow().table(columns)
        columns = {
            name: columns[name] for name in getattr(columns, "column_names", columns.columns)
        }
    if not isinstance(columns, Mapping):
        raise UsageError(
            "columns takes a dict of name to values, or a dict for each row, "
            f"not {type(columns).__name__}"
        )
    added = {}
    for name, values in columns.items():
        unordered = isinstance(values, str | bytes | set | frozenset | Mapping)
        if not isinstance(name, str) or unordered or not isinstance(values, Iterable):
            raise UsageError(
                f"columns takes names as text, each with a list of values; not {name!r}"
            )
        if name in contents.columns:
            raise UsageError(f"the table already has a column {show(name)}")
        added[name] = typed_column(values)
    types = {name: kind for name, c in added.items() if (kind := type_of(c)) is not None}
    return _joined(contents, added, types, notes)


def _joined(
    contents: Contents, columns: Mapping[str, Column], types: Mapping[str, Any], notes: Notes
) -> Contents:
    for name, column in columns.items():
        if len(column) != (rows := len(contents.vectors)):
            found = f"the column {show(name)} has {counted(len(column), 'value')}"
            raise notes.error(f"there are {counted(rows, 'row')} but {found}")
    columns, types = {**contents.columns, **columns}, {**contents.schema.column_types, **types}
    schema = replace(contents.schema, columns=tuple(columns), column_types=types)
    return replace(contents, schema=schema, columns=columns)
