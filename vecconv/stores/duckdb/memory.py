"""DuckDB's memory limit. Without one it keeps every block that it has seen."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from vecconv.core.arrow_values import leaf_types

THREADS = min(4, os.cpu_count() or 1)
_READING_BYTES, _WRITING_BYTES, _MOST_BYTES = 64 << 20, 256 << 20, 16 << 30
# A thread holds so many rows at once, and a block of values and one of nulls for each column.
_CHUNK_ROWS, _COLUMN_BYTES = 2048, 2 * (256 << 10)


class MemoryLimit:
    def __init__(self, connection: Any, writes: bool) -> None:
        self._beside = connection.cursor()  # the connection itself is busy while rows flow
        self._writes = writes
        self._set(_WRITING_BYTES)  # a log may have to be played back

    def fit(self, fields: Any, row_bytes: int = 0, index_bytes: int = 0) -> None:
        """Make room for such rows. While writing, none is taken back."""
        columns = sum(len(leaf_types(field.type)) for field in fields)
        needed = THREADS * (columns * _COLUMN_BYTES + _CHUNK_ROWS * row_bytes) + index_bytes
        if not self._writes:
            self._set(_READING_BYTES + needed)
        elif _WRITING_BYTES + needed > self._limit:
            self._set(_WRITING_BYTES + 2 * needed)

    @contextmanager
    def doubled_if_short(self) -> Iterator[None]:
        """For a query that is then run again. How long a table's cells are shows only so."""
        try:
            yield
        except Exception as error:  # through Arrow, it loses its class
            # An error ends a transaction.
            if self._writes or self._limit > _MOST_BYTES or "Out of Memory Error" not in str(error):
                raise
            self._set(2 * self._limit)

    def _set(self, limit: int) -> None:
        self._limit = limit
        self._beside.execute(f"SET memory_limit = '{limit} bytes'")
