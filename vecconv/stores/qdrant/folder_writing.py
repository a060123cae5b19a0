"""Writing a local collection, with the client's own classes in each pickle."""

import os
import pickle  # only to write
import shutil
import sqlite3
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from vecconv.core.batch import Batch, Schema
from vecconv.core.errors import UsageError, show
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.core.store import Changes, Mode, Transaction
from vecconv.stores.qdrant.folder import QdrantFolder
from vecconv.stores.qdrant.point_file import PointFile, store_metadata, stored_key
from vecconv.stores.qdrant.points import PointMaker, check_name, read_points
from vecconv.stores.qdrant.settings import OF_COLLECTION
from vecconv.stores.sqlite.opening import plain_connection
from vecconv.stores.support.documents.cells import OURS
from vecconv.stores.support.documents.temporary_names import is_temporary, temporary_name
from vecconv.streams.syncing import sync_folder


class _Points(Transaction):
    """One transaction of SQLite."""

    def __init__(self, folder: QdrantFolder, file: Path, maker: PointMaker) -> None:
        self._folder, self._file, self._maker, self._stack = folder, file, maker, ExitStack()
        self._failure: str | None = None

    def prepare(self) -> None:
        """The first changes of the transaction."""
        # Local mode has no indexes, so their settings wait in our description for a server.
        config, description = self._maker.config, replace(self._maker.description, owners={})
        waiting = {n: config[n] for n in (*OF_COLLECTION, "payload_indexes") if config.get(n)}
        store_metadata(self._connection, description.with_settings("qdrant", waiting).entries)

    def write(self, batches: Iterable[Batch], deleted: list[str] | None = None) -> None:
        """With `deleted`, a point that is there gives way."""
        maker, notes = self._maker, self._folder.notes
        self._file.parent.mkdir(parents=True, exist_ok=True)
        self._connection = self._stack.enter_context(plain_connection(self._file.as_uri()))
        run = self._connection.execute
        run("BEGIN IMMEDIATE")
        run("CREATE TABLE IF NOT EXISTS points (id TEXT PRIMARY KEY, point BLOB)")
        self.prepare()
        ((self._last_old,),) = run("SELECT coalesce(max(rowid), 0) FROM points")
        stored = PointFile(self._connection, notes)
        if deleted is not None:
            self._last_old = 0  # the numbers of deleted rows may be used again
            for key in (key for key in deleted if stored.remove(maker.id_of(key)) is None):
                raise notes.error(f"the point with the key {show(key)} has another id than ours")
        for batch in batches:
            ids, vectors, payloads = self._maker.encoded(batch)
            for row, (point_id, payload) in enumerate(zip(ids, payloads, strict=True)):
                content = None if deleted is None else stored.remove(point_id)
                old = stored.parts(content, without=maker.vector_name) if content else None
                made = maker.point(point_id, vectors[row].tolist(), payload, old)
                try:
                    if point_id in stored.oddly_keyed:
                        raise sqlite3.IntegrityError
                    run(
                        "INSERT INTO points VALUES (?, ?)",
                        (stored_key(point_id), pickle.dumps(made, 4)),
                    )
                except sqlite3.IntegrityError:
                    problem = f"the collection has a point with the id {point_id} already"
                    raise notes.error(problem, batch.place(row)) from None

    def read_back(self, source: Source, options: ReadOptions) -> Reading:
        points = PointFile(self._connection, source.notes, self._last_old)
        return read_points(self._maker.config, points.rows, points.pages, source, options)

    def commit(self) -> None:
        try:
            self._connection.execute("COMMIT")
        except sqlite3.Error as error:
            self._failure = error.sqlite_errorname
            raise

    def has_committed(self) -> bool | None:
        if self._connection.in_transaction or self._failure == "SQLITE_FULL":
            return False
        return None if self._failure else True

    def discard(self) -> None:
        self._stack.close()


