"""Shards read as one table. Every header is checked before any row is passed on."""

import io
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from vecconv.core.batch import Batch, DType, Schema
from vecconv.core.errors import VecconvError, show
from vecconv.core.format import Format, Reading
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.source import Source
from vecconv.numeric.dtypes import cast, holds_exactly
from vecconv.reading.folders.names import Shard
from vecconv.reading.one_file import open_reading
from vecconv.reading.resolve import Shards
from vecconv.reading.sidecars import with_key_file
from vecconv.steps.cast import unscaled
from vecconv.streams.parallel import ordered_map

_HEADERS_AT_ONCE = 8  # remote ones are mostly waiting


@dataclass(frozen=True)
class Header:
    name: str
    format: Format
    schema: Schema
    estimated_rows: int | None

    def refuse_misfit(self, name: str, schema: Schema) -> None:
        """Raise if the shard `name` cannot be in one table with this one."""
        if schema.dim != self.schema.dim:
            problem = f"rows of {schema.dim} values, but {self.name} has {self.schema.dim}"
        elif schema.has_keys != self.schema.has_keys:
            own, other = ("keys", "none") if schema.has_keys else ("no keys", "them")
            problem = f"{own}, but {self.name} has {other}"
        else:
            return
        raise VecconvError(f"{name}: this shard has {problem}; shards must be alike")


@contextmanager
def open_shards(
    shards: Shards, format_name: str | None, options: ReadOptions, notes: Notes | None
) -> Iterator[tuple[Format, Source, Reading]]:
    """The source has no bytes: it stands for all the files in messages and in progress."""
    notes = notes.about(shards.name) if notes else Notes(shards.name)
    headers = list(
        ordered_map(lambda s: header_of(s, format_name, options), shards.files, _HEADERS_AT_ONCE)
    )
    schema = _joint_schema(headers, options, notes)
    whole = Source(io.BytesIO(), notes, size=_total([shard.size for shard in shards.files]))
    rows = [h.schema.rows if h.schema.rows_certain else h.estimated_rows for h in headers]
    batches = _joined(shards.files, headers, schema, whole, format_name, options)
    with closing(batches):
        yield headers[0].format, whole, Reading(schema, batches, _total(rows))


def header_of(shard: Shard, format_name: str | None, options: ReadOptions) -> Header:
    with _open_shard(shard, format_name, options, Notes("", quiet=True)) as (format, _, reading):
        return Header(shard.name, format, reading.schema, reading.estimated_rows)


@contextmanager
def _open_shard(
    shard: Shard, format_name: str | None, options: ReadOptions, notes: Notes
) -> Iterator[tuple[Format, Source, Reading]]:
    with open_reading(shard.location, format_name, options, notes) as (format, source, reading):
        # A key file that was named has the keys of all the shards.
        keyed = with_key_file(reading, source, options) if options.keys_file is None else reading
        yield format, source, keyed


def _total(counts: list[int | None]) -> int | None:
    return None if None in counts else sum(filter(None, counts))


def _joint_schema(headers: list[Header], options: ReadOptions, notes: Notes) -> Schema:
    first, schemas = headers[0], [header.schema for header in headers]
    columns = first.schema.columns if options.keep is None else tuple(options.kept_columns or ())
    for header in headers:
        first.refuse_misfit(header.name, header.schema)
        odd = set(columns) - set(header.schema.columns)
        if options.keep is None:
            odd |= set(header.schema.columns) - set(columns)
        if odd:
            raise VecconvError(
                f"{header.name}: the column {show(min(odd))} is not in every shard; "
                "name the columns to carry with --keep, or none with --keep ''"
            )
    scaled = all(schema.scaled for schema in schemas)
    dtypes = [np.dtype(np.float32) if s.scaled and not scaled else s.dtype for s in schemas]
    dtype = reduce(_wider, dtypes)
    for header, own in zip(headers, dtypes, strict=True):
        if not holds_exactly(dtype, own):
            raise VecconvError(f"{header.name}: no type holds its {own} and the other shards' too")
        if own != dtypes[0]:
            notes.tally(f"shards of another type than {dtypes[0]}, so all are {dtype}", header.name)
    metadata, types = {}, dict(first.schema.column_types)
    for name in dict.fromkeys(name for schema in schemas for name in schema.metadata):
        if len({schema.metadata.get(name) for schema in schemas}) == 1:
            metadata[name] = first.schema.metadata[name]
        else:
            notes.warn(f"the shards differ in their metadata {show(name)}, which is left out")
    return replace(
        first.schema,
        dtype=dtype,
        scaled=scaled,
        rows=_total([schema.rows for schema in schemas]),
        rows_certain=all(schema.rows_certain for schema in schemas),
        integer_keys=all(schema.integer_keys for schema in schemas),
        columns=columns,
        column_types={
            name: kind
            for name, kind in types.items()
            if all(schema.column_types.get(name) == kind for schema in schemas)
        },
        metadata=metadata,
    )


def _wider(one: DType, other: DType) -> DType:
    choices = one, other, np.dtype(np.float32), np.dtype(np.float64)
    return next((c for c in choices if holds_exactly(c, one) and holds_exactly(c, other)), one)


def _joined(
    files: list[Shard],
    headers: list[Header],
    schema: Schema,
    whole: Source,
    format_name: str | None,
    options: ReadOptions,
) -> Generator[Batch, None, None]:
    rows = done = 0
    for shard, header in zip(files, headers, strict=True):
        left = replace(options, limit=None if options.limit is None else options.limit - rows)
        with _open_shard(shard, format_name, left, whole.notes) as (_, source, reading):
            header.refuse_misfit(shard.name, reading.schema)
            source.allocate, source.glance = whole.allocate, whole.glance
            source.skipped = None if whole.skipped is None else []
            rows_before, told = rows, 0
            try:
                for batch in _as_joint(reading, schema):
                    told = _pass_on_skips(source, whole, told, rows_before)
                    rows, whole.position = rows + len(batch), done + source.bytes_done
                    yield batch
            finally:
                source.notes.flush()
            _pass_on_skips(source, whole, told, rows_before)
            done += shard.size or source.bytes_done
        if options.limit is not None and rows >= options.limit:
            return


def _pass_on_skips(source: Source, whole: Source, told: int, rows_before: int) -> int:
    fresh = (source.skipped or [])[told:]
    if whole.skipped is not None:
        whole.skipped += [rows_before + row for row in fresh]
    return told + len(fresh)


def _as_joint(reading: Reading, joint: Schema) -> Iterator[Batch]:
    batches = reading.batches
    if reading.schema.scaled and not joint.scaled:
        batches = unscaled(reading.schema, batches)[1]
    for batch in batches:
        if batch.vectors.dtype != joint.dtype:
            batch = replace(batch, vectors=cast(batch.vectors, joint.dtype))
        yield replace(batch, columns={name: batch.columns[name] for name in joint.columns})
