"""`convert`: one table to one output, or each shard to its own."""

from dataclasses import dataclass, fields
from typing import Any, Unpack

from vecconv.api.arguments import format_name
from vecconv.api.keywords import ConvertKeywords
from vecconv.core.context import Context, Progress
from vecconv.core.errors import UsageError
from vecconv.core.location import Location, PathOrUrl
from vecconv.core.notes import Notes
from vecconv.core.options import PathsOrUrls, ReadOptions, WriteOptions, refuse_unknown
from vecconv.core.report import Report
from vecconv.core.shard_options import ShardOptions
from vecconv.core.step_options import StepOptions
from vecconv.pipeline.job import plan_job, with_parsed_dtype
from vecconv.pipeline.run import run
from vecconv.reading.resolve import parse_inputs, resolve
from vecconv.writing.split import finish_parts
from vecconv.writing.target import plan_target


@dataclass(frozen=True)
class ConvertOptions:
    source_format: str | None
    target_format: str | None
    read: ReadOptions
    steps: StepOptions
    write: WriteOptions
    sharing: ShardOptions


def convert(
    source: PathsOrUrls,
    target: PathOrUrl,
    *,
    source_format: str | None = None,
    target_format: str | None = None,
    **options: Unpack[ConvertKeywords],
) -> Report:
    """A report of the conversion, which takes bounded memory. An output is whole or absent."""
    given: dict[str, Any] = dict(options)
    groups: Any = ReadOptions, StepOptions, WriteOptions, ShardOptions
    formats = format_name(source_format), format_name(target_format)
    asked = ConvertOptions(*formats, *(group.take(given) for group in groups))
    refuse_unknown(given, *groups)
    return run_convert(source, target, asked)


def run_convert(
    source: PathsOrUrls, output: PathOrUrl, asked: ConvertOptions, progress: Progress | None = None
) -> Report:
    target = plan_target(Location.output(output), asked.target_format, asked.write)
    each_alone, sharing = target.is_folder_of_shards, asked.sharing
    context = Context(Notes(target.name), progress=progress)
    if (
        sharing.resume
        and asked.write.shard_rows
        and (report := finish_parts(target, context.notes))
    ):
        return report
    for spec in () if each_alone else fields(sharing):
        if getattr(sharing, spec.name) != spec.default:
            raise UsageError(
                f"{sharing.flag(spec.name)} applies to converting shard by shard: "
                "an output that ends in /, without --shard-rows"
            )
    read, resuming = (
        with_parsed_dtype(asked.read, for_writing=True),
        target.location if sharing.resume else None,
    )
    inputs = resolve(parse_inputs(source), asked.source_format, read, context.notes, resuming)
    if each_alone and inputs.store:
        raise UsageError(
            f"a database has no shards; name a file in {target.name}, or pass --shard-rows"
        )
    job = plan_job(inputs, asked.steps, target)
    if not each_alone:
        return run(job, context)
    from vecconv.pipeline.parallel.coordinator import convert_each

    return convert_each(job, sharing, context)
