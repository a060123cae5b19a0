"""Arrow IPC, as a file (Feather) or a stream. Its columns follow the rules of Parquet."""

from collections.abc import Iterable
from typing import Any

from vecconv.core.batch import Batch, Schema
from vecconv.core.format import Fit, Format, Sink
from vecconv.core.options import ReadOptions, WriteOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.arrow.framing import FILE_MAGIC, starts_stream
from vecconv.numeric.dtypes import INTEGERS

_FEATHER_1 = b"FEA1\0\0\0\0"


class Arrow(Format):
    name = "arrow"
    description = "Arrow IPC or Feather: id, embedding as a list, and other columns"
    suffixes = (".arrow", ".feather", ".arrows")
    other_suffixes = (".ipc",)
    keys = "optional"
    dtypes = ("float32", "float64", "float16", *INTEGERS)
    holds_columns = True
    keeps_json_cells = True
    needs_column_types = True
    holds_metadata = True
    options = frozenset({"key", "vector", "key_name", "vector_name", "fixed_size", "bytes_as"})
    reads_by_seeking = True

    def stored_cell(self, value: Any) -> Any:
        return None if value is None else repr(value)

    def sniff(self, source: Source, options: ReadOptions) -> Fit:
        head = source.peek(4096)
        is_arrow = head.startswith((FILE_MAGIC, _FEATHER_1)) or starts_stream(head)
        return Fit.CERTAIN if is_arrow else Fit.NO

    def read(self, source: Source, options: ReadOptions) -> Reading:
        from vecconv.formats.arrow.reading import ArrowReader

        if source.peek(8) == _FEATHER_1:
            raise source.error(
                "this is version 1 of Feather, which is not read; save it again with "
                "pandas.read_feather(IN).to_feather(OUT)"
            )
        return ArrowReader(source, options).reading()

    def write(
        self, sink: Sink, schema: Schema, batches: Iterable[Batch], options: WriteOptions
    ) -> None:
        from vecconv.formats.arrow.writing import write_arrow

        write_arrow(sink, schema, batches, options)
