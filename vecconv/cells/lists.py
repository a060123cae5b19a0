"""What a list of numbers looks like, once it is printed into a cell."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from vecconv.cells.numbers import is_number

_LIST_START = re.compile(rb"\s*+(?:[\w.]++\((?=\[)|c(?=\())?(\[\s*+\[|[\[({])")
_LIST_END = re.compile(rb"[\])}\s]++(?:,\s*+\w++=[^\[\]]*+)?")
_CLOSERS = {b"[": b"]", b"(": b")", b"{": b"}"}
_SCALAR_CALL = re.compile(rb"(?:np|numpy)\.(?:float|u?int)\d++\(")
_ACCOUNTING_MINUS = re.compile(rb"\([\d.]++\)")
_ITEM = re.compile(rb"[^\s,;|]++")
_INTEGERS = re.compile(rb"[-+\d\s,;]*+")
_BARE_INTEGERS = re.compile(rb"[-\d ]++(?:[;|][-\d ]++)++")
_GAP_BESIDE_DECIMAL_COMMAS = re.compile(rb"\s*+[;|]\s*+|,?\s++")
_IN_HALVES = re.compile(rb"-?\d++,\d++(?:,-?\d++,\d++)*+")
_HALF_OF_A_FRACTION = re.compile(rb"(?:-?\d++,\d++,)*?(?:-0,[1-9]|-?\d++,0\d)")
_QUOTED_FRACTIONS = re.compile(rb"""[\[({]\s*+['"][-+]?\d*+(?:\.\d|e-)""")
_DICT_START = re.compile(rb"""\[?\{\s*+['"][^\W\d]""")
_DICT_VECTOR = re.compile(rb"""['"](?:embeddings?|vector)['"]:\s*+(?:[\w.]++\()?(\[[^\]]*+\])""")
_DICT_NAME = re.compile(rb"""['"]:""")


class Numerals(NamedTuple):
    """A list whose numbers are still text, so that each is rounded only once."""

    text: bytes | memoryview
    """What is between its brackets."""
    separator: bytes = b","

    @property
    def items(self) -> list[bytes]:
        return list_items(self.text, self.separator) if len(self.text) else []

    @property
    def width(self) -> int:
        if self.separator == b" " or not len(self.text):
            return len(self.items)
        return bytes(self.text).count(self.separator) + 1

    @property
    def has_fractions(self) -> bool:
        return _INTEGERS.fullmatch(self.text) is None or (
            self.separator != b"," and b"," in bytes(self.text)
        )


def _bare(text: bytes) -> bytes:
    """Without quotes around its numbers, or the dict in which it is the one vector."""
    if _DICT_START.match(text) and len(found := _DICT_VECTOR.findall(text)) == 1:
        text = found[0]
    return text.translate(None, b"'\"") if _QUOTED_FRACTIONS.match(text) else text


def has_other_fields(text: bytes) -> bool:
    return _DICT_START.match(text) is not None and len(_DICT_NAME.findall(text)) > 1


def is_list(text: bytes) -> bool:
    """Judged by its start, so that a damaged list still counts."""
    text = _bare(text)
    if _ACCOUNTING_MINUS.fullmatch(text):
        return False
    start = _LIST_START.match(text)
    head = _SCALAR_CALL.sub(b"", text[start.end() if start else 0 :][:200])
    items = _ITEM.findall(head)[:3]
    if start:
        return bool(items) and is_number(items[0].rstrip(b"])}"))
    # `5;1` is what a comma would cut out of `0,5;1,25`.
    least = 3 if are_bare_integers(head) else 2
    return len(items) >= least and all(map(is_number, items[:2])) and not is_number(text)


def are_bare_integers(text: bytes) -> bool:
    """As in `1;2;3`, which is more often a code or some ids than a vector."""
    return _BARE_INTEGERS.fullmatch(text) is not None


def list_values(text: bytes, point: bytes = b".") -> Numerals | None:
    """What is between the brackets, if there are any, and its separator. None if it is unclosed."""
    if start := _LIST_START.match(text := _bare(text)):
        if b"(" in text and _SCALAR_CALL.search(text, start.end()):
            text = _SCALAR_CALL.sub(b"", text).replace(b")", b"") + b")" * (start[1] == b"(")
        end = text.find(_CLOSERS[start[1][:1]], start.end())
        if end < 0 or not _LIST_END.fullmatch(text, end):
            return None
        text = text[start.end() : end].rstrip().removesuffix(b",")
    if point == b",":
        return Numerals(_GAP_BESIDE_DECIMAL_COMMAS.sub(b";", text.strip().rstrip(b";|")), b";")
    if b"," in text:
        return Numerals(text)
    if b";" in text or b"|" in text:
        return Numerals(text.replace(b"|", b";").rstrip().removesuffix(b";"), b";")
    return Numerals(text, b" ")


def list_items(values: bytes | memoryview, separator: bytes) -> list[bytes]:
    values = bytes(values)
    return values.split() if separator == b" " else [v.strip() for v in values.split(separator)]


def have_decimal_commas(lists: Sequence[bytes]) -> bool:
    """As in `[0,5, 1,25]` or `[0,5; 1,25]`: something else parts the values."""
    if any(b"." in text for text in lists):
        return False
    rows = [found.items for text in lists if (found := list_values(text, b","))]
    return any(len(row) > 1 and all(map(is_number, row)) and b"," in b"".join(row) for row in rows)


def mix_up_commas(lists: Sequence[bytes]) -> bool:
    """As in `[0,05,-0,75]`, where commas are both the decimal mark and the separator."""
    rows = [found[0] for text in lists if (found := list_values(text))]
    return all(map(_IN_HALVES.fullmatch, rows)) and any(map(_HALF_OF_A_FRACTION.match, rows))
