"""Keys that are loaded as bytes behave as the list that they become."""

import gc
import pickle

import numpy as np
import pytest

import vecconv
from tests.support import warns


def saved(path, keys):
    vecconv.save(path, np.ones((len(keys), 2), np.float32), keys)
    return path


@pytest.mark.parametrize("keys", [["oak", "", "山"], ["a\0b", "a", "b"]])
def test_keys_are_a_list(tmp_path, keys):
    path = saved(tmp_path / "a.vecl", keys)
    table = vecconv.load(path)
    assert isinstance(table.keys, list)
    assert table.keys is table.keys
    assert table.keys == pickle.loads(pickle.dumps(vecconv.load(path))).keys == keys
    assert vecconv.load(path).row(keys[2]) == 2
    assert vecconv.load(path, limit=2).keys == keys[:2]


@pytest.mark.parametrize("other", ["b.vecl", "b.npz"])
def test_a_duplicate_is_found_however_the_keys_are_held(tmp_path, other):
    paths = [saved(tmp_path / "a.vecl", ["oak", "élm"]), saved(tmp_path / other, ["a\0b", "élm"])]
    with warns("duplicate keys: 1 .as in rows 2 and 4: 'élm'"):
        assert vecconv.load(paths).keys == ["oak", "élm", "a\0b", "élm"]


def test_the_collector_is_left_as_it_was(file):
    before = gc.get_threshold()
    table = vecconv.load(file('{"id": "a", "embedding": [1.5, 2], "tags": []}\n', "in.jsonl"))
    assert (table.columns, gc.get_threshold()) == ({"tags": [[]]}, before)
