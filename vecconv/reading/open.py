"""From a location to checked batches."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace

from vecconv.core.batch import Batch, Schema
from vecconv.core.errors import UsageError, show
from vecconv.core.format import Format, Reading
from vecconv.core.notes import Notes
from vecconv.core.options import Inputs, Location, ReadOptions
from vecconv.core.source import Source
from vecconv.core.step_options import NO_STEPS, StepOptions
from vecconv.numeric.dtypes import requested_dtype
from vecconv.reading.concat import open_shards
from vecconv.reading.one_file import open_reading
from vecconv.reading.resolve import Found, Shards, find_input, locations_of
from vecconv.reading.sidecars import with_key_file
from vecconv.steps.order import Steps
from vecconv.streams.outputs import is_stream


@dataclass(frozen=True)
class Input:
    format: Format
    source: Source
    schema: Schema
    batches: Iterator[Batch]
    estimated_rows: int | None
    stored: Schema
    """As the file has it, before any option or step."""
    locations: Sequence[Location] = ()
    """The files that it comes from."""

    @property
    def repeatable(self) -> bool:
        return not any(map(is_stream, self.locations))


@contextmanager
def open_input(
    location: Inputs,
    format_name: str | None,
    options: ReadOptions,
    notes: Notes | None = None,
    steps: StepOptions = NO_STEPS,
    overwrite: bool = False,
) -> Iterator[Input]:
    """Values ready for use. `notes` are those of the job that this reading is part of."""
    options = for_values(options)
    planned = Steps(steps, options, notes or Notes(""), overwrite)
    with open_rows(location, format_name, options, notes) as rows, ExitStack() as stack:
        yield with_steps(rows, planned, stack)


def for_values(options: ReadOptions) -> ReadOptions:
    """With `dtype` settled, for a reading that does not end in a file."""
    if str(dtype := requested_dtype(options.dtype)) == "int8":
        raise UsageError("--dtype int8 is for writing; reading applies the scales and gives floats")
    return replace(options, dtype=dtype)


def with_steps(rows: Input, steps: Steps, stack: ExitStack) -> Input:
    schema, batches = steps.apply(rows.schema, rows.batches, rows.source.notes, stack)
    return replace(rows, schema=schema, batches=batches)


@contextmanager
def open_rows(
    inputs: Inputs | Shards, format_name: str | None, options: ReadOptions, notes: Notes | None
) -> Iterator[Input]:
    """Rows with their keys, in the type that they are stored in, and not yet checked."""
    notes = notes or Notes("")
    found = find_input(inputs, format_name, options, notes)
    with open_found(found, format_name, options, notes) as (format, source, reading):
        rows = as_input(format, source, with_key_file(reading, source, options), options)
        yield replace(rows, locations=locations_of(found))


def open_found(
    found: Found, format_name: str | None, options: ReadOptions, notes: Notes | None
) -> AbstractContextManager[tuple[Format, Source, Reading]]:
    if isinstance(found, Shards):
        return open_shards(found, format_name, options, notes)
    return open_reading(found, format_name, options, notes)


def as_input(format: Format, source: Source, reading: Reading, options: ReadOptions) -> Input:
    """Apply the read options that work alike for every format."""
    schema, batches = _limited(reading, options.limit)
    if (kept := options.kept_columns) is not None:
        schema, batches = _only_columns(schema, batches, kept, source)
    filled = filter(len, batches)
    return Input(format, source, schema, filled, reading.estimated_rows, reading.schema)


def _only_columns(
    schema: Schema, batches: Iterable[Batch], kept: list[str], source: Source
) -> tuple[Schema, Iterable[Batch]]:
    if missing := [name for name in kept if name not in schema.columns]:
        others = ", ".join(map(show, schema.columns)) or "none"
        raise source.error(f"no column {show(missing[0])} to keep; its other columns: {others}")
    narrowed = (replace(b, columns={name: b.columns[name] for name in kept}) for b in batches)
    return replace(schema, columns=tuple(dict.fromkeys(kept))), narrowed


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
