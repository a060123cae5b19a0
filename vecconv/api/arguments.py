"""From the arguments of the public functions to the plan of a job that reads."""

from collections.abc import Mapping
from typing import Any, cast

from vecconv.core.notes import Notes
from vecconv.core.option_types import as_declared
from vecconv.core.options import PathsOrUrls, ReadOptions, refuse_unknown
from vecconv.pipeline.job import with_parsed_dtype
from vecconv.reading.inputs import Inputs
from vecconv.reading.resolve import parse_inputs, resolve


def format_name(given: object) -> str | None:
    return cast(str | None, as_declared("a format", given, str | None))


def read_options_of(keywords: Mapping[str, Any]) -> ReadOptions:
    options = ReadOptions.take(given := dict(keywords))
    refuse_unknown(given, ReadOptions)
    return options


def inputs_of(path: PathsOrUrls, format: str | None, options: ReadOptions, notes: Notes) -> Inputs:
    read = with_parsed_dtype(options, for_writing=False)
    return resolve(parse_inputs(path), format_name(format), read, notes)
