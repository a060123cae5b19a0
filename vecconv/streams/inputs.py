"""Opening a file or a pipe as a Source."""

import io
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from vecconv.core.errors import os_errors
from vecconv.core.folder import Folder
from vecconv.core.notes import Notes
from vecconv.core.options import Location
from vecconv.core.source import Source
from vecconv.streams.compression import decompressed

STANDARD_STREAM = "-"


def input_name(location: Location) -> str:
    return "stdin" if location == STANDARD_STREAM else os.fspath(location)


@contextmanager
def open_source(location: Location, notes: Notes) -> Iterator[Source]:
    """The content at `location`, decompressed if need be."""
    with _open_stored(location, notes) as stored, decompressed(stored) as source:
        yield source


@contextmanager
def _open_stored(location: Location, notes: Notes) -> Iterator[Source]:
    if location == STANDARD_STREAM:
        yield Source(sys.stdin.buffer, notes)
        return
    path = Path(os.path.expanduser(location))
    with ExitStack() as stack:
        with os_errors(notes.name, "read"):
            if path.is_dir():
                names = [entry.name for entry in path.iterdir() if entry.is_file()]
                source = _folder_source(path, names, notes, stack)
            else:
                stream = stack.enter_context(path.open("rb", buffering=0))
                status = os.fstat(stream.fileno())
                source = Source(stream, notes, filename=path.name)
                if stat.S_ISREG(status.st_mode):
                    source.size, source.path = status.st_size, path
        yield source


def _folder_source(location: Location, names: list[str], notes: Notes, stack: ExitStack) -> Source:
    def open_inside(name: str) -> Source:
        inside = os.path.join(location, name)
        return stack.enter_context(open_source(inside, notes.about(input_name(inside))))

    return Source(io.BytesIO(), notes, size=0, folder=Folder(sorted(names), open_inside))


@contextmanager
def seekable(source: Source) -> Iterator[Source]:
    """The source itself, or a stream's bytes in a temporary file."""
    if source.size is not None:
        yield source
        return
    with tempfile.TemporaryFile() as copy:
        with os_errors(source.name, "make a temporary copy (TMPDIR says where)"):
            shutil.copyfileobj(source.open(), copy, 1 << 20)
        yield source.unpacked(copy, source.filename, copy.tell())
