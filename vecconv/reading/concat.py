"""Shards read as one table. As a rule, every header is checked before any row is passed on."""

import json
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace

import numpy as np

from vecconv.core.batch import Batch, Schema
from vecconv.core.context import Context, StartAgain
from vecconv.core.errors import VecconvError, show
from vecconv.core.notes import Notes
from vecconv.core.reading import Origin, Reading
from vecconv.reading.folders.hive import with_partition_columns
from vecconv.reading.folders.names import with_splits
from vecconv.reading.inputs import InputHeader, Inputs, Shard
from vecconv.reading.joint_schema import as_joint, joint_schema, refuse_mismatch, total
from vecconv.reading.key_file import with_key_file
from vecconv.reading.one_input import open_input
from vecconv.reading.resolve import refuse_changed
from vecconv.reading.small_shards import MANY_SHARDS, Run, is_like, read_runs
from vecconv.streams.parallel import ordered_map

_HEADERS_AT_ONCE = 8  # remote ones are mostly waiting
_SMALL_BYTES = 4 << 20


def open_shards(inputs: Inputs, context: Context) -> Reading:
    notes, headers = context.notes.about(inputs.name), []
    inputs = replace(inputs, files=with_splits(inputs.files))
    if context.trusts_first_shard and (reading := _like_the_first(inputs, notes, context)):
        return reading
    inputs, found = in_one_text_type(inputs)
    for header in found:
        if isinstance(header, VecconvError):
            raise header
        headers.append(header)
    schema = joint_schema(headers, inputs.options.kept_columns, notes)
    schema = replace(schema, metadata=_joint_metadata(headers, notes))
    origin = Origin(notes, headers[0].format, schema, total([shard.size for shard in inputs.files]))
    origin.is_preview = context.preview and any(file.is_remote for file in inputs.locations)
    rows = [h.schema.rows if h.schema.rows_certain else h.estimated_rows for h in headers]
    batches = context.enter(closing(_joined(inputs, schema, origin, context, headers[0])))
    return Reading(schema, batches, total(rows), origin=origin)


