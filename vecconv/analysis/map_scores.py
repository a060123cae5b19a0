"""How well a map does on pairs that it was not fitted on."""

from dataclasses import dataclass

import numpy as np

from vecconv.analysis.examples import blocks
from vecconv.analysis.map_pairs import Pairs
from vecconv.core.batch import Array
from vecconv.core.lazy_rows import LazyRows
from vecconv.numeric.norms import unit_rows
from vecconv.numeric.repeats import first_equal
from vecconv.numeric.search import nearest
from vecconv.numeric.space_map import SpaceMap

MAX_QUERIES = 4096
"""For precision, whose cost is queries times pairs. Its standard error is then below 0.008."""


@dataclass(frozen=True)
class Scores:
    mse: float
    mean_cosine: float
    """Of the vectors as they are."""
    precision_at_1: float
    """By cosine among the targets of all pairs, with the mean target taken from both."""
    raw_precision_at_1: float
    """The same without centring, as a plain cosine search has it."""


def score(
    space_map: SpaceMap, pairs: Pairs, held: Array, centre: Array, seed: int | None
) -> Scores:
    squares = cosines = 0.0
    for block in blocks(len(held)):
        found, wanted = space_map.apply(pairs.x[held[block]]), pairs.y[held[block]]
        squares += float(np.square(found - wanted).sum())
        cosines += float(np.vecdot(unit_rows(found), unit_rows(wanted)).sum())
    queries = np.random.default_rng(seed).permutation(held)[:MAX_QUERIES]
    found, targets = space_map.apply(pairs.x[queries]), first_equal(pairs.y)
    # A source with several targets may find any of them, and no search tells equal ones apart.
    known = pairs.groups * len(pairs) + targets

    def precision(origin: Array) -> float:
        candidates = LazyRows(pairs.y.shape, origin.dtype, lambda rows: pairs.y[rows] - origin)
        aimed = (found != origin).any(axis=1)  # a zero vector points nowhere
        closest = nearest(found[aimed] - origin, candidates, 1).rows[:, 0]
        right = np.isin(pairs.groups[queries[aimed]] * len(pairs) + targets[closest], known)
        return np.count_nonzero(right) / len(queries)

    mse = squares / (len(held) * len(centre))
    return Scores(mse, cosines / len(held), precision(centre), precision(np.zeros_like(centre)))
