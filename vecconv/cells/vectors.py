"""From a cell to a vector, however it is spelled: a list or an array, a list in text, or bytes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from vecconv.cells import wrappers
from vecconv.cells.keys import is_missing
from vecconv.cells.lists import (
    Numerals,
    is_list,
    list_values,
)
from vecconv.cells.numbers import NUMBER
from vecconv.cells.packed import Packed
from vecconv.cells.serialized import deserialized
from vecconv.core.batch import Array, DType
from vecconv.core.errors import show
from vecconv.numeric.dtypes import FLOATS, INTEGERS

Values = Numerals | Packed | Array
SPARSE = "a sparse vector; only dense ones can be read"


def values_in(cell: Any, point: bytes = b".") -> Values:
    """The cell without its wrappers. A ValueError says what it holds instead, as in "null"."""
    inside = wrappers.unwrapped(cell)
    if type(inside) is Numerals or type(inside) is Packed:
        return inside
    if isinstance(inside, str | bytes) and inside and not wrappers.may_be_sparse(inside):
        if (text := list_text(inside)) is None:
            if (held := deserialized(inside)) is None:
                return Packed(inside)
            return Packed(held) if isinstance(held, str | bytes) else values_in(held)
        if (numerals := list_values(text, point)) is None:
            raise ValueError(f"{show(inside)}, which is not one whole list")
        return numerals
    if isinstance(inside, np.ndarray) and inside.ndim:
        return _of_array(inside)
    if type(inside) is dict and (packed := wrappers.packed_in(inside)):
        held = None if packed.header else deserialized(packed.data)
        return packed if held is None or isinstance(held, str | bytes) else values_in(held)
    if wrappers.may_be_sparse(cell):
        raise ValueError(SPARSE)
    if type(inside) in (list, tuple):
        return _of_items(inside)
    raise ValueError(_described(inside))


def list_text(cell: str | bytes) -> bytes | None:
    """A list as text may be kept in a binary column too."""
    if not cell.isascii():
        return None
    text = cell.encode() if isinstance(cell, str) else cell
    return text if is_list(text) or text.strip() in (b"[]", b"{}") else None


def _of_array(array: Array) -> Values:
    if array.size != array.shape[-1]:
        raise ValueError(several_vectors(len(array)) if array.size else "an empty list")
    if array.dtype.hasobject:
        return _of_items(array.reshape(-1).tolist())
    if array.dtype.name not in FLOATS + INTEGERS:
        raise ValueError(f"values of type {array.dtype.name}")
    return array.reshape(-1)


def _of_items(items: Sequence[Any]) -> Values:
    if dict in (kinds := set(map(type, items))):
        kinds = set(map(type, items := list(map(wrappers.unwrapped_item, items))))
    if not items:
        raise ValueError("an empty list")
    if all(map(wrappers.is_sequence, items)):
        raise ValueError(several_vectors(len(items)))
    if not kinds <= {int, float}:
        for number, item in enumerate(items, 1):
            if not _is_number(item):
                raise ValueError(f"a list whose value {number} is {_described(item)}")
    if kinds & {str, bytes}:
        return Numerals(b",".join(i if type(i) is bytes else str(i).encode() for i in items))
    limit = 1 << (63 if kinds == {int} else 53)
    if int in kinds and any(type(item) is int and not -limit <= item < limit for item in items):
        raise ValueError("an integer that is too large to be kept exactly")
    return np.array(items)


def _is_number(item: Any) -> bool:
    if isinstance(item, str | bytes):
        text = item.encode(errors="replace") if isinstance(item, str) else item
        return NUMBER.fullmatch(text) is not None
    if isinstance(item, np.generic):
        return item.dtype.name in FLOATS + INTEGERS
    return isinstance(item, int | float) and type(item) is not bool


def several_vectors(count: int) -> str:
    return f"a list of {count:,} vectors, as for each token; pool them into one"


def _described(cell: Any) -> str:
    if is_missing(cell):
        return "null"
    if type(cell) is dict or wrappers.is_sequence(cell):
        return "an object" if type(cell) is dict else "a list"
    return "nothing" if cell in ("", b"") else show(cell if isinstance(cell, bytes) else str(cell))


def readable(cells: Sequence[Any], point: bytes = b".") -> list[Values]:
    """The values of those cells that hold any."""
    found = []
    for cell in cells:
        try:
            found.append(values_in(cell, point))
        except ValueError:
            continue
    return found


def width_of(values: Numerals | Array) -> int:
    return values.width if isinstance(values, Numerals) else len(values)


def has_fractions(values: Numerals | Array) -> bool:
    return values.has_fractions if isinstance(values, Numerals) else values.dtype.kind not in "iu"


def common_type(dtypes: set[DType]) -> DType:
    """One that holds them all. uint64 is read as int64."""
    if len(dtypes) > 1:
        dtypes = {np.dtype("f4") if kind.name == "bfloat16" else kind for kind in dtypes}
    found = np.result_type(*(np.int64 if kind == np.uint64 else kind for kind in dtypes))
    return found if found.isnative else found.newbyteorder("=")
