"""The notice that much text is going through the portable kernel."""

import numpy as np
import pytest

import vecconv
from vecconv.kernels import active
from vecconv.pipeline import slow_kernel


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    """All but `small.vec` and a single part are past the limit as text."""
    monkeypatch.delenv("VECCONV_KERNEL", raising=False)
    values, keys = np.random.default_rng(0).random((100, 10), "f4"), [f"k{n}" for n in range(100)]
    for name, rows in [("big.vec", 100), ("big.vec.gz", 100), ("big.vecl", 100), ("small.vec", 9)]:
        vecconv.save(tmp_path / name, values[:rows], keys[:rows])
    vecconv.save(tmp_path / "parts/a.vec", values, keys, shard_rows=25)
    monkeypatch.setattr(slow_kernel, "NOTICE_BYTES", 5000)
    return tmp_path


@pytest.mark.parametrize(
    ("source", "target", "is_slow"),
    [
        ("big.vec", "out.vecl", True),
        ("big.vec.gz", "out.npy", True),
        ("big.vecl", "out.csv", True),
        ("big.vec", "out.jsonl", True),
        ("parts", "out/ --to vecl --workers 1", True),
        ("big.vecl", "out.npy", False),
        ("small.vec", "out.jsonl", False),
    ],
)
def test_it_is_given_once(cli, inputs, kernel, source, target, is_slow):
    name, *flags = target.split()
    status, _, said = cli("convert", inputs / source, f"{inputs}/{name}", *flags)
    assert status == 0
    assert said.count("install a C++ compiler") == (is_slow and active.name == "portable")
