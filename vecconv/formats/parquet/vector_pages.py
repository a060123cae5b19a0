"""The vectors straight from their column's PLAIN pages, without a level decoded for each value.

Whatever is not `dim` floats in every row is `Irregular`, and pyarrow then reads or refuses it.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import lru_cache, partial
from itertools import accumulate, chain, takewhile
from threading import Event
from typing import Any, NamedTuple

import numpy as np
from zlib_ng.zlib_ng import crc32

from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import Array, DType
from vecconv.core.source import Source
from vecconv.formats.parquet.large_pages import unpacked_parts
from vecconv.formats.parquet.pages import (
    PLAIN,
    RLE,
    SNAPPY,
    ZSTD,
    Chunks,
    Page,
    data_pages,
    decompressed,
)
from vecconv.kernels.thrift import DAMAGE, Thrift
from vecconv.numeric.dtypes import all_finite
from vecconv.streams.parallel import on_threads

MOST_DECODERS = 4  # each holds a page of every column, and a batch
_LEAST_PAGE_BYTES = 32 << 10
_MOST_PAGE_BYTES = 16 << 20  # those that are larger are read in parts
_MOST_LEVEL_BYTES = 16 << 20
_MOST_CODED_VALUES = 4 << 20
_STORED_AS = {"float32": "FLOAT", "float64": "DOUBLE", "float16": "FIXED_LEN_BYTE_ARRAY"}


class Irregular(Exception):
    pass


class _Piece(NamedTuple):
    """A PLAIN page, or else all that a chunk has before those, which goes by a dictionary."""

    group: int
    start: int
    """The number of values before it in its group."""
    values: int
    codec: int
    page: Page | None
    counts_rows: bool
    """Its headers state as many rows as its values would fill."""

    @property
    def is_large(self) -> bool:
        return bool(self.page and self.page.header[2] > _MOST_PAGE_BYTES)


@contextmanager
def _declining() -> Iterator[None]:
    try:
        yield
    except (*DAMAGE, OSError, pyarrow().ArrowException):
        raise Irregular from None


class VectorPages:
    def __init__(
        self,
        source: Source,
        chunks: Chunks,
        number: int,
        leaf: Any,
        group_rows: list[int],
        dim: int,
        dtype: DType,
        first_rows: Callable[[int, int], Array],
    ) -> None:
        """`first_rows` has pyarrow read so many rows of a group."""
        self._source = source
        self._chunks = chunks
        self._number = number
        self._first_rows = first_rows
        self._group_rows, self._dim, self._dtype = group_rows, dim, dtype
        self._firsts = [0, *accumulate(group_rows)]
        self._defined: int = leaf.max_definition_level
        is_flat = leaf.max_repetition_level == 1
        self._is_plain = is_flat and leaf.physical_type == _STORED_AS.get(dtype.name)
        self.values_read = 0

    def are_worth_reading(self) -> bool:
        """By the first group: pyarrow is quicker on small pages, and has to read the others."""
        position = self._source.position
        with suppress(Irregular):
            for piece in self._pieces(0) if self._is_plain and self._group_rows else ():
                if piece.page:
                    self._source.position = position
                    is_large = piece.values * self._dtype.itemsize >= _LEAST_PAGE_BYTES
                    return is_large and 2 * piece.start <= self._group_rows[0] * self._dim
        return False

    def start_with_a_large_one(self) -> bool:
        with suppress(Irregular):
            return self._is_plain and next(self._pieces(0)).is_large
        return False

    def fill(
        self, matrix: Array, workers: int, others: Sequence[Callable[[], Any]], is_over: Event
    ) -> tuple[bool, list[Any]]:
        """Whether all values are finite, and the results of other work for the same threads."""
        flat = matrix.reshape(-1)

        def fill_in(piece: _Piece) -> bool:
            place = flat[self._firsts[piece.group] * self._dim + piece.start :][: piece.values]
            if not piece.is_large:
                return not is_over.is_set() and all_finite(self._values(piece, place))
            is_finite = True
            for part in takewhile(lambda _: not is_over.is_set(), self._parts(piece)):
                place[: len(part)], place = part, place[len(part) :]
                is_finite &= all_finite(part)
            return is_finite

        pieces = chain.from_iterable(map(self._pieces, range(len(self._group_rows))))
        tasks: Iterator[Callable[[], Any]] = chain(
            others, (partial(fill_in, piece) for piece in pieces)
        )
        threads = min(workers, MOST_DECODERS)
        if threads == 1:
            results = [task() for task in tasks]
        else:
            with closing(on_threads(lambda task: task(), tasks, threads, 1 << 12, is_over)) as done:
                results = list(done)
        return all(results[len(others) :]), results[: len(others)]

    def row(self, number: int) -> Array:
        group = int(np.searchsorted(self._firsts, number, "right")) - 1
        return self.in_order(range(group, group + 1))(1, number - self._firsts[group])

    def in_order(self, groups: range) -> Callable[[int, int], Array]:
        """A function that gives so many of the next rows, after it has skipped so many."""
        pieces = chain.from_iterable(map(self._pieces, groups))
        items: Iterator[_Piece | Array]
        items = chain.from_iterable(self._parts(p) if p.is_large else [p] for p in pieces)
        rest = np.empty(0, self._dtype)

        def take(count: int, skipped: int) -> Array:
            nonlocal rest
            flat = free = np.empty(count * self._dim, self._dtype)
            gap = skipped * self._dim
            while True:
                rest, gap = rest[gap:], max(0, gap - len(rest))
                size = min(len(free), len(rest))
                free[:size] = rest[:size]
                free, rest = free[size:], rest[size:]
                if len(rest):  # a row has ended only once the next is seen to start
                    break
                rest = flat[:0]  # frees the page
                if (item := next(items, None)) is None:
                    break
                if not isinstance(item, _Piece):
                    rest = item
                elif item.counts_rows and item.values <= gap:
                    gap -= item.values  # else only its levels show where the next rows start
                elif not gap and item.values < len(free):
                    self._values(item, free[: item.values])
                    free = free[item.values :]
                else:
                    rest = self._values(item)
            if len(free):
                raise Irregular
            return flat.reshape(count, self._dim)

        return take

    def _pieces(self, group: int) -> Iterator[_Piece]:
        chunk, total = self._chunks.get(group, self._number), self._group_rows[group] * self._dim
        if not chunk or chunk.values != total or chunk.codec not in (0, SNAPPY, ZSTD):
            raise Irregular
        start, is_coded, all_count = 0, True, True
        with _declining():
            for page in data_pages(self._source, chunk.start, chunk.size):
                header, is_v2 = page.header, bool(page.header[1])
                counts_rows = is_v2 and header[8][3] * self._dim == page.values
                is_inside = page.start + header[3] <= chunk.start + chunk.size
                if start + page.values > total or not is_inside:
                    raise Irregular
                # Its first rows would be given before its checksum is known.
                if header[2] > _MOST_PAGE_BYTES and (is_v2 or 4 in header):
                    raise Irregular
                if page.encoding == PLAIN:
                    if is_coded and start:
                        yield _Piece(group, 0, start, 0, None, all_count)
                    is_coded = False
                    yield _Piece(group, start, page.values, chunk.codec, page, counts_rows)
                elif not is_coded or start + page.values > _MOST_CODED_VALUES:
                    raise Irregular
                start, all_count = start + page.values, all_count and counts_rows
        if start != total:
            raise Irregular
        if is_coded and start:
            yield _Piece(group, 0, start, 0, None, all_count)

    def _values(self, piece: _Piece, place: Array | None = None) -> Array:
        """Its values, in `place` if that is given."""
        self.values_read += piece.values
        with _declining():
            if piece.page:
                values = self._page_values(piece, piece.page, place)
            else:
                rows = self._first_rows(piece.group, -(-piece.values // self._dim))
                values = rows.reshape(-1)[: piece.values]
        if place is None or values is place:
            return values
        place[:] = values
        return place

    def _parts(self, piece: _Piece) -> Iterator[Array]:
        """The values of a large page."""
        assert piece.page
        level_bytes = piece.page.header[2] - piece.values * self._dtype.itemsize
        if not 0 <= level_bytes <= _MOST_LEVEL_BYTES:
            raise Irregular
        with _declining():
            parts, head = unpacked_parts(self._source, piece.page, piece.codec), bytearray()
            while len(head) < level_bytes:
                head += next(parts).data
            self._check_levels(bytes(head[:level_bytes]), piece, piece.page)
            odd = np.empty(0, np.uint8)  # a value may lie in two parts
            for part in chain([np.frombuffer(head, np.uint8)[level_bytes:]], parts):
                if len(odd):
                    wanted = self._dtype.itemsize - len(odd)
                    yield np.concatenate([odd, part[:wanted]]).view(self._dtype)
                    part = part[wanted:]
                whole, odd = np.split(part, [len(part) - len(part) % self._dtype.itemsize])
                self.values_read += len(whole) // self._dtype.itemsize
                yield whole.view(self._dtype)

    def _page_values(self, piece: _Piece, page: Page, place: Array | None) -> Array:
        header, size = page.header, page.values * self._dtype.itemsize
        v2 = header[8] if header[1] else None
        codec = 0 if v2 and v2.get(7) is False else piece.codec
        if not 0 <= (level_bytes := header[2] - size) <= 4 * page.values + 64:
            raise Irregular
        if codec:
            parts = [np.empty(header[3], np.uint8)]
        else:
            values = np.empty(page.values, self._dtype) if place is None else place
            parts = [np.empty(level_bytes, np.uint8), values.view(np.uint8)]
        at, checksum = page.start, 0
        for part in parts:
            at += self._source.read_into(at, part.data)
            checksum = crc32(part.data, checksum) if 4 in header else 0
        if not at - page.start == header[3] == sum(map(len, parts)):
            raise Irregular
        if checksum != header.get(4, 0) & 0xFFFFFFFF:
            raise Irregular
        data = parts[0]
        if codec and v2:  # which has its levels first, and uncompressed
            values = decompressed(data[level_bytes:], size, codec).view(self._dtype)
        elif codec:
            data = decompressed(data, header[2], codec)
            values = data[level_bytes:].view(self._dtype)
        self._check_levels(data[:level_bytes].tobytes(), piece, page)
        return values

    def _check_levels(self, data: bytes, piece: _Piece, page: Page) -> None:
        repeated, defined = _levels(data, page.header)
        dim, most = self._dim, self._defined
        if not (
            _are_levels(repeated, page.values, 0, 1, dim, piece.start % dim)
            and _are_levels(defined, page.values, most, most, 1, 0)
        ):
            raise Irregular


def _levels(data: bytes, header: dict[int, Any]) -> tuple[bytes, bytes]:
    """Those of repetition and of definition, which must be all of the data."""
    if header[1]:
        first, second = header[8][6], header[8][5]
        if min(first, second) >= 0 and first + second == len(data):
            return data[:first], data[first:]
    elif header[5][3] == header[5][4] == RLE:
        end = 4 + int.from_bytes(data[:4], "little")
        if end + 4 + int.from_bytes(data[end : end + 4], "little") == len(data):
            return data[4:end], data[end + 4 :]
    raise Irregular


def _are_levels(data: bytes, count: int, first: int, other: int, period: int, phase: int) -> bool:
    """Whether these runs spell `first` once in each period, and `other` everywhere else."""
    check = _spell_cached if len(data) <= 1 << 14 else _spell
    return check(data, count, first, other, period, phase)


def _spell(data: bytes, count: int, first: int, other: int, period: int, phase: int) -> bool:
    reader, bits, done = Thrift(data), other.bit_length(), 0
    seen: dict[int, tuple[int, int]] = {}
    while done < count:
        place = (phase + done) % period
        if place in seen:  # the runs since then are right here too, as often as they repeat
            at, before = seen[place]
            unit, step = data[at : reader.at], done - before
            while step < count - done and data.startswith(unit, reader.at):
                reader.at, done = reader.at + len(unit), done + step
                unit, step = unit * 2, step * 2
        seen[place] = reader.at, done
        length, is_packed = divmod(reader.varint(), 2)
        size, length = (length * bits, length * 8) if is_packed else (1, length)
        run, length = data[reader.at : reader.at + size], min(length, count - done)
        next_first = -place % period
        if not length or (is_packed and 8 * len(run) < length * bits):
            return False
        if is_packed:
            expected = np.full((length, 1), other, np.uint8)
            expected[next_first::period] = first
            found = np.unpackbits(np.frombuffer(run, np.uint8), None, length * bits, "little")
            if found.tobytes() != np.unpackbits(expected, 1, bits, "little").tobytes():
                return False
        elif next_first < length:
            if run[0] != first or (length > 1 and period > 1):
                return False
        elif run[0] != other:
            return False
        reader.at, done = reader.at + size, done + length
    return True


_spell_cached = lru_cache(32)(_spell)  # most pages of a file have the same levels
