"""Which fields of a COPY row are the vector and the key."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from vecconv.core.batch import Schema
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.roles.choose import choose_roles
from vecconv.roles.fields import Declared, Field, Kind
from vecconv.roles.vector import choose_vector


@dataclass(frozen=True)
class CopyLayout:
    """Columns go by their places, from 0."""

    names: Sequence[str]
    vector: int
    key: int | None
    is_bits: bool = False
    text_name: str | None = None

    @cached_property
    def others(self) -> list[int]:
        return [at for at in range(len(self.names)) if at not in (self.vector, self.key)]

    @property
    def other_names(self) -> tuple[str, ...]:
        return tuple(self.names[at] for at in self.others)


def vector_place(
    names: Sequence[str],
    kinds: Mapping[int, Kind],
    options: ReadOptions,
    notes: Notes,
    declared: Declared | None = None,
) -> int:
    """Among the columns that are spelled as vectors, which `kinds` has."""
    declared = "vector" if len(kinds) == 1 else declared
    fields = [Field((names[at],), kind, lambda _: [], declared) for at, kind in kinds.items()]
    chosen, _ = choose_vector(fields, options, notes)
    if len(chosen) > 1:
        raise notes.error("COPY has each vector in one column; name that with --vector")
    return names.index(chosen[0].name)


def layout_around(
    vector: int,
    names: Sequence[str],
    cells: Mapping[int, Sequence[Any]],
    options: ReadOptions,
    notes: Notes,
    *,
    key_leads: bool = False,
) -> CopyLayout:
    """`cells` are the first of the other columns."""
    is_named = names != numbered_names(len(names))
    fields = [
        Field((name,), Kind.FLOATS, lambda _: [], "vector")
        if at == vector
        else Field.of_cells((name,), cells[at], is_named=is_named)
        for at, name in enumerate(names)
    ]
    if key_leads:
        fields[0] = replace(fields[0], kind=Kind.TEXT, declared="key")
    roles = choose_roles(fields, replace(options, vector=None), notes)
    key = fields.index(roles.key) if roles.key else None
    return CopyLayout(names, vector, key, text_name=roles.names["text_name"])


def layout_as_written(schema: Schema) -> CopyLayout:
    names = [*["key"] * schema.has_keys, "vector", *schema.columns]
    return CopyLayout(names, int(schema.has_keys), 0 if schema.has_keys else None, schema.is_bits)


def numbered_names(count: int) -> list[str]:
    return [f"column {number}" for number in range(1, count + 1)]
