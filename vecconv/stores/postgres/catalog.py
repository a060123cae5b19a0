"""What PostgreSQL says of its tables."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from vecconv.core.description import VectorColumn
from vecconv.roles.choose import holding_vectors
from vecconv.roles.fields import Field, Kind
from vecconv.stores.support.description import StoredDescription
from vecconv.stores.support.sql import quoted

VECTOR_TYPES = {"vector": "f4", "halfvec": "f2"}
FLOAT_ARRAYS = ("_float4", "_float8")
_KEY_TYPES = ("text", "varchar", "bpchar", "citext", "uuid", "int2", "int4", "int8")
_METRICS = {"cosine": "cosine", "ip": "dot", "l2": "l2", "l1": "l1"}
_BIT_METRICS = {"hamming": "hamming", "jaccard": "jaccard"}
_MOST_FLAGS = 32  # in a bit column
_USERS_TABLES = """
    pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'"""

# `tree` is the table with its partitions or children, and `lineage` is it with its parents.
_RELATIVES = """
    WITH RECURSIVE tree(oid) AS (
        SELECT %(oid)s::oid UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = oid),
    lineage(oid) AS (
        SELECT %(oid)s::oid UNION SELECT inhparent FROM pg_inherits JOIN lineage ON inhrelid = oid)
    """


class PostgresColumn(NamedTuple):
    type: str
    """As the catalog names it: `int4`, or `_int4` for an array."""
    modifier: int
    """Such as a vector's width; -1 for none."""
    type_sql: str
    """Without the modifier, as a cast to `varchar(5)` would cut text short in silence."""
    declared_sql: str
    """With the modifier."""
    is_generated: bool


@dataclass(frozen=True)
class PostgresTable:
    connection: Any
    schema: str
    name: str
    oid: int | None = None
    """None if there is no such table."""
    without: tuple[str, ...] = ()
    """Columns that are not to be seen."""

    @property
    def sql(self) -> str:
        return f"{quoted(self.schema)}.{quoted(self.name)}"

    @cached_property
    def columns(self) -> dict[str, PostgresColumn]:
        rows = self.facts("""
            SELECT attname, typname, atttypmod, format_type(atttypid, -1),
                format_type(atttypid, atttypmod), attgenerated <> ''
            FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
            WHERE attrelid = %s AND attnum > 0 AND NOT attisdropped ORDER BY attnum""")
        return {name: PostgresColumn(*facts) for name, *facts in rows if name not in self.without}

    @cached_property
    def kind(self) -> str:
        """Such as "table", "view" or "foreign table"."""
        return str(
            self.facts("SELECT (pg_identify_object('pg_class'::regclass, %s, 0)).type")[0][0]
        )

    @cached_property
    def own_description(self) -> StoredDescription | None:
        """What we wrote in its comment, if that is ours."""
        ((comment,),) = self.facts("SELECT obj_description(%s, 'pg_class')")
        return None if (found := StoredDescription.parse(comment)) == StoredDescription() else found

    @cached_property
    def description(self) -> StoredDescription:
        keys = self.facts("""
            SELECT attname FROM pg_index JOIN pg_attribute ON attrelid = indrelid
            WHERE indrelid = %s AND indisprimary AND indnkeyatts = 1 AND attnum = indkey[0]""")
        typed = {name for name, column in self.columns.items() if column.type in _KEY_TYPES}
        key = next((name for (name,) in keys if name in typed), None)
        as_json = [name for name, c in self.columns.items() if c.type in ("json", "jsonb")]
        return (self.own_description or StoredDescription()).with_catalog(key, as_json)

    @cached_property
    def vectors(self) -> dict[str, VectorColumn]:
        """A sparsevec without a width has one in each cell, which only its text keeps."""
        return {
            name: VectorColumn(
                "dense" if column.type in VECTOR_TYPES else "sparse",
                dim=column.modifier if column.modifier > 0 else None,
            )
            for name, column in self.columns.items()
            if column.type in VECTOR_TYPES or (column.type == "sparsevec" and column.modifier > 0)
        }

    @cached_property
    def hides_rows(self) -> bool:
        """Whether row security applies to this role, be it through a view."""
        try:
            with self.connection.transaction(force_rollback=True):
                self.connection.execute("SET LOCAL row_security = off")
                self.connection.execute(f"SELECT FROM {self.sql} LIMIT 0")
        except self.connection.Error as error:
            if error.diag.source_function != "check_enable_rls":  # messages are translated
                raise
            return True
        return False

    def indexed_metric(self, column: str | None) -> str | None:
        """By the operator class of an index on the column or on an expression of it."""
        classes = self.facts("""
            SELECT attname, split_part(opcname, '_', 2) FROM pg_index
            JOIN tree ON tree.oid = indrelid JOIN pg_opclass o ON o.oid = indclass[0]
            JOIN pg_depend ON (classid, objid, refobjid)
                = ('pg_class'::regclass, indexrelid, indrelid)
            JOIN pg_attribute ON (attrelid, attnum) = (indrelid, refobjsubid)
            WHERE indkey[0] IN (0, attnum) ORDER BY indkey[0] = 0, indexrelid""")
        # An index on the quantised bits of floats only picks candidates.
        is_bits = column in self.columns and self.columns[column].type == "bit"
        known = _BIT_METRICS if is_bits else _METRICS
        metrics = [known[word] for name, word in classes if name == column and word in known]
        described = self.description.metric
        return described if described in metrics else next(iter(metrics), None)

    def estimated_rows(self) -> int:
        return int(self.facts("SELECT reltuples FROM pg_class WHERE oid = %s")[0][0])

    def facts(self, query: str) -> list[Any]:
        """The rows of a query in which `%s` is the table's oid. It may use `_RELATIVES`."""
        query = _RELATIVES + query.replace("%s", "%(oid)s::oid")
        return list(self.connection.execute(query, {"oid": self.oid}))

    def first_value(self, query: str) -> Any:
        """None if the query gives no row."""
        row = self.connection.execute(query).fetchone()
        return row[0] if row else None


