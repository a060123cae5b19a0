"""Moving the last row of each key to the place of its first, in bounded memory."""

import pickle
import tempfile
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from vecconv.core.batch import Array, Batch
from vecconv.core.column import concat_columns
from vecconv.core.context import Context
from vecconv.core.errors import os_errors
from vecconv.core.reading import Reading

_BATCHES_IN_A_SPAN = 8


def first_places(earlier: Array) -> Array:
    """For the last row of a repeated key, its first row; for any other, -1.

    `earlier` has, for each row, the one before it with the same key, or itself.
    """
    first, repeats = earlier, earlier != np.arange(len(earlier))
    while not np.array_equal(further := first[first], first):
        first = further
    is_last = repeats.copy()
    is_last[earlier[repeats]] = False
    return np.where(is_last, first, -1)


def updated(whole: Reading, places: Array, context: Context) -> Iterator[Batch]:
    """The batches with each row copied over the one that `places` names. They are read twice."""
    # The moving rows wait on disk, filed by the span of rows that they go to.
    span, offsets = _BATCHES_IN_A_SPAN * whole.schema.batch_rows, defaultdict(list)
    with os_errors(context.notes.name or whole.name, "write its rows to a temporary file"):
        file, start = context.enter(tempfile.TemporaryFile(dir=context.scratch)), 0  # noqa: SIM115
        for batch in whole.batches:
            here, start = places[start : start + len(batch)], start + len(batch)
            for number in np.unique(here[here >= 0] // span).tolist():
                rows = np.flatnonzero(here // span == number)
                offsets[number].append(file.tell())
                pickle.dump((here[rows], batch.take(rows)), file, pickle.HIGHEST_PROTOCOL)
        file.flush()

    def waiting(number: int) -> Iterator[tuple[Array, Batch]]:
        for offset in offsets[number]:
            file.seek(offset)
            yield pickle.load(file)  # safe: the file has no name, and was written just above

    start, moving = 0, list[tuple[Array, Batch]]()
    for batch in whole.batches:
        end = start + len(batch)
        for number in range(-(-start // span), -(-end // span)):
            moving += waiting(number)
        moving = [(to, piece) for to, piece in moving if to.max() >= start]
        parts, order = [batch], np.arange(len(batch))
        for to, piece in moving:
            if len(inside := np.flatnonzero((to >= start) & (to < end))):
                order[to[inside] - start] = sum(map(len, parts)) + np.arange(len(inside))
                parts.append(piece.take(inside))
        yield _joined(parts).take(order) if parts[1:] else batch
        start = end


def _joined(parts: list[Batch]) -> Batch:
    def arrays(name: str) -> Array | None:
        found = [getattr(part, name) for part in parts]
        return None if found[0] is None else np.concatenate(found)

    return Batch(
        np.concatenate([part.vectors for part in parts]),
        [key for part in parts for key in part.keys or ()],
        concat_columns((len(part), part.columns) for part in parts),
        arrays("scales"),
        source_rows=arrays("source_rows"),
    )
