"""The rows of binary COPY. Everything in them is big-endian.

A row is a field count and then fields, each with its size. A vector is its width, a zero and
its values. A count of -1 ends the file.
"""

import io
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vecconv.cells.bad_rows import skip_or_refuse
from vecconv.core.batch import Array
from vecconv.core.errors import counted, show
from vecconv.core.limits import BATCH_BYTES, MAX_KEY_BYTES, MAX_ROW_BYTES
from vecconv.core.options import ReadOptions
from vecconv.core.source import Source
from vecconv.formats.pgvector.bits import bit_width
from vecconv.formats.pgvector.copy_format import EXPORT_ADVICE
from vecconv.formats.pgvector.layout import CopyLayout
from vecconv.formats.support.scanning import BadRow
from vecconv.streams.text import undecodable

COUNT, SIZE = struct.Struct(">h"), struct.Struct(">i")
VECTOR_HEAD = struct.Struct(">hh")
END = NULL = -1

Fields = list[bytes | None]


class BinaryRow(NamedTuple):
    key: str
    values: bytes
    fields: Fields


class Run(NamedTuple):
    keys: list[str]
    values: Array
    fields: Callable[[int], Fields]
    """Those of a column."""


def _field_places(data: bytes, count: int, most: int) -> tuple[list[int], int]:
    """Where each field starts in the first whole rows that have so many, and where those end."""
    places: list[int] = []
    rows = end = 0
    head, size_at, add, columns = COUNT.pack(count), SIZE.unpack_from, places.append, range(count)
    with suppress(struct.error):
        while rows < most and data.startswith(head, end):
            at = end + 2
            for _ in columns:
                add(at)
                (size,) = size_at(data, at)
                at += 4 + size if size > 0 else 4
            if at > len(data):
                break
            rows, end = rows + 1, at
    return places[: rows * count], end


def read_row(read: Callable[[int], bytes], columns: int | None) -> tuple[Fields, int] | None:
    """A row's fields and its size, or None at the end mark."""
    (count,) = COUNT.unpack(read(2))
    if count == END:
        return None
    if count < 1 or columns not in (None, count):
        wanted = columns or "a key and a vector"
        raise BadRow(f"found {counted(count, 'column')}, but expected {wanted}; {EXPORT_ADVICE}")
    fields: Fields = []
    used = 2 + 4 * count
    for _ in range(count):
        (size,) = SIZE.unpack(read(4))
        if size == NULL:
            fields.append(None)
            continue
        room = MAX_ROW_BYTES - used
        if not 0 <= size <= room:
            raise BadRow(f"expected a field of 0 to {room:,} bytes, found {size:,}")
        if len(field := read(size)) < size:
            raise EOFError
        fields.append(field)
        used += size
    return fields, used


def vector_width(field: bytes) -> int:
    """Of a vector or a halfvec; 0 for any other field."""
    dim, zero = VECTOR_HEAD.unpack(field[:4].ljust(4, b"\xff"))
    return dim if dim > 0 and not zero and len(field) - 4 in (2 * dim, 4 * dim) else 0


