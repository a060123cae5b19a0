"""LangChain's layout in each store."""

from collections.abc import Iterable
from dataclasses import replace

from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import VECTOR_NAME, Batch, Schema
from vecconv.core.notes import Notes
from vecconv.core.reading import Reading
from vecconv.core.store import Database, Store
from vecconv.frameworks import clients
from vecconv.frameworks.clients import call
from vecconv.frameworks.documents import Documents, flattened
from vecconv.frameworks.framework import (
    Destination,
    Framework,
    Layout,
    MilvusLayout,
    NestedLayout,
    StructLayout,
)
from vecconv.frameworks.langchain.faiss import FaissFolder
from vecconv.frameworks.langchain.shared_table import PREFIX, WithSharedTable

NAME = "langchain"
_POSTGRES_DISTANCES = {"l2": "EUCLIDEAN", "dot": "MAX_INNER_PRODUCT"}


class LangChainChroma(Layout):
    default_collection, is_flat = NAME, True

    def shows(self, schema: Schema, collection: str) -> bool:
        return schema.framework == NAME or collection == NAME

    def open_with(self, schema: Schema, to: Destination) -> list[str]:
        given = "client=client", "embedding_function=embeddings"
        return [
            "from langchain_chroma import Chroma",
            *clients.chroma_client(to.location),
            f"store = {call('Chroma', *given, collection_name=to.collection)}",
        ]


class LangChainQdrant(NestedLayout):
    metric, vector_name = "cosine", None

    def shows(self, schema: Schema, collection: str) -> bool:
        payload = {n.partition(".")[0] for n in schema.columns if n not in schema.further_vectors}
        return schema.framework == NAME or payload == {self.text, self.metadata}

    def open_with(self, schema: Schema, to: Destination) -> list[str]:
        name = {"l2": "EUCLID", "dot": "DOT", "l1": "MANHATTAN"}.get(schema.metric or "")
        vector = None if schema.vector_name == VECTOR_NAME else schema.vector_name
        given = ["client", repr(to.collection), "embeddings"]
        given += [f"distance=Distance.{name}"] * bool(name)
        return [
            "from langchain_qdrant import QdrantVectorStore",
            *["from qdrant_client.models import Distance"] * bool(name),
            *clients.qdrant_client(to.location),
            f"store = {call('QdrantVectorStore', *given, vector_name=vector)}",
        ]


class LangChainMilvus(MilvusLayout):
    metric, default_collection, is_flat = "l2", "LangChainCollection", True
    key_name, vector_name = "pk", "vector"

    def shows(self, schema: Schema, collection: str) -> bool:
        is_marked = schema.framework == NAME or schema.key_name == self.key_name
        return is_marked and self.text in schema.columns

    def open_with(self, schema: Schema, to: Destination) -> list[str]:
        imports, connection = clients.milvus_connection(to.location)
        given = ["embeddings", repr(to.collection), f"connection_args=dict({connection})"]
        if theirs := {"cosine": "COSINE", "dot": "IP"}.get(schema.metric or ""):
            given.append(f"index_params={{'index_type': 'AUTOINDEX', 'metric_type': {theirs!r}}}")
        key = None if schema.key_name == self.key_name else schema.key_name
        store = call("Milvus", *given, enable_dynamic_field=True, primary_field=key)
        return [*imports, "from langchain_milvus import Milvus", f"store = {store}"]


class LangChainLanceDB(StructLayout):
    default_collection = "vectorstore"

    def shows(self, schema: Schema, collection: str) -> bool:
        is_marked = schema.framework == NAME or collection == self.default_collection
        return is_marked and self.text in schema.columns

    def has_columns_of(self, schema: Schema) -> bool:
        is_struct = str(schema.column_types.get(self.metadata)).startswith("struct<")
        return (
            is_struct
            and schema.columns == (schema.text_name, self.metadata)
            and schema.text_name == self.text
        )

    def open_with(self, schema: Schema, to: Destination) -> list[str]:
        folder = clients.lance_folder(to.location, to.collection)
        metric = None if schema.metric in (None, self.metric) else schema.metric
        # In its default mode, adding a document would delete all the others.
        named = {"uri": folder, "table_name": to.collection, "mode": "append", "distance": metric}
        return [
            "from langchain_community.vectorstores import LanceDB",
            f"store = {call('LanceDB', 'embedding=embeddings', **named)}",
            *[f"search = {{'metrics': {metric!r}}}  # give each search **search"] * bool(metric),
        ]


