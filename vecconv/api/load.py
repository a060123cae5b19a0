"""Reading into memory, whole or a batch at a time."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, Unpack

from vecconv.api.arguments import inputs_of
from vecconv.api.keywords import LoadKeywords
from vecconv.api.table import Table
from vecconv.core.batch import Batch
from vecconv.core.context import Context, StartAgain
from vecconv.core.options import PathsOrUrls, ReadOptions, WriteOptions, refuse_unknown
from vecconv.core.step_options import NO_STEPS, StepOptions
from vecconv.pipeline.job import Job, plan_job
from vecconv.pipeline.run import keeping_digits, read
from vecconv.reading.collect import collect


def load(path: PathsOrUrls, *, format: str | None = None, **options: Unpack[LoadKeywords]) -> Table:
    """The whole table in memory. The options are those for reading, and the steps."""
    context, (read_options, steps, overwrite) = Context(), _parse_options(options)
    inputs = inputs_of(path, format, read_options, context.notes)
    return run_load(plan_job(inputs, steps, overwrite=overwrite), context)


def run_load(job: Job, context: Context) -> Table:
    def attempts(job: Job) -> Table:
        if job.inputs.are_shards and _has_no_steps(job):  # a step may be costly to repeat
            with suppress(StartAgain):
                return _load(job, replace(context.for_attempt(False), trusts_first_shard=True))
        return _load(job, context.for_attempt(False))

    with context:
        return keeping_digits(attempts, job)


def _has_no_steps(job: Job) -> bool:
    steps = job.step_options  # a frame to join cannot be compared
    return steps.join is None and steps == NO_STEPS


def _load(job: Job, context: Context) -> Table:
    with read(job, context) as reading:
        in_place = context if _has_no_steps(job) else None
        contents = collect(reading, job.inputs.options.limit, in_place)
    return Table(reading.name, contents, reading.origin.format)


def batches(
    path: PathsOrUrls, *, format: str | None = None, **options: Unpack[LoadKeywords]
) -> Iterator[Batch]:
    """The rows in bounded memory. Each batch has `.keys`, `.vectors` and `.columns`."""
    context, (read_options, steps, overwrite) = Context(), _parse_options(options)

    def generate() -> Iterator[Batch]:
        inputs = inputs_of(path, format, read_options, context.notes)
        with read(plan_job(inputs, steps, overwrite=overwrite), context) as reading:
            yield from reading.batches

    return generate()


def _parse_options(keywords: Mapping[str, Any]) -> tuple[ReadOptions, StepOptions, bool]:
    given = dict(keywords)
    read_options, steps = ReadOptions.take(given), StepOptions.take(given)
    write = WriteOptions(
        overwrite=bool(steps.missing_out or steps.map_out or steps.duplicates_out)
        and given.pop("overwrite", False)
    )
    refuse_unknown(given, ReadOptions, StepOptions)
    return steps.reading(read_options), steps, write.overwrite
