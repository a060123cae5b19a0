"""The entries of a zip, one at a time. `ZipFile` keeps them all, and an npz may have a million."""

import struct
import zipfile
from collections.abc import Iterator
from typing import IO

from vecconv.core.errors import show
from vecconv.core.source import Source

_END = struct.Struct("<4s6xHII2x")  # the directory's count of entries, size and offset
_LOCATOR_64 = struct.Struct("<4s4xQ4x")
_END_64 = struct.Struct("<4s28xQQQ")
_ENTRY = struct.Struct("<4s4xHH4xIIIHHH8xI")
_LOCAL_HEADER = struct.Struct("<4s22xHH")  # the lengths of the name and the extra field
_FIELD = struct.Struct("<HH")
_ENCRYPTED, _UTF8, _IN_ZIP64_FIELD = 1, 1 << 11, 0xFFFFFFFF


def entries(source: Source) -> Iterator[zipfile.ZipInfo]:
    """Damage raises whatever it raises, so call this under `damage_named`."""
    promised, size, start = _directory(source)
    directory, found = source.open(start), 0
    while directory.tell() < start + size:
        magic, flags, method, checksum, packed, unpacked, *lengths, offset = _ENTRY.unpack(
            directory.read(_ENTRY.size)
        )
        _expect(magic, b"PK\1\2")
        name, extra, comment = map(directory.read, lengths)
        info = zipfile.ZipInfo(name.decode("utf-8" if flags & _UTF8 else "cp437"))
        info.flag_bits = flags
        info.compress_type = method
        info.CRC = checksum
        info.comment = comment
        info.file_size, info.compress_size, info.header_offset = _widened(
            (unpacked, packed, offset), extra
        )
        found += 1
        yield info
    # A damaged length makes an entry swallow those after it. Old writers let the count wrap around.
    if (found - promised) % 0x10000 and not promised == 0xFFFF < found:
        raise zipfile.BadZipFile(f"its directory promises {promised:,} files, but lists {found:,}")
    if directory.tell() != start + size:
        raise zipfile.BadZipFile("the last entry of its directory runs past the end")


def check_name(archive: IO[bytes], info: zipfile.ZipInfo) -> None:
    """A name has no checksum, but it is stored twice."""
    archive.seek(info.header_offset)
    magic, length, _ = _LOCAL_HEADER.unpack(archive.read(_LOCAL_HEADER.size))
    _expect(magic, b"PK\3\4")
    listed = info.orig_filename.encode("utf-8" if info.flag_bits & _UTF8 else "cp437")
    if (own := archive.read(length)) != listed:
        raise zipfile.BadZipFile(f"its directory lists {show(own)} as {show(listed)}")


def data_offset(archive: IO[bytes], info: zipfile.ZipInfo) -> int:
    archive.seek(info.header_offset)
    magic, *lengths = _LOCAL_HEADER.unpack(archive.read(_LOCAL_HEADER.size))
    _expect(magic, b"PK\3\4")
    return int(info.header_offset + _LOCAL_HEADER.size + sum(lengths))


def open_entry(archive: IO[bytes], info: zipfile.ZipInfo) -> zipfile.ZipExtFile:
    """Its bytes, unpacked and checked. `archive` must not be moved while they are read."""
    if info.flag_bits & _ENCRYPTED:
        raise zipfile.BadZipFile(f"{info.filename!r} is encrypted")
    archive.seek(data_offset(archive, info))
    return zipfile.ZipExtFile(archive, "r", info)


def _directory(source: Source) -> tuple[int, int, int]:
    """Its count of entries, its size and its offset."""
    start = max(0, (source.size or 0) - _END.size - _LOCATOR_64.size - 0xFFFF)  # a comment's most
    tail = source.read(start, (source.size or 0) - start)
    if (end := tail.rfind(b"PK\5\6", 0, len(tail) - _END.size + 4)) < 0:
        raise zipfile.BadZipFile("its directory is missing")
    _, count, size, offset = _END.unpack_from(tail, end)
    directory_end = start + end
    if end >= _LOCATOR_64.size and tail.startswith(b"PK\6\7", end - _LOCATOR_64.size):
        directory_end = _LOCATOR_64.unpack_from(tail, end - _LOCATOR_64.size)[1]
        magic, count, size, offset = _END_64.unpack(source.read(directory_end, _END_64.size))
        _expect(magic, b"PK\6\6")
    if offset + size != directory_end:
        raise zipfile.BadZipFile("its directory is not where it should be")
    return count, size, offset


def _widened(numbers: tuple[int, ...], extra: bytes) -> list[int]:
    """Those too large for 32 bits are in the zip64 field, in the same order."""
    at = 0
    while _IN_ZIP64_FIELD in numbers and (field := _FIELD.unpack_from(extra, at))[0] != 1:
        at += _FIELD.size + field[1]
    count = numbers.count(_IN_ZIP64_FIELD)
    wide = list(struct.unpack_from(f"<{count}Q", extra, at + _FIELD.size)) if count else []
    return [wide.pop(0) if number == _IN_ZIP64_FIELD else number for number in numbers]


def _expect(found: bytes, magic: bytes) -> None:
    if found != magic:
        raise zipfile.BadZipFile(f"expected {magic!r}, found {found!r}")
