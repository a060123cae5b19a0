"""A Chroma folder. Its client writes to one even to read it, so reading goes by way of a copy."""

import shutil
import sqlite3
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from uuid import UUID

from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.stores.chroma.client import folder_client
from vecconv.stores.chroma.database import ChromaDatabase
from vecconv.stores.chroma.store import CATALOG

_CATALOG_FILES = (CATALOG, f"{CATALOG}-wal", f"{CATALOG}-journal")


def _index_folders(folder: Path, collection_id: UUID) -> list[str]:
    query = "SELECT id FROM segments WHERE collection = ? AND scope = 'VECTOR'"
    with closing(sqlite3.connect(f"{(folder / CATALOG).as_uri()}?mode=ro", uri=True)) as catalog:
        return [str(UUID(name)) for (name,) in catalog.execute(query, [str(collection_id)])]


class ChromaFolder(ChromaDatabase):
    def __init__(self, path: Path, notes: Notes) -> None:
        super().__init__(folder_client(path), notes)
        self._path, self._dropped = path, list[str]()

    def drop(self, name: str) -> None:
        folders = _index_folders(self._path, self.model(name).id)
        super().drop(name)
        self._dropped += folders

    def close(self) -> None:
        super().close()
        for name in self._dropped:  # which the client leaves behind
            shutil.rmtree(self._path / name, ignore_errors=True)


class ChromaCopy(ChromaDatabase):
    """The catalog, which has every collection's ids and cells, and the index of the one read."""

    def __init__(self, path: Path, notes: Notes) -> None:
        self._original = path
        self._as_opened = self._versions()
        with ExitStack() as stack:
            self._copy = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="vecconv-")))
            self._copy_files([path / name for name in _CATALOG_FILES], notes)
            super().__init__(folder_client(self._copy), notes)
            self._stack = stack.pop_all()

    def read(self, collection: str, source: Source, options: ReadOptions) -> Reading:
        for name in _index_folders(self._copy, self.model(collection).id):
            self._copy_files(list((self._original / name).glob("*")), self.notes)
        return super().read(collection, source, options)

    def close(self) -> None:
        with self._stack:
            super().close()

    def _copy_files(self, files: list[Path], notes: Notes) -> None:
        for file in filter(Path.is_file, files):
            copy = self._copy / file.relative_to(self._original)
            try:
                copy.parent.mkdir(exist_ok=True)
                shutil.copyfile(file, copy)
            except OSError as error:
                raise notes.error(
                    f"cannot copy {file.name} to {self._copy.parent}, where it is read "
                    f"({error.strerror}); TMPDIR names another place"
                ) from None
        if self._versions() != self._as_opened:
            raise notes.error("it changed while it was being read; try again when it is at rest")

    def _versions(self) -> list[tuple[int, int]]:
        files = filter(Path.exists, (self._original / name for name in _CATALOG_FILES))
        return [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, files)]
