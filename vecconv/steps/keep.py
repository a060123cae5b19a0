"""`--keep`, held back until the steps that read or add columns have run."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from vecconv.core.batch import Batch
from vecconv.core.context import Context
from vecconv.core.errors import listed
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.step import Step
from vecconv.reading.open import with_kept_columns


@dataclass(frozen=True)
class Keep(Step):
    read: ReadOptions

    def apply(self, reading: Reading, context: Context) -> Reading:
        own = reading.schema.columns
        late = [name for name in dict.fromkeys(self.read.named_columns) if name not in own]
        if late and reading.schema.late_columns:
            reading = reading.with_batches(_with_late(reading, late), columns=(*own, *late))
        return with_kept_columns(reading, self.read)


def _with_late(reading: Reading, names: list[str]) -> Iterator[Batch]:
    """In JSON, a field may first turn up in the last row."""
    unseen = names
    for batch in reading.batches:
        unseen = [name for name in unseen if name not in batch.columns]
        absent = {name: [None] * len(batch) for name in names}
        yield replace(batch, columns={**absent, **batch.columns})
    if unseen:
        reading.notes.warn(f"no row has {listed(unseen)} for --keep; it is null")
