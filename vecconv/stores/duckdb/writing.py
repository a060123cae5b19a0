"""Writing a DuckDB table in one transaction."""

import re
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from typing import Any

from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import Batch, Schema
from vecconv.core.errors import show
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.core.store import Changes, Mode, Transaction
from vecconv.formats.support.arrow_paths import is_list
from vecconv.formats.support.arrow_tables import arrow_fields, arrow_table
from vecconv.stores.duckdb.memory import MemoryLimit
from vecconv.stores.duckdb.tables import CATALOG, DuckDbTable
from vecconv.stores.support.arrow_feed import fed
from vecconv.stores.support.description import StoredDescription, warn_of_types
from vecconv.stores.support.sql import (
    folded,
    literal,
    quoted,
    quoted_list,
    refuse_clashing_names,
    respelt_key,
    written_names,
)
from vecconv.stores.support.statements import cascade_refusal, lost_rows_refusal

_INDEX_ROW_BYTES = 128
_LACKING = (
    "halffloat",
    "date64",
    "decimal256",
    "duration",
    "struct<>",
    "dense_union",
    "sparse_union",
    "month_day_nano",
)


def _holds(kind: Any) -> bool:
    if kind is None:
        return False
    types = pyarrow().types
    if hasattr(kind, "storage_type"):
        return str(kind) == "extension<arrow.uuid>"
    if types.is_dictionary(kind):
        return _holds(kind.value_type)
    if types.is_decimal(kind) and not 0 <= kind.scale <= kind.precision:
        return False
    if types.is_timestamp(kind):
        return not (kind.tz and kind.unit == "ns")
    fields = [kind.field(number) for number in range(kind.num_fields)]
    names = {folded(field.name) for field in fields}
    if types.is_struct(kind) and (len(names) < len(fields) or b"" in names):
        return False
    return not str(kind).startswith(_LACKING) and all(_holds(field.type) for field in fields)


def _fits(array: Any) -> bool:
    """DuckDB counts intervals and zoned times in 64 bits of microseconds."""
    pa, kind = pyarrow(), array.type
    if pa.types.is_interval(kind):
        return not any(cell and cell.nanoseconds % 1000 for cell in array.to_pylist())
    if pa.types.is_timestamp(kind) and kind.tz:
        try:
            array.cast(pa.timestamp("us", kind.tz))
        except pa.ArrowInvalid:
            return False
    if pa.types.is_struct(kind):
        return all(map(_fits, array.flatten()))
    if pa.types.is_map(kind):
        array = array.cast(pa.list_(pa.struct([kind.key_field, kind.item_field])))
    return not is_list(array.type) or _fits(array.flatten())


