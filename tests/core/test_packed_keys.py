"""Keys that are loaded as bytes behave as the list that they become."""

import gc
import pickle
import warnings

import numpy as np
import pytest

import vecconv
from tests.support import warns
from vecconv.core.packed_keys import PackedKeys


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


def test_no_keys_always_share_a_hash(tmp_path, kernel):
    keys = ["document00000001", "doc0207awIOcp863"]  # these do if the seed is 0
    with warnings.catch_warnings(action="error"):
        assert vecconv.load(saved(tmp_path / "a.vecl", keys)).keys == keys


def test_threads_that_ask_at_once_get_one_list(tmp_path, monkeypatch):
    table, others = vecconv.load(saved(tmp_path / "a.vecl", ["oak"])), []

    def overtaken(keys):
        monkeypatch.undo()
        others.append(table.keys)
        return keys.unpacked()

    monkeypatch.setattr(PackedKeys, "unpacked", overtaken)
    assert table.keys is others[0]


def test_the_collector_is_left_as_it_was(file):
    before = gc.get_threshold()
    table = vecconv.load(file('{"id": "a", "embedding": [1.5, 2], "tags": []}\n', "in.jsonl"))
    assert (table.columns, gc.get_threshold()) == ({"tags": [[]]}, before)


@pytest.mark.parametrize("odd", ["山".encode(), b"a\0b", b"a\xffb"])
@pytest.mark.parametrize("name", ["a.vec", "a.bin"])
def test_text_and_binary_keys_are_the_same_in_every_chunk(tmp_path, chunk_bytes, name, odd):
    chunk_bytes(64)
    keys = [f"key{number}" for number in range(40)]
    keys[20], keys[39] = "odd", "two"
    path = saved(tmp_path / name, keys)
    path.write_bytes(path.read_bytes().replace(b"odd", odd).replace(b"two", odd))
    keys[20] = keys[39] = odd.decode(errors="replace")
    with warns("duplicate keys: 1"):
        assert vecconv.load(path, encoding_errors="replace").keys == keys
