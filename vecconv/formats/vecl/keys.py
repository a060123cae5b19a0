"""The keys of a file, left on disk, and their hash index."""

import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest

from vecconv.core.batch import Array
from vecconv.core.errors import VecconvError
from vecconv.core.limits import MAX_KEY_BYTES
from vecconv.core.packed_keys import PackedKeys
from vecconv.formats.vecl.blocks import Bytes
from vecconv.formats.vecl.layout import KEY_ENDS, KEY_INDEX, KEY_TEXT, VeclLayout, damaged

_KEYS_A_BUCKET = 8
_KEYS_AT_ONCE = 1 << 14
_LOW_HALF = (1 << 32) - 1


def index_entries(keys: list[bytes], first_row: int) -> Array:
    """The top half of each key's hash, above its row: sorted, a key's first row comes first."""
    hashes = np.fromiter(map(xxh3_64_intdigest, keys), np.uint64, len(keys))
    return hashes >> 32 << 32 | np.arange(first_row, first_row + len(keys), dtype=np.uint64)


def bucket_starts(sorted_entries: Array) -> Array:
    buckets = len(sorted_entries) // _KEYS_A_BUCKET + 1
    lowest_hashes = ((np.arange(buckets, dtype=np.uint64) << 32) + (buckets - 1)) // buckets
    starts = np.searchsorted(sorted_entries, lowest_hashes << 32)
    return np.append(starts, len(sorted_entries)).astype("<u4")


class StoredKeys(Sequence[str]):
    def __init__(self, file: Bytes, layout: VeclLayout) -> None:
        self._file, self._rows = file, layout.rows
        self._ends = layout.sections[KEY_ENDS].offset
        self._text = layout.sections[KEY_TEXT]
        self._entries, size = layout.sections[KEY_INDEX]
        self._buckets = (size - 8 * self._rows) // 4 - 1

    def __len__(self) -> int:
        return self._rows

    def __getitem__(self, index: Any) -> Any:
        rows = range(self._rows)[index]
        if isinstance(rows, int):
            return self.between(rows, rows + 1)[0]
        if rows and rows.step == 1:
            return self.between(rows.start, rows.stop)
        return [self[row] for row in rows]

    def __iter__(self) -> Iterator[str]:
        for start in range(0, self._rows, _KEYS_AT_ONCE):
            yield from self[start : start + _KEYS_AT_ONCE]

    def __contains__(self, key: object) -> bool:
        return isinstance(key, str) and self.find(key) is not None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | StoredKeys) and list(self) == list(other)

    def __call__(self) -> "StoredKeys":
        """The keys themselves, for `dict(table)`."""
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)

    def index(self, key: Any, *bounds: Any) -> int:
        if bounds:
            return super().index(key, *bounds)
        if not isinstance(key, str) or (row := self.find(key)) is None:
            raise ValueError(f"{key!r} is not a key")
        return row

    def __repr__(self) -> str:
        return f"<{self._rows} keys on disk>"

    def between(self, start: int, stop: int) -> list[str]:
        first, last = self._end_of(start - 1), self._end_of(stop - 1)
        text = self._read_text(first, last, stop - start)
        try:
            keys = text.decode().split("\0")
            if keys.pop() == "" and len(keys) == stop - start:
                return keys
            # Some key has a NUL of its own.
            ends = self._file.array(self._ends + 8 * start, stop - start, "<u8").tolist()
            return [text[a - first : b - first - 1].decode() for a, b in pairwise([first, *ends])]
        except UnicodeError:
            raise self._damaged("a key is not UTF-8") from None

    def packed(self, start: int, stop: int) -> Sequence[str]:
        """As `between`, but with no strings made yet."""
        text = self._read_text(self._end_of(start - 1), self._end_of(stop - 1), stop - start)
        ends = np.count_nonzero(np.frombuffer(text, np.uint8) == 0)
        with suppress(UnicodeError):
            if ends == stop - start and text.decode().endswith("\0"):
                return PackedKeys(text, stop - start)
        return self.between(start, stop)

    def find(self, key: str) -> int | None:
        raw, read = key.encode(errors="surrogatepass"), self._file.read
        wanted = xxh3_64_intdigest(raw) >> 32
        bucket = self._entries + 8 * self._rows + 4 * (wanted * self._buckets >> 32)
        start, stop = struct.unpack("<II", read(bucket, 8))
        if not start <= stop <= self._rows:
            raise self._damaged("the key index points outside the table")
        for (entry,) in struct.iter_unpack(
            "<Q", read(self._entries + 8 * start, 8 * (stop - start))
        ):
            if entry >> 32 == wanted and (row := entry & _LOW_HALF) < self._rows:
                text = self._read_text(self._end_of(row - 1), self._end_of(row), 1)
                if text[:-1] == raw:
                    return int(row)
        return None

    def _end_of(self, row: int) -> int:
        return 0 if row < 0 else int.from_bytes(self._file.read(self._ends + 8 * row, 8), "little")

    def _read_text(self, first: int, last: int, count: int) -> bytes:
        if last > self._text.size or not count <= last - first <= count * (MAX_KEY_BYTES + 1):
            raise self._damaged("the keys' offsets are out of order")
        return self._file.read(self._text.offset + first, last - first)

    def _damaged(self, problem: str) -> VecconvError:
        return damaged(self._file.source, problem, "keys")
