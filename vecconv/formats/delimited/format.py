"""CSV and TSV: a column for each value, or a list in one cell, beside a key and other columns."""

from collections.abc import Iterable
from typing import Any

from vecconv.core.batch import Batch, Schema
from vecconv.core.column import plain
from vecconv.core.format import Fit, Format, Sink
from vecconv.core.options import ReadOptions, WriteOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.support.numbers import HEADER, TEXT_DTYPES
from vecconv.formats.support.text_cells import text_of
from vecconv.streams.text import peek_text


class _Delimited(Format):
    """One reader serves both, and finds the separator itself."""

    is_text = True
    keys = "optional"
    dtypes = TEXT_DTYPES
    holds_columns = True
    options = frozenset(
        {"key", "vector", "has_header", "bytes_as", "key_name", "vector_name", "spreadsheet_safe"}
    )
    vector_name = "d"
    separator: str

    def stored_cell(self, value: Any) -> Any:
        return None if value is None else text_of(plain(value))

    def sniff(self, source: Source, options: ReadOptions) -> Fit:
        first, _, rest = peek_text(source, options, 1 << 12)[0].partition(b"\n")
        if HEADER.fullmatch(first) and b" " in first and b"d0" not in rest:
            return Fit.NO  # word2vec and its like are spared the imports and the sample
        from vecconv.formats.delimited.sample import fit_of, sample_table

        sample = sample_table(source, options)
        if sample is None or (sample.dialect.separator == b"\t") != (self.separator == "\t"):
            return Fit.NO
        if not options.needs_vectors:
            if source.filename.lower().endswith((".csv", ".tsv")):
                return Fit.CERTAIN
            is_table = len((sample.header or sample.rows[0]).cells) > 1
            return Fit.LIKELY if is_table else Fit.POSSIBLE
        fit = fit_of(sample)
        columns_named = options.key is not None or options.vector is not None
        return max(fit, Fit.LIKELY) if fit and columns_named else fit

    def read(self, source: Source, options: ReadOptions) -> Reading:
        from vecconv.formats.delimited.reading import read_table

        return read_table(source, options)

    def write(
        self, sink: Sink, schema: Schema, batches: Iterable[Batch], options: WriteOptions
    ) -> None:
        from vecconv.formats.delimited.writing import TableWriter

        TableWriter(sink, schema, self.separator, options).write(batches)


class Csv(_Delimited):
    name = "csv"
    description = "a header row, then key, values and other columns, by commas"
    suffixes = (".csv",)
    separator = ","


class Tsv(_Delimited):
    name = "tsv"
    description = "the same as csv, by TABs"
    suffixes = (".tsv",)
    separator = "\t"
