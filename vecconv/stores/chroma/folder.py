"""A Chroma folder by way of its client, which writes to one even to read it, and so gets a copy."""

import shutil
from functools import cached_property
from pathlib import Path
from typing import Any

from vecconv.core.batch import Schema
from vecconv.core.errors import VecconvError
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.core.store import Mode, Transaction
from vecconv.core.temporary import make_temporary_folder
from vecconv.stores.chroma import catalog
from vecconv.stores.chroma.client import Client, folder_client
from vecconv.stores.chroma.database import ChromaDatabase
from vecconv.stores.chroma.saved_index import COPY_AGAIN, check_index
from vecconv.stores.chroma.store import CATALOG


class ChromaFolder(ChromaDatabase):
    """The copy has the catalog, with every collection's ids and cells, and the indexes in use."""

    def __init__(self, path: Path, notes: Notes) -> None:
        self.notes, self._original = notes, path
        self._copy: Path | None = None
        self._fetched: set[str] = set()
        """The indexes whose files in the original are no longer needed."""

    @cached_property
    def client(self) -> Client:  # type: ignore[override]
        return folder_client(self.copy)

    @property
    def copy(self) -> Path:
        if self._copy is None:
            self._as_copied = catalog.file_versions(self._original)
            self._copy = self._new_folder()
            self._copy_files([self._original / name for name in (CATALOG, *catalog.JOURNALS)])
        return self._copy

    def read(self, collection: str, source: Source, options: ReadOptions) -> Reading:
        if not source.wants_only_schema:
            self.fetch_index(collection)
        return super().read(collection, source, options)

    def fetch_index(self, collection: str) -> None:
        """Ahead of any request about its rows, for which the client would start a new index."""
        collection_id = self.model(collection).id
        for name, is_saved in catalog.indexes(self.copy, collection_id).items():
            if name not in self._fetched:
                self._fetched.add(name)
                self._copy_files(list((self._original / name).glob("*")))
                check_index(self.copy / name, is_saved, self.notes, COPY_AGAIN)

    def legacy_space(self, model: Any) -> str | None:
        return catalog.legacy_space(self.copy, model.id)

    def begin(self, collection: str, schema: Schema, mode: Mode) -> Transaction:
        raise NotImplementedError

    def reuse(self) -> bool:
        return self._copy is not None

    def close(self) -> None:
        self.discard_copy()

    def discard_copy(self) -> None:
        copy, self._copy, self._fetched = self._copy, None, set()
        try:
            self._stop_client()
        finally:
            if copy:
                self._remove(copy)

    def _stop_client(self) -> None:
        if client := vars(self).pop("client", None):
            client.close()

    def _new_folder(self) -> Path:
        return make_temporary_folder()

    def _remove(self, copy: Path) -> None:
        shutil.rmtree(copy, ignore_errors=True)

    def _copy_files(self, files: list[Path]) -> None:
        for file in filter(Path.is_file, files):
            copy = self.copy / file.relative_to(self._original)
            try:
                copy.parent.mkdir(exist_ok=True)
                shutil.copyfile(file, copy)
            except OSError as error:
                self._check_unchanged()
                raise self._cannot_copy(file, error) from None
        self._check_unchanged()

    def _cannot_copy(self, file: Path, error: OSError) -> VecconvError:
        return self.notes.error(
            f"cannot copy {file.name} to {self.copy.parent}, where it is read "
            f"({error.strerror}); TMPDIR names another place"
        )

    def _check_unchanged(self) -> None:
        catalog.check_unchanged(self._original, self._as_copied, self.notes)
