"""Converting shard by shard into a folder. No rows pass through the coordinator."""

import os
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

from vecconv.core.errors import ShardsFailed, UsageError, VecconvError
from vecconv.core.notes import Notes
from vecconv.core.options import Inputs, ReadOptions
from vecconv.core.shard_options import ShardOptions
from vecconv.core.step_options import StepOptions
from vecconv.numeric.dtypes import requested_dtype
from vecconv.pipeline.parallel.executors import on_cluster, on_processes
from vecconv.pipeline.parallel.worker import ShardJob, refuse_numbering
from vecconv.pipeline.report import Report
from vecconv.pipeline.run import Progress, plan_steps
from vecconv.reading.concat import Header, header_of
from vecconv.reading.folders.names import Shard, split_suffix
from vecconv.reading.folders.unfinished import mark_finished, mark_unfinished
from vecconv.reading.resolve import Shards, find_input
from vecconv.reading.sidecars import KEY_FILE_ENDING
from vecconv.streams.locations import absolute, filename_of, inside, shown
from vecconv.streams.outputs import is_stream
from vecconv.streams.storage import exists, list_folder, status_of
from vecconv.writing.target import Target

_RECORDS = ".vecconv"


def convert_each(
    inputs: Inputs,
    source_format: str | None,
    read: ReadOptions,
    target: Target,
    steps: StepOptions,
    options: ShardOptions,
    progress: Progress | None = None,
) -> Report:
    started, notes = time.perf_counter(), Notes(target.name)
    read = replace(read, dtype=requested_dtype(read.dtype))
    _refuse_whole_table_options(read, steps)
    if steps.map is not None and is_stream(steps.map):
        raise UsageError("each worker reads --map for itself, so it cannot be a stream")
    plan_steps(steps, read, target, notes)
    resuming = absolute(target.location).rstrip("/") if options.resume else None
    shards = _find_shards(inputs, source_format, read, notes, resuming)
    names = _output_names(shards.files, target)
    _check_folder(shards, names, target, options.resume, notes)
    like = _first_header(shards.files, source_format, read)
    refuse_numbering(like.name, like.schema, target.suited_to(like.format, like.schema).format)

    cores = replace(read, threads=None).workers
    workers = min(options.workers or cores, len(names))
    spare = 1 if options.workers or options.scheduler else cores // workers
    read, folder = replace(read, threads=read.threads or spare), absolute(target.location)
    steps = replace(steps, map=steps.map and absolute(steps.map))
    # A retry must be free to replace what the first try left.
    each = replace(target, options=replace(target.options, overwrite=True, suffix=None))
    jobs = [
        ShardJob(
            source=absolute(shard.location),
            source_format=source_format,
            read=read,
            steps=steps,
            target=replace(each, location=inside(folder, name)),
            record=inside(folder, f"{_RECORDS}/{name}.json"),
            like=like,
            resume=options.resume,
        )
        for shard, name in zip(shards.files, names, strict=True)
    ]
    if options.scheduler:
        outcomes = on_cluster(jobs, options.scheduler, notes)
    else:
        outcomes = on_processes(jobs, workers)

    subfolders = _by_subfolder(folder, names)
    for subfolder, coming in subfolders.items():
        mark_unfinished(subfolder, coming)
    results: dict[int, Report | str] = {}
    done, total = 0, sum(shard.size or 0 for shard in shards.files)
    with closing(outcomes):
        for number, outcome in outcomes:
            results[number], done = outcome, done + (shards.files[number].size or 0)
            if progress:
                progress(done, total)
    ordered = [results[number] for number in range(len(jobs))]
    reports = [outcome for outcome in ordered if isinstance(outcome, Report)]
    for report in reports:
        for warning in report.warnings:
            notes.repeat(warning)
    if len(reports) < len(jobs):
        raise ShardsFailed([outcome for outcome in ordered if isinstance(outcome, str)], len(jobs))
    for subfolder in subfolders:
        mark_finished(subfolder, notes)
    errors = [report.largest_error for report in reports if report.largest_error is not None]
    return replace(
        reports[0],
        target=target.name,
        rows=sum(report.rows for report in reports),
        size=sum(report.size or 0 for report in reports),
        keys_file=reports[0].keys_file and shown(inside(target.location, "*" + KEY_FILE_ENDING)),
        warnings=tuple(notes.said),
        seconds=time.perf_counter() - started,
        largest_error=max(errors, default=None),
        shards=tuple(shown(inside(target.location, name)) for name in names),
        resumed=sum(report.resumed for report in reports),
    )


