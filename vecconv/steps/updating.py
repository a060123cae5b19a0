"""Moving the last row of each key to the place of its first, in bounded memory."""

import pickle
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import Array, Batch
from vecconv.core.column import concat_columns
from vecconv.core.context import Context
from vecconv.core.errors import os_errors
from vecconv.core.reading import Reading
from vecconv.core.temporary import temporary_file
from vecconv.reading.spool import spooled_bytes

_SPAN_BYTES = 8 << 20
_UNPICKLED = 4
"""About how many times larger Python's cells are than their pickle."""

Moving = tuple[Array, Batch]
"""The numbers of the rows to replace, and the rows that replace them, without their keys."""


def first_places(earlier: Array) -> Array:
    """For the last row of a repeated key, its first row; for any other, -1.

    `earlier` has, for each row, the one before it with the same key, or itself.
    """
    first, repeats = earlier, earlier != np.arange(len(earlier), dtype=earlier.dtype)
    while not np.array_equal(further := first[first], first):
        first = further
    is_last = repeats.copy()
    is_last[earlier[repeats]] = False
    return np.where(is_last, first, -1)


def updated(whole: Reading, places: Array, context: Context) -> Iterator[Batch]:
    """The batches with each row copied over the one that `places` names. They are read twice."""
    # The moving rows wait on disk, filed by the span of rows that they go to.
    span, offsets = _span_rows(whole, len(places)), defaultdict(list)
    with os_errors(context.notes.name or whole.name, "write its rows to a temporary file"):
        file = context.enter(temporary_file(context.scratch))
        for to, rows in _moving(whole, places, span):
            for number in np.unique(spans := to // span).tolist():
                chosen = np.flatnonzero(spans == number)
                offsets[number].append(file.tell())
                pickle.dump((to[chosen], rows.take(chosen)), file, pickle.HIGHEST_PROTOCOL)
            del rows  # before the next are gathered
        file.flush()
    if whole.schema.column_types:  # or what the reader's threads have freed stays resident
        pyarrow().default_memory_pool().release_unused()

    def load(offset: int) -> Moving:
        file.seek(offset)
        return pickle.load(file)  # type: ignore[no-any-return]  # safe: the file has no name

    start, waiting = 0, list[Moving]()
    for batch in whole.batches:
        end = start + len(batch)
        waiting = [one for one in waiting if one[0].max() >= start]
        for number in range(-(-start // span), -(-end // span)):
            if number in offsets:
                waiting.append(_together(list(map(load, offsets.pop(number)))))
        parts, order = [batch], np.arange(len(batch))
        for to, rows in waiting:
            if len(inside := np.flatnonzero((to >= start) & (to < end))):
                order[to[inside] - start] = sum(map(len, parts)) + np.arange(len(inside))
                parts.append(rows.take(inside))
        yield replace(_joined(parts).take(order), keys=batch.keys) if parts[1:] else batch
        start = end


def _span_rows(whole: Reading, rows: int) -> int:
    schema = whole.schema
    vector = schema.dim * schema.dtype.itemsize
    others = spooled_bytes(whole) // rows - vector
    if any(name not in schema.column_types for name in schema.columns) or schema.late_columns:
        others *= _UNPICKLED
    return max(1, _SPAN_BYTES // (vector + others + 64))


def _moving(whole: Reading, places: Array, at_once: int) -> Iterator[Moving]:
    start, count, parts = 0, 0, []
    for batch in whole.batches:
        here, start = places[start : start + len(batch)], start + len(batch)
        if len(rows := np.flatnonzero(here >= 0)):
            parts.append((here[rows], replace(batch, keys=None).take(rows)))
            count += len(rows)
        if parts and (count >= at_once or start == len(places)):
            yield _together(parts)
            count = 0


def _together(parts: list[Moving]) -> Moving:
    """It takes the place of the parts: the list is emptied."""
    whole = np.concatenate([to for to, _ in parts]), _joined([rows for _, rows in parts])
    parts.clear()
    return whole


def _joined(parts: list[Batch]) -> Batch:
    def arrays(name: str) -> Array | None:
        found = [getattr(part, name) for part in parts]
        return None if found[0] is None else np.concatenate(found)

    return Batch(
        np.concatenate([part.vectors for part in parts]),
        None,
        concat_columns((len(part), part.columns) for part in parts),
        arrays("scales"),
        source_rows=arrays("source_rows"),
    )
