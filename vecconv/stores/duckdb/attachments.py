"""What hangs on a DuckDB table: its rules, and the rest of the file that refers to it."""

from dataclasses import replace

from vecconv.core.errors import show
from vecconv.core.store import Attachments
from vecconv.stores.duckdb.tables import CATALOG, DuckDbTable
from vecconv.stores.support.sql import quoted
from vecconv.stores.support.statements import declared_rules, mentions

_IN_FILE = f"WHERE database_name = '{CATALOG}'"
_DEFINITIONS = f"""
SELECT 'view', view_name, sql FROM duckdb_views() {_IN_FILE} UNION ALL
SELECT 'trigger', trigger_name, sql FROM duckdb_triggers() {_IN_FILE} UNION ALL
SELECT 'macro', function_name, macro_definition FROM duckdb_functions() {_IN_FILE} ORDER BY ALL"""
_REFERRING = f"""
SELECT DISTINCT table_name FROM duckdb_constraints() {_IN_FILE} AND schema_name = $1
AND lower(referenced_table) = lower($2) AND table_name != $2 ORDER BY ALL"""


def attachments_of(table: DuckDbTable) -> Attachments:
    ((statement, comment),) = table.facts("sql, comment", "duckdb_tables()")
    is_ours = table.description().is_ours
    names = declared_rules(statement) + ["its comment"] * bool(comment and not is_ours)
    columns = table.facts("column_name, column_default, comment", "duckdb_columns()")
    generated = tuple(name for name, rule, _ in columns if rule and _is_generated(table, name))
    if any(text for _, _, text in columns):
        names.append("its columns' comments")
    names += [f"the index {show(n, 200)}" for (n,) in table.facts("index_name", "duckdb_indexes()")]
    for kind, name, definition in table.connection.execute(_DEFINITIONS).fetchall():
        if mentions(definition or "", table.name):
            names.append(f"the {kind} {show(name, 200)}")
    # DuckDB can drop no foreign key but with its table.
    *others, _ = doomed = list(dict.fromkeys(_with_referring(table)))
    names += [f"the table {show(other.name, 200)} that refers to it" for other in others]
    drops = (f"DROP TABLE {quoted(each.schema)}.{quoted(each.name)}" for each in doomed)
    return Attachments(tuple(names), "; ".join(drops), is_ours, generated)


def _is_generated(table: DuckDbTable, column: str) -> bool:
    """The catalog gives its expression as a default, so DuckDB is asked to plan an insert."""
    try:
        table.connection.execute(
            f"EXPLAIN INSERT INTO {table.sql} ({quoted(column)}) VALUES (NULL)"
        )
    except Exception as error:
        return "generated column" in str(error)
    return False


def _with_referring(table: DuckDbTable) -> list[DuckDbTable]:
    """In an order in which they can be dropped."""
    names = table.connection.execute(_REFERRING, [table.schema, table.name]).fetchall()
    return [*(t for (name,) in names for t in _with_referring(replace(table, name=name))), table]
