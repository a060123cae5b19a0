"""A source's bytes for pyarrow, mapped, so that a record batch of any size takes little memory."""

import mmap
import os
import weakref

import numpy as np

from vecconv.core.batch import Array
from vecconv.core.errors import os_errors
from vecconv.core.source import Source
from vecconv.core.temporary import temporary_file

_LONGEST_IN_MEMORY = 32 << 20
_PIECE = 1 << 20


class MappedBytes:
    def __init__(self, source: Source) -> None:
        self._source, self.size = source, source.size or 0
        self._maps: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()
        self._whole = None
        if source.path is not None:
            with os_errors(source.name, "read"):
                self._whole = source.map()
            self._maps.add(self._whole)

    def read(self, offset: int, count: int) -> bytes | memoryview:
        count = max(0, min(count, self.size - offset))
        if self._whole is not None:
            return memoryview(self._whole)[offset : offset + count]
        if count <= _LONGEST_IN_MEMORY:
            return self._source.read(offset, count) if count else b""
        with (
            os_errors(self._source.name, "make a temporary copy (TMPDIR says where)"),
            temporary_file() as copy,
        ):
            for at in range(offset, offset + count, _PIECE):
                copy.write(self._source.read(at, min(_PIECE, offset + count - at)))
            copy.flush()
            self._maps.add(part := mmap.mmap(copy.fileno(), 0, access=mmap.ACCESS_READ))
        return memoryview(part)

    def copy_into(self, place: Array, values: Array) -> None:
        """Those that lie in the file are read from it, which is quicker than touching the map."""
        whole = np.frombuffer(self._whole or b"", np.uint8)
        offset = values.ctypes.data - whole.ctypes.data
        if 0 <= offset <= len(whole) - values.nbytes and values.flags.c_contiguous:
            room = place.reshape(-1).view(np.uint8).data
            if self._source.read_into(offset, room) == values.nbytes:
                return
        place[:] = values

    def release(self) -> None:
        """Gives back the pages that were touched. They are fetched again if they are needed."""
        for mapped in self._maps if hasattr(mmap, "MADV_DONTNEED") else ():
            mapped.madvise(mmap.MADV_DONTNEED)


class PatchedFile:
    """A file object that has `patch` in place of the bytes from `start` on."""

    closed = False

    def __init__(self, data: MappedBytes, start: int, patch: bytes) -> None:
        self._data, self._start, self._patch, self._at = data, start, patch, 0

    def tell(self) -> int:
        return self._at

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = max(0, offset + (0, self._at, self._data.size)[whence])
        return self._at

    def read(self, count: int) -> bytes | memoryview:
        data, at = self._data.read(self._at, count), self._at
        self._at += len(data)
        first, end = max(at, self._start), min(self._at, self._start + len(self._patch))
        if first >= end:
            return data
        patched = self._patch[first - self._start : end - self._start]
        return b"".join((data[: first - at], patched, data[end - at :]))

    def close(self) -> None:
        self.closed = True
