"""Refusing a threshold for near duplicates that rows reach only by being of the same table."""

import math

import numpy as np

from vecconv.core.batch import Array
from vecconv.core.notes import Notes

SAMPLED_ROWS = 2000
_COPY = 1 / 20
"""Rows are copies if they are only this share as far apart as unrelated rows."""
_LOOSE = 1 / 4
"""Beyond this share they are merely related, and far fewer such pairs are allowed."""
_SAME = 1e-6


def check_threshold(units: Array, cosine: float, notes: Notes) -> None:
    """`units` is a sample. Copies count once in it, as a table may well be full of them."""
    cosines = units @ units.T
    pairs = cosines[np.tri(len(units), k=-1, dtype=bool)]
    distances = 1 - pairs
    if not len(distances := distances[distances > _SAME]):
        return
    unrelated = min(1.0, float(np.quantile(distances, 0.9, overwrite_input=True)))
    distinct = unlike_earlier(cosines, 1 - max(_SAME, unrelated * _COPY))
    if (rows := int(distinct.sum())) < len(units):
        pairs = cosines[np.ix_(distinct, distinct)][np.tri(rows, k=-1, dtype=bool)]
    reaching = pairs[pairs >= cosine]
    loose = int((1 - reaching > unrelated * _LOOSE).sum())
    if len(reaching) <= rows and loose <= max(rows / 50, 10):
        return
    highest = float(pairs.max())
    digits = max(2, math.ceil(-math.log10(1 - highest)))
    enough = (math.floor(highest * 10**digits) + 1) / 10**digits
    raise notes.error(
        f"{len(reaching) / len(pairs):.2%} of random pairs of its rows have a cosine of "
        f"{cosine:g} or more (the median is {np.median(pairs):.3f}), so rows that are no "
        f"duplicates would be dropped; pass --near-duplicates {enough:.{digits}f}"
    )


def unlike_earlier(cosines: Array, least: float) -> Array:
    """Which rows stay, if each goes that reaches `least` with an earlier one that stayed."""
    alike, is_new = np.tril(cosines >= least, -1), np.ones(len(cosines), bool)
    for row in np.flatnonzero(alike.any(axis=1)):
        is_new[row] = not (alike[row] & is_new).any()
    return is_new
