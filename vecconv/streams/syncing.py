"""Getting bytes and names onto the disk, so that a power cut cannot lose both old and new."""

import errno
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread

_STEP_BYTES = 16 << 20
_PAUSE_SECONDS = 0.01


def sync(descriptor: int) -> None:
    if sys.platform == "darwin":  # where fsync leaves the bytes in the drive's own cache
        import fcntl

        with suppress(OSError):  # not every file system has it
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOSYS, errno.EOPNOTSUPP):
            raise


def sync_folder(folder: Path) -> None:
    with suppress(OSError):  # Windows opens no folder, and needs none synced
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            sync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def syncing_meanwhile(descriptor: int) -> Iterator[None]:
    """A thread syncs the file as it grows, so that the last sync has little left to wait for."""
    is_over, errors = Event(), []

    def keep_syncing() -> None:
        synced = 0
        try:
            while not is_over.wait(_PAUSE_SECONDS):
                if (size := os.fstat(descriptor).st_size) >= synced + _STEP_BYTES:
                    sync(descriptor)
                    synced = size
        except OSError as error:  # Linux reports a lost write to one sync only
            errors.append(error)

    thread = Thread(target=keep_syncing, name="vecconv-sync")
    with suppress(RuntimeError):  # no thread is to be had, and the last sync does it all
        thread.start()
    try:
        yield
    finally:
        is_over.set()
        if thread.ident is not None:
            thread.join()
    if errors:
        raise errors[0]


def settle(path: Path, *models: Path) -> None:
    """Give it the mode and the owner of the first model that exists, and get it onto the disk."""
    if path.is_dir():
        sync_folder(path)
    else:
        with path.open("r+b") as file:
            sync(file.fileno())
    if model := next(filter(Path.exists, models), None):
        with suppress(OSError):  # a file system without modes
            shutil.copystat(model, path)  # which takes access lists too
            os.utime(path)
        with suppress(OSError, AttributeError):  # only root gives files away, and not on Windows
            shutil.chown(path, group=model.stat().st_gid)
            shutil.chown(path, user=model.stat().st_uid)


def exchange(new: Path, old: Path) -> None:
    """Two folders swap names. Where the system cannot do that at once, `old` is briefly aside."""
    import ctypes

    first, second, swap, here = os.fsencode(new), os.fsencode(old), 2, -100
    with suppress(AttributeError):
        if sys.platform == "linux" and not ctypes.CDLL(None).renameat2(
            here, first, here, second, swap
        ):
            return
        if sys.platform == "darwin" and not ctypes.CDLL(None).renamex_np(first, second, swap):
            return
    aside = old.with_name(f"vecconv_{os.urandom(6).hex()}_old")
    try:
        old.rename(aside)
        new.rename(old)
    finally:
        if aside.exists():
            aside.rename(new if old.exists() else old)
