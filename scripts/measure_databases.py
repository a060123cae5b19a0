"""Rows a second into and out of each database, beside its client's documented bulk call.

Both sides start from the same arrays in memory, and end with the keys in a list, the vectors in a
matrix and the columns. Each makes the same table, with its key. The best of the runs counts.
PostgreSQL is measured if VECCONV_TEST_POSTGRES names a server, as after .ci/postgres.sh.
"""

import argparse
import os
import tempfile
import time
import warnings
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

import vecconv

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


def postgres_clear(place):
    with postgres_connection(place) as connection:
        connection.execute(f"DROP TABLE IF EXISTS {NAME}")


@dataclass(frozen=True)
class Client:
    write: Callable
    read: Callable
    place: Callable = lambda folder: folder / "database"
    """Where the database is, given an empty folder. None if it cannot be measured here."""
    clear: Callable = lambda place: None


CLIENTS = {
    "lance": Client(lance_write, lance_read),
    "duckdb": Client(duckdb_write, duckdb_read),
    "sqlite": Client(sqlite_write, sqlite_read),
    "postgres": Client(postgres_write, postgres_read, lambda folder: SERVER, postgres_clear),
}


def ours(name):
    def write(place, rows):
        options = {"format": name, "collection_name": NAME, "columns": rows.columns}
        vecconv.save(place, rows.vectors, rows.keys, **options)

    return Client(write, lambda place: vecconv.load(place, format=name, collection=NAME))


def timed(clock, action, *arguments):
    started = clock()
    result = action(*arguments)
    return clock() - started, result


def one_run(side, client, rows, clock):
    """The seconds that a write and a read take."""
    with tempfile.TemporaryDirectory() as folder:
        place = client.place(Path(folder))
        try:
            written, _ = timed(clock, side.write, place, rows)
            read, found = timed(clock, side.read, place)
        finally:
            client.clear(place)
    assert sorted(found.keys) == sorted(rows.keys)
    assert np.shape(found.vectors) == rows.vectors.shape
    return written, read


def sample(count, dim):
    vectors = np.random.default_rng(0).standard_normal((count, dim), dtype=np.float32)
    texts = [f"the text of chunk {row}. " * 8 for row in range(count)]
    columns = {"text": pa.array(texts), "page": pa.array(np.arange(count) % 500)}
    return Rows([f"doc-{row}" for row in range(count)], vectors, columns)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stores", nargs="*", metavar="STORE", help=f"of {', '.join(CLIENTS)}")
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--dim", type=int, default=384)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--cpu", action="store_true", help="count this process's CPU time")
    asked = parser.parse_args()
    if unknown := set(asked.stores) - set(CLIENTS):
        parser.error(f"there is no store {min(unknown)}")
    warnings.simplefilter("ignore", vecconv.VecconvWarning)
    rows, clock = (
        sample(asked.rows, asked.dim),
        time.process_time if asked.cpu else time.perf_counter,
    )
    print("| store | way | vecconv, rows/s | client, rows/s | ratio |\n|---|---|--:|--:|--:|")
    for name in asked.stores or CLIENTS:
        client = CLIENTS[name]
        if client.place(Path()) is None:
            continue
        sides = ours(name), client
        for side in sides:  # so that neither pays for the imports
            one_run(side, client, sample(10, asked.dim), clock)
        runs = [[one_run(side, client, rows, clock) for side in sides] for _ in range(asked.runs)]
        for way, (own, theirs) in zip(("in", "out"), asked.rows / np.min(runs, 0).T, strict=True):
            print(
                f"| {name} | {way} | {own:,.0f} | {theirs:,.0f} | {own / theirs:.2f} |", flush=True
            )


if __name__ == "__main__":
    main()
