"""An application in any framework and store: it writes, and is asked, through its own class."""

import os
import uuid
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import vecconv

DIM, COLLECTION = 8, "docs"
IDS = [str(uuid.UUID(int=number + 1, version=4)) for number in range(12)]
TEXTS = [f'Text {number}, on the "größe" of\nthings' for number in range(12)]
METADATA = [
    {"source": f"{'abc'[n % 3]}.pdf", "page": n, "score": n / 8 + 0.0625, "text": f"t{n}"}
    | ({"draft": True} if n % 4 == 3 else {})
    for n in range(12)
]
QUERIES = ["first question", "second question", TEXTS[5]]


def embed(text, unit=True):
    """The stand-in for a model."""
    vector = np.random.default_rng(zlib.crc32(text.encode())).normal(size=DIM)
    return (vector / np.linalg.norm(vector) if unit else vector).astype("f4").tolist()


@dataclass(frozen=True)
class Place:
    store: str
    location: str

    def filled_from(self, source, **options):
        """The report of a move to here."""
        to = {"target_format": self.store} if self.store != "postgres" else {}
        named = {"collection_name": COLLECTION} if self.store != "faiss" else {}
        source = source.location if isinstance(source, Place) else source
        return vecconv.convert(source, self.location, **{**to, **named, "verify": True, **options})


class Places:
    """New ones, each a folder or a database on the server."""

    def __init__(self, folder):
        self._folder, self._databases = Path(folder), []

    def new(self, store):
        name = f"app_{uuid.uuid4().hex}"
        if store != "postgres":
            return Place(store, str(self._folder / name))
        self._run(f"CREATE DATABASE {name}")
        self._databases.append(name)
        return Place(store, f"{self._server().rpartition('/')[0]}/{name}")

    def close(self):
        for name in self._databases:
            self._run(f"DROP DATABASE {name} WITH (FORCE)")

    def _server(self):
        return os.environ.get("VECCONV_TEST_POSTGRES") or pytest.skip("no PostgreSQL to test with")

    def _run(self, statement):
        with pytest.importorskip("psycopg").connect(self._server(), autocommit=True) as connection:
            connection.execute(statement)


class Application:
    """Subclass it for a framework. `names` is what the lines of `open_with` defined."""

    def __init__(self, kind, names):
        self.kind, self.names, self.store = kind, names, names["store"]

    @classmethod
    def opened(cls, report, unit=True):
        names = {"embeddings": cls.model(unit)}
        exec(report.open_with, names)
        return cls(report.target_format, names)

    @staticmethod
    def model(unit):
        raise NotImplementedError

    def search(self, query, top, source=None):
        """The id, text and metadata of each hit. With a `source`, only of rows that have it."""
        raise NotImplementedError

    def add(self, key, text, metadata):
        raise NotImplementedError

    def delete(self, key):
        raise NotImplementedError

    def answers(self):
        asked = [(query, 12, None) for query in QUERIES] + [(QUERIES[0], 3, "b.pdf")]
        return [self.search(*question) for question in asked]

    def close(self):
        if client := self.names.get("client"):
            client.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def check(self, expected):
        """It gives these answers, and can add and delete."""
        assert self.answers() == expected
        key, metadata = str(uuid.UUID(int=99, version=4)), METADATA[3] | {"page": 99}
        self.add(key, "a new one", metadata)
        assert self.search("a new one", 1) == [(key, "a new one", metadata)]
        self.delete(IDS[5])
        assert {hit[0] for hit in self.search(TEXTS[5], 20)} == {*IDS, key} - {IDS[5]}


def right_answers(metric="cosine", unit=True):
    """What `answers` must give, worked out without any store."""
    vectors = np.array([embed(text, unit) for text in TEXTS])

    def ranked(query):
        dots, lengths = vectors @ embed(query, unit), np.linalg.norm(vectors, axis=1)
        score = {"dot": dots, "cosine": dots / lengths, "l2": 2 * dots - lengths**2}[metric]
        return [(IDS[row], TEXTS[row], METADATA[row]) for row in np.argsort(-score)]

    filtered = [hit for hit in ranked(QUERIES[0]) if hit[2]["source"] == "b.pdf"]
    return [*map(ranked, QUERIES), filtered[:3]]
