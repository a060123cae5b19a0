"""The bytes that a reader is given."""

import io
import mmap
import os
import threading
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from vecconv.core.batch import Array, DType, Schema
from vecconv.core.errors import VecconvError
from vecconv.core.notes import Notes

Allocator = Callable[[tuple[int, int], DType], Array]
_PREVIEW_ROWS = 32
_LONGEST_READ = 1 << 30  # macOS refuses 2 GiB or more, where Linux reads a part


@dataclass(frozen=True)
class Folder:
    """A folder that is one table, such as a model with its vocabulary."""

    names: list[str]
    """The files directly in it."""
    open: Callable[[str], "Source"]
    """Open one of them. It is closed with the folder."""


class Source:
    """An open input: a file with a size and random access, or a stream that is read once."""

    def __init__(
        self,
        stream: BinaryIO,
        notes: Notes,
        *,
        filename: str = "",
        size: int | None = None,
        path: Path | None = None,
        folder: Folder | None = None,
    ) -> None:
        self.notes = notes
        self.filename = filename
        """The last part of the name, which breaks ties between formats."""
        self.size = size
        """None for a stream."""
        self.path = path
        """Set if these very bytes are a local file."""
        self.url: str | None = None
        """Set if they are a remote one. It may hold credentials, so messages use `name`."""
        self.folder = folder
        """Set, with no bytes to read, if the input is a folder."""
        self.allocate: Allocator = np.empty
        """Memory for the next batch. Asked in row order, `load` hands out its final matrix."""
        self.format_was_named = False
        """The user chose the reader, which settles what the content leaves in doubt."""
        self.preview = False
        """Only the first rows are wanted, and each byte costs: read in small pieces."""
        self.wants_columns = True
        """If not set when the first batch is asked for, batches may lack the schema's columns."""
        self.described_as: Schema | None = None
        """The fields that its description lists, for a format that does not name them."""
        self.wanted_keys: Sequence[str] = ()
        """If there are any, a database may leave out the rows that have other keys."""
        self.is_narrowed = False
        """It says that it does. A key that it then does not give is not there."""
        self.may_widen = False
        """A database has its vectors as text, and any row may turn out to need float64."""
        self.wants_count = False
        """Even if counting the rows takes long."""
        self.wants_checksums = False
        """A view is to verify what it reads, which costs more than the read."""
        self.written_as: Schema | None = None
        """Set by `--verify`, for a file that does not state the names or types of its columns."""
        self.assumed_dim: int | None = None
        """Set ahead of a write, for a collection that is empty and states no width."""
        self.wants_only_schema = False
        """No batch will be asked for, and the count of rows is of no use."""
        self.skipped: list[int] = []
        """For each row skipped, the number of good rows before. Add to it ahead of those after."""
        self.position = 0
        """How far reading has come."""
        self.progress: float | None = None
        """The share that is done, from a reader whose `position` does not show it."""
        self.text_samples: dict[str, tuple[bytes, bool]] = {}
        """By encoding: what several formats would each work out from `peek`."""
        self._stored: Source | None = None
        self._as_opened: tuple[int, ...] | None = None
        self._stream = stream
        self._head = b""
        self._lock = threading.Lock()

    @classmethod
    def of_bytes(cls, data: bytes, notes: Notes) -> "Source":
        source = cls(io.BytesIO(data), notes, size=len(data))
        source._head = data
        return source

    @property
    def name(self) -> str:
        return self.notes.name

    @property
    def stored(self) -> "Source":
        """The source that this one was unpacked from, or itself; progress is measured there."""
        return self._stored or self

    @property
    def bytes_done(self) -> int:
        """Of the stored file."""
        stored = self.stored
        if self.progress is None or stored.size is None:
            return stored.position
        return round(self.progress * stored.size)

    @property
    def is_loading(self) -> bool:
        """Whether the rows go unchanged into one table in memory, so that all will be kept."""
        return self.allocate is not np.empty

    def place_in_table(self, rows: int, dim: int, dtype: DType) -> Array | None:
        """The next rows of the matrix that is being loaded, if it has that room and that type."""
        # Asked for no rows first, as anywhere else so many may not fit in memory.
        if self.allocate((0, dim), dtype).base is None:
            return None
        block = self.allocate((rows, dim), dtype)
        return None if block.base is None else block

    def batch_rows(self, schema: Schema) -> int:
        """How many rows to read at a time."""
        return min(schema.batch_rows, _PREVIEW_ROWS) if self.preview else schema.batch_rows

    def error(self, problem: str, place: str | None = None) -> VecconvError:
        return self.notes.error(problem, place)

    def peek(self, count: int) -> bytes:
        """The first `count` bytes, or all if there are fewer. For a stream, ask before `open`."""
        wanted = count if self.size is None else min(count, self.size)
        if wanted > len(self._head):
            # This makes no copy of what may be a long row, and reads nothing ahead.
            self._head = io.BufferedReader(_Cursor(self, 0), 1).read(wanted)
        return self._head[:count]

    def forget_peeked(self) -> None:
        """Frees what `peek` has kept. A stream can then no longer go back."""
        self._head = b""
        self.text_samples.clear()

    def read(self, offset: int, count: int) -> bytes:
        """Up to `count` bytes. Check a count that came from the file before asking for it."""
        if 0 <= offset < offset + count <= len(self._head):
            self.position = max(self.position, offset + count)
            return self._head[offset : offset + count]
        buffer = np.empty(count, np.uint8).data
        return bytes(buffer[: self.read_into(offset, buffer)])

    def read_into(self, offset: int, buffer: memoryview) -> int:
        """Fill `buffer`, unless the data ends first, and return the count.

        A file allows any offset, from any thread. A stream can go back only into what was peeked.
        """
        head = memoryview(self._head)[offset : offset + len(buffer)]
        filled = len(head)
        buffer[:filled] = head
        while filled < len(buffer) and (count := self._read_some(offset + filled, buffer[filled:])):
            filled += count
        self.check_unchanged()
        if filled:
            self.position = max(self.position, offset + filled)
        return filled

    def open(self, offset: int = 0) -> BinaryIO:
        """A file object at `offset`, for a library to read. It can seek if `size` is known."""
        return io.BufferedReader(_Cursor(self, offset), 1 << 16)

    def map(self) -> mmap.mmap:
        """The whole file, read-only, if `path` is set. The map outlives the source."""
        return mmap.mmap(self._stream.fileno(), self.size or 0, access=mmap.ACCESS_READ)

    def detached(self) -> "Source":
        """The same local file, open for as long as the result is referred to."""
        stream = open(os.dup(self._stream.fileno()), "rb", buffering=0)  # noqa: SIM115
        source = Source(stream, self.notes, filename=self.filename, size=self.size, path=self.path)
        weakref.finalize(source, stream.close)
        return source

    def identity(self) -> tuple[int, ...]:
        """Changes when the local file is replaced or written to."""
        status = os.fstat(self._stream.fileno())
        return status.st_ino, status.st_size, status.st_mtime_ns

    def watch(self) -> None:
        """From now on, a change to the local file's content is an error."""
        self._as_opened = self.identity()

    def check_unchanged(self) -> None:
        if self._as_opened is not None and self._as_opened != self.identity():
            raise self.error(
                "the file changed while it was being read; try again once it is finished"
            )

    def unpacked(self, stream: BinaryIO, filename: str, size: int | None = None) -> "Source":
        """A source for other bytes that come out of this one."""
        source = Source(stream, self.notes, filename=filename, size=size)
        source._stored, source.format_was_named = self.stored, self.format_was_named
        source.written_as = self.written_as
        return source

    def _read_some(self, offset: int, buffer: memoryview) -> int:
        stream: Any = self._stream
        try:
            if self.path is not None and hasattr(os, "preadv"):
                return os.preadv(stream.fileno(), [buffer[:_LONGEST_READ]], offset)
            with self._lock:
                if self.size is not None:
                    stream.seek(offset)
                    return int(stream.readinto(buffer))
                return self._read_stream(offset, buffer)
        except OSError as error:
            raise self.error(f"cannot read: {error.strerror or error}") from error

    def _read_stream(self, offset: int, buffer: memoryview) -> int:
        # One system call at a time: a buffered stream's own loop would sit on a Ctrl-C.
        stream: Any = self._stream
        read_once = getattr(stream, "readinto1", stream.readinto)
        if offset < self.position:
            raise self.error("a stream cannot be read twice")
        while self.position < offset:
            if not (skipped := read_once(buffer[: offset - self.position])):
                return 0
            self.position += skipped
        count = int(read_once(buffer))
        self.position += count
        return count


class _Cursor(io.RawIOBase):
    def __init__(self, source: Source, offset: int) -> None:
        self._source = source
        self._offset = offset

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._source.size is not None

    def tell(self) -> int:
        return self._offset

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._offset = offset + (0, self._offset, self._source.size or 0)[whence]
        return self._offset

    def readinto(self, buffer: Any) -> int:
        count = self._source.read_into(self._offset, memoryview(buffer).cast("B"))
        self._offset += count
        return count
