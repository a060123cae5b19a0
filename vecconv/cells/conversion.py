"""From a column to another type, exactly or not at all."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID

from vecconv.core.arrow_values import pyarrow
from vecconv.core.column import ArrowColumn, Column, to_arrow, type_of, values_of


class CellCodec(NamedTuple):
    """For cells that stand for a type's values, as base64 does for bytes."""

    decode: Callable[[list[Any], Any], Any]
    encode: Callable[[Any], list[Any]]


def convert_exactly(
    column: Column, kind: Any, codec: CellCodec | None = None
) -> ArrowColumn | None:
    """The column in that Arrow type, unless a value would change.

    Text may spell a time or a UUID, as JSON and CSV have no other way, but never a number.
    """
    if isinstance(column, ArrowColumn) and type_of(column) == kind:
        return column
    pa, values = pyarrow(), values_of(column)
    failures = (
        pa.ArrowException,
        ValueError,
        TypeError,
        AttributeError,
        OverflowError,
        NotImplementedError,
    )
    if codec is None and set(map(type, values)) <= {str, type(None)}:
        with suppress(*failures):
            if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
                return ArrowColumn(pa.array(values, pa.string()).cast(kind))
            if kind == pa.uuid():
                return ArrowColumn(pa.array([text and UUID(text).bytes for text in values], kind))
    build = codec.decode if codec else to_arrow
    for given in [values] if codec else _ways_to_give(column, values):
        with suppress(*failures):
            converted = ArrowColumn(array := build(given, kind))
            array.validate(full=True)  # Arrow's cast of a list view gives wrong offsets
            found = codec.encode(array) if codec else values_of(converted)
            if array.type == kind and _are_same(found, values):
                return converted
    return None


def _ways_to_give(column: Column, values: list[Any]) -> Iterator[Any]:
    """Arrow casts some types, and builds others only from values."""
    yield column
    yield [str(value) if isinstance(value, UUID) else value for value in values]


def _are_same(found: list[Any], given: list[Any]) -> bool:
    if found == given and set(map(type, given)) <= {str, type(None)}:
        return True
    return repr(found) == repr(given) or [*map(comparable, found)] == [*map(comparable, given)]


def comparable(value: Any) -> str:
    """Text that is the same for the same value, whichever type it is held in."""
    if isinstance(value, dict):
        return repr(sorted((str(n), comparable(v)) for n, v in value.items() if v is not None))
    if isinstance(value, list | tuple):
        return f"[{','.join(map(comparable, value))}]"
    if isinstance(value, float):
        return repr(int(value) if value.is_integer() else float(value))
    if isinstance(value, Decimal):
        text = format(value, "f")
        return text.rstrip("0").rstrip(".") if "." in text else text
    if isinstance(value, datetime) and value.tzinfo:
        return f"{value - datetime(2000, 1, 1, tzinfo=UTC)} after 2000"
    return repr(str(value) if isinstance(value, UUID) else value)
