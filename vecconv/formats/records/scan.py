"""Reading records in chunks on threads: Python takes them apart, the kernel converts the values."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from vecconv.core.batch import Batch, Schema
from vecconv.core.errors import show
from vecconv.core.options import ReadOptions
from vecconv.core.source import Source
from vecconv.formats.records.rows import Row, RowReader
from vecconv.formats.records.syntax import (
    Frames,
    Framing,
    NotJson,
    Record,
    Span,
    find_records,
    is_blank,
)
from vecconv.formats.records.values import converted
from vecconv.formats.support.bad_rows import skip_or_refuse
from vecconv.formats.support.scanning import BadRow
from vecconv.streams.chunks import ChunkedParse

_BAD, _FATAL = "bad rows skipped", "fatal"
_MOST_LATE_FIELDS = 200  # with more, their names are data, and each would cost a cell in every row
_LEFT_OUT = "fields left out, as too many turn up late (--keep names those to carry)"


@dataclass(frozen=True)
class Chunk:
    data: bytes
    frames: Frames
    first_unit: int
    offset: int


_Late = list[tuple[int, dict[str, Any]]]  # rows, each with its fields that the first ones lack
_Incident = tuple[int, str, str, str]  # good rows before it in its chunk, kind, place, detail


@dataclass
class RecordScan:
    """The batches of `data`, which is the source itself or its text as UTF-8, from `offset`."""

    source: Source
    data: Source
    offset: int
    framing: Framing
    reader: RowReader
    schema: Schema
    options: ReadOptions

    def __iter__(self) -> Iterator[Batch]:
        self._next_unit, self._next_offset = 1, self.offset
        parser = ChunkedParse(self.data, self._cut, self._parse, suffix=b"\n")
        rows, limit = 0, self.options.limit
        self._late: dict[str, None] = {}
        with closing(parser.run(self.offset, self.options.workers)) as results:
            for batch, late, incidents in results:
                for before, *incident in incidents:
                    if limit is None or rows + before < limit:
                        self._report(rows + before, *incident)
                rows += len(batch)
                if len(batch):
                    yield self._with_late_fields(batch, late)
                if limit is not None and rows >= limit:
                    return

    def _with_late_fields(self, batch: Batch, late: _Late) -> Batch:
        """The batch with a column for every field that has turned up so far."""
        cells: dict[str, list[Any]] = {name: [None] * len(batch) for name in self._late}
        for row, fields in late:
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
                    self.source.notes.tally(_LEFT_OUT, show(name))
        return replace(batch, columns={**batch.columns, **cells})

    def _report(self, rows_before: int, what: str, place: str, detail: str) -> None:
        if what == _FATAL:
            raise self.source.error(detail, place)
        if what == _BAD:
            skip_or_refuse(self.source, self.options, detail, place, [rows_before])
        else:
            self.source.notes.tally(what, f"{place}: {detail}")

    def _cut(self, view: memoryview, last: bool) -> tuple[int, Chunk]:
        data = bytes(view)  # a view has no `find`
        frames = self._frames(data, last)
        chunk = Chunk(data, frames, self._next_unit, self._next_offset)
        used = len(data) if frames.fault else frames.used
        self._next_unit += len(frames.spans)
        self._next_offset += used
        return used, chunk

    def _frames(self, data: bytes, last: bool) -> Frames:
        return find_records(data, self.framing, last)

    def _parse(self, chunk: Chunk) -> tuple[Batch, _Late, list[_Incident]]:
        rows, fatal = self._take_apart(chunk)
        vectors, finite = converted(rows, self.schema, self.reader.storage)
        good: list[Row] = []
        incidents: list[_Incident] = []
        for row in rows:
            if row.problem:
                key = "" if row.key is None else f"key {show(row.key)}: "
                what = row.ignored_as or _BAD
                incidents.append((len(good), what, self._place(chunk, row.unit), key + row.problem))
                continue
            for what, detail in row.remarks:
                incidents.append((len(good), what, self._place(chunk, row.unit), detail))
            good.append(row)
        if fatal:
            incidents.append((len(good), _FATAL, self._place(chunk, fatal[0]), fatal[1]))
        keys = [row.key or "" for row in good] if self.schema.has_keys else None
        cells = zip(*(row.cells or () for row in good), strict=True)
        columns = dict(zip(self.schema.columns, map(list, cells), strict=False))
        late = [(number, row.late) for number, row in enumerate(good) if row.late]
        return Batch(vectors, keys, columns, known_finite=finite), late, incidents

    def _take_apart(self, chunk: Chunk) -> tuple[list[Row], tuple[int, str] | None]:
        """The rows, and the unit and problem at which reading cannot go on."""
        data, frames, options = chunk.data, chunk.frames, self.options
        rows_of = self._row_maker(chunk)
        rows: list[Row] = []
        for unit, span in enumerate(frames.spans):
            try:
                if not is_blank(data, span):
                    rows += rows_of(span, unit)
            except BadRow as bad:
                if isinstance(bad, NotJson) and self.framing is not Framing.LINES:
                    return rows, (unit, bad.problem)
                rows.append(Row(unit, problem=bad.problem))
                if options.on_bad_row != "skip":
                    break
        return rows, (len(frames.spans), frames.fault) if frames.fault else None

    def _row_maker(self, chunk: Chunk) -> Callable[[Span, int], list[Row]]:
        data, options, rows_of = chunk.data, self.options, self.reader.rows
        return lambda span, unit: rows_of(Record(data, span, options), unit)

    def _place(self, chunk: Chunk, unit: int) -> str:
        number, spans = chunk.first_unit + unit, chunk.frames.spans
        if self.framing is Framing.LINES:
            return f"line {number}"
        start = spans[unit][0] if unit < len(spans) else chunk.frames.used
        byte = f" (byte {chunk.offset + start})" if self.data is self.source else ""
        return f"record {number}{byte}"
