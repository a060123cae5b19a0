"""Optimisers. They update parameters in place, and allocate their buffers once."""

import math
from collections.abc import Iterable

import numpy as np

from vecconv.core.batch import Array
from vecconv.core.errors import UsageError
from vecconv.learn.autograd import Tensor, subtract_in_place


class Optimiser:
    """What SGD, Momentum and Adam share. `learning_rate` may be changed between steps."""

    def __init__(self, parameters: Iterable[Tensor], learning_rate: float) -> None:
        self._parameters = list(dict.fromkeys(parameters))
        if not any(isinstance(p, Tensor) and p.requires_grad for p in self._parameters):
            raise UsageError("an optimiser needs tensors with requires_grad, and was given none")
        if not 0 <= learning_rate < math.inf:
            raise UsageError(f"learning_rate must be a number from 0 up, found {learning_rate}")
        self.learning_rate = learning_rate
        self._scratch = self._buffers()

    def zero_grad(self) -> None:
        for parameter in self._parameters:
            if parameter.grad is not None:
                parameter.grad.fill(0)

    def step(self) -> None:
        for index, parameter in enumerate(self._parameters):
            if parameter.requires_grad and parameter.grad is not None:
                self._change(index, parameter.grad, self._scratch[index])
                subtract_in_place(parameter, self._scratch[index])

    def _change(self, index: int, gradient: Array, out: Array) -> None:
        """Put in `out` what is to be subtracted from the parameter at `index`."""
        raise NotImplementedError

    def _buffers(self) -> list[Array]:
        return [np.zeros_like(parameter.data) for parameter in self._parameters]


class SGD(Optimiser):
    def __init__(self, parameters: Iterable[Tensor], learning_rate: float = 0.01) -> None:
        super().__init__(parameters, learning_rate)

    def _change(self, index: int, gradient: Array, out: Array) -> None:
        np.multiply(gradient, self.learning_rate, out=out)


class Momentum(Optimiser):
    def __init__(
        self, parameters: Iterable[Tensor], learning_rate: float = 0.01, momentum: float = 0.9
    ) -> None:
        super().__init__(parameters, learning_rate)
        _check_decays("momentum", momentum)
        self._momentum = momentum
        self._velocities = self._buffers()

    def _change(self, index: int, gradient: Array, out: Array) -> None:
        velocity = self._velocities[index]
        velocity *= self._momentum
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
        _check_decays("betas", *betas)
        self._betas, self._epsilon = betas, epsilon
        self._sums, self._squares = self._buffers(), self._buffers()
        self._steps = [0] * len(self._parameters)

    def _change(self, index: int, gradient: Array, out: Array) -> None:
        # The moments are kept as decaying sums. Their factors (1 - beta) join the bias
        # corrections in two scalars, which saves four passes over the parameters.
        (first, second), total, squares = self._betas, self._sums[index], self._squares[index]
        self._steps[index] += 1
        to_mean = (1 - first) / (1 - first ** self._steps[index])
        to_root = math.sqrt((1 - second) / (1 - second ** self._steps[index]))
        total *= first
        total += gradient
        squares *= second
        squares += np.square(gradient, out=out)
        np.sqrt(squares, out=out)
        out += self._epsilon / to_root
        np.divide(total, out, out=out)
        out *= self.learning_rate * to_mean / to_root


def _check_decays(name: str, *decays: float) -> None:
    for decay in decays:
        if not 0 <= decay < 1:
            raise UsageError(f"{name} must be from 0 and below 1, found {decay}")
