"""Reading a remote file: by ranges where the server allows, else as one stream."""

import io
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import Any, BinaryIO, cast

from vecconv.core.location import Location, LocationKind
from vecconv.core.notes import Notes
from vecconv.core.source import Source
from vecconv.streams.remote import file_system, is_sftp
from vecconv.streams.remote_errors import FileChanged, remote_errors

_LEAST_FETCH, _MOST_AHEAD = 64 << 10, 16 << 20


@contextmanager
def open_download(location: Location, notes: Notes) -> Iterator[Source]:
    url = location.text
    with remote_errors(url, "read"):
        file, stream = _open_web(url) if location.kind is LocationKind.WEB else _open_stored(url)
    with closing(file):
        source = Source(cast(BinaryIO, stream), notes, filename=location.filename, size=stream.size)
        source.url = url
        yield source


def _open_web(url: str) -> tuple[Any, "_Ranges | _Stream"]:
    system, _ = file_system(url)
    from vecconv.streams.web_files import RangedFile, open_web_file

    file = open_web_file(system, url, _LEAST_FETCH)
    if isinstance(file, RangedFile):
        return file, _Ranges(file.fetch, url, file.size)
    return file, _Stream(file, url)


def _open_stored(url: str) -> tuple[Any, "_Ranges | _Stream"]:
    system, path = file_system(url)
    if is_sftp(url):
        return _open_sftp(system, path, url)
    file = system.open(path, "rb", cache_type="none")
    if (size := getattr(file, "size", None)) is None:
        return file, _Stream(file, url)
    return file, _Ranges(partial(_fetch_stored, file), url, size)


def _open_sftp(system: Any, path: str, url: str) -> tuple[Any, "_Ranges"]:
    """On a channel of its own, as threads that share one take each other's replies."""
    with ExitStack() as stack:
        file = stack.enter_context(system.client.open_sftp()).open(path, "rb")
        ranges = _Ranges(partial(_fetch_stored, file), url, file.stat().st_size)
        return stack.pop_all(), ranges


def _fetch_stored(file: Any, start: int, end: int) -> bytes:
    try:
        file.seek(start)
        data: bytes = file.read(end - start)
    except OSError as error:
        # s3fs asks for each range on the condition that the ETag is the same.
        if type(error).__name__ == "FileExpired":
            raise FileChanged("its ETag differs") from None
        raise
    if len(data) != end - start:
        raise EOFError(
            f"the reply ended at byte {start + len(data):,}, not {end:,}; "
            "the connection broke or the file changed"
        )
    return data


class _Ranges(io.RawIOBase):
    """A preview fetches little. The longer reading goes on in order, the more is fetched ahead."""

    def __init__(self, fetch: Callable[[int, int], bytes], url: str, size: int) -> None:
        self._fetch_exactly, self._url, self.size = fetch, url, size
        self._offset = self._run_start = self._run_end = 0
        # Several, as threads ask slightly out of order, and Parquet reads its columns in turn.
        self._fetched: deque[tuple[int, bytes]] = deque(maxlen=64)

    def seek(self, offset: int, whence: int = 0) -> int:
        self._offset = offset
        return offset

    def readinto(self, buffer: Any) -> int:
        offset = self._offset
        if offset >= self.size:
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
        end = min(max(end, start + max(ahead, _LEAST_FETCH)), self.size)
        with remote_errors(self._url, "read"):
            data = self._fetch_exactly(start, end)
        self._run_end = end
        while len(self._fetched) > 1 and sum(len(old) for _, old in self._fetched) > _MOST_AHEAD:
            self._fetched.popleft()
        self._fetched.append((start, data))
        return start, data


class _Stream(io.RawIOBase):
    size = None

    def __init__(self, file: Any, url: str) -> None:
        self._file, self._url = file, url

    def readinto(self, buffer: Any) -> int:
        with remote_errors(self._url, "read"):
            data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)
