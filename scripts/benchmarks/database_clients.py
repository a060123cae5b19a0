"""Each database's documented bulk calls, by its own client."""

import os
import struct
from collections.abc import Callable
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from uuid import NAMESPACE_URL, uuid5

import numpy as np
import pyarrow as pa

NAME = "vecconv_measured"
SERVER = os.environ.get("VECCONV_TEST_POSTGRES")


@dataclass(frozen=True)
class Rows:
    keys: list
    vectors: np.ndarray
    columns: dict

    def as_arrow(self):
        lists = pa.FixedSizeListArray.from_arrays(self.vectors.ravel(), self.vectors.shape[1])
        return pa.table({"id": self.keys, "embedding": lists, **self.columns})

    def as_tuples(self):
        columns = (column.to_pylist() for column in self.columns.values())
        return zip(self.keys, self.vectors, *columns, strict=True)

    @classmethod
    def of_arrow(cls, table):
        chunks = [chunk.flatten().to_numpy() for chunk in table["embedding"].chunks]
        vectors = np.concatenate(chunks).reshape(len(table), -1)
        return cls(table["id"].to_pylist(), vectors, {n: table[n] for n in ("text", "page")})

    @classmethod
    def of_tuples(cls, tuples, as_array):
        keys, vectors, texts, pages = zip(*tuples, strict=True)
        return cls(list(keys), as_array(vectors), {"text": texts, "page": pages})


def lance_write(place, rows):
    import lance

    lance.write_dataset(rows.as_arrow(), place / f"{NAME}.lance")


def lance_read(place):
    import lance

    return Rows.of_arrow(lance.dataset(place / f"{NAME}.lance").to_table())


def lance_get(place, key):
    import lance

    found = lance.dataset(place / f"{NAME}.lance").to_table(["embedding"], filter=f"id = '{key}'")
    return found["embedding"][0].values.to_numpy()


def duckdb_write(place, rows):
    import duckdb

    columns = (
        f"id TEXT PRIMARY KEY, embedding FLOAT[{rows.vectors.shape[1]}], text TEXT, page BIGINT"
    )
    with duckdb.connect(place) as connection:
        connection.register("given", rows.as_arrow())
        connection.execute(f"CREATE TABLE {NAME} ({columns}); INSERT INTO {NAME} FROM given")


def duckdb_read(place):
    import duckdb

    with duckdb.connect(place, read_only=True) as connection:
        return Rows.of_arrow(connection.sql(f"FROM {NAME}").to_arrow_table())


def duckdb_get(place, key):
    import duckdb

    with duckdb.connect(place, read_only=True) as connection:
        query = f"SELECT embedding FROM {NAME} WHERE id = ?"
        return np.float32(connection.execute(query, [key]).fetchone()[0])


def sqlite_connection(place):
    import apsw
    import sqlite_vec

    connection = apsw.Connection(str(place))
    connection.enable_load_extension(True)
    connection.load_extension(sqlite_vec.loadable_path())
    return closing(connection)


def sqlite_write(place, rows):
    vector = f"embedding float[{rows.vectors.shape[1]}] distance_metric=cosine"
    with sqlite_connection(place) as connection, connection:
        columns = f"id text primary key, {vector}, +text text, +page integer"
        connection.execute(f"CREATE VIRTUAL TABLE {NAME} USING vec0({columns})")
        insert = f"INSERT INTO {NAME} (id, embedding, text, page) VALUES (?, ?, ?, ?)"
        connection.executemany(
            insert, ((k, v.tobytes(), *rest) for k, v, *rest in rows.as_tuples())
        )


def sqlite_read(place):
    def matrix(blobs):
        return np.frombuffer(b"".join(blobs), "<f4").reshape(len(blobs), -1)

    with sqlite_connection(place) as connection:
        query = f"SELECT id, embedding, text, page FROM {NAME}"
        return Rows.of_tuples(connection.execute(query).fetchall(), matrix)


