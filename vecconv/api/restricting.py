"""Searching a table among the rows for which a condition is true."""

from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from vecconv.api.from_memory import table_contents
from vecconv.core.context import Context
from vecconv.core.notes import Notes
from vecconv.core.reading import Origin, Reading

if TYPE_CHECKING:
    from vecconv.api.table import Table


def restricted(table: "Table", condition: str) -> "Table":
    """The same rows under the same numbers, of which a search finds only some."""
    from vecconv.steps.where import Where
    from vecconv.steps.where_columns import NamedColumns

    (step := Where(condition)).check_files()
    with Context(Notes(table._name)) as context:
        contents = table_contents(table, context.notes)
        if needs := NamedColumns(condition, contents.schema).needs():
            # The other columns of an opened table stay unread.
            contents = replace(
                contents, columns={name: contents.columns[name] for name in needs[0]}
            )
        rows = Reading(contents.schema, contents.batches(), origin=Origin(context.notes))
        kept = step.apply(rows, context).batches
        found = [batch.source_rows for batch in kept if batch.source_rows is not None]
    narrowed = object.__new__(type(table))
    vars(narrowed).update(vars(table), _matrix=copy(table._matrix))
    narrowed._matrix.among = np.concatenate([np.empty(0, int), *found])
    return narrowed
