"""The values of the other columns, from their cells."""

import re
from contextlib import suppress
from typing import Any

import orjson

from vecconv.formats.delimited.syntax import Cell, Cells
from vecconv.formats.support.text_cells import nested_of, scalar_of, text_of

_INTEGER = r"(?:0|-?[1-9][0-9]{0,17}+)"
_INTEGERS = re.compile(f"{_INTEGER}(?:,{_INTEGER})*+")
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
