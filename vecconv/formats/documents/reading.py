"""Reading a document: its table is found, rewritten as a list of records, and read as those."""

import io
import re
from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from vecconv.core.batch import Batch
from vecconv.core.errors import VecconvError, show
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.documents.blocks import blocks_of
from vecconv.formats.documents.evidence import Evidence
from vecconv.formats.documents.finding import choose_table, find_tables, second_document
from vecconv.formats.documents.outline import Node, Path, dotted, outline
from vecconv.formats.documents.plan import ENTRY_NAME, make_plan
from vecconv.formats.documents.rewriting import TableRewriter
from vecconv.formats.documents.series import Series
from vecconv.formats.documents.shapes import Table
from vecconv.formats.documents.text import PIECE_BYTES, Broken, Text
from vecconv.formats.documents.wrapped import ListRewriter, find_list
from vecconv.formats.records.reading import layout_of, read_records
from vecconv.streams.text import PieceStream

Rewriter = Callable[[Node], Iterator[bytes]]


class _RowNotes(Notes):
    """Gives the number of a rewritten record as the place that its row has in the file."""

    def __init__(self, notes: Notes, path: Path, has_several: bool) -> None:
        super().__init__(notes.name, notes.said)
        self._notes, self._has_several = notes, has_several
        self._table = f" of {show(dotted(path), 100)}" if path else ""
        self.rows_before = array("q")
        """For each document so far."""

    def error(self, problem: str, place: str | None = None) -> VecconvError:
        return self._notes.error(problem, place and self._placed(place))

    def repeat(self, message: str) -> None:
        self._notes.repeat(message)

    def tally(self, what: str, example: str, count: int = 1) -> None:
        self._notes.tally(what, self._placed(example), count)

    def _placed(self, text: str) -> str:
        if not (record := re.match(r"record (\d+)", text)):
            return text
        document = bisect_right(self.rows_before, int(record[1]) - 1)
        row = f"row {int(record[1]) - self.rows_before[document - 1]}{self._table}"
        is_several = self._has_several or len(self.rows_before) > 1
        return f"document {document}, " * is_several + row + text[record.end() :]


def read_document(source: Source, data: Source, start: int, options: ReadOptions) -> Reading:
    """`data` is the source itself or its text as UTF-8, which begins at `start`."""
    text = Text(data)
    series = Series(text, start)
    try:
        root = outline(text, series.first)
        evidence = Evidence(root, second_document(text, series, root), options.vector)
        is_alone = not root.end or series.after(root.end) is None
        file = _File(source, text, series, root, is_alone, is_transcoded=data is not source)
        if tables := find_tables(evidence):
            return file.read_table(choose_table(source.notes, tables, options.vector), options)
        return file.read_list(find_list(root, options.vector, source.notes), options)
    except Broken as fault:
        raise source.error(fault.problem, f"byte {fault.at}" if data is source else None) from None


@dataclass(frozen=True)
class _File:
    source: Source
    text: Text
    series: Series
    first: Node
    is_alone: bool
    """No other document is known to follow the first."""
    is_transcoded: bool

    def read_table(self, table: Table, options: ReadOptions) -> Reading:
        notes, rows, plan = self.source.notes, 0, None
        for block in blocks_of(self.text, self.first, table):
            rows += block.rows
            if plan is None and block.rows:
                plan = make_plan(self.text, block, options, notes)
        if plan is None:
            raise notes.error(f"{show(table.name)} has no rows")
        is_counted = self.is_alone and self.first.end > 0
        rewriter = TableRewriter(self.text, table, plan, notes)
        chosen = replace(options, key=plan.key, vector=plan.vector)
        reading = read_records(*self._rewritten(rewriter.records, table.path), 0, chosen)
        schema, cells = reading.schema, plan.cells
        if plan.key == ENTRY_NAME or (cells and not cells.is_named):
            schema = replace(schema, key_name=None)
        if cells and cells.is_named and cells.values:
            schema = replace(schema, vector_columns=tuple(cells.names[n] for n in cells.values))
        if not table.path and (schema.vector_name == plan.vector != options.vector or cells):
            schema = replace(schema, vector_name=None)
        return self._counted(replace(reading, schema=schema), rows if is_counted else None)

    def read_list(self, path: Path, options: ReadOptions) -> Reading:
        rewriter = ListRewriter(self.text, path, self.source.notes)
        found = layout_of(*self._rewritten(rewriter.records, path), options)
        source, data = self._rewritten(rewriter.for_layout(found).records, path)
        reading = read_records(source, data, 0, options, items_apart=True)
        node = self.first.at(path)
        is_counted = self.is_alone and found.only_item is None
        return self._counted(reading, node.count if node and is_counted else None)

    def _counted(self, reading: Reading, rows: int | None) -> Reading:
        """The search for the table has been to the end of the file, so rows show the progress."""

        def batches(total: int) -> Iterator[Batch]:
            done = 0
            for batch in reading.batches:
                done += len(batch)
                self.source.progress = done / total
                yield batch

        if not rows:
            return reading
        return replace(reading, batches=batches(rows), estimated_rows=rows)

    def _rewritten(self, rewriter: Rewriter, path: Path) -> tuple[Source, Source]:
        """A source for the reader to report to, and one with the records."""
        notes = _RowNotes(self.source.notes, path, not self.is_alone)
        stream = io.BufferedReader(PieceStream(self._pieces(rewriter, notes.rows_before)))
        reported = Source(io.BytesIO(), notes, filename=self.source.filename)
        reported.skipped = self.source.skipped
        return reported, Source(stream, notes)

    def _pieces(self, rewriter: Rewriter, rows_before: "array[int]") -> Iterator[bytes]:
        root, rows, piece = self.first, 0, bytearray(b"[")
        try:
            while True:
                rows_before.append(rows)
                for record in rewriter(root):
                    piece += b"," * bool(rows) + record
                    rows += 1
                    if len(piece) >= PIECE_BYTES:
                        yield bytes(piece)
                        piece.clear()
                if (start := self.series.after(root.end)) is None:
                    break
                root = outline(self.text, start)
        except Broken as fault:
            places = [f"document {len(rows_before) + (fault.at >= root.end > 0)}"]
            places = places * (not self.is_alone) + [f"byte {fault.at}"] * (not self.is_transcoded)
            raise self.source.error(fault.problem, ", ".join(places)) from None
        yield bytes(piece) + b"]"
