"""A chunk of CSV or TSV: runs of regular rows by the kernel, and the others by the full rules."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from vecconv.core.batch import Batch
from vecconv.core.errors import show
from vecconv.core.limits import MAX_ROW_BYTES
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.source import Source
from vecconv.formats.delimited.cell_values import whole_ids
from vecconv.formats.delimited.rows import STRAY_QUOTES, RowReader, swallows_rows
from vecconv.formats.delimited.runs import DelimitedRunReader
from vecconv.formats.delimited.syntax import Cell, Cells
from vecconv.formats.support.chunk_parser import (
    BAD,
    Chunk,
    ChunkParser,
    Extent,
    Parsed,
    next_stretch,
)
from vecconv.formats.support.repeated_header import REPEATED_HEADERS
from vecconv.formats.support.scanning import BadRow
from vecconv.kernels import active

_TOTALS = ("", "total", "totals", "grand total", "sum", "summe", "gesamt", "all")
_SUMMED = 8
"""Of the values in a row."""


@dataclass
class DelimitedParser(ChunkParser):
    notes: Notes
    reader: RowReader
    dim: int
    converters: Mapping[int, Callable[[Cells], list[Any]]]
    """For each other column."""
    options: ReadOptions

    suffix = b"\n"

    def __post_init__(self) -> None:
        self.least_bytes_per_value = 1 if self.reader.spelling.is_packed else 2
        self._runs = DelimitedRunReader(self.reader, self.options)
        self._counts_rows = True

    def extent(self, data: memoryview, last: bool, first_unit: int) -> Extent:
        dialect, start, lines, rows = self.reader.dialect, 0, 0, 0
        if not isinstance(data.obj, bytearray):
            long_line = max(1, self.least_bytes_per_value * self.dim - 1)
            start, lines, rows = active.kernel.cut_cells(data, dialect.separator, long_line)
        rest = data[start:]
        end, more = active.kernel.cut_lines(rest[: dialect.whole_rows(_text_of(rest), last)])
        if len(rest) - end > MAX_ROW_BYTES:
            problem = f"the row is over the limit of {MAX_ROW_BYTES:,} bytes"
            raise self.notes.error(problem, f"line {first_unit + lines + more}")
        return Extent(start + end, lines + more, rows + more)

    def parse(self, chunk: Chunk) -> Parsed:
        reader, parsed = self.reader, Parsed(chunk.block)
        outer = [Cells([], []) for _ in reader.outer]
        at, text, stretch = 0, b"", 0
        while at < len(chunk.data) and self._goes_on(parsed):
            rows, used, is_taken = self._runs.read(chunk.data[at:], parsed, outer)
            if (at := at + used * is_taken) == len(chunk.data):
                break
            text, stretch = text or _text_of(chunk.data), next_stretch(stretch, rows)
            cells: list[list[Cell]] = []
            for _ in range(stretch + rows * (not is_taken)):
                at = self._by_full_rules(chunk, text, at, (parsed, cells))
                if at >= len(chunk.data) or not self._goes_on(parsed):
                    break
            for column, more in zip(outer, zip(*cells, strict=True), strict=False):
                column.add(*zip(*more, strict=True))
        by_place = dict(zip(reader.outer, outer, strict=True))
        if reader.key_at is not None:
            parsed.keys = outer[reader.key_at].texts
        for place, convert in self.converters.items():
            parsed.columns[reader.layout.names[place]] = convert(by_place[place])
        if reader.layout.row_numbers is not None:
            parsed.found = by_place[reader.layout.row_numbers].texts
        return parsed

    def completed(self, batch: Batch, parsed: Parsed, rows_before: int) -> Batch:
        layout = self.reader.layout
        self._counts_rows &= BAD not in parsed.incidents
        if self._counts_rows and layout.row_numbers is not None:
            numbers = range(rows_before, rows_before + parsed.rows)
            if list(map(str.strip, parsed.found)) != list(map(str, numbers)):
                name = layout.names[layout.row_numbers]
                raise self.notes.error(
                    f"{show(name)} began as row numbers, but later holds something else; "
                    f"--keep {show('*,' + name)} carries it"
                )
        ids = self.reader.spelling.ids
        if batch.keys and (ids == "float" or (ids and "+" in "".join(batch.keys))):
            return replace(batch, keys=whole_ids(batch.keys, self.notes))
        return batch

    def _goes_on(self, parsed: Parsed) -> bool:
        if BAD in parsed.incidents and self.options.on_bad_row != "skip":
            return False
        return self.options.limit is None or parsed.rows <= self.options.limit

    def _by_full_rules(
        self, chunk: Chunk, text: bytes, start: int, into: tuple[Parsed, list[list[Cell]]]
    ) -> int:
        """Where the row after the one at `start` begins."""
        reader, dialect, (parsed, cells) = self.reader, self.reader.dialect, into

        def line() -> str:
            number = chunk.first_unit + text.count(b"\n", 0, start)
            return f"line {number}"

        if (end := dialect.past_empty_rows(text, start)) > start:
            return end
        row, end = dialect.row_at(text, start)
        if reader.is_header(row):
            parsed.note(REPEATED_HEADERS, line)
            return end
        # With the block full, what is left is too short to be a good row.
        full, block = parsed.rows == len(chunk.block), chunk.block
        out = np.empty(block.shape[1], block.dtype) if full else block[parsed.rows]
        if b"\n" in row and swallows_rows(row, reader, out):
            end = text.index(b"\n", start) + 1
            row = bytes(text[start : end - 1]).removesuffix(b"\r")
            if dialect.separator == b"\t":  # in CSV, the line is a bad row
                parsed.note(STRAY_QUOTES, line)
        try:
            cells.append(reader.read(row, out))
        except BadRow as bad:
            parsed.note(BAD, line, bad.problem)
        else:
            assert not full
            parsed.rows, parsed.ordinary = parsed.rows + 1, False
        return end


def without_total(batches: Iterable[Batch], source: Source, limit: int | None) -> Iterator[Batch]:
    """A last row that is named like a total, and is the sum of those above, is no vector."""
    held, rows, sums = None, 0, np.zeros(1)
    for batch in filter(len, batches):
        if held is not None:
            yield held
        held, rows = None, rows + len(batch)
        with np.errstate(invalid="ignore", over="ignore"):
            sums = sums + batch.vectors[:, :_SUMMED].sum(axis=0, dtype=np.float64)
        may_end = batch.keys and (limit is None or rows < limit) and not source.written_as
        if may_end and batch.keys and batch.keys[-1].strip(" :").lower() in _TOTALS:
            held = batch
        else:
            yield batch
    if held is not None:
        last, key = held.vectors[-1, :_SUMMED], (held.keys or [""])[-1]
        rounding = min(0.006, 0.02 * np.abs(last).max(initial=0))
        is_sum = rounding and np.allclose(last, sums - last, rtol=0.01, atol=rounding)
        # One value, or a row that repeats another beside zeros, is such a sum by chance.
        repeats = np.isclose(held.vectors[:-1, :_SUMMED], last, 0.01, rounding).all(axis=1).any()
        if is_sum and rows > 2 and len(set(last.tolist())) > 1 and not repeats:
            source.notes.warn(
                f"the last row, {show(key)}, is the sum of the others; it was left out"
            )
            held = held.take(list(range(len(held) - 1)))
        elif key in ("Total", "TOTAL", "Grand Total"):
            source.notes.warn(f"the last row, {show(key)}, may be a sum; it was read too")
        yield held


def _text_of(data: memoryview) -> bytes:
    """Bytes that start with the chunk. One with a long row has its own, which spares a copy."""
    return cast(bytes, data.obj) if isinstance(data.obj, bytearray) else bytes(data)
