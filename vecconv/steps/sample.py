"""A uniform sample of the rows, in their order. Memory follows the sample, not the source."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from vecconv.core.batch import Array, Batch
from vecconv.core.context import Context
from vecconv.core.errors import counted
from vecconv.core.reading import Reading, RowFilter
from vecconv.core.step import Step

_LOTS_AT_ONCE = 1 << 16


class Reservoir:
    """Each row draws a lot, and the lowest lots stay. So the size of a batch changes nothing."""

    def __init__(self, size: int, seed: int | None) -> None:
        self._size, self._random = size, np.random.default_rng(seed)
        self._parts: list[tuple[Batch, Array]] = []
        self._held, self._highest = 0, 1.0

    def add(self, batch: Batch) -> None:
        lots = self._random.random(len(batch))
        if len(rows := np.flatnonzero(lots <= self._highest)):
            self._parts.append((batch.take(rows), lots[rows]))
            self._held += len(rows)
        if self._held > self._size * 3 // 2:
            self._prune()

    def batches(self) -> list[Batch]:
        self._prune()
        return [batch for batch, _ in self._parts]

    def _prune(self) -> None:
        if self._held <= self._size:
            return
        lots = np.concatenate([lots for _, lots in self._parts])
        kept = np.zeros(len(lots), bool)
        kept[np.argpartition(lots, self._size - 1)[: self._size]] = True
        self._held, self._highest = self._size, float(lots[kept].max())
        for number, (batch, own) in enumerate(self._parts):
            here, kept = kept[: len(own)], kept[len(own) :]
            self._parts[number] = batch.filter(here), own[here]
        self._parts = [part for part in self._parts if len(part[1])]


@dataclass(frozen=True)
class Sample(Step):
    size: int
    seed: int | None
    flag = "--sample"
    needs_whole_table = "each row of all the shards must have the same chance"

    def apply(self, reading: Reading, context: Context) -> Reading:
        reservoir, schema = Reservoir(self.size, self.seed), reading.schema
        if schema.rows_certain and schema.rows and 4 * self.size <= schema.rows:
            reading.takes_filter(RowFilter([], False, partial(self._masks, schema.rows)))
        for batch in reading.batches:
            reservoir.add(batch)
        rows = sum(map(len, batches := reservoir.batches()))
        if rows < self.size:
            reading.notes.remark(
                f"--sample {self.size} keeps all, as there are {counted(rows, 'row')}"
            )
        return reading.with_batches(batches, rows=rows, rows_certain=True)

    def _masks(self, rows: int, batches: Iterator[Batch]) -> Iterator[Array]:
        """The rows' numbers draw the lots that the rows would have drawn."""
        reservoir, first = Reservoir(self.size, self.seed), 0
        for start in range(0, rows, _LOTS_AT_ONCE):
            reservoir.add(Batch(np.arange(start, min(start + _LOTS_AT_ONCE, rows))[:, None]))
        chosen = np.concatenate([numbers.vectors[:, 0] for numbers in reservoir.batches()])
        for batch in batches:
            mask = np.zeros(len(batch), bool)
            mask[chosen[slice(*chosen.searchsorted([first, first + len(batch)]))] - first] = True
            first += len(batch)
            yield mask
