"""Chroma and Qdrant through their own clients, as folders and as servers."""

import atexit
import os
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
import uuid
import warnings
from contextlib import closing, contextmanager
from functools import cache

from tests.stores.clients import Client
from tests.stores.qdrant_mock import Loopback, QdrantMock, bound_socket

# Said by nearly every run. Tests of their own ask for them.
USUAL_WARNINGS = "has the temporary"


class DocumentClient(Client):
    keyless = False
    exact_metric = "l2"

    def __init__(self, folder):
        super().__init__(folder)
        warnings.filterwarnings("ignore", f".*({USUAL_WARNINGS})")

    def obey(self, command):
        with self.opened() as client:
            exec(command, {"client": client})


class ChromaClient(DocumentClient):
    name, modules = "chroma", ("chromadb",)
    odd_names = ("select", "Mixed-Case", "a.b_c")
    odd_column_names = (*Client.odd_column_names, "", "#a", "$a", "chroma:document", "vecconv_json")

    def opened(self):
        import chromadb

        settings = chromadb.Settings(anonymized_telemetry=False)
        return closing(chromadb.PersistentClient(self.location, settings))

    def collections(self):
        if not (isinstance(self.location, str) or self.location.exists()):
            return []
        with self.opened() as client:
            return [collection.name for collection in client.list_collections()]

    def rows(self, collection):
        with self.opened() as client:
            parts = ["embeddings", "documents", "metadatas"]
            found = client.get_collection(collection).get(include=parts)
        rows = zip(*(found[part] for part in ("ids", *parts)), strict=True)
        return [{"id": i, "embedding": v, "text": t, **(m or {})} for i, v, t, m in rows]

    def nearest(self, collection, vector):
        with self.opened() as client:
            return client.get_collection(collection).query([vector], n_results=1)["ids"][0][0]

    def create(self, collection, keys, vectors, texts):
        with self.opened() as client:
            client.create_collection(collection).add(list(keys), vectors, documents=texts)

    def attach(self, collection):
        with self.opened() as client:
            found = client.get_collection(collection)
            found.modify(metadata={**(found.metadata or {}), "by_text": 1})

    def is_attached(self, collection):
        with self.opened() as client:
            return "by_text" in client.get_collection(collection).metadata


@cache
def chroma_port():
    """Of a `chroma run` that lasts as long as the tests."""
    folder = tempfile.mkdtemp()
    with bound_socket() as held:
        port = held.getsockname()[1]
    command = [sys.executable, "-c", "from chromadb.cli.cli import app; app()", "run"]
    command += ["--path", folder, "--host", "127.0.0.1", "--port", str(port)]
    server = subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=folder)
    atexit.register(lambda: (server.kill(), server.wait(), shutil.rmtree(folder)))
    while server.poll() is None:
        try:
            urllib.request.urlopen(f"http://127.0.0.1:{port}/api/v2/heartbeat").close()
            return port
        except OSError:
            time.sleep(0.1)
    raise RuntimeError("chroma run has ended")


class ChromaServerClient(ChromaClient):
    def __init__(self, folder):
        super().__init__(folder)
        self.port, self.database = chroma_port(), f"test_{os.urandom(6).hex()}"
        self.location = f"chroma://127.0.0.1:{self.port}/{self.database}"
        request = urllib.request.Request(
            f"http://127.0.0.1:{self.port}/api/v2/tenants/default_tenant/databases",
            f'{{"name": "{self.database}"}}'.encode(),
            {"Content-Type": "application/json"},
        )
        urllib.request.urlopen(request).close()
        self._client = None

    def forward(self, method, path, body, headers):
        """The server's answer, for a `Loopback` that stands before it."""
        url, kind = f"http://127.0.0.1:{self.port}{path}", "application/json"
        request = urllib.request.Request(url, body, {"Content-Type": kind}, method=method)
        try:
            reply = urllib.request.urlopen(request)
        except urllib.error.HTTPError as error:
            reply = error
        with reply:
            return reply.status, reply.read()

    @contextmanager
    def opened(self):
        import chromadb

        if self._client is None:
            settings = chromadb.Settings(anonymized_telemetry=False)
            place = {"settings": settings, "database": self.database}
            self._client = chromadb.HttpClient("127.0.0.1", self.port, **place)
        yield self._client

    def state(self):
        return {
            name: sorted(map(str, map(sorted, map(dict.items, self.rows(name)))))
            for name in self.collections()
        }

    def close(self):
        if self._client:
            self._client._server._session.close()
            self._client.close()


class QdrantClient(DocumentClient):
    name, modules = "qdrant", ("qdrant_client",)
    odd_names = ("it's odd; --", "Mixed Case", "山 a.b", "%s #1")
    odd_column_names = (*Client.odd_column_names, "", "vecconv_key")

    def opened(self):
        import qdrant_client

        return closing(qdrant_client.QdrantClient(path=str(self.location)))

    def collections(self):
        if not (isinstance(self.location, str) or self.location.exists()):
            return []
        with self.opened() as client:
            aliases = {a.collection_name: a.alias_name for a in client.get_aliases().aliases}
            return [aliases.get(c.name, c.name) for c in client.get_collections().collections]

    def rows(self, collection):
        with self.opened() as client:
            points, _ = client.scroll(collection, limit=10**6, with_vectors=True)
        return [
            {"id": p.payload.get("vecconv_key", p.id), "embedding": p.vector, **p.payload}
            for p in points
        ]

    def nearest(self, collection, vector):
        with self.opened() as client:
            (point,) = client.query_points(collection, vector, limit=1).points
        return point.payload.get("vecconv_key", point.id)

    def attach(self, collection):
        with self.opened() as client:
            client.update_collection(collection, metadata={"by_text": 1})

    def is_attached(self, collection):
        with self.opened() as client:
            return "by_text" in client.get_collection(collection).config.metadata

    def create(self, collection, keys, vectors, texts):
        """Qdrant takes no words as ids, so those go where the docs say."""
        from qdrant_client import models

        ids = [str(uuid.uuid5(uuid.NAMESPACE_URL, key)) for key in keys]
        payloads = [{"text": t, "vecconv_key": k} for k, t in zip(keys, texts, strict=True)]
        with self.opened() as client:
            settings = models.VectorParams(size=vectors.shape[1], distance="Dot")
            client.create_collection(collection, settings)
            client.upsert(collection, models.Batch(ids=ids, vectors=vectors, payloads=payloads))


class QdrantServerClient(QdrantClient):
    modules = ("qdrant_client", "qdrant_edge")
    keeps_order = False

    def __init__(self, folder):
        import qdrant_client

        super().__init__(folder)
        self._shards = tempfile.TemporaryDirectory()
        self.mock = self.answer = self.forward = QdrantMock(self._shards.name)
        self._server = Loopback(lambda *request: self.answer(*request))
        self.port = self._server.port
        self.location = f"qdrant://127.0.0.1:{self.port}"
        self._direct = Loopback(self.mock)  # past any fault that a test sets as `answer`
        url = f"http://127.0.0.1:{self._direct.port}"
        self._client = qdrant_client.QdrantClient(url, check_compatibility=False)

    @contextmanager
    def opened(self):
        yield self._client

    def state(self):
        return {name: self.rows(name) for name in self.collections()}

    def close(self):
        for part in (self._client, self._server, self._direct, self.mock):
            part.close()
        self._shards.cleanup()


DOCUMENT_CLIENTS = [ChromaClient, ChromaServerClient, QdrantClient, QdrantServerClient]
