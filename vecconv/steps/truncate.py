"""Keeping the first values of each row."""

from dataclasses import dataclass, replace

import numpy as np

from vecconv.core.batch import Schema
from vecconv.core.context import Context
from vecconv.core.errors import UsageError
from vecconv.core.reading import Reading
from vecconv.core.step import Step


@dataclass(frozen=True)
class Truncate(Step):
    dim: int
    map_name: str | None = None
    """Of the map that comes before, if any."""

    def check(self, schema: Schema, name: str) -> Schema:
        if self.dim > schema.dim:
            whose = f"that {self.map_name} gives" if self.map_name else f"of {name}"
            raise UsageError(f"--dim {self.dim} is more than the {schema.dim} {whose}")
        return replace(schema, dim=self.dim)

    def apply(self, reading: Reading, context: Context) -> Reading:
        cut = (
            replace(batch, vectors=np.ascontiguousarray(batch.vectors[:, : self.dim]))
            for batch in reading.batches
        )
        bits = min(reading.schema.bits or 0, 8 * self.dim) if reading.schema.is_bits else None
        metadata = reading.schema.metadata_after(f"dim {bits or self.dim}", starts_record=True)
        return reading.with_batches(cut, dim=self.dim, bits=bits, metadata=metadata)
