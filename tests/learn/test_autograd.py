import subprocess
import sys
import weakref

import ml_dtypes
import numpy as np
import pytest

from tests.support import refusal
from vecconv.learn import Tensor, cross_entropy, mse, no_grad

MATRIX = np.arange(6.0).reshape(2, 3) + 1
BINARY = {
    "add": lambda a, b: a + b,
    "subtract": lambda a, b: a - b,
    "multiply": lambda a, b: a * b,
    "divide": lambda a, b: a / b,
    "shared": lambda a, b: (a * b + a) * (a * b) - b,
}
UNARY = {
    "negate": lambda a: -a,
    "power": lambda a: a**3 + a**0,
    "exp": lambda a: a.exp(),
    "log": lambda a: (a * a).log(),
    "relu": lambda a: a.relu(),
    "sigmoid": lambda a: a.sigmoid(),
    "tanh": lambda a: a.tanh(),
    "transpose": lambda a: a.T,
    "sum": lambda a: a.sum(),
    "mean": lambda a: a.mean(),
    "constants": lambda a: 2 - 3 / a + (1 + 4 * a),
    "array on the left": lambda a: MATRIX * a,
}
ON_MATRICES = {
    "sum of rows": lambda a: a.sum(0),
    "sum of columns": lambda a: a.sum(-1, keepdims=True),
    "mean of columns": lambda a: a.mean(1),
    "array times": lambda a: MATRIX.T @ a,
    "own transpose": lambda a: a @ a.T,
    "cross-entropy": lambda a: cross_entropy(a, [2, 0]),
}


def assert_gradients(function, *shapes):
    random = np.random.default_rng(0)
    tensors = [Tensor(random.standard_normal(shape), requires_grad=True) for shape in shapes]
    # Unequal weights, or a gradient sent to the wrong place would pass.
    weights = random.standard_normal(function(*tensors).shape)
    (function(*tensors) * weights).sum().backward()
    for tensor in tensors:
        assert tensor.grad.shape == tensor.shape
        for place in np.ndindex(tensor.shape):
            middle, sides = tensor.data[place], []
            for value in (middle + 1e-6, middle - 1e-6):
                tensor.data[place] = value
                sides.append((function(*tensors).data * weights).sum())
            tensor.data[place] = middle
            assert tensor.grad[place] == pytest.approx((sides[0] - sides[1]) / 2e-6, 1e-5, 1e-6)


@pytest.mark.parametrize("name", BINARY)
@pytest.mark.parametrize(
    "shapes", [((), ()), ((2, 3), (2, 3)), ((2, 3), (3,)), ((2, 1), (4, 1, 3)), ((), (2, 3))]
)
def test_binary_operations(name, shapes):
    assert_gradients(BINARY[name], *shapes)


@pytest.mark.parametrize("name", UNARY)
@pytest.mark.parametrize("shape", [(), (2, 3)])
def test_unary_operations(name, shape):
    assert_gradients(UNARY[name], shape)


@pytest.mark.parametrize("name", ON_MATRICES)
def test_operations_on_matrices(name):
    assert_gradients(ON_MATRICES[name], (2, 3))


def test_products_and_mse():
    assert_gradients(lambda a, b: a @ b, (2, 3), (3, 4))
    assert_gradients(lambda a, b: a @ b, (5, 2, 3), (3, 4))
    assert_gradients(mse, (2, 3), (2, 3))


def test_values():
    x = Tensor([-1.0, 0.0, 2.0])
    assert x.relu().data.tolist() == [0, 0, 2]
    assert x.sigmoid().data == pytest.approx(1 / (1 + np.exp(-x.data)))
    assert mse(x, [1, 0, 1]).item() == pytest.approx(5 / 3)
    assert cross_entropy(Tensor(np.log([[1, 3], [1, 1]])), [1, 0]).item() == pytest.approx(
        -np.log(3 / 4 * 1 / 2) / 2
    )


def test_large_values_do_not_overflow():
    logits = Tensor(np.float32([[1e4, -1e4], [1e4, -1e4]]), requires_grad=True)
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        loss = cross_entropy(logits, [0, 1])
        loss.backward()
        assert logits.sigmoid().data[0].tolist() == [1, 0]
    assert (loss.item(), logits.grad.tolist()) == (1e4, [[0, 0], [0.5, -0.5]])


def test_gradients_accumulate_and_share_no_memory():
    a, b = Tensor(1, requires_grad=True), Tensor(1, requires_grad=True)
    (a + b).backward()
    (a * 3).backward()
    assert (a.grad, b.grad) == (4, 1)


def test_a_graph_deeper_than_the_stack():
    total = x = Tensor(1.0, requires_grad=True)
    for _ in range(5000):
        total = total + x
    total.backward()
    assert x.grad == 5001


def test_backward_frees_the_graph():
    inner = Tensor(MATRIX, requires_grad=True).tanh()
    loss, alive = inner.sum(), weakref.ref(inner)
    del inner
    assert alive() is not None
    loss.backward()
    assert alive() is None
    assert "freed this graph" in refusal(loss.backward)


def test_inference_builds_no_graph():
    x = Tensor(MATRIX, requires_grad=True)
    with no_grad():
        inner = x.tanh()
        loss, alive = inner.sum(), weakref.ref(inner)
    del inner
    assert (alive(), loss.requires_grad, x.sum().requires_grad) == (None, False, True)


def test_float32_stays_float32():
    x = Tensor(MATRIX.astype(np.float32), requires_grad=True)
    loss = mse((0.5 * x + 1).sigmoid(), MATRIX.astype(np.float32)) + x.mean()
    loss.backward()
    assert loss.data.dtype == x.grad.dtype == np.float32


def test_refusals():
    x = Tensor(MATRIX, requires_grad=True)
    assert "sum it first" in refusal(x.backward)
    assert "requires_grad" in refusal(Tensor(1).backward)
    assert "(2, 3) and (2, 3)" in refusal(lambda: x @ x)
    assert "(2, 3) and (3,)" in refusal(mse, x, [1, 2, 3])
    assert "from 0 to 2" in refusal(cross_entropy, x, [0, -1])


def test_other_commands_do_not_import_it():
    code = "import sys, vecconv.cli.app; vecconv.convert; sys.exit('vecconv.learn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_narrow_floats_are_widened(dtype):
    mean = Tensor(np.ones(70_000, dtype)).mean()
    assert (mean.item(), mean.data.dtype) == (1, np.float32)
    assert mse(np.array([256], dtype), [0]).item() == 65536


@pytest.mark.parametrize("data", [None, [1j], "1", Tensor(1)])
def test_only_real_numbers_make_a_tensor(data):
    assert "real numbers" in refusal(Tensor, data)


def test_odd_operands():
    assert "real numbers" in refusal(lambda: Tensor(1) + None)
    assert "a number as the power" in refusal(lambda: Tensor(MATRIX) ** MATRIX)
