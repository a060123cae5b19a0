"""How two tables differ, in any two formats."""

from dataclasses import dataclass
from typing import Unpack

import numpy as np

from vecconv.analysis.column_differences import ColumnDifferences
from vecconv.analysis.matching import Matched, Matching
from vecconv.api.arguments import inputs_of
from vecconv.api.keywords import DiffKeywords
from vecconv.core.analysis_options import DiffOptions
from vecconv.core.batch import Array
from vecconv.core.context import Context
from vecconv.core.errors import UsageError, VecconvError
from vecconv.core.lazy_rows import LazyRows
from vecconv.core.options import PathsOrUrls, SharedReadOptions, refuse_unknown
from vecconv.numeric.norms import unit_rows
from vecconv.numeric.search import nearest
from vecconv.pipeline.job import plan_job
from vecconv.pipeline.run import read as read_job
from vecconv.streams.inputs import refuse_stdin_twice


@dataclass(frozen=True)
class Comparison:
    equal: bool
    """The same keys, order and width, and values within the tolerance; see `DiffOptions`."""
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


def diff(
    a: PathsOrUrls,
    b: PathsOrUrls,
    *,
    a_format: str | None = None,
    b_format: str | None = None,
    **options: Unpack[DiffKeywords],
) -> Comparison:
    """How two tables differ. Each read option applies to whichever of them can use it."""
    read, asked = SharedReadOptions.take(given := dict(options)), DiffOptions.take(given)
    refuse_unknown(given, SharedReadOptions, DiffOptions)
    return run_diff((a, b), (a_format, b_format), read, asked)


def run_diff(
    inputs: tuple[PathsOrUrls, PathsOrUrls],
    formats: tuple[str | None, str | None],
    read: SharedReadOptions,
    options: DiffOptions,
) -> Comparison:
    contexts = Context(), Context()
    jobs = [plan_job(inputs_of(inputs[n], formats[n], read, contexts[n].notes)) for n in (0, 1)]
    refuse_stdin_twice(*jobs[0].inputs.locations, *jobs[1].inputs.locations)
    with read_job(jobs[0], contexts[0]) as a, read_job(jobs[1], contexts[1]) as b:
        matching, values, kept = Matching(a, b), _Values(options.tolerance), []
        columns = ColumnDifferences(a.schema.columns, b.schema.columns)
        if options.any_order and not matching.by_key:
            keyless = b.name if a.schema.has_keys else a.name
            raise UsageError(f"{keyless} has no keys, which --any-order needs; see --keys-file")
        for matched in matching:
            if a.schema.dim == b.schema.dim:
                values.add(matched)
            columns.add(matched.labels, matched.first.columns, matched.second.columns)
            if options.recall:
                kept.append((matched.first.vectors, matched.second.vectors))
    first, second, differing = matching.first, matching.second, columns.differing()
    recall, queries = _recall(kept, options) if options.recall else (None, None)
    same_keys = matching.by_key or (first.keys_are_row_numbers and second.keys_are_row_numbers)
    same_order = matching.same_order or options.any_order
    same_rows = same_keys and same_order and not (first.unmatched or second.unmatched)
    other_columns = options.columns and (differing or columns.only_in(0) or columns.only_in(1))
    return Comparison(
        equal=same_rows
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
        lowest_cosine=values.cosine if values.compared else None,
        lowest_cosine_at=values.cosine_at,
        recall=recall,
        recall_queries=queries,
        columns_only_in_a=columns.only_in(0),
        columns_only_in_b=columns.only_in(1),
        differing_columns={name: rows for name, (rows, _) in differing.items()},
        differing_columns_at={name: label for name, (_, label) in differing.items()},
    )


class _Values:
    """NaN equals NaN, and is infinitely far from a number, which makes for a cosine of 0."""

    def __init__(self, tolerance: float) -> None:
        self._tolerance = tolerance
        self.compared, self.differing, self.error, self.cosine = False, 0, 0.0, 1.0
        self.error_at: str | None = None
        self.cosine_at: str | None = None

    def add(self, matched: Matched) -> None:
        self.compared = True
        sides = matched.first.vectors, matched.second.vectors
        unequal = _unequal(*sides)
        if not len(rows := np.flatnonzero(unequal.any(axis=1))):
            return
        a, b = (values[rows].astype(np.float64) for values in sides)
        unequal = unequal[rows]
        with np.errstate(invalid="ignore", over="ignore"):
            if (odd := ~unequal & ~np.isfinite(a)).any():
                a[odd] = b[odd] = 0  # they agree, and must not hide how the rest differs
            errors = np.abs(a - b).max(axis=1)
            errors[np.isnan(errors)] = np.inf
            errors[errors == 0] = 1  # integers too large for float64 differ by that at least
            cosines = np.nan_to_num(np.vecdot(unit_rows(a), unit_rows(b)), nan=0)
        self.differing += int(np.count_nonzero(errors > self._tolerance))
        if errors.max() > self.error:
            self.error, self.error_at = float(errors.max()), matched.labels[rows[errors.argmax()]]
        if cosines.min() < self.cosine:
            self.cosine = max(float(cosines.min()), -1.0)
            self.cosine_at = matched.labels[rows[cosines.argmin()]]


def _unequal(a: Array, b: Array) -> Array:
    if b.dtype == np.int64:
        a, b = b, a
    with np.errstate(invalid="ignore"):
        if a.dtype == b.dtype:
            unequal: Array = a != b
        else:
            unequal = a.astype(np.float64) != b.astype(np.float64)
            if a.dtype == np.int64:  # float64 has rounded it
                unequal |= a != b.astype(np.int64)
        return unequal & ~(np.isnan(a) & np.isnan(b)) if unequal.any() else unequal


def _recall(pairs: list[tuple[Array, Array]], options: DiffOptions) -> tuple[float, int]:
    """The share of each query's nearest shared rows in A that are among its nearest in B too."""
    usable = [np.isfinite(a).all(axis=1) & (a != 0).any(axis=1) for a, _ in pairs]
    candidates = np.flatnonzero(np.concatenate([np.empty(0, bool), *usable]))
    count = options.recall or 0
    if len(candidates) <= count:
        raise VecconvError(
            f"--recall {count} needs more than {count} shared rows that are finite and not zero, "
            f"but there are {len(candidates)}"
        )
    random = np.random.default_rng(options.seed)
    queries = np.sort(random.choice(candidates, min(options.queries, len(candidates)), False))
    a, b = (_neighbours(list(blocks), queries, count) for blocks in zip(*pairs, strict=True))
    both = np.sort(np.hstack([a, b]), axis=1)
    kept = np.count_nonzero((both[:, 1:] == both[:, :-1]) & (both[:, 1:] >= 0))
    return kept / a.size, len(queries)


def _neighbours(blocks: list[Array], queries: Array, count: int) -> Array:
    starts = np.cumsum([0, *map(len, blocks)])

    def fetch(rows: Array) -> Array:  # joining the blocks would hold the table twice
        fetched = np.empty((len(rows), blocks[0].shape[1]), blocks[0].dtype)
        owners = np.searchsorted(starts, rows, "right") - 1
        for owner in np.unique(owners):
            fetched[owners == owner] = blocks[owner][rows[owners == owner] - starts[owner]]
        return fetched

    table = LazyRows((int(starts[-1]), blocks[0].shape[1]), blocks[0].dtype, fetch)
    return nearest(table[queries], table, count + 1).without(queries[:, None], count).rows
