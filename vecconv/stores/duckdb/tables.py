"""The tables of a DuckDB file. Its views are never run."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.stores.duckdb.memory import MemoryLimit
from vecconv.stores.support.arrow_pages import ArrowPages, read_pages
from vecconv.stores.support.description import StoredDescription
from vecconv.stores.support.sql import folded, quoted
from vecconv.streams.parallel import read_ahead

CATALOG = "vecconv_file"
_THIS_TABLE = f"database_name = '{CATALOG}' AND schema_name = ? AND table_name = ?"
# Arrow has no integers this wide, and DuckDB would give them as doubles or as its own bytes.
_READ_AS_TEXT = ("HUGEINT", "UHUGEINT", "BIGNUM", "VARINT", "BIT", "TIME WITH TIME ZONE")


@dataclass(frozen=True)
class DuckDbTable:
    """Its columns are looked up once, so ask for them only after it is made or replaced."""

    connection: Any
    schema: str
    name: str

    @property
    def sql(self) -> str:
        return f"{CATALOG}.{quoted(self.schema)}.{quoted(self.name)}"

    @cached_property
    def fields(self) -> Any:
        query = f"SELECT {self._selected(list(self._types))} FROM {self.sql} LIMIT 0"
        return self.connection.sql(query).to_arrow_table().schema

    def description(self) -> StoredDescription:
        ((comment,),) = self.facts("comment", "duckdb_tables()")
        # duckdb_constraints() would first bind those of every table.
        columns = self.connection.execute(f"DESCRIBE {self.sql}").fetchall()
        keys = [name for name, _, _, key, *_ in columns if key == "PRI"]
        as_json = [name for name, kind in self._types.items() if kind == "JSON"]
        return StoredDescription.parse(comment).with_catalog(
            keys[0] if len(keys) == 1 else None, as_json
        )

    def count(self) -> int:
        return int(self.connection.execute(f"SELECT count(*) FROM {self.sql}").fetchall()[0][0])

    def read(
        self, source: Source, options: ReadOptions, memory: MemoryLimit, after: int = 0
    ) -> Reading:
        def scan(names: list[str], rows: int, limit: str = "") -> Iterator[Any]:
            done = after
            while True:
                offset = f" OFFSET {done}" if done else ""
                query = f"SELECT {self._selected(names)} FROM {self.sql} {limit}{offset}"
                with memory.doubled_if_short():
                    for page in self.connection.sql(query).to_arrow_reader(rows):
                        done += len(page)
                        yield page
                    return

        def head(names: list[str], rows: int) -> Any:
            return next(iter(list(scan(names, rows, f"LIMIT {rows}"))), None)

        def pages(names: list[str], rows: int) -> Generator[Any, None, None]:
            if source.is_loading:  # so that its threads seldom wait
                self.connection.execute("SET streaming_buffer_size = '32MB'")
            # DuckDB decodes a page only when it is asked for.
            return read_ahead(scan(names, rows), options.workers)

        def among(key: str, listed: str, names: list[str], rows: int) -> Generator[Any, None, None]:
            cast = "::VARCHAR" * ("'" in listed)
            yield from scan(names, rows, f"WHERE {quoted(key)}{cast} IN {listed}")

        rows = self.count() - after if (counts := not source.wanted_keys) else 0
        table = ArrowPages(self.fields, pages, rows, self.description(), counts, head, among=among)
        reading = read_pages(table, source, options)
        is_uuid = self._types.get(reading.schema.key_name or "") == "UUID"  # which comes as text
        return replace(reading, schema=replace(reading.schema, uuid_keys=is_uuid))

    @cached_property
    def _types(self) -> dict[str, str]:
        # duckdb_columns() would first work out those of all its own views.
        rows = self.connection.sql(f"FROM {self.sql}")
        return dict(zip(rows.columns, map(str, rows.types), strict=True))

    def _selected(self, names: list[str]) -> str:
        return ", ".join(
            f"{quoted(n)}::VARCHAR AS {quoted(n)}" if self._types[n] in _READ_AS_TEXT else quoted(n)
            for n in names
        )

    def facts(self, wanted: str, listing: str) -> list[Any]:
        query = f"SELECT {wanted} FROM {listing} WHERE {_THIS_TABLE}"
        return list(self.connection.execute(query, [self.schema, self.name]).fetchall())


def tables_of(connection: Any) -> dict[str, DuckDbTable]:
    """By name, which outside the main schema is `schema.table`."""
    query = f"SELECT schema_name, table_name FROM duckdb_tables() WHERE database_name = '{CATALOG}'"
    found = sorted(connection.execute(query).fetchall())
    elsewhere = {f"{schema}.{name}" for schema, name in found if schema != "main"}
    tables = {}
    for schema, name in found:
        is_short = schema == "main" and name not in elsewhere
        tables[name if is_short else f"{schema}.{name}"] = DuckDbTable(connection, schema, name)
    return tables


def new_table(connection: Any, name: str) -> DuckDbTable:
    """A dot follows a schema's name if there is such a schema, or if SQL would read it so."""
    query = f"SELECT schema_name FROM duckdb_schemas() WHERE database_name = '{CATALOG}'"
    schemas = {folded(schema): schema for (schema,) in connection.execute(query).fetchall()}
    schema, _, rest = name.partition(".")
    if rest and (folded(schema) in schemas or (schema.isidentifier() and rest.isidentifier())):
        return DuckDbTable(connection, schemas.get(folded(schema), schema), rest)
    return DuckDbTable(connection, "main", name)
