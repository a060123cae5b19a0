"""From Arrow's record batches to ours, with every row checked."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

import numpy as np

from vecconv.cells.bad_rows import BadRows, Faults
from vecconv.cells.keys import decode_keys
from vecconv.core.arrow_sizes import text_lengths
from vecconv.core.batch import Array, Batch, Schema
from vecconv.core.column import ArrowColumn, take
from vecconv.core.errors import show
from vecconv.core.limits import MAX_DIM, MAX_KEY_BYTES
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.formats.support.arrow_lists import innermost_list
from vecconv.formats.support.arrow_paths import (
    ArrowInput,
    is_float,
    is_number,
    is_text,
    places_of,
    stored,
)
from vecconv.formats.support.arrow_roles import cells_of, fields_of
from vecconv.formats.support.arrow_tags import pandas_index, tagged_roles
from vecconv.formats.support.arrow_vectors import settle_vectors
from vecconv.numeric.dtypes import all_finite
from vecconv.roles.choose import choose_roles
from vecconv.roles.fields import Declared, Kind

# These describe the columns as another program wrote them, and would be wrong on ours.
_OTHERS_SCHEMAS = (
    *("ARROW:", "pandas", "huggingface", "org.apache.spark.", "com.databricks.spark."),
    *("parquet.", "writer.", "iceberg.schema", "content_defined_chunking"),
)


class ArrowRows:
    def __init__(self, table: ArrowInput, options: ReadOptions, notes: Notes) -> None:
        self._fields, self._options = table.fields, options
        self.places, self._index = places_of(table.fields), pandas_index(table, notes)
        if (place := self._index.place) is not None:
            self.places.setdefault(place.path[0], place)
        levels = self._index.levels or [self._index.name]
        declared: dict[str, Declared] = dict.fromkeys(filter(None, levels), "index")
        own_key, own_vector, own_text = tagged_roles(table.fields)
        if own_text and is_text(self.places[own_text].kind):
            declared[own_text] = "text"
        if own_vector and innermost_list(self.places[own_vector].kind):
            declared[own_vector] = "vector"
        if own_key:
            declared[own_key] = "key"
        elif own_key == "" and options.key is None:
            options = replace(options, key="")
        fields = fields_of(table, self.places, declared | dict(table.declared), notes)
        self.roles = choose_roles(fields, options, notes)
        self._index.refuse_lost_keys(self.roles.key, options, notes)
        self.columns = [field.name for field in self.roles.columns]
        self.vectors = settle_vectors(table, self.places, self.roles, options, notes)
        if self.roles.vector and not 1 <= (dim := self.vectors.dim) <= MAX_DIM:
            place_name = f"column {show(self.roles.vector[0].name)}"
            raise notes.error(f"expected a width from 1 to {MAX_DIM:,}, found {dim:,}", place_name)

    def stored_names(
        self, columns: Sequence[str], *, vectors: bool = True, keys: bool = True
    ) -> list[str]:
        """The table's own columns that have to be read, for the keys, the vectors and these."""
        used = [f.name for f in (*self.roles.vector * vectors, keys and self.roles.key) if f]
        places = (self.places[name] for name in (*used, *columns))
        return list(dict.fromkeys(place.path[0] for place in places if place.numbers is None))

    def schema(self) -> Schema:
        metadata = {
            name.decode(errors="replace"): text.decode(errors="replace")
            for name, text in (self._fields.metadata or {}).items()
        }
        key, vector, key_type = self.roles.key, self.roles.vector, None
        if key and is_number(kind := self.places[key.name].kind):
            key_type = np.dtype("int64" if is_float(kind) else str(kind))
        return Schema(
            self.vectors.dim,
            self.vectors.dtype,
            has_keys=key is not None,
            integer_keys=key is not None and key.kind in (Kind.INTEGER, Kind.FLOAT),
            column_types={name: self.places[name].field.type for name in self.columns},
            metadata={k: v for k, v in metadata.items() if not k.startswith(_OTHERS_SCHEMAS)},
            key_type=key_type,
            uuid_keys=key is not None and "arrow.uuid" in str(self.places[key.name].field.type),
            fixed_size=any(
                hasattr(innermost_list(self.places[f.name].kind), "list_size") for f in vector[:1]
            ),
            row_number_column=self._index.name if self._index.counts_rows else None,
            **self.roles.names,
        )

    def batch(
        self,
        table: Any,
        bad_rows: BadRows,
        columns: Sequence[str],
        given: Array | None = None,
        with_keys: bool = True,
    ) -> Batch:
        """The good rows of the record batch that follows those that `bad_rows` has counted.

        `given` has the vectors of all its rows, if they were read in another way.
        """
        first, faults = bad_rows.rows, Faults()
        keys = self._keys(table, first, faults) if with_keys else None
        vectors = self.vectors.read(table, first, faults) if given is None else given
        others = {name: ArrowColumn(self.places[name].column(table, first)) for name in columns}
        if (kept := bad_rows.kept(len(table), faults, keys)) is not None:
            others = {name: take(column, kept) for name, column in others.items()}  # type: ignore[misc]
            keys = keys and [keys[row] for row in kept]
            vectors = vectors if given is None else given[kept]
        for column in others.values():
            column.array.validate(full=True)  # text that is not UTF-8 would fail in a writer
        return Batch(vectors, keys, others)

    def _keys(self, table: Any, first: int, faults: Faults) -> list[str] | None:
        if (key := self.roles.key) is None:
            return None
        column = stored(self.places[key.name].column(table, first))
        if is_text(column.type) and not self._options.is_utf8:
            column = column.cast("large_binary")
        elif is_text(column.type) and not column.null_count:
            lengths = text_lengths(column)
            if lengths is not None and lengths.max() <= MAX_KEY_BYTES:
                with suppress(UnicodeError):  # else no rule of `decode_keys` is left to apply
                    return cast(list[str], column.to_pylist())
        return decode_keys(cells_of(column), key.name, self._options, faults)


def copied_into(placed: tuple[Batch, Array]) -> Batch:
    """The batch with its vectors in the place that was set aside for them."""
    batch, place = placed
    place[:] = batch.vectors
    return replace(batch, vectors=place, known_finite=all_finite(place))
