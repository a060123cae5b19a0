"""From Arrow's record batches to ours, with every row checked."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import Array, Batch, Schema
from vecconv.core.column import ArrowColumn, take
from vecconv.core.errors import counted, show
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.formats.support.arrow_layout import Layout, is_bytes, is_text, stored_type
from vecconv.streams.text import undecodable

WIDTH_TAG = b"vecconv.dim"
"""In the vector field's metadata: a table without rows has nothing else to show its width."""

# These describe the columns as another program wrote them, and would be wrong on ours.
_OTHERS_SCHEMAS = (
    *("ARROW:", "pandas", "huggingface", "org.apache.spark.", "com.databricks.spark."),
    *("parquet.", "writer.", "iceberg.schema", "content_defined_chunking"),
)

OnBadRow = Callable[[int, str, str], None]
"""Called with the number of good rows before it in its batch, the problem and the place."""


def find_width(
    fields: Any, layout: Layout, lists: Callable[[], Iterable[Any]], notes: Notes
) -> int:
    """The number of values in a row. `lists` gives the vectors' column in small pieces."""
    if not layout.is_list:
        return len(layout.vector)
    field = fields.field(layout.vector[0])
    if hasattr(stored_type(field.type), "list_size"):
        return int(stored_type(field.type).list_size)
    widths: Counter[int] = Counter()
    has_rows = False
    for piece in lists():
        has_rows |= bool(len(piece))
        widths.update(filter(None, _lengths(_stored(piece)).tolist()))
        if widths.total() >= 3:
            break
    if widths:
        return widths.most_common(1)[0][0]
    if has_rows:
        problem = f"the vector is null or empty, as are all in the column {show(field.name)}"
        raise notes.error(problem, "row 1")
    tag = (field.metadata or {}).get(WIDTH_TAG, b"")
    if not (tag.isdigit() and len(tag) < 20):
        raise notes.error("the table is empty, and nothing shows the vectors' width")
    return int(tag)


@dataclass(frozen=True)
class ArrowRows:
    fields: Any
    layout: Layout
    dim: int
    options: ReadOptions
    notes: Notes

    def schema(self) -> Schema:
        layout, fields = self.layout, self.fields
        metadata = {
            name.decode(errors="replace"): text.decode(errors="replace")
            for name, text in (fields.metadata or {}).items()
        }
        key = None if layout.key is None else stored_type(fields.field(layout.key).type)
        return Schema(
            self.dim,
            layout.dtype,
            has_keys=layout.key is not None,
            integer_keys=layout.integer_keys,
            columns=tuple(layout.others),
            column_types={name: fields.field(name).type for name in layout.others},
            metadata={k: v for k, v in metadata.items() if not k.startswith(_OTHERS_SCHEMAS)},
            key_type=np.dtype(str(key)) if key and pyarrow().types.is_integer(key) else None,
            fixed_size=hasattr(stored_type(fields.field(layout.vector[0]).type), "list_size"),
            key_name=layout.key,
            vector_name=layout.vector[0] if layout.is_list else None,
            vector_columns=() if layout.is_list else tuple(layout.vector),
        )

    def batch(self, table: Any, first: int, on_bad_row: OnBadRow) -> Batch:
        """The good rows of a record batch that has `first` rows before it."""
        arrays = {name: ArrowColumn(table[name]) for name in table.schema.names}
        faults = self._faults(table)
        keys = self._keys(table, faults)
        for count, row in enumerate(sorted(faults)):
            key = f", key {show(keys[row])}" if keys and keys[row] is not None else ""
            on_bad_row(row - count, faults[row], f"row {first + row + 1}{key}")
        if faults:
            kept = [row for row in range(len(table)) if row not in faults]
            arrays = {name: take(column, kept) for name, column in arrays.items()}  # type: ignore[misc]
            keys = keys and take(keys, kept)
        others = {name: arrays[name] for name in self.layout.others if name in arrays}
        for column in others.values():
            column.array.validate(full=True)  # text that is not UTF-8 would fail in a writer
        values = [self._values(name, arrays[name].array, first) for name in self.layout.vector]
        if self.layout.is_list:
            return Batch(values[0].reshape(-1, self.dim), keys, others)
        return Batch(np.ascontiguousarray(np.stack(values).T), keys, others)

    def _faults(self, table: Any) -> dict[int, str]:
        faults: dict[int, str] = {}
        if not self.layout.is_list:
            for name in self.layout.vector:
                for row in _nulls(table[name]):
                    faults.setdefault(row, f"the value in the column {show(name)} is null")
            return faults
        lists = _stored(table[self.layout.vector[0]])
        lengths, expected = _lengths(lists), f"expected {counted(self.dim, 'value')}"
        for row in _nulls(lists):
            faults[row] = f"{expected}, found null"
        for row in np.flatnonzero(lengths != self.dim).tolist():
            faults.setdefault(row, f"{expected}, found {lengths[row]:,}")
        if (values := lists.flatten()).null_count:
            ends, places = np.cumsum(lengths), np.array(_nulls(values))
            rows, firsts = np.unique(np.searchsorted(ends, places, "right"), return_index=True)
            for row, place in zip(rows.tolist(), places[firsts].tolist(), strict=True):
                number = place - ends[row] + lengths[row] + 1
                faults.setdefault(row, f"value {number} of {self.dim} is null")
        return faults

    def _keys(self, table: Any, faults: dict[int, str]) -> Any:
        if self.layout.key is None:
            return None
        column, options = _stored(table[self.layout.key]), self.options
        for row in _nulls(column):
            faults.setdefault(row, f"the key in the column {show(self.layout.key)} is null")
        if not (is_text(column.type) or is_bytes(column.type)):
            return [None if key is None else str(key) for key in column.to_pylist()]
        keys = column.cast(pyarrow().large_binary()).to_pylist()
        for row, raw in enumerate(keys):
            try:
                keys[row] = (
                    raw if raw is None else raw.decode(options.encoding, options.encoding_errors)
                )
            except UnicodeError as error:
                faults.setdefault(row, f"the key is {undecodable(error, options)}")
        return keys

    def _values(self, name: str, column: Any, first: int) -> Array:
        pa, dtype = pyarrow(), self.layout.dtype
        column, kind = _stored(column), pa.from_numpy_dtype(dtype)
        column = column.flatten() if self.layout.is_list else column
        try:
            column = column if column.type == kind else column.cast(kind)
        except pa.ArrowInvalid as error:
            problem = f"{dtype} cannot hold the column {show(name)} exactly: {error}"
            raise self.notes.error(problem, f"row {first + 1} or soon after") from None
        data = column.buffers()[1] or b""
        return np.frombuffer(data, dtype, len(column), column.offset * kind.byte_width)


def _lengths(lists: Any) -> Array:
    """0 for null."""
    lengths = lists.value_lengths()
    return np.from_dlpack(lengths.fill_null(0) if lengths.null_count else lengths)


def _stored(column: Any) -> Any:
    if stored_type(column.type) == column.type:
        return column
    return column.storage if hasattr(column, "storage") else column.dictionary_decode()


def _nulls(column: Any) -> list[int]:
    if not column.null_count:
        return []
    return list(np.flatnonzero(column.is_null().to_numpy(zero_copy_only=False)).tolist())
