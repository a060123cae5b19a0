"""Running a job: open the inputs, apply the steps, write."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import product
from typing import TypeVar

from vecconv.core.context import Context, StartAgain
from vecconv.core.errors import DigitsLost, VecconvError
from vecconv.core.garbage import seldom_collecting
from vecconv.core.reading import Reading
from vecconv.core.report import Report
from vecconv.pipeline.job import Job
from vecconv.reading.folders.pointer import point_to_neighbour
from vecconv.reading.open import open_inputs
from vecconv.steps.keep import Keep

T = TypeVar("T")


def keeping_digits(action: Callable[..., T], *jobs: Job) -> T:
    """`action` of the jobs. If a late value of text needs float64, it starts again with that."""
    ways = ([job, job.in_float64()] if job.inputs.options.dtype is None else [job] for job in jobs)
    # A shard that is converted alone has the type of them all, so its coordinator starts again.
    is_final = any(job.has_stream or job.inputs.joint for job in jobs)
    *earlier, last = [jobs] if is_final else product(*ways)
    for attempt in earlier:
        with suppress(DigitsLost):
            return action(*attempt)
    return action(*last)


def run(job: Job, context: Context) -> Report:
    started = time.perf_counter()
    report = keeping_digits(lambda job: _run(job, context), job)
    job.finish()
    return replace(report, seconds=time.perf_counter() - started)


def _run(job: Job, context: Context) -> Report:
    assert job.target is not None
    context.workers, context.scratch = job.inputs.options.workers, job.target.scratch
    flags = {"--allow-loss": job.target.options.allow_loss}
    flags["--drop-meta"] = job.target.options.drop_meta
    context.notes.accepted.update(flag for flag, is_given in flags.items() if is_given)
    reads = [job.inputs.options, *(step.read for step in job.steps if isinstance(step, Keep))]
    context.notes.writes_all_columns = all(read.kept_columns is None for read in reads)
    # A header and the first rows are nearly always right, which is worth a rare second try.
    from vecconv.pipeline.slow_kernel import noting_slow_kernel
    from vecconv.writing.write import write

    embedded = 0
    for may_start_again in (True, False) if job.may_start_again else (False,):
        with suppress(StartAgain), context.for_attempt(may_start_again) as attempt:
            reading = open_inputs(job.inputs, attempt)
            if job.step_options.join is None and not job.inputs.joint:
                point_to_neighbour(reading, job.inputs)
            target = job.target.suited_to(reading.origin.format, reading.schema)
            attempt.wants_columns = job.inputs.options.kept_columns != [] or target.has_layouts
            rows = noting_slow_kernel(reshape(reading, job, attempt), target.format, attempt.notes)
            if job.step_options.rename:
                target = target.with_names_changed(reading.schema, rows.schema)
            with seldom_collecting(reading.schema):
                report = write(rows, target, attempt)
            report = replace(
                report,
                source_format=None if job.inputs.in_memory else report.source_format,
                keys_from=reading.keys_from,
                vectors_from=reading.vectors_from if attempt.embedded is None else None,
                text_from=reading.text_from,
                embedded=None if attempt.embedded is None else embedded + attempt.embedded,
            )
            return report
        embedded += attempt.embedded or 0
    problem = "its reader gave another number of rows than it promised"
    raise VecconvError(f"{job.inputs.name}: {problem}")


@contextmanager
def read(job: Job, context: Context) -> Iterator[Reading]:
    """The rows of a job without a target."""
    with context:
        yield reshape(open_inputs(job.inputs, context), job, context)
    job.finish()


def reshape(reading: Reading, job: Job, context: Context) -> Reading:
    job.check(reading.schema, reading.name)
    for step in job.steps:
        step.check(reading.schema, reading.name)
        reading = step.apply(reading, context)
    if job.may_drop_rows and reading.schema.column_types:
        from vecconv.reading.categories import without_unused_categories

        reading = without_unused_categories(reading, context)
    return reading
