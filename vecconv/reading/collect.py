"""Gathering a reading in memory."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from vecconv.core.batch import Batch, Schema, in_batches
from vecconv.core.column import Column, concat_columns, nulls, type_of
from vecconv.core.context import Context
from vecconv.core.garbage import seldom_collecting
from vecconv.core.packed_keys import concat_keys
from vecconv.core.reading import Compose, Reading
from vecconv.reading.matrix_builder import MatrixBuilder


@dataclass(frozen=True)
class Contents:
    schema: Schema
    vectors: Any
    keys: Sequence[str] | None
    columns: Mapping[str, Column]
    find: Callable[[str], int | None] | None = None
    """The first row of a key, where a file has an index."""
    compose: Compose | None = None

    def batches(self) -> Iterator[Batch]:
        return in_batches(self.schema, self.vectors, self.keys, self.columns)


def collect(
    reading: Reading, limit: int | None = None, in_place: Context | None = None
) -> Contents:
    """`in_place` is given if no step changes the rows: the reader then fills the final matrix."""
    schema, keys, parts = reading.schema, [], []
    builder = MatrixBuilder(schema, _room_for(reading, limit))
    if in_place is not None:
        in_place.allocate = builder.allocate
    with seldom_collecting(schema):
        for batch in reading.batches:
            builder.add(batch.vectors)
            keys.append(batch.keys or [])
            parts.append((len(batch), batch.columns))
    columns = {
        name: nulls(0, schema.column_types.get(name)) for name in schema.columns if not parts
    }
    columns |= concat_columns(parts)
    types = {name: kind for name, c in columns.items() if (kind := type_of(c)) is not None}
    schema = replace(schema, columns=tuple(columns), column_types=types, late_columns=False)
    found = concat_keys(keys) if schema.has_keys else None
    return Contents(schema, builder.finish(), found, columns, compose=reading.compose)


def _room_for(reading: Reading, limit: int | None) -> int:
    """Rows to set aside: a header is believed only as far as the file's size bears it out."""
    schema, estimate, size = reading.schema, reading.estimated_rows, reading.origin.size
    if schema.rows_certain:
        return schema.rows or 0
    promised = (schema.rows or 0) * 65 // 64
    if estimate is not None and size is not None:
        rows = promised if estimate / 1.2 <= promised <= 4 * estimate else int(1.5 * estimate)
        rows = min(rows, size // schema.dim)
    else:
        # Compressed, a value still takes a byte, and more often three.
        most = (size or 0) // schema.dim
        rows = min(promised, most) or most // 2
    return min(rows + 16, limit or rows + 16)
