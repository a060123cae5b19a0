"""int8 values with a scale for each row."""

import numpy as np

from vecconv.core.batch import Array


def dequantize(values: Array, scales: Array | None) -> Array:
    assert scales is not None
    return np.asarray(values * np.asarray(scales, np.float32)[..., None], np.float32)
