"""Reading rows of any delimited format: the kernel takes the regular ones, Python the rest.

A format gives a `ChunkParser`, most often a `Scanner`. `Scan` runs it over chunks on threads, and
then, in row order, applies what all share: skipping or refusing bad rows, and checking the count.
"""

import re
from abc import abstractmethod
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from vecconv.cells.bad_rows import skip_or_refuse
from vecconv.cells.numbers import rounding_problem, text_dtype
from vecconv.core.batch import Array, Batch, DType, Schema
from vecconv.core.errors import counted, show
from vecconv.core.limits import MAX_DIM, MAX_KEY_BYTES, MAX_ROW_BYTES
from vecconv.core.options import ReadOptions
from vecconv.core.packed_keys import PackedKeys
from vecconv.core.source import Source
from vecconv.formats.support.chunk_parser import (
    BAD,
    FATAL,
    Chunk,
    ChunkParser,
    Extent,
    Incidents,
    Parsed,
)
from vecconv.kernels.interface import Cut, Run
from vecconv.streams.chunks import ChunkedParse
from vecconv.streams.text import undecodable

_LINE = re.compile(rb"[^\n]*+\n")
_DENSE_CELL_BYTES = 24
_CELLS_AT_ONCE = 1 << 18
_TYPE_SAMPLE_BYTES = 1 << 16


class Scanned(NamedTuple):
    """What `Scanner.one` made of a unit (a line or a record)."""

    used: int
    key: str | None = None
    is_row: bool = True
    remark: str | None = None
    """Worth a warning, in the plural: "keys with spaces"."""
    promised: int = 0
    """The rows that a header in the middle of the file adds to the count."""


class BadRow(Exception):
    def __init__(self, problem: str, used: int | None = None, units_back: int = 0) -> None:
        self.problem = problem
        self.used = used
        """The row's size, if reading can go on after it."""
        self.units_back = units_back
        """The fault lies this many units before the one being read."""


class Scanner(ChunkParser):
    """The parser of rows that are a key and values, each in one unit."""

    unit = "line"
    longest_raw_key = MAX_KEY_BYTES
    has_plain_keys = False
    """Those of a run need only be decoded from UTF-8."""

    def __init__(self, dim: int, options: ReadOptions) -> None:
        self.dim = dim
        self.options = options

    @abstractmethod
    def cut(self, data: memoryview) -> Cut: ...

    @abstractmethod
    def run(self, data: memoryview, out: Array) -> Run:
        """Read regular rows until one is not."""

    @abstractmethod
    def decode_keys(self, raw: bytes) -> list[str] | None:
        """The keys of a run. On a ValueError, its rows are read again one at a time."""

    @abstractmethod
    def one(self, data: memoryview, at: int, out: Array) -> Scanned:
        """Read the unit at `at` by the full rules into the row `out`, or raise BadRow."""

    def decode_key(self, raw: bytes, encoding: str, errors: str, used: int) -> str:
        if len(raw) > self.longest_raw_key:
            raise BadRow(f"the key {show(raw)} is over the limit of {MAX_KEY_BYTES:,} bytes", used)
        try:
            return raw.decode(encoding, errors)
        except UnicodeError as error:
            problem = f"the key {show(raw)} is {undecodable(error, self.options)}"
            raise BadRow(problem, used) from None

    def extent(self, data: memoryview, last: bool, first_unit: int) -> Extent:
        end, units = self.cut(data)
        # The parser gets a row that never ends too, and names what is wrong with it.
        return Extent(len(data) if last or len(data) - end > MAX_ROW_BYTES else end, units, units)

    def parse(self, chunk: Chunk) -> Parsed:
        parsed = Parsed(chunk.block)
        at, unit, careful_until = 0, chunk.first_unit, 0
        while at < len(chunk.data):
            if at >= careful_until:
                rows, used, raw, ordinary = self.run(chunk.data[at:], chunk.block[parsed.rows :])
                may_pack = chunk.is_loading and self.has_plain_keys and used == len(chunk.data)
                if may_pack and (packed := PackedKeys.of_lines(raw, rows)):
                    return Parsed(chunk.block, rows, cast(list[str], packed), ordinary=ordinary)
                try:
                    parsed.keys += (rows and self.decode_keys(raw)) or []
                except ValueError:
                    careful_until = at + used
                else:
                    at, unit = at + used, unit + rows
                    parsed.rows += rows
                    parsed.ordinary &= ordinary
            if at < len(chunk.data):
                step_size = self._parse_one(chunk, parsed, at, unit)
                if step_size is None:
                    break
                at, unit = at + step_size, unit + 1
        return parsed

    def _parse_one(self, chunk: Chunk, parsed: Parsed, at: int, unit: int) -> int | None:
        """Returns the bytes used, or None if reading cannot go on."""
        row = np.empty(self.dim, chunk.block.dtype)
        try:
            step = self.one(chunk.data, at, row)
        except BadRow as bad:
            place = partial(self._place, chunk, unit - bad.units_back, at)
            parsed.note(FATAL if bad.used is None else BAD, place, bad.problem)
            return bad.used if self.options.on_bad_row == "skip" else None
        parsed.promised += step.promised
        if step.remark:
            parsed.note(step.remark, partial(self._place, chunk, unit, at), show(step.key or ""))
        if step.is_row:
            chunk.block[parsed.rows] = row
            parsed.rows += 1
            parsed.ordinary = False
            if step.key is not None:
                parsed.keys.append(step.key)
        return step.used

    def _place(self, chunk: Chunk, unit: int, at: int) -> str:
        if self.unit == "line" or chunk.offset is None:
            return f"{self.unit} {unit}"
        # The prefix is no part of the file.
        at = max(at, len(self.prefix)) if chunk.first_unit == 1 else at
        return f"{self.unit} {unit} (byte {chunk.offset + at})"


