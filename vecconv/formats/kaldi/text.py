"""Text archives: `key  [ 0.5 2 ]` on a line. A matrix starts each row on a new line."""

import re

from vecconv.cells.numbers import values_problem
from vecconv.core.batch import Array, Schema
from vecconv.core.errors import show
from vecconv.core.limits import MAX_ROW_BYTES
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.kaldi.shapes import matrix_problem
from vecconv.formats.support.scanning import (
    BadRow,
    Scan,
    Scanned,
    Scanner,
    check_dim,
    estimate_rows,
    line_at,
    scanned_dtype,
)
from vecconv.kernels import active
from vecconv.kernels.interface import Cut, Run
from vecconv.streams.text import as_utf8, utf8_errors

_OPENING = rb"([^\0- ]++)[ \t]++\["
_FIRST = re.compile(rb"\s*+" + _OPENING + rb"([^\]]*+)(\]?)")
_VECTOR = re.compile(rb"[ \t]*+" + _OPENING)
_MATRIX = re.compile(rb"\s*+" + _OPENING + rb"([^\]]*+)\][ \t\r]*+\n")
_MATRIX_END = re.compile(rb"\][ \t\r]*+\n")
_BLANK = re.compile(rb"\s*+\Z")


def read_text(source: Source, options: ReadOptions) -> Reading:
    data, start = as_utf8(source, options)
    size = 1 << 16
    while (first := _FIRST.match(sample := data.peek(size), start)) and not first[3]:
        if len(sample) < size or size > MAX_ROW_BYTES or b"\n" in first[2].strip():
            break
        size *= 4
    if not first:
        problem = f"expected a key and values in brackets, found {show(sample[start:].lstrip())}"
        raise source.error(problem, "line 1")
    if b"\n" in first[2].strip():
        raise source.error(matrix_problem("several"), f"record 1, key {show(first[1])}")
    check_dim(source, dim := len(first[2].split()), "line 1")
    is_matrix = first[2].lstrip(b" \t\r").startswith(b"\n")
    scanner = (_Matrices if is_matrix else _Vectors)(dim, options)
    schema = Schema(dim, scanned_dtype(data, scanner, dim, start), has_keys=True)
    estimate = estimate_rows(source, start, scanner.cut(memoryview(sample)[start:]))
    return Reading(schema, Scan(source, data, scanner, schema, start), estimate)


class _Vectors(Scanner):
    suffix = b"\n"

    def cut(self, data: memoryview) -> Cut:
        return active.kernel.cut_lines(data)

    def run(self, data: memoryview, out: Array) -> Run:
        return 0, 0, b"", True  # the kernel has no loop for brackets, and parses row by row

    def decode_keys(self, raw: bytes) -> None:
        return None

    def one(self, data: memoryview, at: int, out: Array) -> Scanned:
        line = line_at(data, at)
        used, line = len(line), line.rstrip()
        if not line:
            return Scanned(used, is_row=False)
        if not (opening := _VECTOR.match(line)):
            raise BadRow(f"expected a key and values in brackets, found {show(line)}", used)
        if opening.end() == len(line):
            raise BadRow(f"expected a vector after the key {show(opening[1])}, found a matrix")
        if not line.endswith(b"]"):
            problem = f"expected ']' at the end of the line, found {show(line[-20:])}"
            raise BadRow(f"{problem}; it may be cut short", used)
        return self._row(opening[1], line[opening.end() : -1], out, used)

    def _row(self, key: bytes, values: bytes, out: Array, used: int) -> Scanned:
        if not active.kernel.parse_values(values, out, b" ", b".", self.exact):
            problem = values_problem(re.findall(rb"[^ \t\r\n]+", values), self.dim, out.dtype)
            raise BadRow(f"{problem} after the key {show(key)}", used)
        return Scanned(used, self.decode_key(key, "utf-8", utf8_errors(self.options), used))


class _Matrices(_Vectors):
    unit = "record"

    def cut(self, data: memoryview) -> Cut:
        ends = [found.end() for found in _MATRIX_END.finditer(data)]
        return max(ends, default=0), len(ends)

    def one(self, data: memoryview, at: int, out: Array) -> Scanned:
        if _BLANK.match(data, at):
            return Scanned(len(data) - at, is_row=False)
        if not (entry := _MATRIX.match(data, at)):
            found = show(bytes(data[at : at + 200]).lstrip())
            raise BadRow(f"expected a key and values in brackets, found {found}")
        if rows := entry[2].strip().count(b"\n"):
            raise BadRow(matrix_problem(f"{rows + 1:,}"), entry.end() - at)
        return self._row(entry[1], entry[2], out, entry.end() - at)
