"""Opening a file or a pipe as a Source."""

import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vecconv.core.errors import os_errors
from vecconv.core.notes import Notes
from vecconv.core.options import Location
from vecconv.core.source import Source

STANDARD_STREAM = "-"


def input_name(location: Location) -> str:
    return "stdin" if location == STANDARD_STREAM else os.fspath(location)


@contextmanager
def open_source(location: Location, notes: Notes) -> Iterator[Source]:
    if location == STANDARD_STREAM:
        yield Source(sys.stdin.buffer, notes)
        return
    path = Path(location).expanduser()
    with os_errors(notes.name, "read"):
        stream = path.open("rb", buffering=0)
    with stream:
        status = os.fstat(stream.fileno())
        if stat.S_ISREG(status.st_mode):
            yield Source(stream, notes, filename=path.name, size=status.st_size, path=path)
        else:
            yield Source(stream, notes, filename=path.name)


@contextmanager
def spooled(source: Source) -> Iterator[Source]:
    """A stream's bytes in a temporary file, for a reader that must seek."""
    with tempfile.TemporaryFile() as copy:
        with os_errors(source.name, "make a temporary copy (TMPDIR says where)"):
            shutil.copyfileobj(source.open(), copy, 1 << 20)
        yield Source(copy, source.notes, filename=source.filename, size=copy.tell())
