"""A Qdrant server, by the client's REST calls."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from vecconv.core.extras import import_extra
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.core.store import Attachments, Database
from vecconv.stores.qdrant.attachments import attachments_of
from vecconv.stores.qdrant.points import (
    KEY_FIELD,
    Config,
    ids_for,
    models,
    page_of,
    public_names,
    read_points,
)
from vecconv.stores.support.documents.cells import INCOMPLETE, Cells
from vecconv.stores.support.documents.lock import ServerLock
from vecconv.stores.support.documents.pages import Page, Paging, wanted_ids
from vecconv.stores.support.documents.server import PATIENCE_SECONDS, Address, Guarded
from vecconv.stores.support.documents.temporary_names import is_temporary, warn_of_leftovers

_KEY_VARIABLE = "QDRANT_API_KEY"
_IDS_AT_ONCE = 10_000
_MARKING_ALIAS = "vecconv-incomplete-"
"""How a server before 1.16, which has no metadata, marks a collection."""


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
        self.writers = ServerLock(self._names, self._create_lock, self._drop, notes)
        try:
            self.refresh()
        except BaseException:
            client.close()
            raise

    def refresh(self) -> None:
        self.names, self.aliases = self._names(), dict[str, str]()
        self._marking_aliases: dict[str, str] = {}
        for its in self.client.get_aliases().aliases:
            if its.alias_name.startswith(_MARKING_ALIAS):
                self._marking_aliases[its.collection_name] = its.alias_name
            else:
                self.aliases[its.alias_name] = its.collection_name

    def _names(self) -> list[str]:
        return [its.name for its in self.client.get_collections().collections]

    def _create_lock(self, name: str) -> None:
        self.client.create_collection(name, models().VectorParams(size=1, distance="Dot"))

    def _drop(self, name: str) -> None:
        self.client.delete_collection(name)

    def collections(self) -> list[str]:
        warn_of_leftovers(set(self.names) - set(self.aliases.values()), self.notes)
        return public_names(self.names, self.aliases)

    def find(self, name: str) -> str | None:
        return name if name in (*self.collections(), *self.names, *self.aliases) else None

    def resolved(self, name: str) -> str:
        return self.aliases.get(name, name)

    def lock(self, collection: str) -> None:
        """Under the one name that all its aliases lead to, and that a replacement keeps."""
        stored = self.resolved(collection)
        aliases = [alias for alias, its in self.aliases.items() if its == stored]
        self.writers.acquire(min(aliases, default=stored) if is_temporary(stored) else stored)
        self.refresh()

    def attachments(self, collection: str) -> Attachments:
        info = self.client.get_collection(stored := self.resolved(collection))
        usual = self.writers.usual(self.config)
        found = attachments_of(
            collection, stored, _config_of(info), usual, info.payload_schema, self.aliases
        )
        return replace(found, is_ours=False)  # to refill is safer than to delete and create

    def config(self, name: str) -> Config:
        config = _config_of(self.client.get_collection(name))
        if name in self._marking_aliases:
            config["metadata"][INCOMPLETE] = True
        return config

    def update_metadata(self, name: str, changes: Cells) -> None:
        """The server removes those that are None."""
        self.client.update_collection(name, metadata=changes)
        if not changes[INCOMPLETE]:
            self.refresh()
            if alias := self._marking_aliases.pop(name, None):
                self._change_alias({"delete_alias": {"alias_name": alias}})
        elif INCOMPLETE not in _config_of(self.client.get_collection(name))["metadata"]:
            self.notes.warn(
                "this server keeps no metadata for a collection, so the columns' types and the "
                "table's metadata will not be restored"
            )
            self.set_alias((_MARKING_ALIAS + name)[:255], name)

    def set_alias(self, alias: str, name: str) -> None:
        self._change_alias({"create_alias": {"alias_name": alias, "collection_name": name}})

    def _change_alias(self, action: Config) -> None:
        self.client.update_collection_aliases(
            models().ChangeAliasesOperation(actions=[action]).actions
        )

    def count(self, name: str) -> int:
        try:
            return int(self.client.count(name, exact=True).count)
        except ConnectionError as error:
            if "exact search disabled" not in str(error).lower():  # by strict mode
                raise
        return sum(map(len, self.ids(name)))

    def ids(self, name: str) -> Iterator[list[Any]]:
        for points in self._scroll(name, Paging(_IDS_AT_ONCE), lambda: {"with_payload": False}):
            yield [point.id for point in points]

    def read(self, collection: str, source: Source, options: ReadOptions) -> Reading:
        name = self.resolved(collection)  # an alias may move meanwhile
        config, ids = self.config(name), ids_for(wanted_ids(source, options))
        pages = partial(self._pages, name, ids=ids)
        return read_points(config, len(ids) or self.count(name), pages, source, options)

    def _pages(
        self, collection: str, names: list[str], paging: Paging, ids: Sequence[int | str] = ()
    ) -> Iterator[Page]:
        def parts() -> Config:
            wanted = names if paging.wants_cells else names[:1]
            return {
                "with_payload": paging.wants_cells or [KEY_FIELD],
                "with_vectors": "" in wanted or wanted,
            }

        def retrieved(part: slice) -> Any:
            return self.client.retrieve(collection, ids[part], **parts())

        asked = paging.portions.each(len(ids), retrieved)
        for points in asked if ids else self._scroll(collection, paging, parts):
            yield page_of(((p.id, _named(p.vector), p.payload or {}) for p in points), names)

    def _scroll(self, name: str, paging: Paging, parts: Callable[[], Config]) -> Iterator[Any]:
        def page(limit: int) -> Any:
            return self.client.scroll(name, limit=limit, offset=offset, **parts())

        offset = None
        while True:
            points, offset = paging.portions.first(paging.rows, page)
            yield points
            if offset is None:
                return

    def reuse(self) -> bool:
        self.writers.release()
        return True

    def close(self) -> None:
        try:
            self.writers.release()
        finally:
            self.client.close()


def _config_of(info: Any) -> Config:
    config: Config = info.config.model_dump(mode="json")
    indexes = {name: its.model_dump(mode="json") for name, its in info.payload_schema.items()}
    config["payload_indexes"] = {n: its["params"] or its["data_type"] for n, its in indexes.items()}
    return {**config.pop("params"), **config, "metadata": config.get("metadata") or {}}


def _named(vectors: Any) -> Cells:
    if not isinstance(vectors, dict):
        return {"": vectors}
    return {name: its if type(its) is list else dict(its) for name, its in vectors.items()}
