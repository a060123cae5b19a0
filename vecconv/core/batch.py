"""The one type that flows from reader to writer, and its schema."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from vecconv.core.column import Column, Rows, nulls, take
from vecconv.core.description import Description, VectorColumn
from vecconv.core.errors import show
from vecconv.core.limits import BATCH_BYTES

Array = NDArray[Any]
DType = np.dtype[Any]

KEY_NAME, VECTOR_NAME = "id", "embedding"


@dataclass(frozen=True)
class Schema(Description):
    """The description of a table on its way, with what is known of the rows that will come."""

    dim: int = field()  # which takes the default away
    dtype: DType = field()
    has_keys: bool = field()
    rows: int | None = None
    """The count that the source promises, if any. The rows that follow may differ from it..."""
    rows_certain: bool = False
    """...unless this is set: then any other count ends in an error."""
    _: KW_ONLY
    integer_keys: bool = False
    scaled: bool = False
    """The values are int8, and each row has a scale to multiply them by."""
    widened_from: DType | None = None
    """The values' own type, if they are in a wider one only because the target lacks it."""
    columns: tuple[str, ...] = ()
    late_columns: bool = False
    """A batch may bring columns that are not listed. They are null in the batches without them."""
    names_lists: bool = False
    """The names of the keys and the vectors are those of whole lists or arrays, not of fields."""
    evident_roles: tuple[str, ...] = ()
    """Those of "key" and "vector" that were found without a flag or a declaration."""
    key_type: DType | None = None
    """Of integer keys, if the source states one. Every key is then sure to fit it."""
    uuid_keys: bool = False
    """The source's keys are of a UUID type, which keeps only one spelling of each."""
    fixed_size: bool = False
    """The source stores the vectors as fixed-size lists."""
    vector_columns: tuple[str, ...] = ()
    """Where each value has a column with a name: those names, in the vector's order."""
    row_number_column: str | None = None
    """One that is left out, as it only counts the rows from 0. Other shards may count on in it."""

    @property
    def description(self) -> Description:
        """What is worth storing: nothing of keys, columns or bits that a step has taken away."""

        def of_columns(items: Mapping[str, Any]) -> dict[str, Any]:
            return {name: items[name] for name in self.columns if name in items}

        return replace(
            Description(**self.with_marks_read().items),
            key_name=self.key_name if self.has_keys else None,
            integer_keys=self.integer_keys if self.has_keys else None,
            text_name=self.text_name if self.text_name in ("", *self.columns) else None,
            bits=self.bits if self.is_bits else None,
            column_types=of_columns(self.column_types),
            further_vectors=of_columns(self.further_vectors),
        )

    @property
    def carried_vectors(self) -> dict[str, VectorColumn]:
        """The further vectors that are still among the columns."""
        return {name: its for name, its in self.further_vectors.items() if name in self.columns}

    @property
    def has_named_fields(self) -> bool:
        is_named = self.key_name or self.vector_name or self.vector_columns
        return bool(self.columns or (is_named and not self.names_lists))

    @property
    def is_bits(self) -> bool:
        """The rows are packed bits, which no step has changed since."""
        return self.bits is not None and self.dtype == np.uint8 and self.dim == -(-self.bits // 8)

    @property
    def width(self) -> int:
        """How many values a row stands for: its bits, if it is packed."""
        return self.bits or 0 if self.is_bits else self.dim

    @property
    def batch_rows(self) -> int:
        """A good number of rows for one batch. The allowance per row is for its key."""
        return max(1, BATCH_BYTES // (self.dim * self.dtype.itemsize + 64))


@dataclass(frozen=True, eq=False)
class Batch:
    vectors: Array
    """Two-dimensional, C-contiguous, in native byte order."""
    keys: list[str] | None = None
    columns: Mapping[str, Column] = field(default_factory=dict)
    """Other columns by name, with an item for each row."""
    scales: Array | None = None
    """One float32 for each row, if the schema is `scaled`."""
    known_finite: bool = False
    """Set by a reader that has already seen every value, to save a second look."""
    source_rows: Array | None = None
    """Each row's number in its source, from 0, or -1 for a made-up row. Few readers set it."""

    def __len__(self) -> int:
        return len(self.vectors)

    def take(self, rows: Rows) -> "Batch":
        index: Any = rows
        return replace(
            self,
            vectors=self.vectors[index],
            keys=None if self.keys is None else cast(list[str], take(self.keys, rows)),
            columns={name: take(column, rows) for name, column in self.columns.items()},
            scales=None if self.scales is None else self.scales[index],
            source_rows=None if self.source_rows is None else self.source_rows[index],
        )

    def filter(self, kept: Array) -> "Batch":
        return self if kept.all() else self.take(np.flatnonzero(kept))

    def with_columns_of(self, schema: Schema) -> "Batch":
        """The batch with nulls for each of the schema's columns that it lacks."""
        listed = {
            name: self.columns[name]
            if name in self.columns
            else nulls(len(self), schema.column_types.get(name))
            for name in schema.columns
        }
        return replace(self, columns={**listed, **self.columns} if schema.late_columns else listed)

    def source_row(self, index: int) -> int:
        return int(index if self.source_rows is None else self.source_rows[index])

    def place(self, index: int) -> str:
        """A row as a message names it: by its number in the source, from 1, and its key."""
        row = self.source_row(index)
        key = [] if self.keys is None else [f"key {show(self.keys[index])}"]
        return ", ".join([f"row {row + 1}"] * (row >= 0) + key)


def in_batches(
    schema: Schema,
    vectors: Any,
    keys: Sequence[str] | None = None,
    columns: Mapping[str, Column] | None = None,
) -> Iterator[Batch]:
    """Batches cut from anything that slices like a 2-D array."""
    for start in range(0, len(vectors), schema.batch_rows):
        rows = slice(start, start + schema.batch_rows)
        block = np.require(vectors[rows], schema.dtype, ["C_CONTIGUOUS", "ALIGNED", "ENSUREARRAY"])
        yield Batch(
            block,
            None if keys is None else list(keys[rows]),
            {name: column[rows] for name, column in (columns or {}).items()},
            source_rows=np.arange(start, start + len(block)),
        )
