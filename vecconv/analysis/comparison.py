"""How two tables differ, in any two formats."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Unpack

import numpy as np

from vecconv.analysis.column_differences import ColumnDifferences
from vecconv.analysis.geometry import percentiles
from vecconv.analysis.matching import Matching
from vecconv.analysis.plots.output import check_plot
from vecconv.analysis.recall import choose_queries, neighbours_of_rows, share_kept
from vecconv.analysis.value_differences import Moved, ValueDifferences
from vecconv.api.arguments import Rows, inputs_of
from vecconv.api.keywords import DiffKeywords
from vecconv.api.public import public
from vecconv.api.queries import searched_by
from vecconv.core.analysis_options import DiffOptions
from vecconv.core.batch import Array, Schema
from vecconv.core.context import Context
from vecconv.core.description import ALIKE_ON_UNIT_ROWS, BIT_METRICS
from vecconv.core.errors import UsageError, VecconvError
from vecconv.core.lazy_rows import LazyRows
from vecconv.core.location import optional_output
from vecconv.core.options import SharedReadOptions
from vecconv.core.printing import Printed
from vecconv.numeric.bits import as_packed
from vecconv.numeric.norms import are_unit
from vecconv.pipeline.job import Job, plan_job, refuse_to_replace
from vecconv.pipeline.run import keeping_digits
from vecconv.pipeline.run import read as read_job
from vecconv.streams.inputs import refuse_stdin_twice
from vecconv.writing.listing import Listing


@dataclass(frozen=True, repr=False)
class Comparison(Printed, by="analysis.text.comparison"):
    equal: bool
    """The same keys, order, width, columns and ranking, and values within the tolerance."""
    rows: tuple[int, int]
    dim: tuple[int, int]
    dtype: tuple[str, str]
    has_keys: tuple[bool, bool]
    shared_rows: int
    only_in_a: int
    only_in_b: int
    examples_only_in_a: list[str]
    examples_only_in_b: list[str]
    same_order: bool
    """Of the shared rows."""
    differing_rows: int | None
    """Beyond the tolerance. None, like the next four, if the widths differ or no row is shared."""
    largest_error: float | None
    largest_error_at: str | None
    lowest_cosine: float | None
    lowest_cosine_at: str | None
    recall: float | None
    recall_queries: int | None
    columns_only_in_a: list[str]
    columns_only_in_b: list[str]
    differing_columns: dict[str, int]
    """The shared columns whose values differ, and in how many of the shared rows."""
    differing_columns_at: dict[str, str]
    cosine_percentiles: dict[str, float] | None = None
    """Of the cosine between paired rows."""
    moved_most: list[Moved] = field(default_factory=list)
    recall_metrics: tuple[str, str] | None = None
    metric: tuple[str | None, str | None] = (None, None)
    """As each table states it."""
    metrics_rank_alike: bool = True
    tolerance: float = 0.0
    recall_top: int | None = None
    """These two are as they were asked for."""

    def __bool__(self) -> bool:
        # `if diff(a, b)` can be read as "they differ" and as "they are equal".
        raise TypeError("the result of diff is neither true nor false; use its .equal")


@public(DiffOptions, SharedReadOptions, source="a_format= or b_format")
def diff(
    a: Rows,
    b: Rows,
    *,
    a_format: str | None = None,
    b_format: str | None = None,
    **options: Unpack[DiffKeywords],
) -> Comparison:
    """How two tables differ. Each read option applies to whichever of them can use it.

    Arguments:
        a, b: A path or URL, several of them, a database; or a table, a matrix or a frame.
        a_format, b_format: Their formats (default: by content).
    """
    read, asked = SharedReadOptions.take(given := dict(options)), DiffOptions.take(given)
    return run_diff((a, b), (a_format, b_format), read, asked)


def run_diff(
    inputs: tuple[Rows, Rows],
    formats: tuple[str | None, str | None],
    read: SharedReadOptions,
    options: DiffOptions,
) -> Comparison:
    contexts = Context(), Context()
    jobs = [plan_job(inputs_of(inputs[n], formats[n], read, contexts[n].notes)) for n in (0, 1)]
    return keeping_digits(lambda *jobs: _compare(jobs, contexts, options), *jobs)


def _compare(jobs: Sequence[Job], contexts: Sequence[Context], options: DiffOptions) -> Comparison:
    contexts = [context.for_attempt(False) for context in contexts]
    refuse_stdin_twice(*jobs[0].inputs.locations, *jobs[1].inputs.locations)
    plot = check_plot(
        options.plot, options.overwrite, [*jobs[0].inputs.locations, *jobs[1].inputs.locations]
    )
    if out := optional_output(options.out):
        refuse_to_replace([out], [*jobs[0].inputs.locations, *jobs[1].inputs.locations])
    listing = out and Listing.planned(out, options.overwrite)
    changed = defaultdict[str | None, list[str]](list)  # by column, and None for the vectors
    with read_job(jobs[0], contexts[0]) as a, read_job(jobs[1], contexts[1]) as b:
        matching, values, kept = Matching(a, b), ValueDifferences(options.tolerance), []
        columns = ColumnDifferences(a.schema, b.schema, options.tolerance)
        if options.any_order and not matching.by_key:
            keyless = b.name if a.schema.has_keys else a.name
            raise UsageError(f"{keyless} has no keys, which --any-order needs; see --keys-file")
        if plot and a.schema.dim != b.schema.dim:
            raise UsageError("--plot draws the cosines of paired rows, but the widths differ")
        stated = a.schema.metric, b.schema.metric
        same_metric = None in stated or stated[0] == stated[1]
        rank_alike = same_metric or set(stated) <= ALIKE_ON_UNIT_ROWS
        if listing:
            matching.first.labels, matching.second.labels = [], []
        for matched in matching:
            if rank_alike and not same_metric:
                rank_alike = all(are_unit(s.vectors) for s in (matched.first, matched.second))
            labels = matched.labels
            moved = values.add(matched) if a.schema.dim == b.schema.dim else range(len(labels))
            edited = columns.add(labels, matched.first.columns, matched.second.columns)
            for name, rows in [(None, moved), *edited.items()] if listing else ():
                changed[name] += (labels[row] for row in rows)
            if options.recall:
                kept.append((matched.first.vectors, matched.second.vectors))
    first, second, differing = matching.first, matching.second, columns.differing()
    recall, queries, metrics = (
        _recall(kept, (a.schema, b.schema), options) if options.recall else (None, None, None)
    )
    cosines, lowest = values.cosines(), next(iter(values.moved), None)
    same_keys = matching.by_key or (first.keys_are_row_numbers and second.keys_are_row_numbers)
    same_order = matching.same_order or options.any_order
    same_rows = same_keys and same_order and not (first.unmatched or second.unmatched)
    other_columns = options.columns and (differing or columns.only_in(0) or columns.only_in(1))
    found = Comparison(
        equal=same_rows
        and rank_alike
        and a.schema.dim == b.schema.dim
        and not (values.differing or other_columns),
        rows=(first.rows, second.rows),
        dim=(a.schema.dim, b.schema.dim),
        dtype=(a.stored_schema.dtype.name, b.stored_schema.dtype.name),
        has_keys=(a.schema.has_keys, b.schema.has_keys),
        shared_rows=first.rows - first.unmatched,
        only_in_a=first.unmatched,
        only_in_b=second.unmatched,
        examples_only_in_a=first.examples,
        examples_only_in_b=second.examples,
        same_order=matching.same_order,
        differing_rows=values.differing if values.compared else None,
        largest_error=values.error if values.compared else None,
        largest_error_at=values.error_at,
        lowest_cosine=float(cosines.min()) if values.compared else None,
        lowest_cosine_at=lowest.key if lowest else None,
        recall=recall,
        recall_queries=queries,
        columns_only_in_a=columns.only_in(0),
        columns_only_in_b=columns.only_in(1),
        differing_columns={name: rows for name, (rows, _) in differing.items()},
        differing_columns_at={name: label for name, (_, label) in differing.items()},
        cosine_percentiles=percentiles(cosines) if values.compared else None,
        moved_most=values.moved,
        recall_metrics=metrics,
        metric=stated,
        metrics_rank_alike=rank_alike,
        tolerance=options.tolerance,
        recall_top=options.recall,
    )
    if listing:  # as for a sync, a column that B lacks changes no row
        lacking = columns.only_in(0)
        names = [n for n in changed if n is None or (options.columns and n not in lacking)]
        edits = list(dict.fromkeys(key for name in names for key in changed[name]))
        kinds = {"added": second.labels or [], "changed": edits, "deleted": first.labels or []}
        if options.columns and not options.tolerance and matching.by_key:
            from vecconv.analysis.dry_run import sync_changes

            kinds = sync_changes(jobs[0], a, jobs[1]) or kinds
        ids = [key for keys in kinds.values() for key in keys]
        listing.write({"id": ids, "change": [kind for kind, keys in kinds.items() for _ in keys]})
    if plot and values.compared:
        from vecconv.analysis.plots.comparison import draw

        plot.write(draw((a.name, b.name), found, cosines), a.notes)
    elif plot:
        a.notes.warn(f"it shares no row with {b.name}, so there is nothing to plot")
    return found


def _recall(
    pairs: list[tuple[Array, Array]], schemas: tuple[Schema, Schema], options: DiffOptions
) -> tuple[float, int, tuple[str, str]]:
    """The share of each query's nearest shared rows in A that are among its nearest in B too."""
    top, found, metrics = options.recall or 0, [], []
    tables = [_joined([pair[n] for pair in pairs], schemas[n]) for n in (0, 1)]
    queries = choose_queries(tables[0], options.queries, top, options.seed)
    packed = [as_packed(table) for table in tables]
    for side, (own, other) in enumerate((schemas, schemas[::-1])):
        is_asked = (options.metric or own.metric) == "hamming"
        # Not every format has a place to say so, but a byte for each eight floats is evidence.
        is_eighth = own.dim == -(-other.dim // 8) and packed[1 - side] is None
        seems_so = own.dtype != np.int8 and (is_eighth or (other.is_bits and own.dim == other.dim))
        is_bits = packed[side] is not None and (own.is_bits or is_asked or seems_so)
        asked = None if is_asked else options.metric
        # A table that states no metric is searched as the other is.
        stated = own.metric or (None if other.metric in BIT_METRICS else other.metric)
        metrics.append("hamming" if is_bits else asked or searched_by("AB"[side], stated))
        table = packed[side] if is_bits else tables[side]
        found.append(neighbours_of_rows(table, queries, top, metrics[-1]))
    if options.metric == "hamming" and "hamming" not in metrics:
        raise VecconvError("--metric hamming is for packed bits, which neither table holds")
    return share_kept(*found), len(queries), (metrics[0], metrics[1])


def _joined(blocks: list[Array], schema: Schema) -> LazyRows:
    starts = np.cumsum([0, *map(len, blocks)])

    def fetch(rows: Array) -> Array:  # joining the blocks would hold the table twice
        fetched = np.empty((len(rows), schema.dim), schema.dtype)
        owners = np.searchsorted(starts, rows, "right") - 1
        for owner in np.unique(owners):
            fetched[owners == owner] = blocks[owner][rows[owners == owner] - starts[owner]]
        return fetched

    return LazyRows((int(starts[-1]), schema.dim), schema.dtype, fetch)