def collections_of(connection: Any) -> list[str]:
    """Outside the search path, a table goes by `schema.table`."""
    rows = connection.execute(f"""
        SELECT CASE WHEN pg_table_is_visible(c.oid) THEN relname::text
            ELSE nspname || '.' || relname END, attname, typname, atttypmod
        FROM {_USERS_TABLES}
        JOIN pg_attribute ON attrelid = c.oid AND NOT attisdropped
        JOIN pg_type t ON t.oid = atttypid
        WHERE relkind IN ('r', 'p', 'm', 'v', 'f') AND NOT relispartition
        AND typname IN ('vector', 'halfvec', 'bit', '_float4', '_float8')""")
    tables = defaultdict(list)
    for name, column, kind, width in rows:
        tables[name].append(field_by_type(column, kind, width))
    return sorted(holding_vectors(tables))


def field_by_type(name: str, kind: str, width: int) -> Field:
    """Of a column of vectors, bits or floats. No row is read, as a view may cost anything."""
    is_vector = kind in VECTOR_TYPES or (kind == "bit" and width > _MOST_FLAGS)
    held = Kind.FLOATS if kind in (*VECTOR_TYPES, *FLOAT_ARRAYS) else Kind.INTEGERS
    return Field((name,), held, lambda count: (), "vector" if is_vector else None)


def table_named(connection: Any, name: str) -> PostgresTable:
    """The table of that name, or else where it would be made."""
    query = f"""
        SELECT nspname, relname, c.oid FROM {_USERS_TABLES}
        WHERE (relname::text = %(name)s::text AND pg_table_is_visible(c.oid))
        OR nspname || '.' || relname = %(name)s::text ORDER BY length(relname) DESC"""
    if found := connection.execute(query, {"name": name}).fetchone():
        return PostgresTable(connection, *found)
    schema, _, rest = name.partition(".")
    query = "SELECT current_schema(), EXISTS (SELECT FROM pg_namespace WHERE nspname::text = %s)"
    current, is_schema = connection.execute(query, [schema]).fetchone()
    if rest and is_schema:
        return PostgresTable(connection, schema, rest)
    return PostgresTable(connection, current or "public", name)
