"""LlamaIndex's own classes."""

import pytest

from tests.frameworks.applications import COLLECTION, DIM, IDS, METADATA, TEXTS, Application, embed

core = pytest.importorskip("llama_index.core")
schema = pytest.importorskip("llama_index.core.schema")
types = pytest.importorskip("llama_index.core.vector_stores.types")
STORES = ["chroma", "lance", "postgres", "qdrant"]


class Model(core.embeddings.BaseEmbedding):
    unit: bool = True

    def _get_text_embedding(self, text):
        return embed(text, self.unit)

    _get_query_embedding = _get_text_embedding

    async def _aget_query_embedding(self, query):
        return embed(query, self.unit)


def node(key, text, metadata, unit=True):
    related = {"1": {"node_id": f"source of {key}"}, "2": {"node_id": IDS[0], "hash": "h"}}
    return schema.TextNode(
        id_=key,
        text=text,
        metadata=dict(metadata),
        embedding=embed(text, unit),
        relationships=related,
        excluded_llm_metadata_keys=["page"],
        start_char_idx=7,
    )


def nodes(unit=True, metadata=METADATA):
    return [node(*row, unit) for row in zip(IDS, TEXTS, metadata, strict=True)]


class LlamaIndex(Application):
    @staticmethod
    def model(unit):
        return Model(unit=unit)

    @classmethod
    def write(cls, place, unit=True, given=None):
        """With the class's defaults."""
        path, names, given = place.location, {}, given or nodes(unit)
        if place.store == "chroma":
            import chromadb
            from llama_index.vector_stores.chroma import ChromaVectorStore

            names["client"] = chromadb.PersistentClient(path)
            store = ChromaVectorStore(names["client"].create_collection(COLLECTION))
        elif place.store == "qdrant":
            from llama_index.vector_stores.qdrant import QdrantVectorStore
            from qdrant_client import QdrantClient

            names["client"] = QdrantClient(path=path)
            store = QdrantVectorStore(COLLECTION, names["client"], index_doc_id=False)
        elif place.store == "postgres":
            from llama_index.vector_stores.postgres import PGVectorStore

            urls = (path.replace("://", f"+{driver}://") for driver in ("psycopg2", "asyncpg"))
            store = PGVectorStore(*urls, COLLECTION, embed_dim=DIM)
        elif place.store == "lance":
            from llama_index.vector_stores.lancedb import LanceDBVectorStore

            store = LanceDBVectorStore(path, COLLECTION)
        else:
            core.VectorStoreIndex(given, embed_model=Model()).storage_context.persist(path)
            return place
        with cls(place.store, {**names, "store": store}):
            store.add(given)
        return place

    def nodes(self, query="any", top=20, source=None):
        only = [types.MetadataFilter(key="source", value=source)] if source else None
        filters = only and types.MetadataFilters(filters=only)
        retriever = self.names["index"].as_retriever(similarity_top_k=top, filters=filters)
        return [hit.node for hit in retriever.retrieve(query)]

    def search(self, query, top, source=None):
        return [(n.node_id, n.get_content(), n.metadata) for n in self.nodes(query, top, source)]

    def add(self, key, text, metadata):
        self.names["index"].insert_nodes([node(key, text, metadata, self.names["embeddings"].unit)])

    def delete(self, key):
        """By its source document."""
        (source,) = (one.ref_doc_id for one in self.nodes() if one.node_id == key)
        if self.kind == "lance":  # the class puts the id in double quotes, which LanceDB refuses
            self.store.table.delete(f"{self.store.doc_id_key} = '{source}'")
        else:
            self.names["index"].delete_ref_doc(source)

    def close(self):
        super().close()
        if self.kind == "postgres" and self.store.client:
            self.store.client.dispose()
