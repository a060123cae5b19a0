"""Tables that stay in their files."""

import os
from dataclasses import dataclass, replace
from typing import Any, Unpack, get_args

import numpy as np

from vecconv.api.arguments import Rows, inputs_of
from vecconv.api.database_table import DatabaseTable
from vecconv.api.keywords import OpenKeywords
from vecconv.api.load import run_load
from vecconv.api.public import public
from vecconv.api.table import Table
from vecconv.core.batch import Array, Schema
from vecconv.core.context import Context
from vecconv.core.errors import UsageError, VecconvError, suggest
from vecconv.core.lazy_rows import DeferredRows, LazyRows
from vecconv.core.location import Location
from vecconv.core.options import PathsOrUrls, ReadOptions
from vecconv.core.reading import Access, View
from vecconv.core.source import Source
from vecconv.numeric.quantize import dequantize
from vecconv.pipeline.job import plan_job
from vecconv.pipeline.run import reshape
from vecconv.reading.collect import Contents, collect
from vecconv.reading.file_set import OpenedInput
from vecconv.reading.inputs import Inputs
from vecconv.reading.key_file import all_keys, with_key_file
from vecconv.reading.one_input import open_input
from vecconv.reading.open import prepared
from vecconv.streams.storage import exists


@public(ReadOptions)
def open(
    path: PathsOrUrls,
    *,
    access: Access = "mmap",
    format: str | None = None,
    **read_options: Unpack[OpenKeywords],
) -> Table:
    """The table without reading it, where its format or database allows; or else it is loaded.

    Arguments:
        path: A path or URL, several of them, or a database.
        access: How rows are fetched from a file: 'mmap', 'chunked' or 'seek'.
        format: The input's format (default: by content).
    """
    return run_open(path, format, ReadOptions.take(dict(read_options)), access, asks_store=True)


def run_open(
    path: Rows,
    format: str | None,
    options: ReadOptions,
    access: Access = "mmap",
    columns: bool = True,
    checksums: bool = False,
    asks_store: bool = False,
) -> Table:
    """With `asks_store`, a database is not opened until the table is used."""
    if access not in get_args(Access):
        raise UsageError(f"access cannot be {access!r}; {suggest(str(access), get_args(Access))}")
    context = Context(wants_columns=columns)
    inputs = inputs_of(path, format, options, context.notes)
    if inputs.are_shards or inputs.assembly or inputs.in_memory:
        return run_load(plan_job(inputs), context)
    if asks_store and inputs.store and _can_ask(inputs.locations[0], options):
        return DatabaseTable(inputs, context)
    return _open_one(inputs, access, context, checksums)


def _can_ask(database: Location, options: ReadOptions) -> bool:
    """Whether it may be there, and its rows and keys are read as it has them."""
    has_own_keys = options.keys_file is None and options.encoding_errors == "strict"
    return has_own_keys and options.limit is None and (database.is_remote or exists(database))


def _open_one(inputs: Inputs, access: Access, context: Context, checksums: bool = False) -> Table:
    options, job = inputs.options, plan_job(inputs)
    with context:
        opened = open_input(inputs, context)
        source, stored, key_file = opened.source, opened.reading, opened.keys
        # This refuses a key file for a table with keys of its own, and reads nothing yet.
        reading = prepared(with_key_file(stored, key_file, options), inputs, context)
        if stored.view and _can_view(reading.schema, source, options):
            source.wants_checksums = checksums
            schema, view = _unscaled(reading.schema, stored.view(access))
            if key_file is not None and view.keys is None:
                view = replace(
                    view, keys=all_keys(key_file, len(view.vectors), options, source.notes)
                )
            columns = {name: view.columns[name] for name in schema.columns}
            contents = Contents(schema, view.vectors, view.keys, columns, view.find)
        else:
            contents = collect(reshape(reading, job, context), options.limit, context)
        table = Table(source.name, contents, reading.origin.format)
        bookmark = _bookmark(inputs, opened, access)
    return table if bookmark is None else _OpenedTable(table, bookmark)


def _can_view(schema: Schema, source: Source, options: ReadOptions) -> bool:
    own_dtype = np.dtype(np.float32) if schema.scaled else schema.dtype
    same_dtype = options.dtype is None or options.dtype == own_dtype
    return source.path is not None and options.limit is None and same_dtype


def _unscaled(schema: Schema, view: View) -> tuple[Schema, View]:
    if (scales := view.scales) is None:
        return schema, view

    def fetch(rows: Array) -> Array:
        return dequantize(view.vectors[rows], scales[rows])

    schema = replace(schema, dtype=np.dtype(np.float32), scaled=False)
    shape = view.vectors.shape
    vectors = LazyRows(shape, schema.dtype, fetch)
    if isinstance(stored := view.vectors, DeferredRows):
        vectors = DeferredRows(
            shape, schema.dtype, fetch, lambda: dequantize(stored.loaded(), scales[:])
        )
    return schema, replace(view, vectors=vectors)


@dataclass(frozen=True)
class _Bookmark:
    """How to open the same table again, and how to tell that it is the same."""

    inputs: Inputs
    access: Access
    identity: tuple[Any, ...]


def _bookmark(inputs: Inputs, opened: OpenedInput, access: Access) -> _Bookmark | None:
    files = [file.stored for file in (opened.source, opened.keys, *opened.others) if file]
    if any(file.path is None for file in files):
        return None
    options = inputs.options
    if options.keys_file is not None:
        options = replace(options, keys_file=os.path.abspath(os.path.expanduser(options.keys_file)))
    again = Inputs.of_file(inputs.locations[0].absolute(), inputs.format_name, options)
    return _Bookmark(again, access, tuple(file.identity() for file in files))


class _OpenedTable(Table):
    def __init__(self, table: Table, bookmark: _Bookmark) -> None:
        vars(self).update(vars(table))
        self._bookmark = bookmark

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self._bookmark,)


def _reopen(bookmark: _Bookmark) -> Table:
    table = _open_one(bookmark.inputs, bookmark.access, Context())
    if not isinstance(table, _OpenedTable) or table._bookmark.identity != bookmark.identity:
        name = bookmark.inputs.name
        raise VecconvError(f"{name} has changed since this table was opened; open it again")
    return table
