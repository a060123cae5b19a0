"""Which PostgreSQL type holds each Arrow type, and its bytes in binary COPY.

docs/byte-layouts.md has the same mapping as a table.
"""

import json
import struct
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from typing import Any
from uuid import UUID

from vecconv.cells.conversion import convert_exactly
from vecconv.core.arrow_values import pyarrow
from vecconv.core.column import Column, values_of
from vecconv.formats.pgvector.cells import CopyCells
from vecconv.formats.pgvector.times import from_ticks, time_type, to_ticks, value_type

_JSONB_VERSION = b"\1"
_NUMERIC_HEAD = struct.Struct(">hhHh")  # digits in base 10,000, the first one's power, sign, scale
_NEGATIVE = 0x4000
_NUMBERS = {
    "bool": "?",
    **dict.fromkeys(("int8", "uint8", "int16"), "h"),
    **dict.fromkeys(("uint16", "int32"), "i"),
    **dict.fromkeys(("uint32", "int64"), "q"),
    **dict.fromkeys(("halffloat", "float"), "f"),
    "double": "d",
}
_TIMES = {"date": "i", "timestamp": "q", "time": "q", "interval": "q8x"}  # no days or months


def _python_values(cells: CopyCells) -> list[Any]:
    return values_of(cells.batch.columns[cells.name])


@dataclass(frozen=True)
class Codec:
    pack: Callable[[Any], bytes]
    unpack: Callable[[bytes], Any]
    values: Callable[[CopyCells], Sequence[Any]] = _python_values
    """What `pack` is given."""
    column: Callable[[list[Any]], Column] = list
    """The column, from what `unpack` gives."""

    def encode(self, cells: CopyCells) -> list[bytes | None]:
        return [None if value is None else self.pack(value) for value in self.values(cells)]

    def decode(self, fields: Iterable[bytes | None]) -> Column:
        return self.column([None if field is None else self.unpack(field) for field in fields])


def codec_for(arrow_type: Any) -> Codec:
    if target := time_type(arrow_type):
        ticks = partial(to_ticks, target=target)
        column = partial(from_ticks, target=target, kind=arrow_type)
        return Codec(*_fixed(_TIMES[target.name]), ticks, column)
    types, kind = pyarrow().types, value_type(arrow_type)
    extension = getattr(kind, "extension_name", None)
    if getattr(arrow_type, "extension_name", None) == "arrow.bool8":
        return Codec(*_fixed("?"))
    if str(kind) in _NUMBERS:
        return Codec(*_fixed(_NUMBERS[str(kind)]))
    if types.is_decimal(kind) or types.is_uint64(kind):
        return Codec(_pack_numeric, _unpack_numeric)
    if extension == "arrow.uuid":
        return Codec(lambda value: value.bytes, lambda field: UUID(bytes=field))
    if extension == "arrow.json" or is_json(arrow_type):
        texts = partial(CopyCells.texts, is_json=True)
        return Codec(lambda text: _JSONB_VERSION + text.encode(), lambda f: f[1:].decode(), texts)
    if "binary" in str(kind) and not types.is_union(kind):
        return Codec(bytes, bytes)
    return Codec(str.encode, bytes.decode, CopyCells.texts)


def is_json(arrow_type: Any) -> bool:
    types, kind = pyarrow().types, value_type(arrow_type)
    return bool(types.is_nested(kind) and not types.is_union(kind))


def typed_codec(arrow_type: Any) -> Codec:
    """It decodes to the type that was written, or for nested cells to their JSON's values."""
    codec = codec_for(arrow_type)
    if is_json(arrow_type):
        return replace(codec, unpack=lambda field: json.loads(field[1:]))

    def column(values: list[Any]) -> Column:
        if (typed := convert_exactly(codec.column(values), arrow_type)) is None:
            raise ValueError(arrow_type)
        return typed

    return replace(codec, column=column)


def _fixed(code: str) -> tuple[Callable[[Any], bytes], Callable[[bytes], Any]]:
    layout = struct.Struct(f">{code}")
    return layout.pack, lambda field: layout.unpack(field)[0]


def _pack_numeric(value: Decimal | int) -> bytes:
    text = format(Decimal(value), "f")
    whole, _, fraction = text.lstrip("-").partition(".")
    whole = "0" * (-len(whole) % 4) + whole
    padded = whole + fraction + "0" * (-len(fraction) % 4)
    digits = [int(padded[at : at + 4]) for at in range(0, len(padded), 4)]
    sign = _NEGATIVE * text.startswith("-")
    head = _NUMERIC_HEAD.pack(len(digits), len(whole) // 4 - 1, sign, len(fraction))
    return head + struct.pack(f">{len(digits)}h", *digits)


def _unpack_numeric(field: bytes) -> Decimal:
    count, power, sign, scale = _NUMERIC_HEAD.unpack_from(field)
    digits = struct.unpack_from(f">{count}h", field, _NUMERIC_HEAD.size)
    padded, point = "".join(f"{digit:04}" for digit in digits), 4 * (power + 1)
    return Decimal(f"{'-' * (sign == _NEGATIVE)}{padded[:point]}.{padded[point:][:scale]}")
