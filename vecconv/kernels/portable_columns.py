"""The portable twins of native/objects.h, cells.h, shred.h and shredded.h."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from vecconv.core.batch import Array
from vecconv.kernels.interface import Bytes, CellLayout, Run, Shredded
from vecconv.kernels.portable_numbers import parse_values

_Row = tuple[bytes, bytes, bytes, int]  # the values, their separator, the rest, where the row ends

_OPENING = {True: re.compile(rb"[ \t\r]*+\{"), False: re.compile(rb"[ \t\r\n]*+,?[ \t\r\n]*+\{")}
_TOKEN = re.compile(rb'[\[\]{}]|"(?:((?:[^"\\\n]++|\\.)*+)"([ \t\r\n]*+:[ \t\r\n]*+)?)?')
_LIST = re.compile(rb"\[([ \t\r\n]*+[-+.\dNI][^\]]*+)\]")
_LONG_NUMBER = re.compile(rb"(?<![\d.])(?:[0.]++[\d.]{18}|[1-9][\d.]{18})")
_QUOTED = rb'"[^"]*+(?:""[^"]*+)*+"'


def read_objects(
    data: Bytes, out: Array, path: tuple[bytes, ...], by_lines: bool, exact: bool = False, /
) -> Run:
    return _run(_objects(bytes(data), path, by_lines), out, b".", exact)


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
        if not parse_values(values, target, separator, point, exact):
            break
        rests.append(rest)
        used = end
    return len(rests), used, b"".join(rests), bool(np.isfinite(out[: len(rests)]).all())


def _objects(text: bytes, path: tuple[bytes, ...], by_lines: bool) -> Iterator[_Row]:
    at = 0
    while opening := _OPENING[by_lines].match(text, at):
        end = text.find(b"\n", at) if by_lines else len(text)
        if not (found := _list_in_object(text, opening.end(), end, path)):
            return
        (start, stop), at = found
        rest = text[opening.end() - 1 : start] + text[stop:at]
        if by_lines:
            if text[at:end].strip(b" \t\r"):
                return
            at = end + 1
        yield text[start:stop], b",", rest.replace(b"\n", b" ") + b",\n", at


def _list_in_object(
    text: bytes, at: int, end: int, path: tuple[bytes, ...]
) -> tuple[tuple[int, int], int] | None:
    """The span of the list's content, and the end of the object."""
    span, depth, entered = None, 0, 0
    while token := _TOKEN.search(text, at, end):
        at, (name, colon) = token.end(), token.groups()
        if token[0] in b"{[":
            depth += 1
        elif token[0] in b"}]":
            if depth == entered and (not span or not depth):
                return span and (span, at)
            depth, entered = depth - 1, entered - (depth == entered)
        elif name is None or (colon and depth == entered and b"\\" in name):
            return None
        elif colon and depth == entered and name == path[entered]:
            is_list = entered + 1 == len(path)
            if not span and is_list and (values := _LIST.match(text, at, end)):
                span, at = values.span(1), values.end()
            elif not span and not is_list and text.startswith(b"{", at, end):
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
