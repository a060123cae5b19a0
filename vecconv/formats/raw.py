"""Values with no header, as `tofile` and `np.memmap` write them. `--width` makes rows of them."""

import re

import numpy as np

from vecconv.cells.packed import named_type, settle_packing
from vecconv.core.format import Fit, Format
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.support.dense.batches import checked_reading
from vecconv.formats.support.dense.layout import Dense
from vecconv.formats.support.scanning import check_dim

NEEDS_WIDTH = (
    "this seems to be values with no header, as tofile and np.memmap write them; give the number "
    "in a row with --width N, and their type with --bytes-as unless it is float32"
)
_SAMPLE_BYTES = 1 << 16
_NOT_TEXT = re.compile(rb"[\0-\x08\x0e-\x1f]")


def are_bare_floats(source: Source) -> bool:
    """As floats of some size, the first bytes are all such as vectors have."""
    head = source.peek(_SAMPLE_BYTES)
    for size in (4, 8, 2) if _NOT_TEXT.search(head) else ():
        with np.errstate(invalid="ignore"):
            values = np.abs(np.frombuffer(head, f"<f{size}", len(head) // size).astype(float))
        values = values[values != 0]
        if len(values) >= 8 and values.min() > 1e-30 and values.max() < 1e3:
            return bool(np.median(values) > 1e-4)
    return False


class Raw(Format):
    name = "raw"
    description = "values with no header; --width and --bytes-as say what they are"
    other_suffixes = (".raw", ".f32", ".memmap", ".mmap")
    keys = "none"
    options = frozenset({"bytes_as"})
    reads_by_seeking = True

    def sniff(self, source: Source, options: ReadOptions) -> Fit:
        if not options.width or not _NOT_TEXT.search(source.peek(_SAMPLE_BYTES)):
            return Fit.NO
        return Fit.LIKELY if are_bare_floats(source) else Fit.POSSIBLE

    def read(self, source: Source, options: ReadOptions) -> Reading:
        if not (dim := options.width):
            raise source.error("raw values have no header; give the number in a row with --width N")
        check_dim(source, dim, "--width")
        stored, size = named_type(options) or np.dtype("<f4"), source.size or 0
        rows, rest = divmod(size, stride := dim * stored.itemsize)
        if rest:
            raise source.error(
                f"its {size:,} bytes are no whole number of rows of {dim:,} {stored.name}; check "
                "--width and --bytes-as"
            )
        first = source.peek(stride * (1 + _SAMPLE_BYTES // stride))
        cells = [first[at : at + stride] for at in range(0, len(first), stride)]
        settle_packing(source.filename, cells, {}, options, source.notes)  # doubts float32
        return checked_reading(source, Dense(0, rows, dim, stored), options)
