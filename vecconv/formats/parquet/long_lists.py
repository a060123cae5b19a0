"""Finding the rows whose lists are far longer than their bytes, ahead of pyarrow.

A run of any length takes a few bytes, and pyarrow decodes a row whole. The footer is read here
again because pyarrow aborts the process when it is asked for a damaged column's entry.
"""

from collections.abc import Iterator
from contextlib import suppress
from threading import Lock
from typing import Any, NamedTuple

from vecconv.core.arrow_sizes import TOO_MANY_VALUES
from vecconv.core.arrow_values import pyarrow
from vecconv.core.errors import show
from vecconv.core.limits import MAX_UNSTORED_VALUES
from vecconv.core.source import Source
from vecconv.formats.parquet.batch_sizes import leaf_columns
from vecconv.formats.parquet.thrift import DAMAGE, Thrift

_CODECS = {1: "snappy", 2: "gzip", 4: "brotli", 5: "lz4_raw", 6: "zstd", 7: "lz4_raw"}
_HADOOP_LZ4, _RLE = 5, 3
_COUNTED_BYTES = 16 << 20
"""So far into a local chunk, the footer's count of values is not taken on trust."""
_VALUE_BYTES = 16


class _Chunk(NamedTuple):
    codec: int
    values: int
    start: int
    size: int


class _Page(NamedTuple):
    values: int
    header: dict[int, Any]
    start: int


class LongLists:
    def __init__(self, source: Source, footer: Any) -> None:
        self._leaves = {
            number: (leaf.path, leaf.max_repetition_level.bit_length())
            for number, leaf in enumerate(leaf_columns(footer))
            if leaf.max_repetition_level
        }
        self._source, self._lock = source, Lock()
        self._groups: list[dict[int, _Chunk]] = []
        self._unread = _chunks_by_group(source, list(self._leaves))
        self._longest: dict[tuple[int, int], int] = {}

    def row_bytes(self, group: int, names: list[str]) -> int:
        """The most that a row's lists in these columns decode to, or 0 if their bytes bound it."""
        within, total = tuple(f"{name}." for name in names) if self._leaves else (), 0
        for leaf, (path, bits) in self._leaves.items():
            if not f"{path}.".startswith(within):
                continue
            with self._lock:
                if (group, leaf) not in self._longest:
                    position = self._source.position
                    self._longest[group, leaf] = self._measure(group, leaf, bits)
                    self._source.position = position  # progress goes by the pages
            if (total := total + self._longest[group, leaf]) > MAX_UNSTORED_VALUES:
                place = f"column {show(path)}, row group {group + 1}"
                raise self._source.error(TOO_MANY_VALUES, place)
        return _VALUE_BYTES * total

    def _measure(self, group: int, leaf: int, bits: int) -> int:
        while len(self._groups) <= group:
            self._groups.append(next(self._unread, {}))
        if (chunk := self._groups[group].get(leaf)) is None:
            return 0
        values = chunk.values
        if self._source.stored.url is None:
            first = self._pages(chunk.start, min(chunk.size, _COUNTED_BYTES))
            values = max(values, sum(page.values for page in first))
        if values <= max(MAX_UNSTORED_VALUES, 8 * chunk.size):
            return 0
        longest = length = 0
        for page in self._pages(chunk.start, chunk.size):
            try:
                for count, starts_row in _runs(self._levels(page, chunk.codec), bits, page.values):
                    longest = max(longest, length + count)
                    length = count if starts_row else length + count
            except (*DAMAGE, OSError, pyarrow().ArrowException):
                longest = max(longest, length := length + page.values)
            if longest > MAX_UNSTORED_VALUES:
                break
        return longest

    def _pages(self, start: int, size: int) -> Iterator[_Page]:
        """Those with values. Damage ends them, and is named when its row is read."""
        end = min(start + size, self._source.size or 0)
        while 0 <= start < end:
            for length in (1 << 8, 1 << 14, 1 << 24):  # statistics make a header long
                with suppress(*DAMAGE):
                    reader = Thrift(self._source.read(start, length))
                    header = reader.struct()
                    data = {0: header.get(5), 3: header.get(8)}.get(header[1])
                    page = _Page(max(0, data[1]) if data else 0, header, start + reader.at)
                    start = page.start + max(0, header[3])
                    break
            else:
                return
            if page.values and start <= (self._source.size or 0):
                yield page

    def _levels(self, page: _Page, codec: int) -> bytes:
        """The page's repetition levels, which are 0 where a row starts."""
        data = self._source.read(page.start, page.header[3])
        if page.header[1]:  # version 2 has them first, and uncompressed
            return data[: page.header[8][6]]
        if page.header[5][4] != _RLE:
            raise ValueError("the levels have an outdated encoding")
        if codec:
            packed = data[8:] if codec == _HADOOP_LZ4 else data
            data = pyarrow().decompress(packed, page.header[2], _CODECS[codec], asbytes=True)
        return data[4 : 4 + int.from_bytes(data[:4], "little")]


def _runs(levels: bytes, bits: int, count: int) -> Iterator[tuple[int, bool]]:
    """Stretches of the levels: how many may be in one row, and whether a row starts among them."""
    reader, lowest_bits = Thrift(levels), sum(1 << bits * place for place in range(8))
    while count > 0:
        length, is_packed = divmod(reader.varint(), 2)
        if not is_packed:
            starts_rows = not levels[reader.at]
            yield 1 if starts_rows and length else min(length, count), starts_rows and length > 0
            reader.at, count = reader.at + 1, count - length
            continue
        for _ in range(min(length, -(-count // 8))):
            if reader.at >= len(levels):
                raise ValueError("the levels are cut short")
            eight = not_zero = int.from_bytes(levels[reader.at : reader.at + bits], "little")
            for shift in range(1, bits):
                not_zero |= eight >> shift
            yield 8, not_zero & lowest_bits != lowest_bits
            reader.at, count = reader.at + bits, count - 8


def _chunks_by_group(source: Source, leaves: list[int]) -> Iterator[dict[int, _Chunk]]:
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
                    chunks[leaf] = _Chunk(entry[4], max(0, entry[5]), start, size)
            yield chunks
