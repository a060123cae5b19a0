"""The one type that flows from reader to writer, and its description."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vecconv.core.limits import BATCH_BYTES

Array = NDArray[Any]
DType = np.dtype[Any]


@dataclass(frozen=True)
class Schema:
    dim: int
    dtype: DType
    has_keys: bool
    rows: int | None = None
    """The count that the source promises, if any. The rows that follow may differ from it..."""
    rows_certain: bool = False
    """...unless this is set: then any other count ends in an error."""
    integer_keys: bool = False
    """The keys were integer ids, and a target that can hold integers stores them as such."""
    scaled: bool = False
    """The values are int8, and each row has a scale to multiply them by."""
    columns: tuple[str, ...] = ()
    column_types: Mapping[str, Any] = field(default_factory=dict)
    """The Arrow types of those columns that have one."""
    metadata: Mapping[str, str] = field(default_factory=dict)

    @property
    def batch_rows(self) -> int:
        """A good number of rows for one batch. The allowance per row is for its key."""
        return max(1, BATCH_BYTES // (self.dim * self.dtype.itemsize + 64))


@dataclass(frozen=True, eq=False)
class Batch:
    vectors: Array
    """Two-dimensional, C-contiguous, in native byte order."""
    keys: list[str] | None = None
    columns: Mapping[str, Sequence[Any] | Array] = field(default_factory=dict)
    """Other columns by name, with an item for each row."""
    scales: Array | None = None
    """One float32 for each row, if the schema is `scaled`."""
    known_finite: bool = False
    """Set by a reader that has already seen every value, to save a second look."""

    def __len__(self) -> int:
        return len(self.vectors)

    def take(self, rows: slice | list[int]) -> "Batch":
        def pick(items: Any) -> Any:
            if isinstance(rows, slice) or isinstance(items, np.ndarray):
                return items[rows]
            return [items[row] for row in rows]

        return replace(
            self,
            vectors=self.vectors[rows],
            keys=None if self.keys is None else pick(self.keys),
            scales=None if self.scales is None else self.scales[rows],
            columns={name: pick(column) for name, column in self.columns.items()},
        )


def in_batches(schema: Schema, vectors: Any, keys: Sequence[str] | None = None) -> Iterator[Batch]:
    """Cut anything that slices like a 2-D array into batches."""
    for start in range(0, len(vectors), schema.batch_rows):
        rows = slice(start, start + schema.batch_rows)
        block = np.require(vectors[rows], schema.dtype, ["C_CONTIGUOUS", "ALIGNED", "ENSUREARRAY"])
        yield Batch(block, None if keys is None else list(keys[rows]))
