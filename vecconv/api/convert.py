"""`convert`: one table to one output, or each shard to its own."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, fields, replace
from typing import Any, Unpack

from vecconv.api.arguments import Rows, format_name, inputs_of, is_in_memory
from vecconv.api.keywords import ConvertKeywords
from vecconv.api.public import public
from vecconv.core.context import Context
from vecconv.core.errors import UsageError
from vecconv.core.location import Location, PathOrUrl
from vecconv.core.notes import Notes
from vecconv.core.options import PathsOrUrls, ReadOptions, WriteOptions
from vecconv.core.report import Report
from vecconv.core.shard_options import ShardOptions
from vecconv.core.step_options import StepOptions
from vecconv.pipeline.job import Job, plan_job, with_parsed_dtype
from vecconv.pipeline.run import run
from vecconv.reading.resolve import parse_inputs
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


@public(
    ReadOptions,
    StepOptions,
    WriteOptions,
    ShardOptions,
    source="source_format",
    target="target_format",
)
def convert(
    source: Rows,
    target: PathOrUrl,
    *,
    source_format: str | None = None,
    target_format: str | None = None,
    **options: Unpack[ConvertKeywords],
) -> Report:
    """A report of the conversion, which takes bounded memory. An output is whole or absent.

    Arguments:
        source: A path or URL, several of them, a database; or a table, a matrix or a frame.
        target: A path, a URL, a database, or a folder that ends in / for shard by shard.
        source_format: The source's format (default: by content).
        target_format: The target's format (default: by its name).
    """
    given: dict[str, Any] = dict(options)
    groups: Any = ReadOptions, StepOptions, WriteOptions, ShardOptions
    formats = format_name(source_format), format_name(target_format)
    asked = ConvertOptions(*formats, *(group.take(given) for group in groups))
    return run_convert(source, target, asked)


def run_convert(source: Rows, output: PathOrUrl, asked: ConvertOptions) -> Report:
    if isinstance(source, Iterator) and not is_in_memory(source):
        source = list(source)
    is_named = asked.read.collection is not None and not is_in_memory(source)
    if is_named and (report := _convert_collections(source, Location.output(output), asked)):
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
    read, resuming = asked.steps.reading(asked.read), target.location if sharing.resume else None
    inputs = inputs_of(
        source, asked.source_format, read, context.notes, for_writing=True, resuming=resuming
    )
    if each_alone and inputs.in_memory:
        raise UsageError(
            f"{inputs.name} has no shards; name a file in {target.name}, or pass --shard-rows"
        )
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
                "--workers, --scheduler, --resume and further outputs, such as --keys-out, are "
                "for one table, not for a collection each"
            )
        to = Destination(output, asked.target_format, asked.write, places)

        def plan(name: str) -> Job:
            inputs = inputs_for(name, places[name], asked.source_format, read, context)
            return plan_job(inputs, steps, to.target(name))

        return convert_collections(plan, to, kept, context)
