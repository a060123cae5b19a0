"""The collections of a Chroma database."""

from typing import Any

from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.core.store import Attachments, Database
from vecconv.stores.chroma.client import Client
from vecconv.stores.chroma.records import ChromaReader, ClientReader
from vecconv.stores.chroma.settings import metadata_of, owners_settings, space_of
from vecconv.stores.support.documents.cells import CollectionDescription
from vecconv.stores.support.documents.pages import read_paged, wanted_ids
from vecconv.stores.support.documents.server import NotFound
from vecconv.stores.support.documents.temporary_names import is_temporary, warn_of_leftovers

_LISTED_AT_ONCE = 100


class ChromaDatabase(Database):
    client: Client
    notes: Notes
    _has_listed = False

    def collections(self) -> list[str]:
        models = [model for model in self._models() if not is_temporary(model.name)]
        # One that never had a row has no width.
        filled = [
            m
            for m in models
            if m.dimension or CollectionDescription.in_metadata(metadata_of(m)).dim
        ]
        return sorted(model.name for model in filled)

    def tables(self) -> list[str]:
        return sorted(model.name for model in self._models() if not is_temporary(model.name))

    def find(self, name: str) -> str | None:
        """Without listing them all each time, which is slow where there are many."""
        if self._has_listed:
            try:
                return name if self.model(name).name == name else None
            except NotFound:
                return None
            except ConnectionError:  # such as for a name that none can have
                pass
        return name if any(model.name == name for model in self._models()) else None

    def model(self, name: str) -> Any:
        return self.client.call("get_collection", name=name)

    def records(self, name: str) -> ChromaReader:
        return self.client_reader(name)

    def client_reader(self, name: str) -> ClientReader:
        model = self.model(name)
        return ClientReader(
            self.client, model, space_of(model, self.legacy_space(model)), self.notes
        )

    def legacy_space(self, model: Any) -> str | None:
        return (model.metadata or {}).get("hnsw:space")

    def attachments(self, collection: str) -> Attachments:
        """Never called ours, so that it is refilled and keeps the id which applications hold."""
        names = tuple(owners_settings(self.model(collection)))
        return Attachments(names, f"client.delete_collection({collection!r})", is_ours=False)

    def read(self, collection: str, source: Source, options: ReadOptions) -> Reading:
        stored = self.records(collection).paged(source, keys=wanted_ids(source, options))
        return read_paged(stored, source, options)

    def _models(self) -> list[Any]:
        models = self._listed()
        if not self._has_listed:  # later, this run's own would be among them
            warn_of_leftovers((model.name for model in models), self.notes)
        self._has_listed = True
        return models

    def _listed(self) -> list[Any]:
        models: list[Any] = []
        while page := self.client.call(
            "list_collections", limit=_LISTED_AT_ONCE, offset=len(models)
        ):
            models += page
            if len(page) < _LISTED_AT_ONCE:
                break
        return models
