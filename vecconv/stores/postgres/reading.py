"""The rows of a PostgreSQL table, a page at a time from a binary cursor on the server."""

import os
import re
from collections.abc import Generator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from vecconv.core.arrow_values import pyarrow
from vecconv.core.column import arrow_view
from vecconv.core.errors import VecconvError, show
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions, TextReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.support.arrow_building import built
from vecconv.roles.vector import choose_vector
from vecconv.stores.postgres.catalog import (
    FLOAT_ARRAYS,
    VECTOR_TYPES,
    PostgresColumn,
    PostgresTable,
    field_by_type,
)
from vecconv.stores.postgres.further_vectors import sparse_array
from vecconv.stores.postgres.indexes import index_settings
from vecconv.stores.postgres.types import arrow_type
from vecconv.stores.support.arrow_pages import ArrowPages, read_pages
from vecconv.stores.support.sql import quoted

_COUNTED_UP_TO = 1_000_000  # more would keep `inspect` waiting
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_BITS_OR_SPARSE = ("bit", "varbit", "sparsevec")


def read_table(
    table: PostgresTable, source: Source, options: ReadOptions, where: str = ""
) -> Reading:
    pa, columns = pyarrow(), table.columns
    kinds = {name: arrow_type(column) for name, column in columns.items()}
    vector = _vector_column(table, options, source)
    typed = [name for name, column in columns.items() if column.type in VECTOR_TYPES]
    bits = vector if vector and columns[vector].type in _BITS_OR_SPARSE else None
    if bits:
        typed, kinds[bits] = [bits], _packed_type(bits, columns[bits], source.notes)
    elif vector and source.assumed_dim and _lacks_width(table, vector):
        kinds[vector] = pa.list_(kinds[vector].value_type, source.assumed_dim)
    fields = pa.schema(
        {name: pa.string() if kind is None else kind for name, kind in kinds.items()}
    )

    def array(name: str, values: tuple[Any, ...]) -> Any:
        if dtype := "u1" if name == bits else VECTOR_TYPES.get(columns[name].type):
            return _vectors(values, kinds[name], dtype)
        if name in table.vectors:
            return sparse_array(values)
        try:
            return built(list(values), fields.field(name).type)
        except (pa.ArrowException, TypeError, ValueError, AttributeError) as error:
            problem = f"the column {show(name)} has a value that Arrow's {kinds[name]} cannot hold"
            raise source.error(f"{problem} ({error}); leave it out with --keep") from None

    def pages(names: list[str], rows: int, where: str = where) -> Generator[Any, None, None]:
        selected = ", ".join(quoted(name) + "::text" * (kinds[name] is None) for name in names)
        cursor = table.connection.cursor(f"vecconv_{os.urandom(8).hex()}", binary=True)
        try:
            cursor.execute(f"SELECT {selected} FROM {table.sql} {where}")
            while page := cursor.fetchmany(rows):
                yield pa.record_batch(list(map(array, names, zip(*page, strict=True))), names)
        finally:
            with suppress(Exception):  # the connection may be lost or closed by now
                cursor.close()

    def among(key: str, listed: str, names: list[str], rows: int) -> Generator[Any, None, None]:
        # A cast forgoes the index, but without one, text that the type lacks is an error.
        is_uuid = columns[key].type == "uuid" and all(map(_UUID.fullmatch, source.wanted_keys))
        cast = "::text" * ("'" in listed and not is_uuid)
        # A key's first row counts. A bitmap scan uses the index too, but keeps the table's order.
        table.connection.execute("SET LOCAL enable_indexscan = off")
        return pages(names, rows, f"{where or 'WHERE true'} AND {quoted(key)}{cast} IN {listed}")

    rows = 0 if where or source.wanted_keys else table.estimated_rows()
    if is_counted := source.wants_count or (rows < _COUNTED_UP_TO and not source.wanted_keys):
        ((rows,),) = table.connection.execute(f"SELECT count(*) FROM {table.sql} {where}")
    found = ArrowPages(
        fields,
        pages,
        rows,
        table.description,
        is_counted,
        vectors=typed,
        among=among,
        spells_uuids=True,
    )
    reading = read_pages(found, source, options)
    width = columns[bits].modifier if bits else None
    if source.is_narrowed:  # which has no use for what the indexes say
        return reading.with_batches(reading.batches, bits=width)
    metric = table.indexed_metric(reading.schema.vector_name) or reading.schema.metric
    further = dict(reading.schema.further_vectors)
    for name in filter(table.vectors.__contains__, reading.schema.columns):
        stated = table.vectors[name]._replace(metric=table.indexed_metric(name))
        further[name] = stated.completed_by(further.get(name))
    if isinstance(options, TextReadOptions):  # the vectors to replace are no further ones
        old = _vector_column(table, ReadOptions(**vars(options)), source)
        further.pop(old or "", None)
        reading = reading.with_batches(reading.batches, vector_name=old)
    settings = dict(reading.schema.settings)
    if not where and (index := index_settings(table, reading.schema.vector_name)):
        settings["postgres"] = index
    return reading.with_batches(
        reading.batches, metric=metric, bits=width, settings=settings, further_vectors=further
    )


