"""A folder of Milvus Lite 3. Its engine changes what it opens, so it works on a copy.

A collection is copied when it is first asked for. One that was written then swaps places with the
original, which is the one step that counts. The engine is called directly, and opens no port.
"""

import json
import logging
import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Any

from vecconv.core.batch import Schema
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.store import Mode, Transaction
from vecconv.core.temporary import PREFIX, SUFFIX, temporary_folder
from vecconv.stores.milvus.service import MilvusService, imported
from vecconv.stores.milvus.writing import MilvusWrite
from vecconv.streams.locks import locked
from vecconv.streams.syncing import exchange, settle, sync_folder

_COLLECTIONS, _SCHEMA = "collections", "schema.json"
logging.getLogger("milvus_lite").addHandler(logging.NullHandler())  # or it prints tracebacks


class MilvusFolder(MilvusService):
    def __init__(self, path: Path, notes: Notes) -> None:
        super().__init__(notes)
        self._path, self._stack, self._is_locked = path, ExitStack(), False
        self._copied: set[str] = set()
        self._engine: Any = None
        self.is_published = False

    @cached_property
    def _copy(self) -> Path:
        return self._stack.enter_context(temporary_folder(self._path if self._is_locked else None))

    def lock(self, collection: str) -> None:
        """Our own writers wait for each other. The engine's lock keeps any other program out."""
        if self._is_locked:
            return
        self._path.mkdir(exist_ok=True)
        self._stack.enter_context(locked(Location.output(self._path / _COLLECTIONS)))
        try:
            self._stack.enter_context(imported("milvus_lite").MilvusLite(str(self._path)))
        except imported("milvus_lite.exceptions").DataDirLockedError:
            raise self.notes.error(
                "a program has this folder open; end it first, or write to its server at "
                "milvus://HOST:PORT"
            ) from None
        for left in self._path.glob(f"{PREFIX}*{SUFFIX}"):
            shutil.rmtree(left, ignore_errors=True)
        self._is_locked = True

    def names(self) -> list[str]:
        return [file.parent.name for file in self._path.glob(f"{_COLLECTIONS}/*/{_SCHEMA}")]

    def _aliases(self) -> dict[str, str]:
        file = self._path / "aliases.json"
        return dict(json.loads(file.read_bytes())) if file.exists() else {}

    def aliases(self, collection: str) -> list[str]:
        return [alias for alias, its in self._aliases().items() if its == collection]

    def resolved(self, name: str) -> str | None:
        return its if (its := self._aliases().get(name)) in self.names() else None

    def answer(self, method: str, request: Any) -> Any:
        if self._engine is None:
            self._engine = imported("milvus_lite").MilvusLite(str(self._copy))
            servicer = imported("milvus_lite.adapter.grpc.servicer").MilvusServicer
            self._servicer = servicer(self._engine)
        named = "oldName" if method == "RenameCollection" else "collection_name"
        if (name := getattr(request, named, "")) not in self._copied:
            self._copied.add(name)
            if name and (self._path / _COLLECTIONS / name / _SCHEMA).exists():
                self._fetch(self._path / _COLLECTIONS / name, self._copy / _COLLECTIONS / name)
        return getattr(self._servicer, method)(request, None)

    def _fetch(self, original: Path, copy: Path) -> None:
        def versions() -> set[tuple[Path, int, int]]:
            return {(f, (s := f.stat()).st_size, s.st_mtime_ns) for f in original.rglob("*")}

        before = versions()
        shutil.copytree(original, copy, copy_function=shutil.copyfile)
        if versions() != before:
            raise self.notes.error("it changed while it was being read; try again")
        for folder in (copy, *filter(Path.is_dir, copy.rglob("*"))):
            folder.chmod(0o700)  # the original may be read-only
        for manifest in copy.glob("manifest.json*"):
            # The engine deletes the files that it has merged, wherever they are said to be.
            if any(path.anchor or ".." in path.parts for path in _files_in(manifest)):
                raise self.notes.error(f"{manifest.name} names a file outside its collection")

    def begin(self, collection: str, schema: Schema, mode: Mode) -> Transaction:
        self.is_published = False
        return _FolderWrite(self, collection, schema, mode)

    def _stop(self) -> None:
        engine, self._engine = self._engine, None
        if engine:
            engine.close()

    def swap_in(self, name: str) -> None:
        self.call("Flush", collection_names=[name])  # on closing, it would hide an error
        self._stop()
        new, old = self._copy / _COLLECTIONS / name, self._path / _COLLECTIONS / name
        for path in (*new.rglob("*"), new):
            peer = old if path.is_dir() else old / _SCHEMA
            settle(path, old / path.relative_to(new), peer)
        self._copied.discard(name)
        identity = new.stat().st_ino
        try:
            exchange(new, old) if old.exists() else new.rename(old)
        finally:
            self.is_published = old.exists() and old.stat().st_ino == identity
        sync_folder(old.parent)
        shutil.rmtree(new, ignore_errors=True)

    def forget(self, name: str) -> None:
        """Drop the copy of a collection, with whatever was written to it."""
        self._stop()
        self._copied.discard(name)
        shutil.rmtree(self._copy / _COLLECTIONS / name, ignore_errors=True)

    def reuse(self) -> bool:
        """The folder stays locked. The copies go, or they would add up to the whole database."""
        for name in self._copied - {""}:
            self.forget(name)
        return True

    def close(self) -> None:
        with self._stack:
            self._stop()


def _files_in(manifest: Path) -> Iterator[PureWindowsPath]:
    """As paths of Windows, which know both separators. The engine judges a damaged manifest."""
    try:
        partitions = json.loads(manifest.read_bytes())["partitions"]
    except (ValueError, KeyError):
        return
    for name, files in partitions.items():
        listed = (*files.get("data_files", ()), *files.get("delta_files", ()))
        yield from map(PureWindowsPath, (name, *listed))


class _FolderWrite(MilvusWrite):
    service: MilvusFolder

    def warn_of_kills(self) -> None:
        """A kill leaves the original as it was."""

    def commit(self) -> None:
        super().commit()
        self.service.swap_in(self.name)

    def has_committed(self) -> bool:
        return self.service.is_published

    def discard(self) -> None:
        super().discard()
        self.service.forget(self.name)
