"""A table's health, from one pass over it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from vecconv.analysis.geometry import Geometry, Spread, sample_size
from vecconv.core.batch import Array, Batch
from vecconv.core.notes import Notes
from vecconv.core.reading import Reading
from vecconv.numeric.norms import UNIT_TOLERANCE, norms
from vecconv.numeric.repeats import Repeats
from vecconv.reading.collect import Contents, collect
from vecconv.reading.health import watch_duplicates
from vecconv.steps.sample import Reservoir

_BINS = 8


@dataclass(frozen=True)
class NormBin:
    low: float
    high: float
    rows: int


@dataclass(frozen=True)
class Health:
    rows: int
    damaged_rows: int
    """Those that `on_bad_row="skip"` left out. Any other damage is an error."""
    duplicate_keys: int
    odd_keys: int
    """Empty, or with a space, a character that does not print, or U+FFFD."""
    nonfinite_rows: int
    zero_rows: int
    repeated_rows: int
    """With the same bits as an earlier row."""
    normalized: bool
    """Every finite row that is not zero has length 1, within 1%."""
    norms: list[NormBin]
    examples: dict[str, str]
    """The first case of each count above, by its name."""
    spread: Spread | None = None
    """Of a sample. None if it has under two rows that are finite and not zero."""


@dataclass(frozen=True)
class CheckResult:
    health: Health
    sample: Contents
    geometry: Geometry
    norms: list[Array]


def check(reading: Reading, batches: Iterable[Batch]) -> CheckResult:
    findings, reservoir = _Findings(), Reservoir(sample_size(reading.schema), seed=0)
    for batch in findings.watching_keys(batches, reading.notes):
        findings.add(batch)
        reservoir.add(batch)
    sample = collect(
        reading.with_batches(reservoir.batches(), rows=None, rows_certain=False),
        sample_size(reading.schema),
    )
    geometry = Geometry(sample.vectors, reading.schema)
    health = findings.health(reading.origin.skipped_rows)
    health = replace(health, spread=geometry.spread() if len(geometry) > 1 else None)
    return CheckResult(health, sample, geometry, findings.norms)


class _Findings:
    def __init__(self) -> None:
        self._rows = 0
        self._counts = dict.fromkeys(
            ("duplicate_keys", "odd_keys", "nonfinite_rows", "zero_rows"), 0
        )
        self._examples: dict[str, str] = {}
        self._repeats = Repeats()
        self.norms: list[Array] = []

    def watching_keys(self, batches: Iterable[Batch], notes: Notes) -> Iterator[Batch]:
        self._counts["duplicate_keys"] = yield from watch_duplicates(batches, notes)

    def add(self, batch: Batch) -> None:
        lengths = _quick_norms(batch.vectors)
        unsure = np.flatnonzero(~np.isfinite(lengths))
        self._note("nonfinite_rows", batch, unsure[~np.isfinite(batch.vectors[unsure]).all(axis=1)])
        self._note("zero_rows", batch, np.flatnonzero(lengths == 0))
        if batch.keys is not None and (_is_odd("".join(batch.keys)) or not all(batch.keys)):
            self._note("odd_keys", batch, np.flatnonzero(list(map(_is_odd, batch.keys))))
        self.norms.append(lengths[np.isfinite(lengths) & (lengths > 0)])
        self._repeats.add_rows(batch.vectors)
        self._rows += len(batch)

    def health(self, damaged_rows: int) -> Health:
        repeated, first = 0, (self._rows, 0)
        for earlier, later in self._repeats.pairs():
            repeated += len(later)
            first = min(first, (int(later.min()), int(earlier[later.argmin()])))
            self._examples["repeated_rows"] = f"row {first[0] + 1}, the same as row {first[1] + 1}"
        bins = _histogram(list(filter(len, self.norms)))
        return Health(
            rows=self._rows,
            damaged_rows=damaged_rows,
            repeated_rows=repeated,
            normalized=bool(bins) and max(1 - bins[0].low, bins[-1].high - 1) <= UNIT_TOLERANCE,
            norms=bins,
            examples=self._examples,
            spread=None,
            **self._counts,
        )

    def _note(self, what: str, batch: Batch, rows: Array) -> None:
        if len(rows):
            self._counts[what] += len(rows)
            self._examples.setdefault(what, batch.place(int(rows[0])))


def _is_odd(key: str) -> bool:
    return not key or not key.isprintable() or " " in key or "\ufffd" in key


def _quick_norms(block: Array) -> Array:
    """float32 squares where they neither overflow nor vanish: widening costs more than loading."""
    if block.dtype != np.float32:
        return norms(block)
    with np.errstate(all="ignore"):
        lengths: Array = np.sqrt(np.vecdot(block, block), dtype=np.float64)
    extreme = ~((lengths > 1e-15) & (lengths < 1e15))
    lengths[extreme] = norms(block[extreme])
    return lengths


def _histogram(parts: list[Array]) -> list[NormBin]:
    if not parts:
        return []
    low, high = min(part.min() for part in parts), max(part.max() for part in parts)
    edges = np.linspace(low, high, _BINS + 1 if high - low > 1e-3 * high else 2)
    counts = np.sum([np.histogram(part, edges)[0] for part in parts], axis=0).tolist()
    return [NormBin(a, b, n) for (a, b), n in zip(pairwise(edges.tolist()), counts, strict=True)]
