"""The arrays in an npz."""

import zipfile
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from vecconv.core.batch import Array
from vecconv.core.errors import show
from vecconv.core.limits import MAX_ROW_BYTES
from vecconv.core.source import Source
from vecconv.formats.npy import NpyHeader, read_header
from vecconv.formats.npz.entries import check_name, entries, open_entry
from vecconv.formats.support.column_arrays import INDEX
from vecconv.formats.support.stored_array import Stored
from vecconv.streams.compression import damage_named, unpacked_source

KEY_TAG, VECTOR_TAG = b"vecconv.key", b"vecconv.vector"
"""As an entry's comment: what an array is that `--key-name` or `--vector-name` has named."""


@dataclass(frozen=True)
class Member:
    info: zipfile.ZipInfo
    header: NpyHeader

    def check_size(self, source: Source) -> None:
        values = np.prod(self.header.shape, dtype=object)
        if self.info.file_size != (size := self.header.size + values * self.header.dtype.itemsize):
            raise source.error(
                f"expected {size:,} bytes for the shape {self.header.shape}, found "
                f"{self.info.file_size:,}; it is damaged",
                f"member {show(self.info.filename)}",
            )

    @contextmanager
    def opened(self, source: Source) -> Iterator[Source]:
        with damage_named(source, "zip"):
            stream = open_entry(source.open(), self.info)
        source.position = self.info.header_offset
        with stream:
            yield unpacked_source(source, stream, self.info.filename)


@dataclass
class Listing:
    arrays: dict[str, Stored] = field(default_factory=dict)
    other_files: list[str] = field(default_factory=list)
    tagged: dict[bytes, str] = field(default_factory=dict)
    index: bytes = b""


def list_members(source: Source) -> Listing:
    found, archive, headers = Listing(), source.open(), _HeaderCache(source)
    describe = cache(lambda header: header.stored)  # so that arrays alike share one description
    with damage_named(source, "zip"):
        for info in entries(source):
            check_name(archive, info)
            if info.filename.endswith("/") or info.filename.startswith("__MACOSX/"):
                continue
            if info.filename == INDEX:
                found.index = open_entry(archive, info).read(MAX_ROW_BYTES)
                continue
            if (name := info.filename.removesuffix(".npy")) == info.filename:
                found.other_files.append(name)
                continue
            if name in found.arrays:
                raise source.error(f"holds more than one array called {show(name)}")
            found.arrays[name] = describe(headers.of(open_entry(archive, info)))
            if info.comment in (KEY_TAG, VECTOR_TAG):
                found.tagged[info.comment] = name
    source.position = 0  # listing the archive read its end, which says nothing of progress
    return found


def member_named(source: Source, name: str) -> Member:
    with damage_named(source, "zip"):
        info = next(info for info in entries(source) if info.filename == f"{name}.npy")
        member = Member(info, _HeaderCache(source).of(open_entry(source.open(), info)))
    source.position = 0
    return member


def fetch_arrays(
    source: Source, names: Sequence[str], attributes: Sequence[str]
) -> Generator[tuple[Array, list[Any]], None, None]:
    """Small arrays, whole. `names` are in the archive's order."""
    archive, headers, infos = source.open(), _HeaderCache(source), entries(source)
    for name in names:
        with damage_named(source, "zip"):
            info = next(info for info in infos if info.filename == f"{name}.npy")
            header = headers.of(open_entry(archive, info))
            Member(info, header).check_size(source)
            content = open_entry(archive, info).read(info.file_size)
            values = np.frombuffer(content, header.dtype, header.shape[-1], header.size)
        yield values, []


class _HeaderCache:
    """Parsing a header takes longer than reading a row, and most are the same as the last."""

    def __init__(self, source: Source) -> None:
        self._notes = source.notes
        self._last: tuple[bytes, NpyHeader] | None = None

    def of(self, entry: zipfile.ZipExtFile) -> NpyHeader:
        inside = Source(entry, self._notes)  # type: ignore[arg-type]
        if self._last is None or inside.peek(len(self._last[0])) != self._last[0]:
            header = read_header(inside, f"array {show(entry.name.removesuffix('.npy'))}")
            self._last = inside.peek(header.size), header
        return self._last[1]
