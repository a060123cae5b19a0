"""Keeping other writers of a local file waiting, through a lock file that is then removed."""

import errno
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from vecconv.core.errors import os_errors
from vecconv.core.location import Location
from vecconv.streams.storage import local_file

_NO_LOCKS_HERE = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, errno.ENAMETOOLONG)
_held: set[tuple[int, Path]] = set()


@contextmanager
def locked(location: Location, *, required: bool = False) -> Iterator[None]:
    """A thread may take it again. Unless it is `required`, a place without locks goes without."""
    path = local_file(location)
    with ExitStack() as stack:
        if path is not None and (holder := (threading.get_ident(), path)) not in _held:
            with os_errors(location.name, "write"):
                try:
                    stack.enter_context(_lock_file(path.with_name(f".{path.name}.lock")))
                except OSError as error:
                    if required or error.errno not in _NO_LOCKS_HERE:
                        raise
            _held.add(holder)
            stack.callback(_held.remove, holder)
        yield


@contextmanager
def _lock_file(path: Path) -> Iterator[None]:
    if sys.platform == "win32":
        from filelock import FileLock

        with FileLock(path):  # which removes the file, as Windows does not while another has it
            yield
        return
    import fcntl

    while True:
        with open(os.open(path, os.O_RDWR | os.O_CREAT, 0o666), "rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX)
            except OSError:
                path.unlink(missing_ok=True)
                raise
            # Whoever held it before has removed this file, and then the lock is on the next one.
            if _is_at(path, file.fileno()):
                try:
                    yield
                finally:
                    with suppress(OSError):
                        path.unlink()
                return


def _is_at(path: Path, descriptor: int) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except FileNotFoundError:
        return False
