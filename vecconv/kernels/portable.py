"""The native kernel's twin, for machines without a compiler. See `interface.Kernel`."""

import re
from collections.abc import Callable, Iterator

import numpy as np

from vecconv.core.batch import Array
from vecconv.kernels.interface import Bytes, Cut, RecordStyle, Run
from vecconv.kernels.portable_columns import cut_cells as cut_cells
from vecconv.kernels.portable_columns import decode_cells as decode_cells
from vecconv.kernels.portable_columns import find_entry_ends as find_entry_ends
from vecconv.kernels.portable_columns import find_objects as find_objects
from vecconv.kernels.portable_columns import has_long_number as has_long_number
from vecconv.kernels.portable_columns import print_cells as print_cells
from vecconv.kernels.portable_columns import read_cells as read_cells
from vecconv.kernels.portable_columns import read_objects as read_objects
from vecconv.kernels.portable_columns import shred_cells as shred_cells
from vecconv.kernels.portable_numbers import are_ordinary, parse_values, print_values
from vecconv.kernels.thrift import read_thrift as read_thrift

_Row = tuple[bytes, Bytes, int]  # key, values, where the row ends

_ENTRY = rb'~("(?:[^"\\\n]|\\.)*+")~:~\[([^\]#]*+)\]'
_JSON_MEMBER = re.compile((rb"~," + _ENTRY).replace(b"~", rb"[ \t\r\n]*+").replace(b"#", b""))
_JSON_LINE = re.compile(
    (rb"~\{" + _ENTRY + rb"~\}~\n").replace(b"~", rb"[ \t\r]*+").replace(b"#", rb"\n")
)
_COPIED_BYTES = 1 << 20
_JSON_STRING = re.compile(rb'"(?:[^"\\]|\\.)*+("?)', re.DOTALL)
_KEY_THEN_SPACE = {
    RecordStyle.KEY_THEN_SPACE: re.compile(rb"([^ ]*+) "),
    RecordStyle.LINE_FEED_KEY_THEN_SPACE: re.compile(rb"\n([^ ]*+) "),
}


def cut_lines(data: Bytes, /) -> Cut:
    end, lines, view = 0, 0, memoryview(data)
    for start in range(0, len(view), _COPIED_BYTES):  # a long row is not copied whole
        text = bytes(view[start : start + _COPIED_BYTES])
        if count := text.count(b"\n"):
            end, lines = start + text.rfind(b"\n") + 1, lines + count
    return end, lines


def cut_json(data: Bytes, /) -> Cut:
    text, cut, at, strings = bytes(data), (0, 0), 0, 0
    while True:
        string = _JSON_STRING.search(text, at)
        bracket = text.rfind(b"]", at, string.start() if string else len(text))
        if bracket >= 0:
            cut = bracket + 1, strings
        if not string or not string[1]:
            return cut
        at, strings = string.end(), strings + 1


def cut_records(data: Bytes, style: int, dim: int, /) -> Cut:
    ends = [end for _, _, end in _records(data, style, dim)]
    return (ends[-1] if ends else 0), len(ends)


def cut_snappy(_data: Bytes, _most: int, /) -> tuple[int, int]:
    return 0, 0


def hash_keys(keys: Bytes, key_end: bytes, _seed: int, /) -> bytes:
    """Python's hash has a seed of its own."""
    return np.fromiter(map(hash, bytes(keys).split(key_end)[:-1]), np.int64).tobytes()


def sift_hashes(blocks: tuple[bytes, ...], out: Array, /) -> int:
    count = 0
    for block in blocks:
        hashes = np.frombuffer(block, np.int64)
        out[count : count + len(hashes)] = hashes
        count += len(hashes)
    return count


def read_text_lines(
    data: Bytes,
    out: Array,
    longest_key: int,
    key_end: bytes,
    separator: bytes,
    point: bytes,
    exact: bool = False,
    /,
) -> Run:
    if key_end == b" ":
        key = rb"([^ \t\n]++)(?:\t| ++(?![\t\r]))"
    else:
        key = rb"([^%b\n]++)%b" % (re.escape(key_end), re.escape(key_end)) if key_end else b"()"
    rows = _matches(re.compile(key + rb"([^\n]*+)\n"), data)
    return _run(rows, out, longest_key, _parser(separator, point, exact))


def read_json_lines(data: Bytes, out: Array, longest_key: int, exact: bool = False, /) -> Run:
    return _run(_matches(_JSON_LINE, data), out, longest_key, _parser(b",", b".", exact))


def read_json_members(data: Bytes, out: Array, longest_key: int, exact: bool = False, /) -> Run:
    return _run(_matches(_JSON_MEMBER, data), out, longest_key, _parser(b",", b".", exact))


def read_records(data: Bytes, out: Array, longest_key: int, style: int, /) -> Run:
    return _run(_records(data, style, out.shape[1]), out, longest_key, _fill_from_record)


def print_rows(
    vectors: Array,
    heads: tuple[bytes, ...],
    tails: tuple[bytes, ...],
    separator: bytes,
    out: memoryview,
    /,
) -> int:
    rows = zip(heads, vectors, tails, strict=True)
    text = b"".join(head + print_values(row, separator) + tail for head, row, tail in rows)
    out[: len(text)] = text
    return len(text)


def all_finite(values: Array, /) -> bool:
    return bool(np.isfinite(values).all())


def round_rows(_rows: Array, _divisors: Array, _out: Array, /) -> float:
    return np.nan


def multiply_rows(rows: Array, query: Array, out: Array, /) -> None:
    out[:, 0], out[:, 1] = rows @ query[0], np.vecdot(rows, rows)


def _run(
    rows: Iterator[_Row], out: Array, longest_key: int, fill: Callable[[_Row, Array], bool]
) -> Run:
    keys, used = [], 0
    for target, row in zip(out, rows, strict=False):
        if len(row[0]) > longest_key or not fill(row, target):
            break
        keys.append(row[0] + b"\n")
        used = row[2]
    return len(keys), used, b"".join(keys), are_ordinary(out[: len(keys)])


def _parser(separator: bytes, point: bytes, exact: bool) -> Callable[[_Row, Array], bool]:
    return lambda row, target: parse_values(row[1], target, separator, point, exact)


def _fill_from_record(row: _Row, target: Array) -> bool:
    target[:] = np.frombuffer(row[1], "<f4")
    return b"\n" not in row[0] and b"\0" not in row[0]


def _matches(pattern: re.Pattern[bytes], data: Bytes) -> Iterator[_Row]:
    at = 0
    while match := pattern.match(data, at):
        at = match.end()
        yield match[1], match[2], at


def _records(data: Bytes, style: int, dim: int) -> Iterator[_Row]:
    at = 0
    while True:
        if style == RecordStyle.LENGTH_THEN_KEY:
            key_start = at + 4
            values = key_end = key_start + int.from_bytes(data[at:key_start], "little")
        elif match := _KEY_THEN_SPACE[RecordStyle(style)].match(data, at):
            (key_start, key_end), values = match.span(1), match.end()
        else:
            return
        at = values + 4 * dim
        if at > len(data):
            return
        yield bytes(data[key_start:key_end]), data[values:at], at