def sqlite_get(place, key):
    with sqlite_connection(place) as connection:
        ((blob,),) = connection.execute(f"SELECT embedding FROM {NAME} WHERE id = ?", [key])
        return np.frombuffer(blob, "<f4")


def postgres_connection(place):
    import psycopg
    from pgvector.psycopg import register_vector

    connection = psycopg.connect(place)
    connection.execute("CREATE EXTENSION IF NOT EXISTS vector")
    register_vector(connection)
    return connection


def postgres_write(place, rows):
    with postgres_connection(place) as connection:
        columns = f"id text, embedding vector({rows.vectors.shape[1]}), text text, page bigint"
        connection.execute(f"CREATE TABLE {NAME} ({columns})")
        with connection.cursor().copy(f"COPY {NAME} FROM STDIN (FORMAT binary)") as copy:
            copy.set_types(["text", "vector", "text", "int8"])
            for row in rows.as_tuples():
                copy.write_row(row)
        connection.execute(f"ALTER TABLE {NAME} ADD PRIMARY KEY (id)")


def postgres_read(place):
    with postgres_connection(place) as connection:
        tuples = connection.execute(f"SELECT * FROM {NAME}", binary=True).fetchall()
        return Rows.of_tuples(tuples, lambda cells: np.array([cell.to_numpy() for cell in cells]))


def postgres_get(place, key):
    import psycopg
    from pgvector.psycopg import register_vector

    with psycopg.connect(place) as connection:
        register_vector(connection)
        query = f"SELECT embedding FROM {NAME} WHERE id = %s"
        return connection.execute(query, [key], binary=True).fetchone()[0].to_numpy()


def postgres_clear(place):
    with postgres_connection(place) as connection:
        connection.execute(f"DROP TABLE IF EXISTS {NAME}")


def copy_write(path, rows):
    """PostgreSQL's binary COPY, as a file."""
    dim, pack = rows.vectors.shape[1], struct.pack
    head = pack(">ihh", 4 + 4 * dim, dim, 0)
    with open(path, "wb") as file:
        file.write(b"PGCOPY\n\xff\r\n\0" + bytes(8))
        for key, vector, text, page in replace(
            rows, vectors=rows.vectors.astype(">f4")
        ).as_tuples():
            key, text = key.encode(), text.encode()
            start, end = pack(">hi", 4, len(key)), pack(">iq", 8, page)
            file.write(start + key + head + vector.tobytes() + pack(">i", len(text)) + text + end)
        file.write(pack(">h", -1))


def copy_read(path):
    data, size, tuples = path.read_bytes(), struct.Struct(">i").unpack_from, []
    at = 19 + size(data, 15)[0]
    while data[at : at + 2] != b"\xff\xff":
        at, fields = at + 2, []
        for _ in range(4):
            end = at + 4 + size(data, at)[0]
            fields.append(data[at + 4 : end])
            at = end
        key, vector, text, page = fields
        tuples.append((key.decode(), vector[4:], text.decode(), int.from_bytes(page, signed=True)))
    return Rows.of_tuples(
        tuples, lambda v: np.frombuffer(b"".join(v), ">f4").astype("f4").reshape(len(v), -1)
    )


def chroma_client(place):
    import chromadb

    return chromadb.PersistentClient(place, chromadb.Settings(anonymized_telemetry=False))


def chroma_write(place, rows):
    texts, pages = (rows.columns[name].to_pylist() for name in ("text", "page"))
    with closing(chroma_client(place)) as client:
        settings = {"configuration": {"hnsw": {"space": "cosine"}}, "embedding_function": None}
        collection, step = client.create_collection(NAME, **settings), client.get_max_batch_size()
        for part in (slice(at, at + step) for at in range(0, len(texts), step)):
            cells = [{"page": page} for page in pages[part]]
            collection.add(rows.keys[part], rows.vectors[part], cells, texts[part])


