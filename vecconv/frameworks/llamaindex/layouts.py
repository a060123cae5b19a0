"""LlamaIndex's layout in each store."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import VECTOR_NAME, Batch, Schema
from vecconv.core.column import ArrowColumn, to_arrow
from vecconv.core.errors import UsageError
from vecconv.core.notes import Notes
from vecconv.core.reading import Reading
from vecconv.core.store import Database, Store
from vecconv.frameworks import clients
from vecconv.frameworks.clients import call
from vecconv.frameworks.documents import Documents, FieldChange, flattened
from vecconv.frameworks.framework import (
    Destination,
    Framework,
    Layout,
    MilvusLayout,
    NestedLayout,
    StructLayout,
)
from vecconv.frameworks.llamaindex import nodes
from vecconv.frameworks.llamaindex.nodes import CONTENT, NO_SOURCE, read_nodes, stored_fields

NAME = "llamaindex"
_TEXT = "chunk_text"  # for a column beside the metadata, which often has a `text`


def _opening(module: str, store: str, *before: str) -> list[str]:
    return [
        "from llama_index.core import VectorStoreIndex",
        f"from llama_index.vector_stores.{module} import {store.partition('(')[0]}",
        *before,
        f"store = {store}",
        "index = VectorStoreIndex.from_vector_store(store, embed_model=embeddings)",
    ]


def _with_nodes(all_: Iterable[Documents], with_text: bool, to: Destination) -> Iterator[Documents]:
    return (replace(some, metadata=stored_fields(some, with_text, to.notes)) for some in all_)


def _refuse_other_metric(layout: Layout, schema: Schema, to: Destination) -> None:
    if schema.metric not in (layout.metric, to.old and to.old.metric):
        raise UsageError(
            f"LlamaIndex searches this store only by {layout.metric}, and the rows rank otherwise "
            f"by {schema.metric}; "
            + "pass --normalize to keep their ranking, or " * (schema.metric == "cosine")
            + f"pass --metric {layout.metric} to accept that"
        )


class _Flat(Layout):
    def shows(self, schema: Schema, collection: str) -> bool:
        return schema.framework == NAME or CONTENT in schema.columns


class LlamaIndexChroma(_Flat):
    text = _TEXT

    def stored(self, rows: Reading, documents: Iterable[Documents], to: Destination) -> Reading:
        return super().stored(rows, _with_nodes(documents, False, to), to)

    def open_with(self, schema: Schema, to: Destination) -> list[str]:
        store = f"ChromaVectorStore(client.get_collection({to.collection!r}))"
        return _opening("chroma", store, *clients.chroma_client(to.location))


class LlamaIndexQdrant(_Flat):
    metric, vector_name, hides_text = "cosine", None, True

    def stored(self, rows: Reading, documents: Iterable[Documents], to: Destination) -> Reading:
        whole = _with_nodes(documents, True, to)
        batches = (some.with_columns(flattened(some.metadata)) for some in whole)
        return rows.with_batches(batches, columns=(CONTENT,), text_name="", late_columns=True)

    def open_with(self, schema: Schema, to: Destination) -> list[str]:
        vector = None if schema.vector_name == VECTOR_NAME else schema.vector_name
        store = call("QdrantVectorStore", repr(to.collection), "client", dense_vector_name=vector)
        return _opening("qdrant", store, *clients.qdrant_client(to.location))


class LlamaIndexMilvus(MilvusLayout):
    metric, default_collection = "dot", "llamacollection"

    def shows(self, schema: Schema, collection: str) -> bool:
        return CONTENT in schema.columns

    def stored(self, rows: Reading, documents: Iterable[Documents], to: Destination) -> Reading:
        return super().stored(rows, _with_nodes(documents, False, to), to)

    def open_with(self, schema: Schema, to: Destination) -> list[str]:
        imports, connection = clients.milvus_connection(to.location)
        metric = None if schema.metric == self.metric else schema.metric
        named = {"collection_name": to.collection, "similarity_metric": metric}
        lines = _opening("milvus", call("MilvusVectorStore", connection, **named), *imports)
        return [*lines, "store.client.load_collection(store.collection_name)"]


class LlamaIndexLanceDB(StructLayout):
    default_collection, source = "vectors", "doc_id"

    def shows(self, schema: Schema, collection: str) -> bool:
        kind = schema.column_types.get(self.metadata)
        return kind is not None and any(
            kind.field(n).name == CONTENT for n in range(kind.num_fields)
        )

    def stored(self, rows: Reading, documents: Iterable[Documents], to: Destination) -> Reading:
        _refuse_other_metric(self, rows.schema, to)
        rows, text = super().stored(rows, _with_nodes(documents, True, to), to), pyarrow().string()
        struct = rows.schema.column_types[self.metadata]

        def with_source(batch: Batch) -> Batch:
            ids = to_arrow(batch.columns[self.metadata], struct).field(self.source).to_pylist()
            column = ArrowColumn(to_arrow([None if its == NO_SOURCE else its for its in ids], text))
            return replace(batch, columns={self.source: column, **batch.columns})

        types = {self.source: text, **rows.schema.column_types}
        batches = map(with_source, rows.batches)
        return rows.with_batches(batches, columns=tuple(types), column_types=types)

    def open_with(self, schema: Schema, to: Destination) -> list[str]:
        folder = clients.lance_folder(to.location, to.collection)
        return _opening("lancedb", call("LanceDBVectorStore", uri=folder, table_name=to.collection))


class LlamaIndexPostgres(NestedLayout):
    metric, default_collection, key_name = "cosine", NAME, nodes.KEY
    text, metadata = "text", "metadata_"

    def shows(self, schema: Schema, collection: str) -> bool:
        is_named = self.stored_name(self.application_name(collection)) == collection
        return is_named and schema.key_name == self.key_name and self.metadata in schema.columns

    def stored_name(self, collection: str) -> str:
        return nodes.table_name(collection)

    def application_name(self, stored: str) -> str:
        return nodes.collection_name(stored)

    def stored(self, rows: Reading, documents: Iterable[Documents], to: Destination) -> Reading:
        _refuse_other_metric(self, rows.schema, to)
        rows = super().stored(rows, _with_nodes(documents, False, to), to)
        return rows.with_batches(rows.batches, column_types={self.text: pyarrow().string()})

    def open_with(self, schema: Schema, to: Destination) -> list[str]:
        space, _, name = to.collection.rpartition(".")
        urls = (repr(clients.postgres_url(to.location, one)) for one in ("psycopg2", "asyncpg"))
        named = {"table_name": name, "schema_name": space or None, "embed_dim": schema.dim}
        store = call("PGVectorStore", *urls, **named, use_halfvec=schema.dtype == "f2" or None)
        return _opening("postgres", store)


class LlamaIndex(Framework):
    name, title, extras = NAME, "LlamaIndex", "the relationships and settings of LlamaIndex's nodes"
    objects, own_field = (LlamaIndexPostgres.metadata, LlamaIndexLanceDB.metadata), CONTENT
    layouts = {  # noqa: RUF012
        "chroma": (LlamaIndexChroma(),),
        "lance": (LlamaIndexLanceDB(),),
        "milvus": (LlamaIndexMilvus(),),
        "postgres": (LlamaIndexPostgres(),),
        "qdrant": (LlamaIndexQdrant(),),
    }

    def extended(self, database: Database, store: Store, notes: Notes) -> Database:
        if store.name != "postgres":
            return database
        from vecconv.frameworks.llamaindex.tables import WithNodeTables  # which imports the store

        return WithNodeTables(database, notes)

    def documents(self, batch: Batch, schema: Schema, notes: Notes) -> Documents:
        objects = () if CONTENT in batch.columns else self.objects
        return read_nodes(batch, schema.text_name or "", objects, notes)

    def with_texts(self, reading: Reading) -> Reading:
        if reading.text_from or CONTENT not in (schema := reading.schema).columns:
            return reading
        name = _TEXT if "text" in schema.columns else "text"

        def with_column(batch: Batch) -> Batch:
            if CONTENT not in batch.columns:
                return batch
            own = {f"metadata.{n}" if n == name else n: c for n, c in batch.columns.items()}
            return replace(batch, columns={name: nodes.texts_in(own[CONTENT]), **own})

        batches = map(with_column, reading.batches)
        return reading.with_batches(batches, columns=(name, *schema.columns), text_name=name)

    def with_copies_changed(self, batch: Batch, change: FieldChange) -> Batch:
        return nodes.with_nodes_changed(batch, change, self.objects)
