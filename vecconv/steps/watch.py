"""Warning of what is legal but seldom meant, once all the rows have gone by."""

from collections.abc import Iterator
from dataclasses import dataclass

from vecconv.core.batch import Batch
from vecconv.core.context import Context
from vecconv.core.reading import Reading
from vecconv.core.step import Step
from vecconv.reading.health import watch_duplicates, watch_values


@dataclass(frozen=True)
class Watch(Step):
    values: bool = True
    duplicates: bool = True

    def apply(self, reading: Reading, context: Context) -> Reading:
        def watched() -> Iterator[Batch]:
            batches: Iterator[Batch] = filter(len, reading.batches)
            batches = watch_values(batches, reading.notes) if self.values else batches
            yield from watch_duplicates(batches, reading.notes) if self.duplicates else batches
            reading.notes.flush()

        return reading.with_batches(watched())
