"""A folder of Qdrant's local mode: meta.json, and an SQLite file for each collection.

The client would unpickle every point of every collection on opening it, so it is never given one.
"""

import json
import os
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from vecconv.core.errors import show
from vecconv.core.extras import import_extra
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.core.store import Attachments, Database
from vecconv.stores.qdrant.attachments import attachments_of
from vecconv.stores.qdrant.point_file import PointFile, stored_metadata
from vecconv.stores.qdrant.points import Config, public_names, read_points
from vecconv.stores.qdrant.store import CATALOG
from vecconv.stores.sqlite.opening import ReadOnlyFile, plain_connection
from vecconv.stores.support.documents.pages import wanted_ids
from vecconv.stores.support.documents.temporary_names import temporary_name
from vecconv.streams.syncing import sync_folder


class QdrantFolder(Database):
    def __init__(self, path: Path, notes: Notes, writes: bool) -> None:
        self._path, self.notes, self._writes = path, notes, writes
        with ExitStack() as stack:
            if writes:
                self._lock(stack)
                if not (path / CATALOG).exists():
                    self.save({"collections": {}, "aliases": {}})
            self.refresh()
            self._stack = stack.pop_all()

    def refresh(self) -> None:
        self.catalog: dict[str, Any] = json.loads((self._path / CATALOG).read_bytes())

    def _lock(self, stack: ExitStack) -> None:
        """The client's own lock. One that has the folder open would write its meta.json back."""
        locks = import_extra("portalocker", "qdrant", "Writing to Qdrant")
        self._path.mkdir(exist_ok=True)
        file = stack.enter_context(self._inside(self._path / ".lock").open("a"))
        try:
            locks.lock(file, locks.LockFlags.EXCLUSIVE | locks.LockFlags.NON_BLOCKING)
        except locks.exceptions.LockException:
            raise self.notes.error("another Qdrant client has it open; close that first") from None

    def collections(self) -> list[str]:
        return public_names(self.catalog["collections"], self.catalog["aliases"])

    def find(self, name: str) -> str | None:
        return name if self.resolved(name) in self.catalog["collections"] else None

    def resolved(self, name: str) -> str:
        is_alias = name not in self.catalog["collections"]
        return str(self.catalog["aliases"].get(name, name)) if is_alias else name

    def file_of(self, name: str) -> Path:
        return self._inside(self._path / "collection" / name / "storage.sqlite")

    def _inside(self, file: Path) -> Path:
        if not file.resolve().is_relative_to(self._path) or ".." in file.parts:
            raise self.notes.error(
                f"{show(os.path.relpath(file, self._path), 200)} leads out of it"
            )
        return file

    def config(self, name: str, connection: Any = None) -> Config:
        """Its entry in meta.json, with our description from its file, where it is kept now."""
        config = self.catalog["collections"][name]
        with ExitStack() as stack:
            if connection is None and (file := self.file_of(name)).is_file():
                connection = stack.enter_context(plain_connection(file.as_uri()))
            description = stored_metadata(connection) if connection else {}
        if indexes := self.catalog.get("text_indexes", {}).get(name):
            config = {**config, "payload_indexes": indexes}
        return {**config, "metadata": {**(config.get("metadata") or {}), **description}}

    def attachments(self, collection: str) -> Attachments:
        name, aliases = self.resolved(collection), self.catalog["aliases"]
        indexes = self.catalog.get("text_indexes", {}).get(name, ())
        return attachments_of(collection, name, self.config(name), {}, indexes, aliases)

    def read(self, collection: str, source: Source, options: ReadOptions) -> Reading:
        file = self.file_of(name := self.resolved(collection))
        if not file.is_file():
            raise source.error(
                f"the collection {show(name, 200)} has no {file.name}; the dbm files of "
                "qdrant-client before 1.1.7 are not read"
            )
        with ExitStack() as stack:
            # A hot journal is rolled back by a writer, and in a copy by a reader.
            uri = file.as_uri() if self._writes else ReadOnlyFile(file, source.notes, stack).uri
            connection = stack.enter_context(plain_connection(uri))
            if not self._writes:
                connection.execute("BEGIN")  # so that the count and the rows agree
            points, config = PointFile(connection, source.notes), self.config(name, connection)
            keys = wanted_ids(source, options)
            pages = partial(points.pages, keys=keys)
            reading = read_points(config, len(keys) or points.rows, pages, source, options)
            self._stack.enter_context(stack.pop_all())
        return reading

    def save(self, catalog: dict[str, Any]) -> None:
        draft = self._path / f".{temporary_name()}.json"
        try:
            with draft.open("x") as file:
                json.dump(catalog, file)
                file.flush()
                os.fsync(file.fileno())
            os.replace(draft, self._path / CATALOG)
        finally:
            draft.unlink(missing_ok=True)
        self.catalog = catalog
        sync_folder(self._path)

    def close(self) -> None:
        self._stack.close()
