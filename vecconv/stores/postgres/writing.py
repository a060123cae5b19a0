"""Writing a PostgreSQL table by binary COPY, to a table of its own first."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib import import_module

from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import Batch, Schema
from vecconv.core.errors import UsageError, show
from vecconv.core.format import Sink
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.core.store import Transaction
from vecconv.formats.pgvector.binary_file import write_binary
from vecconv.stores.postgres.catalog import VECTOR_TYPES, Table, table_named
from vecconv.stores.postgres.reading import read_table
from vecconv.stores.postgres.types import arrow_type, sql_type
from vecconv.stores.support.description import Description, warn_of_types
from vecconv.stores.support.sql import quoted, quoted_list, written_names

_LONGEST_NAME = 63  # bytes; PostgreSQL would cut the rest off


class _Copy(Transaction):
    def __init__(self, table: Table, schema: Schema, notes: Notes) -> None:
        self._table, self._schema, self._notes = table, schema, notes
        self._run, self._draft = table.connection.execute, f"vecconv_{os.urandom(8).hex()}"

    def commit(self) -> None:
        self._table.connection.commit()

    def discard(self) -> None:
        self._table.connection.rollback()

    def _load(self, table: str, description: Description, batches: Iterable[Batch]) -> None:
        """Make the table, and fill it."""
        pa, schema = pyarrow(), self._schema
        kinds = {**description.stored_schema(schema).column_types}
        kinds |= dict.fromkeys(description.json_columns, pa.json_())
        key = schema.key_name or ""
        # Only text has a place for keys in our COPY files, so integers go as a column.
        as_column = schema.has_keys and schema.integer_keys
        kinds[key] = pa.from_numpy_dtype(schema.key_type or "i8") if as_column else pa.string()
        vector = f"{self._extension()}.{'halfvec' if schema.dtype == 'f2' else 'vector'}"
        types = {name: sql_type(kind) or "jsonb" for name, kind in kinds.items()}
        types[schema.vector_name or ""] = f"{vector}({schema.dim})"
        columns = ", ".join(f"{quoted(name)} {types[name]}" for name in written_names(schema))
        self._run(f"CREATE TABLE {table} ({columns})")
        copied = replace(schema, column_types=kinds)
        if as_column:
            copied = replace(copied, has_keys=False, columns=(key, *schema.columns))

        def stored() -> Iterator[Batch]:
            for batch in (description.stored_batch(batch, self._notes) for batch in batches):
                if as_column:
                    keys = list(map(int, batch.keys or ()))
                    batch = replace(batch, columns={**batch.columns, key: keys})
                yield batch if not as_column else replace(batch, keys=None)

        statement = (
            f"COPY {table} ({quoted_list(written_names(copied))}) FROM STDIN (FORMAT binary)"
        )
        with self._table.connection.cursor().copy(statement) as copy:
            write_binary(Sink(copy, self._notes), copied, stored())

    def _extension(self) -> str:
        """The schema that pgvector is in."""
        query = "SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'vector'"
        if not self._run(query).fetchone():
            self._run("CREATE EXTENSION vector")
            self._notes.warn("the database lacked the extension vector, which is being added")
        return str(self._run(query).fetchone()[0])


class NewTable(_Copy):
    """It takes the old one's name at the end, so that readers of that are held up only briefly."""

    def write(self, batches: Iterable[Batch]) -> None:
        schema, table = self._schema, self._table
        for name in (table.name, *written_names(schema)):
            if not 0 < len(name.encode()) <= _LONGEST_NAME or "\0" in name:
                raise UsageError(
                    f"{self._notes.name}: a name in PostgreSQL has 1 to {_LONGEST_NAME} bytes "
                    f"and no NUL, unlike {show(name, 100)}; see --collection-name and --keep"
                )
        description = Description.of(schema, lambda kind: sql_type(kind) is not None, self._notes)
        draft = Table(table.connection, table.schema, self._draft)
        self._load(draft.sql, description, batches)
        comment = import_module("psycopg.sql").quote(description.text, table.connection)
        self._run(f"COMMENT ON TABLE {draft.sql} IS {comment}")
        self._new = table_named(table.connection, f"{table.schema}.{self._draft}")
        kept = {n: c for n, c in self._new.columns.items() if n not in description.encoded}
        warn_of_types(schema, {name: arrow_type(c) for name, c in kept.items()}, self._notes)

    def read_back(self, source: Source, options: ReadOptions) -> Reading:
        return read_table(self._new, source, options)

    def commit(self) -> None:
        table, key = self._table, self._schema.key_name
        if table.oid:
            # While we wait for the old table, so does everyone else who wants it.
            self._run("SET LOCAL lock_timeout = '30s'")
            self._run(f"DROP TABLE {table.sql}")
        self._run(f"ALTER TABLE {self._new.sql} RENAME TO {quoted(table.name)}")
        if key is not None:
            self._run(f"ALTER TABLE {table.sql} ADD PRIMARY KEY ({quoted(key)})")
        super().commit()


class NewRows(_Copy):
    """Binary COPY converts nothing, so the rows pass through a table of our own types."""

    def write(self, batches: Iterable[Batch]) -> None:
        table, names = self._table, written_names(self._schema)
        if table.columns[self._schema.vector_name or ""].type not in VECTOR_TYPES:
            raise self._notes.error("--append needs a column of pgvector's vector or halfvec")
        self._load(draft := f"pg_temp.{self._draft}", table.description, batches)
        self._run(
            f"INSERT INTO {table.sql} ({quoted_list(names)}) OVERRIDING SYSTEM VALUE "
            f"SELECT {', '.join(map(self._converted, names))} FROM {draft}; DROP TABLE {draft}"
        )

    def _converted(self, name: str) -> str:
        column, value = self._table.columns[name], quoted(name)
        kind = self._schema.column_types.get(name)
        if kind is not None and kind.num_fields and name not in self._table.description.encoded:
            items = f"ARRAY(SELECT jsonb_array_elements_text({value}))"
            value = f"(CASE WHEN {value} IS NOT NULL THEN {items} END)"
            value += "::real[]" * (column.type in VECTOR_TYPES)
        return f"{value}::{column.type_sql}"

    def read_back(self, source: Source, options: ReadOptions) -> Reading:
        return read_table(self._table, source, options, "WHERE xmin = pg_current_xact_id()::xid")
