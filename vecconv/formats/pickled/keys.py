"""A pickle's keys as text."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from vecconv.core.errors import show
from vecconv.core.limits import MAX_KEY_BYTES, is_too_long
from vecconv.core.options import ReadOptions
from vecconv.formats.pickled.arrays import Strided
from vecconv.formats.pickled.cells import NotData, as_cell
from vecconv.formats.pickled.values import Blob, Budget, Instance, OldText, as_bytes, described
from vecconv.formats.pickled.vectors import is_missing
from vecconv.streams.text import undecodable

_JOINED_AT_ONCE = 1 << 12


@dataclass
class Keys:
    texts: list[str]
    are_integers: bool = False
    problems: dict[int, str] = field(default_factory=dict)
    """By row. Such a row has an empty key."""


def as_keys(values: Sequence[Any], options: ReadOptions, budget: Budget) -> Keys:
    kinds = set(map(type, values))
    if kinds == {str} and _are_plain(values, budget):
        return Keys(list(values))
    keys = Keys([], bool(kinds - {type(None)}) and kinds <= {int, float, Strided, type(None)})
    for row, value in enumerate(values):
        try:
            budget.spend(len(text := _as_key(value, options, budget)))
            if is_too_long(text):
                raise NotData(f"over {MAX_KEY_BYTES:,} bytes long")
        except NotData as what:
            text, keys.problems[row] = "", f"the key is {what}"
        keys.texts.append(text)
    return keys


def is_key_object(value: Any) -> bool:
    """A UUID, or an integer in a tensor of its own, as iterating over a tensor gives."""
    if type(value) is Strided:
        return not value.shape and value.dtype.kind in "iu"
    return type(value) is Instance and value.name == "uuid.UUID"


def is_path(value: Any) -> bool:
    return type(value) is Instance and value.name.startswith("pathlib.")


def tuple_of(key: Any) -> tuple[Any, ...]:
    """The parts of a dict's key, if that was a tuple."""
    match key:
        case Instance(name="builtins.tuple", arguments=[tuple(parts)]):
            return parts
    return ()


def _are_plain(texts: Sequence[str], budget: Budget) -> bool:
    """Short, and free of lone surrogates."""
    budget.spend(sum(lengths := list(map(len, texts))))
    try:
        for start in range(0, len(texts), _JOINED_AT_ONCE):
            "".join(texts[start : start + _JOINED_AT_ONCE]).encode()
    except UnicodeError:
        return False
    return max(lengths) <= MAX_KEY_BYTES // 4


def _as_key(value: Any, options: ReadOptions, budget: Budget) -> str:
    if is_missing(value):
        raise NotData("missing")
    if isinstance(value, bytes | Blob | OldText):
        try:
            return (raw := as_bytes(value)).decode(options.encoding, options.encoding_errors)
        except UnicodeError as error:
            raise NotData(f"{show(raw)}, which is {undecodable(error, options)}") from None
    if type(value) is float and value.is_integer() and abs(value) < 1 << 53:
        return str(int(value))
    if type(value) is int or isinstance(value, str) or is_key_object(value) or is_path(value):
        return str(as_cell(value, budget))
    raise NotData(f"{described(value)}, not text or an integer")
