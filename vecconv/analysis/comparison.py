"""How two tables differ, in any two formats."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from vecconv.analysis.matching import Matched, Matching
from vecconv.core.analysis_options import DiffOptions
from vecconv.core.batch import Array
from vecconv.core.errors import UsageError, VecconvError
from vecconv.core.options import Inputs, SharedReadOptions, refuse_unknown
from vecconv.numeric.search import cosine_neighbours, unit_rows
from vecconv.reading.open import open_input

_SEARCH_ROWS = 2048  # with 2,000 queries, 16 MB of scores at a time


@dataclass(frozen=True)
class Comparison:
    equal: bool
    """The same keys in the same order, the same width, and values within the tolerance."""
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


def diff(
    a: Inputs,
    b: Inputs,
    *,
    a_format: str | None = None,
    b_format: str | None = None,
    **options: Any,
) -> Comparison:
    """Compare two tables. Each read option applies to whichever of them can use it."""
    read, asked = SharedReadOptions.take(options), DiffOptions.take(options)
    refuse_unknown(options, SharedReadOptions, DiffOptions)
    return run_diff((a, b), (a_format, b_format), read, asked)


def run_diff(
    inputs: tuple[Inputs, Inputs],
    formats: tuple[str | None, str | None],
    read: SharedReadOptions,
    options: DiffOptions,
) -> Comparison:
    if inputs == ("-", "-"):
        raise UsageError("stdin can be only one of the two")
    with open_input(inputs[0], formats[0], read) as a, open_input(inputs[1], formats[1], read) as b:
        matching, values, kept = Matching(a, b), _Values(options.tolerance), []
        for matched in matching:
            if a.schema.dim == b.schema.dim:
                values.add(matched)
            if options.recall:
                kept.append((matched.first, matched.second))
    first, second = matching.first, matching.second
    recall, queries = _recall(kept, options) if options.recall else (None, None)
    same_keys = matching.by_key or (first.keys_are_row_numbers and second.keys_are_row_numbers)
    same_rows = same_keys and matching.same_order and not (first.unmatched or second.unmatched)
    return Comparison(
        equal=same_rows and a.schema.dim == b.schema.dim and not values.differing,
        rows=(first.rows, second.rows),
        dim=(a.schema.dim, b.schema.dim),
        dtype=(a.stored.dtype.name, b.stored.dtype.name),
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
        unequal = _unequal(matched.first, matched.second)
        if not len(rows := np.flatnonzero(unequal.any(axis=1))):
            return
        a, b = (values[rows].astype(np.float64) for values in (matched.first, matched.second))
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
    owners = np.searchsorted(starts, queries, "right") - 1
    vectors = np.stack([blocks[n][row - starts[n]] for n, row in zip(owners, queries, strict=True)])

    def pieces() -> Iterator[Array]:
        for block in blocks:
            yield from np.split(block, range(_SEARCH_ROWS, len(block), _SEARCH_ROWS))

    groups = range(0, len(queries), _SEARCH_ROWS)
    parts = [slice(start, start + _SEARCH_ROWS) for start in groups]
    return np.vstack([cosine_neighbours(vectors[p], pieces(), count, queries[p]) for p in parts])
