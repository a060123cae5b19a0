"""The lengths of rows, whatever their scale."""

import numpy as np

from vecconv.core.batch import Array

UNIT_TOLERANCE = 0.01  # wide enough for unit rows stored as bfloat16 or int8


def norms(block: Array) -> Array:
    """Each row's length, in float64, where float32's squares cannot overflow or vanish."""
    wide = block.astype(np.float64, copy=False)
    with np.errstate(over="ignore", invalid="ignore"):
        lengths: Array = np.sqrt(np.vecdot(wide, wide))
        if block.dtype == np.float64 and (extreme := (lengths > 1e150) | (lengths < 1e-150)).any():
            lengths[extreme] = np.hypot.reduce(wide[extreme], axis=1, initial=0)
    return lengths


def unit_rows(block: Array) -> Array:
    """In float64. Zero rows stay zero."""
    wide = block.astype(np.float64)
    lengths = norms(wide)
    with np.errstate(invalid="ignore"):
        if len(rows := extreme_rows(lengths)):
            wide[rows] /= np.abs(wide[rows]).max(axis=1, keepdims=True)
            lengths[rows] = norms(wide[rows])
        wide /= np.where(lengths == 0, 1, lengths)[:, None]
    return wide


def extreme_rows(lengths: Array) -> Array:
    """Those whose length has overflowed or lost digits, or whose products with others would."""
    return np.flatnonzero((lengths > 1e150) | ((lengths > 0) & (lengths < 1e-150)))


def are_unit(block: Array) -> bool:
    """Whether every row has length 1, so that cosine, dot and l2 rank them alike."""
    return bool((np.abs(norms(block) - 1) <= UNIT_TOLERANCE).all())


def have_cosines(vectors: Array) -> Array:
    """Which rows are finite and not zero. Any other is like no row."""
    with np.errstate(all="ignore"):
        return np.asarray(np.isfinite(vectors).all(axis=1) & (vectors != 0).any(axis=1))
