"""Writing an SQLite table in one transaction."""

import re
from collections.abc import Iterable
from typing import Any

from vecconv.core.batch import Batch, Schema
from vecconv.core.column import values_of
from vecconv.core.errors import UsageError, show
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.core.store import Mode, Transaction
from vecconv.stores.sqlite.catalog import tables_of
from vecconv.stores.sqlite.reading import TableReader
from vecconv.stores.sqlite.vec0 import create_statement
from vecconv.stores.support.sql import quoted, quoted_list, written_names

_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*")


class SqliteTransaction(Transaction):
    def __init__(
        self, connection: Any, name: str, schema: Schema, mode: Mode, notes: Notes
    ) -> None:
        self._connection, self._name, self._schema = connection, name, schema
        self._mode, self._notes = mode, notes
        self._last_rowid: int | None = None

    def write(self, batches: Iterable[Batch]) -> None:
        run, schema, table = self._connection.execute, self._schema, quoted(self._name)
        run("BEGIN IMMEDIATE")
        if self._mode != "create" and self._name not in tables_of(self._connection):
            raise UsageError(
                f"{self._notes.name}: {show(self._name)} is a view, an index or a part of another "
                "table; pass another --collection-name"
            )
        if self._mode == "replace":
            run(f"DROP TABLE {table}")
        if self._mode != "append":
            run(create_statement(self._name, schema, self._notes))
        elif not schema.has_keys:
            ((self._last_rowid,),) = run(f"SELECT max(rowid) FROM {table}")
        self._table = tables_of(self._connection)[self._name]
        options = ReadOptions(key=schema.key_name or "", vector=schema.vector_name)
        reader = TableReader(self._connection, self._table, options, self._notes)
        names = [reader.stored[name] for name in written_names(schema)]
        marks = ["?"] * len(names)
        if self._table.is_vec0 and schema.dtype == "int8":
            marks[schema.has_keys] = "vec_int8(?)"
        insert = f"INSERT OR ABORT INTO {table} ({quoted_list(names)}) VALUES ({', '.join(marks)})"
        for batch in batches:
            self._connection.executemany(insert, zip(*self._cells(batch, reader), strict=True))

    def _cells(self, batch: Batch, reader: TableReader) -> list[list[Any]]:
        batch = self._table.description.stored_batch(batch, self._notes)
        columns = [reader.vectors.cells(batch.vectors)]
        if reader.key is not None and batch.keys is not None:
            is_integer = self._schema.integer_keys and self._table.types[reader.key] != "text"
            keys: list[Any] = list(map(int, batch.keys)) if is_integer else batch.keys
            columns.insert(0, self._fitted(keys, reader.key, batch))
        for name in self._schema.columns:
            columns.append(self._fitted(values_of(batch.columns[name]), reader.stored[name], batch))
        return columns

    def _fitted(self, values: list[Any], name: str, batch: Batch) -> list[Any]:
        """SQLite would convert some values to the column's declared type, and say nothing."""
        declared, kinds = self._table.types[name], set(map(type, values))
        if float in kinds and (rows := [row for row, v in enumerate(values) if v != v]):
            what = f"cells of {show(name)} in which NaN became null, as SQLite has none"
            self._notes.tally(what, batch.place(rows[0]), len(rows))
        if self._mode != "append" or declared == "json":
            return values
        for row, value in enumerate(values):
            if not _stays(value, declared):
                raise self._notes.error(
                    f"cannot append {show(repr(value))} to the column {show(name)}, which is "
                    f"{declared or 'untyped'}; leave it out with --keep",
                    batch.place(row),
                )
        if self._table.is_vec0 and declared in ("float", "double"):
            return [None if value is None else float(value) for value in values]
        return values

    def read_back(self, source: Source, options: ReadOptions) -> Reading:
        reader = TableReader(self._connection, self._table, options, source.notes)
        return reader.reading(source, self._last_rowid)

    def commit(self) -> None:
        self._connection.execute("COMMIT")

    def discard(self) -> None:
        if self._connection.in_transaction:
            self._connection.execute("ROLLBACK")


def _stays(value: Any, declared: str) -> bool:
    """By SQLite's rules of affinity."""
    is_text = "int" not in declared and re.search("char|clob|text", declared)
    if isinstance(value, str):
        return bool(is_text or not declared or "blob" in declared or not _NUMBER.fullmatch(value))
    if isinstance(value, int | float):
        is_float = "int" not in declared and re.search("real|floa|doub", declared)
        return not is_text and not (is_float and isinstance(value, int) and float(value) != value)
    return value is None or isinstance(value, bytes)
