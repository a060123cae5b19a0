"""The share of each query's nearest neighbours that another form of the table finds too."""

from typing import Any

import numpy as np

from vecconv.core.batch import Array
from vecconv.core.errors import VecconvError
from vecconv.numeric.norms import have_cosines
from vecconv.numeric.search import nearest

_VALUES_AT_ONCE = 1 << 21


def choose_queries(rows: Any, count: int, top: int, seed: int | None) -> Array:
    """The numbers of some rows that are finite and not zero."""
    step = max(1, _VALUES_AT_ONCE // rows.shape[1])
    blocks = (rows[start : start + step] for start in range(0, len(rows), step))
    usable = [have_cosines(block) for block in blocks]
    candidates = np.flatnonzero(np.concatenate([np.empty(0, bool), *usable]))
    if len(candidates) <= top:
        raise VecconvError(
            f"--recall {top} needs more than {top} shared rows that are finite and not zero, "
            f"but there are {len(candidates)}"
        )
    random = np.random.default_rng(seed)
    return np.sort(random.choice(candidates, min(count, len(candidates)), False))


def neighbours_of_rows(rows: Any, queries: Array, top: int, metric: str) -> Array:
    """For queries that are rows of the table, which do not count as their own neighbours."""
    return nearest(rows[queries], rows, top + 1, metric).without(queries[:, None], top).rows


def share_kept(wanted: Array, found: Array) -> float:
    both = np.sort(np.hstack([wanted, found]), axis=1)
    return int(np.sum((both[:, 1:] == both[:, :-1]) & (both[:, 1:] >= 0))) / wanted.size
