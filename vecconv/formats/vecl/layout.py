"""The header and the table of sections: where everything in a file lies."""

import struct
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_digest

from vecconv.core.batch import DType
from vecconv.core.errors import VecconvError, counted, show
from vecconv.core.limits import MAX_DIM
from vecconv.core.notes import Notes
from vecconv.core.source import Source
from vecconv.numeric.dtypes import FLOATS, INTEGERS, dtype_named

PUBLISHED = struct.Struct("<4s6I")  # magic, version, rows, dim, header size, index, data
RESERVED = struct.Struct("<8sIQI")  # marker, revision, section table, sections
ENTRY = struct.Struct("<4sIQQ")  # type, flags, offset, size
HEADER_BYTES, INDEX_OFFSET, ALIGNMENT = 60, 64, 64
MARKER, VERSION, REVISION = b"vecconv\0", 1, 1
REQUIRED = 1
BLOCK_BYTES = 128 << 10

TYPE, SCALES, METADATA, COLUMNS, SUMS = b"TYPE", b"SCAL", b"META", b"COLS", b"SUMS"
KEY_ENDS, KEY_TEXT, KEY_INDEX, INTEGER_KEYS = b"KEND", b"KEYS", b"KIDX", b"KINT"
_KNOWN = (TYPE, SCALES, METADATA, COLUMNS, SUMS, KEY_ENDS, KEY_TEXT, KEY_INDEX, INTEGER_KEYS)
_MOST_SECTIONS = 1024
MAX_METADATA_BYTES = 100_000_000


class Section(NamedTuple):
    offset: int
    size: int


@dataclass(frozen=True)
class VeclLayout:
    rows: int
    dim: int
    index: int
    data: int
    dtype: DType = field(default=np.dtype(np.float32))
    sections: dict[bytes, Section] = field(default_factory=dict)
    """Empty for a file in the published layout alone."""

    @property
    def row_bytes(self) -> int:
        return self.dim * self.dtype.itemsize


def aligned(offset: int) -> int:
    return -(-offset // ALIGNMENT) * ALIGNMENT


def checksum(data: bytes | memoryview) -> bytes:
    return xxh3_64_digest(data)[::-1]  # the library's digests are big-endian


def sealed(data: bytes) -> bytes:
    return data + checksum(data)


def sums_size(covered: int) -> int:
    return 8 * -(-covered // BLOCK_BYTES)


def damaged(source: Source | Notes, problem: str, place: str) -> VecconvError:
    return source.error(f"{problem}; the file is damaged, so copy or convert it again", place)


def read_layout(source: Source) -> VeclLayout:
    """Reads the same few bytes whatever the file's size."""
    header = source.peek(HEADER_BYTES)
    _require_size(source, HEADER_BYTES, "the header")
    magic, version, rows, dim, header_size, index, data = PUBLISHED.unpack_from(header)
    extended = any(header[PUBLISHED.size :])
    if magic != b"VECL" and not (extended and MARKER in header):
        raise source.error(f"expected the magic VECL, found {show(magic)}", "byte 0")
    if extended and sealed(header[:-8]) != header:
        raise damaged(source, "the header fails its checksum", "byte 52")
    marker, revision, table, count = RESERVED.unpack_from(header, PUBLISHED.size)
    if version != VERSION or (extended and (marker, revision) != (MARKER, REVISION)):
        found = f"version {version}" + f", revision {revision}" * extended
        raise source.error(f"this is VECL {found}, which needs a newer vecconv", "header")
    if not 1 <= dim <= MAX_DIM:
        raise source.error(f"expected a width from 1 to {MAX_DIM:,}, found {dim:,}", "byte 12")
    if not HEADER_BYTES <= header_size <= index:
        raise damaged(source, f"a header of {header_size} bytes, an index at {index}", "byte 16")
    layout = VeclLayout(rows, dim, index, data)
    if extended:
        sections = _read_sections(source, table, count)
        layout = replace(layout, sections=sections, dtype=_read_dtype(source, magic, sections))
        _check_sections(source, layout, table)
    needed = max(index + 8 * rows, HEADER_BYTES + (8 + layout.row_bytes) * rows)
    _require_size(source, needed, f"{counted(rows, 'row')} of {counted(dim, 'value')}")
    return layout


def _require_size(source: Source, needed: int, what: str) -> None:
    if (size := source.size or 0) < needed:
        raise source.error(f"expected {needed:,} bytes for {what}, found {size:,}; it is cut short")


def _read_sections(source: Source, table: int, count: int) -> dict[bytes, Section]:
    place, size = f"byte {table}", count * ENTRY.size + 8
    if count > _MOST_SECTIONS:
        raise damaged(source, f"{count:,} sections", "byte 48")
    _require_size(source, table + size, "the vectors and the section table")
    raw = source.read(table, size)
    if sealed(raw[:-8]) != raw:
        raise damaged(source, "the section table fails its checksum", place)
    sections, end = {}, table + size
    for kind, flags, offset, size in ENTRY.iter_unpack(raw[:-8]):
        if offset < end or kind in sections:
            raise damaged(source, f"the section {show(kind)} overlaps or repeats another", place)
        if kind not in _KNOWN and flags & REQUIRED:
            raise source.error(f"the section {show(kind)} needs a newer vecconv", place)
        if kind not in _KNOWN:
            source.notes.warn(f"the section {show(kind)} is unknown to this vecconv; left out")
        sections[kind], end = Section(offset, size), offset + size
    _require_size(source, end, "the vectors and their sections")
    if end != source.size:
        raise damaged(source, "more bytes follow the last section", f"byte {end}")
    return sections


def _read_dtype(source: Source, magic: bytes, sections: dict[bytes, Section]) -> DType:
    if magic == b"VECL":
        return np.dtype(np.float32)
    offset, size = sections.get(TYPE, (0, 0))
    # Opening verifies no blocks, and a wrong type would misread every value.
    raw = source.read(offset, min(size, 64))
    if magic != b"VECX" or sealed(raw[:-8]) != raw:
        raise damaged(source, "the type of the values fails its checksum", f"byte {offset}")
    name = raw[:-8].decode("ascii", "replace")
    if name not in FLOATS + INTEGERS:
        raise source.error(f"values of type {show(name)} need a newer vecconv")
    return dtype_named(name)


def _check_sections(source: Source, layout: VeclLayout, table: int) -> None:
    """Checksums show damage; this shows a writer that broke the specification."""
    rows, sections = layout.rows, layout.sections
    sizes = {kind: section.size for kind, section in sections.items()}
    sums = sections.get(SUMS, Section(0, 0))
    holds = (
        layout.index + 8 * rows <= layout.data <= table - rows * layout.row_bytes,
        sum(sums) == source.size and sums.size == sums_size(sums.offset),
        (KEY_ENDS in sizes) == (KEY_TEXT in sizes) == (KEY_INDEX in sizes),
        sizes.get(KEY_ENDS, 8 * rows) == 8 * rows,
        sizes.get(KEY_INDEX, 8 * rows + 8) >= 8 * rows + 8,
        SCALES not in sizes or (sizes[SCALES] == 4 * rows and layout.dtype == np.int8),
        sizes.get(METADATA, 0) <= MAX_METADATA_BYTES,
    )
    if not all(holds):
        raise damaged(source, "the sections do not fit the header", f"byte {table}")
