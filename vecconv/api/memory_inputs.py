"""A table, a matrix or a frame as the input of a job."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from vecconv.api.frames import is_records
from vecconv.api.from_memory import contents_of, table_contents
from vecconv.api.table import Table
from vecconv.core.batch import Batch
from vecconv.core.context import Context
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Origin, Reading
from vecconv.reading.as_asked import as_asked
from vecconv.reading.collect import Contents
from vecconv.reading.inputs import Inputs
from vecconv.reading.scales import marked


def name_of(rows: Any) -> str:
    if isinstance(rows, Table):
        return rows._name if rows._format is None else f"the table of {rows._name}"
    kind = "list of dicts" if is_records(rows) else type(rows).__name__
    return "the " + {"ndarray": "matrix", "list": "matrix", "Table": "Arrow table"}.get(kind, kind)


def memory_inputs(
    rows: Any, options: ReadOptions, notes: Notes, keys: Any = None, columns: Any = None
) -> Inputs:
    notes = notes.about(name_of(rows))
    is_table, taken = isinstance(rows, Table), list[Contents]()
    is_whole = is_table and keys is None and options.limit is None and not rows._was_edited
    compose = rows._compose if is_whole else None  # or a word could pass for unknown
    understood = ["key", "vector", "bytes_as"] + ["subwords"] * bool(compose)
    options.refuse_unused("rows in memory", frozenset(understood))

    def read(planned: ReadOptions, context: Context) -> Reading:
        if not taken:  # a job may start again, and an iterator would be spent by then
            given = table_contents(rows, notes) if is_table else rows
            taken.append(contents_of(given, keys, columns, planned, notes))
        held, its_notes = taken[0], context.notes.about(notes.name)
        skipped = np.array(held.skipped, int)

        def batches() -> Iterator[Batch]:
            for batch in held.batches():
                origin.bytes_done += batch.vectors.nbytes
                good: Any = batch.source_rows
                yield replace(batch, source_rows=good + skipped.searchsorted(good, "right"))

        reading = marked(Reading(held.schema, batches(), compose=compose), its_notes)
        origin = Origin(its_notes, rows._format if is_table else None, reading.schema)
        origin.expected_bytes = len(held.vectors) * held.schema.dim * held.schema.dtype.itemsize
        origin.skipped_rows = len(skipped)
        return as_asked(replace(reading, origin=origin), options)

    return Inputs(notes.name, (), None, options, in_memory=read)
