"""What Milvus holds, and how its folders and files are told."""

from contextlib import closing, suppress
from pathlib import Path

from vecconv.core.errors import UsageError
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.store import Database
from vecconv.stores.support.documents.store import DocumentStore


class Milvus(DocumentStore):
    name = "milvus"
    description = "Milvus: a folder of Milvus Lite, or a server at milvus://HOST:PORT"
    schemes = ("milvus",)
    vector_kinds = ("dense", "sparse")
    sparse_limits = (2**32 - 2, 2**32 - 2)
    merges = True
    max_dim = 32768
    metric_for_unit_rows = "cosine"
    options = frozenset({"key", "vector", "key_name", "vector_name"})

    def recognises(self, path: Path, head: bytes) -> bool:
        if not head.startswith(b"SQLite format 3\0"):
            has_lock = (path / "LOCK").exists() or any(path.glob("collections/*/schema.json"))
            return has_lock and (path / "collections").is_dir()
        import sqlite3

        uri = f"{path.absolute().as_uri()}?immutable=1"
        with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as file:
            file.execute("SELECT meta_type, blob_field FROM collection_meta LIMIT 0")
            return True
        return False

    def connect(self, location: Location, notes: Notes, writes: bool) -> Database:
        from vecconv.stores.milvus.folder import MilvusFolder
        from vecconv.stores.milvus.lite2 import Lite2File
        from vecconv.stores.milvus.server import MilvusServer

        if location.is_remote:
            return MilvusServer(location, notes)
        if not (path := location.resolved().path).is_file():
            self.check_folder(path, notes, writes)
            if writes and path.suffix != ".db":
                notes.remark("pymilvus opens a folder only if its name ends in .db")
            return MilvusFolder(path, notes)
        if writes:
            raise UsageError(
                f"{notes.name} is a file, and only the folders of Milvus Lite 3 are written; to "
                "copy a collection of Milvus Lite 2 to one: vecconv convert OLD NEW.db --to milvus"
            )
        return Lite2File(path, notes)
