"""How small a table can get, and how many of its nearest neighbours each way keeps."""

from dataclasses import dataclass
from typing import Unpack

import numpy as np

from vecconv.analysis.plots.output import check_plot
from vecconv.analysis.recall import choose_queries
from vecconv.analysis.shrink_ways import TOP, ShrinkTrial, Way, ways_to_try, with_databases_noted
from vecconv.api.arguments import Rows, input_name, inputs_of
from vecconv.api.keywords import ShrinkKeywords
from vecconv.api.load import load
from vecconv.api.public import public
from vecconv.api.queries import check_models
from vecconv.core.analysis_options import DiffOptions, ShrinkOptions
from vecconv.core.batch import Array
from vecconv.core.context import Context
from vecconv.core.errors import counted
from vecconv.core.options import ReadOptions
from vecconv.core.printing import Printed
from vecconv.core.progress import report_stage
from vecconv.core.reading import Reading
from vecconv.numeric.dtypes import all_finite
from vecconv.numeric.norms import have_cosines
from vecconv.pipeline.job import plan_job
from vecconv.pipeline.run import read as read_job
from vecconv.reading.collect import collect


@dataclass(frozen=True, repr=False)
class Shrinking(Printed, by="analysis.text.shrinking"):
    file: str
    rows: int
    dim: int
    dtype: str
    bytes_per_row: int
    metric: str
    queries: int
    queries_from: str | None
    """None for a sample of the table's own rows."""
    seed: int | None
    ways: list[Way]


@public(ShrinkOptions, ReadOptions)
def shrink(
    path: Rows, *, format: str | None = None, **options: Unpack[ShrinkKeywords]
) -> Shrinking:
    """The size and the recall@10 of each way to make the table smaller.

    Arguments:
        path: A path or URL, several of them, a database; or a table, a matrix or a frame.
        format: The input's format (default: by content).
    """
    read, asked = ReadOptions.take(given := dict(options)), ShrinkOptions.take(given)
    return run_shrink(path, format, read, asked)


def run_shrink(
    path: Rows,
    format: str | None,
    read: ReadOptions,
    options: ShrinkOptions,
) -> Shrinking:
    context = Context(wants_columns=False)
    job = plan_job(inputs_of(path, format, read, context.notes))
    plot = check_plot(options.plot, options.overwrite, job.inputs.locations)
    report_stage("reading", None)
    with read_job(job, context) as reading:
        notes, metric = reading.notes, options.metric or reading.schema.metric or "cosine"
        if metric not in ("cosine", "dot", "l2") and not reading.schema.is_bits:
            raise notes.error(
                f"it is searched by {metric}, for which recall cannot be measured; pass --metric "
                "cosine, dot or l2"
            )
        rows = collect(reading, read.limit, context).vectors
    if reading.schema.is_bits:
        raise notes.error(
            "it holds packed bits, which get no smaller; name the table they are from"
        )
    if not all_finite(rows):
        raise notes.error("it has NaN or infinity; 'vecconv inspect --check' shows where")
    if len(rows) <= TOP:
        raise notes.error(f"recall@{TOP} needs more than {TOP} rows, but it has {len(rows)}")
    report_stage("searching the table as it is", None)
    trial, ways = ShrinkTrial(rows, _queries(options, rows, read, reading), metric), list[Way]()
    for number, (name, measure) in enumerate(planned := list(ways_to_try(trial))):
        report_stage(name, number / len(planned))
        ways += filter(None, [measure(name)])
    found = Shrinking(
        file=reading.name,
        rows=len(rows),
        dim=rows.shape[1],
        dtype=rows.dtype.name,
        bytes_per_row=rows[0].nbytes,
        metric=metric,
        queries=len(trial.queries),
        queries_from=None if options.queries is None else input_name(options.queries),
        seed=options.seed if options.queries is None else None,
        ways=list(map(with_databases_noted, ways)),
    )
    if plot:
        from vecconv.analysis.plots.shrinking import draw

        plot.write(draw(found), notes)
    return found


def _queries(options: ShrinkOptions, rows: Array, read: ReadOptions, table: Reading) -> Array:
    """Vectors, or the numbers of the rows that `diff --recall` would take."""
    if options.queries is None:
        return choose_queries(rows, DiffOptions.queries, TOP, options.seed)
    given = load(options.queries, encoding=read.encoding, encoding_errors=read.encoding_errors)
    queries, notes = given.vectors, table.notes.about(input_name(options.queries))
    check_models(notes.name, given._schema, table.schema)
    if queries.shape[1] != rows.shape[1] or not len(queries):
        found = f"{counted(len(queries), 'row')} of {queries.shape[1]:,}"
        raise notes.error(f"expected queries of {rows.shape[1]:,} values, found {found}")
    if len(odd := np.flatnonzero(~have_cosines(queries))):
        raise notes.error("a query is zero, or has NaN or infinity", f"row {odd[0] + 1}")
    return queries
