"""The vectors that a job has computed, kept until it succeeds so that none is paid for twice."""

import hashlib
import os
import platform
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from vecconv.core.errors import VecconvError

_KEPT_SECONDS = 7 * 24 * 3600
Entry = tuple[bytes, bytes, bool]
"""A digest of model, prompt and text; the vector; whether the text was too long."""


def digest(*parts: str) -> bytes:
    return hashlib.sha256(repr(parts).encode()).digest()


class VectorCache:
    """The workers on one machine share it. A table's own vectors go in `stored`, for this run."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        database.executescript(
            "PRAGMA synchronous = NORMAL;"
            "CREATE TABLE IF NOT EXISTS computed (digest BLOB PRIMARY KEY, vector, is_cut);"
            "CREATE TEMP TABLE stored (digest BLOB PRIMARY KEY, vector, is_cut)"
        )

    def add(self, entries: Iterable[Entry], table: str = "computed") -> None:
        with self._database:
            self._database.executemany(f"INSERT OR IGNORE INTO {table} VALUES (?, ?, ?)", entries)

    def find(self, key: bytes, table: str = "computed") -> Entry | None:
        rows = self._database.execute(f"SELECT * FROM {table} WHERE digest = ?", [key]).fetchall()
        return rows[0] if rows else None


@contextmanager
def open_cache(job: str) -> Iterator[VectorCache]:
    path = _path_of(job)
    try:
        database = _connect(path)
    except (OSError, sqlite3.Error) as error:
        raise _unusable(path, error) from None
    with closing(database):
        try:
            yield VectorCache(database)
        except sqlite3.Error as error:
            raise _unusable(path, error) from None


def remove_cache(job: str) -> None:
    if (path := _path_of(job)).exists():
        with suppress(OSError, sqlite3.Error):
            with closing(sqlite3.connect(path, 0)) as database:
                database.execute("PRAGMA journal_mode = DELETE")  # fails if another run has it
            path.unlink()


def _connect(path: Path) -> sqlite3.Connection:
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    path.touch(0o600)
    for other in path.parent.glob("*.sqlite"):
        with suppress(OSError):
            files = list(path.parent.glob(f"{other.name}*"))
            if all(file.stat().st_mtime < time.time() - _KEPT_SECONDS for file in files):
                for file in files:
                    file.unlink()
    database = sqlite3.connect(path, 600, check_same_thread=False)
    with suppress(sqlite3.OperationalError):  # another worker is doing the same
        database.execute("PRAGMA journal_mode = WAL")
    return database


def _home() -> str:
    return os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or "~/.cache"


def _path_of(job: str) -> Path:
    # Machines may share a home folder, but cannot share SQLite's locks.
    name = digest(job, platform.node()).hex()[:32]
    return Path(os.path.expanduser(_home()), "vecconv", "embed", f"{name}.sqlite")


def _unusable(path: Path, error: Exception) -> VecconvError:
    return VecconvError(
        f"cannot keep the computed vectors in {path}: {error}; free some space, delete that file "
        "if it is damaged, or name another folder in XDG_CACHE_HOME"
    )
