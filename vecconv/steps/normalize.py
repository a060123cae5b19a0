"""Scaling each row to length 1."""

from dataclasses import replace

import numpy as np

from vecconv.core.context import Context
from vecconv.core.reading import Reading
from vecconv.core.step import Step
from vecconv.numeric.norms import unit_rows


class Normalize(Step):
    def apply(self, reading: Reading, context: Context) -> Reading:
        # In float64, so that the cast which follows is the only rounding that shows.
        scaled = (replace(batch, vectors=unit_rows(batch.vectors)) for batch in reading.batches)
        metadata = reading.schema.metadata_after("normalize")
        return reading.with_batches(scaled, dtype=np.dtype(np.float64), metadata=metadata)
