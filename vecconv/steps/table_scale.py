"""int8 with one scale for the whole table, for a target that has no place for each row's."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from vecconv.core.batch import Batch
from vecconv.core.context import Context
from vecconv.core.reading import Reading
from vecconv.core.step import Step
from vecconv.numeric.dtypes import largest_error, to_decimals
from vecconv.numeric.quantize import LARGEST, as_floats, dequantize, in_steps
from vecconv.reading.spool import spooled
from vecconv.steps.cast import cached_rows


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
                ends = values.min(axis=1), values.max(axis=1)
                sizes = np.abs(np.array(ends, np.float64)).max(axis=0)
                if len(odd := np.flatnonzero(~(sizes <= np.finfo(np.float32).max))):
                    problem = f"int8 cannot hold the value {sizes[odd[0]]}; choose a wider type"
                    raise reading.notes.error(problem, batch.place(odd[0]))
                peaks[0] = max(peaks[0], float(sizes.max(initial=0)))
                yield batch

        dtype = reading.schema.dtype if self.decimals is None else np.dtype(np.float64)
        whole = spooled(reading.with_batches(measured(), dtype=dtype), context)
        scale = np.float32(peaks[0] / LARGEST) or np.float32(1)
        context.largest_error, context.scale = 0.0, float(scale)

        def batches() -> Iterator[Batch]:
            for batch in whole.batches:
                codes, scales = np.empty(batch.vectors.shape, np.int8), np.array([scale])
                for rows in cached_rows(codes):
                    codes[rows] = in_steps(values := batch.vectors[rows], scales)
                    error = largest_error(values, dequantize(codes[rows], scales))
                    context.largest_error = max(context.largest_error or 0, error)
                yield replace(batch, vectors=codes)

        return whole.with_batches(batches(), dtype=np.dtype(np.int8))
