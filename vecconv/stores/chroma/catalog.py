"""What Chroma's client cannot tell or do, by way of a folder's SQLite file."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from uuid import UUID, uuid4

from vecconv.core.notes import Notes
from vecconv.stores.chroma.store import CATALOG

JOURNALS = (f"{CATALOG}-wal", f"{CATALOG}-journal")
_SETTINGS = {
    "collections": "id = ?",
    "collection_metadata": "collection_id = ?",
    "segments": "collection = ?",
    "segment_metadata": "segment_id IN (SELECT id FROM segments WHERE collection = ?)",
}


@contextmanager
def _opened(folder: Path, mode: str) -> Iterator[sqlite3.Connection]:
    uri = f"{(folder / CATALOG).as_uri()}?mode={mode}"
    with closing(sqlite3.connect(uri, uri=True)) as catalog, catalog:
        yield catalog


def _rows(folder: Path, query: str, *values: object) -> list[Any]:
    with _opened(folder, "ro") as catalog:
        return catalog.execute(query, list(map(str, values))).fetchall()


def recover(folder: Path) -> None:
    """Settle the journal that a killed client has left."""
    with _opened(folder, "rw") as catalog:
        catalog.execute("SELECT count(*) FROM sqlite_master")


def file_versions(folder: Path) -> list[tuple[int, int, int]]:
    """Whatever changes a collection changes the catalog first."""
    files = filter(Path.exists, (folder / name for name in (CATALOG, *JOURNALS)))
    return [(its.st_ino, its.st_size, its.st_mtime_ns) for its in map(Path.stat, files)]


def check_unchanged(folder: Path, versions: list[tuple[int, int, int]], notes: Notes) -> None:
    if file_versions(folder) != versions:
        raise notes.error("another program changed it meanwhile; try again once it is done")


def migrations(folder: Path) -> list[Any]:
    """The steps that made its layout. A client applies those that are missing as it starts."""
    if not _rows(folder, "SELECT 1 FROM sqlite_master WHERE name = 'migrations'"):
        return []
    return _rows(folder, "SELECT dir, version FROM migrations ORDER BY 1, 2")


def indexes(folder: Path, collection: UUID | None = None) -> dict[str, bool]:
    """Their folders' names, each with whether one was saved. Later rows are in the catalog."""
    query = (
        "SELECT id, id IN (SELECT segment_id FROM max_seq_id WHERE seq_id > 0) FROM segments "
        "WHERE scope = 'VECTOR' AND ? IN ('', collection)"
    )
    return {str(UUID(name)): bool(saved) for name, saved in _rows(folder, query, collection or "")}


def legacy_space(folder: Path, collection: UUID) -> str | None:
    """The index's own, which stays when an application replaces the collection's metadata."""
    query = f"SELECT str_value FROM segment_metadata WHERE {_SETTINGS['segment_metadata']}"
    found = _rows(folder, f"{query} AND key = 'hnsw:space'", collection)
    return found[0][0] if found else None


def settings(folder: Path, collection: UUID) -> dict[str, list[Any]]:
    """All of a collection but its rows."""
    return {
        table: _rows(folder, f"SELECT * FROM {table} WHERE {condition}", collection)
        for table, condition in _SETTINGS.items()
    }


def restore_settings(folder: Path, saved: dict[str, list[Any]]) -> None:
    with _opened(folder, "rw") as catalog:
        for table, rows in saved.items():
            for row in rows:
                catalog.execute(f"INSERT INTO {table} VALUES ({','.join('?' * len(row))})", row)


def delete_stray_lists(folder: Path) -> None:
    """Chroma drops a collection without its list cells, which then turn up in later rows."""
    with _opened(folder, "rw") as catalog:
        catalog.execute(
            "DELETE FROM embedding_metadata_array WHERE id NOT IN (SELECT id FROM embeddings)"
        )


def rename_index(folder: Path, name: str) -> str:
    """Give it a new id, and so another folder. Applications never see these."""
    new = str(uuid4())
    with _opened(folder, "rw") as catalog:
        catalog.execute("UPDATE segments SET id = ? WHERE id = ?", [new, name])
        for table in ("segment_metadata", "max_seq_id"):
            catalog.execute(f"UPDATE {table} SET segment_id = ? WHERE segment_id = ?", [new, name])
    return new
