"""A page's bytes a few at a time. DuckDB puts 100 MB into one."""

from collections.abc import Iterator

import numpy as np

from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import Array
from vecconv.core.source import Source
from vecconv.formats.parquet.pages import SNAPPY, Page, decompressed
from vecconv.kernels import active
from vecconv.kernels.thrift import Thrift

PART_BYTES = 1 << 19
_MOST_UNPACKED = 4 << 20


def unpacked_parts(source: Source, page: Page, codec: int) -> Iterator[Array]:
    """Of a page of version 1. All but the last are a multiple of 64 KiB. Damage is a ValueError."""
    if codec == SNAPPY:
        yield from _snappy_parts(source, page)
        return
    pa, left = pyarrow(), page.header[2]
    stream = pa.PythonFile(source.open(), "r").get_stream(page.start, page.header[3])
    stream = pa.CompressedInputStream(stream, "zstd") if codec else stream
    while left:
        left -= len(part := np.empty(min(PART_BYTES, left), np.uint8))
        if stream.readinto(part.data) != len(part) or (not left and stream.read(1)):
            raise ValueError("the page has two sizes")
        yield part


def _snappy_parts(source: Source, page: Page) -> Iterator[Array]:
    """Each run of blocks is unpacked alone, which fails if it refers to an earlier one."""
    head, left = Thrift(source.read(page.start, 10)), page.header[2]
    if head.varint() != left:
        raise ValueError("the page has two sizes")
    at, end, room = page.start + head.at, page.start + page.header[3], np.empty(PART_BYTES, "u1")
    while left or at < end:
        data = room[4:][: max(0, end - at)]
        used, size = source.read_into(at, data.data), left
        if at + used < end or left > _MOST_UNPACKED:
            used, size = active.kernel.cut_snappy(data[:used].data, min(left, _MOST_UNPACKED))
        if not size:
            raise ValueError("the page is not in blocks")
        room[:4] = [size >> shift & 0x7F | (shift < 21) << 7 for shift in (0, 7, 14, 21)]
        yield decompressed(room[: 4 + used], size, SNAPPY)
        at, left = at + used, left - size
