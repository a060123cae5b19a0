"""The portable twins of native/objects.h, cells.h, shred.h and shredded.h."""

import binascii
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from vecconv.core.batch import Array
from vecconv.kernels.interface import ONLY_ITEM, Bytes, CellLayout, Run, Shredded
from vecconv.kernels.portable_numbers import are_ordinary, parse_values

_Row = tuple[bytes, bytes, bytes, int]
"""The values, their separator (none in base64), the rest, and where the row ends."""

_OPENING = {True: re.compile(rb"[ \t\r]*+\{"), False: re.compile(rb"[ \t\r\n]*+,?[ \t\r\n]*+\{")}
_TOKEN = re.compile(rb'[\[\]{}]|"(?:((?:[^"\\\n]++|\\.)*+)"([ \t\r\n]*+:[ \t\r\n]*+)?)?')
_LIST = re.compile(rb"\[([ \t\r\n]*+[-+.\dNI][^\]]*+)\]")
_BASE64 = re.compile(rb'"([A-Za-z0-9+/]*+=?=?)"')
_TO_BRACKET = re.compile(rb'(?s)(?:[^"\[{}]++|"[^"\\]*+(?:\\.[^"\\]*+)*+")*+[\[{}]')
_DEPTH_CHANGE = np.array([(b in b"[{") - (b in b"]}") for b in range(256)], np.int8)
_LONG_NUMBER = re.compile(rb"(?<![\d.])(?:[0.]++[\d.]{18}|[1-9][\d.]{18})")
_QUOTED = rb'"[^"]*+(?:""[^"]*+)*+"'


def read_objects(
    data: Bytes,
    out: Array,
    path: tuple[bytes, ...],
    by_lines: bool,
    exact: bool = False,
    packed: bool = False,
    /,
) -> Run:
    return _run(_objects(bytes(data), path, by_lines, packed), out, b".", exact)


def find_objects(data: Bytes, at: int, most: int, /) -> tuple[tuple[int, int], ...]:
    text, spans = bytes(data), list[tuple[int, int]]()
    while len(spans) != most and (opening := _OPENING[False].match(text, at)):
        if not (at := _object_end(text, opening.end() - 1)):
            break
        spans.append((opening.end() - 1, at))
    return tuple(spans)


def _object_end(data: bytes, at: int) -> int:
    depth = close = 0
    while bracket := _TO_BRACKET.match(data, at):
        at = bracket.end()
        if data[at - 1] != 0x5B:
            depth += 1 if data[at - 1] == 0x7B else -1
            if depth <= 0:
                return at
            continue
        # `find` crosses a list of numbers many times faster than a pattern does.
        if close < at and (close := data.find(b"]", at)) < 0:
            close = len(data)
        if (quote := data.find(b'"', at, close)) >= 0:
            depth += data.count(b"{", at, quote) - data.count(b"}", at, quote)
        at = close if quote < 0 else quote
    return 0


def find_entry_ends(
    data: bytes, depth: int, in_string: bool, /
) -> tuple[tuple[int, ...], int, bool]:
    codes = np.frombuffer(data, np.uint8)
    braces = codes | 0x20  # which brackets become too
    places = np.flatnonzero((braces == 0x7B) | (braces == 0x7D) | (codes == 0x22))
    # The state before the first mark, and after each.
    marks = np.append(np.uint8(0), codes[places])
    quoted = np.logical_xor.accumulate(marks == 0x22) ^ in_string
    depths = np.cumsum(_DEPTH_CHANGE.take(marks) * ~quoted, dtype=np.int64) + depth
    lengths = np.diff(places, prepend=0, append=len(codes))
    ends = np.flatnonzero((codes == 0x2C) & ((depths == 1) & ~quoted).repeat(lengths))
    if depths.min() > 0:
        return tuple(ends.tolist()), int(depths[-1]), bool(quoted[-1])
    close = int(places[np.argmax(depths <= 0) - 1])
    return (*ends[ends < close].tolist(), close), 0, False


def has_long_number(data: Bytes, /) -> bool:
    return _LONG_NUMBER.search(data) is not None


def cut_cells(data: Bytes, separator: bytes, long_line: int, /) -> tuple[int, int, int]:
    cell, end, rows, in_doubt = _cell(separator), 0, 0, False
    pattern = re.compile(rb"%b(?:%b%b)*+\r?\n" % (cell, re.escape(separator), cell))
    while row := pattern.match(data, end):
        end, rows = row.end(), rows + 1
        in_doubt |= _has_two_long_lines(row[0], long_line)
    lines = bytes(data[:end]).count(b"\n")
    return end, lines, lines if in_doubt else rows


def read_cells(data: Bytes, out: Array, layout: CellLayout, exact: bool = False, /) -> Run:
    return _run(_rows(data, out.shape[1], layout), out, layout.point, exact)


