"""int8 values with a scale for each row."""

import numpy as np

from vecconv.core.batch import Array

LARGEST = 127


def quantize(block: Array) -> tuple[Array, Array]:
    """Each row's largest magnitude becomes 127. A row that cannot be held gets no finite scale."""
    if block.dtype == np.int8:
        return block, np.ones(len(block), np.float32)
    scales = row_scales(values := as_floats(block))
    return in_steps(values, scales), scales


def row_scales(values: Array) -> Array:
    with np.errstate(all="ignore"):
        return np.asarray(np.abs(values).max(axis=1) / LARGEST, np.float32)


def in_steps(block: Array, scales: Array) -> Array:
    """Each value as the nearest multiple of its row's scale."""
    with np.errstate(all="ignore"):
        steps = as_floats(block) / np.where(scales == 0, 1, scales)[:, None]
        np.rint(steps, out=steps)
        return np.asarray(np.clip(steps, -LARGEST, LARGEST, out=steps).astype(np.int8))


def as_floats(block: Array) -> Array:
    return block.astype(np.float64 if block.dtype.itemsize > 4 else np.float32, copy=False)


def dequantize(values: Array, scales: Array | None) -> Array:
    assert scales is not None
    with np.errstate(all="ignore"):
        return np.asarray(values * np.asarray(scales, np.float32)[..., None], np.float32)
