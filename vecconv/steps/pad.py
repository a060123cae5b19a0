"""Zeros for the padding key of an embedding layer, after the steps that would move them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from vecconv.core.batch import Batch
from vecconv.core.context import Context
from vecconv.core.reading import Reading
from vecconv.core.step import Step


@dataclass(frozen=True)
class Pad(Step):
    key: str
    flag = "--pad"

    def apply(self, reading: Reading, context: Context) -> Reading:
        def batches() -> Iterator[Batch]:
            for batch in reading.batches:
                if rows := [row for row, key in enumerate(batch.keys or ()) if key == self.key]:
                    batch = replace(batch, vectors=batch.vectors.copy())
                    batch.vectors[rows] = 0
                yield batch

        return reading.with_batches(batches())
