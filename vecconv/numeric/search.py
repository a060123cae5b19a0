"""Exact nearest neighbours, in bounded memory.

The answer is defined by scores in float64, the earlier row winning a tie. Computing those for
every row is slow, so float32 products over blocks of rows give each score within a proven error
(`estimates.py`). A row is dropped once `count` others are sure to beat it, and the few that are
left get their float64 scores.
"""

from typing import Any, NamedTuple

import numpy as np

from vecconv.core.batch import Array
from vecconv.numeric.estimates import estimator
from vecconv.numeric.norms import extreme_rows, norms, unit_rows
from vecconv.numeric.repeats import first_equal

METRICS = ("cosine", "dot", "l2", "hamming")

_QUERIES_AT_ONCE = 1024
_SCORES_AT_ONCE = 1 << 21
_CANDIDATES_AT_ONCE = 1 << 18
_RESCORED_VALUES = 1 << 15
_FOLDS = 16
_LOWEST = float(np.finfo(np.float32).min)


class Neighbours(NamedTuple):
    """A line for each query, the closest first. Where rows run out, it ends in -1 and NaN."""

    rows: Array
    scores: Array

    def pairs(self, query: int) -> list[tuple[int, float]]:
        found = zip(self.rows[query].tolist(), self.scores[query].tolist(), strict=True)
        return [(row, score) for row, score in found if row >= 0]

    def without(self, unwanted: Array, count: int) -> "Neighbours":
        """The first `count` of each line that are not in that line of `unwanted`."""
        dropped = (self.rows[:, :, None] == unwanted[:, None, :]).any(axis=2)
        order = np.argsort(dropped, axis=1, kind="stable")[:, :count]
        rows, scores = np.where(dropped, -1, self.rows), np.where(dropped, np.nan, self.scores)
        return Neighbours(np.take_along_axis(rows, order, 1), np.take_along_axis(scores, order, 1))


def nearest(
    queries: Any, rows: Any, count: int, metric: str = "cosine", lengths: Array | None = None
) -> Neighbours:
    """Each query's `count` closest rows. NaN and infinity match nothing.

    Both matrices may be mapped or lazy. `lengths` is `row_lengths(rows)`, if that is at hand.
    """
    found = Neighbours(np.full((len(queries), count), -1), np.full((len(queries), count), np.nan))
    step = group_size(count, rows.shape[1])
    with np.errstate(all="ignore"):
        for start in range(0, len(queries) if count else 0, step):
            here = slice(start, start + step)
            group, answer = np.asarray(queries[here]), (found.rows[here], found.scores[here])
            if len(group) == 1 or group.any(axis=1).all():
                _Search(group, rows, count, metric).run(lengths, *answer)
                continue
            # A zero vector ties with every row, which is slow, so equal queries go only once.
            firsts, places = np.unique(first_equal(group), return_inverse=True)
            _Search(group[firsts], rows, count, metric).run(lengths, *answer)
            found.rows[here], found.scores[here] = answer[0][places], answer[1][places]
    return found


