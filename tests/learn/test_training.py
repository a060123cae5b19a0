import numpy as np
import pytest
from sklearn.datasets import load_digits

from tests.support import refusal
from vecconv import learn

GRADIENTS = np.array([[0.5, -2.0, 1e-8], [0.25, 1.0, 1e-8], [-1.0, 0.0, 0.0]])


def steps_of(optimiser_class, **settings):
    """What each of GRADIENTS takes from a parameter, whose buffers must stay the same."""
    data = np.zeros(3)
    parameter = learn.Tensor(data, requires_grad=True)
    optimiser, places, buffers = optimiser_class([parameter], 0.1, **settings), [data.copy()], []
    for gradient in GRADIENTS:
        optimiser.zero_grad()
        (parameter * gradient).sum().backward()
        optimiser.step()
        places.append(data.copy())
        buffers.append(parameter.grad)
    assert all(buffer is buffers[0] for buffer in buffers)
    return -np.diff(places, axis=0)


def test_sgd():
    np.testing.assert_allclose(steps_of(learn.SGD), 0.1 * GRADIENTS)


def test_momentum():
    a, b, c = GRADIENTS
    velocities = np.array([a, a / 2 + b, a / 4 + b / 2 + c])
    np.testing.assert_allclose(steps_of(learn.Momentum, momentum=0.5), 0.1 * velocities)


def test_adam():
    mean = square = 0
    for t, (g, step) in enumerate(zip(GRADIENTS, steps_of(learn.Adam), strict=True), 1):
        mean, square = 0.9 * mean + 0.1 * g, 0.999 * square + 0.001 * g * g
        wanted = 0.1 * (mean / (1 - 0.9**t)) / (np.sqrt(square / (1 - 0.999**t)) + 1e-8)
        np.testing.assert_allclose(step, wanted, rtol=1e-12)


@pytest.mark.parametrize(("init", "variance"), [(learn.xavier, 2 / 400), (learn.kaiming, 2 / 300)])
def test_initialisation(init, variance):
    weight = learn.Linear(300, 100, init=init, seed=1).weight.data
    assert (weight.var(), weight.mean()) == (
        pytest.approx(variance, 0.03),
        pytest.approx(0, abs=2e-3),
    )
    assert np.array_equal(weight, learn.Linear(300, 100, init=init, seed=1).weight.data)


def test_layers_run_in_order_and_list_each_parameter_once():
    twice = learn.Linear(1, 1, init=lambda *_: np.array([[2.0]]))
    model = learn.Sequential(twice, learn.Tanh(), twice, learn.Sigmoid())
    assert model.parameters() == [twice.weight, twice.bias]
    assert model.predict([[0.5]]).item() == pytest.approx(1 / (1 + np.exp(-2 * np.tanh(1))))


@pytest.mark.parametrize("optimiser_class", [learn.SGD, learn.Momentum, learn.Adam])
def test_a_line_from_four_points(optimiser_class):
    x, model = np.float32([[0], [1], [2], [3]]), learn.Linear(1, 1, seed=0)
    optimiser = optimiser_class(model.parameters(), 0.1)
    for _ in range(400):
        learn.train_epoch(model, learn.mse, optimiser, x, 2 * x + 1, seed=0)
    assert [model.weight.item(), model.bias.item()] == pytest.approx([2, 1], abs=1e-3)


def test_a_perceptron_reads_digits():
    images, digits = load_digits(return_X_y=True)
    x, random = (images / 16).astype(np.float32), np.random.default_rng(0)
    held, kept = np.split(random.permutation(len(x)), [360])
    model = learn.Sequential(
        learn.Linear(64, 64, init=learn.kaiming, seed=random),
        learn.ReLU(),
        learn.Linear(64, 32, init=learn.kaiming, seed=random),
        learn.ReLU(),
        learn.Linear(32, 10, seed=random),
    )
    optimiser = learn.Adam(model.parameters(), 0.003)
    for _ in range(30):
        learn.train_epoch(
            model, learn.cross_entropy, optimiser, x[kept], digits[kept], batch_size=64, seed=random
        )
    assert np.mean(model.predict(x[held]).argmax(axis=1) == digits[held]) > 0.95


def test_a_subclass_has_the_parameters_of_its_attributes():
    class Scaled(learn.Layer):
        def __init__(self):
            self.inner = learn.Linear(1, 1, seed=0)
            self.more = {"scales": [learn.Tensor(1.0, requires_grad=True), learn.Tensor(1.0)]}

        def forward(self, x):
            return self.inner(x) * self.more["scales"][0]

    model = Scaled()
    assert model.parameters() == [model.inner.weight, model.inner.bias, model.more["scales"][0]]
    optimiser = learn.SGD(model.parameters(), 0.05)
    for _ in range(400):
        learn.train_epoch(model, learn.mse, optimiser, [[0], [1]], [[1], [3]], seed=0)
    assert model.predict([[2]]).item() == pytest.approx(5, abs=1e-3)


def test_a_graph_from_before_a_step_is_refused():
    weight = learn.Tensor(3.0, requires_grad=True)
    first, second = weight * weight, weight * weight
    first.backward()
    learn.SGD([weight], 0.1).step()
    assert "call backward first" in refusal(second.backward)
    assert weight.grad == 6


def test_a_frozen_parameter_stays():
    weight = learn.Tensor(3.0, requires_grad=True)
    optimiser = learn.Momentum([weight], 0.25)
    (weight * weight).backward()
    optimiser.step()
    weight.requires_grad = False
    optimiser.zero_grad()
    optimiser.step()
    assert weight.item() == 1.5


def test_what_could_not_learn_is_refused():
    parameters = learn.Linear(1, 1).parameters()
    assert "given none" in refusal(learn.SGD, [learn.Tensor(1.0)])
    assert "learning_rate" in refusal(learn.SGD, parameters, -1)
    assert "momentum" in refusal(learn.Momentum, parameters, momentum=1)
    assert "betas" in refusal(learn.Adam, parameters, betas=(0.9, 1))
    assert "float16" in refusal(learn.Linear, 1, 1, dtype=np.float16)
    assert "(2, 1)" in refusal(learn.Linear, 2, 1, init=lambda n, m, _: np.zeros((m, n)))
    assert "a layer as each" in refusal(learn.Sequential, learn.ReLU)
