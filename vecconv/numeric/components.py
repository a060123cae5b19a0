"""Principal components, from a covariance that is gathered a block at a time."""

import numpy as np

from vecconv.core.batch import Array
from vecconv.numeric.dtypes import all_finite
from vecconv.numeric.space_map import SpaceMap

MAX_WIDTH = 8192
"""The covariance and its eigenvectors then take about 2 GiB."""
_ROWS_AT_ONCE = 2048  # a batch of wide rows is too few for a product as large as the covariance


class Covariance:
    """Rows with NaN or infinity are left out."""

    def __init__(self, dim: int) -> None:
        self.rows = 0
        self._sums, self._products = np.zeros(dim), np.zeros((dim, dim))
        self._origin: Array = np.zeros(dim)
        """The first row. Sums are taken from there, so that a large mean costs no digits."""
        self._waiting, self._filled = np.empty((_ROWS_AT_ONCE, dim)), 0

    def add(self, block: Array) -> None:
        if not all_finite(block):
            block = block[np.isfinite(block).all(axis=1)]
        if len(block) and not self.rows:
            self._origin = block[0].astype(np.float64)
        self.rows += len(block)
        while len(block):
            some, block = np.split(block, [_ROWS_AT_ONCE - self._filled])
            self._waiting[self._filled : self._filled + len(some)] = some
            self._filled += len(some)
            if self._filled == _ROWS_AT_ONCE:
                self._multiply()

    def _multiply(self) -> None:
        wide, self._filled = self._waiting[: self._filled], 0
        if len(wide):
            with np.errstate(all="ignore"):
                wide -= self._origin
                self._sums += np.ones(len(wide)) @ wide
                self._products += wide.T @ wide

    @property
    def fits_float32(self) -> bool:
        self._multiply()
        largest = float(np.finfo(np.float32).max)
        return bool(np.isfinite(self._products).all() and np.abs(self._mean()).max() < largest)

    def _mean(self) -> Array:
        return np.asarray(self._sums / self.rows + self._origin)

    def projection(self, count: int) -> tuple[SpaceMap, float]:
        """The map to the first `count` components, and their share of the variance."""
        self._multiply()
        variances, axes = np.linalg.eigh(
            self._products - np.outer(self._sums, self._sums / self.rows)
        )
        variances, axes = variances[::-1].clip(0), axes[:, ::-1][:, :count]
        # An axis has no sign of its own; as in scikit-learn, its largest value is positive.
        axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(count)])
        share = variances[:count].sum() / variances.sum() if variances.any() else 1.0
        return SpaceMap(self._mean(), np.ascontiguousarray(axes), np.zeros(count)), float(share)
