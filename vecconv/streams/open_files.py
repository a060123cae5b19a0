"""Whether a program has a file open, where the system can tell."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

_PAUSE_SECONDS = (0.002, 0.01, 0.05, 0.1, 0.2, 0.4, 0.8)


def stays_open(files: list[Path]) -> bool:
    """In this process too. One that is closed within a second or so does not count."""
    for seconds in _PAUSE_SECONDS:
        if not _any_is_open(files):
            return False
        time.sleep(seconds)
    return _any_is_open(files)


def _any_is_open(files: list[Path]) -> bool:
    answers = {str(file): _is_open(file) for file in files if file.is_file()}
    unknown = [name for name, is_open in answers.items() if is_open is None]
    if any(answers.values()):
        return True
    if not (unknown and (lsof := shutil.which("lsof"))):
        return False
    return bool(subprocess.run([lsof, "-t", *unknown], capture_output=True, check=False).stdout)


def _is_open(file: Path) -> bool | None:
    if sys.platform == "win32":
        try:
            os.rename(file, file)
        except PermissionError:
            return True
        return False
    if sys.platform == "linux":
        import fcntl

        # Only a file's sole user gets a lease. Unlike /proc, this sees into other containers.
        with suppress(OSError), file.open("rb") as opened:
            fcntl.fcntl(opened, fcntl.F_SETSIG, signal.SIGURG)  # SIGIO would end the process
            try:
                fcntl.fcntl(opened, fcntl.F_SETLEASE, fcntl.F_WRLCK)
            except BlockingIOError:
                return None if _is_on_network(file) else True
            return False
    return None


def _is_on_network(file: Path) -> bool:
    """NFS and SMB refuse most leases anyway."""
    device = file.stat().st_dev
    mount = rf"^\d+ \d+ {os.major(device)}:{os.minor(device)} .* - (nfs|cifs|smb)"
    return bool(re.search(mount.encode(), Path("/proc/self/mountinfo").read_bytes(), re.MULTILINE))
