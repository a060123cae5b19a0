"""What both kernels provide.

The `cut_` functions find where a chunk may end. The `read_` functions convert rows into `out`
until it is full or a row is in any way unusual; that row is left for the caller's rules.

With `exact`, those that parse text into float32 raise `DigitsLost` at a list that is right, but has
a number whose digits float32 does not keep. It keeps them if, printed to as many digits, it gives
that number (either one of a tie), or the number is its shortest form, or float64 gives the same.
"""

from enum import IntEnum
from typing import Any, NamedTuple, Protocol

from vecconv.core.batch import Array

Bytes = bytes | bytearray | memoryview

Cut = tuple[int, int]
"""The end of the last whole unit, and the number of units."""

Run = tuple[int, int, bytes, bool]
"""Rows read, bytes used, the raw keys (each followed by LF), and `are_ordinary` of the values."""

ONLY_ITEM = b"\xff"
"""In a path, the one object of a list."""


class RecordStyle(IntEnum):
    """What precedes the float32 values of a binary record."""

    LENGTH_THEN_KEY = 0
    KEY_THEN_SPACE = 1
    LINE_FEED_KEY_THEN_SPACE = 2


class CellLayout(NamedTuple):
    """Where a row of CSV or TSV has its values."""

    separator: bytes
    point: bytes
    before: int
    after: int
    """How many other cells there are on each side."""
    in_one_cell: bool
    """They are a list, by commas or blanks, in brackets, braces or neither."""


class CellKind(IntEnum):
    NULL = 0
    BOOLEAN = 1
    INTEGER = 2
    DOUBLE = 3
    TEXT = 4
    LIST = 5
    OBJECT = 6


class Shredded(NamedTuple):
    """A column in flat buffers, much as Arrow has it."""

    kind: CellKind
    name: bytes = b""
    """As a field of an object."""
    children: "tuple[Shredded, ...]" = ()
    """The items of all the lists, or the fields, which each have a cell for every object."""
    valid: Bytes = b""
    """A byte for each cell: 0 if it is null."""
    ends: Bytes = b""
    """An int64 for each text or list: where it ends in `data`, or among the items."""
    data: Bytes = b""
    """A byte for each boolean, an int64 or a float64 for each number, or UTF-8."""


