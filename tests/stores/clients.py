"""Each store through its own client. A new store adds a class here, and gets the whole suite."""

import hashlib
import importlib.util
import os

import numpy as np
import pyarrow as pa
import pytest

ODD_NAMES = ['it\'s "odd"; DROP TABLE x; --', "select", "Mixed Case", "山 a.b", "%s ? $1"]


def name_in_sql(name):
    return '"' + name.replace('"', '""') + '"'


class Client:
    """A place for one database, which does not exist until something is written."""

    name: str
    modules: tuple
    keeps_order = True
    keyless = True
    """It can hold rows without keys."""
    exact_metric = None
    """The --metric under which it keeps values as they are, if it does not under all."""
    odd_names = odd_column_names = ODD_NAMES
    """Those that it can give a collection, and a column."""

    def __init__(self, folder):
        self.folder = folder
        self.location = folder / f"db.{self.name}"

    @classmethod
    def skip_if_missing(cls):
        for module in cls.modules:
            if importlib.util.find_spec(module) is None:
                pytest.skip(f"{module} is not installed")

    def collections(self):
        """The names of all that the database has, temporary ones too."""
        raise NotImplementedError

    def rows(self, collection):
        """Each row as a dict, with `id`, `embedding` as a list, and the other columns."""
        raise NotImplementedError

    def nearest(self, collection, vector):
        """The key of the nearest row by cosine, from the database's own search."""
        raise NotImplementedError

    def create(self, collection, keys, vectors, texts):
        """Make a collection as the client's manual does, with the texts in a column `text`."""
        raise NotImplementedError

    def attach(self, collection):
        """Give it something that we would not create, and that has `by_text` in its name."""
        raise NotImplementedError

    def is_attached(self, collection):
        raise NotImplementedError

    def obey(self, command):
        """Run what an error gives as the way to drop a collection."""
        self.run(command)

    def state(self):
        """Changes with any byte, name or time of the stored files."""
        files = sorted(path for path in self.folder.rglob("*") if path.is_file())
        return {f: (f.stat().st_mtime_ns, hashlib.sha256(f.read_bytes()).digest()) for f in files}

    def close(self):
        pass


def arrow_rows(keys, vectors, texts):
    lists = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
    return pa.table({"id": keys, "embedding": lists, "text": texts})


class LanceClient(Client):
    name, modules = "lance", ("lance",)
    odd_names = ("select", "Mixed-Case", "山.b")
    odd_column_names = tuple(name for name in ODD_NAMES if "." not in name)

    def __init__(self, folder):
        self.folder, self.location = folder, folder / "lancedb"

    def dataset(self, collection):
        import lance

        return lance.dataset(self.location / f"{collection}.lance")

    def collections(self):
        return sorted(path.stem for path in self.location.glob("*.lance"))

    def rows(self, collection):
        return self.dataset(collection).to_table().to_pylist()

    def nearest(self, collection, vector):
        query = {"column": "embedding", "q": vector, "k": 1, "metric": "cosine"}
        return self.dataset(collection).to_table(nearest=query)["id"][0].as_py()

    def create(self, collection, keys, vectors, texts):
        import lance

        lance.write_dataset(arrow_rows(keys, vectors, texts), self.location / f"{collection}.lance")

    def attach(self, collection):
        self.dataset(collection).create_scalar_index("text", "BTREE", name="by_text")

    def is_attached(self, collection):
        return "by_text" in [index.name for index in self.dataset(collection).describe_indices()]

    def obey(self, command):
        import lance

        exec(command, {"lance": lance})


class DuckDbClient(Client):
    name, modules = "duckdb", ("duckdb",)

    def run(self, query, *values, **tables):
        import duckdb

        with duckdb.connect(self.location) as connection:
            for name, table in tables.items():
                connection.register(name, table)
            return (
                found.to_arrow_table().to_pylist()
                if (found := connection.sql(query, params=values)) is not None
                else []
            )

    def collections(self):
        return [row["name"] for row in self.run("SHOW TABLES")] if self.location.exists() else []

    def rows(self, collection):
        return self.run(f"FROM {name_in_sql(collection)}")

    def nearest(self, collection, vector):
        distance = f"array_cosine_distance(embedding, ?::FLOAT[{len(vector)}])"
        query = f"SELECT id FROM {name_in_sql(collection)} ORDER BY {distance} LIMIT 1"
        return self.run(query, np.asarray(vector).tolist())[0]["id"]

    def create(self, collection, keys, vectors, texts):
        query = f"CREATE TABLE {name_in_sql(collection)} AS FROM given"
        self.run(query, given=arrow_rows(keys, vectors, texts))

    def attach(self, collection):
        self.run(f"CREATE INDEX by_text ON {name_in_sql(collection)} (text)")

    def is_attached(self, collection):
        return bool(self.run("FROM duckdb_indexes() WHERE table_name = ?", collection))


