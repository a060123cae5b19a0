"""From a location to checked batches."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from vecconv.core.batch import Batch, Schema
from vecconv.core.format import Format, Reading
from vecconv.core.notes import Notes
from vecconv.core.options import Location, ReadOptions
from vecconv.core.source import Source
from vecconv.formats.detect import choose_reader
from vecconv.formats.registry import format_named
from vecconv.numeric.dtypes import requested_dtype
from vecconv.pipeline.casting import Caster
from vecconv.pipeline.health import watch_duplicates, watch_values
from vecconv.pipeline.key_files import with_key_file
from vecconv.streams.inputs import input_name, open_source, spooled


@dataclass(frozen=True)
class Input:
    format: Format
    source: Source
    schema: Schema
    batches: Iterator[Batch]
    estimated_rows: int | None


@contextmanager
def open_input(
    location: Location, format_name: str | None, options: ReadOptions, notes: Notes | None = None
) -> Iterator[Input]:
    """`notes` are those of the job that this reading is part of."""
    options = replace(options, dtype=requested_dtype(options.dtype))
    if format_name:
        format_named(format_name)  # a misspelt name is refused before a pipe is touched
    name = input_name(location)
    with ExitStack() as stack:
        source = stack.enter_context(
            open_source(location, notes.about(name) if notes else Notes(name))
        )
        format = choose_reader(source, options, format_name)
        options.refuse_unused(format.name, format.options)
        if format.reads_by_seeking and source.size is None:
            source = stack.enter_context(spooled(source))
        reading = format.read(source, options)
        raw = iter(reading.batches)
        # Workers must have stopped before their file is closed.
        stack.callback(getattr(raw, "close", lambda: None))
        reading = with_key_file(replace(reading, batches=raw), source, options)
        schema, batches = _limited(reading, options.limit)
        if options.dtype is not None and options.dtype != schema.dtype:
            schema = replace(schema, dtype=options.dtype)
            batches = Caster(options.dtype, source.notes).over(batches)
        yield Input(format, source, schema, checked(batches, source.notes), reading.estimated_rows)


def checked(batches: Iterable[Batch], notes: Notes) -> Iterator[Batch]:
    """Pass batches on, and at their end warn of whatever was odd about them."""
    yield from watch_duplicates(watch_values(filter(len, batches), notes), notes)
    notes.flush()


def _limited(reading: Reading, limit: int | None) -> tuple[Schema, Iterable[Batch]]:
    schema = reading.schema
    if limit is None:
        return schema, reading.batches

    def first_rows(left: int) -> Iterator[Batch]:
        for batch in reading.batches if left else ():
            yield batch.take(slice(left))
            if (left := left - len(batch)) <= 0:
                return

    rows = None if schema.rows is None else min(schema.rows, limit)
    return replace(schema, rows=rows), first_rows(limit)
