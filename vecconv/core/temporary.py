"""Temporary files and folders, which only their owner can read.

`parent` is the scratch folder, or None for the system's.
"""

import errno
import io
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vecconv.core.errors import VecconvError

PREFIX, SUFFIX = ".vecconv-", ".tmp"


def temporary_file(parent: Path | None = None) -> io.BufferedRandom:
    """It is gone once it is closed, or the process is killed."""
    with (
        _errors(parent),
        tempfile.TemporaryFile("w+b", 0, prefix=PREFIX, suffix=SUFFIX, dir=parent) as file,
    ):
        raw = _File(os.dup(file.fileno()), "r+")
    raw.parent = parent
    return io.BufferedRandom(raw)


def make_temporary_folder(parent: Path | None = None, prefix: str = PREFIX) -> Path:
    """The caller removes it."""
    with _errors(parent):
        return Path(tempfile.mkdtemp(SUFFIX, prefix, parent))


@contextmanager
def temporary_folder(parent: Path | None = None) -> Iterator[Path]:
    folder = make_temporary_folder(parent)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


class _File(io.FileIO):
    parent: Path | None = None

    def write(self, content: Any, /) -> int:
        with _errors(self.parent):
            return super().write(content)


@contextmanager
def _errors(parent: Path | None) -> Iterator[None]:
    """Name the folder that is full, which may be on another disk than the input and the output."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        remedy = "free some space there" + ("" if parent else ", or name another folder in TMPDIR")
        raise VecconvError(
            f"cannot write a temporary file in {parent or tempfile.gettempdir()}: "
            f"{error.strerror}; {remedy}"
        ) from error