class SqliteClient(Client):
    name, modules = "sqlite", ("apsw", "sqlite_vec")

    def run(self, query, *values):
        import apsw
        import sqlite_vec

        connection = apsw.Connection(str(self.location))
        connection.enable_load_extension(True)
        connection.load_extension(sqlite_vec.loadable_path())
        connection.row_trace = lambda cursor, row: dict(
            zip((name for name, _ in cursor.get_description()), row, strict=True)
        )
        try:
            return list(connection.execute(query, values))
        finally:
            connection.close()

    def collections(self):
        query = "SELECT name FROM sqlite_master WHERE sql LIKE 'CREATE VIRTUAL%'"
        return [row["name"] for row in self.run(query)] if self.location.exists() else []

    def rows(self, collection):
        rows = self.run(f"SELECT * FROM {name_in_sql(collection)}")
        return [row | {"embedding": np.frombuffer(row["embedding"], "<f4")} for row in rows]

    def nearest(self, collection, vector):
        query = f"SELECT id FROM {name_in_sql(collection)} WHERE embedding MATCH ? AND k = 1"
        return self.run(query, vector.tobytes())[0]["id"]

    def create(self, collection, keys, vectors, texts):
        columns = f"id text primary key, embedding float[{vectors.shape[1]}], +text text"
        self.run(f"CREATE VIRTUAL TABLE {name_in_sql(collection)} USING vec0({columns})")
        insert = f"INSERT INTO {name_in_sql(collection)} (id, embedding, text) VALUES (?, ?, ?)"
        for row in zip(keys, map(bytes, vectors), texts, strict=True):
            self.run(insert, *row)

    def attach(self, collection):
        self.run(f"CREATE VIEW by_text AS SELECT text FROM {name_in_sql(collection)}")

    def is_attached(self, collection):
        return bool(self.run("SELECT text FROM by_text"))


class PostgresClient(Client):
    """A database of its own, on the server that .ci/postgres.sh starts."""

    name, modules = "postgres", ("psycopg", "pgvector")
    server = os.environ.get("VECCONV_TEST_POSTGRES")

    def __init__(self, folder):
        import psycopg

        if not self.server:
            pytest.skip("no PostgreSQL: VECCONV_TEST_POSTGRES is not set (see .ci/postgres.sh)")
        self.folder, self.database = folder, f"test_{os.urandom(6).hex()}"
        self.location = f"{self.server.rpartition('/')[0]}/{self.database}"
        with psycopg.connect(self.server, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {self.database}")
        with psycopg.connect(self.location) as connection:
            connection.execute("CREATE EXTENSION vector")

    def close(self):
        import psycopg

        with psycopg.connect(self.server, autocommit=True) as connection:
            connection.execute(f"DROP DATABASE {self.database} WITH (FORCE)")

    def run(self, query, *values):
        import psycopg
        from pgvector.psycopg import register_vector

        with psycopg.connect(self.location) as connection:
            if query.startswith(("SELECT", "INSERT")):
                register_vector(connection)
            cursor = connection.cursor(row_factory=psycopg.rows.dict_row)
            cursor.execute(query, values or None, binary=query.startswith("SELECT"))
            return cursor.fetchall() if cursor.description else []

    def collections(self):
        query = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
        return [row["tablename"] for row in self.run(query)]

    def rows(self, collection):
        rows = self.run(f"SELECT * FROM {name_in_sql(collection)}")
        return [row | {"embedding": row["embedding"].to_numpy()} for row in rows]

    def nearest(self, collection, vector):
        query = f"SELECT id FROM {name_in_sql(collection)} ORDER BY embedding <=> %s LIMIT 1"
        return self.run(query, vector)[0]["id"]

    def create(self, collection, keys, vectors, texts):
        columns = f"id text PRIMARY KEY, embedding vector({vectors.shape[1]}), text text"
        self.run(f"CREATE TABLE {name_in_sql(collection)} ({columns})")
        for row in zip(keys, vectors, texts, strict=True):
            self.run(f"INSERT INTO {name_in_sql(collection)} VALUES (%s, %s, %s)", *row)

    def attach(self, collection):
        self.run(f"CREATE INDEX by_text ON {name_in_sql(collection)} (text)")

    def is_attached(self, collection):
        return bool(self.run("SELECT 1 FROM pg_indexes WHERE indexname = 'by_text'"))

    def state(self):
        query = "SELECT xmin::text, xmax::text, t::text FROM {} t"
        return {name: self.run(query.format(name_in_sql(name))) for name in self.collections()}


CLIENTS = [
    LanceClient,
    DuckDbClient,
    SqliteClient,
    PostgresClient,
]