def _vector_column(table: PostgresTable, options: ReadOptions, source: Source) -> str | None:
    """The one that will have the vectors, if the types tell. How it is fetched depends on that."""
    kinds = (*VECTOR_TYPES, *FLOAT_ARRAYS, *_BITS_OR_SPARSE)
    columns = {name: c for name, c in table.columns.items() if c.type in kinds}
    typed = [name for name, c in columns.items() if c.type in VECTOR_TYPES]
    declared = table.description.declared(columns, typed, bool(source.assumed_dim))
    fields = [
        replace(field_by_type(name, c.type, c.modifier), declared=declared.get(name))
        for name, c in columns.items()
    ]
    try:
        found, _ = choose_vector(fields, options, Notes(source.name, quiet=True))
    except VecconvError:
        if options.vector is None and len(fields) > 1 and options.needs_vectors:
            raise
        return None
    return found[0].name if options.needs_vectors else None


def _lacks_width(table: PostgresTable, name: str) -> bool:
    """Whether neither its type nor any row shows how wide the vectors are."""
    query = f"SELECT true FROM {table.sql} WHERE {quoted(name)} IS NOT NULL LIMIT 1"
    return table.columns[name].modifier <= 0 and not table.first_value(query)


def _packed_type(name: str, column: PostgresColumn, notes: Notes) -> Any:
    if column.type != "bit" or column.modifier < 1:
        cast = "vector" if column.type == "sparsevec" else "bit(N)"
        raise notes.error(
            f"the column {show(name)} is a {column.type}, and only dense vectors and bits of one "
            f"width can be read; make a view that has it as a {cast}, and read that"
        )
    return pyarrow().list_(pyarrow().uint8(), -(-column.modifier // 8))


def _vectors(cells: tuple[bytes | None, ...], kind: Any, dtype: str) -> Any:
    """Each cell is its width, in four bytes, and then the values, big-endian."""
    pa, head = pyarrow(), 4 // np.dtype(dtype).itemsize
    width = getattr(kind, "list_size", None)
    blank = bytes(4 + (width or 0) * np.dtype(dtype).itemsize)
    stored = np.frombuffer(b"".join([cell or blank for cell in cells]), f">{dtype}")
    valid = pa.py_buffer(np.packbits([cell is not None for cell in cells], bitorder="little"))
    if width:
        values = stored.reshape(len(cells), -1)[:, head:].astype(dtype).reshape(-1)
        return pa.Array.from_buffers(kind, len(cells), [valid], children=[arrow_view(values)])
    sizes = np.array([len(cell or blank) for cell in cells]) // stored.itemsize
    heads = (np.cumsum(sizes) - sizes)[:, None] + np.arange(head)
    offsets = np.concatenate([[0], np.cumsum(sizes - head)]).astype(np.int32)
    children = [arrow_view(np.delete(stored, heads.reshape(-1)).astype(dtype))]
    return pa.Array.from_buffers(
        kind, len(cells), [valid, pa.py_buffer(offsets)], children=children
    )
