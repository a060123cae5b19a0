"""Where a column's pages lie.

The footer is read here again because pyarrow aborts the process when it is asked for a damaged
column's entry.
"""

from collections.abc import Iterator
from contextlib import suppress
from threading import Lock
from typing import Any, NamedTuple

from vecconv.core.source import Source
from vecconv.formats.parquet.thrift import DAMAGE, Thrift

CODECS = {1: "snappy", 2: "gzip", 4: "brotli", 5: "lz4_raw", 6: "zstd", 7: "lz4_raw"}
RLE = 3


class Chunk(NamedTuple):
    codec: int
    values: int
    start: int
    size: int


class Page(NamedTuple):
    values: int
    header: dict[int, Any]
    start: int


class Chunks:
    """Those of some leaf columns. The footer is parsed only as far as it is asked about."""

    def __init__(self, source: Source, leaves: list[int]) -> None:
        self._groups: list[dict[int, Chunk]] = []
        self._unread, self._lock = _chunks_by_group(source, leaves), Lock()

    def get(self, group: int, leaf: int) -> Chunk | None:
        with self._lock:
            while len(self._groups) <= group:
                self._groups.append(next(self._unread, {}))
        return self._groups[group].get(leaf)


def data_pages(source: Source, start: int, size: int) -> Iterator[Page]:
    """Those with values. Damage ends them, and is named when its row is read."""
    end = min(start + size, source.size or 0)
    while 0 <= start < end:
        for length in (1 << 8, 1 << 14, 1 << 24):  # statistics make a header long
            with suppress(*DAMAGE):
                reader = Thrift(source.read(start, length))
                header = reader.struct()
                data = {0: header.get(5), 3: header.get(8)}.get(header[1])
                page = Page(max(0, data[1]) if data else 0, header, start + reader.at)
                start = page.start + max(0, header[3])
                break
        else:
            return
        if page.values and start <= (source.size or 0):
            yield page


def _chunks_by_group(source: Source, leaves: list[int]) -> Iterator[dict[int, Chunk]]:
    end = (source.size or 0) - 8
    length = int.from_bytes(source.read(end, 4), "little")
    reader = Thrift(source.read(end - length, length))
    with suppress(*DAMAGE):
        reader.struct(until=4)
        for _ in range(reader.list_head()[0]):
            columns, chunks = reader.struct()[1], {}
            for leaf in leaves:
                with suppress(*DAMAGE):
                    entry = columns[leaf][3]
                    start = entry[11] if 0 < entry.get(11, 0) < entry[9] else entry[9]
                    size = min(entry[7], end - start)
                    chunks[leaf] = Chunk(entry[4], max(0, entry[5]), start, size)
            yield chunks
