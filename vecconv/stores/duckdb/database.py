"""A DuckDB file, opened so that nothing in it can reach another file or the network."""

from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path

from vecconv.core.batch import Schema
from vecconv.core.extras import import_extra
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.core.store import Attachments, Database, Mode, Transaction
from vecconv.core.temporary import temporary_folder
from vecconv.roles.choose import holding_vectors
from vecconv.stores.duckdb.attachments import attachments_of
from vecconv.stores.duckdb.memory import THREADS, MemoryLimit
from vecconv.stores.duckdb.tables import CATALOG, new_table, tables_of
from vecconv.stores.duckdb.writing import DuckDbTransaction
from vecconv.stores.support.arrow_pages import fields_by_type
from vecconv.stores.support.sql import folded, literal

_SETTINGS = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_persistent_secrets": False,
    "python_enable_replacements": False,
    "threads": THREADS,
}
# By default, a new file is in a format that DuckDB 1 cannot open.
_NEW_FILE = ", STORAGE_VERSION 'v1.2.0'"


class DuckDbFile(Database):
    def __init__(self, path: Path, notes: Notes, writes: bool) -> None:
        duckdb, self._notes = import_extra("duckdb", "duckdb", "DuckDB"), notes
        # It would otherwise spill to a folder beside the file, or in the working one.
        self._scratch = ExitStack()
        spill = self._scratch.enter_context(temporary_folder())
        # Attached to an empty database, the file's macros cannot stand in for built-in functions.
        self._connection = duckdb.connect(config={**_SETTINGS, "temp_directory": str(spill)})
        self._memory = MemoryLimit(self._connection, writes)
        tables = partial(tables_of, self._connection)
        self._tables = tables if writes else cache(tables)  # a reader keeps writers out
        access = "ROW_GROUP_SIZE 16384" if writes else "READ_ONLY"
        access += _NEW_FILE * (writes and not path.exists())
        self._connection.execute(
            f"ATTACH {literal(str(path))} AS {CATALOG} (TYPE duckdb, {access});"
            "SET TimeZone = 'UTC'; SET enable_progress_bar = false;"
            "SET enable_external_access = false"
        )

    def collections(self) -> list[str]:
        tables = self._tables().items()
        return holding_vectors(
            {name: fields_by_type(t.fields, t.description(), self._notes) for name, t in tables}
        )

    def tables(self) -> list[str]:
        return list(self._tables())

    def find(self, name: str) -> str | None:
        tables = self._tables()
        in_full = {folded(f"{table.schema}.{table.name}"): n for n, table in tables.items()}
        return (in_full | {folded(n): n for n in tables}).get(folded(name))

    def attachments(self, collection: str) -> Attachments:
        return attachments_of(tables_of(self._connection)[collection])

    def read(self, collection: str, source: Source, options: ReadOptions) -> Reading:
        table = self._tables()[collection]
        self._memory.fit(table.fields)
        return table.read(source, options, self._memory)

    def begin(self, collection: str, schema: Schema, mode: Mode) -> Transaction:
        table = tables_of(self._connection).get(collection)
        table = table or new_table(self._connection, collection)
        return DuckDbTransaction(table, schema, mode, self._memory, self._notes)

    def reuse(self) -> bool:
        return True

    def close(self) -> None:
        with self._scratch:
            self._connection.close()
