"""The training loop."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from vecconv.core.batch import Array
from vecconv.core.errors import UsageError
from vecconv.learn.autograd import Tensor
from vecconv.learn.layers import Layer, Seed
from vecconv.learn.optimisers import Optimiser

Loss = Callable[[Tensor, Array], Tensor]


def train_epoch(
    model: Layer,
    loss: Loss,
    optimiser: Optimiser,
    inputs: ArrayLike,
    targets: ArrayLike,
    *,
    batch_size: int = 200,
    seed: Seed = None,
    on_batch: Callable[[int], None] | None = None,
) -> float:
    """One pass over the rows in random order; returns the mean loss.

    Give every epoch the same generator as `seed`, for an order that differs but can be repeated.
    `on_batch` is called with the number of rows done.
    """
    inputs, targets = np.atleast_1d(inputs), np.atleast_1d(targets)
    if len(inputs) != len(targets) or not len(inputs) or batch_size < 1:
        raise UsageError(
            "expected a target for each of one or more inputs, and a batch size from 1; "
            f"found {len(inputs):,} inputs, {len(targets):,} targets and {batch_size}"
        )
    order, total = np.random.default_rng(seed).permutation(len(inputs)), 0.0
    for start in range(0, len(order), batch_size):
        rows = order[start : start + batch_size]
        optimiser.zero_grad()
        value = loss(model(inputs[rows]), targets[rows])
        value.backward()
        optimiser.step()
        total += value.item() * len(rows)
        if on_batch:
            on_batch(start + len(rows))
    return total / len(order)
