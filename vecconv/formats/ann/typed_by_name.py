"""What the fvecs and fbin families share: only a file's name states the type of its values."""

import numpy as np

from vecconv.core.batch import Array, DType
from vecconv.core.format import Format
from vecconv.core.source import Source
from vecconv.formats.support.dense.layout import little_endian

SAMPLE_BYTES = 1 << 16


class TypedByName(Format):
    keys = "none"

    @property
    def stored(self) -> DType:
        return little_endian(self.dtypes[0])

    def is_named(self, source: Source) -> bool:
        return source.format_was_named or source.filename.lower().endswith(self.suffixes)

    def refuse_doubt(self, source: Source, sample: Array, twins: tuple[str, str]) -> None:
        """`twins` are the two formats with this layout and this size of value."""
        if self.is_named(source) or (self.stored.kind == "f" and are_usual_floats(sample)):
            return
        raise source.error(
            f"this has the layout of {' and '.join(twins)}, but neither its name nor its values "
            f"say which it is; pass --from {twins[0]} or --from {twins[1]}"
        )


def words(data: bytes) -> Array:
    return np.frombuffer(data, "<u4", len(data) // 4)


def are_usual_floats(sample: Array) -> bool:
    """Of 32-bit words. Read as floats, integers are mostly subnormal, tiny or NaN."""
    magnitudes = sample & 0x7FFFFFFF
    exponents = (magnitudes[magnitudes != 0] >> 23).astype(np.int32) - 127
    if not exponents.size or exponents.min() == -127:
        return False
    return bool(np.mean(np.abs(exponents) <= 40) >= 0.9)


def known_size(source: Source, peeked: int) -> int | None:
    """The size of a file, or of a stream that ends within `peeked` bytes."""
    if source.size is None and (size := len(source.peek(peeked))) < peeked:
        return size
    return source.size
