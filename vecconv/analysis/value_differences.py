"""How the vectors of paired rows differ."""

from dataclasses import dataclass

import numpy as np

from vecconv.analysis.matching import Matched
from vecconv.core.batch import Array
from vecconv.numeric.norms import unit_rows

_MOST_MOVED = 10


@dataclass(frozen=True)
class Moved:
    key: str
    cosine: float


class ValueDifferences:
    """NaN equals NaN, and is infinitely far from a number, which makes for a cosine of 0."""

    def __init__(self, tolerance: float) -> None:
        self._tolerance = tolerance
        self.compared, self.differing, self.error = 0, 0, 0.0
        self.error_at: str | None = None
        self.moved: list[Moved] = []
        """Those with the lowest cosines, if below 1."""
        self._cosines: list[Array] = []
        """Of the rows that are not equal."""

    def cosines(self) -> Array:
        equal = self.compared - sum(map(len, self._cosines))
        return np.concatenate([*self._cosines, np.ones(equal)])

    def add(self, matched: Matched) -> list[int]:
        """The rows that differ beyond the tolerance."""
        self.compared += len(matched.labels)
        sides = matched.first.vectors, matched.second.vectors
        unequal = _unequal(*sides)
        if not len(rows := np.flatnonzero(unequal.any(axis=1))):
            return []
        a, b = (values[rows].astype(np.float64) for values in sides)
        unequal = unequal[rows]
        with np.errstate(invalid="ignore", over="ignore"):
            if (odd := ~unequal & ~np.isfinite(a)).any():
                a[odd] = b[odd] = 0  # they agree, and must not hide how the rest differs
            errors = np.abs(a - b).max(axis=1)
            errors[np.isnan(errors)] = np.inf
            errors[errors == 0] = 1  # integers too large for float64 differ by that at least
            cosines = np.nan_to_num(np.vecdot(unit_rows(a), unit_rows(b)), nan=0).clip(-1, 1)
        self.differing += int(np.count_nonzero(errors > self._tolerance))
        if errors.max() > self.error:
            self.error, self.error_at = float(errors.max()), matched.labels[rows[errors.argmax()]]
        self._cosines.append(cosines)
        lowest = np.argsort(cosines, kind="stable")[:_MOST_MOVED]
        found = [
            Moved(matched.labels[rows[n]], float(cosines[n])) for n in lowest if cosines[n] < 1
        ]
        self.moved = sorted(self.moved + found, key=lambda row: row.cosine)[:_MOST_MOVED]
        return list(rows[errors > self._tolerance].tolist())


def _unequal(a: Array, b: Array) -> Array:
    if b.dtype == np.int64:
        a, b = b, a
    with np.errstate(invalid="ignore"):
        if a.dtype == b.dtype:
            unequal: Array = a != b
        else:
            unequal = a.astype(np.float64) != b.astype(np.float64)
            if a.dtype == np.int64:  # float64 has rounded it
                unequal |= a != b.astype(np.int64)
        return unequal & ~(np.isnan(a) & np.isnan(b)) if unequal.any() else unequal
