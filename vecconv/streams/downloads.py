"""Reading a remote file: by ranges where the server allows, else as one stream."""

import io
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, BinaryIO, cast

from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.source import Source
from vecconv.core.urls import is_web, shown
from vecconv.streams.remote import TransferError, file_system, remote_errors

_LEAST_FETCH, _MOST_AHEAD = 64 << 10, 16 << 20


@contextmanager
def open_download(location: Location, notes: Notes) -> Iterator[Source]:
    url = location.text
    system, path = file_system(url)
    with remote_errors(url, "read"):
        file = system.open(path, "rb", cache_type="none")
        size = getattr(file, "size", None)
        by_ranges = size is not None and (not is_web(url) or _serves_ranges(file))
        if size is not None and not by_ranges:
            file.close()
            file = system.open(path, "rb", block_size=0)
    with closing(file):
        stream = _Ranges(file, url, size or 0) if by_ranges else _Stream(file, url, size)
        source = Source(
            cast(BinaryIO, stream),
            notes,
            filename=location.filename,
            size=size if by_ranges else None,
        )
        source.url = url
        yield source


def _serves_ranges(file: Any) -> bool:
    try:
        file.seek(1)
        return len(file.read(1)) == 1
    except ValueError:
        return False


def _cut_short(url: str, reached: int, wanted: int) -> TransferError:
    return TransferError(
        f"{shown(url)}: cannot read: the reply ended at byte {reached:,}, not {wanted:,}; "
        "the connection broke or the file changed"
    )


class _Ranges(io.RawIOBase):
    """A preview fetches little. The longer reading goes on in order, the more is fetched ahead."""

    def __init__(self, file: Any, url: str, size: int) -> None:
        self._file, self._url, self._size = file, url, size
        self._offset = self._run_start = self._run_end = 0
        # Several, as threads ask slightly out of order, and Parquet reads its columns in turn.
        self._fetched: deque[tuple[int, bytes]] = deque(maxlen=64)

    def seek(self, offset: int, whence: int = 0) -> int:
        self._offset = offset
        return offset

    def readinto(self, buffer: Any) -> int:
        offset = self._offset
        if offset >= self._size:
            return 0
        holding = ((at, data) for at, data in self._fetched if at <= offset < at + len(data))
        start, data = next(holding, None) or self._fetch(offset, len(buffer))
        piece = memoryview(data)[offset - start :][: len(buffer)]
        buffer[: len(piece)] = piece
        return len(piece)

    def _fetch(self, start: int, count: int) -> tuple[int, bytes]:
        end = start + count
        ahead = min((self._run_end - self._run_start) // 2, _MOST_AHEAD)
        if 0 <= start - self._run_end <= ahead // 2:
            start = self._run_end
        else:
            self._run_start, ahead = start, 0
        end = min(max(end, start + max(ahead, _LEAST_FETCH)), self._size)
        with remote_errors(self._url, "read"):
            self._file.seek(start)
            data = self._file.read(end - start)
        if len(data) != end - start:
            raise _cut_short(self._url, start + len(data), end)
        self._run_end = end
        while len(self._fetched) > 1 and sum(len(old) for _, old in self._fetched) > _MOST_AHEAD:
            self._fetched.popleft()
        self._fetched.append((start, data))
        return start, data


class _Stream(io.RawIOBase):
    def __init__(self, file: Any, url: str, promised: int | None) -> None:
        self._file, self._url, self._promised, self._done = file, url, promised, 0

    def readinto(self, buffer: Any) -> int:
        with remote_errors(self._url, "read"):
            data = self._file.read(len(buffer))
        self._done += len(data)
        if not data and self._promised is not None and self._done != self._promised:
            raise _cut_short(self._url, self._done, self._promised)
        buffer[: len(data)] = data
        return len(data)
