"""Writing a table from memory."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Unpack

from vecconv.api.arguments import format_name
from vecconv.api.from_memory import contents_of, table_contents
from vecconv.api.keywords import SaveKeywords
from vecconv.api.table import Table
from vecconv.core.context import Context
from vecconv.core.location import Location, PathOrUrl
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions, WriteOptions, refuse_unknown
from vecconv.core.reading import Origin, Reading
from vecconv.core.report import Report
from vecconv.core.step_options import StepOptions
from vecconv.pipeline.job import plan_job, with_parsed_dtype
from vecconv.pipeline.run import run
from vecconv.reading.inputs import Inputs
from vecconv.reading.open import prepared
from vecconv.reading.scales import marked
from vecconv.streams.outputs import check_target
from vecconv.writing.target import plan_target

_FOR_FRAMES = ("key", "vector", "text", "keep")


def save(
    path: PathOrUrl,
    vectors: Any,
    keys: Iterable[Any] | None = None,
    *,
    format: str | None = None,
    dtype: Any = None,
    threads: int | None = None,
    columns: Mapping[str, Iterable[Any]] | None = None,
    **options: Unpack[SaveKeywords],
) -> Report:
    """A report of writing a matrix, a dict of key to vector, a table, a frame or an Arrow table."""
    given: dict[str, Any] = dict(options)
    names = {name: given.pop(name) for name in _FOR_FRAMES if name in given}
    read = with_parsed_dtype(ReadOptions(dtype=dtype, threads=threads, **names), for_writing=True)
    write, steps = WriteOptions.take(given), StepOptions.take(given)
    refuse_unknown(given, WriteOptions, StepOptions)
    target = plan_target(Location.output(path), format_name(format), write)
    if not (write.shard_rows or target.store):
        check_target(target.location, overwrite=True)
    job = plan_job(Inputs(target.name, (), None, read), steps, target)
    context = Context(Notes(target.name))
    held = table_contents(vectors, context.notes) if isinstance(vectors, Table) else vectors
    contents = contents_of(held, keys, columns, read, context.notes)
    source_format = vectors._format if isinstance(vectors, Table) else None

    def from_memory(inputs: Inputs, attempt: Context) -> Reading:
        reading = marked(Reading(contents.schema, contents.batches()), attempt.notes)
        origin = Origin(attempt.notes, source_format, reading.schema)
        return prepared(replace(reading, origin=origin), inputs, attempt)

    return replace(run(job, context, from_memory), source_format=None)
