"""Printing. Text from files is never taken for markup or let through as terminal escapes."""

import json
import math
import sys
from contextlib import suppress
from dataclasses import asdict
from typing import Any, TextIO

from vecconv.core.errors import harmless


def say(message: str) -> None:
    with suppress(OSError):  # there is nowhere left to say so
        print(harmless(message), file=sys.stderr)


class Hiding:
    """A text stream that leaves out some strings."""

    def __init__(self, stream: TextIO, hidden: list[str]) -> None:
        self._stream, self._hidden = stream, hidden

    def write(self, text: str) -> int:
        for part in self._hidden:
            text = text.replace(part, "")
        return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def print_result(result: Any, as_json: bool) -> None:
    if as_json:
        print_json(asdict(result))
    else:
        print(result)


def print_json(value: Any) -> None:
    print(json.dumps(_finite(value), indent=2))


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity, so those become strings."""
    if isinstance(value, dict):
        return {name: _finite(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_finite, value))
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
