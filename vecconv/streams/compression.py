"""Compression and zip archives, as a layer that formats know nothing of."""

import io
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any, BinaryIO, cast

from vecconv.core.errors import VecconvError, listed, show
from vecconv.core.source import Source

_BZ2_BLOCKS = (b"1AY&SY", b"\x17rE8P\x90")
_MAGIC = {
    "gz": (b"\x1f\x8b\x08",),
    "bz2": tuple(b"BZh%d%b" % (level, block) for level in range(1, 10) for block in _BZ2_BLOCKS),
    "xz": (b"\xfd7zXZ\0",),
    "zst": (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18\x04\0\0\0"),  # pzstd's skippable frame
}
CODECS = tuple(_MAGIC)
_TAR = re.compile(rb"(?s).{257}ustar(\x0000|  \0)")


def split_compression(filename: str) -> tuple[str, str | None]:
    """`a.vec.gz` gives `a.vec` and `gz`."""
    stem, _, suffix = filename.rpartition(".")
    return (stem, suffix.lower()) if stem and suffix.lower() in _MAGIC else (filename, None)


def through_codec(stream: BinaryIO, codec: str, mode: str) -> BinaryIO:
    """Closing the result leaves `stream` open."""
    if (codec, mode) == ("zst", "wb"):
        return _zstd_with_checksum(stream)
    from xopen import xopen

    # No threads and no helper processes: both would outlive a failed run.
    return cast(BinaryIO, cast(Any, xopen)(stream, mode, format=codec, threads=0))


def _zstd_with_checksum(stream: BinaryIO) -> BinaryIO:
    """xopen writes none, and has no option for it."""
    zstd = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
    options = {zstd.CompressionParameter.checksum_flag: 1}
    return cast(BinaryIO, zstd.ZstdFile(stream, "wb", options=options))


@contextmanager
def decompressed(source: Source) -> Iterator[Source]:
    """The content of a compressed source; any other source as it is."""
    head = source.peek(16)
    codec = next((codec for codec, magic in _MAGIC.items() if head.startswith(magic)), None)
    filename, named = split_compression(source.filename)
    if codec is None or (codec == "gz" != named and not _inflates(source.peek(1024))):
        yield source
        return
    with through_codec(source.open(), codec, "rb") as stream:
        yield source.unpacked(cast(BinaryIO, _Unpacking(stream, source, codec)), filename)


def _inflates(head: bytes) -> bool:
    """A binary table of 559,903 rows starts with gzip's magic number too."""
    try:
        zlib.decompressobj(wbits=31).decompress(head, 4096)
    except zlib.error:
        return False
    return True


def is_zip(source: Source) -> bool:
    return source.peek(4) in (b"PK\3\4", b"PK\5\6")


def is_tar(source: Source) -> bool:
    return _TAR.match(source.peek(512)) is not None


def choose_member(source: Source, names: list[str], member: str | None, kind: str) -> str:
    """The archive's file that `member` names, with or without its folders, or its only one."""
    names = [
        name
        for name in names
        if not name.endswith(("/", ".DS_Store")) and not name.startswith("__MACOSX/")
    ]
    chosen = [name for name in names if member in (None, name, name.rpartition("/")[2])]
    chosen = [member] if member in names else chosen
    if len(chosen) != 1:
        held = listed(names, 20) if names else "no files"
        asked = f"has no single member {show(member)}; it holds" if member else "holds"
        raise source.error(f"the {kind} {asked} {held}; choose one with --member")
    return chosen[0]


@contextmanager
def zip_member(source: Source, member: str | None) -> Iterator[Source]:
    """The named file of a zip that has a size, or its only one."""
    import zipfile

    with damage_named(source, "zip"):
        archive = zipfile.ZipFile(source.open())
    names = archive.namelist()
    chosen = choose_member(source, names, member, "zip")
    with damage_named(source, "zip"):
        stream = archive.open(chosen)
    # Listing the archive read its end, which says nothing of progress.
    source.position = archive.getinfo(chosen).header_offset
    with stream:
        yield unpacked_source(source, stream, chosen.rpartition("/")[2])


def unpacked_source(source: Source, member: Any, filename: str) -> Source:
    """An open member of a zip as a source, whose damage is named."""
    return source.unpacked(cast(BinaryIO, _Unpacking(member, source, "zip")), filename)


class _Unpacking(io.RawIOBase):
    def __init__(self, stream: Any, source: Source, kind: str) -> None:
        self._stream, self._source, self._kind = stream, source, kind

    def readinto(self, buffer: Any) -> int:
        with damage_named(self._source, self._kind):
            return int(self._stream.readinto(buffer))


@contextmanager
def damage_named(source: Source, kind: str) -> Iterator[None]:
    try:
        yield
    except (VecconvError, MemoryError):
        raise
    except EOFError:
        raise source.error(f"the {kind} data ends early; the file is cut short") from None
    except Exception as error:  # each codec has error classes of its own
        raise source.error(
            f"cannot unpack the {kind} data, which is damaged or cut: {error}"
        ) from None
