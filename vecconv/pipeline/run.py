"""Converting one table: read, reshape, write."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace

from vecconv.core.batch import Batch, Schema
from vecconv.core.errors import VecconvError
from vecconv.core.format import Format
from vecconv.core.notes import Notes
from vecconv.core.options import Inputs, ReadOptions
from vecconv.core.source import Source
from vecconv.core.step_options import NO_STEPS, StepOptions
from vecconv.numeric.dtypes import requested_dtype
from vecconv.pipeline.report import Report
from vecconv.reading.open import open_rows
from vecconv.reading.resolve import find_input, locations_of
from vecconv.reading.sidecars import key_files_beside
from vecconv.steps.order import Steps
from vecconv.streams.inputs import refuse_stdin_twice
from vecconv.streams.locations import shown
from vecconv.writing.append import appended, open_store
from vecconv.writing.split import check_parts, write_parts
from vecconv.writing.target import Target
from vecconv.writing.write import CountWasWrong, write_output

Progress = Callable[[int, int | None], None]
"""Called with the bytes read so far, and their total if it is known."""


def run_conversion(
    source: Inputs,
    source_format: str | None,
    read: ReadOptions,
    target: Target,
    step_options: StepOptions = NO_STEPS,
    progress: Progress | None = None,
    *,
    notes: Notes | None = None,
    admit: Callable[[Schema, Format], None] | None = None,
) -> Report:
    """`admit` may refuse the input's schema for the output's format, before any row is read."""
    started = time.perf_counter()
    read = replace(read, dtype=requested_dtype(read.dtype))
    notes = notes or Notes(target.name)
    found = find_input(source, source_format, read, notes)
    files = locations_of(found)
    refuse_stdin_twice(*files, read.keys_file, step_options.select_file, step_options.map)
    steps = plan_steps(step_options, read, target, notes)
    inputs = *files, read.keys_file, *(keys for file in files for keys in key_files_beside(file))
    target.refuse_to_replace(*inputs, also=step_options.missing_out)
    if target.options.shard_rows:
        check_parts(target, *inputs)

    def attempt(trust_count: bool) -> Report:
        with open_rows(found, source_format, read, steps.notes) as rows:
            batches = _reporting(rows.batches, rows.source, progress) if progress else rows.batches
            can_start_again = rows.repeatable and not target.is_stream
            can_start_again &= target.options.keys_out != "-"
            suited = target.suited_to(rows.format, rows.schema)
            if admit:
                admit(rows.schema, suited.format)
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
        steps.notes = steps.notes.about(target.name)
    try:
        return attempt(trust_count=False)
    except CountWasWrong:
        raise VecconvError(
            f"{shown(files[0])}: its reader gave another number of rows than it promised"
        ) from None


def plan_steps(options: StepOptions, read: ReadOptions, target: Target, notes: Notes) -> Steps:
    target.refuse_dtype(read.dtype)
    target.refuse_to_replace(options.select_file, options.map, also=options.missing_out)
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
        write = write_parts if target.options.shard_rows else write_output
        report = write(schema, batches, target, notes, steps.read.workers, trust_count=trust_count)
    grown = None if store is None else report.rows - (store.schema.rows or 0)
    return replace(
        report, appended=grown, largest_error=steps.largest_error, coverage=steps.coverage
    )


def _reporting(batches: Iterable[Batch], source: Source, progress: Progress) -> Iterator[Batch]:
    for batch in batches:
        progress(source.bytes_done, source.stored.size)
        yield batch
