"""From a cell's text to its value. A cell stays text wherever the value would lose something."""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from vecconv.formats.support.text_cells import are_of_one_type, nested_of, scalar_of

Converter = Callable[[str], Any]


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
