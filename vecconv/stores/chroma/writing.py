"""Writing a Chroma collection."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from vecconv.core.batch import Batch, Schema
from vecconv.core.errors import UsageError, listed, show
from vecconv.core.notes import Notes
from vecconv.core.store import Mode, Transaction
from vecconv.stores.chroma.client import Client
from vecconv.stores.chroma.database import ChromaDatabase
from vecconv.stores.chroma.records import DOCUMENT, ESCAPED_ID, MARKS_URI, URI
from vecconv.stores.chroma.settings import SPACES, hnsw_for, metadata_of, send_metadata
from vecconv.stores.support.documents.cells import (
    INCOMPLETE,
    OURS,
    ROW_MARKS,
    Cells,
    CollectionDescription,
    Encoder,
    is_encoded,
    may_round,
    merged,
)
from vecconv.stores.support.documents.lock import ServerLock
from vecconv.stores.support.documents.staging import Request, StagedCollection

_NAME = re.compile(r"(?!.*\.\.|(\d+\.){3}\d+$)[A-Za-z0-9][A-Za-z0-9._-]{1,510}[A-Za-z0-9]")
_PARTS = ("embeddings", "metadatas", "documents", "uris")
_CLOUD_ROWS = 300
_COSINE_LENGTHS = 1e-18, 1e18
"""Beyond these, their squares are out of float32's range."""


def _holds(cell: Any) -> bool:
    kind = type(cell)
    if kind is list:
        kinds = set(map(type, cell))
        return len(kinds) == 1 and list not in kinds and all(map(_holds, cell))
    if kind is float:
        return bool(1e-290 < abs(cell) < 1e290) or repr(cell) == "0.0"
    return kind is str or kind is bool or (kind is int and -(2**63) <= cell < 2**63)


def _takes_name(name: str) -> bool:
    return bool(name) and not name.startswith(("#", "$", "chroma:"))


