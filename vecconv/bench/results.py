"""What was measured, and the statistics of it."""

import math
import statistics
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from vecconv.bench import article
from vecconv.bench.loaders import Loader
from vecconv.bench.subjects import Subject

Status = Literal["ok", "differs", "failed", "no memory", "killed"]

_NOISY_SPREAD = 0.1
_JITTER_SECONDS = 0.005  # any machine has this much, and no warning would help


class Timing(NamedTuple):
    seconds: float
    peak_bytes: int | None


class Figure(NamedTuple):
    value: float
    spread: float | None
    """Half the range, as a share of the value. None after a single run."""

    def over(self, other: "Figure") -> "Figure":
        spreads = [spread for spread in (self.spread, other.spread) if spread is not None]
        return Figure(self.value / other.value, math.hypot(*spreads) if spreads else None)


@dataclass
class Cell:
    """One loader on one file."""

    loader: Loader
    samples: list[Timing] = field(default_factory=list)
    status: Status = "ok"
    detail: str | None = None

    @property
    def time(self) -> Figure | None:
        """The median, if it counts."""
        if self.status != "ok" or not self.samples:
            return None
        seconds = [sample.seconds for sample in self.samples]
        median = statistics.median(seconds)
        spread = (max(seconds) - min(seconds)) / 2 / median
        return Figure(median, spread if len(seconds) > 1 else None)

    @property
    def peak_bytes(self) -> int | None:
        peaks = [sample.peak_bytes for sample in self.samples if sample.peak_bytes]
        return max(peaks) if peaks and self.status == "ok" else None

    @property
    def noisy(self) -> bool:
        if self.time is None or self.time.spread is None:
            return False
        return self.time.spread > max(_NOISY_SPREAD, _JITTER_SECONDS / self.time.value)


def speedup(theirs: Cell | None, ours: Cell | None) -> Figure | None:
    if theirs is None or ours is None or theirs.time is None or ours.time is None:
        return None
    return theirs.time.over(ours.time)


@dataclass(frozen=True)
class ResultRow:
    subject: Subject
    cells: dict[str, Cell]
    """By the loader's name."""

    @property
    def published_seconds(self) -> int | None:
        shape = self.subject.rows, self.subject.dim
        if "article" in self.cells and shape == (article.ROWS, article.DIM):
            return article.PUBLISHED_SECONDS[self.subject.format]
        return None
