"""PostgreSQL's COPY text: `key<TAB>[1,2.5]` on each line, and any other columns."""

import re
from collections.abc import Iterable
from functools import partial

from vecconv.core.batch import Batch, Schema
from vecconv.core.format import Fit, Sink
from vecconv.core.options import ReadOptions, WriteOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.pgvector.copy_format import CopyFormat
from vecconv.streams.text import peek_text

# A field of the first line starts as a vector, a NULL or bits do, or the line outlasts the head.
# A table has at most 1,600 columns.
_MAY_BE_COPY = re.compile(
    rb"[\r\n]*+(?:[^\t\n\0]*+\t){0,1599}?"
    rb"(?:\[[-+.\d]|\{[\d}]|(?:\\N|[01]{2,}+)(?![^\t\r\n]))"
    rb"|(?:[^\t\n\0]*+\t){1,1599}+[^\t\n\0]*+\Z"
)
# pg_dump's own heading, or SQL that goes on to rows. A key that looks so is followed by a TAB.
_DUMP = re.compile(
    rb"PGDMP[\x01-\x08]|\s*+--\r?\n-- PostgreSQL database (?:cluster )?dump\r?\n"
    rb"|(?=\s*+(?:--|\\|SET |SELECT |BEGIN|DROP |CREATE |COPY |INSERT ))(?:[^\n]*+\n)*?"
    rb"(?:COPY [^\t\n]* FROM (?i:stdin);|INSERT INTO [^\t\n]* VALUES(?: \([^\t\n]*[,;])?)\r?\n"
)


class PgvectorText(CopyFormat):
    name = "pgvector"
    description = "PostgreSQL COPY text: key, TAB, [values]; a plain pg_dump"
    is_text = True
    options = CopyFormat.options | {"has_header"}
    has_own_escapes = True
    names_columns = False

    def sniff(self, source: Source, options: ReadOptions) -> Fit:
        head = peek_text(source, options, 1 << 16)[0]
        if _DUMP.match(head):
            return Fit.CERTAIN
        if not _MAY_BE_COPY.match(head):
            return Fit.NO
        from vecconv.formats.pgvector.sample import CopySample, first_lines

        fit = CopySample(first_lines(partial(peek_text, source, options))).fit(source.filename)
        # Only `tsv` takes the values from several columns.
        spans_columns = re.search(r",|\.\.", options.vector or "")
        return min(fit, Fit.POSSIBLE) if spans_columns else fit

    def read(self, source: Source, options: ReadOptions) -> Reading:
        from vecconv.formats.pgvector.dump import DumpReader
        from vecconv.formats.pgvector.text_reading import read_text

        if _DUMP.match(peek_text(source, options, 1 << 16)[0]):
            return DumpReader(source, options).read()
        return read_text(source, options)

    def write(
        self, sink: Sink, schema: Schema, batches: Iterable[Batch], options: WriteOptions
    ) -> None:
        from vecconv.formats.pgvector.text_writing import write_text

        write_text(sink, schema, batches)