class ChromaWrite(StagedCollection):
    def __init__(self, database: ChromaDatabase, name: str, schema: Schema, mode: Mode) -> None:
        super().__init__(database, name, schema, mode, notes := database.notes)
        self._chroma = database
        self._most_rows: int = database.client.api.get_max_batch_size()
        self._ids = {} if mode == "create" else {name: database.model(name).id}
        self._sent_lists = False
        if mode == "create" and not _NAME.fullmatch(name):
            raise UsageError(
                f"{notes.name}: a collection's name has 3 to 512 of a-z, A-Z, 0-9 and ._-, with a "
                f"letter or digit at each end, unlike {show(name)}; see --collection-name"
            )
        if mode in ("append", "merge"):
            records = database.records(name)
            description = replace(records.description, dim=schema.dim)
            self._text = records.document_name
        else:
            description = CollectionDescription.of_rows(schema, notes, "chroma", mode != "refill")
            self._text = schema.text_name or ""
        renamed = {DOCUMENT: self._text} if self._text else {}
        metadata = self._unshadowed(description) if mode == "refill" else description.metadata
        self.description = replace(description, renamed=renamed, metadata=metadata)
        self._encoder = Encoder(description, _holds, notes, _takes_name, may_round)

    def _unshadowed(self, description: CollectionDescription) -> dict[str, str]:
        """The table's metadata, less the names that the collection's owner has set."""
        stored = {n: cell for n, cell in self.stored_metadata().items() if not n.startswith(OURS)}
        theirs, given = CollectionDescription.in_metadata(stored).metadata, description.metadata
        if differing := [name for name, text in theirs.items() if given.get(name, text) != text]:
            what = f"the collection keeps its own metadata for {listed(differing)}"
            self.notes.lose(what, flag="--drop-meta")
        return {name: text for name, text in given.items() if name not in theirs}

    def _call(self, method: str, **arguments: Any) -> Any:
        return self._chroma.client.call(method, **arguments)

    def encoded(self, batch: Batch) -> Request:
        if self.schema.metric == "cosine":
            self._refuse_extreme_lengths(batch)
        keys = batch.keys or []
        ids = [key if key and not key.startswith(ESCAPED_ID) else ESCAPED_ID + key for key in keys]
        if ids != keys:
            self.notes.remark(
                f"an empty key, or one that starts with {ESCAPED_ID}, gets that prefix; "
                "vecconv restores it on reading"
            )
        return ids, batch.vectors, self._encoder.rows(batch)

    def _refuse_extreme_lengths(self, batch: Batch) -> None:
        lengths = np.sqrt(np.einsum("ij,ij->i", batch.vectors, batch.vectors, dtype=np.float64))
        lowest, highest = _COSINE_LENGTHS
        if (odd := (lengths > highest) | ((lengths < lowest) & (lengths > 0))).any():
            raise self.notes.error(
                f"under cosine Chroma would lose a vector of length {lengths[odd][0]:.3g}; "
                "pass --metric l2 or dot",
                batch.place(int(odd.argmax())),
            )

    def request_rows(self, rows: list[dict[str, Any]]) -> int:
        """Many, as Chroma saves its map of all ids after each request."""
        return min(4 * super().request_rows(rows), self._most_rows)

    def create_temporary(self) -> None:
        # No embedding function is recorded, so its client will accept whichever one is given.
        settings = {
            "hnsw": {
                "space": SPACES[self.schema.metric or "l2"],
                **hnsw_for(self.schema, self.notes),
            },
            "embedding_function": None,
        }

        def create(metadata: Cells) -> Any:
            asked = {"name": self.temporary, "configuration": settings, "metadata": metadata}
            return self._call("create_collection", **asked)

        self._ids[self.temporary] = send_metadata(self.description.entries, create).id

    def drop_temporary(self) -> None:
        if self._chroma.find(self.temporary):
            self._drop(self.temporary, self._sent_lists)

    def _drop(self, name: str, has_lists: bool) -> None:
        """Chroma drops a collection without its list cells, which then turn up in later rows."""
        its_id = self._chroma.model(name).id
        while has_lists and (
            ids := self._call("_get", collection_id=its_id, limit=_CLOUD_ROWS, include=[])["ids"]
        ):
            self._call("_delete", collection_id=its_id, ids=ids)
        self._call("delete_collection", name=name)

    def send(self, collection: str, request: Request) -> None:
        self._put("_add", collection, request[0], self._parts(request))

    def _parts(self, request: Request) -> list[tuple[Any, ...]]:
        """A URI stays in the metadata too, as that is where it may have come from."""
        _, vectors, rows = request
        texts = [row.pop(self._text) if _is_text(row, self._text) else None for row in rows]
        uris = [row[URI] if _is_text(row, URI) else None for row in rows]
        for number, row in enumerate(rows if self.schema.framework else ()):
            if marks := {mark: row.pop(mark) for mark in ROW_MARKS if mark in row}:
                uris[number] = MARKS_URI + json.dumps(marks)
        return list(zip(vectors, (row or None for row in rows), texts, uris, strict=True))

    def _put(self, method: str, collection: str, ids: list[Any], rows: list[Any]) -> None:
        parts = dict(zip(_PARTS, map(list, zip(*rows, strict=True)), strict=True))
        self._sent_lists = self._sent_lists or any(map(_has_list, parts["metadatas"]))
        given = {n: cells for n, cells in parts.items() if any(c is not None for c in cells)}
        self._call(method, collection_id=self._ids[collection], ids=ids, **given)

    def overwrite(self, request: Request, old: dict[Any, Any]) -> None:
        """An upsert merges, so a row that would leave something behind is deleted first."""
        rows = dict(zip(request[0], self._parts(request), strict=True))
        if merging := [its for its, row in old.items() if not _covers(rows[its], row)]:
            self.delete(merging)
        self._put("_upsert", self.name, request[0], list(rows.values()))

    def update(self, request: Request, old: dict[Any, Any]) -> None:
        """None removes a cell, which spares most rows the moment of being deleted."""
        rows, names = dict(zip(request[0], self._parts(request), strict=True)), self.schema.columns
        stuck = []
        for its, was in old.items():
            vector, cells, text, uri = rows[its]
            cells = merged(before := was[1] or {}, cells or {}, names)
            text, uri = text if self._text in names else was[2], uri if URI in names else was[3]
            gone = {n: None for n, c in before.items() if n not in cells and type(c) is not list}
            left = {name: cell for name, cell in before.items() if name not in gone}
            if not _covers((vector, cells, text, uri), (was[0], left, *was[2:])):
                stuck.append(its)
                gone = {}
            rows[its] = vector, (cells | gone) or None, text, uri
        if stuck:
            self.delete(stuck)
        self._put("_upsert", self.name, request[0], list(rows.values()))

    def fetch(self, ids: list[Any]) -> dict[Any, Any]:
        found = self._get(ids, list(_PARTS))
        vectors = np.array(found["embeddings"], np.float32)
        rest = (found[part] or [None] * len(vectors) for part in _PARTS[1:])
        return dict(zip(found["ids"], zip(vectors, *rest, strict=True), strict=True))

    def restore(self, rows: dict[Any, Any]) -> None:
        self.delete(list(rows))
        self._put("_add", self.name, list(rows), list(rows.values()))

    def stored_ids(self) -> Iterator[list[Any]]:
        return self._chroma.client_reader(self.name).ids()

    def stored_metadata(self) -> Cells:
        return metadata_of(self._chroma.model(self.name))

    def update_metadata(self, changes: Cells) -> None:
        """Chroma replaces it whole, but leaves it as it is when given none."""
        merged = {n: c for n, c in (self.stored_metadata() | changes).items() if c is not None}
        send_metadata(
            merged or {INCOMPLETE: False},
            lambda metadata: self._call("_modify", id=self._ids[self.name], new_metadata=metadata),
        )

    def count(self, collection: str) -> int:
        return int(self._call("_count", collection_id=self._ids[collection]))

    def present(self, ids: list[Any]) -> list[Any]:
        return list(self._get(ids, [])["ids"])

    def _get(self, ids: list[Any], include: list[str]) -> Any:
        its_id = self._ids[self.name]
        return self._call("_get", collection_id=its_id, ids=ids, limit=len(ids), include=include)

    def delete(self, ids: list[Any]) -> None:
        self._call("_delete", collection_id=self._ids[self.name], ids=ids)

    def take_name(self) -> None:
        if self.mode == "create":
            self._rename(self.temporary, self.name)
            self.owns_temporary = False
            return
        old = f"{self.temporary}-old"
        try:
            self._rename(self.name, old)
            self._rename(self.temporary, self.name)
        finally:
            self._finish_swap(old)

    def _finish_swap(self, old: str) -> None:
        """By what the server says, as a rename may take effect though its answer is lost."""
        try:
            if self.has_taken_name():
                self.owns_temporary, its_id = False, self._ids[self.name]
                sample = self._call("_get", collection_id=its_id, limit=64, include=["metadatas"])
                self._drop(old, any(map(_has_list, sample["metadatas"])))
            elif not self._chroma.find(self.name):
                self._rename(self.name, self.name)
        except OSError as error:
            self.notes.warn(f"the old collection may be left as {old} ({error})")

    def has_taken_name(self) -> bool | None:
        if not self._chroma.find(self.name):
            return False if self.mode == "create" else None
        return bool(self._chroma.model(self.name).id == self._ids[self.temporary])

    def _rename(self, first_name: str, new_name: str) -> None:
        self._call("_modify", id=self._ids[first_name], new_name=new_name)


