"""A store's settings in a description. They may come from a file, so only listed ones are used."""

from collections.abc import Callable, Mapping
from typing import Any

from vecconv.core.errors import listed
from vecconv.core.notes import Notes

Check = Callable[[Any], bool]


def between(lowest: float, highest: float) -> Check:
    kinds = (int, type(lowest))
    return lambda value: type(value) in kinds and lowest <= value <= highest


def is_flag(value: Any) -> bool:
    return type(value) is bool


def allowed(settings: Any, checks: Mapping[str, Check], notes: Notes) -> dict[str, Any]:
    given = settings if isinstance(settings, Mapping) else {}
    kept = {name: value for name, value in given.items() if name in checks and checks[name](value)}
    if others := [name for name in given if name not in kept]:
        notes.remark(f"settings that were not restored: {listed(others)}")
    return kept
