"""Principal components, from a covariance that is gathered a block at a time."""

import numpy as np

from vecconv.core.batch import Array
from vecconv.numeric.space_map import SpaceMap

MAX_WIDTH = 8192
"""The covariance and its eigenvectors then take about 2 GiB."""


class Covariance:
    """Rows with NaN or infinity are left out."""

    def __init__(self, dim: int) -> None:
        self.rows = 0
        self._sums, self._products = np.zeros(dim), np.zeros((dim, dim))
        self._origin: Array = np.zeros(dim)
        """The first row. Sums are taken from there, so that a large mean costs no digits."""

    def add(self, block: Array) -> None:
        wide = block.astype(np.float64)
        if not (finite := np.isfinite(wide).all(axis=1)).all():
            wide = wide[finite]
        if not len(wide):
            return
        self._origin = self._origin if self.rows else wide[0].copy()
        with np.errstate(all="ignore"):
            wide -= self._origin
            self._sums += wide.sum(axis=0)
            self._products += wide.T @ wide
        self.rows += len(wide)

    @property
    def fits_float32(self) -> bool:
        largest = float(np.finfo(np.float32).max)
        return bool(np.isfinite(self._products).all() and np.abs(self._mean()).max() < largest)

    def _mean(self) -> Array:
        return np.asarray(self._sums / self.rows + self._origin)

    def projection(self, count: int) -> tuple[SpaceMap, float]:
        """The map to the first `count` components, and their share of the variance."""
        variances, axes = np.linalg.eigh(
            self._products - np.outer(self._sums, self._sums / self.rows)
        )
        variances, axes = variances[::-1].clip(0), axes[:, ::-1][:, :count]
        # An axis has no sign of its own; as in scikit-learn, its largest value is positive.
        axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(count)])
        share = variances[:count].sum() / variances.sum() if variances.any() else 1.0
        return SpaceMap(self._mean(), np.ascontiguousarray(axes), np.zeros(count)), float(share)
