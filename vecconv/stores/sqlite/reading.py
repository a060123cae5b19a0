"""The rows of an SQLite table. This takes no Arrow, so that a plain table needs no extra."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from vecconv.cells.bad_rows import BadRows, Faults
from vecconv.cells.keys import decode_keys
from vecconv.cells.vector_decoder import VectorDecoder, vector_decoder
from vecconv.core.batch import Batch, Schema
from vecconv.core.errors import show
from vecconv.core.limits import BATCH_BYTES
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.support.scanning import check_dim
from vecconv.roles.choose import choose_roles
from vecconv.roles.fields import Kind
from vecconv.stores.sqlite.catalog import SqliteTable
from vecconv.stores.sqlite.vectors import VectorCodec, codec_for_empty, vec0_codec
from vecconv.stores.support.sql import key_list, quoted


class TableReader:
    """Columns go by the names that they were given, and `stored` has those in the table."""

    def __init__(
        self,
        connection: Any,
        table: SqliteTable,
        options: ReadOptions,
        notes: Notes,
        dim: int | None,
    ) -> None:
        """`dim` is that of the rows to be written, which an empty plain table takes on."""
        self._connection, self._table, self._options = connection, table, options
        self.stored = {given: name for name, given in table.given_names.items()}
        self._sample = table.sample(connection)
        fields = table.fields(connection, self._sample, writes=bool(dim))
        self._roles = roles = choose_roles(fields, table.description.completing(options), notes)
        self.key = self.stored[roles.key.name] if roles.key else None
        self._values = [self.stored[field.name] for field in roles.vector]
        self.codec = self._codec(dim, notes)

    def _codec(self, dim: int | None, notes: Notes) -> VectorCodec:
        table, sample, fields = self._table, self._sample, self._roles.vector
        if self._roles.is_wide or not fields:
            are_integers = {field.kind for field in fields} == {Kind.INTEGER}
            dtype = np.dtype("i8" if are_integers else "f8" if fields else "f4")
            return VectorCodec(VectorDecoder("", len(fields), dtype))
        name, stored = fields[0].name, self._values[0]
        if stored in table.widths:
            return vec0_codec(name, table.types[stored], table.widths[stored])
        if dim and not any(sample.values()):
            return codec_for_empty(name, table.types[stored], dim, self._options)
        beside = {column: values[0] for column, values in sample.items() if values}
        return VectorCodec(vector_decoder(name, sample[stored], beside, self._options, notes))

    def reading(self, source: Source, after_rowid: int | None = None) -> Reading:
        table = self._table
        key = self._roles.key
        decoder = self.codec.decoder
        bits, source.may_widen = self.codec.bits, decoder.may_widen
        if self._values:
            check_dim(source, decoder.dim, f"column {show(self._values[0])}")
        rest = f"FROM {table.sql}" + f" WHERE rowid > {after_rowid}" * bool(after_rowid)
        are_integers = key is not None and key.kind in (Kind.INTEGER, Kind.FLOAT)
        in_order = f"FROM {table.storage.in_order}" if table.storage else rest
        if self.key and (listed := self._listed(source.wanted_keys, are_integers)):
            source.is_narrowed, among = True, f"{quoted(self.key)} IN {listed}"
            rest += f" WHERE {among}"
            counts = f"SELECT count(*), count(DISTINCT {quoted(self.key)}) {rest}"
            ((rows, keys),) = self._connection.execute(counts)
            if rows > keys:  # the first row counts, and the + forgoes an index with its own order
                rest = f"{in_order} WHERE +{among}"
        else:
            ((rows,),) = self._connection.execute(f"SELECT count(*) {rest}")
            rest = in_order
        schema = Schema(
            decoder.dim,
            decoder.dtype,
            has_keys=key is not None,
            rows=rows,
            rows_certain=True,
            integer_keys=are_integers,
            metric=None if bits or not self._values else table.metrics.get(self._values[0]),
            bits=bits,
            **self._roles.names,
        )
        reading = Reading(schema, self._batches(source, schema, rest), rows)
        return table.description.restored(reading, source.notes)

    def _listed(self, keys: Sequence[str], are_integers: bool) -> str | None:
        """In a plain table, any cell may be a text, a number or bytes."""
        if self._table.is_vec0:
            return key_list(keys, are_integers)
        texts, numbers = key_list(keys, False), key_list(keys, True)
        if not (texts and numbers and self._options.is_utf8):
            return None
        blobs = ", ".join(f"x'{key.encode().hex()}'" for key in keys)
        return f"({texts[1:-1]}, {numbers[1:-1]}, {blobs})"

    def _batches(self, source: Source, schema: Schema, rest: str) -> Iterator[Batch]:
        others = {n: self.stored[n] for n in schema.columns if source.wants_columns}
        selected = ["0" if self.key is None else quoted(self.key)]
        # A column that is declared as JSON turns the text of a number into that number.
        selected += [
            f"CAST({quoted(n)} AS TEXT)" if given in self._table.description.encoded else quoted(n)
            for given, n in others.items()
        ]
        selected += map(quoted, self._values)
        firsts = (cell for name in others.values() for cell in self._sample[name][:1])
        row_bytes = sum(len(cell) for cell in firsts if isinstance(cell, str | bytes))
        size = max(1, min(source.batch_rows(schema), BATCH_BYTES // (1 + row_bytes)))
        cursor = self._connection.execute(f"SELECT {', '.join(selected)} {rest}")
        names = [self.key, *others.values(), *self._values]
        bad_rows = BadRows(source, self._options)
        while page := list(islice(cursor, size)):
            ids, *cells = map(self._table.cells, names, zip(*page, strict=True))
            faults, keys = Faults(), None
            if schema.has_keys:
                keys = decode_keys(ids, schema.key_name, self._options, faults)
            if self._roles.is_wide:
                vectors = self.codec.decode([row[1 + len(others) :] for row in page], faults)
            elif self._values:
                vectors = self.codec.decode(cells[-1], faults)
            else:
                vectors = np.empty((len(page) - len(faults), 0), schema.dtype)
            kept = bad_rows.kept(len(page), faults, keys)
            columns = {name: _at(c, kept) for name, c in zip(others, cells, strict=False)}
            yield Batch(vectors, keys and _at(keys, kept), columns)


def _at(cells: Any, rows: list[int] | None) -> list[Any]:
    return list(cells) if rows is None else [cells[row] for row in rows]