class DuckDbTransaction(Transaction):
    def __init__(
        self, table: DuckDbTable, schema: Schema, mode: Mode, memory: MemoryLimit, notes: Notes
    ) -> None:
        self._table, self._schema, self._mode, self._notes = table, schema, mode, notes
        self._run, self._memory = table.connection.execute, memory
        self._is_new = mode in ("create", "replace")
        self._commit: Future[None] = Future()
        refuse_clashing_names(written_names(schema), notes)
        self._run("BEGIN")
        self._old_rows = 0 if self._is_new else table.count()
        self._kept_rows = self._old_rows if mode in ("append", "merge") else 0
        self._new_rows = 0
        self._description = (
            StoredDescription.of(schema, _holds, notes, has_json=False)
            if self._is_new
            else table.description()
        )

    def merge(self, changes: Changes) -> None:
        self.write(changes.added, changes)

    def write(self, batches: Iterable[Batch], changes: Changes | None = None) -> None:
        table, schema = self._table, self._description.stored_schema(self._schema)
        fields = arrow_fields(schema, schema.key_name or "", schema.vector_name or "", True)
        if self._is_new:
            self._create(fields)
            warn_of_types(schema, {f.name: f.type for f in table.fields}, self._notes)
        facts = "trigger_name, event_manipulation, sql"
        triggers = [] if self._is_new else table.facts(facts, "duckdb_triggers()")
        if triggers:  # they look their tables up in the database that is in use
            self._run(f"USE {CATALOG}.{quoted(table.schema)}")
        if self._mode == "refill":
            if (new := self._description.refilled(self._schema, self._notes)) != self._description:
                self._describe(new)
            self._delete_rows(triggers)
        if changes:
            self._change_rows(changes, fields, triggers)

        def insert(reader: Any) -> None:
            table.connection.register("new_rows", reader)
            self._run(f"INSERT INTO {table.sql} ({quoted_list(fields.names)}) FROM new_rows")

        fed(insert, fields, self._tables(batches, fields))
        if changes and changes.deleted and self._new_rows:
            key = quoted(fields.names[0])  # whose collation may find a deleted one again
            query = f"SELECT {key} FROM {table.sql} JOIN gone ON {key}::VARCHAR = gone.vecconv_key"
            if found := self._run(f"{query} LIMIT 1").fetchone():
                raise self._notes.error(respelt_key(*found))
        if triggers or changes:
            self._run("USE memory")
            if (found := table.count()) != (wanted := self._kept_rows + self._new_rows):
                raise self._notes.error(lost_rows_refusal(table.name, found, wanted))

    def _change_rows(self, changes: Changes, fields: Any, triggers: list[Any]) -> None:
        table, (key, *names) = self._table, map(quoted, fields.names)
        if changes.deleted:
            table.connection.register("gone", pyarrow().table({"vecconv_key": changes.deleted}))
            self._delete_rows(triggers, f"WHERE {key}::VARCHAR IN (FROM gone)")
            self._kept_rows -= len(changes.deleted)
        values = ", ".join(f"{name} = given.{name}" for name in names)
        for rows in self._tables(changes.changed, fields):
            table.connection.register("given", rows)
            self._new_rows -= len(rows)
            match = f"stored.{key} = given.{key}"
            self._alter(f"UPDATE {table.sql} stored SET {values} FROM given WHERE {match}")

    def _delete_rows(self, triggers: list[Any], where: str = "") -> None:
        for name, event, statement in triggers:
            if event == "DELETE" and re.search(r"\b(DELETE FROM|TRUNCATE)\b", statement):
                raise self._notes.error(cascade_refusal(self._table.name, name))
        self._memory.fit(self._table.fields, 0, 2 * self._old_rows * _INDEX_ROW_BYTES)
        self._alter(f"DELETE FROM {self._table.sql} {where}")

    def _alter(self, statement: str) -> None:
        try:
            self._run(statement)
        except Exception as error:
            if "foreign key" not in str(error):
                raise
            raise self._notes.error(
                f"another table refers to rows of {show(self._table.name, 200)} by a foreign key, "
                "so DuckDB cannot replace them. Delete its rows first, or write to another "
                "--collection-name"
            ) from None

    def _tables(self, batches: Iterable[Batch], fields: Any) -> Iterator[Any]:
        index_bytes = self._old_rows * _INDEX_ROW_BYTES
        for batch in filter(len, batches):
            table = arrow_table(self._description.stored_batch(batch, self._notes), fields)
            for name in (f.name for f in fields if re.search("_interval|tz=", str(f.type))):
                if not all(map(_fits, table[name].chunks)):
                    raise self._notes.error(
                        f"the column {show(name)} has a time that DuckDB's microseconds cannot "
                        "hold; leave it out with --keep"
                    )
            if not self._is_new:
                index_bytes += len(batch) * _INDEX_ROW_BYTES + 2 * sum(map(len, batch.keys or ()))
            self._memory.fit(fields, table.nbytes // len(table), index_bytes)
            self._new_rows += len(batch)
            yield table

    def _create(self, fields: Any) -> None:
        self._table.connection.register("no_rows", fields.empty_table())
        columns = [f"{quoted(row[0])} {row[1]}" for row in self._run("DESCRIBE no_rows").fetchall()]
        self._run(f"CREATE SCHEMA IF NOT EXISTS {CATALOG}.{quoted(self._table.schema)}")
        verb = "CREATE OR REPLACE" if self._mode == "replace" else "CREATE"
        self._run(f"{verb} TABLE {self._table.sql} ({', '.join(columns)})")
        self._describe(self._description)

    def _describe(self, description: StoredDescription) -> None:
        self._run(f"COMMENT ON TABLE {self._table.sql} IS {literal(description.text)}")

    def read_back(self, source: Source, options: ReadOptions) -> Reading:
        after = self._kept_rows if self._mode == "append" else 0
        return self._table.read(source, options, self._memory, after=after)

    def commit(self) -> None:
        # An index must fit in memory. It is built much faster at once than row by row.
        self._run("RESET memory_limit")
        if self._is_new and (key := self._schema.key_name) is not None:
            self._run(f"ALTER TABLE {self._table.sql} ADD PRIMARY KEY ({quoted(key)})")
        # In this thread, Ctrl-C would make DuckDB report a failure and yet commit.
        threading.Thread(target=self._run_commit).start()
        self._commit.result()

    def _run_commit(self) -> None:
        if self._commit.set_running_or_notify_cancel():
            try:
                self._run("COMMIT")
            except BaseException as error:
                self._commit.set_exception(error)
            else:
                self._commit.set_result(None)

    def has_committed(self) -> bool | None:
        if self._commit.cancel():  # it has not begun, and now never will
            return False
        if (error := self._commit.exception()) is None:
            return True
        # A checkpoint that fails comes after the commit, and raises another kind.
        return False if type(error).__name__ == "TransactionException" else None

    def discard(self) -> None:
        if self._commit.cancel():
            self._run("ROLLBACK")
