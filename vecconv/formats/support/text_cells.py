"""The other columns of CSV and TSV, as text and back.

A cell becomes a number, boolean, date, list or dict only where that loses nothing of its text.
"""

import base64
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

import numpy as np

from vecconv.core.column import plain
from vecconv.formats.support.json_cells import float_of, has_spelled_float, json_text
from vecconv.kernels import active

_INTEGER = re.compile(r"0|-?[1-9]\d{0,19}", re.ASCII)
_FLOAT = re.compile(
    r"-?(?:0|[1-9]\d*+)(?:\.(?:0|\d*[1-9])|(?=[eE]))(?:[eE][+-]\d{1,3})?|-?inf|nan|NaN", re.ASCII
)
_DATE = re.compile(r"\d{4}-\d\d-\d\d(T[\d:.]++(?:\+00:00)?)?", re.ASCII)
_BOOLEANS = {
    spelled(str(value)): value for value in (True, False) for spelled in (str, str.lower, str.upper)
}


def is_integer(text: str) -> bool:
    """It fits 64 bits, and is spelled as it would be printed: not 007 or +7."""
    return _INTEGER.fullmatch(text) is not None and -(1 << 63) <= int(text) < 1 << 64


def scalar_of(text: str, point: str = ".") -> Any:
    """The value that the text spells, or else the text."""
    if is_integer(text):
        return int(text)
    if _FLOAT.fullmatch(spelled := text.replace(point, ".")):
        number = float(spelled)
        exact = repr(number) == spelled.lower() or Decimal(repr(number)) == Decimal(spelled)
        return number if exact else text
    if parts := _DATE.fullmatch(text):
        with suppress(ValueError):
            moment = (datetime if parts[1] else date).fromisoformat(text)
            return moment if moment.isoformat() == text else text
    return _BOOLEANS.get(text, text)


def nested_of(text: str) -> Any:
    """The list or dict that `text_of` would print so, or else the text."""
    if text.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            has_long_number = active.kernel.has_long_number(text.encode(errors="replace"))
            value = json.loads(text, parse_float=float_of if has_long_number else None)
            return value if text_of(value) == text else text
    return text


def are_of_one_type(values: Iterable[Any]) -> bool:
    """Other than text. None goes with anything, and integers with floats."""
    types = {float if type(value) is int else type(value) for value in values if value is not None}
    return len(types) == 1 and str not in types


def text_of(value: Any) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, list | tuple | dict):
        if has_spelled_float(value):
            return json_text(value).decode()
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=_for_json)
    if isinstance(value, date | time):
        return value.isoformat()
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)


def _for_json(value: Any) -> Any:
    return plain(value) if isinstance(value, np.ndarray | np.generic) else text_of(value)
