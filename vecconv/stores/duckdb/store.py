"""What DuckDB holds, and how its files are told."""

from pathlib import Path

from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.store import Database, Store


class DuckDb(Store):
    name = "duckdb"
    description = "DuckDB: a table with a FLOAT[D] column"
    suffixes = (".duckdb", ".ddb")
    side_files = (".wal",)
    dtypes = ("float32", "float64")
    max_dim = 100_000
    odd_in_names = r"\0"
    metrics = ("cosine", "dot", "l2", "l1", "hamming", "jaccard")  # it only records them
    needs_column_types = True
    merges = True
    holds_bits = True
    restores_mixed = True

    def names_taken_by(self, name: str) -> list[str]:
        """It ignores only ASCII's case. The usual schema may be named or not."""
        return [name.encode().lower().decode().removeprefix("main.")]

    def recognises(self, path: Path, head: bytes) -> bool:
        return head[8:12] == b"DUCK" and head[14:20] == bytes(6)  # then a version of 64 bits

    def connect(self, location: Location, notes: Notes, writes: bool) -> Database:
        from vecconv.stores.duckdb.database import DuckDbFile

        return DuckDbFile(location.path.absolute(), notes, writes)
