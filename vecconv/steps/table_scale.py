"""int8 with one scale for the whole table, for a target that has no place for each row's."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from vecconv.core.batch import Array, Batch
from vecconv.core.context import Context
from vecconv.core.reading import Reading
from vecconv.core.step import Step
from vecconv.numeric.dtypes import kernel_rounding, largest_error, to_decimals
from vecconv.numeric.quantize import LARGEST, as_floats, dequantize, in_steps
from vecconv.reading.spool import spooled
from vecconv.steps.cast import cached_rows

_HIGHEST = np.finfo(np.float32).max


@dataclass(frozen=True)
class TableScale(Step):
    decimals: int | None
    flag = "--dtype int8"
    needs_whole_table = "this output has one scale for all the shards"

    def apply(self, reading: Reading, context: Context) -> Reading:
        if reading.schema.dtype == np.int8:
            return reading
        peaks = [0.0]

        def measured() -> Iterator[Batch]:
            for batch in reading.batches:
                if self.decimals is not None:
                    batch = replace(batch, vectors=to_decimals(batch.vectors, self.decimals))
                values = batch.vectors
                values = as_floats(values) if values.itemsize == 2 else values  # these are slow
                if not (peak := _peak(values)) <= _HIGHEST:
                    row = int((_peak(values, axis=1) <= _HIGHEST).argmin())
                    problem = (
                        f"int8 cannot hold the value {_peak(values[row])}; choose a wider type"
                    )
                    raise reading.notes.error(problem, batch.place(row))
                peaks[0] = max(peaks[0], float(peak))
                yield batch

        dtype = reading.schema.dtype if self.decimals is None else np.dtype(np.float64)
        whole = spooled(reading.with_batches(measured(), dtype=dtype), context)
        scale = np.float32(peaks[0] / LARGEST) or np.float32(1)
        context.largest_error, context.scale = 0.0, float(scale)

        def batches() -> Iterator[Batch]:
            for batch in whole.batches:
                codes, scales = np.empty(batch.vectors.shape, np.int8), np.array([scale])
                for rows in cached_rows(codes):
                    values = batch.vectors[rows]
                    if (error := kernel_rounding(values, scales, codes[rows])) is None:
                        codes[rows] = in_steps(values, scales)
                        error = largest_error(values, dequantize(codes[rows], scales))
                    context.largest_error = max(context.largest_error or 0, error)
                yield replace(batch, vectors=codes)

        return whole.with_batches(batches(), dtype=np.dtype(np.int8))


def _peak(values: Array, axis: int | None = None) -> Array:
    ends = values.min(axis, initial=0), values.max(axis, initial=0)
    return np.asarray(np.abs(np.array(ends, np.float64)).max(axis=0))
