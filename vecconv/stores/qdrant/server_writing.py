"""Writing to a Qdrant server. It cannot rename a collection, so the name becomes an alias."""

from typing import TYPE_CHECKING, Any

from vecconv.core.batch import Batch, Schema
from vecconv.core.errors import show
from vecconv.core.store import Mode
from vecconv.stores.qdrant.points import PointMaker, check_name, models
from vecconv.stores.support.documents.staging import Request, StagedCollection, is_temporary

if TYPE_CHECKING:
    from vecconv.stores.qdrant.server import QdrantServer


class ServerWrite(StagedCollection):
    def __init__(self, server: "QdrantServer", name: str, schema: Schema, mode: Mode) -> None:
        super().__init__(server, name, schema, mode, notes := server.notes)
        self._server, self._client = server, server.client
        if mode == "create":
            check_name(name, 255, "--collection-name", notes)
        self._maker = PointMaker(schema, server.config(name) if mode == "append" else None, notes)
        if mode == "replace" and name in server.names:
            notes.warn(
                f"Qdrant cannot replace a collection at once: a kill after {show(name, 200)} is "
                f"deleted leaves the new rows, all of them, as {self.temporary}"
            )

    def encoded(self, batch: Batch) -> Request:
        return self._maker.encoded(batch)

    def create_temporary(self) -> None:
        config = models().CreateCollection(**self._maker.config)
        self._client.create_collection(self.temporary, config.vectors, metadata=config.metadata)
        self.owns_temporary = True
        if config.metadata and not self._server.config(self.temporary)["metadata"]:
            self.notes.warn(
                "this server keeps no metadata for a collection, so the columns' types and the "
                "table's metadata will not be restored"
            )

    def drop_temporary(self) -> None:
        self._client.delete_collection(self.temporary)

    def send(self, collection: str, request: Request) -> None:
        (ids, vectors, payloads), name = request, self._maker.vector_name
        values = {name: vectors.tolist()} if name else vectors.tolist()
        points = models().Batch.model_construct(ids=ids, vectors=values, payloads=payloads)
        self._client.upsert(collection, points, wait=True)

    def count(self, collection: str) -> int:
        return int(self._client.count(collection, exact=True).count)

    def present(self, ids: list[Any]) -> list[Any]:
        return [point.id for point in self._client.retrieve(self.name, ids, with_payload=False)]

    def delete(self, ids: list[Any]) -> None:
        self._client.delete(self.name, models().PointIdsList(points=ids), wait=True)

    def take_name(self) -> None:
        aliases, name = self._server.aliases, self.name
        old = aliases.get(name, name)
        # Where the name is an alias of someone else's collection, only the alias moves.
        drops_old = self.mode == "replace" and (old == name or is_temporary(old))
        moved = {name, *(alias for alias in aliases if drops_old and aliases[alias] == old)}
        changes: list[dict[str, Any]] = []
        if old != name:
            changes += [{"delete_alias": {"alias_name": alias}} for alias in moved]
        changes += [
            {"create_alias": {"alias_name": alias, "collection_name": self.temporary}}
            for alias in moved
        ]
        actions = models().ChangeAliasesOperation(actions=changes).actions
        self.owns_temporary = False  # a request may take effect though its answer is lost
        try:
            if drops_old and old == name:
                self._client.delete_collection(old)
            self._client.update_collection_aliases(actions)
        except OSError as error:
            raise OSError(f"{error}; the new rows are all in {self.temporary}") from None
        if drops_old and old != name:
            try:
                self._client.delete_collection(old)
            except OSError as error:
                self.notes.warn(f"the old collection is left as {old} ({error})")
