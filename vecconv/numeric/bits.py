"""Rows of packed bits, which a format without uint8 has widened."""

from typing import Any

import numpy as np

from vecconv.core.batch import Array

_VALUES_AT_ONCE = 1 << 20


def as_signs(packed: Array, count: int | None) -> Array:
    """Each bit as 1 or -1, whose cosines rank rows as their Hamming distances do."""
    signs: Array = np.unpackbits(packed, axis=-1, count=count).view(np.int8) * 2 - 1
    return signs


def as_packed(rows: Any) -> Any | None:
    """The rows with a byte for each value, or None if they are not all from 0 to 255."""
    if rows.dtype.name in ("uint8", "int8"):
        return rows
    packed: Array = np.empty(rows.shape, np.uint8)
    for start in range(0, len(rows), step := max(1, _VALUES_AT_ONCE // rows.shape[1])):
        with np.errstate(invalid="ignore"):
            packed[start : start + step] = block = rows[start : start + step]
            if (packed[start : start + step] != block).any():
                return None
    return packed
