"""What `fit` and `probe` share: rows to learn from, and a watch on the training."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from unicodedata import normalize

import numpy as np

from vecconv import learn
from vecconv.api.load import run_load
from vecconv.api.table import Table
from vecconv.core.batch import Array
from vecconv.core.context import Context
from vecconv.core.errors import VecconvError, counted, show
from vecconv.core.progress import report_stage
from vecconv.learn.training import Loss
from vecconv.numeric.bits import as_signs
from vecconv.numeric.dtypes import cast
from vecconv.pipeline.job import plan_job
from vecconv.reading.inputs import Inputs

MIN_EXAMPLES = 10
_BLOCK_ROWS = 2048
_DIVERGED = 1000  # on standardised data, a model that knows nothing has a loss of 1 to 10

Progress = Callable[[str, float | None], None]
"""Called with what is being done, and the share of it that is, if that is known."""


def within(part: str) -> Progress:
    return lambda stage, share: report_stage(f"{part}: {stage}", share)


def quantities(table: Table) -> Array:
    """Its vectors, with packed bits as 1 and -1."""
    if not table._schema.is_bits:
        return table.vectors
    return as_signs(table.vectors, table._schema.bits).astype(np.float32)


class Examples:
    """A table in memory. A repeated key has its first row; keyless rows go by their numbers."""

    def __init__(self, inputs: Inputs, *, columns: bool = False) -> None:
        table = run_load(plan_job(inputs), Context(wants_columns=columns))
        self.name, self.vectors, self.columns = inputs.name, quantities(table), table.columns
        self.has_keys, self.schema = table.keys is not None, table._schema
        self._keys = table.keys or list(map(str, range(len(table))))
        self.rows: dict[str, int] = {}
        for row, key in enumerate(self._keys):
            self.rows.setdefault(key, row)

    def describe_keys(self) -> str:
        if not self.has_keys:
            return f"{self.name} has no keys, so its rows go by number (see --keys-file)"
        return f"{self.name} has {counted(len(self.rows), 'key')} ({some(self._keys)})"

    def near_miss(self, key: str) -> str:
        """For an absent key, a remark if the table has one that looks like it."""
        for difference, other in (
            ("spacing", " ".join(key.split())),
            ("case", key.lower()),
            ("Unicode form", normalize("NFC", key)),
            ("Unicode form", normalize("NFD", key)),
        ):
            if other in self.rows:
                return f"; its {show(other)} differs in {difference}"
        return ""

    def take(self, rows: Sequence[int]) -> Array:
        """In float32, and all finite."""
        taken = cast(self.vectors[rows], np.dtype(np.float32))
        if len(odd := np.flatnonzero(~np.isfinite(taken).all(axis=1))):
            row = rows[odd[0]]
            key = f", key {show(self._keys[row])}" if self.has_keys else ""
            raise VecconvError(
                f"{self.name}: row {row + 1}{key}: has NaN, infinity or a value beyond float32, "
                f"which nothing can be learnt from; leave out such rows ({len(odd):,} in all)"
            )
        return taken


def some(texts: Sequence[str]) -> str:
    return ", ".join(map(show, texts[:3])) + ", ..." * (len(texts) > 3)


def blocks(count: int) -> Iterator[slice]:
    """So that float64 copies and hidden layers stay small."""
    return (slice(start, start + _BLOCK_ROWS) for start in range(0, count, _BLOCK_ROWS))


def standardised(values: Array, centre: Array, rows: Array | None = None) -> tuple[Array, float]:
    """Centred and divided by one number, returned too, that gives `rows` a mean square of 1."""
    sample = values if rows is None else values[rows]
    squares = sum(np.square(sample[b] - centre, dtype=float).sum() for b in blocks(len(sample)))
    spread, scaled = float(np.sqrt(squares / sample.size)) or 1.0, np.empty_like(values)
    for block in blocks(len(values)):
        scaled[block] = (values[block] - centre) / spread
    return scaled, spread


@dataclass
class Trainer:
    model: learn.Layer
    loss: Loss
    optimiser: learn.Optimiser
    batch_size: int
    random: np.random.Generator
    epochs: int = 0

    def run_epoch(self, x: Array, y: Array, on_batch: Callable[[int], None] | None = None) -> None:
        self.epochs += 1
        with np.errstate(all="ignore"):
            mean = learn.train_epoch(
                self.model,
                self.loss,
                self.optimiser,
                x,
                y,
                batch_size=self.batch_size,
                seed=self.random,
                on_batch=on_batch,
            )
            # That does not show the last step, which may be the only one. So one batch is
            # measured again, by its share in the mean: a few outliers may be all in it.
            batch = slice(self.batch_size)
            with learn.no_grad():
                after = self.loss(self.model(x[batch]), y[batch]).item() * len(x[batch]) / len(x)
        for loss in (mean, after):
            if not loss < _DIVERGED:
                raise VecconvError(
                    f"training diverged: the loss reached {loss:.3g} in epoch {self.epochs}; "
                    "pass a lower --learning-rate"
                )