def chroma_read(place):
    with closing(chroma_client(place)) as client:
        collection, step = client.get_collection(NAME), client.get_max_batch_size()
        parts, tuples = ["embeddings", "documents", "metadatas"], []
        for offset in range(0, collection.count(), step):
            found = collection.get(limit=step, offset=offset, include=parts)
            pages = [cells["page"] for cells in found["metadatas"]]
            tuples += zip(found["ids"], found["embeddings"], found["documents"], pages, strict=True)
    return Rows.of_tuples(tuples, lambda vectors: np.array(vectors, np.float32))


def chroma_get(place, key):
    with closing(chroma_client(place)) as client:
        found = client.get_collection(NAME).get([key], include=["embeddings"])
        return np.float32(found["embeddings"][0])


def qdrant_write(place, rows):
    from qdrant_client import QdrantClient, models

    payloads = [{"key": key, "text": text, "page": page} for key, _, text, page in rows.as_tuples()]
    with closing(QdrantClient(path=str(place))) as client:
        settings = models.VectorParams(size=rows.vectors.shape[1], distance="Cosine")
        client.create_collection(NAME, settings)
        client.upload_collection(NAME, rows.vectors, payloads, range(len(payloads)))


def qdrant_read(place):
    from qdrant_client import QdrantClient

    tuples, offset = [], 0
    with closing(QdrantClient(path=str(place))) as client:
        while offset is not None:
            points, offset = client.scroll(NAME, limit=10_000, offset=offset, with_vectors=True)
            tuples += (
                (p.payload["key"], np.float32(p.vector), p.payload["text"], p.payload["page"])
                for p in points
            )
    return Rows.of_tuples(tuples, np.array)


def qdrant_get(place, key):
    from qdrant_client import QdrantClient

    with closing(QdrantClient(path=str(place))) as client:
        (point,) = client.retrieve(NAME, [str(uuid5(NAMESPACE_URL, key))], with_vectors=True)
        return np.float32(point.vector)


@contextmanager
def milvus_client(place):
    from milvus_lite.server_manager import server_manager_instance
    from pymilvus import MilvusClient

    with closing(MilvusClient(str(place))) as client:
        yield client
    server_manager_instance.release_server(str(place))


def milvus_write(place, rows):
    entities = [{"id": k, "vector": v, "text": t, "page": p} for k, v, t, p in rows.as_tuples()]
    with milvus_client(place) as client:
        client.create_collection(NAME, rows.vectors.shape[1], id_type="string", max_length=64)
        for start in range(0, len(entities), 5000):
            client.insert(NAME, entities[start : start + 5000])
        client.flush(NAME)


def milvus_read(place):
    tuples = []
    with milvus_client(place) as client:
        client.load_collection(NAME)
        with closing(client.query_iterator(NAME, 5000, output_fields=["*"])) as pages:
            while page := pages.next():
                tuples += ((e["id"], np.float32(e["vector"]), e["text"], e["page"]) for e in page)
    return Rows.of_tuples(tuples, np.array)


def milvus_get(place, key):
    with milvus_client(place) as client:
        client.load_collection(NAME)
        (entity,) = client.get(NAME, [key], output_fields=["embedding"])
        return np.float32(entity["embedding"])


@dataclass(frozen=True)
class Client:
    write: Callable
    read: Callable
    get: Callable
    """One key's vector, from the database that vecconv wrote."""
    place: Callable = lambda folder: folder / "database"
    """Where the database is, given an empty folder. None if it cannot be measured here."""
    clear: Callable = lambda place: None
    rows: int = 200_000


CLIENTS = {
    "lance": Client(lance_write, lance_read, lance_get),
    "duckdb": Client(duckdb_write, duckdb_read, duckdb_get),
    "sqlite": Client(sqlite_write, sqlite_read, sqlite_get),
    "postgres": Client(
        postgres_write, postgres_read, postgres_get, lambda folder: SERVER, postgres_clear
    ),
    "chroma": Client(chroma_write, chroma_read, chroma_get, rows=20_000),
    "milvus": Client(
        milvus_write, milvus_read, milvus_get, lambda folder: folder / "milvus.db", rows=50_000
    ),
    "qdrant": Client(qdrant_write, qdrant_read, qdrant_get, rows=20_000),
}
