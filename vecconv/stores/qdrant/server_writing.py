"""Writing to a Qdrant server. It cannot rename, so a collection is marked until it is complete."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from vecconv.core.batch import Batch, Schema
from vecconv.core.errors import show
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.core.store import Mode, Transaction
from vecconv.stores.qdrant.points import PointMaker, check_name, models
from vecconv.stores.qdrant.server import QdrantServer
from vecconv.stores.qdrant.settings import OF_COLLECTION
from vecconv.stores.support.documents.cells import INCOMPLETE, Cells, may_round
from vecconv.stores.support.documents.staging import Request, StagedCollection


class ServerWrite(StagedCollection):
    """As it is, this appends and refills."""

    def __init__(self, server: QdrantServer, name: str, schema: Schema, mode: Mode) -> None:
        super().__init__(server, name, schema, mode, notes := server.notes)
        self._server, self._client, self.lock = server, server.client, server.writers
        self._stored = server.resolved(name)  # an alias may move meanwhile
        old = server.config(self._stored) if mode in ("append", "merge", "refill") else None
        if old and old.get("sharding_method") == "custom":
            raise notes.error("the collection has custom shard keys, which the rows lack")
        self._maker = PointMaker(schema, old, notes, mode in ("append", "merge"), may_round)
        self.description = self._maker.description

    def encoded(self, batch: Batch) -> Request:
        return self._maker.encoded(batch)

    def _create(self, name: str, marks: Cells) -> None:
        config, is_new = self._maker.config, self.mode in ("create", "replace")
        own = {part: config[part] for part in OF_COLLECTION if is_new and part in config}
        asked = models().CreateCollection(
            vectors=config["vectors"], sparse_vectors=config.get("sparse_vectors"), **own
        )
        own = {part: getattr(asked, part) for part in own}
        self._client.create_collection(
            name,
            asked.vectors,
            asked.sparse_vectors,
            metadata=self.description.entries | marks,
            **own,
        )
        # Ahead of the points, as only then does the graph get links for these fields.
        for field, kind in config["payload_indexes"].items() if is_new else ():
            index = models().CreateFieldIndex(field_name=field, field_schema=kind)
            self._client.create_payload_index(name, field, index.field_schema)

    def create_temporary(self) -> None:
        self._create(self.temporary, {})

    def drop_temporary(self) -> None:
        self._client.delete_collection(self.temporary)

    def send(self, collection: str, request: Request) -> None:
        (ids, vectors, payloads), name = request, self._maker.vector_name
        if self.schema.carried_vectors:  # a batch would need each vector in every point
            points = list(map(self._maker.point, ids, vectors.tolist(), payloads))
        else:
            values = {name: vectors.tolist()} if name else vectors.tolist()
            points = models().Batch.model_construct(ids=ids, vectors=values, payloads=payloads)
        self._client.upsert(self._target(collection), points, wait=True)

    def _target(self, collection: str) -> str:
        return self._stored if collection == self.name else collection

    def overwrite(self, request: Request, old: dict[Any, Any]) -> None:
        self.send(self.name, request)

    def update(self, request: Request, old: dict[Any, Any]) -> None:
        ids, vectors, payloads = request
        points = map(self._maker.point, ids, vectors.tolist(), payloads, map(old.get, ids))
        self._client.upsert(self._stored, list(points), wait=True)

    def count(self, collection: str) -> int:
        return self._server.count(self._target(collection))

    def present(self, ids: list[Any]) -> list[Any]:
        return [point.id for point in self._client.retrieve(self._stored, ids, with_payload=False)]

    def delete(self, ids: list[Any]) -> None:
        self._client.delete(self._stored, models().PointIdsList(points=ids), wait=True)

    def stored_ids(self) -> Iterator[list[Any]]:
        return self._server.ids(self._stored)

    def fetch(self, ids: list[Any]) -> dict[Any, Any]:
        points = self._client.retrieve(self._stored, ids, with_payload=True, with_vectors=True)
        return {point.id: (point.vector or {}, point.payload) for point in points}

    def restore(self, rows: dict[Any, Any]) -> None:
        point = models().PointStruct.model_construct
        points = [point(id=its, vector=row[0], payload=row[1]) for its, row in rows.items()]
        self._client.upsert(self._stored, points, wait=True)

    def stored_metadata(self) -> Cells:
        return dict(self._server.config(self._stored)["metadata"])

    def update_metadata(self, changes: Cells) -> None:
        self._server.update_metadata(self._stored, changes)

    def take_name(self) -> None:
        raise AssertionError("the collection has its name")


class _MarkedWrite(ServerWrite):
    """It creates the collection under its name, with a mark that only this run would make."""

    def __init__(self, server: QdrantServer, name: str, schema: Schema, mode: Mode) -> None:
        check_name(name, 255, "--collection-name", server.notes)
        super().__init__(server, name, schema, mode)
        self._mark, self._has_created = self.temporary, False

    def _create_marked(self) -> None:
        self._create(self.name, {INCOMPLETE: self._mark})
        self._has_created = True
        if not self.stored_metadata():
            self.update_metadata({INCOMPLETE: self._mark})

    def _is_ours(self) -> bool:
        """Another program may have taken the name, and the answer to our request may be lost."""
        self._server.refresh()
        if self.name not in self._server.names:
            return False
        return self._has_created or self.stored_metadata().get(INCOMPLETE) == self._mark


class NewCollection(_MarkedWrite):
    def write(self, batches: Iterable[Batch]) -> None:
        self.temporary = self.name
        super().write(batches)

    def create_temporary(self) -> None:
        self._create_marked()

    def drop_temporary(self) -> None:
        if self._is_ours():
            super().drop_temporary()

    def read_back(self, source: Source, options: ReadOptions) -> Reading:
        return super().read_back(source, replace(options, ignore_count=True))

    def take_name(self) -> None:
        self.owns_temporary = False  # a request may take effect though its answer is lost
        self.update_metadata({INCOMPLETE: None})

    def has_taken_name(self) -> bool:
        self._server.refresh()
        self.owns_temporary = bool(self.stored_metadata().get(INCOMPLETE))
        return not self.owns_temporary


class Replacement(_MarkedWrite):
    """The new rows are all on the server before the old ones go, so they are sent twice."""

    def write(self, batches: Iterable[Batch]) -> None:
        self.notes.remark(
            f"Qdrant cannot replace a collection at once: a kill after {show(self.name, 200)} is "
            f"deleted leaves the new rows, all of them, as {self.temporary}"
        )
        self._old: str | None = self._stored
        self._stored = self.name
        self.spool(batches)
        self.fill(self.requests)

    def take_name(self) -> None:
        self.owns_temporary = False
        self._client.delete_collection(self._old)
        self._old = None
        self._create_marked()
        self.send_all(self.name, self.requests)
        self.update_metadata({INCOMPLETE: None})
        self.owns_temporary = True

    def has_taken_name(self) -> bool:
        """Once the old rows are gone, an alias is the one quick way to leave the new ones."""
        try:
            is_ours = self._is_ours()
            if is_ours and self.stored_metadata().get(INCOMPLETE):
                self._client.delete_collection(self.name)
            elif is_ours or self._old in self._server.names:
                self.owns_temporary = True
                return is_ours
            self._server.set_alias(self.name, self.temporary)
        except OSError:
            self.notes.warn(f"the new rows are all in the collection {self.temporary}")
            raise
        self.notes.warn(f"{show(self.name, 200)} is left as an alias of {self.temporary}")
        return True


class WritableQdrantServer(QdrantServer):
    def begin(self, collection: str, schema: Schema, mode: Mode) -> Transaction:
        kind = {"create": NewCollection, "replace": Replacement}.get(mode, ServerWrite)
        return kind(self, collection, schema, mode)
