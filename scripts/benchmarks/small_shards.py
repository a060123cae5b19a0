"""Loading a folder of many small shards, where the cost of each file is all that counts."""

import sys
import uuid
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

import vecconv
from scripts.benchmarks.comparing import Bench

_SHARDS, _ROWS, _DIM = 1_000, 100, 384


def _write_parquet(path: Path, vectors: np.ndarray) -> None:
    keys = [str(uuid.UUID(bytes=row[:4].tobytes())) for row in vectors]
    columns = {
        "id": keys,
        "text": [f"The passage {key} says a little about one thing, in prose." for key in keys],
        "metadata": [{"page": page, "source": path.name} for page in range(len(keys))],
        "embedding": pa.array(list(vectors)),
    }
    pq.write_table(pa.table(columns), path)


def _by_polars(folder: Path) -> np.ndarray:
    return pl.read_parquet(folder / "*.parquet")["embedding"].list.to_array(_DIM).to_numpy()


def _by_numpy(folder: Path) -> np.ndarray:
    return np.concatenate([np.load(path) for path in sorted(folder.iterdir())])


def measure(bench: Bench) -> None:
    count, random = bench.rows(_SHARDS), np.random.default_rng(0)
    ways = ("parquet", _write_parquet, "polars", _by_polars), ("npy", np.save, "NumPy", _by_numpy)
    for suffix, write, peer, load in ways:
        (folder := bench.folder / suffix).mkdir()
        for number in range(count):
            vectors = random.standard_normal((_ROWS, _DIM), dtype=np.float32)
            write(folder / f"part-{number:05}.{suffix}", vectors)
        if not np.array_equal(vecconv.load(folder).vectors, load(folder)):
            sys.exit(f"vecconv and {peer} read other vectors from the {suffix} shards")
        jobs = {"vecconv": partial(vecconv.load, folder), peer: partial(load, folder)}
        job = f"load {count:,} {suffix} shards of {_ROWS} x {_DIM}"
        bench.note("small_shards", job, *bench.in_turns(jobs, bench.runs).values())
