"""From inputs to one reading, with the options applied that work alike for every format."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from vecconv.core.batch import Batch
from vecconv.core.context import Context
from vecconv.core.errors import BadRowError, VecconvError, counted, listed, show
from vecconv.core.options import ReadOptions, TextReadOptions
from vecconv.core.progress import ByteProgress
from vecconv.core.reading import Reading
from vecconv.formats.registry import is_built_in
from vecconv.reading.concat import open_shards
from vecconv.reading.inputs import InputHeader, Inputs
from vecconv.reading.joint_schema import as_joint, refuse_mismatch
from vecconv.reading.key_file import with_key_file
from vecconv.reading.one_input import open_input
from vecconv.streams.inputs import open_source


def open_inputs(inputs: Inputs, context: Context) -> Reading:
    """Rows with their keys, in the type that they are stored in. They end with `context`."""
    with advising():
        return prepared(_open(inputs, context), inputs, context)


def _open(inputs: Inputs, context: Context) -> Reading:
    if not (inputs.are_shards or inputs.in_memory):
        opened = open_input(inputs, context)
        return with_key_file(opened.reading, opened.keys, inputs.options)
    held = inputs.in_memory
    reading = held(inputs.options, context) if held else open_shards(inputs, context)
    named = inputs.keys_file
    keys = context.enter(open_source(named, reading.notes)) if named else None
    return with_key_file(reading, keys, inputs.options)


def prepared(reading: Reading, inputs: Inputs, context: Context) -> Reading:
    """The reading with what does not depend on how its files were opened."""
    options, format = inputs.options, reading.origin.format
    reading.origin.is_typed_by_digits = bool(format and format.is_text and options.dtype is None)
    reading = watching_bad_rows(reading)
    told_of_header = options.has_header is not None and options.refuses_unused
    if (
        told_of_header
        and format
        and (inputs.store or is_built_in(format))
        and "has_header" not in format.options
    ):
        reading.notes.warn(f"--has-header does not apply to {format.name}, and was ignored")
    if inputs.joint is not None:
        refuse_mismatch(InputHeader.of(reading), inputs.joint)
        reading = as_joint(
            reading, replace(inputs.joint.schema, metadata=reading.schema.metadata), context
        )
    if options.text == "":
        reading = reading.with_batches(reading.batches, text_name="")
    if is_for_texts := isinstance(options, TextReadOptions):
        from vecconv.reading.texts import without_vector_columns

        reading = without_vector_columns(reading, options)
    if options.keep is not None:
        reading = with_kept_columns(reading, options)
    if context.progress and not is_for_texts:  # embedding sets the pace, and reports it
        reading = reading.passed_through(_reporting(reading, context.progress))
    return reading


def with_kept_columns(reading: Reading, options: ReadOptions) -> Reading:
    own, kept = reading.schema.columns, list(dict.fromkeys(options.named_columns))
    if missing := [name for name in kept if name not in own]:
        problem = f"no column {show(missing[0])} to keep; its other columns: {listed(own, 100)}"
        raise reading.notes.error(problem)
    if options.kept_columns is None:
        return reading
    batches = (
        replace(
            batch, columns={name: batch.columns[name] for name in kept if name in batch.columns}
        )
        for batch in reading.batches
    )
    text = reading.schema.text_name
    has_text = text or reading.schema.framework  # its reader may have left the text out already
    reading = reading.with_batches(batches, columns=tuple(kept), late_columns=False)
    if not kept:
        return reading
    from vecconv.frameworks.documents import FieldChange  # which most jobs have no need to load
    from vecconv.frameworks.registry import with_copies_changed

    def if_kept(name: str) -> str | None:
        is_kept = name in kept or name.partition(".")[0] in kept or f"metadata.{name}" in kept
        return name if is_kept else None

    return with_copies_changed(reading, FieldChange(if_kept, bool(has_text) and text not in kept))


def _reporting(reading: Reading, progress: ByteProgress) -> Iterator[Batch]:
    for batch in reading.batches:
        progress(reading.origin.bytes_done, reading.origin.size or reading.origin.expected_bytes)
        yield batch


@contextmanager
def advising() -> Iterator[None]:
    """Adds the advice to the error of a bad row, unless no row before it was good."""
    try:
        yield
    except BadRowError as error:
        if error.good_rows:
            raise VecconvError(f"{error} (--on-bad-row skip leaves such rows out)") from None
        raise VecconvError(str(error)) from None


def watching_bad_rows(reading: Reading) -> Reading:
    def batches() -> Iterator[Batch]:
        is_empty = True
        with advising():
            for batch in reading.batches:
                is_empty = False
                yield batch
        if is_empty and (skipped := reading.origin.skipped_rows):
            first = reading.notes.first_tallied()
            raise reading.notes.error(
                f"skipping {counted(skipped, 'bad row')} leaves none"
                + (f" (first at {first})" if first else "")
                + "; if it is in another format, name that with --from"
            )

    return reading.passed_through(batches())
