"""A connection to PostgreSQL. All that it does is one transaction."""

import os
import re

from vecconv.core.batch import Schema
from vecconv.core.errors import UsageError
from vecconv.core.extras import import_extra
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.core.store import Database, Mode, Transaction
from vecconv.core.urls import is_ambiguous, split_query
from vecconv.stores.postgres.catalog import collections_of, table_named
from vecconv.stores.postgres.reading import read_table
from vecconv.stores.postgres.writing import NewRows, NewTable

_CONNECT_SECONDS = 15


class PostgresServer(Database):
    def __init__(self, location: Location, notes: Notes, writes: bool) -> None:
        psycopg, self._notes = import_extra("psycopg", "postgres", "PostgreSQL"), notes
        address = "postgresql://" + location.text.partition("://")[2]
        place = split_query(address)[0].removeprefix("postgresql://")
        if re.search("[/@].*@", place) or is_ambiguous(address):
            # libpq would take a part of the login for the host, and send it the rest as a name.
            raise UsageError(
                f"{location.name}: in the user, the password and the database's name, write "
                "/ as %2F, ? as %3F and @ as %40"
            )
        settings: dict[str, object] = {"client_encoding": "UTF8"}
        if "connect_timeout=" not in address and "PGCONNECT_TIMEOUT" not in os.environ:
            settings["connect_timeout"] = _CONNECT_SECONDS
        # Without prepared statements, it works through a pooler such as PgBouncer too.
        self._connection = psycopg.connect(
            address, prepare_threshold=None, fallback_application_name="vecconv", **settings
        )
        if not writes:
            self._connection.read_only = True
            self._connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        # A scan would otherwise start wherever another one has got to.
        self._connection.execute("SET LOCAL synchronize_seqscans = off; SET LOCAL TimeZone = 'UTC'")

    def collections(self) -> list[str]:
        return collections_of(self._connection)

    def find(self, name: str) -> str | None:
        return name if table_named(self._connection, name).oid else None

    def read(self, collection: str, source: Source, options: ReadOptions) -> Reading:
        return read_table(table_named(self._connection, collection), source, options)

    def begin(self, collection: str, schema: Schema, mode: Mode) -> Transaction:
        kind = NewRows if mode == "append" else NewTable
        return kind(table_named(self._connection, collection), schema, self._notes)

    def close(self) -> None:
        self._connection.close()
