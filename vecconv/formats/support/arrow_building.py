"""Arrow arrays from Python values that are known to fit their type.

`pyarrow.array` imports pandas if that is installed, which takes 50 MB, and longer than most
conversions. So the types of JSON are built from their buffers.
"""

from itertools import chain, repeat
from operator import is_, is_not
from typing import Any

import numpy as np

from vecconv.core.arrow_values import pyarrow
from vecconv.core.seen_values import members
from vecconv.formats.support.arrow_shredding import fitting_array

_NUMBERS = {"int64": np.int64, "uint64": np.uint64, "double": np.float64}


def built(values: list[Any], kind: Any) -> Any:
    if (fitting := fitting_array(values, kind)) is not None:
        return fitting
    pa, name = pyarrow(), str(kind)
    if name == "null":
        return pa.nulls(len(values))
    has_nulls = any(map(is_, values, repeat(None)))

    def array(of: Any, *buffers: Any, children: list[Any] | None = None) -> Any:
        valid = np.fromiter(map(is_not, values, repeat(None)), bool) if has_nulls else None
        nulls = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
        filled = [nulls, *map(pa.py_buffer, buffers)]
        return pa.Array.from_buffers(of, len(values), filled, children=children)

    def or_else(blank: Any) -> list[Any]:
        return [blank if value is None else value for value in values] if has_nulls else values

    if name in _NUMBERS:
        return array(kind, np.array(or_else(0), _NUMBERS[name]))
    if name == "bool":
        return array(kind, np.packbits(np.array(values, bool), bitorder="little"))
    if name == "string":
        raw = list(map(str.encode, or_else("")))
        if (offsets := _offsets(raw))[-1] < 1 << 31:
            return array(kind, offsets.astype(np.int32), b"".join(raw))
    elif pa.types.is_list(kind):
        lists = or_else(())
        items = built(list(chain.from_iterable(lists)), kind.value_type)
        return array(kind, _offsets(lists).astype(np.int32), children=[items])
    elif pa.types.is_struct(kind):
        objects = or_else({})
        fields = [built(members(objects, field.name), field.type) for field in kind]
        return array(kind, children=fields)
    return pa.array(values, kind)


def _offsets(items: list[Any]) -> Any:
    return np.fromiter(chain((0,), map(len, items)), np.int64, len(items) + 1).cumsum()
