"""Python values as strict JSON that gives them back exactly. What JSON lacks is tagged."""

import json
import math
import re
from base64 import b64decode, b64encode
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import orjson

from vecconv.core.column import plain
from vecconv.formats.support.json_cells import float_of, json_text

Report = Callable[[str], object]
"""Told what became of a value that could not be kept as it is."""

_SURROGATE = re.compile("[\ud800-\udfff]")
_TAG_START = b'{"$'
_AS_TEXT = {date: "$date", time: "$time", datetime: "$datetime", Decimal: "$decimal", UUID: "$uuid"}
_BASE_TYPES: dict[Any, Callable[[Any], Any]] = {
    str: str.__str__,
    int: int,
    float: float,
    bytes | bytearray: bytes,
    Mapping: dict,
    tuple | frozenset: tuple,  # either may be a dict's key
    list | set: list,
}
_UNTAGGED: dict[str, Callable[[Any], Any]] = {
    "$float": float,
    "$number": float_of,
    "$int": lambda digits: int(digits, 16),
    "$str": lambda text: b64decode(text).decode(errors="surrogatepass"),
    "$bytes": b64decode,
    "$date": date.fromisoformat,
    "$time": time.fromisoformat,
    "$datetime": datetime.fromisoformat,
    "$duration": lambda parts: timedelta(*parts),
    "$decimal": Decimal,
    "$uuid": UUID,
    "$tuple": tuple,
    "$dict": dict,
}


def json_line(value: Any, report: Report = str) -> bytes:
    """The value's JSON, which has no line break."""
    try:
        line = orjson.dumps(value, option=orjson.OPT_PASSTHROUGH_SUBCLASS)
        # Reading it back is several times as fast as looking through it in Python.
        if _TAG_START not in line and orjson.loads(line) == value:
            return line
    except TypeError:
        pass
    return json.dumps(_tagged(value, report), ensure_ascii=False, separators=(",", ":")).encode()


def text_tag(value: Any) -> str | None:
    """The tag that a column of such values can leave out, so that other tools find plain text."""
    value = plain(value)
    return {float: "$float", bytes: "$bytes", **_AS_TEXT}.get(type(value))


def bare_lines(values: list[Any], tag: str | None, report: Report) -> list[bytes]:
    """As `json_line` of each, but a value with `tag` is its content, and so a string is tagged."""
    lines = [b"%b" % json_line(plain(value), report) for value in values]
    start = b'{"%b":' % (tag or "").encode()
    for at, line in enumerate(lines) if tag else ():
        if line.startswith(b'"'):
            lines[at] = b'{"$str":"%b"}' % b64encode(orjson.loads(line).encode())
        elif line.startswith(start + b'"') and type(plain(values[at])) is not dict:
            lines[at] = line[len(start) : -1]
    return lines


def untagged(cells: list[Any], tag: str | None) -> list[Any]:
    """The values of cells that were parsed as plain JSON from `bare_lines`."""
    if tag is not None:
        cells = [{tag: cell} if type(cell) is str else cell for cell in cells]
    if {dict, list}.isdisjoint(map(type, cells)) or _TAG_START not in (text := json_text(cells)):
        return cells
    found: list[Any] = values_in([text])[0]
    return found


def values_in(lines: Sequence[bytes], is_tagged: bool = True) -> list[Any]:
    """A value for each line. Raises ValueError if they are not as `json_line` writes them."""
    text = b"[%b]" % b",".join(lines)
    try:
        tagged = is_tagged and _TAG_START in text
        values: list[Any] = json.loads(text, object_hook=_untag) if tagged else orjson.loads(text)
    except (TypeError, AttributeError, ArithmeticError, RecursionError) as error:
        raise ValueError(error) from None
    if len(values) != len(lines):
        raise ValueError("a line does not have one value")
    return values


def _is_tag(names: Collection[str]) -> bool:
    return len(names) == 1 and next(iter(names)).startswith("$")


def _untag(members: dict[str, Any]) -> Any:
    if not _is_tag(members):
        return members
    [(tag, content)] = members.items()
    if tag not in _UNTAGGED:
        raise ValueError(f"unknown tag {tag}")
    return _UNTAGGED[tag](content)


def _tagged(value: Any, report: Report) -> Any:
    kind = type(value)
    if kind not in (list, tuple, dict):
        return _tagged_single(value, report)
    items = []
    for item in value.values() if kind is dict else value:  # a comprehension would halve the depth
        items.append(_tagged(item, report))
    if kind is not dict:
        return items if kind is list else {"$tuple": items}
    names = [_tagged(name, report) for name in value]
    pairs = list(zip(names, items, strict=True))
    is_object = all(type(name) is str for name in names) and not _is_tag(names)
    return dict(pairs) if is_object else {"$dict": pairs}


def _tagged_single(value: Any, report: Report) -> Any:
    kind = type(value)
    if value is None or kind is bool:
        return value
    if kind is str:
        lone = _SURROGATE.search(value)
        return {"$str": b64encode(value.encode(errors="surrogatepass")).decode()} if lone else value
    if kind is int:
        return value if -(1 << 63) <= value < 1 << 64 else {"$int": f"{value:x}"}
    if kind is float:
        return value if math.isfinite(value) else {"$float": repr(value)}
    if isinstance(value, float) and hasattr(value, "text"):
        return {"$number": value.text}
    if kind is bytes:
        return {"$bytes": b64encode(value).decode()}
    if kind is timedelta:
        return {"$duration": [value.days, value.seconds, value.microseconds]}
    if kind in _AS_TEXT:
        zone = getattr(value, "tzinfo", None)
        if not isinstance(zone, timezone | None) and str(zone) != "UTC":
            report("times keep their offset from UTC, but not the name of their zone")
        return {_AS_TEXT[kind]: value.isoformat() if isinstance(value, date | time) else str(value)}
    if isinstance(value, np.generic | np.ndarray) and type(simple := plain(value)) is not kind:
        return _tagged(simple, report)
    simple = next((to for base, to in _BASE_TYPES.items() if isinstance(value, base)), str)(value)
    report(f"values of type {kind.__name__} became {type(simple).__name__}")
    return _tagged(simple, report)
