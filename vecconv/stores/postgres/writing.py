"""Writing a PostgreSQL table by binary COPY, to a table of its own first."""

import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from decimal import Decimal
from functools import partial
from importlib import import_module
from typing import Any

import orjson

from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import Batch, Schema
from vecconv.core.column import values_of
from vecconv.core.errors import UsageError, show
from vecconv.core.format import Sink
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.core.store import Transaction
from vecconv.formats.pgvector.binary_file import write_binary
from vecconv.stores.postgres.attachments import attachments_of
from vecconv.stores.postgres.catalog import PostgresTable
from vecconv.stores.postgres.further_vectors import new_types, packed
from vecconv.stores.postgres.indexes import index_clause
from vecconv.stores.postgres.reading import read_table
from vecconv.stores.postgres.store import Postgres
from vecconv.stores.postgres.types import arrow_type, sql_type
from vecconv.stores.support.description import StoredDescription, warn_of_types
from vecconv.stores.support.sql import quoted, quoted_list, written_names

_LONGEST_NAME = Postgres.longest_name  # bytes; PostgreSQL would cut the rest off
_LOCK_SECONDS = 30  # while we wait for a table, so does everyone else who wants it
_OUTCOME_SECONDS = 10
_EXPONENT = orjson.dumps(1e300).decode()[1:-3]  # "e+", or "e" in older versions
_STRING_OR_ODD_NUMBER = re.compile(
    r'"(?:[^"\\]|\\.)*"|(?P<zero>-0\.0(?!\d))|(?P<large>(?<![\d.])[\d.]+e\+?\d{1,3}(?!\d))'
)


class Copy(Transaction):
    serial_key = ""
    """A column that numbers the rows, and is the primary key in place of their own."""

    def __init__(
        self, table: PostgresTable, schema: Schema, notes: Notes, connect: Callable[[], Any]
    ) -> None:
        self._table, self._schema, self._notes, self._connect = table, schema, notes, connect
        self._run, self._draft = table.connection.execute, f"vecconv_{os.urandom(8).hex()}"
        self._committing: tuple[str, Any] | None = None
        self._vector_types: dict[str, str] = {}
        """Of the further vectors that go in one of pgvector's."""
        self._index = index_clause(table, schema, notes)

    def _build_index(self, table: PostgresTable) -> None:
        """After the load, which is many times quicker. It is named as for the final table."""
        parts, self._index = self._index, ()
        if parts:
            name = f"{self._table.name}_{self._schema.vector_name}_idx"
            query = "SELECT FROM pg_class WHERE relname = %s"
            is_taken = len(name.encode()) > _LONGEST_NAME or self._run(query, [name]).rowcount
            named = "" if is_taken else quoted(name)
            self._run(f"CREATE INDEX {named} ON {table.sql} USING {self._extension().join(parts)}")

    def commit(self) -> None:
        self._build_index(self._table)
        query = "SELECT pg_current_xact_id()::text, pg_postmaster_start_time()"
        self._committing = self._run(query).fetchone()
        self._table.connection.commit()

    def has_committed(self) -> bool | None:
        if self._committing is None:
            return False
        self._table.connection.close()  # which ends a transaction whose COMMIT never arrived
        transaction, started = self._committing
        query = "SELECT pg_xact_status(%s::text::xid8), pg_postmaster_start_time() = %s"
        deadline = time.monotonic() + _OUTCOME_SECONDS
        with self._connect() as connection:
            while time.monotonic() < deadline:
                status, is_same_server = connection.execute(
                    query, [transaction, started]
                ).fetchone()
                if not is_same_server:  # after a failover, the number may be another's
                    break
                if status in ("committed", "aborted"):
                    return bool(status == "committed")
                time.sleep(0.05)
        return None

    def discard(self) -> None:
        self._table.connection.rollback()

    def _lock(self, mode: str) -> None:
        self._run(f"SET LOCAL lock_timeout = '{_LOCK_SECONDS}s'")
        self._run(f"LOCK TABLE {self._table.sql} IN {mode} MODE")

    def _net_changes(self) -> dict[str, int]:
        """For each other table, the rows that this connection has added less those it deleted."""
        query = """
            SELECT relid::regclass::text, n_tup_ins - n_tup_del FROM pg_stat_xact_user_tables
            WHERE relid NOT IN (TABLE tree) AND n_tup_ins + n_tup_del > 0"""
        return dict(self._table.facts(query))

    def _shrunk_since(self, changes: dict[str, int]) -> list[str]:
        return [name for name, net in self._net_changes().items() if net < changes.get(name, 0)]

    def _describe(self, table: PostgresTable, description: StoredDescription) -> None:
        comment = import_module("psycopg.sql").quote(description.text, table.connection)
        self._run(f"COMMENT ON TABLE {table.sql} IS {comment}")

    def _load(
        self, table: str, description: StoredDescription, batches: Iterable[Batch], json_type: str
    ) -> int:
        """Make the table, fill it, and count its rows."""
        pa, schema = pyarrow(), self._schema
        kinds = {**description.stored_schema(schema).column_types}
        kinds |= dict.fromkeys(description.json_columns, pa.json_())
        kinds |= dict.fromkeys(self._vector_types, pa.binary())
        key = schema.key_name or ""
        # Only text has a place for keys in our COPY files, so integers go as a column.
        as_column = schema.has_keys and schema.integer_keys
        kinds[key] = pa.from_numpy_dtype(schema.key_type or "i8") if as_column else pa.string()
        extension = self._extension()  # bits need it for their distances
        vector = f"{extension}.{'halfvec' if schema.dtype == 'f2' else 'vector'}"
        types = {name: sql_type(kind) or json_type for name, kind in kinds.items()}
        types[schema.vector_name or ""] = f"{'bit' if schema.is_bits else vector}({schema.width})"
        further = schema.further_vectors
        for name, kind in self._vector_types.items():
            types[name] = f"{extension}.{kind}" + f"({further[name].dim})" * bool(further[name].dim)
        columns = ", ".join(f"{quoted(name)} {types[name]}" for name in written_names(schema))
        serial = f"{self.serial_key} bigserial, " * bool(self.serial_key)
        self._run(f"CREATE TABLE {table} ({serial}{columns})")
        copied = replace(schema, column_types=kinds)
        if as_column:
            copied = replace(copied, has_keys=False, columns=(key, *schema.columns))

        old = self._table.columns if json_type != "jsonb" else {}
        as_jsonb = [n for n in description.json_columns if n not in old or old[n].type == "jsonb"]

        def stored() -> Iterator[Batch]:
            for batch in (description.stored_batch(batch, self._notes) for batch in batches):
                batch = self._for_jsonb(batch, as_jsonb)
                for name, kind in self._vector_types.items():
                    cells = packed(batch.columns[name], further[name], kind)
                    batch = replace(batch, columns={**batch.columns, name: cells})
                if as_column:
                    keys = list(map(int, batch.keys or ()))
                    batch = replace(batch, columns={**batch.columns, key: keys})
                yield batch if not as_column else replace(batch, keys=None)

        statement = (
            f"COPY {table} ({quoted_list(written_names(copied))}) FROM STDIN (FORMAT binary)"
        )
        with (cursor := self._table.connection.cursor()).copy(statement) as copy:
            write_binary(Sink(copy, self._notes), copied, stored())
        return int(cursor.rowcount)

    def _for_jsonb(self, batch: Batch, names: list[str]) -> Batch:
        """jsonb would give 1e+300 back as an integer, which is not that double."""

        def kept(name: str, token: re.Match[str]) -> str:
            if token["zero"]:
                self._notes.lose(f"jsonb has no -0.0, so it becomes 0.0 in the column {show(name)}")
            digits = format(Decimal(token[0]), "f") if token["large"] else token[0]
            return digits + ".0" * bool(token["large"] and "." not in digits)

        columns = dict(batch.columns)
        for name in filter(columns.__contains__, names):
            columns[name] = [
                _STRING_OR_ODD_NUMBER.sub(partial(kept, name), text)
                if text and ("-0.0" in text or _EXPONENT in text)
                else text
                for text in values_of(columns[name])
            ]
        return replace(batch, columns=columns)

    def _extension(self) -> str:
        """The schema that pgvector is in."""
        query = "SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'vector'"
        if not self._run(query).fetchone():
            self._run("CREATE EXTENSION vector")
            self._notes.remark("the database lacked the extension vector, which is being added")
        return str(self._run(query).fetchone()[0])


