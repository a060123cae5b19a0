"""Each value as one bit: whether it is above zero."""

from dataclasses import dataclass, replace

import numpy as np

from vecconv.core.batch import Batch, Schema
from vecconv.core.context import Context
from vecconv.core.errors import UsageError
from vecconv.core.reading import Reading
from vecconv.core.step import Step


@dataclass(frozen=True)
class Binarize(Step):
    def check(self, schema: Schema, name: str) -> Schema:
        if schema.is_bits:
            raise UsageError(f"{name} holds packed bits already, so leave --binarize out")
        return schema

    def apply(self, reading: Reading, context: Context) -> Reading:
        def packed(batch: Batch) -> Batch:
            if len(odd := np.flatnonzero(np.isnan(batch.vectors).any(axis=1))):
                raise reading.notes.error("NaN has no sign for --binarize", batch.place(odd[0]))
            return replace(batch, vectors=np.packbits(batch.vectors > 0, axis=1), known_finite=True)

        bits = reading.schema.dim
        return reading.with_batches(
            map(packed, reading.batches),
            dim=-(-bits // 8),
            dtype=np.dtype(np.uint8),
            bits=bits,
            metric=None,
        )
