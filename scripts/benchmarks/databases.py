"""Rows into and out of each database, beside its client's documented bulk call.

Both sides start from the same arrays in memory, and end with the keys in a list, the vectors in a
matrix and the columns. Each makes the same table, with its key.
PostgreSQL is measured if VECCONV_TEST_POSTGRES names a server, as after .ci/postgres.sh.
"""

import os
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from uuid import NAMESPACE_URL, uuid5

import numpy as np
import pyarrow as pa

import vecconv
from scripts.benchmarks.comparing import Bench, timed_cell
from scripts.benchmarks.database_clients import CLIENTS, NAME, Client, Rows, copy_read, copy_write
from vecconv.bench.results import Timing
from vecconv.bench.runner import SLOW_SECONDS


def _ours(name: str) -> Client:
    def write(place, rows):
        options = {"format": name, "collection_name": NAME, "columns": rows.columns}
        vecconv.save(place, rows.vectors, rows.keys, metric="cosine", **options)

    def get(place, key):
        return vecconv.open(place, format=name, collection=NAME)[key]

    return Client(write, lambda place: vecconv.load(place, format=name, collection=NAME), get)


def _one_run(
    side: Client, client: Client, rows: Rows, folder: Path, then: Callable | None = None
) -> tuple[float, float]:
    """The seconds that a write and a read take. `then` gets the database afterwards."""
    with tempfile.TemporaryDirectory(dir=folder) as empty:
        place = client.place(Path(empty))
        try:
            os.sync()  # or the system would write the last run's files during this one
            started = time.perf_counter()
            side.write(place, rows)
            written = time.perf_counter()
            found = side.read(place)
            read = time.perf_counter()
            if then:
                then(place)
        finally:
            client.clear(place)
    assert sorted(found.keys) == sorted(rows.keys)
    assert np.shape(found.vectors) == rows.vectors.shape
    return written - started, read - written


def _look_up(bench: Bench, name: str, sides: tuple[Client, Client], rows: Rows, place) -> None:
    """Each side connects, asks for one key and closes."""
    key = rows.keys[len(rows.keys) // 2]
    jobs = {"vecconv": partial(sides[0].get, place, key)}
    jobs["its client"] = partial(sides[1].get, place, key)
    started = time.perf_counter()
    np.testing.assert_allclose(*(job() for job in jobs.values()), rtol=1e-6)
    runs = bench.runs if time.perf_counter() - started < 1 else 1
    job = f"one key of {len(rows.keys):,} out of `{name}`"
    bench.note("databases", job, *bench.in_turns(jobs, runs).values())


def sample_rows(count: int) -> Rows:
    vectors = np.random.default_rng(0).standard_normal((count, 384), dtype=np.float32)
    texts = [f"the text of chunk {row}. " * 8 for row in range(count)]
    columns = {"text": pa.array(texts), "page": pa.array(np.arange(count) % 500)}
    return Rows([f"doc-{row}" for row in range(count)], vectors, columns)


def _copy_files(bench: Bench) -> None:
    rows, (ours, theirs) = (
        sample_rows(bench.rows(100_000)),
        (bench.folder / f"{n}.copy" for n in "ab"),
    )
    rows = replace(rows, keys=[str(uuid5(NAMESPACE_URL, key)) for key in rows.keys])

    def save():
        vecconv.save(ours, rows.vectors, rows.keys, columns=rows.columns, format="pgvector-bin")

    jobs = {"vecconv": save, "struct and NumPy": partial(copy_write, theirs, rows)}
    job = f"{len(rows.keys):,} rows into `pgvector-bin`"
    bench.note("databases", job, *bench.in_turns(jobs, bench.runs, outputs=[ours, theirs]).values())
    save()
    jobs = {"vecconv": partial(vecconv.load, ours), "struct and NumPy": partial(copy_read, ours)}
    for found in (jobs["vecconv"](), copy_read(ours), copy_read(theirs)):
        assert found.keys == rows.keys
        assert np.array_equal(found.vectors, rows.vectors)
        assert all(list(found.columns[n]) == c.to_pylist() for n, c in rows.columns.items())
    job = job.replace("into", "out of")
    bench.note("databases", job, *bench.in_turns(jobs, bench.runs).values())
    for file in (ours, theirs):
        file.unlink()


def measure(bench: Bench) -> None:
    _copy_files(bench)
    for name, client in CLIENTS.items():
        if client.place(Path()) is None:
            continue
        sides, runs = (_ours(name), client), []
        rows = sample_rows(bench.rows(client.rows))
        for side in sides:  # so that neither pays for the imports
            _one_run(side, client, sample_rows(10), bench.folder)
        while len(runs) < bench.runs and not (runs and np.max(runs) > SLOW_SECONDS):
            then = None if runs else partial(_look_up, bench, name, sides, rows)
            mine = _one_run(sides[0], client, rows, bench.folder, then)
            runs.append([mine, _one_run(client, client, rows, bench.folder)])
        for way, times in zip(("into", "out of"), np.array(runs).T, strict=True):
            mine, theirs = (
                timed_cell("its client", *(Timing(s, None) for s in t.tolist())) for t in times
            )
            rate = f"{len(rows.keys) / mine.time.value:,.0f} a second"
            bench.note("databases", f"{len(rows.keys):,} rows {way} `{name}`: {rate}", mine, theirs)
