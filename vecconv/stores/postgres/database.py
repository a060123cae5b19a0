"""A connection to PostgreSQL. All that it does is one transaction."""

import os
import re
from dataclasses import replace
from functools import partial

from vecconv.core.batch import Schema
from vecconv.core.errors import UsageError, show
from vecconv.core.extras import import_extra
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.core.store import Attachments, Database, Mode, Transaction
from vecconv.core.urls import is_ambiguous, split_query
from vecconv.stores.postgres.attachments import attachments_of
from vecconv.stores.postgres.catalog import PostgresTable, collections_of, table_named
from vecconv.stores.postgres.new_rows import Merge, NewRows, Refill
from vecconv.stores.postgres.reading import read_table
from vecconv.stores.postgres.writing import NewTable

_CONNECT_SECONDS = 15
# Each lasts for the transaction only, as a pooler hands the connection on after that.
_SETTINGS = {
    "statement_timeout": "0",
    "idle_in_transaction_session_timeout": "0",
    "transaction_timeout": "0",
    "synchronize_seqscans": "off",  # or a scan starts wherever another one has got to
    "TimeZone": "UTC",
    "extra_float_digits": "3",
}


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
        self.connect = partial(
            psycopg.connect,
            address,
            prepare_threshold=None,
            fallback_application_name="vecconv",
            **settings,
        )
        self.connection, self._writes, levels = self.connect(), writes, psycopg.IsolationLevel
        if not writes:
            self.connection.read_only = True
        # A writer must see all that was committed before it got its locks.
        level = levels.READ_COMMITTED if writes else levels.REPEATABLE_READ
        self.connection.isolation_level = level
        self._start_transaction()

    def _start_transaction(self) -> None:
        # Older servers lack some of the settings.
        self.connection.execute(
            "SELECT set_config(name, value, true) FROM unnest(%s::text[], %s::text[]) "
            "AS s(name, value) WHERE current_setting(name, true) IS NOT NULL",
            [list(_SETTINGS), list(_SETTINGS.values())],
        )

    def collections(self) -> list[str]:
        return collections_of(self.connection)

    def find(self, name: str) -> str | None:
        return name if table_named(self.connection, name).oid else None

    def lock(self, collection: str) -> None:
        """A parent shows its partitions' rows, so it is locked too, but not against siblings."""
        table = table_named(self.connection, collection)
        parents = table.facts("""
            SELECT nspname, relname FROM lineage JOIN pg_class c USING (oid)
            JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid <> %s""")
        locks = {(table.schema, table.name): "lock", **dict.fromkeys(parents, "lock_shared")}
        for (schema, name), kind in locks.items():
            query = f"SELECT pg_try_advisory_xact_{kind}(hashtextextended(%s, 0))"
            if not self.connection.execute(query, [f"vecconv {schema}.{name}"]).fetchone()[0]:
                raise self._notes.error(
                    f"another run is writing {show(name, 200)}; try again once it has finished"
                )

    def attachments(self, collection: str) -> Attachments:
        return attachments_of(table_named(self.connection, collection))

    def read(
        self,
        collection: str,
        source: Source,
        options: ReadOptions,
        where: str = "",
        without: tuple[str, ...] = (),
    ) -> Reading:
        """`where` and `without` leave out rows and columns."""
        table = replace(table_named(self.connection, collection), without=without)
        if self._writes:
            return read_table(table, source, options, where)
        if not table.hides_rows:
            # A function in a view may yet reach such rows, which is then an error.
            self.connection.execute(f"SET LOCAL row_security = {options.ignore_count}")
        elif options.ignore_count:
            source.notes.remark(
                "row security applies, so only the rows that this role sees are read"
            )
        else:
            raise source.error(
                f"row security may hide rows of {show(collection, 200)} from this role; connect "
                "as a role with BYPASSRLS, or pass --ignore-count to read the rows that it sees"
            )
        if self._was_replaced(table):
            self.reuse()
            return self.read(collection, source, options, where, without)
        return read_table(table, source, options, where)

    def _was_replaced(self, table: PostgresTable) -> bool:
        """A table that took the name after our snapshot would look empty. This also locks it."""
        self.connection.execute(f"SELECT FROM {table.sql} LIMIT 0")
        (oid,) = self.connection.execute("SELECT %s::regclass::oid", [table.sql]).fetchone()
        return bool(oid != table.oid)

    def begin(self, collection: str, schema: Schema, mode: Mode) -> Transaction:
        kind = {"append": NewRows, "merge": Merge, "refill": Refill}.get(mode, NewTable)
        return kind(table_named(self.connection, collection), schema, self._notes, self.connect)

    def reuse(self) -> bool:
        self.connection.rollback()
        self._start_transaction()
        return True

    def close(self) -> None:
        self.connection.close()
