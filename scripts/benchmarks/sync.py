"""A sync with 1% of the rows changed, beside reading both sides and beside a full rewrite.

Chroma always has an HNSW index. With one, or with a slow client, there are fewer rows.
"""

import tempfile
from functools import cache, partial
from itertools import cycle
from pathlib import Path

import vecconv
from scripts.benchmarks.comparing import Bench
from scripts.benchmarks.database_clients import CLIENTS, NAME
from scripts.benchmarks.databases import sample_rows

JOBS = (
    *((name, 200_000, False) for name in ("lance", "duckdb", "sqlite", "postgres")),
    *((name, 10_000, False) for name in ("qdrant", "milvus")),
    *((name, 10_000, True) for name in ("postgres", "chroma")),
)
"""A store, its rows, and whether it has the index."""


def _sources(folder: Path, rows: int) -> list[Path]:
    old, paths = sample_rows(rows), [folder / f"{name}{rows}.parquet" for name in ("old", "new")]
    (changed := old.vectors.copy())[::100] *= -1
    for path, vectors in zip(paths, (old.vectors, changed), strict=True):
        vecconv.save(path, vectors, old.keys, columns=old.columns)
    return paths


def _measure(bench: Bench, name: str, place, sources: list[Path], rows: int, hnsw: bool) -> None:
    write = partial(vecconv.convert, target_format=name, collection_name=NAME, metric="l2")
    write(sources[0], place)
    if hnsw and name == "postgres":
        import psycopg

        with psycopg.connect(place) as connection:
            connection.execute(f"CREATE INDEX ON {NAME} USING hnsw (embedding vector_l2_ops)")
    turns = cycle(sources[::-1])

    def sync() -> None:
        assert write(next(turns), place, sync=True).changed == -(-rows // 100)

    def read() -> None:
        vecconv.load(sources[0])
        vecconv.load(place, format=name, collection=NAME)

    cells = bench.in_turns({"sync": sync, "reading both sides": read}, bench.runs)
    rewrite = "a rewrite"
    cells |= bench.in_turns({rewrite: partial(write, sources[0], place, overwrite=True)}, 1)
    mine = cells.pop("sync")
    for peer in cells.values():
        bench.note("sync", f"1% of {rows:,} rows in `{name}`" + " with HNSW" * hnsw, mine, peer)


def measure(bench: Bench) -> None:
    sources = cache(partial(_sources, bench.folder))
    for name, rows, hnsw in JOBS:
        client, count = CLIENTS[name], bench.rows(rows)
        with tempfile.TemporaryDirectory(dir=bench.folder) as folder:
            if (place := client.place(Path(folder))) is not None:
                try:
                    _measure(bench, name, place, sources(count), count, hnsw)
                finally:
                    client.clear(place)
