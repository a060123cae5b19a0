"""The mean and spread of each column, a block at a time."""

import numpy as np

from vecconv.core.batch import Array


class Moments:
    """Rows with NaN or infinity are left out."""

    def __init__(self, dim: int) -> None:
        self.rows = 0
        self.mean: Array = np.zeros(dim)
        self._squares = np.zeros(dim)  # of the distances from the mean

    def add(self, block: Array) -> None:
        wide = block.astype(np.float64)
        if not (finite := np.isfinite(wide).all(axis=1)).all():
            wide = wide[finite]
        if not len(wide):
            return
        mean, rows = wide.mean(axis=0), self.rows + len(wide)
        wide -= mean
        shift = mean - self.mean
        self._squares += np.einsum("ij,ij->j", wide, wide) + shift**2 * self.rows * len(wide) / rows
        self.mean, self.rows = self.mean + shift * len(wide) / rows, rows

    @property
    def deviation(self) -> Array:
        return np.asarray(np.sqrt(self._squares / max(self.rows, 1)))
