"""What a few items of a list or a dict show about its shape."""

from collections.abc import Sequence
from typing import Any

from vecconv.formats.documents.names import is_field_name
from vecconv.formats.pickled.arrays import Strided
from vecconv.formats.pickled.values import Budget
from vecconv.formats.pickled.vectors import (
    is_matrix,
    is_number,
    is_vector,
    mostly,
    sample,
    width_of,
)

FEW = 16
"""Up to so many entries may be the fields of one thing; more are rows."""


def are_alike(value: dict[Any, Any]) -> bool:
    """Several vectors of one width."""
    widths = set(map(width_of, sample(value.values())))
    return len(value) > 1 and len(widths) == 1 and None not in widths


def are_parts(items: Sequence[Any], budget: Budget) -> bool:
    """Dicts of key to vector that share no key, unlike records."""
    if len(items) < 2 or not all(type(item) is dict for item in items):
        return False
    first, second = items[:2]
    widths = {width_of(value) for part in (first, second) for value in sample(part.values())}
    if len(widths) != 1 or None in widths or any(name in second for name in sample(first)):
        return False
    budget.spend(32 * sum(map(len, items)))
    return True


def is_list(value: Any) -> bool:
    return type(value) in (list, tuple)


def are_records(few: list[Any]) -> bool:
    """They have the same fields, and are not tables of key to vector."""
    model = next(item for item in few if type(item) is dict)
    names = sample(model)
    has_field_name = any(isinstance(name, str) and is_field_name(name[:100]) for name in names)
    values = sample(model.values())
    if not any(map(is_vector, values)) or (mostly(is_vector, values) and not has_field_name):
        return False
    shared = [sum(name in item for name in names) if type(item) is dict else 0 for item in few]
    return mostly(lambda count: 2 * count >= len(names), shared)


def is_unnamed_record(row: Any) -> bool:
    """It has a vector, and not just a number for each row of a matrix, as a batch's targets."""
    cells = row[:FEW] if is_list(row) else ()
    heights = [c.shape[0] if type(c) is Strided else len(c) for c in cells if is_matrix(c)]
    return any(width_of(cell) not in (None, *heights) for cell in cells)


def starts_with_text(row: Any) -> bool:
    """As `["oak", 0.5, 1.5]` does."""
    is_long = is_list(row) and len(row) > 2
    return is_long and isinstance(row[0], str) and all(map(is_number, row[1:8]))
