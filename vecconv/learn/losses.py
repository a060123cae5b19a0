"""Losses. Each is one node of the graph, which saves several passes over a batch."""

from typing import Any

import numpy as np

from vecconv.core.batch import Array
from vecconv.core.errors import UsageError
from vecconv.learn.autograd import Tensor, as_tensor, result


def mse(predicted: Tensor, target: Any) -> Tensor:
    """The mean, over all values, of the squared difference."""
    predicted, target = as_tensor(predicted), as_tensor(target)
    if predicted.shape != target.shape:
        # Broadcasting a column against a row would give a number, and the wrong one.
        raise UsageError(f"mse needs equal shapes, found {predicted.shape} and {target.shape}")
    error = (predicted - target).data
    return result(
        np.mean(error * error),
        (predicted, lambda g: error * (2 * g / error.size)),
        (target, lambda g: error * (-2 * g / error.size)),
    )


def cross_entropy(logits: Tensor, classes: Any) -> Tensor:
    """The mean, over rows, of minus the log of the softmax at each row's class (from 0)."""
    logits, classes = as_tensor(logits), np.asarray(classes)
    if len(logits.shape) != 2 or classes.shape != logits.shape[:1]:
        shapes = f"{logits.shape} and {classes.shape}"
        raise UsageError(f"cross_entropy needs a matrix and a class for each row, found {shapes}")
    count, width = logits.shape
    if classes.dtype.kind not in "iu" or ((classes < 0) | (classes >= width)).any():
        raise UsageError(f"cross_entropy needs classes that are integers from 0 to {width - 1}")
    rows = np.arange(count)
    shifted = logits.data - logits.data.max(axis=1, keepdims=True)  # so no exp is above 1
    weights = np.exp(shifted)
    totals = weights.sum(axis=1)

    def pull(gradient: Array) -> Any:
        slopes = weights / totals[:, None]
        slopes[rows, classes] -= 1
        return slopes * (gradient / count)

    return result(np.sum((np.log(totals) - shifted[rows, classes]) / count), (logits, pull))
