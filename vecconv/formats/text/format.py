"""Lines of key and values: word2vec, GloVe, the TAB variant, and bare matrices.

One reader serves all four. They differ in what they assume when named, and in what they write.
"""

import re
from collections.abc import Iterable, Iterator

from vecconv.cells.bad_rows import TITLE_OR_ROW
from vecconv.core.batch import Batch, Schema
from vecconv.core.format import Fit, Format, KeyRule, Sink
from vecconv.core.options import ReadOptions, WriteOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.support.numbers import TEXT_DTYPES, RowFrames, header_line, write_rows
from vecconv.formats.support.scanning import Scan, check_dim, scanned_dtype
from vecconv.formats.text.keys import LABELS_OR_VALUES
from vecconv.formats.text.layout import TextLayout, Told, infer_layout
from vecconv.formats.text.rows import TextScanner
from vecconv.formats.text.sample import is_binary, sample_text
from vecconv.streams.text import as_utf8

_NO_BLANKS = KeyRule(re.compile(r"[ \t\r\n]"), "a space, TAB or line break")


class _TextFormat(Format):
    is_text = True
    dtypes = TEXT_DTYPES
    other_suffixes = (".vec", ".txt", ".emb")
    key_end = " "
    usual_header = True
    options = frozenset({"has_header"})

    def sniff(self, source: Source, options: ReadOptions) -> Fit:
        text, whole = sample_text(source, options)
        if not whole and is_binary(text):
            return Fit.NO
        layout = infer_layout(text, whole, Told(options.has_header))
        if _name_of(layout) != self.name:
            return Fit.NO
        delimited = layout.keyed and layout.key_end not in b" \t" and layout.rows is None
        if layout.fitting >= 0.5 and not delimited:
            return Fit.LIKELY
        return Fit.POSSIBLE if layout.fitting or layout.rows is not None else Fit.NO

    def read(self, source: Source, options: ReadOptions) -> Reading:
        data, start = as_utf8(source, options)
        text, whole = sample_text(data, ReadOptions())
        told = Told(options.has_header)
        if source.format_was_named:
            keyed, tab_ends_key = self.keys != "none", self.key_end == "\t"
            told = Told(options.has_header, keyed, tab_ends_key, self.usual_header)
        layout = infer_layout(text, whole, told)
        if layout.doubt:
            raise source.error(*layout.doubt)
        if not layout.dim and layout.rows is None:
            problem = f"expected a key and then numbers, found {text[layout.start :][:40]!r}"
            raise source.error(problem, f"line {layout.first_line}")
        check_dim(source, layout.dim, f"line {max(1, layout.first_line - 1)}")
        if layout.doubtful_title and options.on_bad_row != "skip":
            raise source.error(TITLE_OR_ROW, f"line {layout.doubtful_title}")
        if LABELS_OR_VALUES in layout.remarks:
            raise source.error(LABELS_OR_VALUES)
        for remark in layout.remarks:
            source.notes.warn(remark)
        if layout.style.point != b".":
            source.notes.remark("commas in the values were read as decimal commas")
        scanner = TextScanner(layout, options)
        dtype = scanned_dtype(data, scanner, layout.dim, start + layout.start)
        schema = Schema(layout.dim, dtype, layout.keyed, layout.rows)
        scan = Scan(source, data, scanner, schema, start + layout.start, layout.first_line)
        known = source.size is not None and layout.row_bytes
        estimate = round((source.size or 0) / layout.row_bytes) if known else None
        counts_fit_rows = layout.rows is not None and layout.dim + layout.keyed == 2
        batches = _up_to_second_header(scan, source, schema) if counts_fit_rows else scan
        return Reading(schema, batches, estimate)

    def needs_row_count(self, options: WriteOptions) -> bool:
        return self.usual_header if options.header is None else options.header

    def write(
        self, sink: Sink, schema: Schema, batches: Iterable[Batch], options: WriteOptions
    ) -> None:
        at_start = not self.needs_row_count(options)
        if not at_start:
            sink.stream.write(header_line(schema))

        def frames(batch: Batch) -> RowFrames:
            nonlocal at_start
            heads = [b""] * len(batch)
            if batch.keys is not None:
                text = f"{self.key_end}\n".join(batch.keys) + self.key_end
                # Reading drops one BOM, which must not be the key's own.
                guard = "\ufeff" if at_start and text.startswith("\ufeff") else ""
                heads = (guard + text).encode().split(b"\n")
            at_start = False
            return RowFrames(heads, [b"\n"] * len(batch))

        write_rows(sink, schema, batches, frames, b" ")


def _up_to_second_header(scan: Scan, source: Source, schema: Schema) -> Iterator[Batch]:
    """Rows of two fields, among which only its place tells another `N D` line."""
    left = schema.rows or 0
    for batch in scan:
        if 0 <= left < len(batch) and batch.vectors[left, -1] == schema.dim:
            first = batch.keys[left] if batch.keys else f"{batch.vectors[left, 0]:.17g}"
            if (count := first.removeprefix("\ufeff")).isdecimal():
                raise source.error(
                    f"the rows that the header promises are followed by '{count} {schema.dim}', "
                    "which could be a row or the header of a second file; give the files as "
                    "separate inputs, or correct the count on the first line"
                )
        left -= len(batch)
        yield batch


def _name_of(layout: TextLayout) -> str:
    if not layout.keyed:
        return TextMatrix.name
    if layout.key_end == b"\t":
        return TabText.name
    return Glove.name if layout.rows is None else Word2Vec.name


class Word2Vec(_TextFormat):
    name = "word2vec"
    description = "'N D' line, then key and values by spaces (also fastText .vec)"
    suffixes = (".vec", ".txt")
    key_rule = _NO_BLANKS


class Glove(_TextFormat):
    name = "glove"
    description = "key and values by spaces, with no 'N D' line"
    key_rule = _NO_BLANKS
    usual_header = False


class TabText(_TextFormat):
    name = "tab-text"
    description = "'N D' line, then key, TAB, values by spaces"
    key_rule = KeyRule(re.compile(r"[\t\r\n]"), "a TAB or line break")
    key_end = "\t"


class TextMatrix(_TextFormat):
    name = "matrix"
    description = "loadtxt-style: 'N D' line, then values only"
    suffixes = (".onlyvec",)
    keys = "none"
    options = frozenset({"header", "has_header"})
