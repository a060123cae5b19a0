"""Writing a DuckDB table in one transaction."""

from collections.abc import Iterable, Iterator
from typing import Any

from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import Batch, Schema
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.core.store import Mode, Transaction
from vecconv.formats.support.arrow_tables import arrow_fields, arrow_table
from vecconv.stores.duckdb.memory import Memory
from vecconv.stores.duckdb.tables import Table
from vecconv.stores.support.arrow_feed import fed
from vecconv.stores.support.description import Description, warn_of_types
from vecconv.stores.support.sql import (
    folded,
    literal,
    quoted,
    quoted_list,
    refuse_alike_names,
    written_names,
)

_INDEX_ROW_BYTES = 128
_LACKING = ("halffloat", "decimal256", "duration", "struct<>", "dense_union", "sparse_union")


def _holds(kind: Any) -> bool:
    if kind is None:
        return False
    types = pyarrow().types
    if hasattr(kind, "storage_type"):
        return _holds(kind.storage_type)
    if types.is_dictionary(kind):
        return _holds(kind.value_type)
    if types.is_timestamp(kind):
        return not (kind.tz and kind.unit == "ns")
    fields = [kind.field(number) for number in range(kind.num_fields)]
    names = {folded(field.name) for field in fields}
    if types.is_struct(kind) and (len(names) < len(fields) or b"" in names):
        return False
    return not str(kind).startswith(_LACKING) and all(_holds(field.type) for field in fields)


class DuckDbTransaction(Transaction):
    def __init__(
        self, table: Table, schema: Schema, mode: Mode, memory: Memory, notes: Notes
    ) -> None:
        self._table, self._schema, self._mode, self._notes = table, schema, mode, notes
        self._run, self._is_open = table.connection.execute, True
        refuse_alike_names(written_names(schema), notes)
        self._memory = memory
        self._run("BEGIN")
        self._old_rows = table.count() if mode == "append" else 0
        self._description = (
            table.description()
            if mode == "append"
            else Description.of(schema, _holds, notes, has_json=False)
        )

    def write(self, batches: Iterable[Batch]) -> None:
        schema = self._description.stored_schema(self._schema)
        fields = arrow_fields(schema, schema.key_name or "", schema.vector_name or "", True)
        if self._mode != "append":
            self._create(fields)
            warn_of_types(schema, {f.name: f.type for f in self._table.fields}, self._notes)

        def insert(reader: Any) -> None:
            self._table.connection.register("new_rows", reader)
            self._run(f"INSERT INTO {self._table.sql} ({quoted_list(fields.names)}) FROM new_rows")

        fed(insert, fields, self._tables(batches, fields))

    def _tables(self, batches: Iterable[Batch], fields: Any) -> Iterator[Any]:
        index_bytes = self._old_rows * _INDEX_ROW_BYTES
        for batch in filter(len, batches):
            table = arrow_table(self._description.stored_batch(batch, self._notes), fields)
            if self._mode == "append":
                index_bytes += len(batch) * _INDEX_ROW_BYTES + 2 * sum(map(len, batch.keys or ()))
            self._memory.fit(fields, table.nbytes // len(table), index_bytes)
            yield table

    def _create(self, fields: Any) -> None:
        self._table.connection.register("no_rows", fields.empty_table())
        columns = [f"{quoted(row[0])} {row[1]}" for row in self._run("DESCRIBE no_rows").fetchall()]
        verb = "CREATE OR REPLACE" if self._mode == "replace" else "CREATE"
        self._run(f"{verb} TABLE {self._table.sql} ({', '.join(columns)})")
        self._run(f"COMMENT ON TABLE {self._table.sql} IS {literal(self._description.text)}")

    def read_back(self, source: Source, options: ReadOptions) -> Reading:
        return self._table.read(source, options, self._memory, after=self._old_rows)

    def commit(self) -> None:
        # An index must fit in memory. It is built much faster at once than row by row.
        self._run("RESET memory_limit")
        if self._mode != "append" and (key := self._schema.key_name) is not None:
            self._run(f"ALTER TABLE {self._table.sql} ADD PRIMARY KEY ({quoted(key)})")
        self._is_open = False
        self._run("COMMIT")

    def discard(self) -> None:
        if self._is_open:
            self._run("ROLLBACK")