def _refuse_whole_table_options(read: ReadOptions, steps: StepOptions) -> None:
    for given, flag, reason in (
        (steps.select is not None, "--select", "a key may be in any shard"),
        (steps.duplicates != "keep", "--duplicates", "a key may repeat in another shard"),
        (read.limit is not None, "--limit", "it counts rows from the first shard on"),
        (read.keys_file is not None, "--keys-file", "its keys run on from shard to shard"),
    ):
        if given:
            raise UsageError(
                f"{flag} needs the whole table, as {reason}, and an output ending in / converts "
                "each shard alone; write one file, or split the result with --shard-rows"
            )


def _find_shards(
    inputs: Inputs, format_name: str | None, read: ReadOptions, notes: Notes, resuming: str | None
) -> Shards:
    found = find_input(inputs, format_name, read, notes, resuming)
    if isinstance(found, Shards):
        return found
    if is_stream(found):
        raise UsageError("a stream has no shards; name an output file, or pass --shard-rows")
    status = status_of(found)
    lone = Shard(os.fspath(found), filename_of(absolute(found)), status.size if status else None)
    return Shards(lone.name, [lone], [])


def _output_names(files: list[Shard], target: Target) -> list[str]:
    sources: dict[str, Shard] = {}
    for shard in files:
        name = split_suffix(shard.relative)[0] + target.shard_suffix
        if (first := sources.setdefault(name, shard)) is not shard:
            raise UsageError(
                f"{first.name} and {shard.name} would both become {name}; pass the folder above "
                "them, or a glob in quotes, to keep their folders apart"
            )
    return list(sources)


def _by_subfolder(folder: str, names: list[str]) -> dict[str, list[str]]:
    """Each may be read alone, so each needs its own mark."""
    within = defaultdict(list)
    for name in names:
        subfolder, _, filename = name.rpartition("/")
        within[inside(folder, subfolder) if subfolder else folder].append(filename)
    return within


def _check_folder(
    shards: Shards, names: list[str], target: Target, resume: bool, notes: Notes
) -> None:
    folder = absolute(target.location).rstrip("/")
    for searched in shards.folders:
        if f"{folder}/".startswith(absolute(searched).rstrip("/") + "/"):
            raise UsageError(f"{target.name} is in the input folder; write to another place")
    present = set(_files_within(folder)) if exists(folder) else set()
    for shard, name in zip(shards.files, names, strict=True):
        output = replace(target, location=inside(target.location, name))
        ours = resume and f"{_RECORDS}/{name}.json" in present
        if name in present:
            output.refuse_to_replace(shard.location)
        if {name, name + KEY_FILE_ENDING} & present and not (ours or target.options.overwrite):
            remedy = "--force to replace it" + ("" if resume else ", or --resume")
            raise UsageError(f"{output.name} already exists; pass {remedy}")
    others = (name for name in present.difference(names) if name.endswith(target.shard_suffix))
    left = sorted(name for name in others if not name.startswith(".") and ".keys." not in name)
    if left:
        notes.warn(
            f"holds {len(left):,} other such files, which a reader of the folder will take for "
            f"shards too (first: {left[0]})"
        )


def _files_within(folder: str, prefix: str = "") -> Iterator[str]:
    for name, status in list_folder(folder).items():
        if status.is_folder:
            yield from _files_within(inside(folder, name), f"{prefix}{name}/")
        else:
            yield prefix + name


def _first_header(files: list[Shard], format_name: str | None, read: ReadOptions) -> Header:
    """One damaged shard stops no other, but a fault common to the first few stops all at once."""
    errors = []
    for shard in files[:5]:
        try:
            return header_of(shard, format_name, read)
        except VecconvError as error:
            errors.append(error)
    raise errors[0]