def line_at(data: memoryview, at: int) -> bytes:
    """The line that starts at `at`, with its LF."""
    if match := _LINE.match(data, at):
        return match[0]
    raise BadRow(f"the line is over the limit of {MAX_ROW_BYTES:,} bytes")


def check_dim(source: Source, dim: int, place: str) -> None:
    if not 1 <= dim <= MAX_DIM:
        raise source.error(f"expected a width from 1 to {MAX_DIM:,}, found {dim:,}", place)


def scanned_dtype(data: Source, parser: ChunkParser, dim: int, offset: int) -> DType:
    """`text_dtype` by the first rows from byte `offset`."""

    def parse_sample() -> None:
        size = min(_TYPE_SAMPLE_BYTES + 32 * dim, MAX_ROW_BYTES)  # a row of doubles, at least
        text = data.peek(offset + size)[offset:]
        is_all = len(text) < size
        sample = memoryview(parser.prefix + text + parser.suffix * is_all)
        end, _, rows, found = parser.extent(sample, is_all, 1)
        rows = min(rows, end // max(1, parser.least_bytes_per_value * dim))
        parser.parse(Chunk(sample[:end], np.empty((rows, dim), np.float32), 1, None, found, False))

    return text_dtype(parser.options, parse_sample)


@dataclass
class Scan:
    """The batches of `data` from byte `offset`, where unit number `first_unit` starts."""

    source: Source
    data: Source
    """The source itself, or its text as UTF-8."""
    parser: ChunkParser
    schema: Schema
    offset: int
    first_unit: int = 1
    bytes_per_cell: float | None = None
    """The file's bytes for each cell of the other columns, which become Python's objects."""

    def __iter__(self) -> Iterator[Batch]:
        parser, options = self.parser, self.parser.options
        self._next_unit, self._next_offset = self.first_unit, self.offset - len(parser.prefix)
        chunks = ChunkedParse(self.data, self._cut, self._parse, parser.prefix, parser.suffix)
        if self.source.is_loading and self.data.size is not None:  # else memory is tighter
            chunks.bytes_held = lambda parsed: parsed.block.nbytes
        workers, per_cell = options.workers, self.bytes_per_cell
        if per_cell and per_cell < _DENSE_CELL_BYTES and not self.source.is_loading:
            # Such cells are made under the GIL, so more workers would only hold more of them.
            workers, chunks.most_bytes = 1, round(_CELLS_AT_ONCE * per_cell)
        rows = skipped = promised = 0
        with closing(chunks.run(self.offset, workers)) as results:
            for parsed in results:
                for what, incidents in parsed.incidents.items():
                    skipped += self._handle(what, incidents, rows)
                keys = parsed.keys if self.schema.has_keys else None
                vectors = parsed.block[: parsed.rows]
                batch = Batch(vectors, keys, parsed.columns, known_finite=parsed.ordinary)
                if len(batch := parser.completed(batch, parsed, rows)):
                    yield batch
                rows, promised = rows + parsed.rows, promised + parsed.promised
                if options.limit is not None and rows >= options.limit:
                    return
        if self.schema.rows is not None:
            check_count(self.source, self.schema.rows + promised, rows + skipped, options)

    def _parse(self, chunk: Chunk) -> Parsed:
        parsed = self.parser.parse(chunk)
        is_open = self.parser.exact and not parsed.ordinary
        if is_open and (problem := rounding_problem(chunk.data, parsed.block[: parsed.rows])):
            raise self.source.error(problem)
        return parsed

    def _handle(self, what: str, incidents: Incidents, rows_before: int) -> int:
        """Report incidents or raise their error. Returns the number of rows skipped."""
        options = self.parser.options
        places = [rows_before + row for row in incidents.rows_before]
        if options.limit is not None:
            places = places[: bisect_left(places, options.limit)]
        if not places:
            return 0
        if what == FATAL:
            raise self.source.error(incidents.detail, incidents.place)
        if what == BAD:
            if options.on_bad_row != "skip":
                self.data.forget_peeked()  # the file is read again, to see whether skipping helps
            skip_or_refuse(self.source, options, incidents.detail, incidents.place, places)
            return len(places)
        example = ": ".join(filter(None, (incidents.place, incidents.detail)))
        self.source.notes.tally(what, example, len(places))
        return 0

    def _cut(self, data: memoryview, last: bool) -> tuple[int, Chunk]:
        end, units, rows, found = self.parser.extent(data, last, self._next_unit)
        # Counting by bytes as well keeps a flood of blank lines from reserving a row each.
        rows = min(rows, end // max(1, self.parser.least_bytes_per_value * self.schema.dim))
        block = self.source.allocate((rows, self.schema.dim), self.schema.dtype)
        offset = self._next_offset if self.data is self.source else None
        is_loading = self.source.is_loading
        chunk = Chunk(data[:end], block, self._next_unit, offset, found, is_loading, units)
        self._next_unit += units
        self._next_offset += end
        return end, chunk


def check_count(source: Source, promised: int | None, found: int, options: ReadOptions) -> None:
    if promised is None or found == promised:
        return
    counts = f"the header promises {counted(promised, 'row')}, but the file has {found:,}"
    if found > promised:
        source.notes.warn(f"{counts}; all were read")
    elif not options.ignore_count:
        raise source.error(f"{counts}; it may be cut short. --ignore-count reads what is there")


def estimate_rows(source: Source, start: int, cut: Cut) -> int | None:
    """Scale the units in a sample that begins at `start` up to the whole file."""
    sample_bytes, units = cut
    if source.size is None or not sample_bytes:
        return None
    return round((source.size - start) * units / sample_bytes)
