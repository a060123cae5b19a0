"""Rounding the values and changing their type, with overflow refused and the error measured."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from vecconv.core.batch import Array, Batch, DType
from vecconv.core.context import Context
from vecconv.core.errors import VecconvError
from vecconv.core.notes import Notes
from vecconv.core.reading import Reading
from vecconv.core.step import Step
from vecconv.numeric.dtypes import (
    cast,
    holds_exactly,
    is_float,
    largest_error,
    mismatches,
    to_decimals,
)
from vecconv.numeric.quantize import dequantize, quantize
from vecconv.reading.scales import unscaled


class Caster:
    def __init__(
        self, dtype: DType, notes: Notes, *, decimals: int | None = None, scaled: bool = False
    ) -> None:
        self._dtype, self._notes, self._decimals, self._scaled = dtype, notes, decimals, scaled
        self.largest_error = 0.0

    def over(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        return map(self._cast, batches)

    def _cast(self, batch: Batch) -> Batch:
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
            wrong = mismatches(values, result)
        if wrong.any():
            raise self._mismatch(batch, wrong)
        self.largest_error = max(self.largest_error, largest_error(batch.vectors, result))
        return replace(batch, vectors=stored, scales=scales)

    def _mismatch(self, batch: Batch, wrong: Array) -> VecconvError:
        row = int(wrong.any(axis=1).argmax())
        values = batch.vectors[row][wrong[row]]
        worst = values[np.abs(values.astype(np.float64)).argmax()]
        return VecconvError(
            f"{self._notes.name}: {batch.place(row)}: {self._dtype} cannot hold "
            f"the value {worst!s}; choose a wider type or another format"
        )


class Unscale(Step):
    def apply(self, reading: Reading, context: Context) -> Reading:
        return unscaled(reading)


@dataclass(frozen=True)
class Cast(Step):
    """To the type that was asked for, or else back to the source's own."""

    dtype: DType | None
    decimals: int | None = None
    after_computing: bool = False

    def apply(self, reading: Reading, context: Context) -> Reading:
        dtype = self._result_dtype(reading)
        if dtype == reading.schema.dtype and self.decimals is None:
            return reading
        scaled = dtype == np.int8
        caster = Caster(dtype, reading.notes, decimals=self.decimals, scaled=scaled)

        def batches() -> Iterator[Batch]:
            yield from caster.over(reading.batches)
            context.largest_error = caster.largest_error

        return reading.with_batches(batches(), dtype=dtype, scaled=scaled)

    def _result_dtype(self, reading: Reading) -> DType:
        if self.dtype is not None:
            return self.dtype
        if not self.after_computing:
            return reading.schema.dtype
        own = reading.stored_schema.dtype
        return own if is_float(own) else np.dtype(np.float32)
