"""The rule for an index that must fix a metric, where none is stated."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from vecconv.core.batch import Array, Batch
from vecconv.core.notes import Notes

_TOLERANCE = 0.01


def row_lengths(batch: Batch) -> Array:
    with np.errstate(all="ignore"):
        squares = np.einsum("ij,ij->i", batch.vectors, batch.vectors, dtype=np.float64)
    lengths: Array = np.sqrt(squares)
    return lengths


def only_unit_rows(
    batches: Iterable[Batch], holder: str, metrics: Sequence[str], notes: Notes
) -> Iterator[Batch]:
    """Cosine, dot and l2 rank rows of length 1 alike, and no others."""
    for batch in batches:
        lengths = row_lengths(batch)
        if len(odd := np.flatnonzero(abs(lengths - 1) > _TOLERANCE)):
            raise notes.error(
                f"{holder} must fix a metric and none is stated. This row has length "
                f"{lengths[odd[0]]:.3g}, not 1, so the choice changes what a search finds; "
                f"pass --metric {' or '.join(metrics)}",
                batch.place(odd[0]),
            )
        yield batch
