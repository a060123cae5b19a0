"""Writing a Chroma collection."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from vecconv.core.batch import Batch, Schema
from vecconv.core.errors import UsageError, show
from vecconv.core.store import Mode
from vecconv.formats.support.arrow_paths import is_text
from vecconv.stores.chroma.records import DOCUMENT, ESCAPED_ID, SPACES, Records
from vecconv.stores.support.documents.cells import Encoder, Facts, is_encoded
from vecconv.stores.support.documents.staging import Request, StagedCollection

if TYPE_CHECKING:
    from vecconv.stores.chroma.database import ChromaDatabase

_NAME = re.compile(r"(?!.*\.\.|(\d+\.){3}\d+$)[A-Za-z0-9][A-Za-z0-9._-]{1,510}[A-Za-z0-9]")
_TEXT_NAMES = ("text", "document", "page_content", "content", "chunk", "passage", "body")
_TEXT_ENDINGS = tuple(f"_{name}" for name in _TEXT_NAMES)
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


def _may_round(cell: Any) -> bool:
    """Chroma parses a float as digits times a power of ten, which is exact only if both are."""
    if type(cell) is list:
        return type(cell[0]) is float and any(map(_may_round, cell))
    return bool(cell) and not (1e-8 <= abs(cell) < 1e14 and float(f"{cell:.14g}") == cell)


def _takes_name(name: str) -> bool:
    return bool(name) and not name.startswith(("#", "$", "chroma:"))


def _text_column(schema: Schema) -> str | None:
    kinds = schema.column_types
    texts = [name for name in schema.columns if name not in kinds or is_text(kinds[name])]
    named = [name for usual in _TEXT_NAMES for name in texts if name.lower() == usual]
    return next(iter(named + [n for n in texts if n.lower().endswith(_TEXT_ENDINGS)]), None)


class ChromaWrite(StagedCollection):
    def __init__(self, database: "ChromaDatabase", name: str, schema: Schema, mode: Mode) -> None:
        super().__init__(database, name, schema, mode, notes := database.notes)
        self._chroma, self._call = database, database.client.call
        self._most_rows: int = database.client.api.get_max_batch_size()
        self._ids = {} if mode == "create" else {name: (old := database.model(name)).id}
        if mode == "create" and not _NAME.fullmatch(name):
            raise UsageError(
                f"{notes.name}: a collection's name has 3 to 512 of a-z, A-Z, 0-9 and ._-, with a "
                f"letter or digit at each end, unlike {show(name)}; see --collection-name"
            )
        if mode == "append":
            records = Records(database.client, old, notes)
            facts, self._text = replace(records.facts, dim=schema.dim), records.document_name
        else:
            facts, self._text = Facts.of(schema, notes), _text_column(schema) or ""
        renamed = {DOCUMENT: self._text} if self._text else {}
        self._facts = replace(facts, description=replace(facts.description, renamed=renamed))
        self._encoder = Encoder(facts.description, _holds, notes, _takes_name, _may_round)
        if mode == "replace":
            notes.warn(
                f"Chroma cannot replace a collection at once: a kill between two renames leaves "
                f"none named {show(name, 200)}, and the old one as {self.temporary}-old"
            )

    def encoded(self, batch: Batch) -> Request:
        if self.schema.metric == "cosine":
            self._refuse_extreme_lengths(batch)
        keys = batch.keys or []
        ids = [key if key and not key.startswith(ESCAPED_ID) else ESCAPED_ID + key for key in keys]
        if ids != keys:
            self.notes.warn(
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
            "hnsw": {"space": SPACES[self.schema.metric or "l2"]},
            "embedding_function": None,
        }
        self._ids[self.temporary] = self._call(
            "create_collection",
            name=self.temporary,
            configuration=settings,
            metadata=self._facts.metadata,
        ).id

    def drop_temporary(self) -> None:
        self._chroma.drop(self.temporary)

    def send(self, collection: str, request: Request) -> None:
        ids, vectors, rows = request
        name = self._text
        texts = [row.pop(name) if _is_document(row, name) else None for row in rows]
        self._call(
            "_add",
            collection_id=self._ids[collection],
            ids=ids,
            embeddings=list(vectors),
            metadatas=[row or None for row in rows] if any(rows) else None,
            documents=texts if texts.count(None) < len(texts) else None,
        )

    def count(self, collection: str) -> int:
        return int(self._call("_count", collection_id=self._ids[collection]))

    def present(self, ids: list[Any]) -> list[Any]:
        found = self._call("_get", collection_id=self._ids[self.name], ids=ids, include=[])
        return list(found["ids"])

    def delete(self, ids: list[Any]) -> None:
        self._call("_delete", collection_id=self._ids[self.name], ids=ids)

    def take_name(self) -> None:
        old = f"{self.temporary}-old"
        try:
            if self.mode == "replace":
                self._rename(self.name, old)
            self._rename(self.temporary, self.name)
        except BaseException:
            if self.mode == "replace":
                self._rename(self.name, self.name)
            raise
        self.owns_temporary = False
        if self.mode == "replace":
            try:
                self._chroma.drop(old)
            except OSError as error:
                self.notes.warn(f"the old collection is left as {old} ({error})")

    def _rename(self, first_name: str, new_name: str) -> None:
        self._call("_modify", id=self._ids[first_name], new_name=new_name)


def _is_document(row: dict[str, Any], name: str) -> bool:
    return type(row.get(name)) is str and not is_encoded(row, name)
