"""LangChain's own classes."""

import pytest

from tests.frameworks.applications import (
    COLLECTION,
    DIM,
    IDS,
    METADATA,
    TEXTS,
    Application,
    embed,
)

Embeddings = pytest.importorskip("langchain_core.embeddings").Embeddings
STORES = ["chroma", "faiss", "lance", "postgres", "qdrant"]


class Model(Embeddings):
    def __init__(self, unit=True):
        self.unit = unit

    def embed_query(self, text):
        return embed(text, self.unit)

    def embed_documents(self, texts):
        return list(map(self.embed_query, texts))


def driver_url(place):
    return place.location.replace("postgresql://", "postgresql+psycopg://")


class LangChain(Application):
    model = Model

    @classmethod
    def write(cls, place, unit=True, name=None, texts=TEXTS, metadata=METADATA, ids=IDS):
        """With the class's defaults."""
        model, path, names = Model(unit), place.location, {}
        if place.store == "chroma":
            import chromadb
            from langchain_chroma import Chroma

            names["client"] = chromadb.PersistentClient(path)
            store = Chroma(name or "langchain", model, client=names["client"])
        elif place.store == "qdrant":
            from langchain_qdrant import QdrantVectorStore
            from qdrant_client import QdrantClient, models

            client = names["client"] = QdrantClient(path=path)
            vectors = models.VectorParams(size=DIM, distance="Cosine")
            client.create_collection(name or COLLECTION, vectors)
            store = QdrantVectorStore(client, name or COLLECTION, model)
        elif place.store == "postgres":
            from langchain_postgres import PGVector

            store = PGVector(
                model, connection=driver_url(place), collection_name=name or COLLECTION
            )
        elif place.store == "lance":
            from langchain_community.vectorstores import LanceDB

            store = LanceDB(embedding=model, uri=path)
            # It takes the struct's fields from the first row.
            fields = dict.fromkeys(field for row in metadata for field in row)
            metadata = [fields | row for row in metadata]
        else:
            from langchain_community.vectorstores import FAISS

            FAISS.from_texts(texts, model, metadata, ids).save_local(path)
            return place
        with cls(place.store, {**names, "store": store}):
            store.add_texts(texts, metadata, ids=ids)
        return place

    def search(self, query, top, source=None):
        asked = dict(self.names.get("search", {}))
        if source and self.kind == "qdrant":
            from qdrant_client.models import FieldCondition, Filter, MatchValue

            match = FieldCondition(key="metadata.source", match=MatchValue(value=source))
            asked["filter"] = Filter(must=[match])
        elif source and self.kind == "lance":
            asked |= {"filter": f"metadata.source = '{source}'", "prefilter": True}
        elif source:
            asked["filter"] = {"source": source}
        return list(map(self._hit, self.store.similarity_search(query, top, **asked)))

    def _hit(self, document):
        key, text, metadata = document.id, document.page_content, dict(document.metadata)
        if self.kind == "qdrant":  # the class adds these two
            key, _ = metadata.pop("_id"), metadata.pop("_collection_name")
        if self.kind == "lance":  # the class gives no ids, and a struct has all its fields
            rows = self.store.get_table().to_arrow().to_pylist()
            (key,) = (row["id"] for row in rows if row["text"] == text)
            metadata = {name: value for name, value in metadata.items() if value is not None}
        return key, text, metadata

    def add(self, key, text, metadata):
        self.store.add_texts([text], [metadata], ids=[key])

    def delete(self, key):
        self.store.delete([key])

    def close(self):
        super().close()
        if self.kind == "postgres" and "engine" not in self.names:
            self.store._engine.dispose()
