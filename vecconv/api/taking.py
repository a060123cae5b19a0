"""Some of a table's rows, as the contents of another."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from vecconv.api.from_memory import table_contents
from vecconv.core.batch import Array, Batch
from vecconv.core.column import Column, take
from vecconv.core.context import Context
from vecconv.core.lazy_rows import row_numbers
from vecconv.core.notes import Notes
from vecconv.core.reading import Reading
from vecconv.reading.categories import without_unused_categories
from vecconv.reading.collect import Contents

if TYPE_CHECKING:
    from vecconv.api.table import Table


def taken(table: "Table", rows: Any) -> Contents:
    notes = Notes(table._name)
    if isinstance(rows, bool | np.bool_):  # as `column == value` gives, which would be row 0
        raise notes.error(f"{rows} is no mask; one is [cell == value for cell in column]")
    try:
        numbers = np.atleast_1d(row_numbers(rows, len(table)))
    except (IndexError, TypeError, ValueError) as error:
        raise notes.error(f"{error}; for keys, pass [table.row(key) for key in keys]") from None
    if numbers.ndim != 1:
        raise notes.error(f"expected a list of row numbers, found the shape {numbers.shape}")
    whole = Contents(table._schema, table._matrix.values, table.keys, table.columns)
    if table._was_edited:
        whole = table_contents(table, notes)
    keys = None if whole.keys is None else [whole.keys[row] for row in numbers.tolist()]
    columns = {name: _cells(column, numbers) for name, column in whole.columns.items()}
    schema = replace(whole.schema, rows=len(numbers), rows_certain=True, columns=tuple(columns))
    some = Reading(schema, [Batch(np.array(whole.vectors[numbers], copy=None), keys, columns)])
    # One batch has one set of categories, so nothing need wait on the disk.
    (batch,) = without_unused_categories(some, Context(preview=True)).batches
    return Contents(schema, batch.vectors, keys, batch.columns)


def _cells(column: Column, numbers: Array) -> Column:
    """A column that is left in its file has its type only as a slice."""
    start, stop = (int(numbers.min()), int(numbers.max()) + 1) if len(numbers) else (0, 0)
    return take(column[start:stop], numbers - start)
