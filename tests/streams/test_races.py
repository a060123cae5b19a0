"""Another process acts at the worst moment. Each test puts its act at that moment by hand."""

import os
import subprocess
import sys
import threading
from itertools import count

import numpy as np
import pytest

import vecconv
from tests.support import KEYS, VALUES, assert_table, posix_only, random_table, refusal
from vecconv.reading import file_set
from vecconv.streams import outputs

NEW_KEYS = ["x", "y", "z"]


def once_before(monkeypatch, owner, name, act, nth=0):
    """Run `act` just before call number `nth` of a function."""
    real, calls = getattr(owner, name), count()

    def hooked(*arguments, **options):
        if next(calls) == nth:
            act()
        return real(*arguments, **options)

    monkeypatch.setattr(owner, name, hooked)


@pytest.mark.parametrize("read", [vecconv.load, vecconv.open])
@pytest.mark.parametrize("moment", ["open_source", "is_torn", "is_current"])
@posix_only
def test_a_pair_that_is_replaced_while_it_is_opened(tmp_path, monkeypatch, read, moment):
    vecconv.save(path := tmp_path / "r.npy", VALUES, KEYS)
    once_before(
        monkeypatch,
        file_set,
        moment,
        lambda: vecconv.save(path, -VALUES, NEW_KEYS, overwrite=True),
    )
    assert_table(read(path), NEW_KEYS, -VALUES)


@posix_only
def test_a_pair_that_is_replaced_once_it_is_open(tmp_path):
    keys, vectors = random_table(3000, 400)
    vecconv.save(path := tmp_path / "r.npy", vectors, keys)
    batches = vecconv.batches(path)
    first = next(batches)
    vecconv.save(path, -vectors, keys[::-1], overwrite=True)
    assert [key for batch in (first, *batches) for key in batch.keys] == keys


def test_two_writers_of_a_pair_take_turns(tmp_path, monkeypatch):
    path = tmp_path / "r.npy"
    other = threading.Thread(
        target=vecconv.save, args=(path, -VALUES, NEW_KEYS), kwargs={"overwrite": True}
    )
    # Between our two renames, the other would have time for both of its own.
    once_before(monkeypatch, os, "replace", lambda: (other.start(), other.join(1)), nth=2)
    vecconv.save(path, VALUES, KEYS)
    other.join()
    assert_table(vecconv.load(path), NEW_KEYS, -VALUES)
    assert sorted(os.listdir(tmp_path)) == ["r.npy", "r.npy.keys.txt"]


def interrupt():
    raise KeyboardInterrupt


@pytest.mark.parametrize("action", ["replace", "unlink"])
@pytest.mark.parametrize("options", [{}, {"shard_rows": 1}])
def test_an_interrupt_leaves_all_the_old_or_all_the_new(tmp_path, monkeypatch, options, action):
    found = set()
    for nth in count():
        vecconv.save(tmp_path / "r.npy", VALUES, KEYS, overwrite=True, **options)
        with monkeypatch.context() as patch:
            once_before(patch, os, action, interrupt, nth)
            try:
                vecconv.save(
                    tmp_path / "r.npy", -VALUES[:2], NEW_KEYS[:2], overwrite=True, **options
                )
                break
            except KeyboardInterrupt:
                pass
        table = vecconv.load(tmp_path)
        assert_table(table, *((KEYS, VALUES) if len(table) == 3 else (NEW_KEYS[:2], -VALUES[:2])))
        found.add(len(table))
    assert 2 in found


@pytest.mark.parametrize("name", ["r-00000.npy", "r-00001.npy.keys.txt"])
def test_resume_finishes_the_parts_of_a_killed_run(tmp_path, name):
    vecconv.save(target := tmp_path / "r.npy", VALUES, KEYS, shard_rows=1)
    code = f"""
import os, sys, vecconv
sys.addaudithook(lambda event, given: event == "os.rename" and
    str(given[1]) == {str(tmp_path / name)!r} and os._exit(9))
vecconv.save({str(target)!r}, [[1.0], [2.0]], ["x", "y"], shard_rows=1, overwrite=True)"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 9
    assert "--resume" in refusal(vecconv.load, tmp_path)
    report = vecconv.convert("-", target, shard_rows=1, resume=True)
    assert (report.rows, report.resumed) == (2, 2)
    assert vecconv.load(tmp_path).to_dict() == {"x": [1.0], "y": [2.0]}
    assert not [name for name in os.listdir(tmp_path) if name.startswith(".")]


@pytest.mark.parametrize("limit", [None, 3])
@posix_only
def test_parts_that_are_replaced_while_they_are_read(tmp_path, limit):
    vecconv.save(tmp_path / "r.npy", VALUES, KEYS, shard_rows=1)
    batches = vecconv.batches(tmp_path, limit=limit)
    next(batches)
    vecconv.save(tmp_path / "r.npy", -VALUES, NEW_KEYS, shard_rows=1, overwrite=True)
    assert "its files changed while they were being read" in refusal(list, batches)


@pytest.mark.parametrize(
    "name", ["a.vecl", "a.vec", "a.npy", "a.parquet", "a.vec.gz", "a.npy.keys.txt"]
)
def test_a_file_that_is_written_over_while_it_is_read(tmp_path, name):
    keys, vectors = random_table(30_000, 100)
    vecconv.save(path := tmp_path / name.removesuffix(".keys.txt"), vectors, keys)
    batches = vecconv.batches(path, threads=1)
    next(batches)
    os.utime(tmp_path / name, (1, 1))  # as any write does, whatever it leaves of size and checksums
    assert "changed while it was being read" in refusal(list, batches)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.npy", {"overwrite": True}),
        ("a.vecl", {"append": True}),
        ("a.npy", {"overwrite": True, "shard_rows": 2}),
    ],
)
def test_what_replaces_data_is_synced_first(tmp_path, monkeypatch, name, options):
    synced, replace = set(), os.replace
    monkeypatch.setattr(outputs, "sync", lambda descriptor: synced.add(os.fstat(descriptor).st_ino))
    vecconv.save(tmp_path / name, VALUES, KEYS, **options)
    assert not synced

    def checked(old, new):
        assert os.stat(old).st_ino in synced or ".parts" in str(new), new
        replace(old, new)

    monkeypatch.setattr(os, "replace", checked)
    vecconv.save(tmp_path / name, -VALUES, NEW_KEYS, **options)
    assert vecconv.load(tmp_path).keys[-3:] == NEW_KEYS
    assert not list(tmp_path.glob(".*"))


def test_zstd_has_a_checksum(tmp_path):
    vectors = np.random.default_rng(0).integers(0, 256, (100, 100), np.uint8)
    vecconv.save(path := tmp_path / "a.npy.zst", vectors)
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    assert "damaged" in refusal(vecconv.load, path)


@posix_only
def test_a_short_soak():
    script = os.path.join(os.path.dirname(__file__), "../../scripts/soak.py")
    ended = subprocess.run(
        [sys.executable, script, "--seconds", "2"], capture_output=True, text=True
    )
    assert "mixed" not in ended.stdout
    assert "crashed" not in ended.stdout
    assert "not mended" not in ended.stdout
    assert ended.stdout.count("kills") == 4, ended.stderr
