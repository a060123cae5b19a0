"""From a cell's text to its value. A cell stays text wherever the value would lose something."""

import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

from vecconv.formats.support.text_cells import are_of_one_type, nested_of, scalar_of

Converter = Callable[[str], Any]

INTEGER_TYPES = ("smallint", "integer", "bigint", "int", "serial", "bigserial")


def converter_for(declared: str) -> Converter:
    """For a column of a PostgreSQL type. Those with no exact Python type stay text."""
    if (parse := _PARSERS.get(re.sub(r"\(\d+\)", "", declared))) is None:
        return str

    def convert(text: str) -> Any:
        try:
            return parse(text)
        except (ValueError, KeyError, ArithmeticError, RecursionError):  # such as 'infinity' or BC
            return text

    return convert


def converter_by_look(texts: Iterable[str]) -> Converter:
    """For a column whose type is not stated, as in CSV."""
    return _by_look if are_of_one_type(map(_by_look, texts)) else str


def _by_look(text: str) -> Any:
    if not text.startswith(("[", "{")):
        return scalar_of(text)
    with suppress(ValueError, RecursionError):
        if json.dumps(value := json.loads(text), ensure_ascii=False) == text:
            return value
    return nested_of(text)


def _exact_float(text: str) -> float:
    if Decimal(repr(number := float(text))) != Decimal(text):
        raise ValueError(text)
    return number


def _without_repeats(members: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(members)) < len(members):
        raise ValueError(members)
    return found


def _json(text: str) -> Any:
    return json.loads(text, parse_float=_exact_float, object_pairs_hook=_without_repeats)


def _bytea(text: str) -> bytes | str:
    return bytes.fromhex(text[2:]) if text.startswith("\\x") else text


_PARSERS: dict[str, Converter] = {
    **dict.fromkeys(INTEGER_TYPES, int),
    **dict.fromkeys(("real", "double precision"), float),
    **dict.fromkeys(("json", "jsonb"), _json),
    **dict.fromkeys(("vector", "halfvec"), lambda text: json.loads(text, parse_int=float)),
    "boolean": {"t": True, "f": False}.__getitem__,
    "bytea": _bytea,
    "date": date.fromisoformat,
    "timestamp without time zone": datetime.fromisoformat,
    "timestamp with time zone": lambda text: datetime.fromisoformat(text).astimezone(UTC),
}
