"""A batch is cast a few rows at a time, which must not show."""

import numpy as np
import pytest

import vecconv
from vecconv.steps import cast


@pytest.fixture
def matrix(monkeypatch):
    monkeypatch.setattr(cast, "_CACHED_VALUES", 20)
    return np.random.default_rng(0).standard_normal((11, 7), np.float32)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_unit_rows_are_rounded_once(matrix, dtype, tmp_path):
    wide = matrix.astype(np.float64)
    wide /= np.sqrt(np.vecdot(wide, wide))[:, None]
    report = vecconv.save(path := tmp_path / "out.npy", matrix, normalize=True, dtype=dtype)
    assert np.load(path).tobytes() == wide.astype(dtype).tobytes()
    assert report.largest_error == (np.abs(wide - np.load(path)).max() or None)


def test_an_overflow_names_its_own_row(matrix, tmp_path):
    matrix[7, 2] = 70_000
    with pytest.raises(vecconv.VecconvError, match=r"row 8.*70000"):
        vecconv.save(tmp_path / "out.npy", matrix, dtype="float16")
