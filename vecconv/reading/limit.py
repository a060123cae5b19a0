"""The first rows of a reading."""

from collections.abc import Iterator

from vecconv.core.batch import Batch
from vecconv.core.reading import Reading


def limited(reading: Reading, limit: int | None) -> Reading:
    if limit is None:
        return reading

    def first_rows(left: int) -> Iterator[Batch]:
        for batch in reading.batches if left else ():
            yield batch.take(slice(left))
            if (left := left - len(batch)) <= 0:
                return

    rows = reading.schema.rows
    return reading.with_batches(first_rows(limit), rows=rows and min(rows, limit))
