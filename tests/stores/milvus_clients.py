"""Milvus Lite through pymilvus, as a folder and as a server."""

import atexit
import os
import shutil
import tempfile
from contextlib import closing, contextmanager
from functools import cache

from tests.stores.clients import Client
from tests.stores.document_clients import DocumentClient


@contextmanager
def served(folder):
    """The port of what `milvus-lite server --host 127.0.0.1` runs, in this process."""
    from milvus_lite.adapter.grpc.server import start_server_in_thread

    server, engine, port = start_server_in_thread(str(folder), host="127.0.0.1")
    with engine:
        try:
            yield port
        finally:
            server.stop(0).wait()


def connected(port, database=""):
    import pymilvus

    url = f"http://127.0.0.1:{port}"
    return closing(pymilvus.MilvusClient(url, db_name=database, dedicated=True))


class MilvusClient(DocumentClient):
    name, modules = "milvus", ("pymilvus", "milvus_lite")
    keeps_order = False
    odd_names = ("select", "Mixed_Case", "_1")
    odd_column_names = (*Client.odd_column_names, "", "$meta", "_seq", "vecconv_json")

    @contextmanager
    def opened(self):
        with served(self.location) as port, connected(port) as client:
            yield client

    def collections(self):
        if not (isinstance(self.location, str) or self.location.exists()):
            return []
        with self.opened() as client:
            return client.list_collections()

    def rows(self, collection):
        with self.opened() as client:
            client.load_collection(collection)
            return [dict(row) for row in client.query(collection, limit=16_384)]

    def nearest(self, collection, vector):
        with self.opened() as client:
            client.load_collection(collection)
            return client.search(collection, [vector], limit=1)[0][0]["id"]

    def create(self, collection, keys, vectors, texts):
        rows = zip(keys, vectors, texts, strict=True)
        with self.opened() as client:
            fields = {"id_type": "string", "max_length": 64, "vector_field_name": "embedding"}
            client.create_collection(collection, vectors.shape[1], metric_type="L2", **fields)
            client.insert(collection, [{"id": k, "embedding": v, "text": t} for k, v, t in rows])

    def attach(self, collection):
        with self.opened() as client:
            client.alter_collection_properties(collection, {"by_text": "1"})

    def is_attached(self, collection):
        with self.opened() as client:
            return "by_text" in client.describe_collection(collection)["properties"]


@cache
def milvus_port():
    """Of a server that lasts as long as the tests."""
    server = served(folder := tempfile.mkdtemp())
    atexit.register(lambda: (server.__exit__(None, None, None), shutil.rmtree(folder)))
    return server.__enter__()


class MilvusServerClient(MilvusClient):
    def __init__(self, folder):
        super().__init__(folder)
        self.port, self.database = milvus_port(), f"test_{os.urandom(6).hex()}"
        self.location = f"milvus://127.0.0.1:{self.port}/{self.database}"
        with connected(self.port) as client:
            client.create_database(self.database)

    def opened(self):
        return connected(self.port, self.database)

    def state(self):
        return {name: sorted(map(str, self.rows(name))) for name in self.collections()}


MILVUS_CLIENTS = [MilvusClient, MilvusServerClient]
