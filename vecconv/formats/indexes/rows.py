"""Rows that lie evenly spaced in an index, under integer labels, with some marked as removed."""

from collections.abc import Callable, Iterator

import numpy as np

from vecconv.core.batch import Array, Batch, Schema
from vecconv.core.source import Source

Unpack = Callable[[int, Array], tuple[Array, Array, Array]]
"""From a first row's number and the rows' bytes: their values' bytes, labels and which are live."""


def require_size(source: Source, size: int) -> None:
    if (found := source.size or 0) < size:
        raise source.error(f"expected at least {size:,} bytes, found {found:,}; it is cut short")


def live_rows(source: Source, schema: Schema, starts: range, unpack: Unpack) -> Iterator[Batch]:
    step = max(1, min(source.batch_rows(schema), (4 << 20) // starts.step))
    for first in range(0, len(starts), step):
        raw = source.read(starts[first], min(step, len(starts) - first) * starts.step)
        values, labels, live = unpack(first, np.frombuffer(raw, np.uint8).reshape(-1, starts.step))
        vectors = np.ascontiguousarray(values[live]).view(schema.dtype)
        yield Batch(vectors, list(map(str, labels[live].tolist())))
