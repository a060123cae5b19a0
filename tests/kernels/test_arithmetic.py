"""The kernel's loops over float32 give the bits, the errors and the refusals of Python's rules."""

import numpy as np
import pytest

import vecconv
from vecconv.kernels import active
from vecconv.numeric.dtypes import all_finite

JOBS = [
    ("npy", {"dtype": "float16"}),
    ("npy", {"normalize": True}),
    ("npy", {"dtype": "int8"}),
    ("vecl", {"dtype": "int8"}),
]


def matrices():
    chance = np.random.default_rng(0)
    for size in (1e-44, 1e-38, 1e-6, 1, 1e4, 1e37):
        for dim in (1, 7, 100):
            yield (chance.standard_normal((5, dim)) * size).astype("f4")
    halves = np.arange(0x7C00, dtype="u2").view("f2").astype("f4")
    ties = (halves[1:] + halves[:-1]) / 2
    yield np.array([ties, -ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), halves[1:]])
    yield np.arange(-127, 127.5, 0.5, "f4")[None]
    for odd in (-0.0, 65519.996, 65520, -3.4028235e38, np.inf, np.nan):
        yield np.array([[0, 0, 0], [1, odd, 2]], "f4")


@pytest.mark.filterwarnings("ignore:.*NaN or infinity")
@pytest.mark.parametrize(("suffix", "options"), JOBS)
def test_rounding(kernel, suffix, options, tmp_path, monkeypatch):
    def outcome(matrix):
        try:
            report = vecconv.save(path := tmp_path / f"out.{suffix}", matrix, **options)
        except vecconv.VecconvError as error:
            return str(error)
        found = path.read_bytes(), report.largest_error, report.scale
        for file in tmp_path.iterdir():
            file.unlink()
        return found

    out = np.empty((1, 1), "f2")
    error = kernel.round_rows(np.ones((1, 1), "f4"), np.ones((1, 1)), out)
    assert (error == 0) == (active.name != "portable")
    found = list(map(outcome, matrices()))
    monkeypatch.setattr(kernel, "round_rows", lambda *_: np.nan)
    assert found == list(map(outcome, matrices()))


@pytest.mark.parametrize("dim", [1, 31, 32, 100])
def test_products(kernel, dim):
    rows = np.random.default_rng(0).integers(-99, 99, (5, dim)).astype("f4")
    kernel.multiply_rows(rows, rows[:1], out := np.empty((5, 2), "f4"))
    assert out.T.tolist() == [(rows @ rows[0]).tolist(), (rows * rows).sum(axis=1).tolist()]


@pytest.mark.parametrize("odd", [np.nan, np.inf, -np.inf])
def test_a_value_that_is_not_finite_shows_anywhere(kernel, odd):
    assert all_finite(values := np.full(70, np.finfo("f4").min))
    assert not any(all_finite(np.where(np.arange(70) == at, odd, values)) for at in range(70))