def _like_the_first(inputs: Inputs, notes: Notes, context: Context) -> Reading | None:
    """Many small shards cost mostly their opening, so each header is checked as its rows come."""
    files, size = inputs.files, total([shard.size for shard in inputs.files])
    if not size or len(files) < MANY_SHARDS or size > len(files) * _SMALL_BYTES:
        return None
    if inputs.options.limit is not None or inputs.keys_file:
        return None
    sample = files[0], files[len(files) // 2], files[-1]
    found = read_headers(replace(inputs, files=sample))
    headers = [header for header in found if isinstance(header, InputHeader)]
    if len(headers) < len(sample) or not all(is_like(one, headers[0]) for one in headers):
        return None
    schema = joint_schema(headers, inputs.options.kept_columns, notes)
    if not {*inputs.options.named_columns} <= {*schema.columns}:  # another shard may have it
        return None
    schema = replace(schema, rows=None, rows_certain=False)
    rows = sum(header.schema.rows or header.estimated_rows or 0 for header in headers)
    origin = Origin(notes, headers[0].format, schema, size)
    batches = context.enter(closing(_joined(inputs, schema, origin, context, headers[0], True)))
    estimate = rows * size // max(1, sum(shard.size or 0 for shard in sample))
    return Reading(schema, batches, estimate, origin=origin)


def in_one_text_type(inputs: Inputs) -> tuple[Inputs, list[InputHeader | VecconvError]]:
    """If one shard is float64, the text of the others is too: 0.1 must not pass through float32."""
    found = list(read_headers(inputs))
    types = {header.schema.dtype.name for header in found if isinstance(header, InputHeader)}
    if inputs.options.dtype is None and {"float32", "float64"} <= types:
        inputs = inputs.read_as(np.float64)
        found = list(read_headers(inputs))
    schemas = [header.schema for header in found if isinstance(header, InputHeader)]
    keyed = [schema for schema in schemas if schema.has_keys]
    # The first slice of a frame has pandas' plain index, so those of the others only number rows.
    is_numbered = all(s.integer_keys and not s.key_name and "key" in s.evident_roles for s in keyed)
    is_mixed = 0 < len(keyed) < len(schemas) and len({schema.dim for schema in schemas}) == 1
    if is_mixed and is_numbered and inputs.options.key is None:
        inputs = replace(inputs, options=replace(inputs.options, key=""))
        found = list(read_headers(inputs))
    return inputs, found


def read_headers(inputs: Inputs) -> Iterator[InputHeader | VecconvError]:
    """For each shard, its header or why it cannot be read."""

    def header_of(shard: Shard) -> InputHeader | VecconvError:
        try:
            with _open_shard(inputs, shard, Context(Notes("", quiet=True))) as reading:
                return InputHeader.of(reading)
        except VecconvError as error:
            return error

    yield (first := header_of(inputs.files[0]))
    known: dict[str, InputHeader] = {}
    if isinstance(first, InputHeader):
        for run in read_runs(inputs, first, "count"):
            for shard, rows in zip(run.shards, run.rows, strict=False):
                schema = replace(first.schema, rows=None if first.schema.rows is None else rows)
                known[shard.name] = InputHeader(shard.name, first.format, schema, rows)
    rest = [shard for shard in inputs.files[1:] if shard.name not in known]
    with closing(ordered_map(header_of, rest, _HEADERS_AT_ONCE)) as others:
        yield from (known.get(shard.name) or next(others) for shard in inputs.files[1:])


@contextmanager
def _open_shard(inputs: Inputs, shard: Shard, outer: Context) -> Iterator[Reading]:
    options = inputs.options
    if shard.partition and options.keep is not None:
        own = [name for name in options.named_columns if name not in shard.partition]
        options = replace(options, keep=["*"] * (options.kept_columns is None) + own)
    one = inputs.only(shard)
    one = one if options is inputs.options else replace(one, options=options)
    with outer.for_part() as context:
        # A key file that was named has the keys of all the shards.
        opened = open_input(one, context, takes_named=False)
        yield with_partition_columns(with_key_file(opened.reading, opened.keys, options), shard)


def _joint_metadata(headers: Sequence[InputHeader], notes: Notes) -> dict[str, str]:
    metadata, each = {}, [header.schema.metadata for header in headers]
    for name in dict.fromkeys(name for entries in each for name in entries):
        if len({entries.get(name) for entries in each}) == 1:
            metadata[name] = each[0][name]
        else:
            own = [entries.get(name) for entries in each]
            metadata[listing := f"{name}.by_shard"] = json.dumps(own, ensure_ascii=False)
            notes.remark(f"the shards differ in their metadata, so {show(listing)} lists it")
    return metadata


def _joined(
    inputs: Inputs,
    schema: Schema,
    origin: Origin,
    context: Context,
    head: InputHeader,
    must_be_alike: bool = False,
) -> Generator[Batch, None, None]:
    rows, limit = 0, inputs.options.limit
    for shards, together in _parts(inputs, schema, head, context):
        rest = inputs
        if limit is not None:
            rest = replace(inputs, options=replace(inputs.options, limit=limit - rows))
        first, skipped, done = rows + origin.skipped_rows, origin.skipped_rows, origin.bytes_done
        with (
            nullcontext(together) if together else _open_shard(rest, shards[0], context) as reading
        ):
            if must_be_alike and not (together or is_like(InputHeader.of(reading), head)):
                raise StartAgain
            refuse_mismatch(
                InputHeader.of(reading), InputHeader(inputs.files[0].name, None, schema)
            )
            try:
                for batch in as_joint(reading, schema, context).batches:
                    rows += len(batch)
                    origin.skipped_rows = skipped + reading.origin.skipped_rows
                    origin.bytes_done = origin.unpacked_bytes_done = (
                        done + reading.origin.bytes_done
                    )
                    if rows == limit:  # no more will be asked for
                        refuse_changed(inputs)
                    assert batch.source_rows is not None
                    columns = batch.columns if context.wants_columns or not together else {}
                    yield replace(batch, columns=columns, source_rows=first + batch.source_rows)
            finally:
                reading.notes.flush()
        origin.skipped_rows = skipped + reading.origin.skipped_rows
        origin.bytes_done = done + (sum(s.size or 0 for s in shards) or reading.origin.bytes_done)
        if rows == limit:
            return
    refuse_changed(inputs)


def _parts(
    inputs: Inputs, schema: Schema, head: InputHeader, context: Context
) -> Iterator[tuple[Sequence[Shard], Reading | None]]:
    """Runs with their rows, and single shards that are yet to be opened."""
    keeps_all = context.allocate is not np.empty and inputs.options.keep is None
    # A run would have to be converted or numbered as each of its shards, and errors name one.
    is_joint = is_like(replace(head, schema=schema), head, "metadata", "late_columns")
    runs = read_runs(inputs, head, "load" if keeps_all else "stream") if is_joint else None
    for run in context.enter(closing(runs)) if runs else [Run(inputs.files)]:
        yield from [(run.shards, run.reading)] if run.reading else (([s], None) for s in run.shards)
