"""Lists of numbers in Arrow, and the wrappers that they come in."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from vecconv.cells.vectors import SPARSE, several_vectors
from vecconv.cells.wrappers import ITEM_LEVELS, LIST_LEVELS, VECTOR_STRUCT
from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import Array
from vecconv.formats.support.arrow_paths import (
    is_list,
    is_number,
    null_rows,
    stored,
    stored_type,
    struct_field,
)

_SPARSE_FIELDS = {"indices", "values"}
_DENSE = 1

NULL = "null"


@dataclass(frozen=True)
class Lists:
    values: Any
    """Those of all the rows, in one flat array."""
    lengths: Array
    found: dict[int, str]
    """For the rows that hold no vector, what they hold instead."""


def field_names(kind: Any) -> set[str]:
    return {field.name for field in kind} if pyarrow().types.is_struct(kind) else set()


def may_be_sparse(kind: Any) -> bool:
    return field_names(kind) >= _SPARSE_FIELDS


def is_dense_or_sparse(kind: Any) -> bool:
    """A struct whose `type` says for each row which it is."""
    return field_names(kind) == VECTOR_STRUCT


def is_plain_list(kind: Any) -> bool:
    return is_list(kind) and is_number(kind.value_type)


def _wrapped_field(kind: Any) -> str | None:
    names = field_names(kind)
    if len(names) != kind.num_fields:
        return None
    if may_be_sparse(kind) and names <= VECTOR_STRUCT:
        return "values"
    return names.pop() if len(names) == 1 and names <= LIST_LEVELS | ITEM_LEVELS else None


def _bare_type(kind: Any) -> Any:
    kind = stored_type(kind)
    return _bare_type(kind.field(name).type) if (name := _wrapped_field(kind)) else kind


def innermost_list(kind: Any) -> Any:
    """The type of the list that has the numbers, or None if this is no such list."""
    if not is_list(kind := _bare_type(kind)):
        return None
    return kind if is_number(_bare_type(kind.value_type)) else innermost_list(kind.value_type)


def number_type(kind: Any) -> Any:
    return _bare_type(innermost_list(kind).value_type)


def unwrapped(column: Any) -> Lists:
    """The rows of a column whose type has an `innermost_list`."""
    column = stored(column)
    if name := _wrapped_field(column.type):
        inner = unwrapped(struct_field(column, name))
        sparse = _sparse_rows(column) if may_be_sparse(column.type) else []
        return Lists(inner.values, inner.lengths, inner.found | dict.fromkeys(sparse, SPARSE))
    lengths = column.value_lengths()
    lengths = np.from_dlpack(lengths.fill_null(0) if lengths.null_count else lengths)
    items, found = stored(column.flatten()), dict.fromkeys(null_rows(column), NULL)
    if is_number(_bare_type(items.type)):
        while name := _wrapped_field(items.type):
            items = stored(struct_field(items, name))
        return Lists(items, lengths, found)
    inner, ends = unwrapped(items), np.cumsum(lengths)
    for item, what in inner.found.items():
        found[int(np.searchsorted(ends, item, "right"))] = what
    for row in np.flatnonzero(lengths > 1).tolist():
        found[row] = several_vectors(lengths[row])
    totals = np.concatenate([[0], np.cumsum(inner.lengths)])
    return Lists(inner.values, totals[ends] - totals[ends - lengths], found)


def _sparse_rows(column: Any) -> list[int]:
    if "type" in field_names(column.type) and is_number(column.type.field("type").type):
        kinds = struct_field(column, "type").to_pylist()
        return [row for row, kind in enumerate(kinds) if kind not in (_DENSE, None)]
    absent = set(null_rows(struct_field(column, "indices")))
    return [row for row in range(len(column)) if row not in absent]
