"""CSV and TSV: a column for each value, or a list in one cell, beside a key and other columns."""

from collections.abc import Iterable
from typing import Any

from vecconv.core.batch import Batch, Schema
from vecconv.core.column import plain
from vecconv.core.format import Fit, Format, Sink
from vecconv.core.options import ReadOptions, WriteOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.delimited.header import Sample, lacks_first_name
from vecconv.formats.delimited.lists import is_list
from vecconv.formats.delimited.sample import joint_in, sample_table
from vecconv.formats.delimited.syntax import is_quoted
from vecconv.formats.support.numbers import HEADER, TEXT_DTYPES
from vecconv.formats.support.text_cells import text_of


class _Delimited(Format):
    """One reader serves both, and finds the separator itself."""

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
        sample = sample_table(source, options)
        if sample is None or (sample.dialect.separator == b"\t") != (self.separator == "\t"):
            return Fit.NO
        fit = _fit(sample)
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


def _fit(sample: Sample) -> Fit:
    """The plain text formats can read many such files too. Ours are those with CSV's own marks."""
    header, rows, separator = sample.header, sample.rows, sample.dialect.separator
    if sample.is_ours:
        return Fit.CERTAIN
    if (joint := joint_in(sample)) and joint.is_plain:
        return Fit.NO
    top = (*sample.titles, *([] if header else rows[:1]))
    if not sample.value_columns or any(HEADER.fullmatch(separator.join(r.cells)) for r in top):
        return Fit.NO
    if header:
        fitting = sum(
            row.width <= len(header.cells) + lacks_first_name(header, row)
            and len(row.cells) >= header.width
            for row in rows
        )
        comment = header.cells[0].startswith(b"#")
        return Fit.CERTAIN if rows and 2 * fitting >= len(rows) and not comment else Fit.POSSIBLE
    if any(is_quoted(cell) for row in rows for cell in row.cells[:2]):
        return Fit.LIKELY
    if len(rows[-1].cells) > 1 or is_list(rows[-1].texts[0]):
        return Fit.POSSIBLE
    return Fit.NO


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
