"""Leaving out the rows with NaN or infinity, for a target that cannot hold them."""

from collections.abc import Iterator

import numpy as np

from vecconv.core.batch import Batch
from vecconv.core.context import Context
from vecconv.core.reading import Reading
from vecconv.core.step import Step
from vecconv.reading.health import nonfinite_rows


class Finite(Step):
    def apply(self, reading: Reading, context: Context) -> Reading:
        def batches() -> Iterator[Batch]:
            for batch in reading.batches:
                if len(odd := nonfinite_rows(batch)):
                    what = "rows skipped for NaN or infinity"
                    context.notes.tally(what, batch.place(odd[0]), len(odd), remark=True)
                    context.nonfinite_rows += len(odd)
                    batch = batch.take(np.delete(np.arange(len(batch)), odd))
                yield batch

        return reading.with_batches(batches(), rows=None, rows_certain=False)
