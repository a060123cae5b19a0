"""Arrow arrays as Python values, with text for the times that Python's own types cannot hold."""

import sys
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any

import numpy as np

from vecconv.core.extras import import_extra

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_imported: dict[str, Any] = {}


def pyarrow(module: str = "") -> Any:
    name = f"pyarrow.{module}" if module else "pyarrow"
    # Importing again takes a lock, and this is called for each column of each batch.
    if name not in _imported or _imported[name] is not sys.modules.get(name):
        purpose = "Parquet, like any column with an Arrow type,"
        _imported[name] = import_extra(name, "parquet", purpose)
    return _imported[name]


def leaf_types(kind: Any) -> list[Any]:
    """The plain types that a type is built of."""
    if hasattr(kind, "storage_type"):
        return leaf_types(kind.storage_type)
    if pyarrow().types.is_dictionary(kind):
        return leaf_types(kind.value_type)
    children = (kind.field(number).type for number in range(kind.num_fields))
    return [leaf for child in children for leaf in leaf_types(child)] or [kind]


class Converter:
    def __init__(self) -> None:
        self._pa = pyarrow()

    def values(self, array: Any) -> list[Any]:
        has_nanoseconds = any(getattr(leaf, "unit", "") == "ns" for leaf in leaf_types(array.type))
        if not has_nanoseconds and "sparse_union<" not in str(array.type):
            try:
                return list(array.to_pylist())
            except (OverflowError, ValueError):  # times out of range, or names that repeat
                if leaf_types(array.type) == [array.type] and not self._pa.types.is_temporal(
                    array.type
                ):
                    raise
        return self._part_by_part(array)

    def _part_by_part(self, array: Any) -> list[Any]:
        pa, kind = self._pa, array.type
        if hasattr(kind, "storage_type"):
            return self.values(array.storage)
        if pa.types.is_dictionary(kind):
            return self.values(array.dictionary_decode())
        if pa.types.is_run_end_encoded(kind):
            return self.values(pyarrow("compute").run_end_decode(array))
        if pa.types.is_temporal(kind):
            return self._times(array)
        if pa.types.is_union(kind):
            # Copied, since pyarrow 23 takes the nulls of a sliced sparse union from other rows.
            cells = (scalar.value for scalar in pa.concat_arrays([array]))
            return [None if c is None else self.values(pa.repeat(c, 1))[0] for c in cells]
        if pa.types.is_struct(kind):
            names, fields = [field.name for field in kind], map(self.values, array.flatten())
            build = dict if len(set(names)) == len(names) else list
            rows: list[Any] = [build(zip(names, r, strict=True)) for r in zip(*fields, strict=True)]
        elif pa.types.is_map(kind):
            lists = self.values(pa.ListArray.from_arrays(array.offsets, array.values))
            rows = [[tuple(entry.values()) for entry in entries] for entries in lists]
        else:
            items = iter(self.values(array.flatten()))
            rows = [list(islice(items, size or 0)) for size in array.value_lengths().to_pylist()]
        valid = array.is_valid().to_pylist()
        return [row if is_valid else None for row, is_valid in zip(rows, valid, strict=True)]

    def _times(self, array: Any) -> list[Any]:
        pa, kind = self._pa, array.type
        unit = getattr(kind, "unit", "D" if kind.bit_width == 32 else "ms")
        if unit == "ns" and getattr(kind, "tz", None):
            return self._zoned_nanoseconds(array)
        if unit == "ns" and not pa.types.is_duration(kind):
            return list(array.cast(pa.string()).to_pylist())
        counts = array.view(pa.int32() if kind.bit_width == 32 else pa.int64()).to_pylist()
        if unit == "ns":
            return [None if count is None else _duration(count, unit) for count in counts]
        return [self._time(cell, count, unit) for cell, count in zip(array, counts, strict=True)]

    def _zoned_nanoseconds(self, array: Any) -> list[str | None]:
        """By Python's time zones, since Arrow's own may be missing on Windows."""
        pa, name = self._pa, array.type.tz
        zone = pa.scalar(0, pa.timestamp("s", name)).as_py().tzinfo

        def text(count: int) -> str:
            seconds, rest = divmod(count, 10**9)
            moment = (_EPOCH + timedelta(seconds=seconds)).astimezone(zone)
            offset = "Z" if name == "UTC" else f"{moment:%z}"
            return f"{moment:%Y-%m-%d %H:%M:%S}.{rest:09d}{offset}"

        return [None if n is None else text(n) for n in array.view(pa.int64()).to_pylist()]

    def _time(self, cell: Any, count: int, unit: Any) -> Any:
        try:
            return cell.as_py()
        except (OverflowError, ValueError):  # it lies outside Python's years 1 to 9999
            if self._pa.types.is_duration(cell.type):
                return _duration(count, unit)
            return str(np.datetime64(count, unit)) + ("Z" if getattr(cell.type, "tz", None) else "")


def _duration(count: int, unit: str) -> str:
    """The text that Python prints for a timedelta, for any size and to the nanosecond."""
    seconds, rest = divmod(count, _PER_SECOND[unit])
    days, seconds = divmod(seconds, 86_400)
    text = f"{days} day{'s' * (abs(days) != 1)}, " * bool(days) + str(timedelta(seconds=seconds))
    return text + f".{rest * 10**9 // _PER_SECOND[unit]:09d}".removesuffix("000") * bool(rest)
