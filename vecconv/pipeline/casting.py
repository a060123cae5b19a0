"""Changing the type of the values, with overflow refused and the rounding measured."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from vecconv.core.batch import Batch, DType, Schema
from vecconv.core.errors import VecconvError
from vecconv.core.notes import Notes
from vecconv.numeric.dtypes import cast, holds_exactly, largest_error, misfits
from vecconv.numeric.quantize import dequantize
from vecconv.pipeline.health import name_row


class Caster:
    def __init__(self, dtype: DType, notes: Notes) -> None:
        self._dtype = dtype
        self._notes = notes
        self.largest_error = 0.0

    def over(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        rows = 0
        for batch in batches:
            vectors = cast(batch.vectors, self._dtype)
            if not holds_exactly(self._dtype, batch.vectors.dtype):
                if (wrong := misfits(batch.vectors, vectors)).any():
                    row, column = np.unravel_index(wrong.argmax(), wrong.shape)
                    raise VecconvError(
                        f"{self._notes.name}: {name_row(batch, int(row), rows)}: "
                        f"{self._dtype} cannot hold the value {batch.vectors[row, column]!s}; "
                        "choose a wider type or another format"
                    )
                self.largest_error = max(self.largest_error, largest_error(batch.vectors, vectors))
            rows += len(batch)
            yield replace(batch, vectors=vectors)


def unscaled(schema: Schema, batches: Iterable[Batch]) -> tuple[Schema, Iterator[Batch]]:
    """int8 rows times their scales."""
    applied = (replace(b, vectors=dequantize(b.vectors, b.scales), scales=None) for b in batches)
    return replace(schema, dtype=np.dtype(np.float32), scaled=False), applied
