"""The records of a chunk: runs of regular ones by the kernel, and the others by the full rules."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from vecconv.cells.bad_rows import Faults
from vecconv.cells.lists import Numerals
from vecconv.cells.packed import Packing
from vecconv.cells.vector_decoder import VectorDecoder
from vecconv.core.batch import Array, Batch, Schema
from vecconv.core.errors import show
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.formats.records.rows import RecordReader, Row
from vecconv.formats.records.runs import RunReader
from vecconv.formats.records.syntax import (
    Frames,
    Framing,
    NotJson,
    Record,
    Span,
    find_records,
    is_blank,
)
from vecconv.formats.support.chunk_parser import (
    BAD,
    FATAL,
    Chunk,
    ChunkParser,
    Extent,
    Parsed,
    next_stretch,
)
from vecconv.formats.support.scanning import BadRow
from vecconv.kernels import active

_MOST_LATE_FIELDS = 200  # with more, their names are data, and each would cost a cell in every row
_PARSED = (np.float32, np.float64)


class Text(NamedTuple):
    """A chunk as the full rules need it."""

    data: bytes
    frames: Frames


@dataclass
class RecordParser(ChunkParser):
    notes: Notes
    framing: Framing
    reader: RecordReader
    decoder: VectorDecoder | None
    schema: Schema
    options: ReadOptions
    starts_with_single_rows: bool
    """None of the first records has several."""

    suffix = b"\n"
    least_bytes_per_value = 1  # in base64

    def __post_init__(self) -> None:
        self._late: dict[str, None] = {}
        self._runs = self._run_reader()

    def extent(self, data: memoryview, last: bool, first_unit: int) -> Extent:
        # Rows of the final matrix are set aside only where no record can need more than one.
        rows_each = bool(self._runs and self.reader.has_one_row)
        if self._runs and self.framing is Framing.LINES:
            end, lines = active.kernel.cut_lines(data)
            if lines:
                return Extent(end, lines, lines * rows_each)
        elif self._runs and not last and (spans := active.kernel.find_objects(data, 0, -1)):
            return Extent(spans[-1][1], len(spans), len(spans) * rows_each)
        text = self._text(data, last)
        end = len(data) if text.frames.fault else text.frames.used
        units = len(text.frames.spans)
        return Extent(end, units, units * rows_each, text)

    def parse(self, chunk: Chunk) -> Parsed:
        parsed = Parsed(chunk.block, columns={name: [] for name in self.schema.columns})
        if not self._runs:
            if not self._at_once(chunk.found, parsed):
                self._by_full_rules(chunk, range(len(chunk.found.frames.spans)), parsed)
        elif not self._by_runs(chunk, self._runs, parsed):
            return parsed
        if chunk.found and (frames := chunk.found.frames).fault:
            parsed.note(FATAL, partial(self._place, chunk, len(frames.spans)), frames.fault)
        return parsed

    def completed(self, batch: Batch, parsed: Parsed, rows_before: int) -> Batch:
        """The batch with a column for every field that has turned up so far.

        `parsed.found` has rows, each with its fields that the first records lack.
        """
        cells: dict[str, list[Any]] = {name: [None] * len(batch) for name in self._late}
        for row, fields in parsed.found:
            for name, value in fields.items():
                if (
                    name not in cells
                    and len(cells) < _MOST_LATE_FIELDS
                    and name not in batch.columns
                ):
                    self._late[name], cells[name] = None, [None] * len(batch)
                if name in cells:
                    cells[name][row] = value
                else:
                    raise self.notes.error(
                        f"over {_MOST_LATE_FIELDS} fields turn up after the first records, such as "
                        f"{show(name)}; name those to carry with --keep, or none with --keep ''"
                    )
        return replace(batch, columns={**batch.columns, **cells}) if cells else batch

    def _run_reader(self) -> RunReader | None:
        layout, decoder, dtype = self.reader.layout, self._packed_by, self.schema.dtype
        has_one_item = self.starts_with_single_rows and layout.only_item is None
        is_one_list = (self.reader.has_one_row or has_one_item) and not layout.is_wide
        if not self.decoder or not is_one_list or dtype not in _PARSED:
            return None
        if decoder and (decoder.header or decoder.packing != Packing("base64", dtype, decoder.dim)):
            return None
        return RunReader(self.reader, self.framing is Framing.LINES, self.options, bool(decoder))

    @property
    def _packed_by(self) -> VectorDecoder | None:
        return self.decoder if self.decoder and self.decoder.packing else None

    def _at_once(self, text: Text, parsed: Parsed) -> bool:
        """Whether all the records were regular, in a way that runs do not cover, and were read."""
        decoder, data, layout = self._packed_by, text.data, self.reader.layout
        if not decoder or layout.only_item is not None or layout.is_wide:
            return False
        texts = [data[a:b] for a, b in text.frames.spans if not is_blank(data, (a, b))]
        if not 0 < len(texts) <= len(data) // decoder.dim:
            return False
        vectors = RunReader(self.reader, False, self.options).read_packed(texts, decoder, parsed)
        parsed.block = parsed.block if vectors is None else vectors
        return vectors is not None

    def _text(self, view: memoryview, last: bool) -> Text:
        data = bytes(view)  # a view has no `find`
        return Text(data, find_records(data, self.framing, last))

    def _by_runs(self, chunk: Chunk, runs: RunReader, parsed: Parsed) -> bool:
        """Whether reading can go on."""
        at = unit = stretch = 0
        if not self.reader.has_one_row:
            dim = self.schema.dim
            parsed.block = np.empty(
                (min(chunk.units, len(chunk.data) // dim), dim), self.schema.dtype
            )
        while True:
            rows, used, is_taken = runs.read(chunk.data[at:], parsed)
            if is_taken and at + used == len(chunk.data):
                return True
            chunk = chunk._replace(found=chunk.found or self._text(chunk.data, False))
            if not (unit or rows) and self._at_once(chunk.found, parsed):  # base64 with escapes
                return True
            spans, stretch = chunk.found.frames.spans, next_stretch(stretch, rows)
            units = range(unit + rows * is_taken, min(unit + rows + stretch, len(spans)))
            if not self._by_full_rules(chunk, units, parsed):
                return False
            if (unit := units.stop) == len(spans):
                return True
            at = spans[unit - 1][1]

    def _by_full_rules(self, chunk: Chunk, units: range, parsed: Parsed) -> bool:
        """Whether reading can go on."""
        rows, fatal = self._take_apart(chunk.found, units)
        vectors, ordinary = self._vectors([row for row in rows if not row.problem], chunk)
        if self._runs:
            if (extra := len(vectors) - len(units)) > 0:
                parsed.block = np.concatenate((parsed.block, vectors[:extra]))
            parsed.block[parsed.rows :][: len(vectors)] = vectors
        else:
            parsed.block = vectors
        parsed.ordinary &= ordinary
        for row in rows:
            if row.problem:
                key = "" if row.key is None else f"key {show(row.key)}: "
                place = partial(self._place, chunk, row.unit)
                parsed.note(BAD, place, key + row.problem)
                continue
            for what, detail in row.remarks:
                parsed.note(what, partial(self._place, chunk, row.unit), detail)
            if row.late:
                parsed.found.append((parsed.rows, row.late))
            parsed.rows += 1
        good = [row for row in rows if not row.problem]
        parsed.keys += [row.key or "" for row in good]
        cells = zip(*(row.cells or () for row in good), strict=True)
        for column, more in zip(parsed.columns.values(), cells, strict=False):
            column += more
        if fatal:
            parsed.note(FATAL, partial(self._place, chunk, fatal[0]), fatal[1])
        return not fatal and (BAD not in parsed.incidents or self.options.on_bad_row == "skip")

    def _vectors(self, rows: list[Row], chunk: Chunk) -> tuple[Array, bool]:
        """The good rows' values, and `Parsed.ordinary` of them. Others get a problem."""
        dim, dtype, cells = self.schema.dim, self.schema.dtype, [row.vector for row in rows]
        if self.decoder is None or not rows:
            return np.empty((len(rows), dim), dtype), True
        # No more good rows fit the chunk. A flood of short lists must not reserve a row each.
        most = max(1, len(chunk.data) // dim)
        are_lists = all(type(cell) is Numerals and cell.separator == b"," for cell in cells)
        if are_lists and len(rows) <= most and dtype in _PARSED:
            # As members of an object, the kernel converts them all in one call.
            parts: list[bytes | memoryview] = [b'],"":['] * (2 * len(rows) + 1)
            parts[0], parts[1::2], parts[-1] = b',"":[', [cell.text for cell in cells], b"]"
            block, text = np.empty((len(rows), dim), dtype), memoryview(b"".join(parts))
            count, _, _, ordinary = active.kernel.read_json_members(text, block, 2, self.exact)
            if count == len(rows):
                return block, ordinary
        blocks = []
        for start in range(0, len(rows), most):
            faults: Faults = {}
            block = self.decoder.decode(cells[start : start + most], faults)
            blocks.append(block.copy() if faults else block)
            for at, problem in faults.items():
                rows[start + at].problem = problem
        return blocks[0] if len(blocks) == 1 else np.concatenate(blocks), False

    def _take_apart(self, text: Text, units: range) -> tuple[list[Row], tuple[int, str] | None]:
        """The rows, and the unit and problem at which reading cannot go on."""
        rows_of = self._row_maker(text)
        rows: list[Row] = []
        for unit in units:
            try:
                if not is_blank(text.data, span := text.frames.spans[unit]):
                    rows += rows_of(span, unit)
            except BadRow as bad:
                if isinstance(bad, NotJson) and self.framing is not Framing.LINES:
                    return rows, (unit, bad.problem)
                rows.append(Row(unit, problem=bad.problem))
                if self.options.on_bad_row != "skip":
                    break
        return rows, None

    def _row_maker(self, text: Text) -> Callable[[Span, int], list[Row]]:
        data, options, rows_of = text.data, self.options, self.reader.rows
        return lambda span, unit: rows_of(Record(data, span, options), unit)

    def _place(self, chunk: Chunk, unit: int) -> str:
        number, frames = chunk.first_unit + unit, chunk.found.frames
        if self.framing is Framing.LINES:
            return f"line {number}"
        start = frames.spans[unit][0] if unit < len(frames.spans) else frames.used
        byte = "" if chunk.offset is None else f" (byte {chunk.offset + start})"
        return f"record {number}{byte}"
