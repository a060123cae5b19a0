"""What both kernels provide.

The `cut_` functions find where a chunk may end. The `read_` functions convert rows into `out`
until it is full or a row is in any way unusual; that row is left for the caller's rules.
"""

from enum import IntEnum
from typing import Protocol

from vecconv.core.batch import Array

Bytes = bytes | bytearray | memoryview

Cut = tuple[int, int]
"""The end of the last whole unit, and the number of units."""

Run = tuple[int, int, bytes, bool]
"""Rows read, bytes used, the raw keys (each followed by LF), and whether all values are finite."""


class RecordStyle(IntEnum):
    """What precedes the float32 values of a binary record."""

    LENGTH_THEN_KEY = 0
    KEY_THEN_SPACE = 1
    LINE_FEED_KEY_THEN_SPACE = 2


class Kernel(Protocol):
    def cut_lines(self, data: Bytes, /) -> Cut: ...

    def cut_json(self, data: Bytes, /) -> Cut:
        """Cut after the last `]` outside a string. The units are the strings before it."""

    def cut_records(self, data: Bytes, style: int, dim: int, /) -> Cut: ...

    def parse_values(self, data: Bytes, out: Array, separator: bytes, point: bytes, /) -> bool:
        """Fill `out` (float32 or float64); False unless `data` is exactly that many numbers.

        A space as `separator` means any run of blanks (space, TAB, CR, LF). Any other must stand
        once between values, with or without blanks. A number that overflows is no number.
        """

    def read_text_lines(
        self,
        data: Bytes,
        out: Array,
        longest_key: int,
        key_end: bytes,
        separator: bytes,
        point: bytes,
        /,
    ) -> Run:
        """Lines of key and values. `key_end` is empty for no key; a space also means TAB."""

    def read_json_lines(self, data: Bytes, out: Array, longest_key: int, /) -> Run:
        """Lines of `{"key": [...]}`. Keys keep their quotes and escapes."""

    def read_json_members(self, data: Bytes, out: Array, longest_key: int, /) -> Run:
        """Repeats of `, "key": [...]`. Keys keep their quotes and escapes."""

    def read_records(self, data: Bytes, out: Array, longest_key: int, style: int, /) -> Run:
        """Binary records. A key that holds LF or NUL counts as unusual."""

    def print_rows(
        self,
        vectors: Array,
        heads: tuple[bytes, ...],
        tails: tuple[bytes, ...],
        separator: bytes,
        out: memoryview,
        /,
    ) -> int:
        """Write each row (float32, float64 or int64) between its head and tail; return the size.

        `out` needs `print_room` bytes.
        """


def print_room(vectors: Array, heads: tuple[bytes, ...], tails: tuple[bytes, ...]) -> int:
    """Enough for the longest float64 and a separator per value, and for stores that overshoot."""
    return 26 * vectors.size + sum(map(len, heads)) + sum(map(len, tails)) + 64
