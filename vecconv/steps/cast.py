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
    all_finite,
    cast,
    holds_exactly,
    is_float,
    kernel_rounding,
    largest_error,
    mismatches,
    to_decimals,
)
from vecconv.numeric.norms import norms, unit_rows
from vecconv.numeric.quantize import dequantize, quantize, row_scales
from vecconv.reading.scales import unscaled
from vecconv.steps.normalize import Normalize

_CACHED_VALUES = 1 << 16  # so few stay in the processor's cache through all the passes


@dataclass
class Caster:
    dtype: DType
    notes: Notes
    decimals: int | None = None
    scaled: bool = False
    normalizes: bool = False
    largest_error: float = 0.0

    def over(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        return map(self._cast, batches)

    def _cast(self, batch: Batch) -> Batch:
        given = batch.vectors
        is_only_cast = self.decimals is None and not (self.scaled or self.normalizes)
        if is_only_cast and holds_exactly(self.dtype, given.dtype):
            return replace(batch, vectors=cast(given, self.dtype))
        stored = np.empty(given.shape, self.dtype)
        scales = np.empty(len(given), np.float32) if self.scaled else None
        for rows in cached_rows(given):
            own_scales = None if scales is None else scales[rows]
            if (error := self._by_kernel(given[rows], stored[rows], own_scales)) is not None:
                self.largest_error = max(self.largest_error, error)
                continue
            exact = unit_rows(given[rows]) if self.normalizes else given[rows]
            values = exact if self.decimals is None else to_decimals(exact, self.decimals)
            if scales is None:
                stored[rows] = result = cast(values, self.dtype)
            else:
                stored[rows], scales[rows] = quantize(values)
                result = dequantize(stored[rows], scales[rows])
            if not (is_float(result.dtype) and all_finite(result)):
                wrong = ~np.isfinite(result) if self.scaled else mismatches(values, result)
                if wrong.any():
                    row = int(wrong.any(axis=1).argmax())
                    raise self._mismatch(exact[row][wrong[row]], batch.place(rows.start + row))
            self.largest_error = max(self.largest_error, largest_error(exact, result))
        return replace(batch, vectors=stored, scales=scales)

    def _by_kernel(self, given: Array, stored: Array, scales: Array | None) -> float | None:
        """The same values and error in one pass, for the commonest casts."""
        if given.dtype != np.float32 or self.decimals is not None:
            return None
        if self.normalizes:
            is_taken = stored.dtype == np.float32
            return kernel_rounding(given, norms(given), stored) if is_taken else None
        if scales is not None:
            scales[:] = row_scales(given)
            return kernel_rounding(given, scales, stored)
        return kernel_rounding(given, 1, stored) if stored.dtype == np.float16 else None

    def _mismatch(self, values: Array, place: str) -> VecconvError:
        worst = values[np.abs(values.astype(np.float64)).argmax()]
        return VecconvError(
            f"{self.notes.name}: {place}: {self.dtype} cannot hold "
            f"the value {worst!s}; choose a wider type or another format"
        )


def cached_rows(block: Array) -> Iterator[slice]:
    step = max(1, _CACHED_VALUES // max(1, block.shape[1]))
    return (slice(start, start + step) for start in range(0, len(block), step))


class Unscale(Step):
    def apply(self, reading: Reading, context: Context) -> Reading:
        return unscaled(reading)


@dataclass(frozen=True)
class Cast(Step):
    """To the type that was asked for, or else back to the source's own."""

    dtype: DType | None
    decimals: int | None = None
    after_computing: bool = False
    normalizes: bool = False
    """Does the work of `Normalize` first, without a whole batch in float64 between the two."""

    def apply(self, reading: Reading, context: Context) -> Reading:
        dtype = self._result_dtype(reading)
        given = np.float64 if self.normalizes else reading.schema.dtype
        if dtype == given and self.decimals is None:
            return Normalize().apply(reading, context) if self.normalizes else reading
        scaled = dtype == np.int8
        caster = Caster(dtype, reading.notes, self.decimals, scaled, self.normalizes)
        schema = reading.schema
        metadata = schema.metadata_after("normalize") if self.normalizes else schema.metadata

        def batches() -> Iterator[Batch]:
            yield from caster.over(reading.batches)
            context.largest_error = caster.largest_error

        return reading.with_batches(batches(), dtype=dtype, scaled=scaled, metadata=metadata)

    def _result_dtype(self, reading: Reading) -> DType:
        if self.dtype is not None:
            return self.dtype
        if not self.after_computing:
            return reading.schema.dtype
        own = reading.stored_schema.dtype
        return own if is_float(own) else np.dtype(np.float32)
