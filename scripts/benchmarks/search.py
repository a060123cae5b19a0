"""The exact search, beside NumPy and FAISS's flat index."""

import faiss
import numpy as np

import vecconv
from scripts.benchmarks.comparing import Bench

TOP = 10


def _numpy_top(matrix, query):
    scores = matrix @ query
    best = np.argpartition(-scores, TOP)[:TOP]
    return best[np.argsort(-scores[best])]


def _compare(bench: Bench, jobs: dict, runs: int, pause: float = 0) -> None:
    """The first job is the peer."""
    bench.in_turns(jobs, 2)
    peer, *ours = bench.in_turns(jobs, runs, pause).values()
    for mine in ours:
        bench.note("search", mine.loader.name, mine, peer)


def measure(bench: Bench) -> None:
    count, asked = bench.rows(60_000), bench.rows(1000)
    rows = np.random.default_rng(0).standard_normal((count + asked, 384), np.float32)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    vecconv.save(path := bench.folder / "rows.vecl", rows[:count])
    loaded, held, mapped = vecconv.load(path), vecconv.load(path), vecconv.open(path)
    matrix, queries = held.vectors, rows[count:]
    one = {
        "`matrix @ query`, `argpartition`": lambda: _numpy_top(matrix, queries[0]),
        "one query, loaded table": lambda: loaded.similar(queries[0], TOP),
        "one query, opened table": lambda: mapped.similar(queries[0], TOP),
        "one query, while the caller holds `vectors`": lambda: held.similar(queries[0], TOP),
    }
    _compare(bench, one, 33 * bench.runs)
    index = faiss.IndexFlatIP(matrix.shape[1])
    index.add(matrix)
    many = {
        "`faiss.IndexFlatIP`": lambda: index.search(queries, TOP),
        f"{asked:,} queries by dot product": lambda: loaded.search(queries, TOP, "dot"),
        f"{asked:,} queries by cosine": lambda: loaded.search(queries, TOP),
    }
    # Each library's idle threads spin for a while, and would slow the other.
    _compare(bench, many, 2 * bench.runs - 1, pause=0.2)
    theirs, ours = index.search(queries, TOP)[0], loaded.search(queries, TOP, "dot").scores
    bench.went_wrong |= not np.allclose(theirs, ours, atol=1e-5)
