"""Milvus' requests, in pymilvus' messages. A server or the engine of Milvus Lite answers them."""

import json
import os
import re
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

from vecconv.core.errors import show
from vecconv.core.extras import import_extra
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.core.store import Attachments, Database
from vecconv.stores.milvus.messages import DENSE, DYNAMIC, INT64, SPARSE, MilvusCollection, column
from vecconv.stores.milvus.reading import Columns, read_entities
from vecconv.stores.support.documents.cells import OURS
from vecconv.stores.support.documents.pages import Paging, wanted_ids
from vecconv.stores.support.documents.temporary_names import is_temporary, warn_of_leftovers

_NO_DOTENV = "PYTHON_DOTENV_DISABLED"
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n", "\r": r"\r"})
_INDEX_NOT_FOUND, _LOADED = 700, 3


def imported(module: str) -> Any:
    """On import, pymilvus would load a `.env` file into the environment."""
    before, os.environ[_NO_DOTENV] = os.environ.get(_NO_DOTENV), "1"
    try:
        return import_extra(module, "milvus", "Milvus")
    finally:
        del os.environ[_NO_DOTENV]
        os.environ.update({} if before is None else {_NO_DOTENV: before})


def entries(settings: dict[str, Any]) -> list[dict[str, str]]:
    return [{"key": name, "value": str(value)} for name, value in settings.items()]


def literal(key: int | str) -> str:
    """Lite has no bound parameters, and the client's own iterator escapes nothing."""
    return f'"{key.translate(_ESCAPES)}"' if isinstance(key, str) else str(key)


def among(field: str, keys: list[Any]) -> str:
    return f"{field} in [{', '.join(map(literal, keys))}]"


def _output_fields(fields: list[str]) -> list[str]:
    return ["*"] if DYNAMIC in fields else fields


def _is_int64(key: str) -> bool:
    return bool(re.fullmatch(r"-?[0-9]{1,19}", key)) and -(2**63) <= int(key) < 2**63


class Refusal(ConnectionError):
    def __init__(self, status: Any) -> None:
        super().__init__(status.reason)
        self.number = status.code


class MilvusService(Database):
    def __init__(self, notes: Notes) -> None:
        self.notes, self._requests = notes, imported("pymilvus.grpc_gen.milvus_pb2")

    @abstractmethod
    def answer(self, method: str, request: Any) -> Any: ...

    def send(self, method: str, request: Any) -> Any:
        reply = self.answer(method, request)
        if (status := getattr(reply, "status", reply)).code or status.error_code:
            raise Refusal(status)
        return reply

    def call(self, method: str, collection: str | None = None, **fields: Any) -> Any:
        fields |= {} if collection is None else {"collection_name": collection}
        return self.send(method, getattr(self._requests, f"{method}Request")(**fields))

    def names(self) -> list[str]:
        return list(self.call("ShowCollections").collection_names)

    def aliases(self, collection: str) -> list[str]:
        return list(self.call("ListAliases", collection).aliases)

    def resolved(self, name: str) -> str | None:
        if not self.call("HasCollection", name).value:
            return None
        return str(self.call("DescribeCollection", name).schema.name)

    def usual_properties(self) -> dict[str, str]:
        return {}

    def collections(self) -> list[str]:
        warn_of_leftovers(names := self.names(), self.notes)
        return sorted(name for name in names if not is_temporary(name))

    def find(self, name: str) -> str | None:
        """The collection's own name, also for an alias, which may move meanwhile."""
        if name in self.names():
            return name
        return self.resolved(name) if re.fullmatch(r"[A-Za-z_]\w{0,254}", name, re.ASCII) else None

    def described(self, name: str, with_indexes: bool = True) -> MilvusCollection:
        reply, indexes = self.call("DescribeCollection", name), {}
        try:
            listed = self.call("DescribeIndex", name).index_descriptions if with_indexes else ()
            for index in listed:
                settings = {pair.key: pair.value for pair in index.params}
                indexes[index.field_name] = json.loads(settings.pop("params", "{}")) | settings
        except Refusal as refusal:
            if refusal.number != _INDEX_NOT_FOUND and "no index" not in str(refusal):
                raise
        properties = {pair.key: pair.value for pair in reply.properties}
        return MilvusCollection.parse(reply.schema.SerializeToString(), properties, indexes)

    def partitions(self, name: str) -> list[str]:
        """Those that its owner made, and not Milvus for a partition key."""
        names = self.call("ShowPartitions", name).partition_names
        return [its for its in names if not re.fullmatch(r"_default(_\d+)?|_pk_\d+", its)]

    def attachments(self, collection: str) -> Attachments:
        stored, usual = self.described(collection), self.usual_properties()
        is_ours = stored.description.dim is not None
        vectors = [n for n, f in stored.fields.items() if f.type in (*DENSE, SPARSE) and is_ours]
        kinds = {
            "field": [n for n, f in stored.fields.items() if not (f.is_key or n in vectors)],
            "index on": [
                n
                for n, its in stored.indexes.items()
                if its["index_type"] != stored.fields[n].usual_index
            ],
            "property": [
                name
                for name, value in stored.properties.items()
                if not name.startswith(OURS) and value != usual.get(name)
            ],
            "partition": self.partitions(collection),
            "alias": self.aliases(collection),
        }
        names = tuple(f"the {kind} {show(n, 200)}" for kind, all_ in kinds.items() for n in all_)
        return Attachments(names, f"client.drop_collection({collection!r})", is_ours)

    def is_loaded(self, name: str) -> bool:
        return bool(self.call("GetLoadState", name).state == _LOADED)

    def load(self, name: str) -> None:
        self.call("LoadCollection", name)

    def query(self, name: str, where: str, fields: list[str], **settings: Any) -> Columns:
        """It sees every write before it, as the default level of a request is Strong."""
        given = {"expr": where, "output_fields": fields, "query_params": entries(settings)}
        reply = self.call("Query", name, **given)
        found = dict(column(data.SerializeToString()) for data in reply.fields_data)
        return {**{field: [] for field in fields}, **found}

    def count(self, name: str) -> int:
        if not self.is_loaded(name):
            self.load(name)
        return sum(self.query(name, "", ["count(*)"])["count(*)"])

    def pages(self, name: str, key: str, fields: list[str], paging: Paging) -> Iterator[Columns]:
        """In the order of the keys, so no row that stays is missed."""

        def page(limit: int) -> Columns:
            return self.query(name, where, _output_fields(fields), limit=limit, iterator=True)

        where = ""
        while keys := (columns := paging.portions.first(paging.rows, page)).get(key):
            where = f"{key} > {literal(max(keys))}"
            yield columns

    def read(self, collection: str, source: Source, options: ReadOptions) -> Reading:
        keys = wanted_ids(source, options)
        stored = self.described(collection, with_indexes=not keys)  # Lite counts rows for those
        if keys and not self.is_loaded(collection):
            self.load(collection)
        count, key = len(keys) or self.count(collection), stored.key
        if not source.assumed_dim and self.partitions(collection):
            source.notes.remark("the rows of all partitions are read as one table")

        def pages(fields: list[str], paging: Paging) -> Iterator[Columns]:
            if not keys:
                return self.pages(collection, key.name, fields, paging)
            ids: list[Any] = list(keys)
            if key.type == INT64:  # an empty list is no expression
                ids = [0, *(int(its) for its in ids if _is_int64(its))]
            return iter([self.query(collection, among(key.name, ids), _output_fields(fields))])

        return read_entities(stored, count, pages, source, options)
