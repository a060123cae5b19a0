"""An uncompressed Arrow file as a table that stays on disk. Only its keys are read at once."""

from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from vecconv.cells.bad_rows import BadRows
from vecconv.core.arrow_sizes import check_row_sizes
from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import Array
from vecconv.core.column import DeferredColumn
from vecconv.core.lazy_rows import LazyRows
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Access, View
from vecconv.core.source import Source
from vecconv.formats.arrow.record_batches import RecordBatches, damage
from vecconv.formats.support.arrow_rows import ArrowRows


def mapped_view(
    source: Source, file: RecordBatches, arrow: ArrowRows, options: ReadOptions, access: Access
) -> View:
    parts = [(first, part) for first, part in file.whole() if len(part)]

    def column(name: str) -> Any:
        place = arrow.places[name]
        with damage(source, f"column {name!r}"):
            for _, part in parts if place.numbers is None else ():
                part[place.path[0]].validate(full=True)
                check_row_sizes(part[place.path[0]])
            return pyarrow().chunked_array([place.column(part, first) for first, part in parts])

    batches, needed, bad_rows = [], arrow.stored_names([]), BadRows(source, options)
    for first, part in parts:
        with damage(source, f"row {first + 1} or soon after"):
            part.select(needed).validate(full=True)
            for name in needed:
                check_row_sizes(part[name])
            batches.append(arrow.batch(part, bad_rows, []))
    keys = list(chain.from_iterable(b.keys or () for b in batches)) if arrow.roles.key else None
    columns = {
        name: DeferredColumn(partial(column, name), arrow.places[name].field.type, file.rows)
        for name in arrow.columns
    }
    return View(_stacked([batch.vectors for batch in batches]), keys, columns=columns)


def _stacked(blocks: list[Array]) -> Any:
    if len(blocks) == 1:
        blocks[0].flags.writeable = False
        return blocks[0]
    starts, (_, dim), dtype = np.cumsum([0, *map(len, blocks)]), blocks[0].shape, blocks[0].dtype

    def fetch(rows: Array) -> Array:
        found, owners = np.empty((len(rows), dim), dtype), starts.searchsorted(rows, "right") - 1
        order = np.argsort(owners, kind="stable")
        numbers, firsts = np.unique(owners[order], return_index=True)
        for number, places in zip(numbers, np.split(order, firsts[1:]), strict=False):
            found[places] = blocks[number][rows[places] - starts[number]]
        return found

    return LazyRows((int(starts[-1]), dim), dtype, fetch)
