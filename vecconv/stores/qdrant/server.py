"""A Qdrant server, by the client's REST calls."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from vecconv.core.batch import Schema
from vecconv.core.extras import import_extra
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.core.store import Database, Mode, Transaction
from vecconv.stores.qdrant.points import KEY_FIELD, Config, page_of, public_names, read_points
from vecconv.stores.qdrant.server_writing import ServerWrite
from vecconv.stores.support.documents.pages import Page, Paging
from vecconv.stores.support.documents.server import PATIENCE_SECONDS, Address, Guarded
from vecconv.stores.support.documents.staging import warn_of_leftovers

_KEY_VARIABLE = "QDRANT_API_KEY"


class QdrantServer(Database):
    def __init__(self, location: Location, notes: Notes) -> None:
        address, self.notes = Address.parse(location, _KEY_VARIABLE), notes
        client = import_extra("qdrant_client", "qdrant", "A Qdrant server").QdrantClient(
            url="/".join((address.url(6333), *address.path)),
            headers={"api-key": address.key} if address.key else None,
            timeout=PATIENCE_SECONDS,
            check_compatibility=False,
            cloud_inference=True,  # or it would search each value for text to embed
        )
        self.client = Guarded(client, (address.key,), _KEY_VARIABLE)
        try:
            self.names = [its.name for its in self.client.get_collections().collections]
            aliases = self.client.get_aliases().aliases
        except BaseException:
            client.close()
            raise
        self.aliases = {alias.alias_name: alias.collection_name for alias in aliases}

    def collections(self) -> list[str]:
        warn_of_leftovers(set(self.names) - set(self.aliases.values()), self.notes)
        return public_names(self.names, self.aliases)

    def find(self, name: str) -> str | None:
        return name if name in (*self.collections(), *self.names, *self.aliases) else None

    def config(self, name: str) -> Config:
        config = self.client.get_collection(name).config
        params = config.params.model_dump(mode="json", include={"vectors", "sparse_vectors"})
        return {**params, "metadata": config.metadata}

    def read(self, collection: str, source: Source, options: ReadOptions) -> Reading:
        name = self.aliases.get(collection, collection)  # an alias may move meanwhile
        rows = self.client.count(name, exact=True).count
        return read_points(self.config(name), rows, partial(self._pages, name), source, options)

    def _pages(self, collection: str, vector_name: str, paging: Paging) -> Iterator[Page]:
        offset = None
        while True:
            points, offset = self.client.scroll(
                collection,
                limit=paging.rows,
                offset=offset,
                with_payload=paging.wants_cells or [KEY_FIELD],
                with_vectors=[vector_name] if vector_name else True,
            )
            yield page_of((p.id, _named(p.vector, vector_name), p.payload or {}) for p in points)
            if offset is None:
                return

    def begin(self, collection: str, schema: Schema, mode: Mode) -> Transaction:
        return ServerWrite(self, collection, schema, mode)

    def close(self) -> None:
        self.client.close()


def _named(vectors: Any, name: str) -> Any:
    return vectors.get(name) if isinstance(vectors, dict) else vectors
