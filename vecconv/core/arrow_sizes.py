"""How large Arrow's rows are once they are decoded. `nbytes` counts a repeated value only once."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import Array, Batch
from vecconv.core.column import ArrowColumn
from vecconv.core.limits import BATCH_BYTES, MAX_ROW_BYTES, MAX_UNSTORED_ROWS, MAX_UNSTORED_VALUES

_OFFSET_TYPES = {"string": "i4", "binary": "i4", "large_string": "i8", "large_binary": "i8"}
_UNSTORED_BYTES = MAX_ROW_BYTES // MAX_UNSTORED_VALUES
_CHECKED_ROWS = 1 << 16

TOO_MANY_VALUES = (
    f"a row has far more than the file stores for it: over {MAX_UNSTORED_VALUES:,} values or "
    f"{MAX_ROW_BYTES >> 20} MiB, which is not read"
)


class TooLarge(ValueError):
    """Valid data that decodes to far more than it stores."""


def decoded_bytes(array: Any, least: int = 0) -> int:
    """About the size of its own rows, with each value counted as often as it is used."""
    kind, types, rows = array.type, pyarrow().types, len(array)
    if not rows or types.is_primitive(kind):
        return rows and rows * (_width(kind) or least)
    if types.is_struct(kind) and kind.num_fields:
        return sum(decoded_bytes(array.field(n), least) for n in range(kind.num_fields))
    if types.is_list(kind) or types.is_large_list(kind):
        offsets = _numbers(array, "i4" if types.is_list(kind) else "i8", extra=1)
        items = array.values.slice(int(offsets[0]), int(offsets[-1] - offsets[0]))
        return 4 * rows + decoded_bytes(items, _UNSTORED_BYTES)
    if (lengths := text_lengths(array)) is not None:
        return 4 * rows + int(lengths.sum(dtype=np.int64))
    return int(_range_bytes(array, np.array([0]), np.array([rows]), least)[0])


def may_expand(kind: Any) -> bool:
    """Whether one row of this type can decode to more than its array stores."""
    types = pyarrow().types
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        return not (types.is_floating(kind.value_type) or types.is_integer(kind.value_type))
    if types.is_dictionary(kind):
        return may_expand(kind.value_type)
    return may_expand(kind.storage_type) if hasattr(kind, "storage_type") else kind.num_fields > 0


def check_row_sizes(array: Any) -> None:
    """Raises TooLarge for a row far larger than all of the array's buffers, which must be valid."""
    limit = MAX_ROW_BYTES + 8 * array.get_total_buffer_size()
    if not may_expand(array.type) or decoded_bytes(array) <= limit:
        return
    for start in range(0, len(array), _CHECKED_ROWS):
        rows = np.arange(start, min(start + _CHECKED_ROWS, len(array)))
        if _range_bytes(array, rows, rows + 1).max() > limit:
            raise TooLarge(TOO_MANY_VALUES)


def check_row_count(rows: int, stored_bytes: int) -> None:
    if rows > MAX_UNSTORED_ROWS + 8 * stored_bytes:
        raise TooLarge(f"over {MAX_UNSTORED_ROWS:,} rows take next to no bytes, which is not read")


def _range_bytes(array: Any, starts: Array, stops: Array, least: int = 0) -> Any:
    """The decoded size of each range of rows, in floats, as it may pass 2^63.

    A value that is stored in no bytes counts as `least`. Nothing is made for each such value.
    """
    if not len(starts) or (first := int(starts.min())) == (last := int(stops.max())):
        return np.zeros(len(starts))
    array, starts, stops = array.slice(first, last - first), starts - first, stops - first
    kind, types, counts = array.type, pyarrow().types, (stops - starts).astype(float)

    def summed(each_row: Array) -> Any:
        before = np.concatenate([[0.0], np.cumsum(each_row, dtype=float)])
        return before[stops] - before[starts]

    def items(begins: Array, ends: Array) -> Any:
        return _range_bytes(array.values, begins, ends, _UNSTORED_BYTES)

    if hasattr(kind, "storage_type"):
        return _range_bytes(array.storage, starts, stops, least)
    if (lengths := text_lengths(array)) is not None:
        return 4 * counts + summed(lengths)
    if types.is_dictionary(kind):
        used = _numbers(array.indices, str(kind.index_type)).astype(np.int64)
        used = used.clip(0, len(array.dictionary) - 1)  # a null may have any index
        sizes = np.zeros(len(used))
        if len(array.dictionary):
            sizes = _range_bytes(array.dictionary, used, used + 1, least)
        if array.null_count:
            sizes *= _validity(array)
        return summed(sizes)
    if types.is_run_end_encoded(kind):
        ends = _numbers(array.run_ends, str(kind.run_end_type)).astype(np.int64)
        begins = np.concatenate([[0], ends[:-1]])
        runs = np.arange(array.find_physical_length()) + array.find_physical_offset()
        sizes = _range_bytes(array.values, runs, runs + 1, least) * (ends - begins)[runs]
        curve = np.append(begins[runs[0]], ends[runs]) - array.offset, np.append(0, sizes.cumsum())
        return np.interp(stops, *curve) - np.interp(starts, *curve)
    if types.is_union(kind) and kind.mode == "dense":
        codes, places = _numbers(array, "i1"), _numbers(array, "i4", buffer=2).astype(np.int64)
        sizes = np.zeros(len(array))
        for number, code in enumerate(kind.type_codes):
            own = places[codes == code]
            sizes[codes == code] = _range_bytes(array.field(number), own, own + 1, least)
        return summed(sizes)
    if types.is_struct(kind) or types.is_union(kind):
        fields = [
            _range_bytes(array.field(n), starts, stops, least) for n in range(kind.num_fields)
        ]
        return np.sum(fields, axis=0) if fields else least * counts
    if types.is_fixed_size_list(kind):
        size, offset = kind.list_size, array.offset
        return items((starts + offset) * size, (stops + offset) * size) if size else least * counts
    if kind.num_fields:
        dtype = "i8" if str(kind).startswith("large_") else "i4"
        if hasattr(array, "sizes"):  # views, which may overlap
            begins = _numbers(array, dtype).astype(np.int64)
            return 4 * counts + summed(items(begins, begins + _numbers(array, dtype, buffer=2)))
        offsets = _numbers(array, dtype, extra=1)
        return 4 * counts + items(offsets[starts].astype(np.int64), offsets[stops].astype(np.int64))
    return (_width(kind) or least) * counts


def _width(kind: Any) -> int:
    return 0 if pyarrow().types.is_null(kind) else -(-int(kind.bit_width) // 8)


def _validity(array: Any) -> Array:
    bits = np.frombuffer(array.buffers()[0], np.uint8)[array.offset // 8 :]
    skipped = array.offset % 8
    return np.unpackbits(bits, count=skipped + len(array), bitorder="little")[skipped:]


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


def _numbers(array: Any, dtype: str, extra: int = 0, buffer: int = 1) -> Array:
    """The array's part of one of its buffers. `to_numpy` would import pandas."""
    count = array.offset + len(array) + extra
    return np.frombuffer(array.buffers()[buffer] or b"", dtype, count)[array.offset :]
