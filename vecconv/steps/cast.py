"""Rounding the values and changing their type, with overflow refused and the error measured."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from vecconv.core.batch import Array, Batch, DType, Schema
from vecconv.core.errors import VecconvError
from vecconv.core.notes import Notes
from vecconv.numeric.dtypes import cast, holds_exactly, largest_error, misfits, to_decimals
from vecconv.numeric.quantize import dequantize, quantize
from vecconv.reading.health import name_row


class Caster:
    def __init__(
        self, dtype: DType, notes: Notes, *, decimals: int | None = None, scaled: bool = False
    ) -> None:
        self._dtype, self._notes, self._decimals, self._scaled = dtype, notes, decimals, scaled
        self.largest_error = 0.0

    def over(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        rows = 0
        for batch in batches:
            yield self._cast(batch, rows)
            rows += len(batch)

    def _cast(self, batch: Batch, rows_before: int) -> Batch:
        values, scales = batch.vectors, None
        if self._decimals is not None:
            values = to_decimals(values, self._decimals)
        elif holds_exactly(self._dtype, values.dtype) and not self._scaled:
            return replace(batch, vectors=cast(values, self._dtype))
        if self._scaled:
            stored, scales = quantize(values)
            result = dequantize(stored, scales)
            wrong = ~np.isfinite(result)
        else:
            stored = result = cast(values, self._dtype)
            wrong = misfits(values, result)
        if wrong.any():
            raise self._misfit(batch, wrong, rows_before)
        self.largest_error = max(self.largest_error, largest_error(batch.vectors, result))
        return replace(batch, vectors=stored, scales=scales)

    def _misfit(self, batch: Batch, wrong: Array, rows_before: int) -> VecconvError:
        row = int(wrong.any(axis=1).argmax())
        values = batch.vectors[row][wrong[row]]
        worst = values[np.abs(values.astype(np.float64)).argmax()]
        return VecconvError(
            f"{self._notes.name}: {name_row(batch, row, rows_before)}: {self._dtype} cannot hold "
            f"the value {worst!s}; choose a wider type or another format"
        )


def unscaled(schema: Schema, batches: Iterable[Batch]) -> tuple[Schema, Iterator[Batch]]:
    """int8 rows times their scales."""
    applied = (
        replace(b, vectors=dequantize(b.vectors, b.scales), scales=None, known_finite=False)
        for b in batches
    )
    return replace(schema, dtype=np.dtype(np.float32), scaled=False), applied
