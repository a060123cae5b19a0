"""How well a map does on pairs that it was not fitted on."""

from dataclasses import dataclass

import numpy as np

from vecconv.analysis.examples import blocks
from vecconv.analysis.map_pairs import Pairs
from vecconv.core.batch import Array
from vecconv.numeric.norms import unit_rows
from vecconv.numeric.space_map import SpaceMap


@dataclass(frozen=True)
class Scores:
    mse: float
    mean_cosine: float
    """Of the vectors as they are."""


def score(space_map: SpaceMap, pairs: Pairs, held: Array) -> Scores:
    squares = cosines = 0.0
    for block in blocks(len(held)):
        found, wanted = space_map.apply(pairs.x[held[block]]), pairs.y[held[block]]
        squares += float(np.square(found - wanted).sum())
        cosines += float(np.vecdot(unit_rows(found), unit_rows(wanted)).sum())
    return Scores(squares / (len(held) * pairs.y.shape[1]), cosines / len(held))
