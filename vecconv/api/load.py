"""Reading into memory, whole or a batch at a time."""

from collections.abc import Iterator, Mapping
from typing import Any, Unpack

from vecconv.api.arguments import inputs_of
from vecconv.api.keywords import LoadKeywords
from vecconv.api.table import Table
from vecconv.core.batch import Batch
from vecconv.core.context import Context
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
    with context:
        return keeping_digits(lambda job: _load(job, context.for_attempt(False)), job)


def _load(job: Job, context: Context) -> Table:
    with read(job, context) as reading:
        steps = job.step_options  # a frame to join cannot be compared
        in_place = context if steps.join is None and steps == NO_STEPS else None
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
    return read_options, steps, write.overwrite
