"""Other columns on their way from Arrow, and to it."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime, timedelta
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from vecconv.core.extras import import_extra

_MOST_FIELDS = 200  # objects with more names than this are maps, and would make a column of each
_DEEPEST = 8


def pyarrow(module: str = "") -> Any:
    return import_extra(f"pyarrow.{module}" if module else "pyarrow", "parquet", "Parquet")


class ArrowColumn(Sequence[Any]):
    """An Arrow array that reads as a list. It becomes Python values only if those are asked for."""

    def __init__(self, array: Any) -> None:
        self.array = array

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, index: Any) -> Any:
        return ArrowColumn(self.array[index]) if isinstance(index, slice) else self._values[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._values)

    @cached_property
    def _values(self) -> list[Any]:
        plain = _times_as_text(self.array.type, only_nanoseconds=True)
        try:
            return list((self.array if plain is None else self.array.cast(plain)).to_pylist())
        except OverflowError:  # Python's dates end with the year 9999
            return list(self.array.cast(_times_as_text(self.array.type)).to_pylist())


def _times_as_text(kind: Any, only_nanoseconds: bool = False) -> Any:
    """The type with text in place of times, which Python keeps only to the microsecond.

    None if it has no such times.
    """
    pa = pyarrow()
    if pa.types.is_temporal(kind):
        return None if only_nanoseconds and getattr(kind, "unit", "") != "ns" else pa.string()
    children = [kind.field(number) for number in range(kind.num_fields)]
    changed = [_times_as_text(child.type, only_nanoseconds) for child in children]
    if all(new is None for new in changed):
        return None
    fields = [
        old if new is None else old.with_type(new)
        for old, new in zip(children, changed, strict=True)
    ]
    if pa.types.is_map(kind):
        return pa.map_(*fields[0].type)
    return pa.struct(fields) if pa.types.is_struct(kind) else pa.large_list(fields[0])


class SeenValues:
    """What a column without a type has held so far.

    Arrow's own guess sees one batch only, and passes over the fields that a later one adds.
    """

    def __init__(self, depth: int = 0) -> None:
        self._depth = depth
        self._kinds: set[type] = set()
        self._lowest = self._highest = 0
        self._offsets: set[timedelta | None] = set()
        self._items: SeenValues | None = None
        self._fields: dict[str, SeenValues] = {}
        self._is_irregular = False

    def add(self, values: list[Any]) -> None:
        kinds = set(map(type, values)) - {type(None)}
        self._kinds |= kinds
        self._is_irregular |= self._depth > _DEEPEST
        if self._is_irregular:
            return
        if int in kinds:
            integers = [value for value in values if type(value) is int]
            self._lowest = min(self._lowest, min(integers))
            self._highest = max(self._highest, max(integers))
        if kinds == {datetime}:
            self._offsets.update(value.utcoffset() for value in filter(None, values))
        elif kinds == {list}:
            self._items = self._items or SeenValues(self._depth + 1)
            self._items.add(list(chain.from_iterable(filter(None, values))))
        elif kinds == {dict}:
            objects = list(filter(None, values))
            names = dict.fromkeys(chain.from_iterable(objects))
            self._is_irregular = len(names.keys() | self._fields.keys()) > _MOST_FIELDS
            for name in () if self._is_irregular else names:
                seen = self._fields.setdefault(name, SeenValues(self._depth + 1))
                seen.add([members.get(name) for members in objects])

    def arrow_type(self) -> Any:
        """The type that holds them all exactly, or None."""
        pa, kinds = pyarrow(), self._kinds
        if self._is_irregular:
            return None
        if kinds == {int}:
            for kind, limits in ((pa.int64(), np.iinfo("i8")), (pa.uint64(), np.iinfo("u8"))):
                if limits.min <= self._lowest and self._highest <= limits.max:
                    return kind
        elif kinds in ({float}, {int, float}):
            return pa.float64() if max(self._highest, -self._lowest) <= 1 << 53 else None
        elif kinds == {datetime}:
            if self._offsets in ({None}, {timedelta(0)}):
                return pa.timestamp("us", None if None in self._offsets else "UTC")
        elif kinds == {list} and self._items:
            item = self._items.arrow_type()
            return None if item is None else pa.list_(item)
        elif kinds == {dict}:
            fields = {name: seen.arrow_type() for name, seen in self._fields.items()}
            # Parquet has no struct without fields.
            complete = fields and all(kind is not None for kind in fields.values())
            return pa.struct(fields) if complete else None
        elif len(kinds) <= 1:
            plain = {str: pa.string(), bool: pa.bool_(), bytes: pa.binary(), date: pa.date32()}
            return plain.get(next(iter(kinds))) if kinds else pa.null()
        return None
