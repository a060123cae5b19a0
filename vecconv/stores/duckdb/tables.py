"""The tables of a DuckDB file. Its views are never run."""

from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.stores.support.arrow_pages import ArrowPages, can_be_keys, may_be_vectors, read_pages
from vecconv.stores.support.description import Description
from vecconv.stores.support.sql import quoted

CATALOG = "vecconv_file"
_MEMORY_BYTES = 256 << 20
_THIS_TABLE = f"database_name = '{CATALOG}' AND schema_name = ? AND table_name = ?"
# Arrow has no integers this wide, and DuckDB would give them as doubles or as its own bytes.
_READ_AS_TEXT = ("HUGEINT", "UHUGEINT", "BIGNUM", "VARINT", "BIT", "TIME WITH TIME ZONE")


@dataclass(frozen=True)
class Table:
    connection: Any
    schema: str
    name: str

    @property
    def sql(self) -> str:
        return f"{CATALOG}.{quoted(self.schema)}.{quoted(self.name)}"

    def fields(self) -> Any:
        query = f"SELECT {self._selected(list(self._types()))} FROM {self.sql} LIMIT 0"
        return self.connection.sql(query).to_arrow_table().schema

    def has_vectors(self) -> bool:
        return any(may_be_vectors(field.name, field.type) for field in self.fields())

    def description(self) -> Description:
        ((comment,),) = self._facts("comment", "duckdb_tables()")
        constraints = self._facts(
            "constraint_type, constraint_column_names", "duckdb_constraints()"
        )
        keys = [names[0] for kind, names in constraints if kind == "PRIMARY KEY" and not names[1:]]
        key = keys[0] if keys and can_be_keys(self.fields().field(keys[0]).type) else None
        as_json = [name for name, kind in self._types().items() if kind == "JSON"]
        return Description.parse(comment).with_catalog(key, as_json)

    def count(self) -> int:
        return int(self.connection.execute(f"SELECT count(*) FROM {self.sql}").fetchone()[0])

    def read(self, source: Source, options: ReadOptions, after: int = 0) -> Reading:
        def pages(names: list[str], rows: int) -> Generator[Any, None, None]:
            query = f"SELECT {self._selected(names)} FROM {self.sql}" + f" OFFSET {after}" * bool(
                after
            )
            reader = self.connection.sql(query).to_arrow_reader(rows)
            with ThreadPoolExecutor(1) as pool:  # DuckDB decodes a page only when it is asked for
                page = next(reader, None)
                while page is not None:
                    following = pool.submit(next, reader, None)
                    yield page
                    page = following.result()

        table = ArrowPages(self.fields(), pages, self.count() - after, self.description())
        return read_pages(table, source, options)

    def _types(self) -> dict[str, str]:
        columns = sorted(self._facts("column_index, column_name, data_type", "duckdb_columns()"))
        return {name: kind for _, name, kind in columns}

    def _selected(self, names: list[str]) -> str:
        types = self._types()
        return ", ".join(
            f"{quoted(n)}::VARCHAR AS {quoted(n)}" if types[n] in _READ_AS_TEXT else quoted(n)
            for n in names
        )

    def _facts(self, wanted: str, listing: str) -> list[Any]:
        query = f"SELECT {wanted} FROM {listing} WHERE {_THIS_TABLE}"
        return list(self.connection.execute(query, [self.schema, self.name]).fetchall())


def limit_memory(connection: Any, more_bytes: int) -> None:
    """DuckDB would keep every block that it has seen, up to most of the machine's memory."""
    connection.execute(f"SET memory_limit = '{_MEMORY_BYTES + more_bytes} bytes'")


def tables_of(connection: Any) -> dict[str, Table]:
    """By name, which outside the main schema is `schema.table`."""
    query = f"SELECT schema_name, table_name FROM duckdb_tables() WHERE database_name = '{CATALOG}'"
    return {
        name if schema == "main" else f"{schema}.{name}": Table(connection, schema, name)
        for schema, name in sorted(connection.execute(query).fetchall())
    }
