"""The foreign keys by which other tables refer to the rows of a PostgreSQL table."""

from typing import NamedTuple

from vecconv.stores.postgres.catalog import PostgresTable
from vecconv.stores.support.sql import quoted

# A foreign key has a copy for each partition, on either side.
_FOREIGN_KEYS = """
    SELECT conname, nspname, relname, conrelid, confrelid::regclass::text,
        conrelid IN (TABLE tree), array_agg(a.attname::text), array_agg(f.attname::text)
    FROM pg_constraint k CROSS JOIN unnest(conkey, confkey) AS pair(own, referred)
    JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace n ON n.oid = relnamespace
    JOIN pg_attribute a ON (a.attrelid, a.attnum) = (conrelid, own)
    JOIN pg_attribute f ON (f.attrelid, f.attnum) = (confrelid, referred)
    WHERE contype = 'f' AND confrelid IN (TABLE tree) AND NOT EXISTS (
        SELECT FROM pg_constraint p WHERE p.oid = k.conparentid AND p.confrelid IN (TABLE tree))
    GROUP BY 1, 2, 3, 4, 5, 6 ORDER BY 6, 1"""


class Reference(NamedTuple):
    name: str
    origin: PostgresTable
    columns: list[str]
    """Those that are referred to."""
    rows_sql: str
    """A FROM clause for the rows that are referred to, under the name `stored`."""
    own_columns: list[str]


def references_to(table: PostgresTable, with_own: bool = False) -> list[Reference]:
    """Those that may be in use. The table's own matter beside another's, or if rows stay."""
    found: list[Reference] = []
    for name, schema, relation, oid, target, is_own, own, referred in table.facts(_FOREIGN_KEYS):
        origin = PostgresTable(table.connection, schema, relation, oid)
        pairs = zip(map(quoted, own), map(quoted, referred), strict=True)
        condition = " AND ".join(f"origin.{a} = stored.{b}" for a, b in pairs)
        rows = f"{target} stored JOIN {origin.sql} origin ON {condition}"
        if (with_own or found or not is_own) and (
            origin.hides_rows or table.first_value(f"SELECT true FROM {rows} LIMIT 1")
        ):
            found.append(Reference(name, origin, referred, rows, own))
    return found
