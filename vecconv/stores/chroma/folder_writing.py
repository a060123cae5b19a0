"""Writing to a Chroma folder, which its client cannot do safely in place.

The client works on a copy inside the folder. Each index that it has used then gets a new id, and
moves in beside the old one. Renaming the catalog, which has those ids, is the one step that counts.
"""

import os
import shutil
from contextlib import ExitStack, suppress
from pathlib import Path
from sqlite3 import Error as SqliteError
from typing import Any
from uuid import UUID

from vecconv.core.batch import Schema
from vecconv.core.errors import VecconvError
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.core.store import Changes, Mode, Transaction
from vecconv.core.temporary import make_temporary_folder
from vecconv.stores.chroma import catalog
from vecconv.stores.chroma.folder import ChromaFolder
from vecconv.stores.chroma.saved_index import check_index
from vecconv.stores.chroma.store import CATALOG, COPY_PREFIX
from vecconv.stores.chroma.writing import ChromaWrite
from vecconv.stores.support.documents.cells import INCOMPLETE
from vecconv.stores.support.documents.pages import INCOMPLETE_ADVICE, read_paged
from vecconv.streams.locks import locked
from vecconv.streams.open_files import stays_open
from vecconv.streams.syncing import settle, sync_folder

_MOVES = "moves.txt"
"""In the copy: the indexes that come and go. Those that the catalog lacks may be removed."""
_SPARE_BYTES = 1 << 20
_FEW_ROWS = 100


class WritableFolder(ChromaFolder):
    def __init__(self, path: Path, notes: Notes) -> None:
        super().__init__(path, notes)
        self._stack = ExitStack()
        self.is_published = False

    def lock(self, collection: str) -> None:
        """All collections share the catalog, so the lock is the folder's."""
        if self._copy:
            return
        file = self._original / CATALOG
        self._original.mkdir(exist_ok=True)
        self._stack.enter_context(locked(Location.output(file)))
        if file.exists() and not os.access(file, os.W_OK):
            raise self.notes.error(f"cannot write: {CATALOG} is read-only")
        self._refuse_if_open()
        for left in self._original.glob(f"{COPY_PREFIX}*.tmp"):
            self._remove(left)
        self._refuse_upgrade()

    def begin(self, collection: str, schema: Schema, mode: Mode) -> Transaction:
        self.is_published = False
        return FolderWrite(self, collection, schema, mode)

    def close(self) -> None:
        with self._stack:
            super().close()

    def drop(self, name: str, keep_settings: bool = False) -> None:
        collection_id = self.model(name).id
        self._fetched.update(indexes := catalog.indexes(self.copy, collection_id))
        settings = catalog.settings(self.copy, collection_id) if keep_settings else {}
        self.require_room()
        self.client.call("delete_collection", name=name)
        self._stop_client()
        for index in indexes:
            shutil.rmtree(self.copy / index, ignore_errors=True)
        catalog.delete_stray_lists(self.copy)
        catalog.restore_settings(self.copy, settings)

    def discard_copy(self) -> None:
        self.unpublished = self.unpublished and 0
        super().discard_copy()

    def require_room(self, size: int = 0) -> None:
        """On a full disk the client may wait for ever on its own lock, and heeds no Ctrl-C."""
        if (free := shutil.disk_usage(self.copy).free) < size + _SPARE_BYTES:
            raise self.notes.error(f"cannot write: no space left on device ({free:,} bytes free)")

    def publish(self) -> None:
        """All that was written to the copy, to however many collections."""
        folder, copy = self._original, self.copy
        self._stop_client()
        old = set(catalog.indexes(folder)) if self._recover_original() else set()
        used = {
            n: saved
            for n, saved in catalog.indexes(copy).items()
            if n in self._fetched or n not in old
        }
        moves = {name: catalog.rename_index(copy, name) if name in old else name for name in used}
        for name, is_saved in used.items():
            check_index(copy / name, is_saved, self.notes, "see that the disk has room")
        (copy / _MOVES).write_text("\n".join([*old, *moves.values()]))
        for name, new_name in moves.items():
            if (copy / name).exists():
                for file in (copy / name).iterdir():
                    settle(file, folder / name / file.name, folder / CATALOG)
                settle(copy / name, folder / name, folder)
                os.rename(copy / name, folder / new_name)
        settle(copy / CATALOG, folder / CATALOG)
        sync_folder(folder)
        self._refuse_if_open()
        self._check_unchanged()
        try:
            os.replace(copy / CATALOG, (folder / CATALOG).resolve())
        finally:
            self.is_published = not (copy / CATALOG).exists()
        sync_folder(folder)
        self.discard_copy()

    def _recover_original(self) -> bool:
        """Whether there is one. A journal left beside it would be played into the new catalog."""
        self._refuse_if_open()
        self._check_unchanged()
        exists = (self._original / CATALOG).exists()
        for journal in filter(Path.exists, (self._original / name for name in catalog.JOURNALS)):
            if exists:
                catalog.recover(self._original)
            journal.unlink(missing_ok=True)
        self._as_copied = catalog.file_versions(self._original)
        return exists and bool(catalog.migrations(self._original))

    def _refuse_if_open(self) -> None:
        # An idle client lets go of the catalog after a while, but not of its indexes.
        if stays_open([self._original / CATALOG, *self._original.glob("*/header.bin")]):
            raise self.notes.error(
                "a program has this folder open, and would not see the new rows; close its Chroma "
                "client first, or write to its server at chroma://HOST:PORT"
            )

    def _refuse_upgrade(self) -> None:
        before = []
        if (self.copy / CATALOG).exists():
            catalog.recover(self.copy)
            before = catalog.migrations(self.copy)
        self.require_room()
        self.client.call("count_collections")
        if before and before != catalog.migrations(self.copy):
            raise self.notes.error(
                "an older Chroma made this folder, and could not open it after a write by this "
                "one. Write to a new folder; to copy a collection there: vecconv convert "
                "OLD NEW --to chroma --collection NAME --collection-name NAME"
            )

    def _stop_client(self) -> None:
        was_started = "client" in vars(self)
        super()._stop_client()
        if was_started and self._copy:  # its threads close the files a moment later
            stays_open(list(self._copy.rglob("*")))

    def _new_folder(self) -> Path:
        return make_temporary_folder(self._original, COPY_PREFIX)

    def _remove(self, copy: Path) -> None:
        """With the old indexes if it was published, and else with the new ones."""
        with suppress(OSError, SqliteError, ValueError):
            names = {str(UUID(name)) for name in (copy / _MOVES).read_text().split()}
            has_catalog = (self._original / CATALOG).exists()
            for name in names - set(catalog.indexes(self._original) if has_catalog else ()):
                shutil.rmtree(self._original / name, ignore_errors=True)
        super()._remove(copy)

    def _cannot_copy(self, file: Path, error: OSError) -> VecconvError:
        return self.notes.error(
            f"cannot write: {error.strerror}, in making the working copy of {file.name}"
        )


