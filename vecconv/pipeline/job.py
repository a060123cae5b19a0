"""The frozen plan of one run, with every check that can be made before any data is read."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import TYPE_CHECKING

import numpy as np

from vecconv.core.batch import Schema
from vecconv.core.errors import UsageError
from vecconv.core.location import Location
from vecconv.core.options import ReadOptions, SharedReadOptions, WriteOptions
from vecconv.core.step import Step
from vecconv.core.step_options import NO_STEPS, StepOptions
from vecconv.numeric.dtypes import INTEGERS, requested_dtype
from vecconv.reading.inputs import Inputs
from vecconv.steps.finite import Finite
from vecconv.steps.order import for_reading, plan_steps
from vecconv.steps.watch import Watch
from vecconv.stores.registry import store_at
from vecconv.streams.inputs import refuse_stdin_twice
from vecconv.streams.side_files import beside
from vecconv.streams.storage import exists, is_same_file, is_stream

# What writes is imported on use, so that `inspect` starts without it.
if TYPE_CHECKING:
    from vecconv.writing.target import Target


@dataclass(frozen=True, repr=False)
class Job:
    inputs: Inputs
    step_options: StepOptions
    steps: tuple[Step, ...]
    target: "Target | None" = None

    def __repr__(self) -> str:
        # Dask logs a failed task's arguments, and a URL may hold credentials.
        return f"<job for {self.inputs.name}>"

    @property
    def side_inputs(self) -> list[Location]:
        named = [self.inputs.keys_file] if self.inputs.keys_file else []
        named += self.inputs.assembly.files if self.inputs.assembly else ()
        return named + [location for step in self.steps for location in step.reads()]

    @property
    def may_drop_rows(self) -> bool:
        """Of the input, or of a table that is joined to it."""
        read = self.inputs.options
        by_reader = read.limit is not None or read.on_bad_row == "skip"
        return by_reader or self.step_options.drops_rows

    @property
    def may_start_again(self) -> bool:
        """Also whether that is worth a try: these options expect a count to be wrong."""
        read = self.inputs.options
        return not (read.ignore_count or read.on_bad_row == "skip" or self.has_stream)

    @property
    def has_stream(self) -> bool:
        read = (*self.inputs.locations, *self.side_inputs)
        return any(map(is_stream, read)) or bool(self.target and self.target.has_stream)

    def check(self, schema: Schema, name: str) -> None:
        for step in takewhile(lambda step: not step.decides_width, self.steps):
            schema = step.check(schema, name)

    def finish(self) -> None:
        for step in () if self.inputs.joint else self.steps:  # a shard is not the whole job
            step.finish()

    def in_float64(self) -> "Job":
        """With its text parsed so."""
        return replace(self, inputs=self.inputs.read_as(np.float64))


def with_parsed_dtype(read: ReadOptions, *, for_writing: bool) -> ReadOptions:
    """The options with `dtype` as a type."""
    if str(dtype := requested_dtype(read.dtype)) == "int8" and not for_writing:
        raise UsageError("--dtype int8 is for writing; reading applies the scales and gives floats")
    return replace(read, dtype=dtype)


def plan_job(
    inputs: Inputs,
    step_options: StepOptions = NO_STEPS,
    target: "Target | None" = None,
    overwrite: bool = False,
) -> Job:
    """Without a target, the rows go to the caller, and `overwrite` is for what steps write."""
    read, joined = inputs.options, step_options.join
    if (
        read.collection
        and isinstance(joined, str | os.PathLike)
        and store_at(Location.input(joined), None)
    ):
        inputs = replace(
            inputs, options=SharedReadOptions(**vars(read))
        )  # it may be meant for that
    if read.subwords and inputs.are_shards:
        raise UsageError("--subwords applies to a single fastText model, not to shards")
    if read.subwords and step_options.select is None and (target or not step_options.is_empty):
        raise UsageError("with an output or a step, --subwords needs --select to list the words")
    write = target.options if target else WriteOptions(overwrite=overwrite)
    flag = write.append_flag
    if target and write.append and str(read.dtype) == "int8" and not target.format.holds_scales:
        raise UsageError(f"--dtype int8 has one scale for this table, so it excludes {flag}")
    if write.append and step_options.pca:
        raise UsageError(
            f"--pca would give the new rows other axes than the old, so it excludes {flag}; "
            "save the first rows' axes with --map-out, and append with --map"
        )
    target = target and replace(target, duplicates=step_options.duplicates)
    if target and target.store:
        if target.merges and not target.store.merges:
            raise UsageError(
                f"{target.store.name} cannot change or delete single rows; --append --duplicates "
                "first adds the new keys, and --force writes all the rows again"
            )
        # Its writer does the appending, and refuses the duplicates that a file only warns of.
        steps = plan_steps(step_options, read, replace(write, append=False), holds_scales=False)
        steps = tuple(Watch(duplicates=False) if isinstance(s, Watch) else s for s in steps)
    else:
        steps = plan_steps(step_options, read, write, bool(target and target.format.holds_scales))
    if step_options.embed is not None:
        from vecconv.pipeline.embedding import with_embedding_planned

        steps = with_embedding_planned(steps, inputs, step_options, target)
    elif target and read.on_bad_row == "skip" and not target.format.holds_nonfinite:
        steps = (Finite(), *steps)
    if write.sync:
        from vecconv.steps.whole_source import INSTEAD, WholeSource

        if read.ignore_count:
            raise UsageError(f"--sync would delete the rows that --ignore-count misses; {INSTEAD}")
        steps += (WholeSource(),)
    if target and write.append and not target.store:
        from vecconv.writing.append import Append

        steps += (Append(target, step_options.duplicates, read.dtype),)
    if target and read.dtype is None and (dtype := _text_type_for(target)):
        inputs = inputs.read_as(dtype)
    inputs = replace(inputs, options=for_reading(inputs.options, step_options))
    job = Job(inputs, step_options, steps, target)
    refuse_stdin_twice(*inputs.locations, *job.side_inputs)
    outputs = [location for step in steps for location in step.writes()]
    if target:
        from vecconv.writing.split import already_there, old_parts

        old = old_parts(target) if write.shard_rows else []
        target.refuse_dtype(read.dtype)
        own = list(filter(None, (target.location, target.keys_out, *target.side_files)))
        for output in outputs:
            if output.resolved() in [location.resolved() for location in own]:
                raise UsageError(f"{output.name} is named for two outputs")
        outputs += [] if _is_other_collection(inputs, target) else own + old
    refuse_to_replace(outputs, inputs.locations, job.side_inputs)
    for step in steps:
        step.check_files()
    if target and old and not write.overwrite:
        raise already_there(target, old[0].filename)
    return job


def _is_other_collection(inputs: Inputs, target: "Target") -> bool:
    """A server can be read and written at once, where a local database is locked by either."""
    if not (inputs.store and target.store and target.location.is_remote):
        return False
    read, written = inputs.options.collection, target.options.collection_name
    if inputs.name == target.name and (read == written or None in (read, written)):
        raise UsageError(
            f"{target.name} is the input too; name two different collections, with --collection "
            "and --collection-name"
        )
    return True


def _text_type_for(target: "Target") -> type[np.floating] | None:
    """Where the target has settled the type, text is rounded once, straight to it."""
    held = set(target.format.dtypes)
    if target.options.append and not target.store:
        from vecconv.writing.append import stored_type

        if stored := stored_type(target):
            held = {stored}
    if held <= {*INTEGERS, "float64"}:
        return np.float64
    return None if held & {"float64", "int32", "int64"} else np.float32


def refuse_to_replace(
    outputs: Iterable[Location], tables: list[Location], others: Iterable[Location | None] = ()
) -> None:
    """No output may be one of the tables' files or side files, or of the other inputs."""
    for output in (one for one in outputs if one.is_remote or exists(one)):
        sides = (file for table in tables for file in beside(table))
        if any(is_same_file(given, output) for given in filter(None, (*tables, *sides, *others))):
            raise UsageError(f"{output.name} is an input too; write to another name")
