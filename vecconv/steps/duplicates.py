"""Keeping one row of each key, in 16 bytes a key. The rows wait on disk meanwhile."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from vecconv.core.batch import Array, Batch, Schema
from vecconv.core.errors import VecconvError, counted, os_errors
from vecconv.core.notes import Notes
from vecconv.numeric.repeats import Repeats
from vecconv.reading.health import name_row
from vecconv.reading.spool import spool


@contextmanager
def without_duplicates(
    schema: Schema, batches: Iterable[Batch], policy: str, notes: Notes, scratch: Path | None
) -> Iterator[tuple[Schema, Iterator[Batch]]]:
    repeats = Repeats()

    def noting_keys() -> Iterator[Batch]:
        for batch in batches:
            repeats.add_keys(batch.keys or [])
            yield batch

    with os_errors(notes.name, "park its rows in a temporary file"):
        parked = spool(schema, noting_keys(), scratch)
    with parked:
        rows = parked.schema.rows or 0
        dropped = np.zeros(rows, bool)
        first_repeat = rows, rows
        for earlier, later in repeats.pairs():
            dropped[earlier if policy == "last" else later] = True
            first_repeat = min(first_repeat, (int(later.min()), int(earlier[later.argmin()])))
        if policy == "error" and dropped.any():
            raise _error(parked, *first_repeat, int(dropped.sum()), notes)
        kept_schema = replace(parked.schema, rows=rows - int(dropped.sum()))
        yield kept_schema, _kept(parked, dropped, policy, notes)


def _kept(batches: Iterable[Batch], dropped: Array, policy: str, notes: Notes) -> Iterator[Batch]:
    rows = 0
    for batch in batches:
        here = dropped[rows : rows + len(batch)]
        if count := int(here.sum()):
            what = f"rows dropped, the {policy} of each key being kept"
            notes.tally(what, name_row(batch, int(here.argmax()), rows), count)
        yield batch.take(np.flatnonzero(~here).tolist()) if count else batch
        rows += len(batch)


def _error(
    batches: Iterable[Batch], row: int, earlier: int, count: int, notes: Notes
) -> VecconvError:
    rows = 0
    for batch in batches:
        if row < rows + len(batch):
            break
        rows += len(batch)
    return VecconvError(
        f"{notes.name}: {name_row(batch, row - rows, rows)}: duplicate of row {earlier + 1} "
        f"({counted(count, 'duplicate')} in all); --duplicates first or last keeps one of each"
    )
