"""Python's search for cycles, which takes longer over nested cells than parsing them does."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from vecconv.core.batch import Schema

_NEW_OBJECTS = 20_000  # more than the batches in flight hold


@contextmanager
def seldom_collecting(schema: Schema | None = None) -> Iterator[None]:
    """Meanwhile the collector waits for more new objects, unless no cell is Python's own."""
    first, *others = before = gc.get_threshold()
    has_objects = (
        not schema
        or schema.framework
        or schema.late_columns
        or len(schema.columns) > len(schema.column_types)
    )
    applies = has_objects and 0 < first < _NEW_OBJECTS
    if applies:
        gc.set_threshold(_NEW_OBJECTS, *others)
    try:
        yield
    finally:
        if applies:
            gc.set_threshold(*before)
