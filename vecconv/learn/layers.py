"""Layers, and the weights they start from. A batch has a row for each example."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from vecconv.core.batch import Array
from vecconv.core.errors import UsageError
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
    """A subclass defines `forward`, and keeps its tensors and layers as attributes."""

    def forward(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def parameters(self) -> list[Tensor]:
        """The attributes' tensors that need a gradient: each once, however often it is used."""
        return list(dict.fromkeys(_parameters_in(vars(self).values())))

    def __call__(self, x: Any) -> Tensor:
        return self.forward(as_tensor(x))

    def predict(self, x: Any) -> Array:
        """The output as an array, with no graph built."""
        with no_grad():
            return self(x).data


def _parameters_in(values: Iterable[object]) -> Iterator[Tensor]:
    for value in values:
        if isinstance(value, Tensor) and value.requires_grad:
            yield value
        elif isinstance(value, Layer):
            yield from value.parameters()
        elif isinstance(value, list | tuple | dict):
            yield from _parameters_in(value.values() if isinstance(value, dict) else value)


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
        if min(inputs, outputs) < 1 or np.dtype(dtype) not in (np.float32, np.float64):
            found = f"{inputs}, {outputs} and {np.dtype(dtype)}"
            raise UsageError(f"Linear needs sizes from 1, and float32 or float64; found {found}")
        weight = np.asarray(init(inputs, outputs, np.random.default_rng(seed)))
        if weight.shape != (inputs, outputs):
            raise UsageError(f"init must give the shape {(inputs, outputs)}, found {weight.shape}")
        self.weight = Tensor(weight.astype(dtype), requires_grad=True)
        self.bias = Tensor(np.zeros(outputs, dtype), requires_grad=True)

    def forward(self, x: Tensor) -> Tensor:
        return x @ self.weight + self.bias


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
        for layer in layers:
            if not isinstance(layer, Layer):
                raise UsageError(f"Sequential needs a layer as each argument, found {layer!r}")
        self.layers = layers

    def forward(self, x: Tensor) -> Tensor:
        for layer in self.layers:
            x = layer(x)
        return x
