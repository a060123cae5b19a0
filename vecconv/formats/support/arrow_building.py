"""Arrow arrays from Python values that are known to fit their type.

`pyarrow.array` imports pandas if that is installed, which takes 50 MB, and longer than most
conversions. So the types of JSON are built from their buffers.
"""

from collections.abc import Callable
from itertools import chain
from typing import Any

import numpy as np

from vecconv.core.arrow_values import pyarrow
from vecconv.formats.support.json_cells import SpelledFloat

_NUMBERS = {"int64": np.int64, "uint64": np.uint64, "double": np.float64}


def built(values: list[Any], kind: Any, on_rounding: Callable[[], None]) -> Any:
    """The array. `on_rounding` is called if a JSON number had more digits than a double."""
    pa, name = pyarrow(), str(kind)
    if name == "null":
        return pa.nulls(len(values))
    valid = np.fromiter((value is not None for value in values), bool, len(values))

    def array(of: Any, *buffers: Any, children: list[Any] | None = None) -> Any:
        nulls = None if valid.all() else pa.py_buffer(np.packbits(valid, bitorder="little"))
        filled = [nulls, *map(pa.py_buffer, buffers)]
        return pa.Array.from_buffers(of, len(values), filled, children=children)

    if name == "double" and SpelledFloat in set(map(type, values)):
        on_rounding()
    if name in _NUMBERS:
        return array(kind, np.array([0 if v is None else v for v in values], _NUMBERS[name]))
    if name == "bool":
        return array(kind, np.packbits(np.array(values, bool), bitorder="little"))
    if name == "string":
        raw = [value.encode() if value else b"" for value in values]
        return array(pa.large_string(), _offsets(raw), b"".join(raw)).cast(kind)
    if pa.types.is_list(kind):
        lists = [value or () for value in values]
        items = built(list(chain.from_iterable(lists)), kind.value_type, on_rounding)
        return array(kind, _offsets(lists).astype(np.int32), children=[items])
    if pa.types.is_struct(kind):
        objects = [value or {} for value in values]
        fields = [
            built([one.get(field.name) for one in objects], field.type, on_rounding)
            for field in kind
        ]
        return array(kind, children=fields)
    return pa.array(values, kind)


def _offsets(items: list[Any]) -> Any:
    return np.cumsum([0, *map(len, items)], dtype=np.int64)
