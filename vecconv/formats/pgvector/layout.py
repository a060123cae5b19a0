"""Which fields of a COPY row are the vector and the key."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from vecconv.core.batch import Schema


@dataclass(frozen=True)
class Layout:
    """Columns go by their places, from 0."""

    names: Sequence[str]
    vector: int
    key: int | None
    is_bits: bool = False

    @cached_property
    def others(self) -> list[int]:
        return [at for at in range(len(self.names)) if at not in (self.vector, self.key)]

    @property
    def other_names(self) -> tuple[str, ...]:
        return tuple(self.names[at] for at in self.others)


def layout_as_written(schema: Schema) -> Layout:
    names = [*["key"] * schema.has_keys, "vector", *schema.columns]
    return Layout(names, int(schema.has_keys), 0 if schema.has_keys else None, schema.is_bits)


def numbered_names(count: int) -> list[str]:
    return [f"column {number}" for number in range(1, count + 1)]
