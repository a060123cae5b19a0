"""Each store through its own client. A new store adds a class here, and gets the whole suite."""

import hashlib
import importlib.util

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


CLIENTS = [
    LanceClient,
    DuckDbClient,
]
