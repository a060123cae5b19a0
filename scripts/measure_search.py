"""Time the exact search beside NumPy and FAISS's flat index, in turns, on random rows.

    python scripts/measure_search.py [--rows N] [--dim D] [--queries Q] [--runs R]

NumPy and FAISS each bring a BLAS, and may choose different kernels for one processor; set
OPENBLAS_CORETYPE to compare like with like, and OMP_NUM_THREADS for the threads.

The exit status is 1 if an answer differs from
FAISS's, one query takes over 1.1 times NumPy's time, or many take longer than FAISS.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import faiss
import numpy as np

import vecconv
from vecconv.bench.machine import describe_machine, machine_text
from vecconv.core.batch import Array

TOP = 10


def compare(
    title: str, jobs: dict[str, Callable[[], object]], runs: int, pause: float = 0
) -> list[float]:
    """Each job's least time over that of the first."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for job in [*jobs.values()] * 2:
        job()
    # In turns, so that a busy spell of the machine falls on all of them.
    for name, job in [*jobs.items()] * runs:
        time.sleep(pause)
        started = time.perf_counter()
        job()
        times[name].append(1000 * (time.perf_counter() - started))
    first = next(iter(times.values()))
    print(
        f"\n| {title}, {runs} runs | least ms | ratio | median ms | ratio |\n|---|--:|--:|--:|--:|"
    )
    for name, own in times.items():
        cells = (f"{pick(own):.2f} | {pick(own) / pick(first):.2f} |" for pick in (min, median))
        print(f"| {name} |", *cells)
    return [min(own) / min(first) for own in times.values()]


def numpy_top(matrix: Array, query: Array) -> Array:
    scores = matrix @ query
    best = np.argpartition(-scores, TOP)[:TOP]
    return np.asarray(best[np.argsort(-scores[best])])


def measure(path: Path, queries: Array, runs: int) -> bool:
    loaded, held, mapped = vecconv.load(path), vecconv.load(path), vecconv.open(path)
    matrix, query = held.vectors, queries[0]
    one = {
        "`matrix @ query` and `argpartition`": lambda: numpy_top(matrix, query),
        "`similar`, loaded": lambda: loaded.similar(query, TOP),
        "`similar`, mapped": lambda: mapped.similar(query, TOP),
        "`similar`, while the caller holds `vectors`": lambda: held.similar(query, TOP),
    }
    is_quick = compare("one query", dict(one), 20 * runs)[1] <= 1.1
    index = faiss.IndexFlatIP(matrix.shape[1])
    index.add(matrix)
    many = {
        "`faiss.IndexFlatIP`": lambda: index.search(queries, TOP),
        "`search`, dot": lambda: loaded.search(queries, TOP, "dot"),
        "`search`, cosine": lambda: loaded.search(queries, TOP),
        "`search`, l2": lambda: loaded.search(queries, TOP, "l2"),
    }
    # Each library's idle threads spin for a while, and would slow the other.
    is_quick &= max(compare(f"{len(queries):,} queries", dict(many), runs, 0.2)[1:3]) <= 1
    gap = np.abs(index.search(queries, TOP)[0] - loaded.search(queries, TOP, "dot").scores).max()
    print(f"\nlargest difference from FAISS's scores: {gap:.2g}")
    return bool(is_quick and gap < 1e-5)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name, default in (("rows", 60_000), ("dim", 384), ("queries", 1000), ("runs", 7)):
        parser.add_argument(f"--{name}", type=int, default=default)
    asked = parser.parse_args()
    rows = np.random.default_rng(0).standard_normal((asked.rows + asked.queries, asked.dim), "f4")
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    print(f"{machine_text(describe_machine())}, FAISS {faiss.__version__}")
    print(f"{asked.rows:,} x {asked.dim} float32, top {TOP}")
    with tempfile.TemporaryDirectory() as folder:
        vecconv.save(path := Path(folder, "rows.vecl"), rows[: asked.rows])
        return 0 if measure(path, rows[asked.rows :], asked.runs) else 1


if __name__ == "__main__":
    sys.exit(main())
