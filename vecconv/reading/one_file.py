"""From a location, through its wrappers, to the reader that fits it."""

from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

import numpy as np

from vecconv.core.batch import Batch, DType
from vecconv.core.context import Context
from vecconv.core.errors import DigitsLost, UsageError
from vecconv.core.format import Format
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Origin, Reading
from vecconv.core.source import Source
from vecconv.formats.detect import choose_reader, is_known_container
from vecconv.formats.registry import format_named
from vecconv.numeric.dtypes import cast
from vecconv.reading.as_asked import as_asked
from vecconv.reading.inputs import Inputs
from vecconv.reading.scales import with_marks_applied
from vecconv.streams.compression import decompressed, is_tar, is_zip, zip_member
from vecconv.streams.inputs import open_source, seekable


@contextmanager
def open_file(inputs: Inputs, context: Context) -> Iterator[tuple[Source, Reading]]:
    """The rows of the one file in `inputs`, as its format gives them, and numbered."""
    if inputs.format_name:
        format_named(inputs.format_name)  # a misspelled name is refused before a pipe is touched
    with (
        open_source(inputs.files[0].location, context.notes) as source,
        read_source(source, inputs.format_name, inputs.options, context) as opened,
    ):
        yield opened


@contextmanager
def read_source(
    source: Source,
    format_name: str | None,
    options: ReadOptions,
    context: Context,
    text_type: DType | None = None,
) -> Iterator[tuple[Source, Reading]]:
    """The bytes that the reader was given, which may be unpacked or copied, and its rows.

    `text_type` is the type that the values of a text format are known to have been written from.
    """
    with ExitStack() as stack:
        if is_zip(source) and not is_known_container(source, options):
            archive = stack.enter_context(seekable(source))
            source = stack.enter_context(zip_member(archive, options.member))
            source = stack.enter_context(decompressed(source))
        elif is_tar(source):
            from vecconv.streams.tar import tar_member  # tarfile is slow to import

            source = stack.enter_context(tar_member(source, options.member))
            source = stack.enter_context(decompressed(source))
        elif options.member and options.refuses_unused and not is_zip(source):
            raise UsageError(f"{source.name} is not a zip or a tar, so --member does not apply")
        format = choose_reader(source, options, format_name)
        if options.collection and options.refuses_unused and "collection" not in format.options:
            raise UsageError(
                f"--collection does not apply to {format.name}: it chooses what to read; "
                "to name the collection that is written in a database, pass --collection-name"
            )
        options.refuse_unused(format.name, format.options | {"bytes_as"})  # see `as_asked`
        if format.reads_by_seeking:
            source = stack.enter_context(seekable(source))
        reading = with_marks_applied(_read(format, source, options, text_type), source)
        stored = source.stored
        origin = Origin(
            source.notes, format, reading.schema, None if stored.folder else stored.size
        )
        origin.is_unpacked = source is not stored
        origin.is_preview = context.preview and stored.url is not None
        # Closed first: workers must have stopped before their file is closed.
        with numbered_rows(replace(reading, origin=origin), source, options, context) as numbered:
            yield source, numbered


def _read(format: Format, source: Source, options: ReadOptions, dtype: DType | None) -> Reading:
    if dtype is None or not format.is_text:
        return format.read(source, options)
    reading = format.read(source, replace(options, dtype=dtype))
    batches = (replace(batch, vectors=cast(batch.vectors, dtype)) for batch in reading.batches)
    return reading.with_batches(batches, dtype=dtype)


@contextmanager
def numbered_rows(
    reading: Reading, source: Source, options: ReadOptions, context: Context
) -> Iterator[Reading]:
    with closing(_batches(reading, source, options, context)) as batches:
        numbered = reading.passed_through(_numbered(reading.with_batches(batches), source))
        yield as_asked(numbered, options)


def _batches(
    reading: Reading, source: Source, options: ReadOptions, context: Context
) -> Generator[Batch, None, None]:
    source.allocate, source.wants_columns = context.allocate, context.wants_columns
    source.preview = reading.origin.is_preview
    try:
        yield from reading.batches
    except DigitsLost:
        cause = "its first values are float32, but a later one has digits that only float64 keeps"
        raise DigitsLost(f"{source.name}: {cause}") from None
    # Compression checks its data only once its end has been asked for.
    if source.size is None and source is not source.stored and options.limit is None:
        while source.read(source.position, 1 << 16):
            pass


def _numbered(reading: Reading, source: Source) -> Iterator[Batch]:
    """The batches with their rows' numbers in the file, where skipped rows count too."""
    good, origin = 0, reading.origin
    for batch in filter(len, reading.batches):
        first, skipped = good + origin.skipped_rows, source.skipped
        rows = (
            np.arange(first, first + len(batch)) if batch.source_rows is None else batch.source_rows
        )
        good += len(batch)
        if skipped:
            before = np.searchsorted(skipped, rows - origin.skipped_rows, "right")
            rows += before
            origin.skipped_rows += int(before[-1])
            del skipped[: before[-1]]
        origin.bytes_done, origin.unpacked_bytes_done = source.bytes_done, source.position
        source.stored.check_unchanged()  # a reader that maps the file has not looked
        columns = batch.columns
        if not source.wants_columns:
            columns = {n: c for n, c in columns.items() if n not in reading.schema.columns}
        yield replace(batch, columns=columns, source_rows=rows)
    origin.skipped_rows += len(source.skipped)
