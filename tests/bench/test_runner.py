import sys

import numpy as np
import pytest

from tests.bench import odd_loaders
from tests.support import WORD2VEC, posix_only
from vecconv.bench import runner
from vecconv.bench.loaders import VECCONV, Loader
from vecconv.bench.runner import RunSettings, measure
from vecconv.bench.subjects import examine


@pytest.fixture
def subject(file):
    return examine(file(WORD2VEC))


def odd(*names):
    return [Loader(name, "peer", "anything", getattr(odd_loaders, name)) for name in names]


@posix_only
def test_a_loader_that_goes_wrong_is_a_cell_with_no_time(subject):
    loaders = odd("right", "wrong", "failing", "out_of_memory", "killed")
    cells = measure(subject, [VECCONV, *loaders], RunSettings(runs=2)).cells
    assert {name: (c.status, c.time is not None, len(c.samples)) for name, c in cells.items()} == {
        "vecconv": ("ok", True, 2),
        "right": ("ok", True, 2),
        "wrong": ("differs", False, 1),
        "failing": ("failed", False, 0),
        "out_of_memory": ("no memory", False, 0),
        "killed": ("killed", False, 0),
    }
    assert cells["failing"].detail == "ValueError: in.txt is not to my taste"


def test_vecconv_does_not_win_a_dispute_by_default(subject):
    cells = measure(subject, [VECCONV, *odd("wrong")], RunSettings(runs=1)).cells
    assert [cell.time for cell in cells.values()] == [None, None]


def test_a_run_that_imported_on_the_clock_is_replaced(subject):
    cell = measure(subject, odd("importing"), RunSettings(runs=2)).cells["importing"]
    assert subject.path.with_name("log").read_text().split() == ["False", "True", "True"]
    assert len(cell.samples) == 2


def test_a_slow_loader_runs_once(subject, monkeypatch):
    monkeypatch.setattr(runner, "SLOW_SECONDS", 0)
    cell = measure(subject, [VECCONV], RunSettings(runs=3)).cells["vecconv"]
    assert (len(cell.samples), cell.time.spread) == (1, None)


@pytest.mark.skipif(sys.platform != "linux", reason="peak memory is read from /proc")
def test_peak_memory_is_the_childs_own(subject):
    ballast = np.ones(300 << 20, np.uint8)
    cell = measure(subject, [VECCONV], RunSettings(runs=1, cold=True)).cells["vecconv"]
    assert 0 < cell.peak_bytes < ballast.nbytes
