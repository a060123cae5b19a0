"""Writing to a store under test, and looking at it through its client."""

import sqlite3
from contextlib import closing

import numpy as np

import vecconv
from tests.support import KEYS, VALUES

TEXTS = ["a tree", 'it\'s "another"\n', "山"]


def options_for(db, given=()):
    """A new vec0 table needs a metric, as the rows of the tests are not of length 1."""
    given = dict(given)
    if db.name == "sqlite" and not given.get("binarize"):
        name = given.get("collection_name", "embeddings").lower()
        with closing(sqlite3.connect(db.location if db.location.exists() else ":memory:")) as file:
            try:
                names = [row[0].lower() for row in file.execute("SELECT name FROM sqlite_master")]
            except sqlite3.Error:
                names = [name]
        return {} if name in names else {"metric": "cosine"}
    return {"metric": db.exact_metric} if db.exact_metric else {}


def save(db, vectors=VALUES, keys=KEYS, **options):
    return vecconv.save(
        db.location, vectors, keys, format=db.name, **options_for(db, options) | options
    )


def convert(source, db, **options):
    return vecconv.convert(
        source, db.location, target_format=db.name, **options_for(db, options) | options
    )


def assert_holds(db, collection, keys=KEYS, vectors=VALUES):
    """By the store's own client: the same keys, each with the same bits."""
    rows = db.rows(collection)
    found = {str(row["id"]): np.array(row["embedding"], vectors.dtype).tobytes() for row in rows}
    assert len(rows) == len(keys)
    assert found == {key: row.tobytes() for key, row in zip(keys, vectors, strict=True)}


def by_key(table):
    """Each key's vector and columns."""
    columns = {name: list(column) for name, column in table.columns.items()}
    return {
        key: (np.asarray(table.vectors[row]).tobytes(), {n: c[row] for n, c in columns.items()})
        for row, key in enumerate(table.keys)
    }
