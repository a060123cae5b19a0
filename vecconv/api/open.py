"""Tables that stay in their files."""

import os
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

import numpy as np

from vecconv.api.load import gather, parse_read_options
from vecconv.api.table import Table
from vecconv.core.batch import Array, Schema
from vecconv.core.errors import UsageError, VecconvError, os_errors, suggest
from vecconv.core.format import Access, Reading, View
from vecconv.core.lazy_rows import LazyRows
from vecconv.core.options import Inputs, Location, ReadOptions
from vecconv.core.source import Source
from vecconv.core.step_options import NO_STEPS
from vecconv.formats.support.vocabulary import read_keys
from vecconv.numeric.quantize import dequantize
from vecconv.reading.open import as_input, for_values, open_found, with_steps
from vecconv.reading.resolve import find_input
from vecconv.reading.sidecars import find_key_file, key_count_error, with_key_file
from vecconv.steps.order import Steps
from vecconv.streams.inputs import input_name, open_source


def open(
    path: Inputs, *, access: Access = "mmap", format: str | None = None, **read_options: Any
) -> Table:
    """Open a table without reading it, where its format allows; otherwise load it."""
    return run_open(path, format, parse_read_options(read_options), access)


def run_open(
    path: Inputs, format: str | None, options: ReadOptions, access: Access = "mmap"
) -> Table:
    if access not in get_args(Access):
        raise UsageError(f"access cannot be {access!r}; {suggest(str(access), get_args(Access))}")
    options = for_values(options)
    found = find_input(path, format, options, None)
    with open_found(found, format, options, None) as (reader, source, reading):
        key_file = None if reading.schema.has_keys else find_key_file(source, options)
        origin = _origin(source, key_file, format, options, access)
        # This refuses a key file for a table with keys of its own, and reads nothing yet.
        keyed = with_key_file(reading, source, options)
        if reading.view and _can_view(reading, source, options):
            schema, view = _unscaled(keyed.schema, reading.view(access))
            keys = view.keys if key_file is None else _keys(key_file, view, source, options)
            table = Table(source.name, schema, view.vectors, keys, view.find)
        else:
            rows = as_input(reader, source, keyed, options)
            with ExitStack() as stack:
                steps = Steps(NO_STEPS, options, source.notes)
                table = gather(with_steps(rows, steps, stack), options)
    return table if origin is None else _OpenedTable(table, origin)


def _can_view(reading: Reading, source: Source, options: ReadOptions) -> bool:
    schema = reading.schema
    own_dtype = np.dtype(np.float32) if schema.scaled else schema.dtype
    same_dtype = options.dtype is None or options.dtype == own_dtype
    return source.path is not None and options.limit is None and same_dtype


def _unscaled(schema: Schema, view: View) -> tuple[Schema, View]:
    if (scales := view.scales) is None:
        return schema, view

    def fetch(rows: Array) -> Array:
        return dequantize(view.vectors[rows], scales[rows])

    schema = replace(schema, dtype=np.dtype(np.float32), scaled=False)
    return schema, replace(view, vectors=LazyRows(view.vectors.shape, schema.dtype, fetch))


def _keys(location: Location, view: View, source: Source, options: ReadOptions) -> list[str]:
    with open_source(location, source.notes.about(input_name(location))) as key_source:
        keys, rows = list(read_keys(key_source, options)), len(view.vectors)
    while len(keys) > rows and not keys[-1]:
        keys.pop()
    if len(keys) != rows:
        raise key_count_error(source, rows, key_source, len(keys))
    return keys


@dataclass(frozen=True)
class _Origin:
    """How to open the same table again, and how to tell that it is the same."""

    path: Path
    format: str | None
    options: ReadOptions
    access: Access
    identity: tuple[Any, ...]


def _origin(
    source: Source,
    key_file: Location | None,
    format: str | None,
    options: ReadOptions,
    access: Access,
) -> _Origin | None:
    stored, identity = source.stored, []
    if stored.path is None:
        return None
    if key_file is not None:
        key_file = Path(key_file).expanduser().absolute()
        if not key_file.is_file():
            return None
        with os_errors(str(key_file), "read"):
            status = os.stat(key_file)
        identity = [status.st_ino, status.st_size, status.st_mtime_ns]
    options = replace(options, keys_file=None if options.keys_file is None else key_file)
    return _Origin(stored.path.absolute(), format, options, access, (*stored.identity(), *identity))


class _OpenedTable(Table):
    def __init__(self, table: Table, origin: _Origin) -> None:
        vars(self).update(vars(table))
        self.origin = origin

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self.origin,)


def _reopen(origin: _Origin) -> Table:
    table = run_open(origin.path, origin.format, origin.options, origin.access)
    if not isinstance(table, _OpenedTable) or table.origin.identity != origin.identity:
        raise VecconvError(f"{origin.path} has changed since this table was opened; open it again")
    return table