class PGVector(NestedLayout):
    """See `shared_table`."""

    metric, default_collection, text, metadata = "cosine", NAME, "document", "cmetadata"

    def shows(self, schema: Schema, collection: str) -> bool:
        return collection.startswith(PREFIX)

    def stored_name(self, collection: str) -> str:
        return PREFIX + collection.removeprefix(PREFIX)

    def application_name(self, stored: str) -> str:
        return stored.removeprefix(PREFIX)

    def stored(self, rows: Reading, documents: Iterable[Documents], to: Destination) -> Reading:
        rows = super().stored(rows, documents, to)
        return rows.with_batches(rows.batches, column_types={self.text: pyarrow().string()})

    def open_with(self, schema: Schema, to: Destination) -> list[str]:
        name = _POSTGRES_DISTANCES.get(schema.metric or "")
        given = ["embeddings", *[f"distance_strategy=DistanceStrategy.{name}"] * bool(name)]
        url, also = clients.postgres_url(to.location), "DistanceStrategy, " * bool(name)
        return [
            f"from langchain_postgres.vectorstores import {also}PGVector",
            f"store = {call('PGVector', *given, connection=url, collection_name=to.collection)}",
        ]


class PGVectorStore(NestedLayout):
    """Only the application makes such a table. It may give fields of the metadata a column."""

    metric, key_name, text, metadata = "cosine", "langchain_id", "content", "langchain_metadata"

    def shows(self, schema: Schema, collection: str) -> bool:
        return schema.key_name == self.key_name and self.text in schema.columns

    def _own_columns(self, to: Destination) -> list[str]:
        others = self.text, self.metadata, f"{self.text}_tsv"
        return [name for name in (to.old.columns if to.old else ()) if name not in others]

    def stored(self, rows: Reading, documents: Iterable[Documents], to: Destination) -> Reading:
        own = self._own_columns(to)
        has_rest = to.old is None or self.metadata in to.old.columns

        def batch(some: Documents) -> Batch:
            columns = {name: [row.get(name) for row in some.metadata] for name in own}
            rest = [{n: v for n, v in row.items() if n not in own} for row in some.metadata]
            others = {self.metadata: rest} if has_rest else flattened(rest)
            return some.with_columns({self.text: some.texts, **columns, **others})

        names = (self.text, *own, *[self.metadata] * has_rest)
        return rows.with_batches(map(batch, documents), columns=names, text_name=self.text)

    def open_with(self, schema: Schema, to: Destination) -> list[str]:
        name = {"l2": "EUCLIDEAN", "dot": "INNER_PRODUCT"}.get(schema.metric or "")
        space, _, table = to.collection.rpartition(".")
        given = ["engine", "embeddings", repr(table)]
        given += [f"distance_strategy=DistanceStrategy.{name}"] * bool(name)
        named = {"schema_name": space or None, "metadata_columns": self._own_columns(to) or None}
        return [
            "from langchain_postgres import PGEngine, PGVectorStore",
            *["from langchain_postgres.v2.indexes import DistanceStrategy"] * bool(name),
            f"engine = PGEngine.from_connection_string({clients.postgres_url(to.location)!r})",
            f"store = {call('PGVectorStore.create_sync', *given, **named)}",
        ]


class LangChain(Framework):
    name, title = NAME, "LangChain"
    objects = (NestedLayout.metadata, PGVector.metadata, PGVectorStore.metadata)
    layouts = {  # noqa: RUF012
        "chroma": (LangChainChroma(),),
        "faiss": (FaissFolder(),),
        "lance": (LangChainLanceDB(),),
        "milvus": (LangChainMilvus(),),
        "postgres": (PGVector(), PGVectorStore()),
        "qdrant": (LangChainQdrant(),),
    }

    def extended(self, database: Database, store: Store, notes: Notes) -> Database:
        return WithSharedTable(database, notes) if store.name == "postgres" else database

    def documents(self, batch: Batch, schema: Schema, notes: Notes) -> Documents:
        index = f"{PGVectorStore.text}_tsv"  # made from the text, for hybrid search
        columns = {name: cells for name, cells in batch.columns.items() if name != index}
        return super().documents(replace(batch, columns=columns), schema, notes)
