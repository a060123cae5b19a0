"""Ruling out most pairs of rows before their cosine is computed.

A unit row's sketch is its first few values, and the length of the rest. By the Cauchy-Schwarz
inequality, the product of two sketches is at least the cosine of their rows.
"""

import numpy as np

from vecconv.core.batch import Array
from vecconv.numeric.norms import norms

_TRIED_ROWS = 700
_SCORES_AT_ONCE = 1 << 20


def sketch_width(sample: Array, least: float, queries: int, widest: int) -> int:
    """The one with least work, if `queries` are matched at once. 0 where none saves much."""
    units, dim = sample[:_TRIED_ROWS], sample.shape[1]
    unlike, costs = units @ units.T < least, {0: 0.7}
    for width in {dim // share for share in (24, 16, 12, 8, 6, 4, 3)}:
        if 1 < width <= widest:
            short = sketches(units, width)
            costs[width] = width / dim + queries * np.mean(unlike & (short @ short.T >= least))
    return min(costs, key=costs.__getitem__)


def sketches(units: Array, width: int) -> Array:
    short = units[:, :width].astype(np.float32)
    if width:
        short[:, -1] = norms(units[:, width - 1 :])
    return short


def possible_pairs(ours: Array, theirs: Array, least: float) -> tuple[Array, Array]:
    """Masks of each side's rows that may reach `least` with the other side. No row pairs itself."""
    is_ours, is_theirs = (np.full(len(side), not ours.shape[1]) for side in (ours, theirs))
    limit = least - (ours.shape[1] + 8) * 2.0**-23  # float32's error, as in `estimates.py`
    step = _SCORES_AT_ONCE // max(1, len(ours))
    buffer = np.empty((min(step, len(theirs)), len(ours)), np.float32)
    for start in range(0, len(theirs) if ours.size else 0, step):
        some = theirs[start : start + step]
        scores = np.matmul(some, ours.T, out=buffer[: len(some)])
        if ours is theirs:
            np.fill_diagonal(scores[:, start:], -1)
        if len(rows := np.flatnonzero(scores.max(axis=1) >= limit)):
            is_theirs[start + rows] = True
            is_ours |= scores[rows].max(axis=0) >= limit
    return is_ours, is_theirs
