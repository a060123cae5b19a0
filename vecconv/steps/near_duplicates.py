"""Dropping each row whose cosine with an earlier row that was kept reaches a threshold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from vecconv.core.batch import Array, Batch
from vecconv.core.context import Context
from vecconv.core.location import Location
from vecconv.core.reading import Reading
from vecconv.core.step import Step
from vecconv.numeric.estimates import row_lengths
from vecconv.numeric.norms import have_cosines, unit_rows
from vecconv.numeric.search import nearest
from vecconv.numeric.sketches import possible_pairs, sketch_width, sketches
from vecconv.reading.spool import spooled, spooled_bytes
from vecconv.steps.duplicates_file import DuplicatesFile, suffix_of
from vecconv.steps.near_threshold import SAMPLED_ROWS, check_threshold, unlike_earlier
from vecconv.steps.sample import Reservoir
from vecconv.streams.outputs import check_target, open_output

_ROWS_AT_ONCE = 1024
_HELD_BYTES = 64 << 20
_ROUNDING = 1e-12
"""So that equal rows reach a cosine of 1."""


@dataclass(frozen=True)
class NearDuplicates(Step):
    cosine: float
    out: Location | None
    overwrite: bool
    flag = "--near-duplicates"
    needs_whole_table = "a row's twin may be in another shard"

    def writes(self) -> list[Location]:
        return [self.out] if self.out else []

    def check_files(self) -> None:
        for output in self.writes():
            suffix_of(output)
            check_target(output, self.overwrite)

    def apply(self, reading: Reading, context: Context) -> Reading:
        """The rows wait on disk, so that a threshold is refused before the long search."""
        reservoir, listing = Reservoir(SAMPLED_ROWS, seed=0), None

        def sampled() -> Iterator[Batch]:
            for batch in reading.batches:
                reservoir.add(Batch(batch.vectors[have_cosines(batch.vectors)]))
                yield batch

        whole = spooled(reading.with_batches(sampled()), context)
        least, width = self.cosine - _ROUNDING, 0
        if sample := [batch.vectors for batch in reservoir.batches()]:
            check_threshold(units := unit_rows(np.concatenate(sample)), self.cosine, reading.notes)
            if (whole.schema.rows or 0) > _ROWS_AT_ONCE:
                # Sketches add at most a third to the memory of the rows.
                width = sketch_width(units, least, _ROWS_AT_ONCE, sample[0][0].nbytes // 12)
        if self.out:
            output = context.enter(open_output(self.out, overwrite=self.overwrite, is_text=True))
            context.side_outputs.append(output)
            listing = DuplicatesFile(output)
        kept = self._kept(whole, _KeptRows(least, width, listing is not None), listing, context)
        return whole.with_batches(kept, rows=None, rows_certain=False)

    def _kept(
        self, reading: Reading, kept: "_KeptRows", listing: DuplicatesFile | None, context: Context
    ) -> Iterator[Batch]:
        names: list[str | int] = []
        what = (
            f"near duplicates dropped, with a cosine of {self.cosine:g} or more to an earlier row"
        )
        done, size = 0, spooled_bytes(reading)
        for whole in reading.batches:
            for start in range(0, len(whole), _ROWS_AT_ONCE):
                batch = whole.take(slice(start, start + _ROWS_AT_ONCE))
                held, twins, cosines = kept.add(batch.vectors)
                if dropped := np.flatnonzero(twins >= 0).tolist():
                    reading.notes.tally(what, batch.place(dropped[0]), len(dropped), remark=True)
                if listing:
                    own: Sequence[str | int] = batch.keys or [
                        batch.source_row(row) for row in range(len(batch))
                    ]
                    names += [own[row] for row in held]
                    listing.write(
                        (own[row], names[twins[row]], round(float(cosines[row]), 9))
                        for row in dropped
                    )
                done += len(batch)
                if context.progress:
                    context.progress(size * done // (reading.schema.rows or 1), size)
                yield batch.filter(twins < 0)


class _KeptRows:
    """In blocks, as one growing matrix would be held twice while it moves."""

    def __init__(self, least: float, sketch_width: int, finds_closest: bool) -> None:
        self._least, self._width, self._finds_closest = least, sketch_width, finds_closest
        self._blocks: list[list[Array]] = []
        """Rows, their lengths and their sketches."""
        self._filled = 0
        """The rows of the last block."""

    def add(self, vectors: Array) -> tuple[Array, Array, Array]:
        """Those that are now held; each one's twin among all the held, or -1; and their cosine."""
        twins, cosines = np.full(len(vectors), -1), np.full(len(vectors), -np.inf)
        rows, held = np.flatnonzero(have_cosines(vectors)), 0

        def match(rows: Array, others: Array, scores: Array) -> None:
            closer = (scores >= self._least) & (scores > cosines[rows] + _ROUNDING)
            twins[rows[closer]], cosines[rows[closer]] = others[closer], scores[closer]

        units = unit_rows(vectors[rows])
        short = sketches(units, self._width)
        for number, parts in enumerate(self._blocks, 1):
            end = self._filled if number == len(self._blocks) else None
            block, lengths, theirs = (part[:end] for part in parts)
            asked, others = map(np.flatnonzero, possible_pairs(short, theirs, self._least))
            if len(asked):
                # Where many are left, a copy of them would cost more than it saves.
                some = others if len(others) < len(block) // 2 else slice(None)
                closest = nearest(vectors[rows[asked]], block[some], 1, "cosine", lengths[some])
                found = np.arange(len(block))[some][closest.rows[:, 0]]
                match(rows[asked], held + found, closest.scores[:, 0])
                if not (self._finds_closest or (is_open := twins[rows] < 0).all()):
                    rows, units, short = rows[is_open], units[is_open], short[is_open]
            held += len(block)
        is_new = twins[rows] < 0
        near = np.flatnonzero(possible_pairs(short, short, self._least)[0])
        units, stays = units[near], is_new[near]
        among = units @ units.T
        stays[stays] = unlike_earlier(
            among if stays.all() else among[np.ix_(stays, stays)], self._least
        )
        is_new[near], earlier, gone = stays, rows[near[stays]], rows[near[~stays]]
        new = rows[is_new]
        if len(earlier):
            scores = np.where(earlier < gone[:, None], among[np.ix_(~stays, stays)], -np.inf)
            match(gone, held + new.searchsorted(earlier[scores.argmax(axis=1)]), scores.max(axis=1))
        self._hold([kept := vectors[new], row_lengths(kept), short[is_new]])
        return new, twins, cosines

    def _hold(self, parts: list[Array]) -> None:
        while len(parts[0]):
            if not self._blocks or self._filled == len(self._blocks[-1][0]):
                height = max(1, _HELD_BYTES // parts[0][0].nbytes)
                self._blocks.append([np.empty((height, *p.shape[1:]), p.dtype) for p in parts])
                self._filled = 0
            count = min(len(parts[0]), len(self._blocks[-1][0]) - self._filled)
            for held, part in zip(self._blocks[-1], parts, strict=True):
                held[self._filled : self._filled + count] = part[:count]
            parts, self._filled = [part[count:] for part in parts], self._filled + count
