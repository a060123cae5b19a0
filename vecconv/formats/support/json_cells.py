"""What the writers of records and Parquet share: names, integer ids, and cells as JSON."""

import base64
import datetime
import json
import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from itertools import repeat
from typing import Any

import numpy as np
import orjson

from vecconv.core.arrow_values import leaf_types, pyarrow
from vecconv.core.batch import KEY_NAME, VECTOR_NAME, Schema
from vecconv.core.column import plain
from vecconv.core.errors import UsageError, show
from vecconv.core.notes import Notes
from vecconv.core.options import WriteOptions


class SpelledFloat(float):
    """A JSON number with more digits or a wider range than a float has. It prints as `text`."""

    text: str

    def __repr__(self) -> str:
        return self.text


def float_of(text: str) -> float:
    number = float(text)
    digits = Decimal(text).as_tuple().digits
    # A float has 17 digits at most, however it was printed.
    if math.isfinite(number) and (number or not any(digits)) and not any(digits[17:]):
        return number
    spelled = SpelledFloat(number)
    spelled.text = text
    return spelled


def has_spelled_float(value: Any) -> bool:
    with suppress(TypeError):  # orjson refuses a float's subclass, and is quicker than a look
        orjson.dumps(value)
        return False
    return SpelledFloat in map(type, _leaves(value))


def output_names(schema: Schema, options: WriteOptions, notes: Notes) -> tuple[str, str]:
    """The names of the keys and of the vectors."""
    key, vector = options.key_name or KEY_NAME, options.vector_name or VECTOR_NAME
    if schema.has_keys and key == vector:
        raise UsageError(f"the keys and the vectors cannot both be named {show(key)}")
    for role, name in [("key", key)] * schema.has_keys + [("vector", vector)]:
        if name in schema.columns:
            raise UsageError(
                f"{notes.name}: another column is named {show(name)} too; name the {role}s with "
                f"--{role}-name, or leave that column out of --keep"
            )
    return key, vector


def json_text(value: Any) -> bytes:
    try:
        return orjson.dumps(value, default=_for_orjson)
    except TypeError:  # integers beyond 64 bits, lone surrogates, deep nesting
        return _piece_by_piece(value)


def _piece_by_piece(value: Any) -> bytes:
    """Without recursion, so that whatever a parser could read can be written."""
    pieces, waiting = [], [value]
    while waiting:
        item = waiting.pop()
        if isinstance(item, dict | list | tuple):
            is_object = isinstance(item, dict)
            waiting.append(_Mark(b"}" if is_object else b"]"))
            for number, member in reversed(list(enumerate(item))):
                name = json.dumps(str(member)).encode() + b":" if is_object else b""
                waiting += item[member] if is_object else member, _Mark(b"," * bool(number) + name)
            pieces.append(b"{" if is_object else b"[")
        elif isinstance(item, _Mark):
            pieces.append(item)
        elif isinstance(item, str | int):
            pieces.append(json.dumps(item).encode())
        elif isinstance(item, np.ndarray | np.generic):
            waiting.append(plain(item))
        else:
            pieces.append(orjson.dumps(item, default=_for_orjson))
    return b"".join(pieces)


class _Mark(bytes):
    """JSON's own punctuation."""


def as_json(value: Any, notes: Notes) -> bytes:
    """The text, if that loses nothing or the loss is accepted."""
    text = json_text(value)
    if b"null" in text and _has_nonfinite(value):
        notes.lose("JSON has no NaN or infinity, so those in other columns become null")
    return text


def json_texts(values: list[Any], arrow_type: Any, notes: Notes) -> Iterator[bytes]:
    """`as_json` of each value of a column. One at a time, as orjson sets 4 KiB aside for each."""
    if _may_have_floats(values, arrow_type):
        return map(as_json, values, repeat(notes))
    return map(json_text, values)


def _may_have_floats(values: Iterable[Any], arrow_type: Any) -> bool:
    if arrow_type is None:
        return not {str, int, bool, type(None)}.issuperset(map(type, values))
    return any(map(pyarrow().types.is_floating, leaf_types(arrow_type)))


def _for_orjson(value: Any) -> Any:
    if isinstance(value, SpelledFloat):
        return orjson.Fragment(value.text)
    if isinstance(value, np.generic | np.ndarray):
        return plain(value)
    if isinstance(value, tuple):
        return list(value)
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return str(value)


def _has_nonfinite(value: Any) -> bool:
    if type(value) is dict and not _may_have_floats(value.values(), None):
        return False
    floats = (leaf for leaf in _leaves(value) if isinstance(leaf, float | np.floating))
    return any(type(leaf) is not SpelledFloat and not math.isfinite(leaf) for leaf in floats)


def _leaves(value: Any) -> Iterator[Any]:
    waiting = [value]
    while waiting:
        if isinstance(value := waiting.pop(), dict | list | tuple):
            waiting += value.values() if isinstance(value, dict) else value
        else:
            yield value
