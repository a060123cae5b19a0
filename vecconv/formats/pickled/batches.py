"""A table that was saved a batch at a time, as one."""

from collections.abc import Sequence
from typing import Any

from vecconv.core.column import plain
from vecconv.formats.documents.names import says_id
from vecconv.formats.pickled.arrays import Strided
from vecconv.formats.pickled.cells import NotData, as_array, as_sequence
from vecconv.formats.pickled.values import Budget, Unordered
from vecconv.formats.pickled.vectors import is_matrix

_ROW_BYTES = 32


def joined(batches: Sequence[Any], budget: Budget) -> dict[Any, list[Any]] | None:
    """Parallel lists, if each batch has the same fields: a matrix, and labels for its rows."""
    first = _fields(batches[0])
    has_ids = any(says_id(str(name)) for name in first)
    matrix = next((name for name in first if _has_rows(first[name], has_ids)), None)
    if len(batches) < 2 or matrix is None:
        return None
    whole: dict[Any, list[Any]] = {name: [] for name in first}
    for batch in batches:
        budget.spend(64 * len(whole))
        if (fields := _fields(batch)).keys() != whole.keys():
            return None
        lists = {n: items for n in whole if (items := _items(fields[n], budget)) is not None}
        # With an id of its own, it is one row, with a vector for each of its tokens.
        if matrix not in lists or any(says_id(str(name)) for name in whole if name not in lists):
            return None
        rows = len(lists[matrix])
        are_parallel = all(len(items) == rows for items in lists.values())
        if not are_parallel or (rows and not any(_is_label(items[0]) for items in lists.values())):
            return None
        budget.spend(_ROW_BYTES * rows * len(whole))
        for name, cells in whole.items():
            cells += lists[name] if name in lists else [fields[name]] * rows
    return whole


def _has_rows(value: Any, has_ids: bool) -> bool:
    """Beside ids, a batch may have one row."""
    return is_matrix(value) or (has_ids and type(value) is Strided and len(value.shape) == 2)


def _is_label(value: Any) -> bool:
    """Unlike the floats of a layer's bias."""
    return isinstance(value, str | int | dict)


def _fields(batch: Any) -> dict[Any, Any]:
    if type(batch) in (list, tuple) and len(batch) < 16:
        return dict(enumerate(batch))
    is_record = type(batch) is dict and len(batch) < 16 and all(isinstance(n, str) for n in batch)
    return batch if is_record else {}


def _items(value: Any, budget: Budget) -> Sequence[Any] | None:
    if type(value) is not Strided or value.dtype.hasobject or not value.shape:
        return None if type(value) is Unordered else as_sequence(value, budget)
    budget.spend(_ROW_BYTES * value.shape[0])
    if len(value.shape) > 1:
        return [value.part(row) for row in range(value.shape[0])]
    try:
        return plain(as_array(value, budget))  # type: ignore[no-any-return]
    except NotData:
        return None