class ChangedPoints(_Points):
    """To append, merge or refill."""

    def __init__(self, folder: QdrantFolder, name: str, schema: Schema, appends: bool) -> None:
        self._name, self._appends = name, appends
        maker = PointMaker(schema, folder.config(name), folder.notes, appends)
        super().__init__(folder, folder.file_of(name), maker)

    def merge(self, changes: Changes) -> None:
        self.write(chain(changes.changed, changes.added), changes.deleted)

    def prepare(self) -> None:
        metadata = self._maker.config["metadata"]
        if ours := {name: fact for name, fact in metadata.items() if name.startswith(OURS)}:
            store_metadata(self._connection, ours)
        if not self._appends:
            self._connection.execute("DELETE FROM points")

    def commit(self) -> None:
        """Our description is in the file now, so meta.json loses that of an earlier version."""
        super().commit()
        config = self._folder.catalog["collections"][self._name]
        metadata = config.get("metadata") or {}
        theirs = {name: value for name, value in metadata.items() if not name.startswith(OURS)}
        if len(theirs) < len(metadata):
            config["metadata"] = theirs
            if not theirs:
                del config["metadata"]
            self._folder.save(self._folder.catalog)


class NewPoints(_Points):
    """A file that meta.json does not list until it is whole."""

    def __init__(self, folder: QdrantFolder, name: str, schema: Schema) -> None:
        check_name(name, 255, "--collection-name", folder.notes)
        self._name, self._temporary, self._final = name, temporary_name(), folder.file_of(name)
        for other in folder.catalog["collections"].keys() - {name}:
            # By a link, or on a disk that ignores case.
            file = folder.file_of(other)
            if file.exists() and self._final.exists() and file.samefile(self._final):
                raise UsageError(
                    f"{folder.notes.name}: {show(name, 200)} would share its file with "
                    f"{show(other, 200)}; pass another --collection-name"
                )
        maker, self._is_listed = PointMaker(schema, None, folder.notes), False
        super().__init__(folder, folder.file_of(self._temporary), maker)

    def commit(self) -> None:
        super().commit()
        self._stack.close()
        # The file and meta.json cannot change together, so meanwhile the name is an alias.
        self._list_as(self._temporary, self._folder.resolved(self._name))
        self._is_listed = True
        self._final.parent.mkdir(exist_ok=True)
        for ending in ("", "-journal", "-wal", "-shm"):
            Path(f"{self._final}{ending}").unlink(missing_ok=True)
        try:
            os.link(self._file, self._final)
        except OSError:
            shutil.copyfile(self._file, self._final)
            with self._final.open("rb+") as copy:
                os.fsync(copy.fileno())
        sync_folder(self._final.parent)
        self._list_as(self._name, self._temporary)

    def has_committed(self) -> bool:
        self._folder.refresh()
        return self._is_listed or self._temporary in self._folder.catalog["collections"]

    def _list_as(self, stored: str, replaced: str) -> None:
        catalog: dict[str, Any] = dict(self._folder.catalog)
        for part in catalog.keys() & {"collections", "text_indexes"}:
            catalog[part] = {name: its for name, its in catalog[part].items() if name != replaced}
        catalog["collections"][stored] = {
            n: its for n, its in self._maker.config.items() if n in ("vectors", "sparse_vectors")
        }
        if owners := self._maker.description.owners:
            catalog["collections"][stored]["metadata"] = owners
        indexes = self._maker.config["payload_indexes"].items()
        if scoring := {n: its for n, its in indexes if type(its) is dict and its.get("scoring")}:
            catalog["text_indexes"] = {**catalog.get("text_indexes", {}), stored: scoring}
        aliases = {a: stored if n == replaced else n for a, n in catalog["aliases"].items()}
        aliases[self._name] = stored
        catalog["aliases"] = {alias: name for alias, name in aliases.items() if alias != name}
        self._folder.save(catalog)

    def discard(self) -> None:
        super().discard()
        self._folder.refresh()  # in case Ctrl-C came just as it was saved
        # Also those of killed runs: the lock shows that no other is going.
        for folder in self._file.parent.parent.iterdir():
            if is_temporary(folder.name) and folder.name not in self._folder.catalog["collections"]:
                with suppress(OSError):
                    shutil.rmtree(folder)


class WritableQdrantFolder(QdrantFolder):
    def begin(self, collection: str, schema: Schema, mode: Mode) -> Transaction:
        if mode in ("append", "merge", "refill"):
            return ChangedPoints(self, self.resolved(collection), schema, mode != "refill")
        return NewPoints(self, collection, schema)