def decode_cells(raw: bytes, errors: str, /) -> list[str]:
    return raw.decode("utf-8", errors).split("\0")[:-1]


def shred_cells(cells: list[Any], like: Shredded, /) -> None:
    return None


def print_cells(column: Shredded, /) -> None:
    return None


def _run(rows: Iterator[_Row], out: Array, point: bytes, exact: bool) -> Run:
    rests, used = [], 0
    for target, (values, separator, rest, end) in zip(out, rows, strict=False):
        if not (
            parse_values(values, target, separator, point, exact)
            if separator
            else _unpack(values, target)
        ):
            break
        rests.append(rest)
        used = end
    return len(rests), used, b"".join(rests), are_ordinary(out[: len(rests)])


def _unpack(text: bytes, target: Array) -> bool:
    padding = -target.nbytes % 3
    if fits := 3 * len(text) == 4 * (target.nbytes + padding) and text.count(b"=") == padding:
        target[:] = np.frombuffer(binascii.a2b_base64(text), target.dtype)
    return fits


def _objects(text: bytes, path: tuple[bytes, ...], by_lines: bool, packed: bool) -> Iterator[_Row]:
    at = 0
    while opening := _OPENING[by_lines].match(text, at):
        end = text.find(b"\n", at) if by_lines else len(text)
        if not (
            found := _list_in_object(text, opening.end(), end, path, _BASE64 if packed else _LIST)
        ):
            return
        (start, stop), at = found
        rest = text[opening.end() - 1 : start] + text[stop:at]
        if by_lines:
            if text[at:end].strip(b" \t\r"):
                return
            at = end + 1
        yield text[start:stop], b"" if packed else b",", rest.replace(b"\n", b" ") + b",\n", at


def _list_in_object(
    text: bytes, at: int, end: int, path: tuple[bytes, ...], vector: re.Pattern[bytes]
) -> tuple[tuple[int, int], int] | None:
    """The span of the list's content, and the end of the object."""
    span, depth, entered = None, 0, 0
    while token := _TOKEN.search(text, at, end):
        at, (name, colon) = token.end(), token.groups()
        if token[0] in b"{[":
            is_item = depth == entered and path[entered] == ONLY_ITEM
            if is_item and (span or token[0] == b"["):
                return None
            depth, entered = depth + 1, entered + is_item
        elif token[0] in b"}]":
            if depth == entered and (not span or not depth):
                return span and (span, at)
            depth, entered = depth - 1, entered - (depth == entered)
        elif name is None or (colon and depth == entered and b"\\" in name):
            return None
        elif colon and depth == entered and name == path[entered]:
            is_list = entered + 1 == len(path)
            opening = b"[" if path[entered + 1 : entered + 2] == (ONLY_ITEM,) else b"{"
            if not span and is_list and (values := vector.match(text, at, end)):
                span, at = values.span(1), values.end()
            elif not span and not is_list and text.startswith(opening, at, end):
                depth, entered, at = depth + 1, entered + 1, at + 1
            else:
                return None
    return None


def _cell(separator: bytes) -> bytes:
    mark = re.escape(separator)
    return rb'(?:%b|(?!")(?:[^%b\r\n]++|\r(?!\n))*+)' % (_QUOTED, mark)


def _rows(text: Bytes, dim: int, layout: CellLayout) -> Iterator[_Row]:
    separator, _, before, after, in_one_cell = layout
    mark, at = re.escape(separator), 0
    cell = middle = b"(%b)" % _cell(separator)
    if not in_one_cell:
        value = rb"[^\t \r\n]*+" if separator == b"\t" else rb"[^%b\n]*+" % mark
        middle = b"((?:%b%b){%d}%b)" % (value, mark, dim - 1, value)
    pattern = re.compile(mark.join([cell] * before + [middle] + [cell] * after) + rb"\r?\n")
    while row := pattern.match(text, at):
        cells, at = list(row.groups()), row.end()
        values, between = cells.pop(before), b" " if separator == b"\t" else separator
        if in_one_cell:
            values = _unquoted(values)
            values = values[1:-1] if values[:1] + values[-1:] in (b"[]", b"{}") else values
            between = b"," if b"," in values else b" "
        if _has_two_long_lines(row[0], 2 * dim - 1) or any(b"\0" in each for each in cells):
            return
        rest = (b"%b\0%b\0" % (b'"' * each.startswith(b'"'), _unquoted(each)) for each in cells)
        yield values, between, b"".join(rest), at


def _has_two_long_lines(row: bytes, long_line: int) -> bool:
    return sum(len(line) >= long_line for line in row.split(b"\n")) > 1


def _unquoted(cell: bytes) -> bytes:
    return cell[1:-1].replace(b'""', b'"') if cell.startswith(b'"') else cell