class NewTable(Copy):
    """It takes the old one's name at the end, so that readers of that are held up only briefly."""

    def write(self, batches: Iterable[Batch]) -> None:
        schema, table = self._schema, self._table
        for name in (table.name, *written_names(schema)):
            if not 0 < len(name.encode()) <= _LONGEST_NAME or "\0" in name:
                raise UsageError(
                    f"{self._notes.name}: a name in PostgreSQL has 1 to {_LONGEST_NAME} bytes "
                    f"and no NUL, unlike {show(name, 100)}; see --collection-name and --keep"
                )
        self._vector_types = new_types(schema)
        as_bytes = dict.fromkeys(self._vector_types, pyarrow().binary())
        description = StoredDescription.of(
            replace(schema, column_types={**schema.column_types, **as_bytes}),
            lambda kind: sql_type(kind) is not None,
            self._notes,
        ).without_settings("postgres")
        draft = PostgresTable(table.connection, table.schema, self._draft) if table.oid else table
        self._load(draft.sql, description, batches, "jsonb")
        self._describe(draft, description)
        (oid,) = self._run("SELECT %s::regclass::oid", [draft.sql]).fetchone()
        self._new = replace(draft, oid=oid, without=(self.serial_key,))
        packed_columns = {*description.encoded, *as_bytes}
        kept = {n: c for n, c in self._new.columns.items() if n not in packed_columns}
        warn_of_types(schema, {name: arrow_type(c) for name, c in kept.items()}, self._notes)

    def read_back(self, source: Source, options: ReadOptions) -> Reading:
        return read_table(self._new, source, options)

    def commit(self) -> None:
        table, key = self._table, self.serial_key or self._schema.key_name
        self._build_index(self._new)
        if table.oid:
            self._lock("ACCESS EXCLUSIVE")
            if names := attachments_of(table).names:
                raise self._notes.error(f"the table got {names[0]} meanwhile; try again")
            self._run(f"DROP TABLE {table.sql}")
            self._run(f"ALTER TABLE {self._new.sql} RENAME TO {quoted(table.name)}")
        if key is not None:
            self._run(f"ALTER TABLE {table.sql} ADD PRIMARY KEY ({quoted(key)})")
        super().commit()