class ChromaServer(ChromaDatabase):
    def __init__(self, client: Client, notes: Notes) -> None:
        self.client, self.notes = client, notes
        self._locks: dict[str, ServerLock] = {}

    def lock(self, collection: str) -> None:
        self._locks[collection] = lock = ServerLock(
            lambda: [model.name for model in self._models()],
            lambda name: self.client.call("create_collection", name=name),
            lambda name: self.client.call("delete_collection", name=name),
            self.notes,
        )
        lock.acquire(collection)

    def begin(self, collection: str, schema: Schema, mode: Mode) -> Transaction:
        write = ChromaWrite(self, collection, schema, mode)
        write.lock = self._locks.get(collection)
        if mode == "replace":
            self.notes.remark(
                "Chroma cannot replace a collection at once: a kill between two renames leaves "
                f"none named {show(collection, 200)}, and the old one as {write.temporary}-old"
            )
        return write

    def reuse(self) -> bool:
        while self._locks:
            self._locks.popitem()[1].release()
        return True

    def close(self) -> None:
        self.reuse()
        self.client.close()


def _is_text(row: Cells, name: str) -> bool:
    return type(row.get(name)) is str and not is_encoded(row, name)


def _has_list(cells: Cells | None) -> bool:
    return list in map(type, (cells or {}).values())


def _covers(new: tuple[Any, ...], old: tuple[Any, ...]) -> bool:
    """Whether the new row's parts would overwrite all of the old one's."""
    (_, cells, *texts), (_, old_cells, *old_texts) = new, old
    if any(text is None and was is not None for text, was in zip(texts, old_texts, strict=True)):
        return False
    return all(type((cells or {}).get(n)) is type(c) for n, c in (old_cells or {}).items())
