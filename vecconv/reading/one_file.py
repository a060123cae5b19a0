"""From a location, through its wrappers, to the reader that fits it."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

from vecconv.core.batch import Batch
from vecconv.core.errors import UsageError
from vecconv.core.format import Format, Reading
from vecconv.core.notes import Notes
from vecconv.core.options import Location, ReadOptions
from vecconv.core.source import Source
from vecconv.formats.detect import choose_reader, is_known_container
from vecconv.formats.registry import format_named
from vecconv.streams.compression import decompressed, is_zip, zip_member
from vecconv.streams.inputs import input_name, open_source, seekable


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
        elif options.member and options.refuses_unused:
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
