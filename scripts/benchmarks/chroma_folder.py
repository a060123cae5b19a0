"""Reading a Chroma folder that an application filled, beside its client."""

import random
import uuid
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

import vecconv
from scripts.benchmarks.comparing import Bench
from scripts.benchmarks.database_clients import NAME, chroma_client

_WORDS = ["the", "of", "index", "a", "vector", "café", "search,", "rows.", "nearest", "and", "in"]


def fill(folder: Path, count: int, dim: int) -> None:
    """In small requests, so that the last rows are only in the log."""
    rng = random.Random(0)
    vectors = np.random.default_rng(0).standard_normal((count, dim), dtype=np.float32)
    settings = {"hnsw": {"space": "cosine", "ef_construction": 10}}  # quick to build
    with closing(chroma_client(folder)) as client:
        collection = client.create_collection(NAME, configuration=settings, embedding_function=None)
        for rows in np.array_split(np.arange(count), count // 700 + 1):
            ids = [str(uuid.UUID(int=rng.getrandbits(128))) for _ in rows]
            cells = [{"source": f"docs/{n // 40}.pdf", "page": n % 40} for n in rows.tolist()]
            texts = [" ".join(rng.choices(_WORDS, k=80)) for _ in rows]
            collection.add(ids, vectors[rows], cells, texts)


def by_client(folder: Path) -> tuple[list, np.ndarray, list, list]:
    with closing(chroma_client(folder)) as client:
        collection, step = client.get_collection(NAME), client.get_max_batch_size()
        parts = ["embeddings", "documents", "metadatas"]
        pages = [
            collection.get(limit=step, offset=at, include=parts)
            for at in range(0, collection.count(), step)
        ]
    ids, texts, cells = ([x for page in pages for x in page[n]] for n in ("ids", *parts[1:]))
    return ids, np.concatenate([page["embeddings"] for page in pages], dtype="f4"), texts, cells


def measure(bench: Bench) -> None:
    for count, dim in ((bench.rows(20_000), 384), (bench.rows(5_000), 1536)):
        fill(folder := bench.folder / f"chroma-{dim}", count, dim)
        table, (ids, vectors, texts, cells) = vecconv.load(folder), by_client(folder)
        assert (list(table.keys), list(table.columns["text"])) == (ids, texts)
        assert list(table.columns["page"]) == [row["page"] for row in cells]
        np.testing.assert_allclose(table.vectors, vectors, rtol=1e-6)
        jobs = {"vecconv": partial(vecconv.load, folder), "its client": partial(by_client, folder)}
        job = f"load a Chroma folder of {count:,} x {dim:,}"
        bench.note("chroma_folder", job, *bench.in_turns(jobs, bench.runs).values())
