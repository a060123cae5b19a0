"""What Lance holds, and how its folders are told."""

from pathlib import Path

from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.store import Database, Store
from vecconv.formats.registry import format_written_as

SUFFIX = ".lance"


class Lance(Store):
    name = "lance"
    description = "Lance: a table NAME.lance, or LanceDB's folder of them"
    suffixes = (SUFFIX,)
    longest_name, odd_in_names = 200, r"[^\w.-]|^\."
    dtypes = ("float32", "float64", "float16")
    metrics = ("cosine", "dot", "l2", "l1", "hamming", "jaccard")  # it only records them
    needs_column_types = True
    merges = True
    holds_bits = True
    restores_mixed = True

    def recognises(self, path: Path, head: bytes) -> bool:
        if head or is_table(path):
            return not head
        # A table that lies among shards does not make their folder a database.
        files = (file.name for file in path.glob("*") if file.is_file())
        return bool(tables_in(path)) and not any(map(format_written_as, files))

    def connect(self, location: Location, notes: Notes, writes: bool) -> Database:
        from vecconv.stores.lance.database import LanceFolder

        return LanceFolder(location.path.absolute(), notes)


def is_table(path: Path) -> bool:
    return next(path.glob("_versions/*.manifest"), None) is not None


def tables_in(folder: Path) -> dict[str, Path]:
    return {path.stem: path for path in sorted(folder.glob(f"*{SUFFIX}")) if is_table(path)}
