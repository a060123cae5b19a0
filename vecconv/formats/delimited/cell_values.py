"""The values of the ids and the other columns, from their cells."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal

import orjson

from vecconv.core.errors import show
from vecconv.core.notes import Notes
from vecconv.formats.delimited.syntax import Cell, Cells
from vecconv.formats.support.text_cells import is_integer, nested_of, scalar_of, text_of

_INTEGER = r"(?:0|-?[1-9][0-9]{0,17}+)"
_INTEGERS = re.compile(f"{_INTEGER}(?:,{_INTEGER})*+")
IdSpelling = Literal["integer", "float"]

# One missing id makes pandas write all the others as floats. Spreadsheets print long ones so.
_FLOAT_ID = re.compile(r"-?(?:0|[1-9]\d{0,19})\.0|-?[1-9](?:\.\d++)?[eE]\+\d\d", re.ASCII)
# R prints a round number so where that is shorter. Six digits are what others cut a number to.
_ROUND_ID = re.compile(r"-?[1-9](?:\.\d{1,4})?e\+(?:0[5-9]|1[0-4])", re.ASCII)
_EXPONENT = re.compile(r"e[-+]?\d++[,\]}]")


def typed_value(cell: Cell, point: str, quotes_tell: bool) -> Any:
    text, quoted = cell
    if text.startswith(("[", "{")):
        return nested_of(text)
    if quoted and quotes_tell:
        return text
    return scalar_of(text, point) if text else None


def typed_values(cells: Cells, point: str, quotes_tell: bool) -> list[Any]:
    """`typed_value` of each. Lists and objects are printed back all at once, to compare them."""
    texts = cells.texts
    if texts and texts[0].startswith(("[", "{")):
        with suppress(ValueError, TypeError, RecursionError):
            values = list(map(orjson.loads, texts))
            if set(map(type, values)) <= {list, dict} and _prints_as(
                values, f"[{','.join(texts)}]"
            ):
                return values
    if not any(cells.quoted) and _INTEGERS.fullmatch(joined := ",".join(texts)):
        integers: list[Any] = orjson.loads(f"[{joined}]")
        if len(integers) == len(texts):  # no cell has a comma of its own
            return integers
    pairs = zip(texts, map(bool, cells.quoted), strict=True)
    return [typed_value(cell, point, quotes_tell) for cell in pairs]


def _prints_as(values: list[Any], text: str) -> bool:
    """orjson is the faster, and differs from `text_of` only in very small and very large floats."""
    if "0.0000" in text or _EXPONENT.search(text):
        return text_of(values) == text
    return orjson.dumps(values) == text.encode()


def as_text(cells: Cells) -> list[Any]:
    if all(cells.texts):
        return cells.texts
    return [text if text or quoted else None for text, quoted in zip(*cells, strict=True)]


def is_like_id(text: str) -> bool:
    """Whether a column of such cells, without quotes, is read as integer ids."""
    return is_integer(text) or _FLOAT_ID.fullmatch(text) is not None


def id_spelling(keys: Sequence[Cell], quotes_tell: bool) -> IdSpelling | None:
    """How the first keys spell integers, if all do that are not missing."""
    texts = [text for text, quoted in keys if text or (quoted and quotes_tell)]
    if not texts or (quotes_tell and any(quoted for _, quoted in keys)):
        return None
    if all(is_integer(text) or ("+" in text and _FLOAT_ID.fullmatch(text)) for text in texts):
        return "integer"
    return "float" if all(map(_FLOAT_ID.fullmatch, texts)) else None


def whole_ids(keys: list[str], notes: Notes) -> list[str]:
    """The keys with `7.0` as `7`, and `1e+05` as `100000`."""
    keys = [f"{float(key):.0f}" if _ROUND_ID.fullmatch(key) else key for key in keys]
    for key in keys:
        if _FLOAT_ID.fullmatch(key) and not (key.endswith(".0") and abs(float(key)) < 2**53):
            raise notes.error(
                f"the id {show(key)} was saved as a float, and may have lost digits; export the "
                "ids as integers or text, or read no keys with --key ''"
            )
    return [key[:-2] if _FLOAT_ID.fullmatch(key) else key for key in keys]
