"""TensorBoard's embedding projector: values by TABs, with the labels in the key file."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from vecconv.core.batch import Batch, Schema
from vecconv.core.format import Fit, Format, KeyRule, Sink
from vecconv.core.options import ReadOptions, WriteOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.support.label_files import label_of
from vecconv.formats.support.numbers import TEXT_DTYPES, RowFrames, write_rows
from vecconv.formats.text.format import TabText, TextMatrix
from vecconv.formats.text.keys import INTEGER_KEYS, LABELS_OR_VALUES
from vecconv.formats.text.layout import Told, infer_layout
from vecconv.formats.text.sample import sample_text

# What JavaScript's trim removes. The projector skips a line of only these, shifting later labels.
_BLANK = "[\t-\r \xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff]"
_ROW = re.compile(rb"[\w.+-]++(?:\t[\w.+-]++)++\r?(?:\n|\Z)")


class Projector(Format):
    name = "projector"
    description = "TensorBoard's projector: values by TABs, and labels in the key file"
    is_text = True
    other_suffixes = (".tsv",)
    keys = "none"
    # A TAB would make the first label a header, and split any other.
    key_rule = KeyRule(
        re.compile(rf"\A{_BLANK}*+\Z|[\t\r\n]"), "a TAB, a line break or nothing but blanks"
    )
    dtypes = TEXT_DTYPES
    holds_nonfinite = False
    holds_columns = True
    columns_in_key_file = True
    options = frozenset({"has_header"})

    def stored_cell(self, value: Any) -> Any:
        return label_of(value)

    def sniff(self, source: Source, options: ReadOptions) -> Fit:
        text, whole = sample_text(source, options)
        if not _ROW.match(text):
            return Fit.NO
        layout = infer_layout(text, whole, Told(options.has_header))
        bare = not (layout.keyed or layout.start or layout.doubt) and layout.rows is None
        return Fit.LIKELY if bare and layout.fitting >= 0.5 else Fit.NO

    def read(self, source: Source, options: ReadOptions) -> Reading:
        options = replace(options, has_header=bool(options.has_header))
        layout = infer_layout(*sample_text(source, options), Told(options.has_header))
        # As for the projector, a first field that is no number is a label; an integer is a value.
        labelled = layout.keyed and INTEGER_KEYS not in layout.remarks
        for remark in () if source.format_was_named else layout.remarks:
            if remark == LABELS_OR_VALUES:
                raise source.error(remark)
            source.notes.warn(remark)
        source.format_was_named = True
        return (TabText() if labelled else TextMatrix()).read(source, options)

    def write(
        self, sink: Sink, schema: Schema, batches: Iterable[Batch], options: WriteOptions
    ) -> None:
        if schema.dim < 2:
            sink.notes.warn("the projector needs at least 2 values a row, and will not load this")

        def frames(batch: Batch) -> RowFrames:
            return RowFrames([b""] * len(batch), [b"\n"] * len(batch))

        write_rows(sink, schema, batches, frames, b"\t")
