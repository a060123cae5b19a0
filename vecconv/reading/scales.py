"""int8 rows times their scales."""

from dataclasses import replace

import numpy as np

from vecconv.core.reading import Reading
from vecconv.numeric.quantize import dequantize


def unscaled(reading: Reading) -> Reading:
    if not reading.schema.scaled:
        return reading
    applied = (
        replace(b, vectors=dequantize(b.vectors, b.scales), scales=None, known_finite=False)
        for b in reading.batches
    )
    return reading.with_batches(applied, dtype=np.dtype(np.float32), scaled=False)
