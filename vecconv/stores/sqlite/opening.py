"""Connections to an SQLite file. One that reads leaves every byte and name as it was."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from vecconv.core.extras import import_extra
from vecconv.core.notes import Notes
from vecconv.core.temporary import temporary_folder

_PATIENCE_SECONDS = 10
_WAL_FORMAT = b"\2"  # at byte 19


class ReadOnlyFile:
    """SQLite's own read-only mode makes a write-ahead log and its index, and updates that index."""

    def __init__(self, path: Path, notes: Notes, stack: ExitStack) -> None:
        self._path, self._notes, self._as_opened = path, notes, None
        log, index, journal = (Path(f"{path}-{end}") for end in ("wal", "shm", "journal"))
        with path.open("rb") as file:
            has_log = file.read(20)[19:] == _WAL_FORMAT
        self.uri = f"{path.as_uri()}?mode=ro&readonly_shm=1"
        if has_log and not (log.exists() and index.exists()):
            # Nobody has it open, so there is nothing to take a lock in.
            self._as_opened = self._versions()
            self.uri = self._copied(log, stack) if log.exists() else f"{path.as_uri()}?immutable=1"
        elif journal.exists() and self._needs_rollback():
            self._as_opened = self._versions()
            self.uri = self._copied(journal, stack)

    def check_unchanged(self) -> None:
        if self._as_opened not in (None, self._versions()):
            problem = "the file changed while it was being read; try again once it is finished"
            raise self._notes.error(problem)

    def _versions(self) -> tuple[int, int, int]:
        status = self._path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns

    def _needs_rollback(self) -> bool:
        """Whether a writer died in a transaction, which a reader would have to undo."""
        try:
            with closing(sqlite3.connect(self.uri, _PATIENCE_SECONDS, uri=True)) as connection:
                connection.execute("PRAGMA schema_version")
        except sqlite3.OperationalError as error:
            return error.sqlite_errorname == "SQLITE_READONLY_ROLLBACK"
        return False

    def _copied(self, beside: Path, stack: ExitStack) -> str:
        folder = stack.enter_context(temporary_folder())
        for file in (self._path, beside):
            shutil.copyfile(file, folder / file.name)
        return (folder / self._path.name).as_uri()


@contextmanager
def plain_connection(uri: str) -> Iterator[Any]:
    settings: dict[str, Any] = {"uri": True, "isolation_level": None, "check_same_thread": False}
    with closing(sqlite3.connect(uri, _PATIENCE_SECONDS, **settings)) as connection:
        connection.execute("PRAGMA trusted_schema = OFF")
        yield connection


@contextmanager
def vec_connection(uri: str) -> Iterator[Any]:
    """By apsw, as many builds of Python's own sqlite3 cannot load an extension."""
    apsw, vec = (import_extra(m, "sqlite", "A vec0 table") for m in ("apsw", "sqlite_vec"))
    flags = apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_CREATE | apsw.SQLITE_OPEN_URI
    connection = apsw.Connection(uri, flags)
    try:
        connection.set_busy_timeout(1000 * _PATIENCE_SECONDS)
        connection.enable_load_extension(True)
        connection.load_extension(vec.loadable_path())
        connection.enable_load_extension(False)
        connection.execute("PRAGMA trusted_schema = OFF")
        yield connection
    finally:
        connection.close(True)
