"""Optimisers. They update parameters in place, and allocate their buffers once."""

import math
from collections.abc import Iterable

import numpy as np

from vecconv.core.batch import Array
from vecconv.learn.autograd import Tensor


class Optimiser:
    """Define `change`."""

    def __init__(self, parameters: Iterable[Tensor], learning_rate: float) -> None:
        self.parameters = list(dict.fromkeys(parameters))
        self.learning_rate = learning_rate
        self._scratch = self._buffers()

    def zero_grad(self) -> None:
        for parameter in self.parameters:
            if parameter.grad is not None:
                parameter.grad.fill(0)

    def step(self) -> None:
        for index, parameter in enumerate(self.parameters):
            if parameter.grad is not None:
                self.change(index, parameter.grad, self._scratch[index])
                parameter.data -= self._scratch[index]

    def change(self, index: int, gradient: Array, out: Array) -> None:
        """Put in `out` what is to be subtracted from the parameter at `index`."""
        raise NotImplementedError

    def _buffers(self) -> list[Array]:
        return [np.zeros_like(parameter.data) for parameter in self.parameters]


class SGD(Optimiser):
    def __init__(self, parameters: Iterable[Tensor], learning_rate: float = 0.01) -> None:
        super().__init__(parameters, learning_rate)

    def change(self, index: int, gradient: Array, out: Array) -> None:
        np.multiply(gradient, self.learning_rate, out=out)


class Momentum(Optimiser):
    def __init__(
        self, parameters: Iterable[Tensor], learning_rate: float = 0.01, momentum: float = 0.9
    ) -> None:
        super().__init__(parameters, learning_rate)
        self.momentum = momentum
        self._velocities = self._buffers()

    def change(self, index: int, gradient: Array, out: Array) -> None:
        velocity = self._velocities[index]
        velocity *= self.momentum
        velocity += gradient
        np.multiply(velocity, self.learning_rate, out=out)


class Adam(Optimiser):
    def __init__(
        self,
        parameters: Iterable[Tensor],
        learning_rate: float = 0.001,
        betas: tuple[float, float] = (0.9, 0.999),
        epsilon: float = 1e-8,
    ) -> None:
        super().__init__(parameters, learning_rate)
        self.betas, self.epsilon = betas, epsilon
        self._sums, self._squares = self._buffers(), self._buffers()
        self._steps = [0] * len(self.parameters)

    def change(self, index: int, gradient: Array, out: Array) -> None:
        # The moments are kept as decaying sums. Their factors (1 - beta) join the bias
        # corrections in two scalars, which saves four passes over the parameters.
        (first, second), total, squares = self.betas, self._sums[index], self._squares[index]
        self._steps[index] += 1
        to_mean = (1 - first) / (1 - first ** self._steps[index])
        to_root = math.sqrt((1 - second) / (1 - second ** self._steps[index]))
        total *= first
        total += gradient
        squares *= second
        squares += np.square(gradient, out=out)
        np.sqrt(squares, out=out)
        out += self.epsilon / to_root
        np.divide(total, out, out=out)
        out *= self.learning_rate * to_mean / to_root
