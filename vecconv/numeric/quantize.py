"""int8 values with a scale for each row."""

import numpy as np

from vecconv.core.batch import Array


def quantize(block: Array) -> tuple[Array, Array]:
    """Each row's largest magnitude becomes 127. A row that cannot be held gets no finite scale."""
    if block.dtype == np.int8:
        return block, np.ones(len(block), np.float32)
    values = block.astype(np.float64 if block.dtype.itemsize > 4 else np.float32, copy=False)
    with np.errstate(all="ignore"):
        scales = (np.abs(values).max(axis=1) / 127).astype(np.float32)
        steps = np.rint(values / np.where(scales == 0, 1, scales)[:, None])
        return np.clip(steps, -127, 127, out=steps).astype(np.int8), scales


def dequantize(values: Array, scales: Array | None) -> Array:
    assert scales is not None
    with np.errstate(all="ignore"):
        return np.asarray(values * np.asarray(scales, np.float32)[..., None], np.float32)
