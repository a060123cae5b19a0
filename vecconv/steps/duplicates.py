"""Keeping one row of each key, in 16 bytes a key. The rows wait on disk meanwhile."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from vecconv.core.batch import Array, Batch, Schema
from vecconv.core.context import Context
from vecconv.core.errors import UsageError, counted
from vecconv.core.reading import Reading
from vecconv.core.step import Step
from vecconv.numeric.repeats import Repeats
from vecconv.reading.spool import spooled
from vecconv.steps.updating import first_places, updated


@dataclass(frozen=True)
class Duplicates(Step):
    policy: str
    flag = "--duplicates"
    needs_whole_table = "a key may repeat in another shard"

    def check(self, schema: Schema, name: str) -> Schema:
        return require_keys(schema, name, self.flag)

    def apply(self, reading: Reading, context: Context) -> Reading:
        repeats = Repeats()

        def noting_keys() -> Iterator[Batch]:
            for batch in reading.batches:
                repeats.add_keys(batch.keys or [])
                yield batch

        whole = spooled(reading.with_batches(noting_keys()), context)
        rows = whole.schema.rows or 0
        dropped, first_repeat = np.zeros(rows, bool), (rows, rows)
        before = np.arange(
            rows if self.policy == "update" else 0, dtype="i4" if rows < 1 << 31 else "i8"
        )
        for earlier, later in repeats.pairs():
            if len(before):
                before[later] = earlier
            dropped[earlier if self.policy == "last" else later] = True
            first_repeat = min(first_repeat, (int(later.min()), int(earlier[later.argmin()])))
        if (count := int(dropped.sum())) and self.policy == "error":
            repeat, original = (_row_at(whole, row) for row in first_repeat)
            raise reading.notes.error(
                f"duplicate of row {original.source_row(0) + 1} ({counted(count, 'duplicate')} in "
                "all); --duplicates first or last keeps one of each",
                repeat.place(0),
            )
        if count and self.policy == "update":
            whole = whole.with_batches(updated(whole, first_places(before), context))
        return whole.with_batches(self._kept(whole, dropped), rows=rows - count)

    def _kept(self, reading: Reading, dropped: Array) -> Iterator[Batch]:
        for batch in reading.batches:
            here, dropped = dropped[: len(batch)], dropped[len(batch) :]
            if count := int(here.sum()):
                what = f"rows dropped, the {self.policy} of each key being kept"
                if self.policy == "update":
                    what = "rows that update an earlier row of their key"
                reading.notes.tally(what, batch.place(int(here.argmax())), count, remark=True)
            yield batch.filter(~here)


def require_keys(schema: Schema, name: str, flag: str) -> Schema:
    if not schema.has_keys:
        raise UsageError(f"{name} has no keys, which {flag} needs; see --keys-file")
    return schema


def _row_at(reading: Reading, row: int) -> Batch:
    for batch in reading.batches:
        if row < len(batch):
            break
        row -= len(batch)
    return batch.take([row])