def group_size(count: int, dim: int) -> int:
    """How many queries share one pass over the rows."""
    return max(
        1, min(_QUERIES_AT_ONCE, _CANDIDATES_AT_ONCE // (count or 1), _SCORES_AT_ONCE // dim)
    )


def exact_scores(queries: Array, rows: Array, metric: str) -> Array:
    """The score of each row for the query beside it. For cosine, the queries have length 1."""
    if metric == "hamming":
        differing = np.bitwise_count(queries.view(np.uint8) ^ rows.view(np.uint8))
        return np.asarray(differing.sum(axis=1, dtype=np.float64))
    wide = np.ascontiguousarray(rows, np.float64)
    if metric == "l2":
        return norms(wide - queries)
    scores: Array = np.vecdot(wide, queries)
    if metric == "dot":
        return scores
    may_be_extreme = rows.dtype == np.float64
    lengths = norms(wide) if may_be_extreme else np.sqrt(np.vecdot(wide, wide))
    np.divide(scores, lengths, out=scores, where=lengths != 0)
    if may_be_extreme and len(extreme := extreme_rows(lengths)):
        scores[extreme] = np.vecdot(unit_rows(wide[extreme]), queries[extreme])
    return np.asarray(np.minimum(np.maximum(scores, -1), 1))


class _Candidates(NamedTuple):
    query: Array
    row: Array
    low: Array
    high: Array
    """The score lies between the two, on the estimates' scale."""

    def take(self, places: Array) -> "_Candidates":
        return _Candidates(*(values[places] for values in self))


class _Search:
    """One pass over the rows, for one group of queries."""

    def __init__(self, queries: Array, rows: Any, count: int, metric: str) -> None:
        queries = np.ascontiguousarray(queries, rows.dtype if metric == "hamming" else np.float64)
        self._queries = unit_rows(queries) if metric == "cosine" else queries
        self._rows, self._count, self._metric = rows, count, metric
        self._floor = np.full(len(queries), -np.inf)
        """For each query, a score that `count` rows are sure to reach."""
        self._floor[~np.isfinite(queries).all(axis=1)] = np.nan
        self._parts: list[_Candidates] = []

    def run(self, lengths: Array | None, rows: Array, scores: Array) -> None:
        """Fills the first lines of `rows` and `scores`."""
        self._scan(lengths)
        if self._parts:
            best, exact, ranks = self._best(self._pruned() if self._parts[1:] else self._parts[0])
            rows[best.query, ranks], scores[best.query, ranks] = best.row, exact + 0.0

    def _scan(self, lengths: Array | None) -> None:
        queries, rows = len(self._queries), len(self._rows)
        estimates = estimator(self._metric, self._queries, self._rows, lengths)
        step = max(1, min(estimates.block_rows, _SCORES_AT_ONCE // queries, rows))
        buffer = np.empty((step + _FOLDS, queries), np.float32)
        enough, fresh = 2 * queries * self._count + 256, 0
        for start in range(0, rows, step):
            height = min(step, rows - start)
            error = estimates.fill(slice(start, start + height), buffer[:height])
            buffer[height : height + _FOLDS] = -np.inf
            fresh += self._add(start, buffer[: height + -height % _FOLDS], error)
            if fresh > enough:
                self._parts, fresh = [kept := self._pruned()], 0
                if len(kept.row) > enough:  # ties, which no estimate can settle
                    self._parts = [self._best(kept)[0]]

    def _add(self, start: int, scores: Array, error: Array) -> int:
        """The number of candidates that a block's estimates bring."""
        # One quick pass takes the highest of every few rows, and all else looks only at those.
        folded, count, queries = scores.reshape(_FOLDS, -1), self._count, scores.shape[1]
        peaks = folded.max(axis=0).reshape(-1, queries)
        places = (peaks >= self._limit(error)).ravel().nonzero()[0] if start else None
        if places is None or len(places) > 4 * queries * count:
            some = peaks if len(peaks) >= 2 * count else scores
            if len(some) >= count:
                self._floor = np.maximum(
                    self._floor, np.partition(some.T, -count)[:, -count] - error
                )
            places = (peaks >= self._limit(error)).ravel().nonzero()[0]
        if len(places) > 2 * queries * count + len(scores) // _FOLDS:
            scores[self._copies(start, len(scores))] = -np.inf
        reaches = folded.take(places, axis=1) >= self._limit(error)[places % queries]
        fold, at = np.divmod(reaches.ravel().nonzero()[0], len(places))
        row, query = np.divmod(fold * peaks.size + places[at], queries)
        if len(row):
            near, margin = scores[row, query], error[query]
            self._parts.append(_Candidates(query, row + start, near - margin, near + margin))
        return len(row)

    def _copies(self, start: int, height: int) -> Array:
        """A block's rows that `count` equal ones come before. They would tie, and lose."""
        order = np.argsort(firsts := first_equal(self._rows[start : start + height]), kind="stable")
        return order[_ranks(firsts[order]) >= self._count]

    def _limit(self, error: Array) -> Array:
        # Rounding keeps order, so a float32 that reaches the limit also reaches the rounded one.
        return np.asarray(np.maximum(self._floor - error, _LOWEST), np.float32)

    def _pruned(self) -> _Candidates:
        found = _Candidates(*map(np.concatenate, zip(*self._parts, strict=True)))
        order = np.argsort(-found.low)
        order = order[np.argsort(found.query[order].astype(np.uint16), kind="stable")]
        last = order[_ranks(found.query[order]) == self._count - 1]
        self._floor[found.query[last]] = np.maximum(self._floor[found.query[last]], found.low[last])
        return found.take(np.flatnonzero(found.high >= self._floor[found.query]))

    def _best(self, found: _Candidates) -> tuple[_Candidates, Array, Array]:
        """Each query's best candidates, with their exact scores and their ranks."""
        scores, step = np.empty(len(found.row)), max(1, _RESCORED_VALUES // self._rows.shape[1])
        for start in range(0, len(scores), step):
            here = slice(start, start + step)
            rows = np.ascontiguousarray(self._rows[found.row[here]])
            scores[here] = exact_scores(self._queries[found.query[here]], rows, self._metric)
        is_distance = self._metric in ("l2", "hamming")
        order = np.lexsort((found.row, scores if is_distance else -scores, found.query))
        order = order[np.isfinite(scores[order])]
        ranks = _ranks(found.query[order])
        order, ranks = order[ranks < self._count], ranks[ranks < self._count]
        return found.take(order), scores[order], ranks


def _ranks(groups: Array) -> Array:
    """Each item's place among its equals, in a sorted array."""
    return np.arange(len(groups)) - groups.searchsorted(groups)
