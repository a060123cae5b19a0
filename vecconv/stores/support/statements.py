"""What the statements in an SQLite or DuckDB catalog say about a table."""

import re

from vecconv.core.errors import show

QUOTED = r""""(?:[^"]|"")*"|'(?:[^']|'')*'|`(?:[^`]|``)*`"""
COMMENT = r"--[^\n]*|/\*.*?\*/"
_CLAUSES = {
    r"PRIMARY\s+KEY\s*\([^)]*,": "its primary key of several columns",
    r"UNIQUE\b": "its UNIQUE constraints",
    r"CHECK\s*\(": "its CHECK constraints",
    r"NOT\s+NULL\b": "its NOT NULL constraints",
    r"REFERENCES\b": "its foreign keys",
    r"DEFAULT\b": "its columns' defaults",
    r"AS\s*\(": "its generated columns",
    r"COLLATE\b": "its collations",
    r"AUTOINCREMENT\b": "its AUTOINCREMENT",
    r"WITHOUT\s+ROWID\b": "its option WITHOUT ROWID",
    r"STRICT\b[^)]*$": "its option STRICT",
}


def declared_rules(create_table: str) -> list[str]:
    """All that it states beyond columns, their types and a primary key of one."""
    words = re.sub(f"{QUOTED}|{COMMENT}", " ", create_table, flags=re.S)
    return [name for clause, name in _CLAUSES.items() if re.search(rf"\b{clause}", words, re.I)]


def mentions(statement: str, table: str) -> bool:
    """Neither database tracks what a view uses. A column of that name counts too, which is safe."""
    spellings = "|".join(re.escape(table.replace(mark, 2 * mark)) for mark in "\"'`")
    return re.search(rf"(?<!\w)(?:{spellings})(?!\w)", statement, re.I) is not None


def cascade_refusal(table: str, trigger: str) -> str:
    return (
        f"deleting the rows of {show(table, 200)} would delete another table's too, by the "
        f"trigger {show(trigger, 200)}. Write to another --collection-name, or drop that trigger"
    )


def lost_rows_refusal(table: str, found: int, wanted: int) -> str:
    return (
        f"the triggers of {show(table, 200)} would leave it with {found:,} rows, not {wanted:,}, "
        "so nothing was written; write to another --collection-name"
    )
