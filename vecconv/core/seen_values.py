"""What a column without a type has held so far, and the Arrow type that holds it all.

Arrow's own guess sees one batch only, and passes over the fields that a later one adds.
"""

import re
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain, repeat
from typing import Any

import numpy as np

from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import DType

_MOST_FIELDS = 200  # objects with more names than this are maps, and would make a column of each
_DEEPEST = 8
_IRREGULAR = "irregular"
_SURROGATE = re.compile(r"[\ud800-\udfff]")  # Arrow's names are UTF-8


def members(objects: list[dict[str, Any]], name: str) -> list[Any]:
    """What each has under the name, or None."""
    return list(map(dict.get, objects, repeat(name)))


@dataclass
class SeenValues:
    kinds: list[str] = field(default_factory=list)
    """The names of the values' types, sorted."""
    lowest: int = 0
    highest: int = 0
    items: "SeenValues | None" = None
    fields: "dict[str, SeenValues]" = field(default_factory=dict)

    @classmethod
    def from_dict(cls, facts: dict[str, Any]) -> "SeenValues":
        items = facts["items"] and cls.from_dict(facts["items"])
        fields = {name: cls.from_dict(inner) for name, inner in facts["fields"].items()}
        return cls(facts["kinds"], facts["lowest"], facts["highest"], items, fields)

    def add(self, values: list[Any], depth: int = 0) -> None:
        types = (found := set(map(type, values))) - {type(None)}
        kinds = {"float" if kind is np.float64 else kind.__name__ for kind in types}
        if types == {datetime}:
            kinds = {f"datetime {value.utcoffset()}" for value in filter(None, values)}
        self._note(kinds if depth <= _DEEPEST else {_IRREGULAR})
        if int in types:
            integers = values if found == {int} else [each for each in values if type(each) is int]
            self._reach(min(integers), max(integers))
        if self.kinds == ["list"]:
            self.items = self.items or SeenValues()
            self.items.add(list(chain.from_iterable(filter(None, values))), depth + 1)
        elif self.kinds == ["dict"]:
            objects = list(filter(None, values))
            for name in self._room_for(dict.fromkeys(chain.from_iterable(objects))):
                self.fields[name].add(members(objects, name), depth + 1)

    def add_fitting(self, array: Any) -> None:
        """As `add`, for values that are in an array of `arrow_type`, with zeros for its nulls."""
        if self.kinds == ["int"] and len(array):
            integers = np.frombuffer(array.buffers()[1], np.int64)
            self._reach(int(integers.min()), int(integers.max()))
        if self.items is not None:
            self.items.add_fitting(array.values)
        for number, seen in enumerate(self.fields.values()):
            seen.add_fitting(array.field(number))

    def merge(self, other: "SeenValues") -> None:
        self._note(set(other.kinds))
        self._reach(other.lowest, other.highest)
        if other.items is not None:
            self.items = self.items or SeenValues()
            self.items.merge(other.items)
        for name in self._room_for(other.fields):
            self.fields[name].merge(other.fields[name])

    def integer_type(self) -> DType | None:
        """The type that holds them all, if they are integers or there are none."""
        for limits in (np.iinfo("i8"), np.iinfo("u8")) if self.kinds in ([], ["int"]) else ():
            if limits.min <= self.lowest and self.highest <= limits.max:
                return limits.dtype
        return None

    def arrow_type(self) -> Any:
        """The type that holds them all exactly, or None."""
        pa = pyarrow()
        match self.kinds:
            case []:
                return pa.null()
            case ["int"]:
                return None if (own := self.integer_type()) is None else pa.from_numpy_dtype(own)
            case ["float"] | ["float", "int"]:
                return pa.float64() if max(self.highest, -self.lowest) <= 1 << 53 else None
            case ["list"]:
                item = self.items and self.items.arrow_type()
                return None if item is None else pa.list_(item)
            case ["dict"]:
                fields = {name: seen.arrow_type() for name, seen in self.fields.items()}
                # Parquet has no struct without fields.
                complete = fields and all(kind is not None for kind in fields.values())
                return pa.struct(fields) if complete else None
        plain = {
            "str": pa.string(),
            "bool": pa.bool_(),
            "bytes": pa.binary(),
            "date": pa.date32(),
            "timedelta": pa.duration("us"),
            "datetime None": pa.timestamp("us"),
            "datetime 0:00:00": pa.timestamp("us", "UTC"),
        }
        return plain.get(self.kinds[0]) if len(self.kinds) == 1 else None

    def _note(self, kinds: set[str]) -> None:
        self.kinds = sorted(kinds.union(self.kinds))

    def _reach(self, lowest: int, highest: int) -> None:
        self.lowest, self.highest = min(self.lowest, lowest), max(self.highest, highest)

    def _room_for(self, names: dict[Any, Any]) -> list[str]:
        """The names, each with an entry in `fields`; none if they cannot be a struct's."""
        too_many = len(names.keys() | self.fields.keys()) > _MOST_FIELDS
        if too_many or set(map(type, names)) - {str} or _SURROGATE.search("".join(names)):
            self._note({_IRREGULAR})
            return []
        for name in names:
            self.fields.setdefault(name, SeenValues())
        return list(names)
