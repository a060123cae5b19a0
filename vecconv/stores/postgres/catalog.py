"""What PostgreSQL says of its tables."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from vecconv.formats.support.choosing import is_like_vectors
from vecconv.stores.support.description import Description
from vecconv.stores.support.sql import quoted

VECTOR_TYPES = {"vector": "f4", "halfvec": "f2"}
_KEY_TYPES = ("text", "varchar", "bpchar", "citext", "uuid", "int2", "int4", "int8")
_METRICS = {"cosine": "cosine", "ip": "dot", "l2": "l2"}
_USERS_TABLES = """
    pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'"""


class Column(NamedTuple):
    type: str
    """As the catalog names it: `int4`, or `_int4` for an array."""
    modifier: int
    """Such as a vector's width; -1 for none."""
    type_sql: str
    """Without the modifier, as a cast to `varchar(5)` would cut text short in silence."""


@dataclass(frozen=True)
class Table:
    connection: Any
    schema: str
    name: str
    oid: int | None = None
    """None if there is no such table."""

    @property
    def sql(self) -> str:
        return f"{quoted(self.schema)}.{quoted(self.name)}"

    @cached_property
    def columns(self) -> dict[str, Column]:
        rows = self._facts("""
            SELECT attname, typname, atttypmod, format_type(atttypid, -1)
            FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
            WHERE attrelid = %s AND attnum > 0 AND NOT attisdropped ORDER BY attnum""")
        return {name: Column(*facts) for name, *facts in rows}

    @cached_property
    def description(self) -> Description:
        ((comment,),) = self._facts("SELECT obj_description(%s, 'pg_class')")
        keys = self._facts("""
            SELECT attname FROM pg_index JOIN pg_attribute ON attrelid = indrelid
            WHERE indrelid = %s AND indisprimary AND indnkeyatts = 1 AND attnum = indkey[0]""")
        key = next((name for (name,) in keys if self.columns[name].type in _KEY_TYPES), None)
        as_json = [name for name, c in self.columns.items() if c.type in ("json", "jsonb")]
        return Description.parse(comment).with_catalog(key, as_json)

    def indexed_metric(self, column: str | None) -> str | None:
        """By the name of an index's operator class, such as `vector_cosine_ops`."""
        classes = self._facts("""
            SELECT attname, split_part(opcname, '_', 2) FROM pg_index
            JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[0]
            JOIN pg_opclass o ON o.oid = indclass[0] WHERE indrelid = %s ORDER BY indexrelid""")
        return next((_METRICS[m] for name, m in classes if name == column and m in _METRICS), None)

    def estimated_rows(self) -> int:
        return int(self._facts("SELECT reltuples FROM pg_class WHERE oid = %s")[0][0])

    def _facts(self, query: str) -> list[Any]:
        return list(self.connection.execute(query.replace("%s", "%s::oid"), [self.oid]))


def collections_of(connection: Any) -> list[str]:
    """Outside the search path, a table goes by `schema.table`."""
    rows = connection.execute(f"""
        SELECT CASE WHEN pg_table_is_visible(c.oid) THEN relname::text
            ELSE nspname || '.' || relname END, attname, typname
        FROM {_USERS_TABLES}
        JOIN pg_attribute ON attrelid = c.oid AND NOT attisdropped
        JOIN pg_type t ON t.oid = atttypid
        WHERE relkind IN ('r', 'p', 'm', 'v', 'f') AND NOT relispartition
        AND typname IN ('vector', 'halfvec', '_float4', '_float8')""")
    return sorted(
        {n for n, column, kind in rows if kind in VECTOR_TYPES or is_like_vectors(column)}
    )


def table_named(connection: Any, name: str) -> Table:
    """The table of that name, or else where it would be made."""
    query = f"""
        SELECT nspname, relname, c.oid FROM {_USERS_TABLES}
        WHERE (relname::text = %(name)s::text AND pg_table_is_visible(c.oid))
        OR nspname || '.' || relname = %(name)s::text ORDER BY length(relname) DESC"""
    if found := connection.execute(query, {"name": name}).fetchone():
        return Table(connection, *found)
    schema, _, rest = name.partition(".")
    query = "SELECT current_schema(), EXISTS (SELECT FROM pg_namespace WHERE nspname::text = %s)"
    current, is_schema = connection.execute(query, [schema]).fetchone()
    if rest and is_schema:
        return Table(connection, schema, rest)
    return Table(connection, current or "public", name)
