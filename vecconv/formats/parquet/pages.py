"""Where a column's pages lie.

The footer is read here again because pyarrow aborts the process when it is asked for a damaged
column's entry.
"""

from collections.abc import Iterator
from contextlib import suppress
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import Array
from vecconv.core.source import Source
from vecconv.kernels import active
from vecconv.kernels.thrift import DAMAGE, Thrift

CODECS = {1: "snappy", 2: "gzip", 4: "brotli", 5: "lz4_raw", 6: "zstd", 7: "lz4_raw"}
SNAPPY, ZSTD = 1, 6
PLAIN, RLE = 0, 3


class Chunk(NamedTuple):
    codec: int
    values: int
    start: int
    size: int


class Page(NamedTuple):
    values: int
    header: dict[int, Any]
    start: int

    @property
    def encoding(self) -> int:
        return int(self.header[8][4] if self.header[1] else self.header[5][2])


class Chunks:
    """Those of the leaf columns. The footer is parsed only as far as it is asked about."""

    def __init__(self, source: Source, leaves: range) -> None:
        # With many columns, parsing the footer costs more than pyarrow's look at a page.
        self._source, self._is_cheap = source, bool(source.path) and len(leaves) <= 64
        self._groups: list[dict[int, Chunk]] = []
        self._unread, self._lock = _chunks_by_group(source, leaves), Lock()

    def get(self, group: int, leaf: int) -> Chunk | None:
        with self._lock:
            while len(self._groups) <= group:
                self._groups.append(next(self._unread, {}))
        return self._groups[group].get(leaf)

    def plain_value_bytes(self, group: int, leaf: int) -> int:
        """The mean in the first page, if a local chunk starts with short PLAIN values. Else 0."""
        if self._is_cheap and (chunk := self.get(group, leaf)):
            position = self._source.position
            page = next(data_pages(self._source, chunk.start, 1), None)
            self._source.position = position  # progress goes by the pages that are decoded
            with suppress(*DAMAGE):
                if page and page.encoding == PLAIN and 0 < page.header[2] < page.values << 12:
                    return int(page.header[2]) // page.values + 1
        return 0


def data_pages(source: Source, start: int, size: int) -> Iterator[Page]:
    """Those with values. Damage ends them, and is named when its row is read."""
    end = min(start + size, source.size or 0)
    while 0 <= start < end:
        for length in (1 << 8, 1 << 14, 1 << 24):  # statistics make a header long
            with suppress(*DAMAGE):
                header, used = active.kernel.read_thrift(source.read(start, length), 0, 0)
                data = {0: header.get(5), 3: header.get(8)}.get(header[1])
                page = Page(max(0, data[1]) if data else 0, header, start + used)
                start = page.start + max(0, header[3])
                break
        else:
            return
        if page.values and start <= (source.size or 0):
            yield page


def decompressed(data: Array, size: int, codec: int) -> Array:
    # pyarrow would leave the rest of its buffer unset if Snappy's data were shorter.
    if codec == SNAPPY and Thrift(data[:10].tobytes()).varint() != size:
        raise ValueError("the page has two sizes")
    pa = pyarrow()
    pool = pa.system_memory_pool()
    return np.frombuffer(pa.decompress(data, size, CODECS[codec], memory_pool=pool), np.uint8)


def _chunks_by_group(source: Source, leaves: range) -> Iterator[dict[int, Chunk]]:
    end = (source.size or 0) - 8
    length = int.from_bytes(source.read(end, 4), "little")
    footer, read = source.read(end - length, length), active.kernel.read_thrift
    with suppress(*DAMAGE):
        groups = Thrift(footer, read(footer, 0, 4)[1])
        for _ in range(groups.list_head()[0]):
            group, groups.at = read(footer, groups.at, 0)
            columns, chunks = group[1], {}
            for leaf in leaves:
                with suppress(*DAMAGE):
                    entry = columns[leaf][3]
                    start = entry[11] if 0 < entry.get(11, 0) < entry[9] else entry[9]
                    size = min(entry[7], end - start)
                    chunks[leaf] = Chunk(entry[4], max(0, entry[5]), start, size)
            yield chunks
