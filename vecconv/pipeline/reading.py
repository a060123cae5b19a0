"""From a location to checked batches."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace

from vecconv.core.batch import Batch, Schema
from vecconv.core.errors import UsageError, show
from vecconv.core.format import Format, Reading
from vecconv.core.notes import Notes
from vecconv.core.options import Location, ReadOptions
from vecconv.core.source import Source
from vecconv.formats.detect import choose_reader, is_known_container
from vecconv.formats.registry import format_named
from vecconv.numeric.dtypes import requested_dtype
from vecconv.pipeline.casting import Caster, unscaled
from vecconv.pipeline.health import watch_duplicates, watch_values
from vecconv.pipeline.key_files import with_key_file
from vecconv.streams.compression import decompressed, is_zip, zip_member
from vecconv.streams.inputs import input_name, open_source, seekable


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
    with open_reading(location, format_name, options, notes) as (format, source, reading):
        yield prepare(format, source, with_key_file(reading, source, options), options)


@contextmanager
def open_reading(
    location: Location,
    format_name: str | None,
    options: ReadOptions,
    notes: Notes | None,
    filename: str | None = None,
) -> Iterator[tuple[Format, Source, Reading]]:
    """One file's rows, just as its format gives them. `filename` stands in for a temporary one."""
    if format_name:
        format_named(format_name)  # a misspelt name is refused before a pipe is touched
    name = input_name(location)
    with ExitStack() as stack:
        notes = notes.about(name) if notes else Notes(name)
        source = stack.enter_context(open_source(location, notes))
        source.filename = filename or source.filename
        if is_zip(source) and (options.member or not is_known_container(source, options)):
            archive = stack.enter_context(seekable(source))
            source = stack.enter_context(zip_member(archive, options.member))
            source = stack.enter_context(decompressed(source))
        elif options.member:
            raise UsageError(f"{name} is not a zip, so --member does not apply")
        format = choose_reader(source, options, format_name)
        options.refuse_unused(format.name, format.options)
        if format.reads_by_seeking:
            source = stack.enter_context(seekable(source))
        reading = format.read(source, options)
        # Closed first: workers must have stopped before their file is closed.
        batches = stack.enter_context(closing(_to_the_end(reading.batches, source, options)))
        yield format, source, replace(reading, batches=batches)


def _to_the_end(
    batches: Iterable[Batch], source: Source, options: ReadOptions
) -> Generator[Batch, None, None]:
    yield from batches
    # Compression checks its data only once its end has been asked for.
    if source.size is None and source is not source.stored and options.limit is None:
        while source.read(source.position, 1 << 16):
            pass


def prepare(format: Format, source: Source, reading: Reading, options: ReadOptions) -> Input:
    """Apply the read options that work alike for every format."""
    schema, batches = _limited(reading, options.limit)
    if (kept := options.kept_columns) is not None:
        schema, batches = _only_columns(schema, batches, kept, source)
    if schema.scaled:
        schema, batches = unscaled(schema, batches)
    if options.dtype is not None and options.dtype != schema.dtype:
        schema = replace(schema, dtype=options.dtype)
        batches = Caster(options.dtype, source.notes).over(batches)
    return Input(format, source, schema, checked(batches, source.notes), reading.estimated_rows)


def _only_columns(
    schema: Schema, batches: Iterable[Batch], kept: list[str], source: Source
) -> tuple[Schema, Iterable[Batch]]:
    if missing := [name for name in kept if name not in schema.columns]:
        others = ", ".join(map(show, schema.columns)) or "none"
        raise source.error(f"no column {show(missing[0])} to keep; its other columns: {others}")
    narrowed = (replace(b, columns={name: b.columns[name] for name in kept}) for b in batches)
    return replace(schema, columns=tuple(dict.fromkeys(kept))), narrowed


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
