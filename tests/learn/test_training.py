import numpy as np
import pytest
from sklearn.datasets import load_digits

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
