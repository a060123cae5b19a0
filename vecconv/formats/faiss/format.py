"""FAISS indexes. Flat ones are read and written here, and all others by the library."""

from collections.abc import Iterable

from vecconv.core.batch import Batch, Schema
from vecconv.core.format import Fit, Format, Sink
from vecconv.core.options import ReadOptions, WriteOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.faiss.header import index_header, is_flat


class Faiss(Format):
    name = "faiss"
    description = "FAISS index: flat, or any that --index names; integer keys are its ids"
    suffixes = (".faiss",)
    other_suffixes = (".index", ".faissindex")
    keys = "none"
    holds_integer_keys = True
    dtypes = ("float32", "uint8")
    options = frozenset({"metric", "index"})
    reads_by_seeking = True

    def sniff(self, source: Source, options: ReadOptions) -> Fit:
        return Fit.CERTAIN if index_header(source.peek(64)) else Fit.NO

    def read(self, source: Source, options: ReadOptions) -> Reading:
        from vecconv.formats.faiss.reading import read_index

        return read_index(source, options)

    def needs_row_count(self, options: WriteOptions) -> bool:
        return is_flat(options.index)

    def write(
        self, sink: Sink, schema: Schema, batches: Iterable[Batch], options: WriteOptions
    ) -> None:
        from vecconv.formats.faiss.writing import write_index

        write_index(sink, schema, batches, options)
