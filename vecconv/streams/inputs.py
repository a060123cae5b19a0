"""Opening a file, a pipe or a URL as a Source."""

import io
import os
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from vecconv.core.errors import UsageError, os_errors
from vecconv.core.location import Location, LocationKind
from vecconv.core.notes import Notes
from vecconv.core.source import Folder, Source
from vecconv.core.temporary import temporary_file
from vecconv.streams.compression import decompressed
from vecconv.streams.downloads import open_download
from vecconv.streams.storage import is_folder, list_folder


def refuse_stdin_twice(*inputs: Location | None) -> None:
    if sum(given is not None and given.kind is LocationKind.STDIN for given in inputs) > 1:
        raise UsageError("stdin can be only one of the inputs")


@contextmanager
def open_source(location: Location, notes: Notes | None = None) -> Iterator[Source]:
    """The content at `location`, decompressed if need be. `notes` are those of the job."""
    notes = notes.about(location.name) if notes else Notes(location.name)
    with _open_stored(location, notes) as stored, decompressed(stored) as source:
        yield source


@contextmanager
def _open_stored(location: Location, notes: Notes) -> Iterator[Source]:
    if location.kind is LocationKind.STDIN:
        if sys.stdin is None:
            raise notes.error("cannot read: it is closed")
        yield Source(sys.stdin.buffer, notes)
        return
    with ExitStack() as stack:
        if is_folder(location):
            source = _folder_source(location, notes, stack)
        elif location.is_remote:
            source = stack.enter_context(open_download(location, notes))
        else:
            path = location.path
            with os_errors(notes.name, "read"):
                stream = stack.enter_context(path.open("rb", buffering=0))
                status = os.fstat(stream.fileno())
                source = Source(stream, notes, filename=path.name)
                if stat.S_ISREG(status.st_mode):
                    source.size, source.path = status.st_size, path
                    source.watch()
        yield source


def _folder_source(location: Location, notes: Notes, stack: ExitStack) -> Source:
    def open_inside(name: str) -> Source:
        return stack.enter_context(open_source(location.child(name), notes))

    names = [name for name, status in list_folder(location).items() if not status.is_folder]
    return Source(io.BytesIO(), notes, size=0, folder=Folder(sorted(names), open_inside))


@contextmanager
def seekable(source: Source) -> Iterator[Source]:
    """The source itself, or a stream's bytes in a temporary file."""
    if source.size is not None:
        yield source
        return
    with temporary_file() as copy:
        with os_errors(source.name, "make a temporary copy (TMPDIR says where)"):
            shutil.copyfileobj(source.open(), copy, 1 << 20)
        yield source.unpacked(copy, source.filename, copy.tell())
