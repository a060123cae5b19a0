"""What hangs on an SQLite table: its rules, and the rest of the file that refers to it."""

import re
from collections import Counter
from typing import Any

from vecconv.core.errors import show
from vecconv.core.store import Attachments
from vecconv.stores.sqlite.catalog import SqliteTable
from vecconv.stores.support.sql import folded, quoted
from vecconv.stores.support.statements import declared_rules, mentions

_REFERRING = """
SELECT DISTINCT t.name FROM sqlite_master t, pragma_foreign_key_list(t.name) k
WHERE t.type = 'table' AND t.sql NOT LIKE 'CREATE VIRTUAL%' AND k."table" = ? COLLATE NOCASE"""


def attachments_of(connection: Any, table: SqliteTable) -> Attachments:
    names = list(table.options) if table.is_vec0 else declared_rules(table.statement)
    query = "SELECT type, name, tbl_name, sql FROM sqlite_master WHERE sql NOT NULL"
    for kind, name, owner, sql in connection.execute(query):
        is_on_it = kind != "table" and folded(owner) == folded(table.name)
        if is_on_it or (kind in ("view", "trigger") and mentions(sql, table.name)):
            names.append(f"the {kind} {show(name, 200)}")
        elif kind == "table" and mentions(_external_content(sql), table.name):
            names.append(f"the full-text index {show(name, 200)}")
    others = (name for name in _referring(connection, table) if name != table.name)
    names += [f"the foreign key of the table {show(name, 200)}" for name in others]
    is_ours = table.description.is_ours
    query = "SELECT name FROM pragma_table_xinfo(?) WHERE hidden IN (2, 3)"
    generated = tuple(name for (name,) in connection.execute(query, [table.name]))
    return Attachments(tuple(names), f"DROP TABLE {quoted(table.name)}", is_ours, generated)


def _external_content(statement: str) -> str:
    found = re.match(r"CREATE VIRTUAL .*\bcontent\s*=([^,]*)", statement, re.I | re.S)
    return found[1] if found else ""


def _referring(connection: Any, table: SqliteTable) -> list[str]:
    return [name for (name,) in connection.execute(_REFERRING, [table.name])]


def orphans(connection: Any, table: SqliteTable, of_others: bool) -> Counter[tuple[str, Any, str]]:
    """Rows whose foreign key leads nowhere, each as its table, its rowid and the parent table.

    They are this table's, and with `of_others` those that refer to it. Our connection enforces no
    foreign key, so that deleting the old rows cascades nowhere.
    """
    found: Counter[tuple[str, Any, str]] = Counter()
    if table.is_vec0:  # SQLite has no foreign keys from or to a virtual table
        return found
    query = 'SELECT "table", rowid, parent FROM pragma_foreign_key_check(?)'
    for name in {table.name, *(_referring(connection, table) if of_others else ())}:
        try:
            found.update(connection.execute(query, [name]))
        except Exception as error:
            if "foreign key mismatch" not in str(error):  # one that SQLite could never enforce
                raise
    return found
