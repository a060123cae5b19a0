"""Parquet, through pyarrow: a list or a column for each value, with a key and other columns."""

from collections.abc import Iterable
from typing import Any

from vecconv.core.batch import Batch, Schema
from vecconv.core.format import Fit, Format, Sink, Use
from vecconv.core.options import ReadOptions, WriteOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.numeric.dtypes import INTEGERS

_MAGIC, _ENCRYPTED = b"PAR1", b"PARE"


class Parquet(Format):
    name = "parquet"
    description = "Parquet: id, embedding as a list, and other columns"
    suffixes = (".parquet",)
    other_suffixes = (".pq", ".parq")
    keys = "optional"
    dtypes = ("float32", "float64", "float16", *INTEGERS)
    holds_columns = True
    keeps_json_cells = True
    needs_column_types = True
    holds_metadata = True
    options = frozenset({"key", "vector", "key_name", "vector_name", "fixed_size", "bytes_as"})
    reads_by_seeking = True
    writes_by_seeking = True

    def stored_cell(self, value: Any) -> Any:
        return None if value is None else repr(value)

    def sniff(self, source: Source, options: ReadOptions) -> Fit:
        head = source.peek(5)
        # A text file may start with the gene PAR1. Here, Thrift or ciphertext comes next.
        if head.startswith(_MAGIC):
            return Fit.CERTAIN if head[4:] == b"\x15" else Fit.POSSIBLE
        return Fit.POSSIBLE if head.startswith(_ENCRYPTED) else Fit.NO

    def read(self, source: Source, options: ReadOptions) -> Reading:
        from vecconv.formats.parquet.view import ViewingReader

        head, size = source.peek(4), source.size or 0
        if head == _ENCRYPTED:
            raise source.error("this Parquet file is encrypted; decrypt it first")
        if head != _MAGIC:
            raise source.error(f"expected Parquet, which starts {_MAGIC!r}, found {head!r}")
        if size < 12 or source.read(size - 4, 4) != _MAGIC:
            problem = "the Parquet footer is missing; the file is cut short or still being written"
            raise source.error(problem, f"byte {size}")
        return ViewingReader(source, options).reading()

    def read_together(
        self, sources: Iterable[Source], options: ReadOptions, use: Use
    ) -> tuple[Reading, list[int]] | None:
        from vecconv.formats.parquet.together import read_together

        return read_together(sources, options, use)

    def write(
        self, sink: Sink, schema: Schema, batches: Iterable[Batch], options: WriteOptions
    ) -> None:
        from vecconv.formats.parquet.writing import write_parquet

        write_parquet(sink, schema, batches, options)
