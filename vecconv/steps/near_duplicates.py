"""Dropping each row whose cosine with an earlier row that was kept reaches a threshold."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from vecconv.core.batch import Array, Batch
from vecconv.core.context import Context
from vecconv.core.reading import Reading
from vecconv.core.step import Step
from vecconv.numeric.estimates import row_lengths
from vecconv.numeric.norms import unit_rows
from vecconv.numeric.search import nearest

_ROWS_AT_ONCE = 1024
_HELD_BYTES = 64 << 20
_ROUNDING = 1e-12
"""So that equal rows reach a cosine of 1."""


@dataclass(frozen=True)
class NearDuplicates(Step):
    cosine: float
    flag = "--near-duplicates"
    needs_whole_table = "a row's twin may be in another shard"

    def apply(self, reading: Reading, context: Context) -> Reading:
        return reading.with_batches(self._kept(reading), rows=None, rows_certain=False)

    def _kept(self, reading: Reading) -> Iterator[Batch]:
        kept = _KeptRows(self.cosine - _ROUNDING)
        what = (
            f"near duplicates dropped, with a cosine of {self.cosine:g} or more to an earlier row"
        )
        for whole in reading.batches:
            for start in range(0, len(whole), _ROWS_AT_ONCE):
                batch = whole.take(slice(start, start + _ROWS_AT_ONCE))
                if len(dropped := np.flatnonzero(~(is_new := kept.add(batch.vectors)))):
                    reading.notes.tally(
                        what, batch.place(int(dropped[0])), len(dropped), remark=True
                    )
                yield batch.filter(is_new)


class _KeptRows:
    """In blocks, as one growing matrix would be held twice while it moves."""

    def __init__(self, least: float) -> None:
        self._least = least
        self._blocks: list[tuple[Array, Array]] = []
        self._filled = 0
        """The rows of the last block."""

    def add(self, vectors: Array) -> Array:
        """Which of them are new. A zero row, or one with NaN, is like no other."""
        with np.errstate(all="ignore"):
            usable = np.isfinite(vectors).all(axis=1) & (vectors != 0).any(axis=1)
        rows = np.flatnonzero(usable)
        for number, (block, lengths) in enumerate(self._blocks, 1):
            end = self._filled if number == len(self._blocks) else len(block)
            if len(rows) and end:
                closest = nearest(vectors[rows], block[:end], 1, "cosine", lengths[:end])
                rows = rows[~(closest.scores[:, 0] >= self._least)]
        rows = rows[_unlike_earlier(unit_rows(vectors[rows]), self._least)]
        self._hold(vectors[rows])
        is_new = ~usable
        is_new[rows] = True
        return np.asarray(is_new)

    def _hold(self, vectors: Array) -> None:
        while len(vectors):
            if not self._blocks or self._filled == len(self._blocks[-1][0]):
                height = max(1, _HELD_BYTES // vectors[0].nbytes)
                shape = height, vectors.shape[1]
                self._blocks.append((np.empty(shape, vectors.dtype), np.empty(height, np.float32)))
                self._filled = 0
            block, lengths = self._blocks[-1]
            some, vectors = np.split(vectors, [len(block) - self._filled])
            here = slice(self._filled, self._filled + len(some))
            block[here], lengths[here], self._filled = some, row_lengths(some), here.stop


def _unlike_earlier(units: Array, least: float) -> Array:
    alike, is_new = np.tril(units @ units.T >= least, -1), np.ones(len(units), bool)
    for row in np.flatnonzero(alike.any(axis=1)):
        is_new[row] = not (alike[row] & is_new).any()
    return is_new
