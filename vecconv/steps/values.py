"""Steps that change each row on its own."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from vecconv.core.batch import Batch, Schema
from vecconv.numeric.search import unit_rows


def leading_values(
    schema: Schema, batches: Iterable[Batch], dim: int
) -> tuple[Schema, Iterator[Batch]]:
    cut = (replace(b, vectors=np.ascontiguousarray(b.vectors[:, :dim])) for b in batches)
    return replace(schema, dim=dim), cut


def normalized(schema: Schema, batches: Iterable[Batch]) -> tuple[Schema, Iterator[Batch]]:
    """In float64, so that the cast which follows is the only rounding that shows."""
    scaled = (replace(b, vectors=unit_rows(b.vectors)) for b in batches)
    return replace(schema, dtype=np.dtype(np.float64)), scaled
