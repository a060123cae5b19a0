"""From Arrow's record batches to ours, with every row checked."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import Batch, Schema
from vecconv.core.column import ArrowColumn, take
from vecconv.core.errors import show
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.formats.support.arrow_layout import choose_layout
from vecconv.formats.support.arrow_lists import innermost_list
from vecconv.formats.support.arrow_paths import (
    ArrowInput,
    is_bytes,
    is_float,
    is_number,
    is_text,
    is_whole,
    null_rows,
    stored,
)
from vecconv.formats.support.arrow_vectors import settle_vectors
from vecconv.streams.text import undecodable

# These describe the columns as another program wrote them, and would be wrong on ours.
_OTHERS_SCHEMAS = (
    *("ARROW:", "pandas", "huggingface", "org.apache.spark.", "com.databricks.spark."),
    *("parquet.", "writer.", "iceberg.schema", "content_defined_chunking"),
)
# By the width of a float: from here on, one value stands for several integers.
_EXACT_BELOW = {16: 1 << 11, 32: 1 << 24, 64: 1 << 53}
_OTHER_KEYS = "; choose other keys with --key NAME, or none with --key ''"

OnBadRow = Callable[[int, str, str], None]
"""Called with the number of good rows before it in its batch, the problem and the place."""


class ArrowRows:
    def __init__(self, table: ArrowInput, options: ReadOptions, notes: Notes) -> None:
        self._fields, self._options = table.fields, options
        self.layout = choose_layout(notes, table, options)
        self.vectors = settle_vectors(table, self.layout, options, notes)

    def schema(self) -> Schema:
        layout, places = self.layout, self.layout.places
        metadata = {
            name.decode(errors="replace"): text.decode(errors="replace")
            for name, text in (self._fields.metadata or {}).items()
        }
        key = None if layout.key is None else places[layout.key].kind
        key = pyarrow().int64() if key and is_float(key) else key
        vector = places[layout.vector[0]].kind
        return Schema(
            self.vectors.dim,
            self.vectors.dtype,
            has_keys=key is not None,
            integer_keys=key is not None and is_whole(key),
            columns=tuple(layout.others),
            column_types={name: places[name].field.type for name in layout.others},
            metadata={k: v for k, v in metadata.items() if not k.startswith(_OTHERS_SCHEMAS)},
            key_type=np.dtype(str(key)) if key and is_number(key) else None,
            fixed_size=hasattr(innermost_list(vector), "list_size"),
            key_name=layout.key,
            vector_name=None if is_number(vector) else layout.vector[0],
            vector_columns=tuple(layout.vector) if is_number(vector) else (),
            row_number_column=layout.row_number_column,
        )

    def batch(self, table: Any, first: int, on_bad_row: OnBadRow, columns: list[str]) -> Batch:
        """The good rows of a record batch that has `first` rows before it."""
        faults: dict[int, str] = {}
        keys = self._keys(table, first, faults)
        vectors = self.vectors.read(table, first, faults)
        for count, row in enumerate(sorted(faults)):
            key = f", key {show(keys[row])}" if keys and keys[row] is not None else ""
            on_bad_row(row - count, faults[row], f"row {first + row + 1}{key}")
        others = {
            name: ArrowColumn(self.layout.places[name].column(table, first)) for name in columns
        }
        if faults:
            kept = [row for row in range(len(table)) if row not in faults]
            others = {name: take(column, kept) for name, column in others.items()}  # type: ignore[misc]
            keys = keys and take(keys, kept)
        for column in others.values():
            column.array.validate(full=True)  # text that is not UTF-8 would fail in a writer
        return Batch(vectors, keys, others)

    def _keys(self, table: Any, first: int, faults: dict[int, str]) -> Any:
        if (name := self.layout.key) is None:
            return None
        column, options = stored(self.layout.places[name].column(table, first)), self._options
        remedy = _OTHER_KEYS * (column.null_count == len(column))
        for row in null_rows(column):
            faults[row] = f"the key in the column {show(name)} is null{remedy}"
        if is_float(column.type):
            return _integer_keys(name, column, faults)
        if not (is_text(column.type) or is_bytes(column.type)):
            return [None if key is None else str(key) for key in column.to_pylist()]
        if is_text(column.type) and options.encoding.lower() == "utf-8":
            with suppress(UnicodeError):  # the rows at fault are found below
                return column.to_pylist()
        keys = column.cast(pyarrow().large_binary()).to_pylist()
        for row, raw in enumerate(keys):
            try:
                keys[row] = (
                    raw if raw is None else raw.decode(options.encoding, options.encoding_errors)
                )
            except UnicodeError as error:
                faults.setdefault(row, f"the key is {undecodable(error, options)}")
        return keys


def _integer_keys(name: str, floats: Any, faults: dict[int, str]) -> list[str | None]:
    keys: list[str | None] = [None] * len(floats)
    limit = _EXACT_BELOW[floats.type.bit_width]
    for row, key in enumerate(floats.to_pylist()):
        if key is not None and float(key).is_integer() and abs(key) < limit:
            keys[row] = str(int(key))
        elif key is not None:
            cause = "may have been rounded" if float(key).is_integer() else "is no whole number"
            faults[row] = f"the key in the column {show(name)}, {key}, {cause}{_OTHER_KEYS}"
    return keys
