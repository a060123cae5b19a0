"""Inert values as the plain data of a column."""

import datetime as dt
import uuid
from array import array
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np

from vecconv.core.column import plain
from vecconv.formats.pickled.arrays import Strided
from vecconv.formats.pickled.checksums import verify
from vecconv.formats.pickled.values import (
    MAX_DEPTH,
    Blob,
    Budget,
    Floats,
    Instance,
    OldText,
    Unordered,
    described,
)

_AS_THEY_ARE = frozenset(
    {type(None), bool, int, float, dt.datetime, dt.date, dt.time, dt.timedelta}
)
_MISSING = ("pandas.NA", "pandas._libs.missing.NA", "pandas._libs.tslibs.nattype.")
_NANOSECONDS = 10
_TIME_UNITS: dict[int, Any] = {7: "s", 8: "ms", 9: "us", _NANOSECONDS: "ns"}
_VALUE_BYTES = 32
"""What one value costs of the budget, beside its text."""


class NotData(Exception):
    """A value that no column can hold. The text says what it is."""


def as_sequence(value: Any, budget: Budget) -> Sequence[Any] | None:
    """The items of a list, a tuple, a set or an array of objects."""
    if type(value) in (list, tuple, Unordered):
        return value  # type: ignore[no-any-return]
    if type(value) is Floats:
        return value.items
    if type(value) is Strided and value.dtype.hasobject and value.shape:
        budget.spend(8 * max(value.nbytes // 8, *value.shape))
        if 0 not in value.shape[1:]:
            return value.objects()  # type: ignore[no-any-return]
    return None


def as_cell(value: Any, budget: Budget, depth: int = 0) -> Any:
    """Scalars, lists and dicts. An object that is only its attributes becomes a dict of those."""
    kind = type(value)
    budget.spend(_VALUE_BYTES + (len(value) if isinstance(value, str | bytes) else 0))
    if kind in _AS_THEY_ARE or kind is bytes or (kind is str and value.isascii()):
        return value
    if isinstance(value, str):
        return _text(value)
    if depth > MAX_DEPTH:
        raise NotData(f"values nested over {MAX_DEPTH} deep, or in a cycle")
    if kind is dict:
        return {_name(k, budget): as_cell(v, budget, depth + 1) for k, v in value.items()}
    if isinstance(items := as_sequence(value, budget), array):
        budget.spend(8 * len(items))
        return items.tolist()
    if items is not None:
        return [as_cell(item, budget, depth + 1) for item in items]
    if kind is Strided and value.dtype.hasobject and not value.shape:
        return as_cell(value.objects(), budget, depth + 1)
    if kind is Strided and not value.dtype.hasobject:
        return plain(as_array(value, budget))
    if kind is Blob:
        budget.spend(value.size)
        return value.read()
    if isinstance(value, np.generic):
        return float(value)
    return _of_object(value, budget, depth)


def as_array(value: Strided, budget: Budget) -> Any:
    """An array of numbers, text or times, in memory."""
    if value.dtype.kind in "Vc" and value.dtype.name != "bfloat16":
        raise NotData(f"an array of type {value.dtype.name}")
    budget.spend(int(np.prod([max(size, 1) for size in value.shape], dtype=object)) * 8)
    budget.spend(value.nbytes)
    if type(value.data) is Blob:
        verify(value.data)
    values = value.read()
    if values.dtype.kind == "U" and values.nbytes:
        points = values.reshape(-1).view(np.uint32)
        if ((points > 0x10FFFF) | (points >> 11 == 0xD800 >> 11)).any():
            raise NotData("text that is not Unicode")
    return values.astype(np.float32) if value.dtype.name == "bfloat16" else values


def in_utc(moment: Any) -> Any:
    """pandas' zone is not kept, only the moment. Times that Python cannot hold are text by now."""
    if isinstance(moment, dt.datetime):
        return moment.replace(tzinfo=dt.UTC)
    return f"{moment}Z" if isinstance(moment, str) else moment


def _text(value: str) -> str | bytes:
    try:
        return value.encode().decode()
    except UnicodeError:
        if isinstance(value, OldText):
            return value.raw
        raise NotData("text that is not Unicode") from None


def _name(key: Any, budget: Budget) -> str:
    if not isinstance(name := as_cell(key, budget, MAX_DEPTH), str | int | float):
        raise NotData(f"a dict whose key is {described(key)}")
    return str(name)


def _of_object(value: Any, budget: Budget, depth: int) -> Any:
    name = value.name if isinstance(value, Instance) else getattr(value, "path", "")
    if name.startswith(_MISSING):
        return None
    if isinstance(value, Instance):
        match name.partition(".")[0], value.class_name, value.arguments, value.attributes:
            case "uuid", "UUID", _, {"int": int(number)} if 0 <= number < 1 << 128:
                return str(uuid.UUID(int=number))
            case "decimal", "Decimal", [str(digits)], _ if len(digits) < 100:
                try:
                    return Decimal(digits)
                except InvalidOperation:
                    pass
            case "pathlib", _, parts, _ if parts and all(type(part) is str for part in parts):
                steps = [as_cell(part, budget) for part in parts]
                return "/".join(step.rstrip("/\\") for step in steps)
            case "pandas", "_unpickle_timestamp" | "Timestamp", [int(n), _, zone, *unit], _:
                code = unit[0] if unit and type(unit[0]) is int else _NANOSECONDS
                if code in _TIME_UNITS and abs(n) < 1 << 63:
                    moment = plain(np.datetime64(n, _TIME_UNITS[code]))
                    return moment if zone is None else in_utc(moment)
            case _, _, [], attributes if attributes and value.items is None:
                return as_cell(attributes, budget, depth + 1)
    raise NotData(described(value))
