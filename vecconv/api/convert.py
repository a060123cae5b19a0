"""`convert`: one table to one output, or each shard to its own."""

from dataclasses import fields
from typing import Any

from vecconv.core.errors import UsageError
from vecconv.core.options import Inputs, Location, ReadOptions, WriteOptions, refuse_unknown
from vecconv.core.shard_options import ShardOptions
from vecconv.core.step_options import StepOptions
from vecconv.pipeline.report import Report
from vecconv.pipeline.run import Progress, run_conversion
from vecconv.streams.locations import names_folder
from vecconv.writing.target import Target, plan_target


def convert(
    source: Inputs,
    target: Location,
    *,
    source_format: str | None = None,
    target_format: str | None = None,
    **options: Any,
) -> Report:
    """Convert in bounded memory. Each output appears whole or not at all."""
    read, write = ReadOptions.take(options), WriteOptions.take(options)
    steps, sharing = StepOptions.take(options), ShardOptions.take(options)
    refuse_unknown(options, ReadOptions, WriteOptions, StepOptions, ShardOptions)
    planned = plan_target(target, target_format, write)
    return run_convert(source, source_format, read, planned, steps, sharing)


def run_convert(
    source: Inputs,
    source_format: str | None,
    read: ReadOptions,
    target: Target,
    steps: StepOptions,
    sharing: ShardOptions,
    progress: Progress | None = None,
) -> Report:
    if names_folder(target.location):
        from vecconv.pipeline.parallel.coordinator import convert_each

        return convert_each(source, source_format, read, target, steps, sharing, progress)
    for spec in fields(sharing):
        if getattr(sharing, spec.name) != spec.default:
            raise UsageError(
                f"{sharing.flag(spec.name)} applies to converting shard by shard: "
                "an output that ends in /, without --shard-rows"
            )
    return run_conversion(source, source_format, read, target, steps, progress)
