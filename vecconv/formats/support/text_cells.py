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
            value = json.loads(text)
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
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=_for_json)
    if isinstance(value, date | time):
        return value.isoformat()
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)


def plain(value: Any) -> Any:
    """NumPy's arrays and scalars as Python's."""
    if not isinstance(value, np.ndarray | np.generic):
        return value
    array: Any = np.asanyarray(value)
    if array.dtype.kind in "Mm" and np.datetime_data(array.dtype)[0] in ("ns", "ps", "fs", "as"):
        # Python has no type for these, and `tolist` would give bare integers.
        coarse = array.astype(f"{array.dtype.kind}8[us]")
        if np.array_equal(coarse, array, equal_nan=True):
            return coarse.tolist()
        return np.ma.masked_where(np.isnat(array), array.astype(str)).tolist()
    return array.tolist()


def _for_json(value: Any) -> Any:
    return plain(value) if isinstance(value, np.ndarray | np.generic) else text_of(value)
