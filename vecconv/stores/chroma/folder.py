"""A Chroma folder. Its client writes to one even to read it, so reading goes by way of a copy."""

import shutil
import sqlite3
import struct
import tempfile
from contextlib import ExitStack, closing, suppress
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
_IDS = "index_metadata.pickle"
_HEADER = struct.Struct("<I16xQQ64x")


def _index_folders(folder: Path, collection_id: UUID) -> dict[str, bool]:
    """Their names, each with whether an index was saved there. Later rows are in the catalog."""
    query = (
        "SELECT id, id IN (SELECT segment_id FROM max_seq_id WHERE seq_id > 0) FROM segments "
        "WHERE collection = ? AND scope = 'VECTOR'"
    )
    with closing(sqlite3.connect(f"{(folder / CATALOG).as_uri()}?mode=ro", uri=True)) as catalog:
        found = catalog.execute(query, [str(collection_id)])
        return {str(UUID(name)): bool(is_saved) for name, is_saved in found}


def _check_index(index: Path, is_saved: bool, notes: Notes) -> None:
    """Chroma would take a short length.bin for other values, without a word."""
    if not (is_saved or (index / _IDS).exists()):
        return
    sizes = {_IDS: 1, "header.bin": _HEADER.size}
    with suppress(OSError, struct.error), (index / "header.bin").open("rb") as file:
        version, rows, row_bytes = _HEADER.unpack(file.read(_HEADER.size))
        if version == 1:
            sizes |= {"data_level0.bin": rows * row_bytes, "length.bin": 4 * rows}
    for name, size in sizes.items():
        if not (index / name).is_file() or (index / name).stat().st_size < size:
            raise notes.error(
                f"{index.name}/{name} is missing or cut short, and the vectors are in that "
                "folder; copy the whole database again"
            )


class ChromaFolder(ChromaDatabase):
    def __init__(self, path: Path, notes: Notes) -> None:
        super().__init__(folder_client(path), notes)
        self._path, self._dropped = path, list[str]()

    def read(self, collection: str, source: Source, options: ReadOptions) -> Reading:
        for name, is_saved in _index_folders(self._path, self.model(collection).id).items():
            _check_index(self._path / name, is_saved, self.notes)
        return super().read(collection, source, options)

    def drop(self, name: str) -> None:
        folders = _index_folders(self._path, self.model(name).id)
        super().drop(name)
        self._dropped += folders

    def close(self) -> None:
        super().close()
        for name in self._dropped:  # which the client leaves behind
            shutil.rmtree(self._path / name, ignore_errors=True)


class ChromaCopy(ChromaFolder):
    """The catalog, which has every collection's ids and cells, and the index of the one read."""

    def __init__(self, path: Path, notes: Notes) -> None:
        self._original = path
        self._as_opened = self._versions()
        with ExitStack() as stack:
            self._copy = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="vecconv-")))
            self._copy_files([path / name for name in _CATALOG_FILES], notes)
            super().__init__(self._copy, notes)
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
            raise notes.error("it changed while it was being read; try again once it is finished")

    def _versions(self) -> list[tuple[int, int]]:
        files = filter(Path.exists, (self._original / name for name in _CATALOG_FILES))
        return [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, files)]
