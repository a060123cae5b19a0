"""The ways to find a map. Each works on both sides less their means."""

import math
from dataclasses import dataclass, replace

import numpy as np

from vecconv import learn
from vecconv.analysis.examples import Progress, Trainer, blocks, standardised
from vecconv.analysis.map_pairs import Pairs
from vecconv.core.analysis_options import FitOptions
from vecconv.core.batch import Array
from vecconv.numeric.space_map import SpaceMap

# A direction with less of the largest variance than this holds only float32's rounding.
_NEGLIGIBLE = 1e-12
_MAX_EPOCHS = 200
_PATIENCE_EPOCHS, _PATIENCE_STEPS = 3, 100
_WATCHED_SHARE = 0.1


@dataclass(frozen=True)
class Sums:
    """All that the closed forms need of some pairs. Products are of the rows less their means."""

    rows: int
    mean_x: Array
    mean_y: Array
    xx: Array
    xy: Array

    @classmethod
    def of(cls, x: Array, y: Array) -> "Sums":
        mean_x, mean_y = (side.mean(axis=0, dtype=np.float64) for side in (x, y))
        xx, xy = (np.zeros((x.shape[1], side.shape[1])) for side in (x, y))
        for block in blocks(len(x)):
            centred = x[block] - mean_x
            xx += centred.T @ centred
            xy += centred.T @ (y[block] - mean_y)
        return cls(len(x), mean_x, mean_y, xx, xy)

    def __add__(self, other: "Sums") -> "Sums":
        share = other.rows / (rows := self.rows + other.rows)
        dx, dy = other.mean_x - self.mean_x, other.mean_y - self.mean_y
        xx = self.xx + other.xx + np.outer(dx * self.rows * share, dx)
        xy = self.xy + other.xy + np.outer(dx * self.rows * share, dy)
        return Sums(rows, self.mean_x + dx * share, self.mean_y + dy * share, xx, xy)


def find_map(
    pairs: Pairs, sums: Sums, options: FitOptions, epochs: int | None, progress: Progress
) -> SpaceMap:
    progress("solving", None)
    if options.method == "procrustes":
        return procrustes(sums)
    if not epochs:
        return least_squares(sums)
    network = Network(pairs, options)
    for _ in range(epochs):
        network.run_epoch(progress, epochs)
    return network.as_map()


def procrustes(sums: Sums) -> SpaceMap:
    left, _, right = np.linalg.svd(sums.xy, full_matrices=False)
    return SpaceMap(sums.mean_x, left @ right, sums.mean_y)


def least_squares(sums: Sums) -> SpaceMap:
    """By the normal equations, in float64. Where the pairs leave a choice, the smallest weights."""
    inverse = np.linalg.pinv(sums.xx, _NEGLIGIBLE, hermitian=True)
    return SpaceMap(sums.mean_x, inverse @ sums.xy, sums.mean_y)


def best_epochs(pairs: Pairs, options: FitOptions, progress: Progress) -> int:
    """Train on most of the pairs, and watch the rest. 0 if no network clearly helps."""
    kept, watched = pairs.split(_WATCHED_SHARE, np.random.default_rng(options.seed))
    if len(watched) < 2:
        return 0
    network = Network(kept, options)
    x, y = network.standardise(pairs.x[watched], pairs.y[watched])
    patience = max(_PATIENCE_EPOCHS, math.ceil(_PATIENCE_STEPS * options.batch_size / len(kept)))
    before = network.errors(x, y)
    best, gains = 0, np.zeros_like(before)
    while network.trainer.epochs < min(_MAX_EPOCHS, best + patience):
        network.run_epoch(progress, None)
        if (now := before - network.errors(x, y)).mean() > gains.mean():
            best, gains = network.trainer.epochs, now
    # The best of many tries gains a little by luck alone.
    return best if gains.mean() > 2 * gains.std() / math.sqrt(len(gains)) else 0


class Network:
    """A hidden layer that learns what least squares leaves over, starting from nothing."""

    def __init__(self, pairs: Pairs, options: FitOptions) -> None:
        self._affine = least_squares(Sums.of(pairs.x, pairs.y))
        left_over = self._left_over(pairs.x, pairs.y)
        self._x, self._x_spread = standardised(pairs.x, self._affine.centre)
        self._y, self._y_spread = standardised(left_over, np.zeros(1))
        (inputs, outputs), random = self._affine.dims, np.random.default_rng(options.seed)
        self._hidden = learn.Linear(inputs, options.hidden, init=learn.kaiming, seed=random)
        self._output = learn.Linear(options.hidden, outputs, init=lambda n, m, _: np.zeros((n, m)))
        model = learn.Sequential(self._hidden, learn.ReLU(), self._output)
        optimiser = learn.Adam(model.parameters(), options.learning_rate)
        self.trainer = Trainer(model, learn.mse, optimiser, options.batch_size, random)

    def run_epoch(self, progress: Progress, of: int | None) -> None:
        stage = f"epoch {self.trainer.epochs + 1}" + (f" of {of}" if of else "")
        self.trainer.run_epoch(self._x, self._y, lambda done: progress(stage, done / len(self._x)))

    def standardise(self, x: Array, y: Array) -> tuple[Array, Array]:
        """Other pairs, as the network sees its own."""
        inputs = ((x - self._affine.centre) / self._x_spread).astype(np.float32)
        return inputs, self._left_over(x, y) / self._y_spread

    def errors(self, x: Array, y: Array) -> Array:
        """The squared error of each standardised pair."""
        misses = (self.trainer.model.predict(x[b]) - y[b] for b in blocks(len(x)))
        return np.concatenate([np.square(miss, dtype=float).sum(axis=1) for miss in misses])

    def as_map(self) -> SpaceMap:
        return replace(
            self._affine,
            bias=self._affine.bias + self._output.bias.data * self._y_spread,
            hidden_weight=self._hidden.weight.data.astype(np.float64) / self._x_spread,
            hidden_bias=self._hidden.bias.data,
            output_weight=self._output.weight.data * self._y_spread,
        )

    def _left_over(self, x: Array, y: Array) -> Array:
        parts = [y[b] - self._affine.apply(x[b]) for b in blocks(len(x))]
        return np.concatenate(parts, dtype=np.float32)
