"""The field that a flag names."""

from collections.abc import Sequence

from vecconv.roles.fields import Field


def field_named(fields: Sequence[Field], asked: str) -> Field | None:
    """By its whole path, or else, if only one fits, in another case or by the end of its path."""
    lowered = asked.lower()
    for found in (
        [field for field in fields if field.name == asked][:1],
        [field for field in fields if field.name.lower() == lowered],
        [field for field in fields if field.name.endswith(f".{asked}")],
    ):
        if len(found) == 1:
            return found[0]
    return None