class BinaryRows:
    """The good rows. `--width` or else the first one settles the width."""

    def __init__(
        self, source: Source, options: ReadOptions, start: int, layout: CopyLayout
    ) -> None:
        self._source, self._options, self._layout = source, options, layout
        self._takes_runs = options.limit is None and not source.preview
        file: Any = source.open(start)
        self._file = io.BufferedReader(file.detach(), BATCH_BYTES) if self._takes_runs else file
        self._read, self._rows, self._good_rows = self._file.read, 0, 0
        self._encoding = "utf-8" if options.is_utf8 else options.encoding
        self._head = b""
        self.offset = start
        self._size = self.value_bytes = self.width = 0
        """The width counts values or bits, and a bit takes 0 bytes."""

    def __iter__(self) -> Iterator[BinaryRow]:
        layout = self._layout
        while True:
            self._rows += 1
            row, start = self._rows, self.offset
            try:
                if (found := read_row(self._read, len(layout.names))) is None:
                    break
                fields, self.offset = found[0], start + found[1]
                key = "" if layout.key is None else self._key(fields[layout.key])
                good = BinaryRow(key, self._values(fields[layout.vector]), fields)
            except BadRow as bad:
                place = f"row {row} (byte {start})"
                if bad.used is None:
                    raise self._source.error(bad.problem, place) from None
                skip_or_refuse(self._source, self._options, bad.problem, place, [self._good_rows])
            except (EOFError, struct.error):
                problem = "the file ends without COPY's end mark; it is cut short"
                if self._options.ignore_count:
                    return self._source.notes.warn(problem)
                remedy = "--ignore-count reads the whole rows that are there"
                place = f"row {row} (byte {start})"
                raise self._source.error(f"{problem}. {remedy}", place) from None
            else:
                self._good_rows += 1
                yield good
        if self._read(1):
            problem = "there is more after COPY's end mark; if files were joined, read each alone"
            raise self._source.error(problem, f"byte {self.offset + COUNT.size}")

    def run(self, most: int) -> Run | None:
        """The whole rows in the buffer, unless one may be bad. Call it after a good row."""
        layout, count = self._layout, len(self._layout.names)
        data = self._file.peek() if self._takes_runs else b""
        places, end = _field_places(data, count, most)
        if not places:
            return None
        raw, starts = np.frombuffer(data, np.uint8), np.array(places).reshape(-1, count) + 4
        sizes = sliding_window_view(raw, 4)[starts - 4].view(">i4")[..., 0]
        if sizes.min() < NULL or (sizes[:, layout.vector] != 4 + self._size).any():
            return None
        vectors = sliding_window_view(raw, 4 + self._size)[starts[:, layout.vector]]
        if (vectors[:, :4] != np.frombuffer(self._head, np.uint8)).any():
            return None

        def fields(at: int) -> Fields:
            spans = zip(starts[:, at].tolist(), sizes[:, at].tolist(), strict=True)
            return [None if size == NULL else data[start : start + size] for start, size in spans]

        try:
            keys = [] if layout.key is None else list(map(self._key, fields(layout.key)))
        except BadRow:
            return None
        self._file.seek(end, io.SEEK_CUR) if self._file.seekable() else self._read(end)
        self.offset += end
        self._rows += len(starts)
        self._good_rows += len(starts)
        return Run(keys, vectors[:, 4:], fields)

    def _key(self, field: bytes | None) -> str:
        if field is None:
            raise BadRow("the key is NULL", used=0)
        if len(field) > MAX_KEY_BYTES:
            raise BadRow(f"the key {show(field)} is over the limit of {MAX_KEY_BYTES:,} bytes")
        # The file does not name its types, but text cannot hold a NUL and integers nearly all do.
        if b"\0" in field:
            which = "key's" if self._layout.key else "first"
            raise BadRow(f"the {which} column is not text (found {show(field)}); {EXPORT_ADVICE}")
        try:
            return field.decode(self._encoding, self._options.encoding_errors)
        except UnicodeError as error:
            problem = f"the key {show(field)} is {undecodable(error, self._options)}"
            raise BadRow(f"{problem}; if the column is not text, {EXPORT_ADVICE}", 0) from None

    def _values(self, field: bytes | None) -> bytes:
        if field is None:
            raise BadRow("the vector is NULL", used=0)
        head, values = field[:4], field[4:]
        if head != self._head or len(values) != self._size or not self.width:
            is_bits = self._layout.is_bits
            if not (width := bit_width(field) if is_bits else vector_width(field)):
                kind = "a bit string" if is_bits else "a vector or a halfvec"
                problem = f"column {self._layout.vector + 1} is not {kind}"
                raise BadRow(f"{problem} (it starts {field[:8].hex(' ')}); {EXPORT_ADVICE}")
            value_bytes = 0 if is_bits else len(values) // width
            if not self.width and self._options.width not in (None, width):
                wanted = counted(self._options.width or 0, "bit" if is_bits else "value")
                raise BadRow(f"expected {wanted}, found {width:,}", used=0)
            if self.width and is_bits:
                raise BadRow(f"expected {counted(self.width, 'bit')}, found {width:,}", used=0)
            if self.width:
                wanted = f"{counted(self.width, 'value')} of {self.value_bytes} bytes"
                raise BadRow(f"expected {wanted}, found {width:,} of {value_bytes}", used=0)
            self._head, self._size = head, len(values)
            self.width, self.value_bytes = width, value_bytes
        return values
