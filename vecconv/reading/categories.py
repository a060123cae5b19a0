"""Taking the values of dropped rows out of the dictionaries of categorical columns."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from vecconv.core.arrow_compaction import Pruned, dictionaries_in
from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import Batch
from vecconv.core.column import ArrowColumn
from vecconv.core.context import Context
from vecconv.core.reading import Reading
from vecconv.reading.spool import spooled


def without_unused_categories(reading: Reading, context: Context) -> Reading:
    """For a table that may have lost rows, whose values Arrow leaves in its dictionaries."""
    types = reading.schema.column_types
    found = {name: list(dictionaries_in(kind)) for name, kind in types.items()}
    if not (names := [name for name in reading.schema.columns if found.get(name)]):
        return reading
    ordered = [name for name in names if any(kind.ordered for kind in found[name])]
    used: dict[str, dict[Any, Any]] = defaultdict(dict)

    def pruned(batch: Batch, names: list[str]) -> Batch:
        columns = dict(batch.columns)
        for name in names:
            if isinstance(column := columns.get(name), ArrowColumn):
                chunks = [Pruned(chunk, used[name]).array for chunk in column.chunks]
                columns[name] = ArrowColumn(pyarrow().chunked_array(chunks, column.type))
        return replace(batch, columns=columns)

    def noted(batch: Batch) -> Batch:
        pruned(batch, ordered)
        return batch

    def batches() -> Iterator[Batch]:
        rows = reading
        if ordered and context.wants_columns and not context.preview:
            # Every batch needs the same categories, so the rows wait until all have been seen.
            rows = spooled(reading.with_batches(map(noted, reading.batches)), context)
        for batch in rows.batches:
            yield pruned(batch, names)

    return reading.with_batches(batches())
