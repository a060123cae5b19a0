"""How large Arrow's rows are once they are decoded. `nbytes` counts a repeated value only once."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import Array, Batch
from vecconv.core.column import ArrowColumn
from vecconv.core.limits import BATCH_BYTES

_OFFSET_TYPES = {"string": "i4", "binary": "i4", "large_string": "i8", "large_binary": "i8"}


def decoded_bytes(array: Any) -> int:
    """About the size of its own rows, with each value counted as often as it is used."""
    kind, types, rows = array.type, pyarrow().types, len(array)
    if not rows or types.is_null(kind):
        return 0
    if types.is_primitive(kind):
        return rows * max(1, int(kind.bit_width) // 8)
    if hasattr(kind, "storage_type"):
        return decoded_bytes(array.storage)
    if (lengths := text_lengths(array)) is not None:
        return 4 * rows + int(lengths.sum())
    if types.is_struct(kind):
        return sum(decoded_bytes(array.field(number)) for number in range(kind.num_fields))
    if types.is_dictionary(kind) and (lengths := text_lengths(array.dictionary)) is not None:
        used = array.indices.drop_null()
        return 4 * rows + int(lengths.take(_numbers(used, str(used.type)), mode="clip").sum())
    if types.is_dictionary(kind) or types.is_run_end_encoded(kind):
        values = array.dictionary if types.is_dictionary(kind) else array.values
        return rows * decoded_bytes(values) // max(1, len(values))
    if types.is_list(kind) or types.is_large_list(kind) or types.is_map(kind):
        first, last = array.offsets[0].as_py(), array.offsets[rows].as_py()
        return 4 * rows + decoded_bytes(array.values.slice(first, last - first))
    if hasattr(kind, "value_type"):  # the other lists
        return decoded_bytes(array.flatten())
    return rows * int(kind.byte_width if types.is_fixed_size_binary(kind) else 8)


def text_lengths(array: Any) -> Array | None:
    """The bytes of each value. None unless it has text or bytes, and at least one row."""
    if not len(array) or array.type.num_fields:
        return None
    if (name := str(array.type)) in _OFFSET_TYPES:
        return np.diff(_numbers(array, _OFFSET_TYPES[name], extra=1))
    return _numbers(array, "4i4")[:, 0] if name in ("string_view", "binary_view") else None


def in_small_pieces(batch: Batch) -> Iterator[Batch]:
    """The batch, halved until the Arrow columns of each piece are small when decoded."""
    typed = [column for column in batch.columns.values() if isinstance(column, ArrowColumn)]
    size = sum(decoded_bytes(chunk) for column in typed for chunk in column.chunks)
    if len(batch) < 2 or size <= 2 * BATCH_BYTES:
        yield batch
        return
    yield from in_small_pieces(batch.take(slice(len(batch) // 2)))
    yield from in_small_pieces(batch.take(slice(len(batch) // 2, None)))


def _numbers(array: Any, dtype: str, extra: int = 0) -> Array:
    """The array's part of its first buffer of data. `to_numpy` would import pandas."""
    count = array.offset + len(array) + extra
    return np.frombuffer(array.buffers()[1] or b"", dtype, count)[array.offset :]
