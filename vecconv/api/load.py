"""Reading into memory, whole or a batch at a time."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, Unpack

from vecconv.api.arguments import Rows, inputs_of
from vecconv.api.keywords import BatchesKeywords, LoadKeywords
from vecconv.api.public import public, python_errors
from vecconv.api.table import Table
from vecconv.core.batch import Batch
from vecconv.core.context import Context, StartAgain
from vecconv.core.options import ReadOptions, WriteOptions
from vecconv.core.step_options import StepOptions
from vecconv.pipeline.job import Job, plan_job
from vecconv.pipeline.run import keeping_digits, read
from vecconv.reading.collect import collect


@public(ReadOptions, StepOptions, WriteOptions)
def load(path: Rows, *, format: str | None = None, **options: Unpack[LoadKeywords]) -> Table:
    """The whole table in memory. The options are those for reading, and the steps.

    Arguments:
        path: A path or URL, several of them, a database; or a table, a matrix or a frame.
        format: The input's format (default: by content).
    """
    context, (read_options, steps, overwrite) = Context(), _parse_options(options)
    inputs = inputs_of(path, format, read_options, context.notes)
    return run_load(plan_job(inputs, steps, overwrite=overwrite), context)


def run_load(job: Job, context: Context) -> Table:
    def attempts(job: Job) -> Table:
        if job.inputs.are_shards and job.step_options.is_empty:  # a step may be costly to repeat
            with suppress(StartAgain):
                return _load(job, replace(context.for_attempt(False), trusts_first_shard=True))
        return _load(job, context.for_attempt(False))

    with context:
        return keeping_digits(attempts, job)


def _load(job: Job, context: Context) -> Table:
    with read(job, context) as reading:
        in_place = context if job.step_options.is_empty else None
        contents = collect(reading, job.inputs.options.limit, in_place)
    return Table(reading.name, contents, reading.origin.format)


@public(ReadOptions, StepOptions, WriteOptions)
def batches(
    path: Rows, *, format: str | None = None, **options: Unpack[BatchesKeywords]
) -> Iterator[Batch]:
    """The rows in bounded memory. Each batch has `.keys`, `.vectors` and `.columns`.

    Arguments:
        path: A path or URL, several of them, a database; or a table, a matrix or a frame.
        format: The input's format (default: by content).
    """
    context, (read_options, steps, overwrite) = Context(), _parse_options(options)

    def generate() -> Iterator[Batch]:
        with python_errors():
            inputs = inputs_of(path, format, read_options, context.notes)
            with read(plan_job(inputs, steps, overwrite=overwrite), context) as reading:
                yield from reading.batches

    return generate()


def _parse_options(keywords: Mapping[str, Any]) -> tuple[ReadOptions, StepOptions, bool]:
    given = dict(keywords)
    read_options, steps = ReadOptions.take(given), StepOptions.take(given)
    write = WriteOptions.take(given)
    return steps.reading(read_options), steps, write.overwrite
