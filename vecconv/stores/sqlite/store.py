"""What a vec0 table holds, and how SQLite's files are told."""

import re
from pathlib import Path
from typing import Any

from vecconv.core.format import KeyRule
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.store import Database, Store


class Sqlite(Store):
    name = "sqlite"
    description = "SQLite: sqlite-vec's vec0 tables; plain ones of BLOBs or JSON lists are read too"
    suffixes = (".sqlite", ".sqlite3", ".db")
    side_files = ("-journal", "-wal", "-shm")
    key_rule = KeyRule(re.compile(r"\0"), "a NUL")
    max_dim = 8192
    odd_in_names = r"(?i)\0|^(?=sqlite_)"
    metrics = ("cosine", "l2", "l1")
    metric_for_unit_rows = "cosine"
    needs_column_types = True
    merges = True
    holds_json = True
    holds_bits = True

    def stored_cell(self, value: Any) -> Any:
        """SQLite has neither NaN nor booleans."""
        if isinstance(value, float) and value != value:
            return None
        return int(value) if isinstance(value, bool) else value

    def names_taken_by(self, name: str) -> list[str]:
        """It ignores ASCII's case, and vec0 keeps its data in further tables."""
        endings = ("", "_chunks", "_info", "_rowids", "_auxiliary")
        return [name.encode().lower().decode() + ending for ending in endings]

    def recognises(self, path: Path, head: bytes) -> bool:
        return head.startswith(b"SQLite format 3\0")

    def connect(self, location: Location, notes: Notes, writes: bool) -> Database:
        from vecconv.stores.sqlite.database import SqliteFile

        return SqliteFile(location.resolved().path, notes, writes)
