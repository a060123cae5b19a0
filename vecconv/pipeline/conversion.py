"""Writing a file from another: read, reshape, write."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from vecconv.core.batch import Batch, Schema
from vecconv.core.errors import VecconvError
from vecconv.core.notes import Notes
from vecconv.core.options import Location, ReadOptions, WriteOptions, refuse_unknown
from vecconv.core.source import Source
from vecconv.core.step_options import NO_STEPS, StepOptions
from vecconv.numeric.dtypes import requested_dtype
from vecconv.pipeline.appending import appended, open_store
from vecconv.pipeline.key_files import key_files_beside
from vecconv.pipeline.reading import open_rows
from vecconv.pipeline.report import Report
from vecconv.pipeline.steps import Steps
from vecconv.pipeline.target import Target, plan_target
from vecconv.pipeline.writing import CountWasWrong, write_output

Progress = Callable[[int, int | None], None]
"""Called with the bytes read so far, and their total if it is known."""


def convert(
    source: Location,
    target: Location,
    *,
    source_format: str | None = None,
    target_format: str | None = None,
    **options: Any,
) -> Report:
    """Convert in bounded memory. The output appears whole or not at all."""
    read, write = ReadOptions.take(options), WriteOptions.take(options)
    steps = StepOptions.take(options)
    refuse_unknown(options, ReadOptions, WriteOptions, StepOptions)
    planned = plan_target(target, target_format, write)
    return run_conversion(source, source_format, read, planned, steps)


def run_conversion(
    source: Location,
    source_format: str | None,
    read: ReadOptions,
    target: Target,
    step_options: StepOptions = NO_STEPS,
    progress: Progress | None = None,
) -> Report:
    started = time.perf_counter()
    read = replace(read, dtype=requested_dtype(read.dtype))
    inputs = source, read.keys_file, *key_files_beside(source)
    target.refuse_to_replace(*inputs, also=step_options.missing_out)
    steps = plan_steps(step_options, read, target, Notes(target.name))

    def attempt(trust_count: bool) -> Report:
        with open_rows(source, source_format, read, steps.notes) as rows:
            batches = _reporting(rows.batches, rows.source, progress) if progress else rows.batches
            can_start_again = rows.source.stored.path is not None and not target.is_stream
            can_start_again &= target.options.keys_out != "-"
            suited = target.suited_to(rows.format, rows.schema)
            trust_count &= can_start_again
            report = reshape_and_write(
                rows.schema, batches, rows.source.notes, steps, suited, trust_count
            )
        seconds = time.perf_counter() - started
        return replace(report, source_format=rows.format.name, seconds=seconds)

    # A header is nearly always right, so it is worth a rare second try to skip counting first.
    try:
        return attempt(trust_count=not read.ignore_count and read.on_bad_row != "skip")
    except CountWasWrong:
        steps.notes = Notes(target.name, steps.notes.said)
    try:
        return attempt(trust_count=False)
    except CountWasWrong:
        raise VecconvError(
            f"{source}: its reader gave another number of rows than it promised"
        ) from None


def plan_steps(options: StepOptions, read: ReadOptions, target: Target, notes: Notes) -> Steps:
    target.refuse_dtype(read.dtype)
    target.refuse_to_replace(options.select_file, also=options.missing_out)
    overwrite, keeps_scales = target.options.overwrite, target.format.holds_scales
    return Steps(options, read, notes, overwrite, target.scratch, keeps_scales)


def reshape_and_write(
    schema: Schema,
    batches: Iterable[Batch],
    source_notes: Notes,
    steps: Steps,
    target: Target,
    trust_count: bool = False,
) -> Report:
    notes = steps.notes
    with ExitStack() as stack:
        store = stack.enter_context(open_store(target, notes)) if target.options.append else None
        steps.sees_whole_table = store is None
        schema, batches = steps.apply(schema, batches, source_notes, stack)
        if store is not None:
            schema, batches = appended(store, schema, batches, steps, target, stack)
        if target.options.append:
            target = replace(target, options=replace(target.options, overwrite=True))
        report = write_output(
            schema, batches, target, notes, steps.read.workers, trust_count=trust_count
        )
    grown = None if store is None else report.rows - (store.schema.rows or 0)
    return replace(
        report, appended=grown, largest_error=steps.largest_error, coverage=steps.coverage
    )


def _reporting(batches: Iterable[Batch], source: Source, progress: Progress) -> Iterator[Batch]:
    for batch in batches:
        progress(source.bytes_done, source.stored.size)
        yield batch
