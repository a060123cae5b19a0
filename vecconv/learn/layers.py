"""Layers, and the weights they start from. A batch has a row for each example."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from vecconv.core.batch import Array
from vecconv.learn.autograd import Tensor, as_tensor, no_grad

Seed = int | np.random.Generator | None
Initialiser = Callable[[int, int, np.random.Generator], Array]


def xavier(inputs: int, outputs: int, random: np.random.Generator) -> Array:
    """Uniform, of variance 2 / (inputs + outputs): for Sigmoid, Tanh and the last layer."""
    bound = math.sqrt(6 / (inputs + outputs))
    return random.uniform(-bound, bound, (inputs, outputs))


def kaiming(inputs: int, outputs: int, random: np.random.Generator) -> Array:
    """Normal, of variance 2 / inputs: for ReLU."""
    return random.normal(0, math.sqrt(2 / inputs), (inputs, outputs))


class Layer:
    """Define `forward`, and `parameters` if there are any."""

    def forward(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def parameters(self) -> list[Tensor]:
        return []

    def __call__(self, x: Any) -> Tensor:
        return self.forward(as_tensor(x))

    def predict(self, x: Any) -> Array:
        """The output as an array, with no graph built."""
        with no_grad():
            return self(x).data


class Linear(Layer):
    def __init__(
        self,
        inputs: int,
        outputs: int,
        *,
        init: Initialiser = xavier,
        seed: Seed = None,
        dtype: DTypeLike = np.float32,
    ) -> None:
        weight = init(inputs, outputs, np.random.default_rng(seed))
        self.weight = Tensor(weight.astype(dtype), requires_grad=True)
        self.bias = Tensor(np.zeros(outputs, dtype), requires_grad=True)

    def forward(self, x: Tensor) -> Tensor:
        return x @ self.weight + self.bias

    def parameters(self) -> list[Tensor]:
        return [self.weight, self.bias]


class ReLU(Layer):
    def forward(self, x: Tensor) -> Tensor:
        return x.relu()


class Sigmoid(Layer):
    def forward(self, x: Tensor) -> Tensor:
        return x.sigmoid()


class Tanh(Layer):
    def forward(self, x: Tensor) -> Tensor:
        return x.tanh()


class Sequential(Layer):
    def __init__(self, *layers: Layer) -> None:
        self.layers = layers

    def forward(self, x: Tensor) -> Tensor:
        for layer in self.layers:
            x = layer(x)
        return x

    def parameters(self) -> list[Tensor]:
        # A layer that is used twice is still to be updated once.
        return list(dict.fromkeys(p for layer in self.layers for p in layer.parameters()))
