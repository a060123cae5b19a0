"""From a cell to a key."""

from collections.abc import Collection, Sequence
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np

from vecconv.cells.bad_rows import Faults
from vecconv.cells.numbers import PLAIN_INTEGER
from vecconv.cells.wrappers import BSON_UUID, NUMBER_TAGS, bson_binary, is_sequence
from vecconv.core.errors import show
from vecconv.core.limits import MAX_KEY_BYTES, is_too_long
from vecconv.core.options import ReadOptions
from vecconv.streams.text import undecodable

OTHER_KEYS = "choose other keys with --key NAME, or none with --key ''"


def is_missing(cell: Any) -> bool:
    """pandas marks a missing cell with NaN."""
    return cell is None or (isinstance(cell, float | np.floating) and bool(cell != cell))


def id_in(cell: Any) -> str | int | bytes | None:
    """The id that the cell stands for, if any."""
    if type(cell) in (str, int, bytes):
        return cell  # type: ignore[no-any-return]
    if isinstance(cell, float | np.floating):
        # pandas turns integers into floats as soon as one is missing.
        exact_below = 2 ** (np.finfo(float if isinstance(cell, float) else type(cell)).nmant + 1)
        return int(cell) if float(cell).is_integer() and abs(cell) < exact_below else None
    if isinstance(cell, Decimal):
        is_whole = cell.is_finite() and cell.adjusted() < 100 and cell == int(cell)
        return int(cell) if is_whole else None
    if isinstance(cell, np.integer | np.str_ | np.bytes_):
        return cell.item()
    if isinstance(cell, str | UUID):
        return str(cell)
    return _in_extended_json(cell) if type(cell) is dict else None


def _in_extended_json(cell: dict[str, Any]) -> str | int | None:
    raw, subtype = bson_binary(cell)
    if raw and subtype == BSON_UUID and len(raw) == 16:
        return str(UUID(bytes=raw))
    tag, text = next(iter(cell.items())) if len(cell) == 1 else ("", None)
    if type(text) is not str:
        return None
    if tag in NUMBER_TAGS and PLAIN_INTEGER.fullmatch(digits := text.removesuffix(".0")):
        return int(digits) if tag != "$numberDouble" or abs(int(digits)) < 1 << 53 else None
    return text if tag in ("$oid", "$uuid", "$symbol") else None


def are_integer_ids(cells: Collection[Any]) -> bool:
    kinds = set(map(type, cells))
    if not kinds <= {int, str}:
        kinds = set(map(type, map(id_in, cells))) - {type(None)}
    return kinds == {int}


def decode_key(cell: Any, name: str | None, options: ReadOptions) -> str:
    """A ValueError says what is wrong with the cell."""
    if type(cell) is str and cell.isascii() and len(cell) <= MAX_KEY_BYTES:  # the usual key
        return cell
    found = id_in(cell)
    if found is None:
        field = f" in {show(name)}" if name else ""
        remedy = "" if is_missing(cell) else f"; {OTHER_KEYS}"
        raise ValueError(f"the key{field} is {described(cell)}{remedy}")
    try:
        if isinstance(found, bytes):
            key = found.decode(options.encoding, options.encoding_errors)
        else:
            (key := str(found)).encode()
    except UnicodeEncodeError:
        raise ValueError(f"the key {show(key)} is not Unicode text") from None
    except UnicodeError as error:
        assert isinstance(found, bytes)
        raise ValueError(f"the key {show(found)} is {undecodable(error, options)}") from None
    if is_too_long(key):
        raise ValueError(f"the key {show(key)} is over the limit of {MAX_KEY_BYTES:,} bytes")
    return key


def decode_keys(
    cells: Sequence[Any], name: str | None, options: ReadOptions, faults: Faults
) -> list[str]:
    """A key for each cell. That of a row with a fault, which is added to those given, is ''."""
    kinds = set(map(type, cells))
    if kinds <= {int} or (kinds == {str} and _are_plain(cells)):
        return list(map(str, cells)) if int in kinds else list(cells)
    keys = [""] * len(cells)
    remedy = f"; {OTHER_KEYS}" * all(map(is_missing, cells))
    for row, cell in enumerate(cells):
        try:
            keys[row] = decode_key(cell, name, options)
        except ValueError as error:
            faults.setdefault(row, f"{error}{remedy}")
    return keys


def _are_plain(texts: Sequence[str]) -> bool:
    """Short, and free of lone surrogates."""
    if max(map(len, texts)) > MAX_KEY_BYTES // 4:
        return False
    try:
        for start in range(0, len(texts), 1 << 12):
            "".join(texts[start : start + (1 << 12)]).encode()
    except UnicodeError:
        return False
    return True


def described(cell: Any) -> str:
    """A cell that is no id, for a message."""
    if is_missing(cell):
        return "null"
    if isinstance(cell, float | np.floating):
        cause = "may have been rounded" if float(cell).is_integer() else "is no whole number"
        return f"{cell}, which {cause}"
    if type(cell) is dict or is_sequence(cell):
        return "an object" if type(cell) is dict else "a list"
    return f"{show(str(cell))}, not text or an integer"
