"""A sync with 1% of the rows changed, beside reading both sides and beside a full rewrite.

PostgreSQL's table gets an HNSW index, which Chroma always has.
"""

import tempfile
from functools import partial
from itertools import cycle
from pathlib import Path

import vecconv
from scripts.benchmarks.comparing import Bench
from scripts.benchmarks.database_clients import CLIENTS, NAME
from scripts.benchmarks.databases import sample_rows


def _measure(bench: Bench, name: str, place, sources: list[Path], rows: int) -> None:
    write = partial(vecconv.convert, target_format=name, collection_name=NAME, metric="l2")
    write(sources[0], place)
    if name == "postgres":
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
    rewrite = "a rewrite" + " with HNSW" * (name in ("postgres", "chroma"))
    cells |= bench.in_turns({rewrite: partial(write, sources[0], place, overwrite=True)}, 1)
    mine = cells.pop("sync")
    for peer in cells.values():
        bench.note("sync", f"1% of {rows:,} rows in `{name}`", mine, peer)


def measure(bench: Bench) -> None:
    old = sample_rows(count := bench.rows(200_000))
    (changed := old.vectors.copy())[::100] *= -1
    sources = [bench.folder / "old.parquet", bench.folder / "new.parquet"]
    for path, vectors in zip(sources, (old.vectors, changed), strict=True):
        vecconv.save(path, vectors, old.keys, columns=old.columns)
    for name, client in CLIENTS.items():
        with tempfile.TemporaryDirectory(dir=bench.folder) as folder:
            if (place := client.place(Path(folder))) is not None:
                try:
                    _measure(bench, name, place, sources, count)
                finally:
                    client.clear(place)
