"""From the arguments of the public functions to the plan of a job that reads."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias, cast

from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.option_types import as_declared
from vecconv.core.options import ReadOptions
from vecconv.pipeline.job import with_parsed_dtype
from vecconv.reading.inputs import Inputs
from vecconv.reading.resolve import parse_inputs, resolve

Rows: TypeAlias = Any
"""Where a table is, or the table itself: a `Table`, a matrix, a dict, a frame or a `Dataset`."""


def format_name(given: object) -> str | None:
    return cast(str | None, as_declared("a format", given, str | None))


def is_in_memory(given: Any) -> bool:
    """Whether it is a table, a matrix, a frame or a data set, and not a path or several."""
    if isinstance(given, list | tuple):
        return bool(given) and (
            isinstance(given[0], list | tuple | Mapping) or _ndim(given[0]) == 1
        )
    marks = ("__arrow_c_stream__", "with_format")
    is_frame = any(hasattr(type(given), mark) for mark in marks)
    return isinstance(given, Mapping) or _ndim(given) == 2 or is_frame


def _ndim(thing: Any) -> Any:
    return getattr(thing, "ndim", None)


def each_table(given: Any) -> list[Any]:
    """Of an argument that takes one table, or several to compare."""
    is_one = isinstance(given, str | os.PathLike) or not isinstance(given, Iterable)
    return [given] if is_one or is_in_memory(given) else list(given)


def input_name(given: Rows) -> str:
    if not is_in_memory(given):
        return Location.input(given).name
    from vecconv.api.memory_inputs import name_of

    return name_of(given)


def files_of(*given: Rows) -> list[Location]:
    """The places of those that are neither in memory nor None."""
    return [Location.input(one) for one in given if one is not None and not is_in_memory(one)]


def inputs_of(
    given: Rows,
    format: str | None,
    options: ReadOptions,
    notes: Notes,
    *,
    for_writing: bool = False,
    resuming: Location | None = None,
) -> Inputs:
    read = with_parsed_dtype(options, for_writing=for_writing)
    if not is_in_memory(given):
        return resolve(parse_inputs(given), format_name(format), read, notes, resuming)
    from vecconv.api.memory_inputs import memory_inputs

    return memory_inputs(given, read, notes)
