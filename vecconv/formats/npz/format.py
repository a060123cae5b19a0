"""NumPy's .npz: a zip of .npy files. One is the table, and another may have its keys."""

import re
from collections.abc import Iterable

from vecconv.core.batch import Batch, Schema
from vecconv.core.format import Fit, Format, KeyRule, Sink
from vecconv.core.options import ReadOptions, WriteOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.support.stored_array import NUMPY_NUMBERS
from vecconv.streams.compression import is_zip


class Npz(Format):
    name = "npz"
    description = "a zip of NumPy arrays: the vectors, and any keys and columns"
    suffixes = (".npz",)
    keys = "optional"
    # NumPy pads text with NUL, and strips it when an item is read.
    key_rule = KeyRule(re.compile(r"\0\Z"), "a NUL at its end")
    dtypes = NUMPY_NUMBERS
    holds_columns = has_arrays = True
    options = frozenset({"key", "vector", "key_name", "vector_name"})
    reads_by_seeking = True
    writes_by_seeking = True

    def sniff(self, source: Source, options: ReadOptions) -> Fit:
        if not is_zip(source):
            return Fit.NO
        first_name = source.peek(30 + int.from_bytes(source.peek(28)[26:], "little"))[30:]
        is_npz = first_name.endswith(b".npy") or source.filename.lower().endswith(self.suffixes)
        return Fit.CERTAIN if is_npz else Fit.NO

    def read(self, source: Source, options: ReadOptions) -> Reading:
        from vecconv.formats.npz.reading import read_npz  # zipfile is slow to import

        return read_npz(source, options)

    def needs_row_count(self, options: WriteOptions) -> bool:
        return True

    def write(
        self, sink: Sink, schema: Schema, batches: Iterable[Batch], options: WriteOptions
    ) -> None:
        from vecconv.formats.npz.writing import write_npz

        write_npz(sink, schema, batches, options)
