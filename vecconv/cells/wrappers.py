"""What writers put around a vector, a number or an id, and what is inside."""

import re
from typing import Any

from vecconv.cells.lists import Numerals
from vecconv.cells.packed import Packed, unpacked

# Parquet's levels of a list, which show when a tool takes them for a struct.
LIST_LEVELS = frozenset({"list", "bag", "array"})
ITEM_LEVELS = frozenset({"element", "item", "array_element", "array"})
NUMBER_TAGS = frozenset({"$numberDouble", "$numberInt", "$numberLong", "$numberDecimal"})
VECTOR_STRUCT = frozenset({"type", "size", "indices", "values"})
"""Spark's, whose `type` says for each row whether it is dense."""
BSON_UUID, _BSON_VECTOR = "4", "9"

_PLACES = ("indices", "indexes")
_MAYBE_PLACES = ("dimensions", "positions", "idx")
ANY_PLACES = frozenset(_PLACES + _MAYBE_PLACES)
_SPARSE_TEXT = re.compile(r"\s*(?:\(\d+, ?\[[\d, ]*\], ?\[|\{\s*\"?\d+\"?\s*:)")


def is_sequence(value: Any) -> bool:
    return type(value) in (list, tuple, Numerals) or bool(getattr(value, "shape", None))


def unwrapped(value: Any) -> Any:
    """The list inside a vector's wrappers, one of which is a batch of one."""
    if type(value) in (list, tuple) and len(value) == 1 and is_sequence(value[0]):
        return value[0]
    if type(value) is dict and _is_dense_struct(value):
        value = value["values"]
    if type(value) is not dict:
        return value
    if len(value) == 1 and value.keys() <= LIST_LEVELS:
        (items,) = value.values()
        return items if type(items) is list and items and type(items[0]) is dict else value
    if "0" in value and all(str(place) in value for place in range(len(value))):
        return [value[str(place)] for place in range(len(value))]  # a JavaScript typed array
    return value


def unwrapped_item(item: Any) -> Any:
    """An item of a list, less the object around it."""
    if type(item) is dict and len(item) == 1 and item.keys() <= ITEM_LEVELS | NUMBER_TAGS:
        return next(iter(item.values()))
    return item


def _is_dense_struct(value: dict[str, Any]) -> bool:
    is_struct = "values" in value and value.keys() <= VECTOR_STRUCT
    return is_struct and value.get("type") in (1, "1") and not _count(value.get("indices"))


def _count(value: Any) -> int | None:
    if type(value) is Numerals:
        return value.width
    return len(value) if is_sequence(value) else None


def packed_in(value: dict[str, Any]) -> Packed | None:
    """The bytes of extended JSON's binary, or of a JavaScript Buffer."""
    data: Any = value.get("data")
    if value.get("type") == "Buffer" and is_sequence(data):
        try:
            return Packed(bytes(map(int, data.items if type(data) is Numerals else data)))
        except (ValueError, TypeError):
            return None
    raw, subtype = bson_binary(value)
    if not raw:
        return None
    return Packed(raw[2:], raw[:2]) if subtype == _BSON_VECTOR else Packed(raw)


def bson_binary(value: dict[str, Any]) -> tuple[bytes | None, str]:
    """The bytes and the subtype of `$binary`, in either version of extended JSON."""
    binary = value.get("$binary")
    if not isinstance(binary, dict):
        binary = {"base64": binary, "subType": value.get("$type")}
    raw = unpacked(text, "base64") if isinstance(text := binary.get("base64"), str) else None
    return raw, str(binary.get("subType")).lstrip("0")


def has_places(value: Any) -> bool:
    """Whether this is values beside their indices, which is a sparse vector under any name."""
    if type(value) is not dict or "values" not in value or _is_dense_struct(value):
        return False
    if any(is_sequence(at := value.get(name)) or type(at) is dict for name in _PLACES):
        return True
    # These may as well be a shape, unless there is one for each value.
    count = _count(value["values"])
    return count is not None and any(_count(value.get(name)) == count for name in _MAYBE_PLACES)


def may_be_sparse(value: Any) -> bool:
    """`{term: weight}`, indices beside values, pairs of them, or any of these as text."""
    if type(value) is str:
        return _SPARSE_TEXT.match(value) is not None
    value = unwrapped(value)
    if type(value) is list and value and type(pair := value[0]) is dict:
        return len(pair) == 2 and bool(pair.keys() & {"value", "weight"})
    if type(value) is not dict or not value:
        return False
    return has_places(value) or all(map(_is_weight, value.values()))


def _is_weight(item: Any) -> bool:
    is_tagged = type(item) is dict and len(item) == 1 and item.keys() <= NUMBER_TAGS
    return is_tagged or type(unwrapped_item(item)) in (int, float, bytes)
