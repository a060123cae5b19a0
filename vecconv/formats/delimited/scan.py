"""Reading the rows of CSV and TSV on threads.

`scanning.Scan` does not fit: here a row may take many lines, and has other columns beside its key.
"""

from array import array
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from vecconv.core.batch import Array, Batch, Schema
from vecconv.core.errors import show
from vecconv.core.limits import MAX_ROW_BYTES
from vecconv.core.options import ReadOptions
from vecconv.core.source import Source
from vecconv.formats.delimited.keys import whole_ids
from vecconv.formats.delimited.quotes import STRAY_QUOTES, swallows_rows
from vecconv.formats.delimited.rows import RowReader, count_byte
from vecconv.formats.delimited.syntax import Cell
from vecconv.formats.support.bad_rows import skip_or_refuse
from vecconv.formats.support.repeated_header import REPEATED_HEADERS
from vecconv.formats.support.scanning import BadRow
from vecconv.kernels import active
from vecconv.streams.chunks import ChunkedParse

_TOTALS = ("Total", "TOTAL", "Grand Total")


class _Chunk(NamedTuple):
    data: memoryview
    block: Array
    first_line: int


@dataclass
class _Parsed:
    block: Array
    rows: int = 0
    finite: bool = True
    keys: list[str] = field(default_factory=list)
    cells: list[list[Cell]] = field(default_factory=list)
    bad: "array[int]" = field(default_factory=lambda: array("I"))
    """For each bad row, the number of good ones before it."""
    first_bad: tuple[str, str] = ("", "")
    """The problem and its place."""
    remarks: dict[str, list[int]] = field(default_factory=dict)
    """For each thing worth a warning, its first line and its count."""

    def remark(self, what: str, line: Callable[[], int]) -> None:
        if what not in self.remarks:
            self.remarks[what] = [line(), 0]
        self.remarks[what][1] += 1


@dataclass
class DelimitedScan:
    """The batches of `data` from byte `offset`, where line `first_line` starts."""

    source: Source
    data: Source
    reader: RowReader
    schema: Schema
    converters: Mapping[int, Callable[[Cell], Any]]
    """For each other column."""
    options: ReadOptions
    offset: int
    first_line: int

    def __iter__(self) -> Iterator[Batch]:
        self._next_line, rows, limit = self.first_line, 0, self.options.limit
        self._counts_rows = self.reader.layout.row_numbers is not None
        last_key = ""
        parser = ChunkedParse(self.data, self._cut, self._parse, suffix=b"\n")
        with closing(parser.run(self.offset, self.options.workers)) as results:
            for parsed in results:
                self._handle_bad_rows(parsed, rows)
                for what, (line, count) in parsed.remarks.items():
                    self.source.notes.tally(what, f"line {line}", count)
                if parsed.rows:
                    yield self._batch(parsed, rows)
                rows += parsed.rows
                if limit is not None and rows >= limit:
                    return
                last_key = parsed.keys[-1] if parsed.keys else last_key
        if last_key in _TOTALS:
            self.source.notes.warn(f"the last row, {show(last_key)}, may be a sum; it was read too")

    def _handle_bad_rows(self, parsed: _Parsed, rows_before: int) -> None:
        limit, (problem, place) = self.options.limit, parsed.first_bad
        places = [rows_before + row for row in parsed.bad]
        if not (places := [row for row in places if limit is None or row < limit]):
            return
        skip_or_refuse(self.source, self.options, problem, place, places)
        self._counts_rows = False

    def _batch(self, parsed: _Parsed, rows_before: int) -> Batch:
        layout, notes = self.reader.layout, self.source.notes
        cells = dict(zip(self.reader.outer, zip(*parsed.cells, strict=True), strict=False))
        if self._counts_rows and layout.row_numbers is not None:
            found = [text.strip() for text, _ in cells[layout.row_numbers]]
            if found != list(map(str, range(rows_before, rows_before + parsed.rows))):
                name = show(layout.names[layout.row_numbers])
                notes.warn(f"{name} was left out as row numbers, but later holds something else")
        columns = {
            layout.names[column]: list(map(convert, cells[column]))
            for column, convert in self.converters.items()
        }
        keys = parsed.keys if self.schema.has_keys else None
        if keys and self.reader.spelling.ids == "float":
            keys = whole_ids(keys, notes)
        return Batch(parsed.block[: parsed.rows], keys, columns, known_finite=parsed.finite)

    def _cut(self, data: memoryview, last: bool) -> tuple[int, _Chunk]:
        if count_byte(data, b'"'):
            data_end = self.reader.dialect.whole_rows(bytes(data), last)
        else:
            data_end = len(data)
        end, lines = active.kernel.cut_lines(data[:data_end])
        if len(data) - end > MAX_ROW_BYTES:
            problem = f"the row is over the limit of {MAX_ROW_BYTES:,} bytes"
            raise self.source.error(problem, f"line {self._next_line + lines}")
        least_bytes_per_value = 1 if self.reader.spelling.packing else 2
        rows = min(lines, end // (least_bytes_per_value * self.schema.dim))
        block = self.source.allocate((rows, self.schema.dim), self.schema.dtype)
        chunk = _Chunk(data[:end], block, self._next_line)
        self._next_line += lines
        return end, chunk

    def _parse(self, chunk: _Chunk) -> _Parsed:
        parsed, reader, dialect = _Parsed(chunk.block), self.reader, self.reader.dialect
        at, text, by_runs = 0, b"", reader.has_runs
        spare = np.empty(self.schema.dim, self.schema.dtype)

        def line() -> int:
            return chunk.first_line + text.count(b"\n", 0, start)

        while at < len(chunk.data):
            if by_runs and (run := reader.run(chunk.data[at:], chunk.block[parsed.rows :])):
                rows, used, keys, finite = run
                at, parsed.rows, parsed.finite = (
                    at + used,
                    parsed.rows + rows,
                    parsed.finite & finite,
                )
                parsed.keys += keys
                if at == len(chunk.data):
                    break
            else:
                by_runs = False
            text = text or bytes(chunk.data)
            start, (row, at) = at, dialect.row_at(text, at)
            if dialect.is_empty_row(row):
                continue
            if reader.is_header(row):
                parsed.remark(REPEATED_HEADERS, line)
                continue
            if b"\n" in row and swallows_rows(row, reader, spare):
                at = text.index(b"\n", start) + 1
                row = text[start : at - 1].removesuffix(b"\r")
                if dialect.separator == b"\t":  # in CSV, the line is a bad row
                    parsed.remark(STRAY_QUOTES, line)
            try:
                # With the block full, what is left is too short to be a good row.
                full = parsed.rows == len(chunk.block)
                cells = reader.read(row, spare if full else chunk.block[parsed.rows])
            except BadRow as bad:
                if not parsed.bad:
                    parsed.first_bad = bad.problem, f"line {line()}"
                parsed.bad.append(parsed.rows)
                if self.options.on_bad_row != "skip":
                    break
            else:
                parsed.rows, parsed.finite = parsed.rows + 1, False
                parsed.cells.append(cells)
                if reader.key_at is not None:
                    parsed.keys.append(cells[reader.key_at][0])
        return parsed
