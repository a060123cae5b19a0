"""The entries of a zip, one at a time. `ZipFile` keeps them all, and an npz may have a million."""

import struct
import zipfile
from collections.abc import Iterator
from typing import IO

from vecconv.core.source import Source

_END = struct.Struct("<4s8xII2x")  # the directory's size and offset
_LOCATOR_64 = struct.Struct("<4s4xQ4x")
_END_64 = struct.Struct("<4s36xQQ")
_ENTRY = struct.Struct("<4s4xHH4xIIIHHH8xI")
_LOCAL_HEADER = struct.Struct("<4s22xHH")  # the lengths of the name and the extra field
_FIELD = struct.Struct("<HH")
_ENCRYPTED, _UTF8, _IN_ZIP64_FIELD = 1, 1 << 11, 0xFFFFFFFF


def entries(source: Source) -> Iterator[zipfile.ZipInfo]:
    """Damage raises whatever it raises, so call this under `damage_named`."""
    size, start = _directory(source)
    directory = source.open(start)
    while directory.tell() < start + size:
        magic, flags, method, checksum, packed, unpacked, *lengths, offset = _ENTRY.unpack(
            directory.read(_ENTRY.size)
        )
        _expect(magic, b"PK\1\2")
        name, extra, comment = map(directory.read, lengths)
        info = zipfile.ZipInfo(name.decode("utf-8" if flags & _UTF8 else "cp437"))
        info.flag_bits, info.compress_type, info.CRC, info.comment = (
            flags,
            method,
            checksum,
            comment,
        )
        info.file_size, info.compress_size, info.header_offset = _widened(
            (unpacked, packed, offset), extra
        )
        yield info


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


def _directory(source: Source) -> tuple[int, int]:
    """Its size and its offset."""
    start = max(0, (source.size or 0) - _END.size - _LOCATOR_64.size - 0xFFFF)  # a comment's most
    tail = source.read(start, (source.size or 0) - start)
    if (end := tail.rfind(b"PK\5\6", 0, len(tail) - _END.size + 4)) < 0:
        raise zipfile.BadZipFile("its directory is missing")
    _, size, offset = _END.unpack_from(tail, end)
    directory_end = start + end
    if end >= _LOCATOR_64.size and tail.startswith(b"PK\6\7", end - _LOCATOR_64.size):
        directory_end = _LOCATOR_64.unpack_from(tail, end - _LOCATOR_64.size)[1]
        magic, size, offset = _END_64.unpack(source.read(directory_end, _END_64.size))
        _expect(magic, b"PK\6\6")
    if offset + size != directory_end:
        raise zipfile.BadZipFile("its directory is not where it should be")
    return size, offset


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
