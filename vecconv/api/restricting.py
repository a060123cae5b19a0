"""Searching a table among the rows for which a condition is true."""

from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from vecconv.api.from_memory import table_contents
from vecconv.api.searched_matrix import SearchedMatrix
from vecconv.core.batch import in_batches
from vecconv.core.context import Context
from vecconv.core.notes import Notes
from vecconv.core.reading import Origin, Reading

if TYPE_CHECKING:
    from vecconv.api.table import Table

_ROW_BYTES = 256


def restricted(table: "Table", condition: str) -> "Table":
    """The same rows under the same numbers, of which a search finds only some."""
    from vecconv.steps.where import Where
    from vecconv.steps.where_columns import NamedColumns

    (step := Where(condition)).check_files()
    matrix, narrowed = table._matrix, object.__new__(type(table))
    # Only what the condition names is read, or copied.
    stand_in = SearchedMatrix(np.empty((len(matrix.values), 1), np.uint8))
    vars(narrowed).update(vars(table), _matrix=stand_in)
    with Context(Notes(table._name)) as context:
        contents = table_contents(narrowed, context.notes)
        if needs := NamedColumns(condition, contents.schema).needs():
            columns = {name: contents.columns[name] for name in needs[0]}
            # The width says how many rows go into a batch.
            sized, keys = replace(contents.schema, dim=_ROW_BYTES), contents.keys
            batches = in_batches(sized, contents.vectors, keys if needs[1] else None, columns)
        else:
            batches = (contents := table_contents(table, Notes("", quiet=True))).batches()
        rows = Reading(contents.schema, batches, origin=Origin(context.notes))
        kept = step.apply(rows, context).batches
        found = [batch.source_rows for batch in kept if batch.source_rows is not None]
    narrowed._matrix = copy(matrix)
    narrowed._matrix.among = np.concatenate([np.empty(0, int), *found])
    return narrowed
