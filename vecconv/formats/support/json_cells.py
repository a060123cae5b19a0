"""What the writers of records and Parquet share: names, integer ids, and cells as JSON."""

import base64
import datetime
import json
import math
import re
from typing import Any

import numpy as np
import orjson

from vecconv.core.batch import KEY_NAME, VECTOR_NAME, Schema
from vecconv.core.column import plain
from vecconv.core.errors import UsageError, show
from vecconv.core.notes import Notes
from vecconv.core.options import WriteOptions

PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,999}")
"""Text that comes back the same from an integer, as "007" and "-0" do not."""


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
        return orjson.dumps(value, default=_plain)
    except TypeError:  # integers beyond 64 bits, lone surrogates, deep nesting
        finite = json.loads(json.dumps(value, default=_plain), parse_constant=lambda _: None)
        return json.dumps(finite, separators=(",", ":")).encode()


def as_json(value: Any, notes: Notes) -> bytes:
    """The text, with a warning if that loses something."""
    text = json_text(value)
    if b"null" in text and _has_nonfinite(value):
        notes.warn("JSON cannot hold NaN or infinity, so those in other columns became null")
    return text


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return plain(value)
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return str(value)


def _has_nonfinite(value: Any) -> bool:
    waiting = [value]
    while waiting:
        value = waiting.pop()
        if isinstance(value, float | np.floating) and not math.isfinite(value):
            return True
        if isinstance(value, dict | list | tuple):
            waiting += value.values() if isinstance(value, dict) else value
    return False
