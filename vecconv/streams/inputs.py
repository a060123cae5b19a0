"""Opening a file, a pipe or a URL as a Source."""

import io
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from vecconv.core.errors import UsageError, os_errors
from vecconv.core.folder import Folder
from vecconv.core.notes import Notes
from vecconv.core.options import Location
from vecconv.core.source import Source
from vecconv.streams.compression import decompressed
from vecconv.streams.downloads import open_download
from vecconv.streams.locations import STANDARD_STREAM, inside, is_url, is_web, names_folder, shown
from vecconv.streams.storage import list_folder, status_of


def input_name(location: Location) -> str:
    return "stdin" if location == STANDARD_STREAM else shown(location)


def refuse_stdin_twice(*inputs: Location | None) -> None:
    if inputs.count(STANDARD_STREAM) > 1:
        raise UsageError("stdin can be only one of the inputs")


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
    with ExitStack() as stack:
        if is_folder(location):
            source = _folder_source(location, notes, stack)
        elif is_url(location):
            source = stack.enter_context(open_download(str(location), notes))
        else:
            path = Path(os.path.expanduser(location))
            with os_errors(notes.name, "read"):
                stream = stack.enter_context(path.open("rb", buffering=0))
                status = os.fstat(stream.fileno())
                source = Source(stream, notes, filename=path.name)
                if stat.S_ISREG(status.st_mode):
                    source.size, source.path = status.st_size, path
        yield source


def is_folder(location: Location) -> bool:
    if is_web(location):
        return names_folder(location)
    status = status_of(location)
    return status is not None and status.is_folder


def _folder_source(location: Location, notes: Notes, stack: ExitStack) -> Source:
    def open_inside(name: str) -> Source:
        file = inside(location, name)
        return stack.enter_context(open_source(file, notes.about(input_name(file))))

    names = [name for name, status in list_folder(location).items() if not status.is_folder]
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
