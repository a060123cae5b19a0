"""How often a mapped row finds its target in the whole target table, as the literature reports."""

import math
from dataclasses import dataclass

import numpy as np

from vecconv.analysis.examples import blocks
from vecconv.analysis.map_pairs import Pairs
from vecconv.core.batch import Array
from vecconv.core.lazy_rows import LazyRows
from vecconv.core.progress import report_stage
from vecconv.numeric.dtypes import cast
from vecconv.numeric.estimates import row_lengths
from vecconv.numeric.norms import unit_rows
from vecconv.numeric.repeats import first_equal
from vecconv.numeric.search import nearest
from vecconv.numeric.space_map import SpaceMap

_TOPS = (1, 5, 10)
_CSLS_NEIGHBOURS = 10
_FEWEST_SOURCES = 1024
_FLOAT32 = np.dtype(np.float32)


@dataclass(frozen=True)
class SearchScores:
    precision_at_1: float
    precision_at_5: float
    precision_at_10: float
    csls_precision_at_1: float
    csls_precision_at_5: float
    csls_precision_at_10: float
    queries: int
    """Different source rows. One with several targets may find any of them."""
    queries_from: str
    """held-out or test-pairs."""
    targets: int
    csls_sources: int
    """The source rows among which CSLS found each target's neighbours."""


class Retrieval:
    """Searches among all of `targets` for the sources of some pairs."""

    def __init__(self, pairs: Pairs, targets: Array) -> None:
        _, firsts, self._query_of = np.unique(pairs.groups, return_index=True, return_inverse=True)
        self._x, self._y, self._targets = pairs.x[firsts], pairs.y, targets

    def by_cosine(self, space_map: SpaceMap) -> Array:
        """For each query, the rank from 0 of its best target, or 10 if that is any lower."""
        return self._ranks(nearest(space_map.apply(self._x), self._targets, max(_TOPS)).rows)

    def by_csls(self, space_map: SpaceMap, sources: Array) -> Array:
        """The same by 2 cos(x, y) - r(x) - r(y), in which r(x) changes no rank."""
        targets, hubness = self._targets, self._hubness(space_map, sources)

        def fetch(rows: Array) -> Array:
            return np.column_stack([unit_rows(targets[rows]), hubness[rows]])

        extended = LazyRows((len(targets), targets.shape[1] + 1), hubness.dtype, fetch)
        queries = np.c_[2 * unit_rows(space_map.apply(self._x)), np.full(len(self._x), -1)]
        return self._ranks(nearest(queries, extended, max(_TOPS), "dot").rows)

    def _hubness(self, space_map: SpaceMap, sources: Array) -> Array:
        """r(y): each target's mean cosine with its nearest mapped sources."""
        with np.errstate(all="ignore"):
            parts = [unit_rows(space_map.apply(sources[b])) for b in blocks(len(sources))]
        mapped = np.concatenate(parts, dtype=np.float32)
        hubness, lengths = np.empty(len(self._targets)), row_lengths(mapped)
        count = min(_CSLS_NEIGHBOURS, len(mapped))
        for block in blocks(len(hubness)):
            report_stage("scoring by CSLS", block.start / len(hubness))
            found = nearest(self._targets[block], mapped, count, "cosine", lengths)
            hubness[block] = np.nan_to_num(found.scores).mean(axis=1)
        return hubness

    def _ranks(self, found: Array) -> Array:
        # By value, since no search tells equal rows apart.
        rows, places = np.unique(found, return_inverse=True)
        ids = first_equal(np.vstack([self._y, cast(self._targets[rows], _FLOAT32)]))
        known = self._query_of * len(ids) + ids[: len(self._y)]
        answers = ids[len(self._y) :][places.reshape(found.shape)]
        right = np.isin(np.arange(len(found))[:, None] * len(ids) + answers, known) & (found >= 0)
        return np.where(right.any(axis=1), right.argmax(axis=1), max(_TOPS))


def csls_sources(sources: Array, targets: Array, products: int) -> Array:
    """The usable rows, evenly thinned out if comparing all would take more than `products`."""
    usable = [
        np.isfinite(sources[b]).all(1) & (sources[b] != 0).any(1) for b in blocks(len(sources))
    ]
    rows = np.flatnonzero(np.concatenate(usable))
    count = min(len(rows), max(_FEWEST_SOURCES, products // targets.size))
    return (
        sources if count == len(sources) else sources[rows[np.arange(count) * len(rows) // count]]
    )


def precisions(ranks: Array) -> tuple[float, float, float]:
    first, fifth, tenth = (float(np.mean(ranks < top)) for top in _TOPS)
    return first, fifth, tenth


def is_clearly_better(ranks: Array, than: Array) -> bool:
    """At rank 1: by two points, and by two standard errors of the paired difference."""
    gains = (ranks == 0).astype(float) - (than == 0)
    return bool(gains.mean() > max(0.02, 2 * math.sqrt(np.abs(gains).sum()) / len(gains)))
