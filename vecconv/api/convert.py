"""`convert`: one table to one output, or each shard to its own."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, fields, replace
from typing import Any, Unpack

from vecconv.api.arguments import format_name
from vecconv.api.keywords import ConvertKeywords
from vecconv.core.context import Context
from vecconv.core.errors import UsageError
from vecconv.core.location import Location, PathOrUrl
from vecconv.core.notes import Notes
from vecconv.core.options import PathsOrUrls, ReadOptions, WriteOptions, refuse_unknown
from vecconv.core.report import Report
from vecconv.core.shard_options import ShardOptions
from vecconv.core.step_options import StepOptions
from vecconv.pipeline.job import Job, plan_job, with_parsed_dtype
from vecconv.pipeline.run import run
from vecconv.reading.resolve import parse_inputs, resolve
from vecconv.stores.registry import store_at
from vecconv.writing.database.plan import store_for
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


def run_convert(source: PathsOrUrls, output: PathOrUrl, asked: ConvertOptions) -> Report:
    if isinstance(source, Iterator):
        source = list(source)
    if asked.read.collection is not None and (
        report := _convert_collections(source, Location.output(output), asked)
    ):
        return report
    target = plan_target(Location.output(output), asked.target_format, asked.write)
    each_alone, sharing = target.is_folder_of_shards, asked.sharing
    context = Context(Notes(target.name))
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
    read = with_parsed_dtype(asked.steps.reading(asked.read), for_writing=True)
    resuming = target.location if sharing.resume else None
    inputs = resolve(parse_inputs(source), asked.source_format, read, context.notes, resuming)
    if each_alone and inputs.store:
        raise UsageError(
            f"a database has no shards; name a file in {target.name}, or pass --shard-rows, or "
            "--collection '*' for a file for each collection"
        )
    job = plan_job(inputs, asked.steps, target)
    if not each_alone:
        return run(job, context)
    from vecconv.pipeline.parallel.coordinator import convert_each

    return convert_each(job, sharing, context)


def _convert_collections(
    source: PathsOrUrls, output: Location, asked: ConvertOptions
) -> Report | None:
    """None if --collection only chooses the one table of a plain conversion."""
    from vecconv.pipeline.collections import Destination, convert_collections
    from vecconv.reading.collections import collections_in, inputs_for, is_glob
    from vecconv.stores.connection import KeptConnections

    (first, *others), pattern = parse_inputs(source), asked.read.collection or ""
    to_store = store_for(output, asked.target_format, output.filename * (not output.names_folder))
    has_room = not asked.write.collection_name if to_store else output.names_folder
    is_many = has_room and (is_glob(pattern) or not (to_store or asked.write.shard_rows))
    if others or not (is_many or not store_at(first, asked.source_format)):
        return None
    read = with_parsed_dtype(asked.steps.reading(asked.read), for_writing=True)
    with closing(KeptConnections()) as kept:
        context = Context(Notes(output.name), kept=kept)
        places = collections_in(first, asked.source_format, pattern, context)
        if not places:
            return None
        if not has_room and len(places) > 1:
            raise UsageError(
                f"{len(places):,} collections need a database or FOLDER/ as the output, and no "
                "--collection-name"
            )
        if not has_room:
            alone = replace(asked, read=replace(asked.read, collection=None))
            return run_convert(places.popitem()[1].text, output.text, alone)
        steps = asked.steps
        if (
            asked.sharing != ShardOptions()
            or asked.write.keys_out
            or any(
                getattr(steps, spec.name) for spec in fields(steps) if spec.name.endswith("_out")
            )
        ):
            raise UsageError(
                "--workers, --scheduler, --resume and the flags that end in -out are for one "
                "table, not for a collection each"
            )
        to = Destination(output, asked.target_format, asked.write, places)

        def plan(name: str) -> Job:
            inputs = inputs_for(name, places[name], asked.source_format, read, context)
            return plan_job(inputs, steps, to.target(name))

        return convert_collections(plan, to, kept, context)
