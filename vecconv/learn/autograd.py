"""Reverse-mode differentiation of NumPy arrays. A scalar is a tensor without axes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count
from typing import Any

import numpy as np

from vecconv.core.batch import Array
from vecconv.core.errors import UsageError

Edge = tuple["Tensor", Callable[[Array], Any]]
"""An operand, and what turns the result's gradient into its own without changing the former."""
Axes = int | tuple[int, ...] | None

_recording = ContextVar("recording", default=True)
_clock = count()


@contextmanager
def no_grad() -> Iterator[None]:
    """Within this, and in this thread, operations build no graph."""
    token = _recording.set(False)
    try:
        yield
    finally:
        _recording.reset(token)


class Tensor:
    __array_ufunc__ = None  # so that `array + tensor` comes to __radd__

    def __init__(self, data: Any, requires_grad: bool = False) -> None:
        """An array of float32 or float64 is shared, not copied."""
        self.data: Array = _floats(data)
        self.requires_grad = requires_grad
        self.grad: Array | None = None
        """Kept only for tensors that the user made, not for results."""
        self._edges: list[Edge] | None = []  # None once `backward` has freed them
        self._changed_at = next(_clock)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.data.shape

    def item(self) -> float:
        return float(self.data.item())

    def __repr__(self) -> str:
        return f"Tensor({self.data!r}, requires_grad={self.requires_grad})"

    def backward(self) -> None:
        """Add this value's gradient to the `grad` of all it came from, and free the graph."""
        if self.data.size != 1:
            raise UsageError(f"backward needs one value, found shape {self.shape}; sum it first")
        if not self.requires_grad:
            raise UsageError("backward needs a result of tensors with requires_grad, not no_grad")
        order, pending = _operands_first(self), {self: np.ones_like(self.data)}
        while order:
            node = order.pop()
            gradient = pending.pop(node)
            if not node._edges:
                if node.grad is None:
                    node.grad = np.zeros_like(node.data)
                node.grad += gradient
                continue
            for operand, pull in node._edges:
                share = _unbroadcast(pull(gradient), operand.shape)
                pending[operand] = pending[operand] + share if operand in pending else share
            node._edges = None

    def __add__(self, other: Any) -> "Tensor":
        other = self._operand(other)
        return result(self.data + other.data, (self, lambda g: g), (other, lambda g: g))

    def __sub__(self, other: Any) -> "Tensor":
        other = self._operand(other)
        return result(self.data - other.data, (self, lambda g: g), (other, np.negative))

    def __mul__(self, other: Any) -> "Tensor":
        other = self._operand(other)
        a, b = self.data, other.data
        return result(a * b, (self, lambda g: g * b), (other, lambda g: g * a))

    def __truediv__(self, other: Any) -> "Tensor":
        other = self._operand(other)
        b, y = other.data, self.data / other.data
        return result(y, (self, lambda g: g / b), (other, lambda g: -g * y / b))

    def __matmul__(self, other: Any) -> "Tensor":
        other = self._operand(other)
        a, b = self.data, other.data
        if min(a.ndim, b.ndim) < 2 or a.shape[-1] != b.shape[-2]:
            raise UsageError(f"@ needs matrices of n x k and k x m, found {a.shape} and {b.shape}")
        return result(a @ b, (self, lambda g: g @ b.mT), (other, lambda g: a.mT @ g))

    def __pow__(self, power: float) -> "Tensor":
        if isinstance(power, Tensor) or np.ndim(power):
            raise UsageError(f"** needs a number as the power, found {type(power).__name__}")
        x = self.data
        return result(x**power, (self, lambda g: g * power * x ** (power - 1 if power else 0)))

    def __neg__(self) -> "Tensor":
        return result(-self.data, (self, np.negative))

    __radd__ = __add__
    __rmul__ = __mul__

    def __rsub__(self, other: Any) -> "Tensor":
        return self._operand(other) - self

    def __rtruediv__(self, other: Any) -> "Tensor":
        return self._operand(other) / self

    def __rmatmul__(self, other: Any) -> "Tensor":
        return self._operand(other) @ self

    @property
    def T(self) -> "Tensor":
        return result(self.data.T, (self, np.transpose))

    def sum(self, axis: Axes = None, keepdims: bool = False) -> "Tensor":
        kept = self.data.sum(axis, keepdims=True)
        total = kept if keepdims else kept.squeeze(axis)
        return result(total, (self, lambda g: np.broadcast_to(g.reshape(kept.shape), self.shape)))

    def mean(self, axis: Axes = None, keepdims: bool = False) -> "Tensor":
        total = self.sum(axis, keepdims)
        return total / (self.data.size // total.data.size)

    def exp(self) -> "Tensor":
        y = np.exp(self.data)
        return result(y, (self, lambda g: g * y))

    def log(self) -> "Tensor":
        return result(np.log(self.data), (self, lambda g: g / self.data))

    def relu(self) -> "Tensor":
        y = np.maximum(self.data, 0)
        return result(y, (self, lambda g: g * (y > 0)))

    def sigmoid(self) -> "Tensor":
        y = np.exp(-np.logaddexp(0, -self.data))  # 1 / (1 + exp(-x)) would overflow
        return result(y, (self, lambda g: g * y * (1 - y)))

    def tanh(self) -> "Tensor":
        y = np.tanh(self.data)
        return result(y, (self, lambda g: g * (1 - y * y)))

    def _operand(self, other: Any) -> "Tensor":
        # A constant takes this tensor's type, or one Python float would widen a float32 model.
        if isinstance(other, Tensor):
            return other
        return Tensor(_floats(other).astype(self.data.dtype, copy=False))


def _floats(data: Any) -> Array:
    """Narrow floats are widened: in float16 a sum overflows and Adam's epsilon is 0."""
    array = np.asarray(data)
    if array.dtype in (np.float32, np.float64):
        return array
    if not np.can_cast(array.dtype, np.float64, "same_kind"):
        found = f"{type(data).__name__} ({array.dtype})"
        raise UsageError(f"a tensor needs real numbers or an array of them, found {found}")
    is_narrow = array.dtype.kind not in "iub" and array.itemsize <= 4
    return array.astype(np.float32 if is_narrow else np.float64)


def subtract_in_place(tensor: Tensor, change: Array) -> None:
    """Graphs share the array, so this leaves a mark by which `backward` refuses older ones."""
    tensor.data -= change
    tensor._changed_at = next(_clock)


def as_tensor(value: Any) -> Tensor:
    return value if isinstance(value, Tensor) else Tensor(value)


def result(data: Any, *edges: Edge) -> Tensor:
    """An operation's result, tied to those of its operands that need a gradient."""
    tensor = Tensor(data)
    if _recording.get():
        tensor._edges = [edge for edge in edges if edge[0].requires_grad]
        tensor.requires_grad = bool(tensor._edges)
    return tensor


def _operands_first(root: Tensor) -> list[Tensor]:
    """Topological order, with a stack of its own: graphs may be deeper than Python's."""
    order, seen, stack = [], set(), [(root, False)]
    while stack:
        node, operands_done = stack.pop()
        if operands_done:
            order.append(node)
        elif node not in seen:
            if node._edges is None:
                raise UsageError("an earlier backward freed this graph; compute the value again")
            if any(operand._changed_at > node._changed_at for operand, _ in node._edges):
                raise UsageError("a step has changed this value's parameters; call backward first")
            seen.add(node)
            stack += [(node, True), *((operand, False) for operand, _ in node._edges)]
    return order


def _unbroadcast(gradient: Array, shape: tuple[int, ...]) -> Array:
    """Sum over the axes along which an operand of `shape` was repeated."""
    if gradient.shape == shape:
        return gradient
    padded = (1,) * (gradient.ndim - len(shape)) + shape
    repeated = tuple(axis for axis, size in enumerate(padded) if size == 1)
    return np.reshape(gradient.sum(repeated), shape)
