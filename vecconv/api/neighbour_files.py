"""Each query's neighbours, written as a table: ground truth for a benchmark, or a k-NN graph."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import IO

import numpy as np

from vecconv.api.searching import searches
from vecconv.api.table import Table
from vecconv.core.batch import Batch, Schema
from vecconv.core.column import Column
from vecconv.core.context import Context
from vecconv.core.errors import os_errors
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions, WriteOptions
from vecconv.core.reading import Origin, Reading
from vecconv.core.report import Report
from vecconv.core.temporary import temporary_file
from vecconv.formats.ann.fbin import GroundTruth, Ibin
from vecconv.numeric.search import Neighbours
from vecconv.pipeline.job import plan_job, refuse_to_replace
from vecconv.pipeline.run import run
from vecconv.reading.inputs import Inputs
from vecconv.streams.outputs import check_target
from vecconv.writing.target import Target, plan_target


def plan_output(path: str, format: str | None, overwrite: bool, inputs: list[str]) -> Target:
    target = plan_target(Location.output(path), format, WriteOptions(overwrite=overwrite))
    refuse_to_replace([target.location, *target.side_files], list(map(Location.input, inputs)))
    check_target(target.location, overwrite)
    return target


def write_neighbours(target: Target, table: Table, queries: Table, top: int, metric: str) -> Report:
    """A row for each query, whose values are its neighbours' row numbers."""
    if not len(table):
        raise Notes(target.name).error(
            "the table to search has no rows, so there are no neighbours"
        )
    dtype = np.dtype(np.int32 if len(table) <= 2**31 else np.int64)
    schema = Schema(min(top, len(table)), dtype, queries.keys is not None, len(queries), True)
    described = replace(schema, columns=("scores", "keys")[: 1 if table.keys is None else 2])
    schema = described if target.carries_columns else schema

    def batches(distances: IO[bytes] | None) -> Iterator[Batch]:
        for here, found in searches(table, queries, top, metric):
            keys = None if queries.keys is None else list(queries.keys[here])
            columns = _columns(found, table) if schema.columns else {}
            numbers = np.arange(here.start, here.start + len(found.rows))
            if distances:
                with np.errstate(over="ignore"):  # benchmarks square l2, as FAISS does
                    distances.write(
                        (found.scores ** (1 + (metric == "l2"))).astype("<f4").tobytes()
                    )
            yield Batch(found.rows.astype(dtype), keys, columns, source_rows=numbers)

    def rows(options: ReadOptions, attempt: Context) -> Reading:
        return Reading(schema, batches(distances), origin=Origin(attempt.notes, None, schema))

    with ExitStack() as stack, os_errors(target.name, "write"):
        distances = None
        if isinstance(target.format, Ibin):
            distances = stack.enter_context(temporary_file(target.scratch))
            target = replace(target, format=GroundTruth(distances))
        job = plan_job(Inputs(target.name, (), None, ReadOptions(), in_memory=rows), target=target)
        return run(replace(job, steps=()), Context(Notes(target.name)))


def _columns(found: Neighbours, table: Table) -> dict[str, Column]:
    columns: dict[str, Column] = {
        "scores": [scores[rows >= 0].tolist() for rows, scores in zip(*found, strict=True)]
    }
    if (keys := table.keys) is not None:
        columns["keys"] = [[keys[row] for row in rows if row >= 0] for rows in found.rows.tolist()]
    return columns
