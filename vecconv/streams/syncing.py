"""Getting bytes and names onto the disk, so that a power cut cannot lose both old and new."""

import errno
import os
import sys
from contextlib import suppress
from pathlib import Path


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
