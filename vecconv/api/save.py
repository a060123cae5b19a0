"""Writing a table from memory."""

from collections.abc import Iterable, Mapping
from typing import Any, Unpack

from vecconv.api.arguments import format_name
from vecconv.api.keywords import SaveKeywords
from vecconv.api.memory_inputs import memory_inputs
from vecconv.api.public import public
from vecconv.core.context import Context
from vecconv.core.location import Location, PathOrUrl
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions, WriteOptions
from vecconv.core.report import Report
from vecconv.core.step_options import StepOptions
from vecconv.pipeline.job import plan_job, with_parsed_dtype
from vecconv.pipeline.run import run
from vecconv.streams.outputs import check_target
from vecconv.writing.target import plan_target

_FOR_FRAMES = ("key", "vector", "text", "keep", "on_bad_row", "bytes_as")


@public(ReadOptions, StepOptions, WriteOptions, keys="keys")
def save(
    path: PathOrUrl,
    vectors: Any,
    keys: Iterable[Any] | None = None,
    *,
    format: str | None = None,
    dtype: Any = None,
    threads: int | None = None,
    columns: Mapping[str, Iterable[Any]] | Iterable[Any] | None = None,
    **options: Unpack[SaveKeywords],
) -> Report:
    """A report of writing rows from memory. The output is whole or absent.

    Arguments:
        path: A path, a URL or a database.
        vectors: A matrix, a dict of key to vector, a table, a frame, a dict for each row or a
            Hugging Face Dataset.
        keys: One for each row, in order (default: a dict's, table's or frame's own).
        format: The output's format (default: by its name).
        dtype: The values' type in the output: float64, float32, float16, bfloat16 or int8.
        threads: Workers (default: all cores).
        columns: More columns: a dict of name to values, a frame, or a dict for each row.
    """
    given: dict[str, Any] = dict(options)
    names = {name: given.pop(name) for name in _FOR_FRAMES if name in given}
    read = with_parsed_dtype(ReadOptions(dtype=dtype, threads=threads, **names), for_writing=True)
    write, steps = WriteOptions.take(given), StepOptions.take(given)
    target = plan_target(Location.output(path), format_name(format), write)
    if not (write.shard_rows or target.store):
        check_target(target.location, overwrite=True)
    context = Context(Notes(target.name))
    inputs = memory_inputs(vectors, steps.reading(read), context.notes, keys, columns)
    return run(plan_job(inputs, steps, target), context)
