"""A file that replaces another is synced while it grows."""

import errno
import os
import threading

import pytest

import vecconv
from tests.support import KEYS, VALUES, refusal
from vecconv.formats.text.format import _TextFormat
from vecconv.streams import syncing


@pytest.fixture
def on_sync(monkeypatch):
    """Makes text writers wait for a sync by the other thread, which does what it is given."""

    def arrange(act):
        is_synced, write = threading.Event(), _TextFormat.write

        def sync(descriptor):
            if threading.current_thread() is not threading.main_thread():
                is_synced.set()
                act(descriptor)

        def write_and_wait(self, sink, *arguments):
            write(self, sink, *arguments)
            sink.stream.flush()
            assert is_synced.wait(60)

        monkeypatch.setattr(syncing, "_STEP_BYTES", 1)
        monkeypatch.setattr(syncing, "sync", sync)
        monkeypatch.setattr(_TextFormat, "write", write_and_wait)

    return arrange


def test_the_new_file_is_synced_before_it_is_finished(file, on_sync):
    target, synced = file("old", "out.vec"), set()
    on_sync(lambda descriptor: synced.add(os.fstat(descriptor).st_ino))
    vecconv.save(target, VALUES, KEYS, overwrite=True, threads=2)
    assert synced == {target.stat().st_ino}
    assert vecconv.load(target).keys == KEYS


def test_a_write_that_only_that_sync_hears_of_keeps_the_old_file(file, tmp_path, on_sync):
    def fail(descriptor):
        raise OSError(errno.EIO, "Input/output error")

    on_sync(fail)
    target = file("old", "out.vec")
    message = refusal(vecconv.save, target, VALUES, KEYS, overwrite=True, threads=2)
    assert "Input/output error" in message
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
