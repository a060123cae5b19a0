"""Tar archives. A file is read where it lies in the archive, and is never extracted."""

import io
import posixpath
import tarfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, BinaryIO, cast

from vecconv.core.errors import show
from vecconv.core.source import Source
from vecconv.streams.compression import choose_member, damage_named, decompressed
from vecconv.streams.inputs import seekable

_PIECE_BYTES = 1 << 20


@contextmanager
def tar_member(source: Source, member: str | None) -> Iterator[Source]:
    """The named file of a tar, or its only one.

    A tar has no index, so all of it is gone through first. A compressed file is then unpacked a
    second time, and a pipe is read from a temporary copy.
    """
    with ExitStack() as stack:
        if source.stored.size is None:
            source = stack.enter_context(seekable(source))
        files = _list_files(source)
        name = choose_member(source, list(files), member and posixpath.normpath(member), "tar")
        if (info := files[name]).issparse():
            raise source.error(f"{show(name, 200)} is stored as a sparse file; unpack it first")
        if source.stored.size is not None:
            source.stored.position = 0  # listing read its end, which says nothing of progress
        if source.size is None:
            source = stack.enter_context(decompressed(source.stored))
        window = cast(BinaryIO, _Window(source, info.offset_data, info.size))
        size = None if source.size is None else info.size
        yield source.unpacked(window, posixpath.basename(name), size)


def _list_files(source: Source) -> dict[str, tarfile.TarInfo]:
    """The regular files by name. Of two with one name, the later replaces the earlier."""
    headers = _Headers(source, 0, 1 << 62)
    with damage_named(source, "tar"), tarfile.TarFile(fileobj=cast(BinaryIO, headers)) as archive:
        files = {posixpath.normpath(info.name): info for info in archive if info.isreg()}
    # tarfile takes a missing or damaged header for the end, without a word.
    is_whole = headers.last_read == bytes(tarfile.BLOCKSIZE)
    while is_whole and (padding := headers.read(_PIECE_BYTES)):
        is_whole = not padding.strip(b"\0") and len(padding) % tarfile.BLOCKSIZE == 0
    if not is_whole:
        problem = "the tar archive does not end as one should; it is damaged or cut short"
        raise source.error(problem, f"byte {archive.offset}")
    # macOS adds a `._NAME` for each file's attributes.
    return {n: info for n, info in files.items() if not posixpath.basename(n).startswith("._")}


class _Window(io.RawIOBase):
    """A stretch of a source. In a stream, it can only move forwards."""

    def __init__(self, source: Source, start: int, size: int) -> None:
        self._source, self._start, self._size, self._offset = source, start, size, 0

    def tell(self) -> int:
        return self._offset

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._offset = offset + (0, self._offset, self._size)[whence]
        return self._offset

    def readinto(self, buffer: Any) -> int:
        source, at = self._source, self._start + self._offset
        # A stream would skip in pieces of the size asked for, which may be one byte.
        while source.size is None and source.position < at:
            if not source.read(source.position, min(at - source.position, _PIECE_BYTES)):
                return 0
        wanted = memoryview(buffer).cast("B")[: max(0, self._size - self._offset)]
        count = source.read_into(at, wanted)
        self._offset += count
        return count


class _Headers(_Window):
    last_read = b""

    def read(self, size: int = -1) -> bytes:
        if not 0 <= size <= _PIECE_BYTES:
            raise self._source.error(f"the tar archive is damaged: a header claims {size:,} bytes")
        self.last_read = super().read(size) or b""
        return self.last_read
