"""The collections of a Chroma database."""

from typing import Any

from vecconv.core.batch import Schema
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.core.store import Database, Mode, Transaction
from vecconv.stores.chroma.client import Client
from vecconv.stores.chroma.records import Records
from vecconv.stores.chroma.writing import ChromaWrite
from vecconv.stores.support.documents.pages import read_documents
from vecconv.stores.support.documents.staging import is_temporary, warn_of_leftovers

_LISTED_AT_ONCE = 100


class ChromaDatabase(Database):
    def __init__(self, client: Client, notes: Notes) -> None:
        self.client, self.notes = client, notes

    def collections(self) -> list[str]:
        models = [model for model in self._models() if not is_temporary(model.name)]
        # One that never had a row has no width.
        filled = [m for m in models if m.dimension or "vecconv_dim" in (m.metadata or {})]
        return sorted(model.name for model in filled)

    def find(self, name: str) -> str | None:
        return name if any(model.name == name for model in self._models()) else None

    def model(self, name: str) -> Any:
        return self.client.call("get_collection", name=name)

    def drop(self, name: str) -> None:
        self.client.call("delete_collection", name=name)

    def read(self, collection: str, source: Source, options: ReadOptions) -> Reading:
        records = Records(self.client, self.model(collection), source.notes)
        return read_documents(records.documents(), source, options)

    def begin(self, collection: str, schema: Schema, mode: Mode) -> Transaction:
        return ChromaWrite(self, collection, schema, mode)

    def close(self) -> None:
        self.client.close()

    def _models(self) -> list[Any]:
        models: list[Any] = []
        while page := self.client.call(
            "list_collections", limit=_LISTED_AT_ONCE, offset=len(models)
        ):
            models += page
            if len(page) < _LISTED_AT_ONCE:
                break
        warn_of_leftovers((model.name for model in models), self.notes)
        return models
