"""Writing an SQLite table in one transaction."""

import json
import re
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from itertools import chain
from typing import Any

from vecconv.core.batch import Batch, Schema
from vecconv.core.column import values_of
from vecconv.core.errors import show
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.core.store import Changes, Mode, Transaction
from vecconv.stores.sqlite.attachments import orphans
from vecconv.stores.sqlite.catalog import tables_of
from vecconv.stores.sqlite.reading import TableReader
from vecconv.stores.sqlite.vec0 import create_statement
from vecconv.stores.support.sql import quoted, quoted_list, respelt_key, written_names
from vecconv.stores.support.statements import cascade_refusal, lost_rows_refusal

_VECTOR_MARKS = {"int8": "vec_int8(?)", "i8": "vec_int8(?)", "bit": "vec_bit(?)"}
_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*")


class SqliteTransaction(Transaction):
    """It goes on in the one that the database's `lock` began."""

    def __init__(
        self, connection: Any, name: str, schema: Schema, mode: Mode, notes: Notes
    ) -> None:
        self._connection, self._name, self._schema = connection, name, schema
        self._mode, self._notes = mode, notes
        self._is_new = mode in ("create", "replace")
        self._last_rowid: int | None = None
        self._commit_error: Exception | None = None

    def merge(self, changes: Changes) -> None:
        self.write(changes.added, changes)

    def write(self, batches: Iterable[Batch], changes: Changes | None = None) -> None:
        connection, schema = self._connection, self._schema
        if self._mode == "replace":
            connection.execute(f"DROP TABLE {quoted(self._name)}")
        if self._is_new:
            connection.execute(create_statement(self._name, schema, self._notes))
        self._table = table = tables_of(connection, self._name)[self._name]
        if table.libsql_index:
            raise self._notes.error(
                f"only libSQL can update the vector index {show(table.libsql_index, 200)}. Write "
                "to another --collection-name, or drop the index there and create it afterwards"
            )
        # The old rows show the form of the vectors.
        options = ReadOptions(key=schema.key_name or "", vector=schema.vector_name)
        reader = TableReader(connection, table, options, self._notes, schema.dim)
        refills = self._mode == "refill"
        deletes = refills or changes is not None
        old_orphans = orphans(connection, table, of_others=deletes)
        if refills:
            old_orphans = Counter({o: n for o, n in old_orphans.items() if o[0] != table.name})
            (self._create_again if table.is_vec0 else self._delete_rows)()
        elif changes:
            self._change_rows(changes, reader)
        elif not (self._is_new or schema.has_keys):
            ((self._last_rowid,),) = connection.execute(f"SELECT max(rowid) FROM {table.sql}")
        self._insert(batches, reader)
        if changes and changes.deleted and not (table.is_vec0 or schema.integer_keys):
            key = quoted(reader.key or "")  # whose collation may find a deleted one again
            query = f"SELECT {key} FROM {table.sql} WHERE {key} IN (SELECT value FROM json_each(?))"
            for (found,) in connection.execute(query, [json.dumps(changes.deleted)]):
                raise self._notes.error(respelt_key(found))
        for child, _, parent in orphans(connection, table, of_others=deletes) - old_orphans:
            raise self._notes.error(
                f"rows of {show(child, 200)} would refer to rows that {show(parent, 200)} lacks, "
                "against its foreign key, so nothing was written. Add or delete such rows, or "
                "write to another --collection-name"
            )

    def _delete_rows(self) -> None:
        self._table.description.refilled(self._schema, self._notes)  # it has none, so this warns
        with self._refusing_cascades():
            self._connection.execute(f"DELETE FROM {self._table.sql}")

    def _change_rows(self, changes: Changes, reader: TableReader) -> None:
        connection, table, key = self._connection, self._table, quoted(reader.key or "")
        names = [reader.stored[name] for name in written_names(self._schema)]
        wanted = table.count(connection) - len(changes.deleted)
        gone = [(its,) for its in self._stored_keys(changes.deleted, reader)]
        batches = (zip(*self._cells(batch, reader), strict=True) for batch in changes.changed)
        if table.is_vec0:  # which can update neither a partition key nor int8 and bit vectors
            delete = f"DELETE FROM {table.sql} WHERE {key} = ?"
            connection.executemany(delete, gone)
            lacking = [name for name in table.types if name not in names]
            select = f"SELECT {quoted_list([names[0], *lacking])} FROM {table.sql} WHERE {key} = ?"
            for row in chain.from_iterable(batches):
                ((_, *kept),) = connection.execute(select, row[:1])
                connection.execute(delete, row[:1])
                connection.execute(self._insertion([*names, *lacking]), [*row, *kept])
        else:  # all at once, as the key may have no index
            given, columns = "temp.vecconv_given", quoted_list(names)
            connection.execute(f"CREATE TABLE {given} ({columns})")
            connection.executemany(f"INSERT INTO {given} ({key}) VALUES (?)", gone)
            with self._refusing_cascades() if gone else nullcontext():
                connection.execute(
                    f"DELETE FROM {table.sql} WHERE {key} IN (SELECT {key} FROM {given})"
                )
            connection.execute(f"DELETE FROM {given}")
            insert = f"INSERT INTO {given} VALUES ({', '.join('?' * len(names))})"
            connection.executemany(insert, chain.from_iterable(batches))
            values = ", ".join(f"{name} = given.{name}" for name in map(quoted, names[1:]))
            connection.execute(
                f"UPDATE OR ABORT {table.sql} AS stored SET {values} FROM {given} AS given "
                f"WHERE stored.{key} = given.{key}; DROP TABLE {given}"
            )
        if (found := table.count(connection)) != wanted:
            raise self._notes.error(lost_rows_refusal(table.name, found, wanted))

    @contextmanager
    def _refusing_cascades(self) -> Iterator[None]:
        """The table's triggers run, as they may keep a full-text index in step."""
        others, cascades = tables_of(self._connection).keys() - {self._name}, []

        def authorize(action: int, table: str, _: str, __: str, trigger: str | None) -> int:
            if action == sqlite3.SQLITE_DELETE and trigger and table in others:
                cascades.append(trigger)
            return sqlite3.SQLITE_OK

        self._connection.authorizer = authorize
        yield
        self._connection.authorizer = None
        if cascades:
            raise self._notes.error(cascade_refusal(self._name, cascades[0]))

    def _create_again(self) -> None:
        """A vec0 table deletes rows slowly, so it is emptied by running its own statement again."""
        run, table = self._connection.execute, self._table
        others = "SELECT sql FROM sqlite_master WHERE type IN ('index', 'trigger') AND sql NOT NULL"
        before = list(run(others))
        run(f"DROP TABLE {table.sql}")
        left = set(run(others))  # those on the tables that held its data are gone
        own = table.statement_with(table.description.refilled(self._schema, self._notes))
        for statement in (own, *(sql for (sql,) in before if (sql,) not in left)):
            # SQLite ignores whatever follows a statement in its catalog, and so must we.
            run(import_module("apsw.ext").query_info(self._connection, statement).first_query)

    def _insertion(self, names: list[str]) -> str:
        table = self._table
        kinds = (table.types[name] if name in table.widths else "" for name in names)
        marks = ", ".join(_VECTOR_MARKS.get(kind, "?") for kind in kinds)
        return f"INSERT OR ABORT INTO {table.sql} ({quoted_list(names)}) VALUES ({marks})"

    def _stored_keys(self, keys: list[str], reader: TableReader) -> list[Any]:
        is_integer = self._schema.integer_keys and self._table.types[reader.key or ""] != "text"
        return list(map(int, keys)) if is_integer else keys

    def _insert(self, batches: Iterable[Batch], reader: TableReader) -> None:
        connection, table, schema = self._connection, self._table, self._schema
        insert = self._insertion([reader.stored[name] for name in written_names(schema)])
        triggers = "SELECT 1 FROM sqlite_master WHERE type = 'trigger' AND tbl_name LIKE ?"
        has_triggers = bool(list(connection.execute(triggers, [table.name])))
        wanted = table.count(connection) if has_triggers and self._mode != "refill" else 0
        for batch in batches:
            connection.executemany(insert, zip(*self._cells(batch, reader), strict=True))
            wanted += len(batch)
        if has_triggers and (found := table.count(connection)) != wanted:
            raise self._notes.error(lost_rows_refusal(table.name, found, wanted))

    def _cells(self, batch: Batch, reader: TableReader) -> list[list[Any]]:
        batch = self._table.description.stored_batch(batch, self._notes)
        columns = [reader.codec.encode(batch.vectors)]
        if reader.key is not None and batch.keys is not None:
            keys = self._stored_keys(batch.keys, reader)
            columns.insert(0, self._fitted(keys, reader.key, batch))
        for name in self._schema.columns:
            columns.append(self._fitted(values_of(batch.columns[name]), reader.stored[name], batch))
        return columns

    def _fitted(self, values: list[Any], name: str, batch: Batch) -> list[Any]:
        """SQLite would convert some values to the column's declared type, and say nothing."""
        declared, kinds = self._table.types[name], set(map(type, values))
        if float in kinds and (rows := [row for row, v in enumerate(values) if v != v]):
            what = f"SQLite has no NaN, so those in the column {show(name)} become null"
            self._notes.lose(what, batch.place(rows[0]))
        if self._is_new or declared == "json":
            return values
        for row, value in enumerate(values):
            if not _stays(value, declared):
                raise self._notes.error(
                    f"cannot add {show(repr(value))} to the column {show(name)}, which is "
                    f"{declared or 'untyped'}; leave it out with --keep",
                    batch.place(row),
                )
        if self._table.is_vec0 and declared in ("float", "double"):
            return [None if value is None else float(value) for value in values]
        return values

    def read_back(self, source: Source, options: ReadOptions) -> Reading:
        reader = TableReader(self._connection, self._table, options, source.notes, self._schema.dim)
        return reader.reading(source, self._last_rowid)

    def commit(self) -> None:
        try:
            self._connection.execute("COMMIT")
        except Exception as error:
            self._commit_error = error
            raise

    def has_committed(self) -> bool | None:
        if self._connection.in_transaction:
            return False
        if self._commit_error is None:
            return True
        # Any other failure of the disk may have come after the journal was removed.
        return False if getattr(self._commit_error, "result", 0) == sqlite3.SQLITE_FULL else None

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