class Kernel(Protocol):
    def cut_lines(self, data: Bytes, /) -> Cut: ...

    def cut_json(self, data: Bytes, /) -> Cut:
        """Cut after the last `]` outside a string. The units are the strings before it."""

    def cut_records(self, data: Bytes, style: int, dim: int, /) -> Cut: ...

    def cut_cells(self, data: Bytes, separator: bytes, long_line: int, /) -> tuple[int, int, int]:
        """The end, lines and rows of CSV or TSV, up to a quote that leaves its cell open.

        If a row has two lines of `long_line` bytes, its quotes may be stray, and every line counts
        as a row.
        """

    def find_objects(self, data: Bytes, at: int, most: int, /) -> tuple[tuple[int, int], ...]:
        """The spans of the whole JSON objects from `at`, each after blanks and any comma.

        Only their braces are counted. `most` is -1 for all.
        """

    def find_entry_ends(
        self, data: bytes, depth: int, in_string: bool, /
    ) -> tuple[tuple[int, ...], int, bool]:
        """The commas at depth 1, any bracket that leaves it, and the state after that or the data.

        The data is JSON without escaped quotes.
        """

    def has_long_number(self, data: Bytes, /) -> bool:
        """Whether a run of digits and points has 18 after leading zeros, or 19 without any."""

    def cut_snappy(self, data: Bytes, most: int, /) -> tuple[int, int]:
        """The bytes of Snappy's elements that unpack to whole blocks of 64 KiB, and the size of
        those, up to `most`. The portable kernel finds none."""

    def read_thrift(self, data: bytes, at: int, until: int, /) -> tuple[dict[int, Any], int]:
        """A struct's fields, with None for texts and floats, and its end. Unless `until` is 0, it
        stops ahead of that field's value. Damage raises one of `thrift.DAMAGE`."""

    def hash_keys(self, keys: Bytes, key_end: bytes, seed: int, /) -> bytes:
        """Eight bytes for each key, which `key_end` follows. They differ between the kernels."""

    def sift_hashes(self, blocks: tuple[bytes, ...], out: Array, /) -> int:
        """Copy all the hashes that repeat, and perhaps others, to `out`; return how many.

        `out` is int64, with room for every hash.
        """

    def parse_values(
        self, data: Bytes, out: Array, separator: bytes, point: bytes, exact: bool = False, /
    ) -> bool:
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
        exact: bool = False,
        /,
    ) -> Run:
        """Lines of key and values. `key_end` is empty for no key; a space also means TAB."""

    def read_json_lines(
        self, data: Bytes, out: Array, longest_key: int, exact: bool = False, /
    ) -> Run:
        """Lines of `{"key": [...]}`. Keys keep their quotes and escapes."""

    def read_json_members(
        self, data: Bytes, out: Array, longest_key: int, exact: bool = False, /
    ) -> Run:
        """Repeats of `, "key": [...]`. Keys keep their quotes and escapes."""

    def read_records(self, data: Bytes, out: Array, longest_key: int, style: int, /) -> Run:
        """Binary records. A key that holds LF or NUL counts as unusual."""

    def read_objects(
        self,
        data: Bytes,
        out: Array,
        path: tuple[bytes, ...],
        by_lines: bool,
        exact: bool = False,
        packed: bool = False,
        /,
    ) -> Run:
        """JSON objects with a list at `path`: one to a line, or each after blanks and any comma.

        In place of its key, each gives itself on one line, with the list emptied and `,` after it.
        Only a JSON parser can tell whether that is valid. If `packed`, the list is instead a string
        with the base64 of its row's bytes.
        """

    def read_cells(
        self, data: Bytes, out: Array, layout: CellLayout, exact: bool = False, /
    ) -> Run:
        """Rows of CSV or TSV. One that has two lines with room for a vector counts as unusual.

        In place of the keys, each other cell gives its opening quote if any, NUL, its text, NUL.
        """

    def decode_cells(self, raw: bytes, errors: str, /) -> list[str]:
        """The UTF-8 before each NUL. `str.split` is slow to find them in long texts."""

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

        `out` needs `print_room` bytes. A float32 from 2^24 up is printed as a float64.
        """

    def shred_cells(self, cells: list[Any], like: Shredded, /) -> tuple[Any, ...] | None:
        """The cells with the kinds and names of `like`, as plain tuples. Nulls have zeros.

        None if one of them has another type or field, or would change. The portable kernel takes
        none, here and in `print_cells`: the caller's own rules are its twin.
        """

    def print_cells(self, column: Shredded, /) -> tuple[bytes, ...] | None:
        """Each cell as orjson prints it. None if a double is not finite, or needs an exponent."""

    def all_finite(self, values: Array, /) -> bool:
        """Of contiguous float32."""

    def round_rows(self, rows: Array, divisors: Array, out: Array, /) -> float:
        """Round float32 into `out`, and return the largest error. `divisors` is a float64 column.

        int8 gets steps of the divisor, float32 the quotients, and float16 the values as they are.
        If the error is not finite, as always in the portable kernel, the caller's rules must do it.
        """

    def multiply_rows(self, rows: Array, query: Array, out: Array, /) -> None:
        """Each float32 row's products with the one row of `query` and with itself, side by side."""


def print_room(vectors: Array, heads: tuple[bytes, ...], tails: tuple[bytes, ...]) -> int:
    """Enough for the longest float64 and a separator per value, and for stores that overshoot."""
    return 26 * vectors.size + sum(map(len, heads)) + sum(map(len, tails)) + 64
