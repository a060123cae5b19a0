"""Arrow's types, and the fields of a table by their dotted paths through structs."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from vecconv.core.arrow_values import pyarrow
from vecconv.core.column import arrow_view
from vecconv.roles.fields import Declared


@dataclass(frozen=True)
class ArrowInput:
    """A file or a frame, before its layout is known."""

    fields: Any
    rows: int
    pieces: Callable[[str], Iterable[Any]]
    """Small record batches that have the named column, from the first row on."""
    declared: Mapping[str, Declared] = dataclasses.field(default_factory=dict)


@dataclass(frozen=True)
class Place:
    """Where a column's values are: in a field, or else in a range that only metadata states."""

    path: tuple[str, ...]
    field: Any
    numbers: range | None = None

    @property
    def kind(self) -> Any:
        return stored_type(self.field.type)

    def column(self, table: Any, first: int = 0) -> Any:
        """Its array in a record batch that has `first` rows before it."""
        if self.numbers is not None:
            return arrow_view(np.array(self.numbers[first : first + len(table)], np.int64))
        column = table[self.path[0]]
        for name in self.path[1:]:
            column = struct_field(column, name)
        return column

    def pieces(self, table: ArrowInput) -> Iterator[Any]:
        return (stored(self.column(piece)) for piece in table.pieces(self.path[0]))


def places_of(fields: Any) -> dict[str, Place]:
    """Each struct comes before its fields. One whose fields' paths would be ambiguous has none."""
    found: dict[str, Place] = {}
    taken = set(fields.names)
    waiting = [Place((field.name,), field) for field in reversed(list(fields))]
    while waiting:
        place = waiting.pop()
        found[name := ".".join(place.path)] = place
        inner = list(place.field.type) if pyarrow().types.is_struct(place.field.type) else []
        names = {f"{name}.{field.name}" for field in inner}
        if len(names) == len(inner) and taken.isdisjoint(names):
            taken |= names
            waiting += (Place((*place.path, field.name), field) for field in reversed(inner))
    return found


def struct_field(column: Any, name: str) -> Any:
    return column.flatten()[column.type.get_field_index(name)]


def stored_type(kind: Any) -> Any:
    """Without the wrapping of a dictionary or an extension, such as a tensor."""
    if getattr(kind, "extension_name", "arrow.uuid") != "arrow.uuid":
        return kind.storage_type
    return kind.value_type if pyarrow().types.is_dictionary(kind) else kind


def stored(column: Any) -> Any:
    if stored_type(column.type) == column.type:
        return column
    return column.storage if hasattr(column, "storage") else column.dictionary_decode()


def null_rows(column: Any) -> list[int]:
    if not column.null_count:
        return []
    return list(np.flatnonzero(column.is_null().to_numpy(zero_copy_only=False)).tolist())


def is_text(kind: Any) -> bool:
    return str(kind) in ("string", "large_string", "string_view")


def is_bytes(kind: Any) -> bool:
    return str(kind).startswith(("binary", "large_binary", "fixed_size_binary"))


def is_list(kind: Any) -> bool:
    lists = ("list<", "large_list<", "fixed_size_list<", "list_view<", "large_list_view<")
    return str(kind).startswith(lists)


def is_float(kind: Any) -> bool:
    return bool(pyarrow().types.is_floating(kind))


def is_number(kind: Any) -> bool:
    return is_float(kind) or bool(pyarrow().types.is_integer(kind))


def is_whole(kind: Any) -> bool:
    types = pyarrow().types
    return bool(types.is_integer(kind) or (types.is_decimal(kind) and kind.scale == 0))
