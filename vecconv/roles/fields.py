"""What a reader tells of each field, and what is decided about them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from vecconv.cells import wrappers
from vecconv.cells.keys import id_in, is_missing
from vecconv.cells.packed import Packed, may_state_type
from vecconv.cells.vectors import has_fractions, readable

SAMPLED_ROWS = 1000
"""The most that are looked at. A reader may give fewer, where rows are long."""
SAMPLED_VECTORS = 16

Declared = Literal["key", "vector", "text", "index"]
"""As by a primary key, a `vector(384)`, our own tag, or pandas' index."""


class Kind(Enum):
    """What a field holds, in the words of a message."""

    NULL = "only nulls"
    INTEGER = "integers"
    FLOAT = "floats"
    TEXT = "text"
    BYTES = "bytes"
    INTEGERS = "lists of integers"
    FLOATS = "lists of floats"
    SPARSE = "sparse vectors"
    MULTI = "several vectors for each row"
    OBJECT = "objects"
    OTHER = "values of another type"


NUMBERS, LISTS = (Kind.INTEGER, Kind.FLOAT), (Kind.INTEGERS, Kind.FLOATS)


@dataclass(frozen=True, eq=False)
class Field:
    """A reader lists them in the source's order, and an object before the fields in it."""

    path: tuple[str, ...]
    kind: Kind
    """A list in text, or base64, is TEXT: whether it spells vectors is seen from the sample."""
    first_cells: Callable[[int], Sequence[Any]]
    """Up to so many, from the first row on, with None for null. It is called only if need be."""
    declared: Declared | None = None
    is_named: bool = True
    """If not, the reader made its name up, as in `column 1`."""
    is_shared: bool = False
    """Several rows get each cell, as from the object around a list of records."""

    @classmethod
    def of_cells(cls, path: tuple[str, ...], cells: Sequence[Any], **facts: Any) -> Self:
        """For a source whose fields have no types."""
        return cls(path, kind_of(cells[:SAMPLED_ROWS]), lambda count: cells[:count], **facts)

    @cached_property
    def name(self) -> str:
        return ".".join(self.path)

    @cached_property
    def sample(self) -> Sequence[Any]:
        return self.first_cells(SAMPLED_ROWS)

    @cached_property
    def present(self) -> list[Any]:
        return [cell for cell in self.sample if type(cell) in (str, int) or not is_missing(cell)]

    def is_within(self, other: "Field") -> bool:
        return len(self.path) > len(other.path) and self.path[: len(other.path)] == other.path


@dataclass(frozen=True)
class Roles:
    vector: tuple[Field, ...]
    """One with a vector in each cell, or one for each value. None for a table without vectors."""
    key: Field | None
    text: Field | None
    """It is among the columns."""
    columns: tuple[Field, ...]
    reasons: Mapping[str, str] = field(default_factory=dict)
    """Why the vector, the key and the text were chosen."""
    are_lists: bool = False
    """The vectors are a list or an array of their own, and no field of a row."""
    is_settled: bool = False
    """Other cells in the same fields would give the same vector and key."""

    @property
    def is_wide(self) -> bool:
        """Each value has a field of its own."""
        return (bool(self.vector) and self.vector[0].kind in NUMBERS) or len(self.vector) > 1

    @property
    def names(self) -> dict[str, Any]:
        """As `Schema` takes them."""

        def name(found: Field | None) -> str | None:
            return found.name if found and found.is_named else None

        named = tuple(filter(None, map(name, self.vector)))
        return {
            "key_name": name(self.key),
            "text_name": self.text and self.text.name,
            "vector_name": named[0] if named and not self.is_wide else None,
            "vector_columns": named if self.is_wide else (),
            "names_lists": self.are_lists,
            "evident_roles": tuple(
                role
                for role, why in self.reasons.items()
                if role != "text" and not why.startswith(("--", "declared"))
            ),
            "columns": tuple(column.name for column in self.columns),
        }


def first_values(fields: Iterable[Field]) -> dict[str, Any]:
    """Of those that may state the type or the width of vectors that are bytes."""
    stating = (field for field in fields if may_state_type(field.name))
    return {field.name: next(iter(field.first_cells(1)), None) for field in stating}


def kind_of(cells: Iterable[Any]) -> Kind:
    """What most of the cells hold. A few odd ones will be bad rows, or a column of mixed types."""
    present = [cell for cell in cells if type(cell) in (str, int) or not is_missing(cell)]
    types = set(map(type, present))
    if not present:
        return Kind.NULL
    if all(issubclass(kind, str | int | np.integer) and kind is not bool for kind in types):
        return Kind.TEXT if any(issubclass(kind, str) for kind in types) else Kind.INTEGER
    nested = [cell for cell in present if type(cell) is dict or wrappers.is_sequence(cell)]
    if nested and (kind := _kind_of_nested(nested[:SAMPLED_VECTORS])) in LISTS:
        return kind
    if 2 * len(nested) > len(present):
        return kind
    if any(issubclass(kind, bytes) for kind in types):
        return Kind.BYTES
    if all(issubclass(kind, int | float | np.number) and kind is not bool for kind in types):
        return Kind.FLOAT
    return _kind_of_ids(present) or Kind.OTHER


def _kind_of_nested(cells: list[Any]) -> Kind:
    if kind := _kind_of_ids(cells):
        return kind
    found = readable(cells)
    if lists := [values for values in found if not isinstance(values, Packed)]:
        return Kind.FLOATS if any(map(has_fractions, lists)) else Kind.INTEGERS
    if found:
        return Kind.BYTES
    if any(map(wrappers.has_places, cells)):
        return Kind.SPARSE
    if any(type(cell) is not dict and len(cell) > 1 and _is_vector(cell[0]) for cell in cells):
        return Kind.MULTI
    return Kind.OBJECT if any(type(cell) is dict for cell in cells) else Kind.OTHER


def _is_vector(cell: Any) -> bool:
    return wrappers.is_sequence(cell) and bool(readable([cell]))


def _kind_of_ids(cells: list[Any]) -> Kind | None:
    """Of UUIDs, and of ids in a wrapper."""
    types = [type(id_in(cell)) for cell in cells]
    if 2 * types.count(type(None)) > len(cells):
        return None
    return Kind.TEXT if str in types else Kind.INTEGER
