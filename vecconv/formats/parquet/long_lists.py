"""Finding the rows whose lists are far longer than their bytes, ahead of pyarrow.

A run of any length takes a few bytes, and pyarrow decodes a row whole.
"""

from collections.abc import Iterator
from threading import Lock
from typing import Any

from vecconv.core.arrow_sizes import TOO_MANY_VALUES
from vecconv.core.arrow_values import pyarrow
from vecconv.core.errors import show
from vecconv.core.limits import MAX_UNSTORED_VALUES
from vecconv.core.source import Source
from vecconv.formats.parquet.batch_sizes import leaf_columns
from vecconv.formats.parquet.pages import CODECS, RLE, Chunks, Page, data_pages
from vecconv.kernels.thrift import DAMAGE, Thrift

_HADOOP_LZ4 = 5
_COUNTED_BYTES = 16 << 20
"""So far into a local chunk, the footer's count of values is not taken on trust."""
_VALUE_BYTES = 16


class LongLists:
    def __init__(self, source: Source, footer: Any) -> None:
        self._leaves = {
            number: (leaf.path, leaf.max_repetition_level.bit_length())
            for number, leaf in enumerate(leaf_columns(footer))
            if leaf.max_repetition_level
        }
        self._source, self._lock = source, Lock()
        self.chunks = Chunks(source, range(footer.num_columns))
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
        if (chunk := self.chunks.get(group, leaf)) is None:
            return 0
        values = chunk.values
        if self._source.stored.url is None:
            first = data_pages(self._source, chunk.start, min(chunk.size, _COUNTED_BYTES))
            values = max(values, sum(page.values for page in first))
        if values <= max(MAX_UNSTORED_VALUES, 8 * chunk.size):
            return 0
        longest = length = 0
        for page in data_pages(self._source, chunk.start, chunk.size):
            try:
                for count, starts_row in _runs(self._levels(page, chunk.codec), bits, page.values):
                    longest = max(longest, length + count)
                    length = count if starts_row else length + count
            except (*DAMAGE, OSError, pyarrow().ArrowException):
                longest = max(longest, length := length + page.values)
            if longest > MAX_UNSTORED_VALUES:
                break
        return longest

    def _levels(self, page: Page, codec: int) -> bytes:
        """The page's repetition levels, which are 0 where a row starts."""
        data = self._source.read(page.start, page.header[3])
        if page.header[1]:  # version 2 has them first, and uncompressed
            return data[: page.header[8][6]]
        if page.header[5][4] != RLE:
            raise ValueError("the levels have an outdated encoding")
        if codec:
            packed = data[8:] if codec == _HADOOP_LZ4 else data
            data = pyarrow().decompress(packed, page.header[2], CODECS[codec], asbytes=True)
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
