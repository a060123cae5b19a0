"""Reading a document: its table is found, rewritten as a list of records, and read as those."""

import io
import re
from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from vecconv.core.batch import Batch
from vecconv.core.errors import VecconvError, show
from vecconv.core.limits import MAX_ROW_BYTES
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.documents.finding import Series, second_document
from vecconv.formats.documents.outline import Outline, outline
from vecconv.formats.documents.rewriting import TableRewriter, blocks_of
from vecconv.formats.documents.text import PIECE_BYTES, Broken, JsonText
from vecconv.formats.documents.wrapped import ListRewriter
from vecconv.formats.records.reading import layout_of, read_records
from vecconv.roles.nodes import Path, dotted
from vecconv.roles.table_choice import choose_table
from vecconv.roles.table_search import find_tables
from vecconv.roles.tables import FoundTable, Shape
from vecconv.streams.text import PieceStream

Rewriter = Callable[[Outline], Iterator[bytes]]


class _RowNotes(Notes):
    """Gives the number of a rewritten record as the place that its row has in the file."""

    def __init__(self, notes: Notes, path: Path, has_several: bool) -> None:
        super().__init__(notes.name, notes.said)
        self.remarks = notes.remarks
        self._notes, self._has_several = notes, has_several
        self._table = f" of {show(dotted(path), 100)}" if path else ""
        self.rows_before = array("q")
        """For each document so far."""

    def error(self, problem: str, place: str | None = None) -> VecconvError:
        return self._notes.error(problem, place and self._placed(place))

    def repeat(self, message: str) -> None:
        self._notes.repeat(message)

    def tally(self, what: str, example: str, count: int = 1, *, remark: bool = False) -> None:
        self._notes.tally(what, self._placed(example), count, remark=remark)

    def _placed(self, text: str) -> str:
        if not (record := re.match(r"record (\d+)", text)):
            return text
        document = bisect_right(self.rows_before, int(record[1]) - 1)
        row = f"row {int(record[1]) - self.rows_before[document - 1]}{self._table}"
        is_several = self._has_several or len(self.rows_before) > 1
        return f"document {document}, " * is_several + row + text[record.end() :]


def read_document(source: Source, data: Source, start: int, options: ReadOptions) -> Reading:
    """`data` is the source itself or its text as UTF-8, which begins at `start`."""
    text = JsonText(data)
    series = Series(text, start)
    try:
        root = outline(text, series.first)
        tables = find_tables(root, options.vector, second_document(text, series, root))
        if not tables:
            raise source.error(
                f"the record is over the limit of {MAX_ROW_BYTES:,} bytes, and no table of vectors "
                "was found in it",
                "record 1",
            )
        table = choose_table(tables, options.vector, source.notes)
        is_alone = not root.end or series.after(root.end) is None
        file = _DocumentFile(source, text, series, root, is_alone, is_transcoded=data is not source)
        if table.shape is Shape.RECORDS:
            return file.read_list(table.path, options)
        return file.read_table(table, options)
    except Broken as fault:
        raise source.error(fault.problem, f"byte {fault.at}" if data is source else None) from None


@dataclass(frozen=True)
class _DocumentFile:
    source: Source
    text: JsonText
    series: Series
    first: Outline
    is_alone: bool
    """No other document is known to follow the first."""
    is_transcoded: bool

    def read_table(self, table: FoundTable, options: ReadOptions) -> Reading:
        notes, rows, rewriter = self.source.notes, 0, None
        for block in blocks_of(self.text, self.first, table):
            rows += block.rows
            if rewriter is None and block.rows:
                rewriter = TableRewriter(self.text, block, options, notes)
        if rewriter is None:
            raise notes.error(f"{show(table.name)} has no rows")
        is_counted = self.is_alone and self.first.end > 0 and table.shape is not Shape.GROUPS_BY_ID
        named = rewriter.roles.names
        chosen = replace(options, key=rewriter.key, vector=rewriter.vector)
        if named["text_name"] and options.text:
            chosen = replace(chosen, text=named["text_name"])
        reading = read_records(*self._rewritten(rewriter.records, table.path), 0, chosen)
        own = {
            name: named[name]
            for name in ("key_name", "vector_name", "vector_columns", "names_lists")
        }
        schema = replace(reading.schema, **own)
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
        root, rows, size, records = self.first, 0, 0, list[bytes]()
        yield b"["
        try:
            while True:
                rows_before.append(rows)
                for record in rewriter(root):
                    records.append(record)
                    rows += 1
                    if (size := size + len(record)) >= PIECE_BYTES:
                        yield b",".join(records)
                        size, records = 0, [b""]
                if (start := self.series.after(root.end)) is None:
                    break
                root = outline(self.text, start)
        except Broken as fault:
            places = [f"document {len(rows_before) + (fault.at >= root.end > 0)}"]
            places = places * (not self.is_alone) + [f"byte {fault.at}"] * (not self.is_transcoded)
            raise self.source.error(fault.problem, ", ".join(places)) from None
        yield b",".join(records) + b"]"
