"""Converting shard by shard into a folder. No rows pass through the coordinator."""

import time
from contextlib import closing
from dataclasses import replace

from vecconv.core.batch import Schema
from vecconv.core.context import Context
from vecconv.core.errors import DigitsLost, ShardsFailed, UsageError, VecconvError
from vecconv.core.notes import Notes
from vecconv.core.report import Report, summed
from vecconv.core.shard_options import ShardOptions
from vecconv.pipeline.job import Job
from vecconv.pipeline.parallel.executors import Outcome, on_cluster, on_processes
from vecconv.pipeline.parallel.outputs import by_subfolder, check_folder, output_names, record_name
from vecconv.pipeline.parallel.worker import Finished, ShardJob, digest_of, recorded
from vecconv.pipeline.run import keeping_digits
from vecconv.pipeline.slow_kernel import note_slow_kernel
from vecconv.reading.concat import in_one_text_type
from vecconv.reading.folders.unfinished import mark_finished, mark_unfinished
from vecconv.reading.inputs import InputHeader, Inputs
from vecconv.reading.joint_schema import joint_schema, mismatch
from vecconv.reading.resolve import refuse_changed
from vecconv.streams.storage import is_stream, remove, status_of
from vecconv.writing.column_types import ColumnSurvey
from vecconv.writing.target import Target


def convert_each(job: Job, options: ShardOptions, context: Context) -> Report:
    assert job.target is not None
    started, target, notes = time.perf_counter(), job.target, context.notes
    _refuse_whole_table_options(job)
    job = replace(job, inputs=_as_shards(job.inputs))
    names = output_names(job.inputs, target)
    stale = check_folder(job.inputs, names, target, options.resume, notes)
    shards = _plan_shards(job, target, names, options, notes)
    subfolders = by_subfolder(target.location, names)
    for subfolder, coming in subfolders.items():
        mark_unfinished(subfolder, coming)

    def convert_all(attempt: Job) -> list[Finished]:
        again = attempt is not job and _plan_shards(attempt, target, names, options, notes)
        return _run_with_common_types(again or shards, options, context)

    was_widened = options.resume and _was_widened(shards)
    finished = keeping_digits(convert_all, job.in_float64() if was_widened else job)
    if job.inputs.are_shards:
        refuse_changed(job.inputs)
    for location in stale:
        remove(location)
    for subfolder in subfolders:
        mark_finished(subfolder, notes)
    job.finish()
    pattern = target.location.child("*").name
    return replace(
        summed([one.report for one in finished], target.name, pattern),
        warnings=tuple(notes.said),
        remarks=tuple(notes.remarks),
        seconds=time.perf_counter() - started,
        shards=tuple(target.location.child(name).name for name in names),
    )


def _was_widened(shards: list[ShardJob]) -> bool:
    """Whether an earlier run had to start again in float64."""
    inputs = shards[0].job.inputs
    is_narrow = inputs.joint is not None and inputs.joint.schema.dtype.name == "float32"
    for shard in shards if inputs.options.dtype is None and is_narrow else ():
        layout = shard.layout.replace("float32", "float64", 1)
        wide = replace(shard, job=shard.job.in_float64(), layout=layout)
        if recorded(wide, digest_of(wide.job) or ""):
            return True
    return False


def _refuse_whole_table_options(job: Job) -> None:
    read = job.inputs.options
    for flag, reason in (
        *((step.flag, step.needs_whole_table) for step in job.steps),
        ("--limit", read.limit is not None and "it counts rows from the first shard on"),
        ("--keys-file", read.keys_file is not None and "its keys run on from shard to shard"),
    ):
        if reason:
            raise UsageError(
                f"{flag} needs the whole table, as {reason}, and an output ending in / converts "
                "each shard alone; write one file, or split the result with --shard-rows"
            )
    for step in job.steps:
        if any(map(is_stream, step.reads())):
            raise UsageError(f"each worker reads {step.flag} for itself, so it cannot be a stream")


def _as_shards(inputs: Inputs) -> Inputs:
    """A partition stays in the names of the output's folders, so it is no column of a shard."""
    if inputs.are_shards:
        return replace(inputs, files=tuple(replace(file, partition={}) for file in inputs.files))
    (lone,) = inputs.files
    if is_stream(lone.location):
        raise UsageError("a stream has no shards; name an output file, or pass --shard-rows")
    status, name = status_of(lone.location), lone.location.absolute().filename
    return replace(inputs, files=(replace(lone, relative=name, status=status),))


