"""A Lance table, or a folder of them."""

import os
import re
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from vecconv.core.batch import Schema
from vecconv.core.errors import UsageError, show
from vecconv.core.extras import import_extra
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.core.store import Attachments, Database, Mode, Transaction
from vecconv.stores.lance.reading import TAG, description_of, read_dataset, without_tags
from vecconv.stores.lance.store import SUFFIX, is_table, tables_in
from vecconv.stores.lance.writing import NewVersion, StagedFolder
from vecconv.streams.locks import locked

_LANCEDB_NAME = re.compile(r"[\w-][\w.-]*")


class LanceFolder(Database):
    def __init__(self, path: Path, notes: Notes) -> None:
        os.environ.setdefault("LANCE_LOG", "error")  # its warnings would go straight to stderr
        self._lance = import_extra("lance", "lance", "Lance")
        self._path, self._notes, self._locks = path, notes, ExitStack()
        named_as_table = path.suffix.lower() == SUFFIX and not tables_in(path)
        self._is_one_table = is_table(path) or named_as_table
        if self._is_one_table:
            self.own_collection = path.stem

    def collections(self) -> list[str]:
        if self._is_one_table:
            return [self._path.stem] * is_table(self._path)
        return list(tables_in(self._path))

    def lock(self, collection: str) -> None:
        """Lance itself merges any two appends. A folder that is not there yet is our own draft."""
        path = self._table(collection)
        if path.parent.is_dir() and self._path in (path, path.parent):
            self._locks.enter_context(locked(Location.output(path)))

    def attachments(self, collection: str) -> Attachments:
        path = self._table(collection)
        return _attachments_of(self._lance.dataset(path), path)

    def read(self, collection: str, source: Source, options: ReadOptions) -> Reading:
        return read_dataset(self._lance.dataset(self._table(collection)), source, options)

    def begin(self, collection: str, schema: Schema, mode: Mode) -> Transaction:
        if self._is_one_table and collection != self._path.stem:
            raise UsageError(
                f"{self._notes.name} is one table, which has the folder's name; for "
                f"--collection-name, write to LanceDB's folder, with --to lance"
            )
        if mode == "create" and not (self._is_one_table or _LANCEDB_NAME.fullmatch(collection)):
            raise UsageError(
                f"LanceDB cannot name a table {show(collection, 200)}; give --collection-name "
                "only letters, digits, _, - and ."
            )
        path = self._table(collection)
        if mode == "create":
            return StagedFolder(self._lance, path, schema, self._notes)
        return NewVersion(self._lance, path, schema, mode, self._notes)

    def close(self) -> None:
        self._locks.close()

    def _table(self, collection: str) -> Path:
        return self._path if self._is_one_table else self._path / f"{collection}{SUFFIX}"


def _attachments_of(dataset: Any, path: Path) -> Attachments:
    """What a version with other columns would lack. Configuration, tags and branches stay."""
    fields = dataset.schema
    is_ours = description_of(fields).is_ours
    names = [f"the index {show(index.name, 200)}" for index in dataset.describe_indices()]
    ours = (without_tags(fields).metadata or {}) if is_ours else {}
    entries = (name for name in fields.metadata or {} if name != TAG and name not in ours)
    names += [f"the metadata {show(name.decode(errors='replace'), 200)}" for name in entries]
    for field in fields:
        if any(not name.startswith(TAG) for name in field.metadata or {}):
            names.append(f"the metadata of the column {show(field.name, 200)}")
        if not (field.nullable or is_ours):
            names.append(f"the rule that {show(field.name, 200)} is not null")
    return Attachments(tuple(names), f"lance.LanceDataset.drop({str(path)!r})", is_ours)
