"""An SQLite file."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from vecconv.core.batch import Batch, Schema
from vecconv.core.errors import UsageError, show
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.core.store import Attachments, Database, Mode, Transaction
from vecconv.roles.choose import holding_vectors
from vecconv.stores.sqlite.attachments import attachments_of
from vecconv.stores.sqlite.catalog import SqliteTable, all_names, tables_of
from vecconv.stores.sqlite.opening import ReadOnlyFile, plain_connection, vec_connection
from vecconv.stores.sqlite.reading import TableReader
from vecconv.stores.sqlite.vec0_storage import from_storage
from vecconv.stores.support.sql import folded


class SqliteFile(Database):
    def __init__(self, path: Path, notes: Notes, writes: bool) -> None:
        self._notes, self._has_vec = notes, writes
        with ExitStack() as stack:
            self._file = None if writes else ReadOnlyFile(path, notes, stack)
            self._open = stack.enter_context(ExitStack())
            self._connection: Any = self._open.enter_context(
                plain_connection(self._file.uri) if self._file else vec_connection(path.as_uri())
            )
            all_names(self._connection)  # damage shows only once something is asked
            self._stack = stack.pop_all()

    def collections(self) -> list[str]:
        tables = {}
        for name, table in tables_of(self._connection).items():
            sample = {} if table.is_vec0 else table.sample(self._connection)
            if table.is_vec0 or any(sample.values()):  # an empty plain table has no width
                tables[name] = table.fields(self._connection, sample, writes=False)
        return holding_vectors(tables)

    def tables(self) -> list[str]:
        return list(tables_of(self._connection))

    def find(self, name: str) -> str | None:
        return next((n for n in all_names(self._connection) if folded(n) == folded(name)), None)

    def lock(self, collection: str) -> None:
        self._connection.execute("BEGIN IMMEDIATE")  # which the write goes on in

    def attachments(self, collection: str) -> Attachments:
        return attachments_of(self._connection, self._table(collection))

    def _table(self, name: str) -> SqliteTable:
        if (table := tables_of(self._connection, name).get(name)) is not None:
            return table
        problem = f"{show(name)} is a view, an index or a part of another table"
        if self._file:
            raise self._notes.error(problem)
        raise UsageError(f"{self._notes.name}: {problem}; pass another --collection-name")

    def read(self, collection: str, source: Source, options: ReadOptions) -> Reading:
        table = self._table(collection)
        if table.is_vec0 and not self._has_vec:
            table = from_storage(self._connection, table) or table
        if self._file and table.is_vec0 and not (self._has_vec or table.storage):
            # Two copies of SQLite in one process would undo each other's locks.
            self._open.close()
            self._has_vec = True
            self._connection = self._open.enter_context(vec_connection(self._file.uri))
        if self._file:
            self._connection.execute("BEGIN")  # so that the count and the rows are of one moment
        reader = TableReader(self._connection, table, options, source.notes, source.assumed_dim)
        reading = reader.reading(source)
        return reading.with_batches(self._unchanged(reading))

    def _unchanged(self, reading: Reading) -> Iterator[Batch]:
        for batch in reading.batches:
            if self._file:
                self._file.check_unchanged()
            yield batch

    def begin(self, collection: str, schema: Schema, mode: Mode) -> Transaction:
        from vecconv.stores.sqlite.writing import SqliteTransaction

        return SqliteTransaction(self._connection, collection, schema, mode, self._notes)

    def reuse(self) -> bool:
        if self._connection.in_transaction:
            self._connection.execute("ROLLBACK")
        return True

    def close(self) -> None:
        self._stack.close()