def _plan_shards(
    job: Job, target: Target, names: list[str], options: ShardOptions, notes: Notes
) -> list[ShardJob]:
    inputs, found = in_one_text_type(job.inputs)
    read, folder = inputs.options, target.location.absolute()
    first, joint = _joint_header(inputs, found, notes)
    job.check(joint, first.name)
    suited = target.suited_to(first.format, joint)
    if suited.numbers_rows(joint):
        raise VecconvError(
            f"{first.name} has no keys, and {suited.format.name} needs them; row numbers would "
            "start again in each shard, so convert with --shard-rows, which reads the table in "
            "order"
        )
    size = sum(file.size or 0 for file in inputs.files)
    note_slow_kernel(first.format, size, suited.format, (joint.rows or 0) * joint.dim, notes)
    cores = replace(read, threads=None).workers
    spare = 1 if options.workers or options.scheduler else max(1, cores // len(names))
    inputs = replace(
        inputs,
        options=replace(read, threads=read.threads or spare),
        joint=replace(first, schema=joint),
    )
    # These are part of the digest, which must not depend on the working directory.
    maps = [location.absolute().text for location in job.side_inputs]
    step_options = replace(job.step_options, map=job.step_options.map and maps[0])
    # A retry must be free to replace what the first try left.
    write = replace(target.options, overwrite=True, suffix=None)
    layout, shards = _layout_of(joint), []
    for shard, name in zip(inputs.files, names, strict=True):
        own = inputs.only(replace(shard, location=shard.location.absolute()))
        output = replace(target, location=folder.child(name), options=write)
        one = replace(job, inputs=own, step_options=step_options, target=output)
        record = folder.child(record_name(name))
        shards.append(ShardJob(one, output.location, record, layout, options.resume))
    return shards


def _joint_header(
    inputs: Inputs, found: list[InputHeader | VecconvError], notes: Notes
) -> tuple[InputHeader, Schema]:
    """The first shard that can be read, and the schema of all those that are like it.

    One damaged shard stops no other, but a fault common to the first few stops all at once.
    """
    if not any(isinstance(header, InputHeader) for header in found[:5]):
        raise found[0]  # type: ignore[misc]
    first, *rest = (header for header in found if isinstance(header, InputHeader))
    alike = [header for header in rest if not mismatch(header, first)]
    about_inputs = notes.about(inputs.name)
    joint = joint_schema([first, *alike], inputs.options.kept_columns, about_inputs)
    about_inputs.flush()
    return first, joint


def _layout_of(joint: Schema) -> str:
    columns = {name: str(joint.column_types.get(name)) for name in joint.columns}
    return str(
        (joint.dtype.name, joint.integer_keys, str(joint.key_type), joint.fixed_size, columns)
    )


def _run_with_common_types(
    shards: list[ShardJob], options: ShardOptions, context: Context
) -> list[Finished]:
    finished = _run_all(shards, options, context)
    # Only now is it known what JSON and CSV hold. Shards that took other types are done again.
    whole = ColumnSurvey()
    for one in finished:
        whole.merge(one.survey)
    odd = {
        number: replace(shards[number], resume=False, survey=whole, own_survey=one.survey)
        for number, one in enumerate(finished)
        if one.written_for.outcome() != whole.outcome()
    }
    again = _run_all(list(odd.values()), options, context) if odd else []
    for number, result in zip(odd, again, strict=True):
        if earlier := finished[number].report.embedded:
            result = replace(result, report=replace(result.report, embedded=earlier))
        finished[number] = result
    return finished


def _run_all(shards: list[ShardJob], options: ShardOptions, context: Context) -> list[Finished]:
    if options.scheduler:
        outcomes = on_cluster(shards, options.scheduler, context.notes)
    else:
        cores = replace(shards[0].job.inputs.options, threads=None).workers
        outcomes = on_processes(shards, min(options.workers or cores, len(shards)))
    results: dict[int, Outcome] = {}
    sizes, done = [shard.job.inputs.files[0].size or 0 for shard in shards], 0
    with closing(outcomes):
        for number, outcome in outcomes:
            results[number], done = outcome, done + sizes[number]
            if context.progress:
                context.progress(done, sum(sizes))
    ordered = [results[number] for number in range(len(shards))]
    for outcome in ordered:
        if isinstance(outcome, DigitsLost):
            raise outcome
    finished = [outcome for outcome in ordered if isinstance(outcome, Finished)]
    for warning in (warning for one in finished for warning in one.report.warnings):
        context.notes.repeat(warning)
    for remark in (remark for one in finished for remark in one.report.remarks):
        context.notes.remark(remark)
    if len(finished) < len(shards):
        raise ShardsFailed(
            [outcome for outcome in ordered if isinstance(outcome, str)], len(shards)
        )
    return finished
