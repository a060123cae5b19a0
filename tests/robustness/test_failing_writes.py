"""The disk fills up at the Nth write or rename, for every N."""

import errno
import io
import os
from functools import partial
from itertools import count
from types import SimpleNamespace

import pytest

import vecconv
from tests.robustness.samples import WRITABLE, sample_file
from tests.support import refusal
from vecconv.streams import outputs


@pytest.fixture
def disk(monkeypatch):
    """Once `disk.calls_left` runs out, nothing more can be written."""

    class Disk:
        calls_left = float("inf")

    def spend():
        Disk.calls_left -= 1
        if Disk.calls_left < 0:
            raise OSError(errno.ENOSPC, "No space left on device")

    class File(io.FileIO):
        def write(self, data):
            spend()
            return super().write(data)

    def spending(action):
        return lambda *arguments, **options: spend() or action(*arguments, **options)

    small_buffers = SimpleNamespace(BufferedRandom=partial(io.BufferedRandom, buffer_size=64))
    monkeypatch.setattr(outputs, "io", small_buffers)
    monkeypatch.setattr(outputs, "ReservingFile", File)
    for name in ("link", "replace"):
        monkeypatch.setattr(os, name, spending(getattr(os, name)))
    return Disk


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("name", "codec"), [*((name, "") for name in WRITABLE), ("npy", ".gz"), ("parquet", ".zst")]
)
def test_what_was_there_stays_or_is_known_to_be_torn(tmp_path, disk, name, codec):
    source, vectors = sample_file(tmp_path, name, rows=30, dim=5)
    (folder := tmp_path / "out").mkdir()
    target, options = folder / (source.name + codec), {"overwrite": True}
    metric = {"metric": "dot"} if name == "faiss" else {}
    for allowed in count():
        disk.calls_left = float("inf")
        vecconv.save(target, vectors[:2], ["old", "older"], format=name, **metric, **options)
        before, disk.calls_left = contents(folder), allowed
        try:
            vecconv.convert(source, target, target_format=name, **options)
            break
        except vecconv.VecconvError as error:
            message = str(error)
        assert "No space left" in message
        if contents(folder) != before:
            assert "interrupted between this file and its side files" in refusal(
                vecconv.load, target
            )
    assert allowed > 1
    assert disk.calls_left == 0
    assert vecconv.diff(source, target).equal
