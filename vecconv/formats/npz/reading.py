"""Reading an npz. Values that are stored as they are needed go straight from the file."""

import struct
import zipfile
import zlib
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from vecconv.core.batch import Batch, Schema
from vecconv.core.errors import show
from vecconv.core.limits import BATCH_BYTES
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.npy import Header, read_header
from vecconv.formats.support.dense.batches import checked_reading, dense_batches
from vecconv.formats.support.dense.layout import Dense, is_believable
from vecconv.formats.support.dense.rows import as_bytes
from vecconv.formats.support.named_arrays import (
    choose_key_array,
    choose_matrix,
    key_texts,
    warn_of_unread,
    with_keys,
)
from vecconv.streams.compression import damage_named, zip_member

# The lengths of the name and the extra field, which end the fixed part of a member's own header.
_LOCAL_HEADER = struct.Struct("<26xHH")


@dataclass(frozen=True)
class _Member:
    info: zipfile.ZipInfo
    header: Header


def read_npz(source: Source, options: ReadOptions) -> Reading:
    members, names = _list(source)
    if {"format", "shape", "data"} <= members.keys() and members["format"].header.shape == ():
        raise source.error("this is a SciPy sparse matrix; save its toarray() instead")
    arrays = {name: member.header.stored for name, member in members.items()}
    name = choose_matrix(source, options.vector, arrays, "array")
    layout = members[name].header.layout(source, f"the array {show(name)}")
    _check_size(source, members[name], layout.end)
    reading = _values(source, members[name], layout, options)
    key_name = choose_key_array(source, options.key, arrays, name, "array")
    warn_of_unread(source, options, names, (name, key_name))
    reading = reading.with_batches(reading.batches, vector_name=name)
    if key_name is None:
        return reading
    keys = members[key_name]
    _check_size(source, keys, keys.header.size + layout.rows * keys.header.dtype.itemsize)
    return with_keys(reading, key_name, arrays[key_name], lambda: _keys(source, keys, options))


def _list(source: Source) -> tuple[dict[str, _Member], list[str]]:
    """The arrays by name, and the names of all the files."""
    members, names = {}, []
    with damage_named(source, "zip"), zipfile.ZipFile(source.open()) as archive:
        for info in archive.infolist():
            if info.is_dir() or info.filename.startswith("__MACOSX/"):
                continue
            names.append(name := info.filename.removesuffix(".npy"))
            if name == info.filename:
                continue
            if name in members:
                raise source.error(f"holds more than one array called {show(name)}")
            with archive.open(info) as stream:
                inside = Source(stream, source.notes)  # type: ignore[arg-type]
                members[name] = _Member(info, read_header(inside, f"array {show(name)}"))
    source.position = 0  # listing the archive read its end, which says nothing of progress
    return members, names


def _check_size(source: Source, member: _Member, expected: int) -> None:
    if member.info.file_size != expected:
        raise source.error(
            f"expected {expected:,} bytes for the shape {member.header.shape}, found "
            f"{member.info.file_size:,}; it is damaged",
            f"member {show(member.info.filename)}",
        )


def _values(source: Source, member: _Member, layout: Dense, options: ReadOptions) -> Reading:
    info = member.info
    unpacked = _unpacked(source, info, layout, options)
    if info.compress_type != zipfile.ZIP_STORED:
        certain = is_believable(layout.end, source)
        return Reading(Schema(layout.dim, layout.dtype, False, layout.rows, certain), unpacked)
    lengths = _LOCAL_HEADER.unpack(source.read(info.header_offset, _LOCAL_HEADER.size))
    start = info.header_offset + _LOCAL_HEADER.size + sum(lengths)
    in_place = replace(layout, offset=start + layout.offset)
    if in_place.end > (source.size or 0):
        problem = f"expected it to end at byte {in_place.end:,}, past the end of the file"
        raise source.error(f"{problem}; it is damaged", f"member {show(info.filename)}")
    reading = checked_reading(source, in_place, options)
    if layout.by_columns or not layout.stored.isnative:
        # The checksum is of the bytes in the file's order, so zipfile has to see them.
        return replace(reading, batches=unpacked)
    head = source.read(start, layout.offset)
    return replace(reading, batches=_verified(source, info, head, reading.batches))


def _unpacked(
    source: Source, info: zipfile.ZipInfo, layout: Dense, options: ReadOptions
) -> Iterator[Batch]:
    with zip_member(source, info.filename) as inside:
        inside.allocate = source.allocate
        yield from dense_batches(inside, layout, replace(options, ignore_count=False))


def _verified(
    source: Source, info: zipfile.ZipInfo, head: bytes, batches: Iterable[Batch]
) -> Iterator[Batch]:
    checksum, size = zlib.crc32(head), len(head)
    for batch in batches:
        checksum = zlib.crc32(as_bytes(batch.vectors), checksum)
        size += batch.vectors.nbytes
        if size == info.file_size and checksum != info.CRC:
            raise source.error(
                f"expected the CRC-32 {info.CRC:08x}, found {checksum:08x}; it is damaged",
                f"member {show(info.filename)}",
            )
        yield batch


def _keys(source: Source, member: _Member, options: ReadOptions) -> Generator[str, None, None]:
    header, progress = member.header, source.position
    step = max(1, BATCH_BYTES // (header.dtype.itemsize + 64))
    with zip_member(source, member.info.filename) as inside:
        for start in range(0, header.shape[0], step):
            items = np.empty(min(step, header.shape[0] - start), header.dtype)
            offset = header.size + start * items.itemsize
            if inside.read_into(offset, as_bytes(items)) < items.nbytes:
                raise source.error("it is cut short", f"member {show(member.info.filename)}")
            source.position = progress  # which is that of the values
            yield from key_texts(source, items, start, options)
            progress = source.position
