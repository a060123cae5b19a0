"""PostgreSQL's binary COPY for a key, a pgvector column and any others."""

from collections.abc import Iterable

from vecconv.core.batch import Batch, Schema
from vecconv.core.format import Fit, Sink
from vecconv.core.options import ReadOptions, WriteOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.pgvector.copy_format import CopyFormat


class PgvectorBinary(CopyFormat):
    name = "pgvector-bin"
    description = "PostgreSQL COPY binary: a text key, a vector and any columns"
    needs_column_types = True

    def sniff(self, source: Source, options: ReadOptions) -> Fit:
        return Fit.CERTAIN if source.peek(6) == b"PGCOPY" else Fit.NO

    def read(self, source: Source, options: ReadOptions) -> Reading:
        from vecconv.formats.pgvector.binary_file import read_binary

        return read_binary(source, options)

    def write(
        self, sink: Sink, schema: Schema, batches: Iterable[Batch], options: WriteOptions
    ) -> None:
        from vecconv.formats.pgvector.binary_file import write_binary

        write_binary(sink, schema, batches)
