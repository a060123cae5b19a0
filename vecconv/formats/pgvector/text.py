"""PostgreSQL's COPY text: `key<TAB>[1,2.5]` on each line, and any other columns."""

import re
from collections.abc import Iterable
from functools import partial

from vecconv.core.batch import Batch, Schema
from vecconv.core.format import Fit, Sink
from vecconv.core.options import ReadOptions, WriteOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.pgvector.cells import Cells
from vecconv.formats.pgvector.copy_format import CopyFormat
from vecconv.formats.pgvector.fields import NEEDS_ESCAPE, NULL, escaped
from vecconv.formats.pgvector.sample import Sample, first_lines
from vecconv.formats.pgvector.times import check_times_as_text
from vecconv.formats.support.numbers import RowFrames, write_rows
from vecconv.streams.text import peek_text

# A field of the first line starts as a vector, a NULL or bits do, or the line outlasts the head.
_MAY_BE_COPY = re.compile(
    rb"[\r\n]*+(?:[^\t\n\0]*+\t)*?(?:\[[-+.\d]|\{[\d}]|(?:\\N|[01]{2,}+)(?![^\t\r\n]))"
    rb"|[^\t\n\0]*+\t[^\n\0]*+\Z"
)


class PgvectorText(CopyFormat):
    name = "pgvector"
    description = "PostgreSQL COPY text: key, TAB, [values]"
    has_own_escapes = True

    def sniff(self, source: Source, options: ReadOptions) -> Fit:
        head = peek_text(source, options, 1 << 16)[0]
        if not _MAY_BE_COPY.match(head):
            return Fit.NO
        fit = Sample(first_lines(partial(peek_text, source, options))).fit(source.filename)
        # Only `tsv` takes the values from several columns.
        spans_columns = re.search(r",|\.\.", options.vector or "")
        return min(fit, Fit.POSSIBLE) if spans_columns else fit

    def read(self, source: Source, options: ReadOptions) -> Reading:
        from vecconv.formats.pgvector.text_reading import read_text

        return read_text(source, options)

    def write(
        self, sink: Sink, schema: Schema, batches: Iterable[Batch], options: WriteOptions
    ) -> None:
        def frames(batch: Batch) -> RowFrames:
            heads = [b"["] * len(batch)
            if (keys := batch.keys) is not None:
                if NEEDS_ESCAPE.search("".join(keys)):
                    keys = list(map(escaped, keys))
                heads = ("\t[\n".join(keys) + "\t[").encode().split(b"\n")
            if not schema.columns:
                return RowFrames(heads, [b"]\n"] * len(batch))
            columns = [_fields(Cells(batch, name, sink.notes)) for name in schema.columns]
            return RowFrames(
                heads, [b"]\t%b\n" % b"\t".join(row) for row in zip(*columns, strict=True)]
            )

        write_rows(sink, schema, batches, frames, b",")


def _fields(cells: Cells) -> list[bytes]:
    check_times_as_text(cells)
    return [NULL if text is None else escaped(text).encode() for text in cells.texts()]
