"""What JSON writers put around a vector or an id, and what is inside."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from vecconv.cells.numbers import NUMBER, PLAIN_INTEGER
from vecconv.cells.packed import unpacked
from vecconv.formats.records.syntax import Record

# Parquet's levels of a list, which show when a tool takes them for a struct.
_LIST_LEVELS = {"list", "bag", "array"}
_ITEM_LEVELS = {"element", "item", "array_element", "array"}
_NUMBER_TAGS = {"$numberDouble", "$numberInt", "$numberLong", "$numberDecimal"}
_AROUND_A_NUMBER = _ITEM_LEVELS | _NUMBER_TAGS
_VECTOR_STRUCT = {"type", "size", "indices", "values"}
_PLACES = ("indices", "indexes")
_MAYBE_PLACES = ("dimensions", "positions", "idx")
ANY_PLACES = frozenset(_PLACES + _MAYBE_PLACES)
_BSON_UUID, _BSON_VECTOR = "4", "9"
_LIST_IN_TEXT = re.compile(r"\s*\[([-+.,\w\s]*)\]\s*", re.ASCII)
_SPARSE_TEXT = re.compile(r"\s*(?:\(\d+, ?\[[\d, ]*\], ?\[|\{\s*\"?\d+\"?\s*:)")
_EXACT_FLOATS = 1 << 53  # from here on, two integers share a float


class Packed(NamedTuple):
    """A vector as bytes, or as text that may spell them."""

    data: str | bytes
    header: bytes = b""
    """Of a BSON vector: a byte for its type, and one for the bits of padding."""


def unwrapped(value: Any) -> Any:
    """The list inside a vector's wrappers; a tuple if it was an object numbered from 0."""
    if type(value) is list and len(value) == 1 and type(value[0]) is list:
        return value[0]
    if type(value) is dict and _is_dense_struct(value):
        value = value["values"]
    if type(value) is not dict:
        return value
    if len(value) == 1 and value.keys() <= _LIST_LEVELS:
        (items,) = value.values()
        return items if type(items) is list and items and type(items[0]) is dict else value
    if "0" in value and all(str(place) in value for place in range(len(value))):
        return tuple(value[str(place)] for place in range(len(value)))
    return value


def _is_dense_struct(value: dict[str, Any]) -> bool:
    is_struct = "values" in value and value.keys() <= _VECTOR_STRUCT
    return is_struct and value.get("type") in (1, "1") and not value.get("indices")


def numbers_in(items: Any) -> list[Any] | None:
    """The numbers of a list that was not lifted; as bytes where they are still text."""
    if type(items) not in (list, tuple) or not items:
        return None
    numbers = list(map(_number, items))
    return None if None in numbers else numbers


def _number(item: Any) -> Any:
    if type(item) is dict and len(item) == 1:
        ((name, item),) = item.items()
        if name not in _AROUND_A_NUMBER:
            return None
        if type(item) is str:
            return text if NUMBER.fullmatch(text := item.encode(errors="replace")) else None
    return item if isinstance(item, float) or type(item) in (int, bytes) else None


def as_text(numbers: Sequence[int | bytes]) -> memoryview:
    return memoryview(b",".join([n if isinstance(n, bytes) else b"%d" % n for n in numbers]))


def list_in_text(text: str) -> memoryview | None:
    """What is between the brackets of a list that was stored as a string."""
    inside = _LIST_IN_TEXT.fullmatch(text)
    return memoryview(inside[1].encode()) if inside and inside[1] else None


def packed_in(record: Record, value: Any) -> Packed | None:
    """The value as bytes, if it is text, extended JSON's binary or a JavaScript Buffer."""
    if type(value) is str:
        return Packed(value) if value else None
    if type(value) is not dict:
        return None
    if value.get("type") == "Buffer" and (span := record.lifted(value.get("data"))):
        try:
            return Packed(bytes(map(int, record.data[slice(*span)].split(b","))))
        except ValueError:
            return None
    raw, subtype = _binary(value)
    if not raw:
        return None
    return Packed(raw[2:], raw[:2]) if subtype == _BSON_VECTOR else Packed(raw)


def _binary(value: dict[str, Any]) -> tuple[bytes | None, str]:
    """The bytes and the subtype of `$binary`, in either version of extended JSON."""
    binary = value.get("$binary")
    if not isinstance(binary, dict):
        binary = {"base64": binary, "subType": value.get("$type")}
    raw = unpacked(text, "base64") if isinstance(text := binary.get("base64"), str) else None
    return raw, str(binary.get("subType")).lstrip("0")


def has_places(record: Record, value: dict[str, Any]) -> bool:
    """Whether this is values beside their indices."""
    if ANY_PLACES.isdisjoint(value) or "values" not in value or _is_dense_struct(value):
        return False
    if any(type(value.get(name)) in (list, dict) for name in _PLACES):
        return True
    # These may as well be a shape, unless there is one for each value.
    spans = [record.lifted(value.get(name)) for name in ("values", *_MAYBE_PLACES)]
    counts = [span and record.data.count(b",", *span) for span in spans]
    return counts[0] is not None and counts[0] in counts[1:]


def is_sparse(record: Record, value: Any) -> bool:
    """`{term: weight}`, indices beside values, pairs of them, or any of these as text."""
    if type(value) is str:
        return _SPARSE_TEXT.match(value) is not None
    value = unwrapped(value)
    if type(value) is list and value and type(pair := value[0]) is dict:
        return len(pair) == 2 and bool(pair.keys() & {"value", "weight"})
    if type(value) is not dict or not value:
        return False
    return has_places(record, value) or all(_number(each) is not None for each in value.values())


def key_in(value: Any) -> str | int | None:
    """The id that the value stands for, if any."""
    if type(value) is str or type(value) is int:
        return value
    if type(value) is float:
        return int(value) if value.is_integer() and abs(value) < _EXACT_FLOATS else None
    if type(value) is not dict:
        return None
    raw, subtype = _binary(value)
    if raw and subtype == _BSON_UUID and len(raw) == 16:
        return "-".join(part.hex() for part in (raw[:4], raw[4:6], raw[6:8], raw[8:10], raw[10:]))
    tag, text = next(iter(value.items())) if len(value) == 1 else ("", None)
    if type(text) is not str:
        return None
    if tag in _NUMBER_TAGS and PLAIN_INTEGER.fullmatch(digits := text.removesuffix(".0")):
        is_exact = tag != "$numberDouble" or abs(int(digits)) < _EXACT_FLOATS
        return int(digits) if is_exact else None
    return text if tag in ("$oid", "$uuid", "$symbol") else None
