"""How a sample of a table's rows lie: the cosines between them, and their principal components."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vecconv.core.batch import Array, Schema
from vecconv.numeric.bits import as_signs
from vecconv.numeric.norms import have_cosines, unit_rows

PERCENTILES = (1, 5, 25, 50, 75, 95, 99)
_MOST_ROWS, _MOST_VALUES = 2000, 1 << 21
_PAIRS_FOR_A_ROW = 10
_SHOWN_COMPONENTS = 10
_FEWEST_ROWS, _FEWEST_VALUES = 10, 8
_COLLAPSED = 0.9
"""Healthy sentence models reach a mean cosine of about 0.8."""


@dataclass(frozen=True)
class Spread:
    sampled_rows: int
    mean_cosine: float
    """Of random pairs of rows."""
    cosine_percentiles: dict[str, float]
    variance_by_component: list[float]
    """The shares of the first ten."""
    components_for_90_percent: int
    collapsed: bool
    """The mean cosine, or the first component's share, is above 0.9."""


def sample_size(schema: Schema) -> int:
    width = schema.width
    return max(2, min(_MOST_ROWS, _MOST_VALUES // width))


class Geometry:
    """Of the rows that are finite and not zero. Bits count as -1 and 1."""

    def __init__(self, vectors: Array, schema: Schema) -> None:
        if schema.is_bits:
            vectors = as_signs(vectors, schema.bits).astype(np.float64)
        wide = vectors.astype(np.float64)
        self.usable = have_cosines(wide)
        self._rows = wide[self.usable]

    def __len__(self) -> int:
        return len(self._rows)

    @cached_property
    def cosines(self) -> Array:
        units = unit_rows(self._rows)[np.random.default_rng(0).permutation(len(self))]
        shifts = range(1, min(_PAIRS_FOR_A_ROW, len(self) - 1) + 1)
        pairs = [np.vecdot(units[shift:], units[:-shift]) for shift in shifts]
        return np.concatenate(pairs).clip(-1, 1)

    @cached_property
    def _centred(self) -> Array:
        scaled = self._rows / np.abs(self._rows).max()
        return np.asarray(scaled - scaled.mean(axis=0))

    @cached_property
    def _products(self) -> Array:
        """The smaller of the two matrices that have the variances as their eigenvalues."""
        rows = self._centred
        return np.asarray(rows.T @ rows if rows.shape[1] <= len(rows) else rows @ rows.T)

    @cached_property
    def shares(self) -> Array:
        """Of the variance, by component. All zero if the rows are the same."""
        variances = np.linalg.eigvalsh(self._products)[::-1].clip(0)
        total = variances.sum()
        return np.asarray(variances / total if total > 1e-24 else variances * 0)

    def projection(self) -> Array:
        """Each row's place along the first two components."""
        variances, axes = np.linalg.eigh(self._products)
        variances, axes = variances[:-3:-1].clip(0), axes[:, :-3:-1]
        is_of_columns = self._centred.shape[1] <= len(self)
        places = self._centred @ axes if is_of_columns else axes * np.sqrt(variances)
        return np.pad(places * np.abs(self._rows).max(), ((0, 0), (0, 2 - places.shape[1])))

    def spread(self) -> Spread:
        mean, shares = float(self.cosines.mean()), self.shares
        is_large = len(self) >= _FEWEST_ROWS and self._rows.shape[1] >= _FEWEST_VALUES
        return Spread(
            sampled_rows=len(self),
            mean_cosine=mean,
            cosine_percentiles=percentiles(self.cosines),
            variance_by_component=shares[:_SHOWN_COMPONENTS].tolist(),
            components_for_90_percent=int((shares.cumsum() < 0.9).sum() + 1) * bool(shares.any()),
            collapsed=bool(is_large and max(mean, shares[0]) > _COLLAPSED),
        )


def percentiles(values: Array) -> dict[str, float]:
    return dict(
        zip(map(str, PERCENTILES), np.percentile(values, PERCENTILES).tolist(), strict=True)
    )