class FolderWrite(ChromaWrite):
    """The copy does what a temporary collection does on a server, so rows go straight in."""

    def __init__(self, folder: WritableFolder, name: str, schema: Schema, mode: Mode) -> None:
        if mode in ("append", "merge"):
            folder.fetch_index(name)
        super().__init__(folder, name, schema, mode)
        self._folder, self.temporary, self._is_in_place, self._rows_before = folder, name, False, 0

    def merge(self, changes: Changes) -> None:
        if self.description.is_incomplete:
            raise self.notes.error("a write to the collection was killed; write it with --force")
        self.owns_temporary = True
        super().merge(changes)
        self.send_changes()

    def create_temporary(self) -> None:
        if self.mode == "append":
            if self.description.is_incomplete:
                raise self.notes.error(INCOMPLETE_ADVICE)
            self._rows_before = super().count(self.name)
            return
        if self.mode == "refill" and self._is_quicker_to_empty():
            self._folder.fetch_index(self.name)
            for ids in list(self.stored_ids()):
                self.delete(ids)
        elif self.mode != "create":
            self._folder.drop(self.name, keep_settings=self.mode == "refill")
        self._folder.require_room()
        if self.mode == "refill":
            self.update_metadata(self.description.entries | {INCOMPLETE: None})
        else:
            super().create_temporary()

    def _is_quicker_to_empty(self) -> bool:
        """To drop a collection restarts the client, which counts only among many small ones."""
        return self._folder.unpublished is not None and self.count(self.name) <= _FEW_ROWS

    def drop_temporary(self) -> None:
        self._folder.discard_copy()

    def _put(self, method: str, collection: str, ids: list[Any], rows: list[Any]) -> None:
        sample = [row[1:] for row in rows[:: len(rows) // 64 + 1]]
        row_bytes = 1000 + 10 * len(repr(sample)) // len(sample)  # with their indexes and journal
        self._folder.require_room(len(ids) * (3 * rows[0][0].nbytes + row_bytes))
        super()._put(method, collection, ids, rows)

    def count(self, collection: str) -> int:
        return super().count(collection) - self._rows_before

    def read_back(self, source: Source, options: ReadOptions) -> Reading:
        documents = self._folder.records(self.name).paged(source, skip=self._rows_before)
        return read_paged(documents, source, options)

    def take_name(self) -> None:
        if self._folder.unpublished is None:
            self._folder.publish()
        else:
            self._folder.unpublished += 1
        self.owns_temporary = False

    def has_taken_name(self) -> bool:
        return self._folder.is_published
