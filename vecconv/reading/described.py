"""Reading a file as its `.meta.json` says, so that it gives the table that was written."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from vecconv.core.batch import Batch, DType, Schema
from vecconv.core.column import Column, values_of
from vecconv.core.context import Context
from vecconv.core.description import Description
from vecconv.core.options import ReadOptions, TextReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.delimited.formulas import guarded, unguarded
from vecconv.formats.registry import listed_formats
from vecconv.numeric.dtypes import cast, holds_exactly
from vecconv.reading.columns_file import ColumnsFile, typed
from vecconv.reading.meta_file import MetaFile
from vecconv.reading.one_file import read_source
from vecconv.reading.scales import with_marks_applied

_OF_VECTORS = ("metric", "scale", "bits", "vector_name")
_OF_TABLE = ("framework", "collection_name", "settings")


def wanted_beside(meta: MetaFile, options: ReadOptions) -> list[str]:
    kept = options.kept_columns
    return [name for name in meta.columns_beside if kept is None or name in kept]


def read_described(
    source: Source,
    meta: MetaFile,
    columns: Source | None,
    format_name: str | None,
    options: ReadOptions,
    context: Context,
    owner: Context,
) -> tuple[Source, Reading]:
    """As `read_source`, open until `owner` ends."""
    meta = replace(meta, description=meta.description.with_matrix(options.vector))
    stated, format_name = meta.description, format_name or meta.format
    own = _for_reader(options, meta, format_name)
    is_same = options.needs_vectors and (
        options.vector in (None, stated.vector_name) or source.written_as is not None
    )
    if stated.dim and stated.dtype and format_name == meta.format:
        source.described_as = Schema(**stated.items, columns=tuple(meta.columns))
    source, reading = owner.enter(
        read_source(source, format_name, own, context, stated.dtype if is_same else None)
    )
    if meta.guarded:
        reading = _unguarded(reading)
    metadata = {**reading.schema.metadata, **stated.metadata}
    if is_same and stated.dim in (None, reading.schema.dim):
        reading = _narrowed(reading, stated.dtype)
        reading = _with_items(reading, stated, _OF_VECTORS)
        reading = with_marks_applied(
            reading.with_batches(reading.batches, metadata=metadata), source
        )
    elif isinstance(options, TextReadOptions):
        reading = reading.with_batches(reading.batches, metadata=metadata)
    reading = _with_types(_with_items(reading, stated, _OF_TABLE), meta, source)
    reading.origin.is_limited = options.limit is not None
    if columns is not None:
        reading = ColumnsFile(columns, meta, wanted_beside(meta, options)).joined_to(
            reading, source
        )
    reading = _with_columns_listed(reading, meta, options)
    reading.origin.stored = reading.schema
    return source, reading


def with_stated_keys(reading: Reading, meta: MetaFile) -> Reading:
    """The name and the type of the keys that were written, wherever those are kept."""
    stated, schema = meta.description, reading.schema
    return reading.with_batches(
        reading.batches,
        key_name=schema.key_name or stated.key_name,
        integer_keys=bool(stated.integer_keys),
        key_type=np.dtype(meta.key_type) if meta.key_type else schema.key_type,
    )


def _for_reader(options: ReadOptions, meta: MetaFile, format_name: str | None) -> ReadOptions:
    """The reader knows nothing of the columns beside its file, nor of guards."""
    spelled = guarded if meta.guarded else str
    changes = {n: v for n, v in meta.read_with.items() if getattr(options, n) is None}
    if options.keep is not None:
        own = [spelled(n) for n in options.named_columns if n not in meta.columns_beside]
        changes["keep"] = ["*"] * (options.kept_columns is None) + own
    if options.text in meta.columns_beside:
        changes["text"] = None
    listed = listed_formats().get(format_name or "")
    is_keyless = meta.description.has_keys is False or "keys" in meta.files
    if listed and "key" in listed.load().options and options.key is None and is_keyless:
        changes["key"] = ""
    options = replace(options, **changes)
    names = {name: getattr(options, name) for name in ("key", "vector", "text")}
    changes = {name: own and spelled(own) for name, own in names.items()}
    return replace(options, **changes)


def _with_items(reading: Reading, stated: Description, names: tuple[str, ...]) -> Reading:
    items = {name: value for name in names if (value := getattr(stated, name)) is not None}
    if reading.schema.vector_name or reading.schema.vector_columns:
        items.pop("vector_name", None)
    return reading.with_batches(reading.batches, **items)


def _narrowed(reading: Reading, dtype: DType | None) -> Reading:
    """In the type that the values were widened from, for a format that lacks it."""
    wide = reading.schema.dtype
    if dtype is None or dtype == wide or reading.schema.scaled or not holds_exactly(wide, dtype):
        return reading

    def batches() -> Iterator[Batch]:
        for batch in reading.batches:
            with np.errstate(all="ignore"):
                vectors = cast(batch.vectors, dtype)
            if not np.array_equal(cast(vectors, wide), batch.vectors, equal_nan=True):
                raise reading.notes.error(
                    f'has values that are no {dtype}; delete the item "dtype" in its .meta.json'
                )
            yield replace(batch, vectors=vectors)

    return replace(reading.with_batches(batches(), dtype=dtype), view=None)


def _unguarded(reading: Reading) -> Reading:
    def cells(column: Column) -> list[Any]:
        return [unguarded(cell) if type(cell) is str else cell for cell in values_of(column)]

    schema = reading.schema
    batches = (
        replace(
            batch,
            keys=batch.keys and cells(batch.keys),
            columns={unguarded(name): cells(column) for name, column in batch.columns.items()},
        )
        for batch in reading.batches
    )
    key_name, text_name, *columns = cells([schema.key_name, schema.text_name, *schema.columns])
    return reading.with_batches(
        batches, key_name=key_name, text_name=text_name, columns=tuple(columns)
    )


def _with_types(reading: Reading, meta: MetaFile, source: Source) -> Reading:
    schema, stated = reading.schema, meta.description.column_types
    own = {n: kind for n, kind in schema.column_types.items() if n not in meta.categories}
    names = [n for n in schema.columns if n in stated and own.get(n) != stated[n]]
    if not (names := [name for name in names if name not in meta.columns_beside]):
        return reading

    def batches() -> Iterator[Batch]:
        for batch in reading.batches:
            own = {n: batch.columns[n] for n in names if n in batch.columns}
            own = {name: typed(name, cells, meta, source, True) for name, cells in own.items()}
            yield replace(batch, columns={**batch.columns, **own})

    types = {**schema.column_types, **{name: stated[name] for name in names}}
    return replace(reading.with_batches(batches(), column_types=types), view=None)


def _with_columns_listed(reading: Reading, meta: MetaFile, options: ReadOptions) -> Reading:
    schema, stated = reading.schema, meta.description
    found = dict.fromkeys((*schema.columns, *meta.columns_beside))
    columns = tuple(dict.fromkeys([*(name for name in meta.columns if name in found), *found]))
    beside = {n: kind for n, kind in stated.column_types.items() if n in meta.columns_beside}
    schema = replace(
        schema,
        columns=columns,
        column_types={**schema.column_types, **beside},
        further_vectors={**schema.further_vectors, **stated.further_vectors},
        text_name=_text_name(schema, meta, options, columns),
    )
    batches = (
        replace(b, columns={n: b.columns[n] for n in (*columns, *b.columns) if n in b.columns})
        for b in reading.batches
    )
    return replace(reading, schema=schema, batches=batches)


def _text_name(
    schema: Schema, meta: MetaFile, options: ReadOptions, columns: tuple[str, ...]
) -> str | None:
    if options.text is not None:
        return options.text if options.text in meta.columns_beside else schema.text_name
    stated = meta.description.text_name
    return stated if stated in ("", *columns) else schema.text_name
