"""Loading and joining many small shards, where the cost of each file is all that counts."""

import sys
import uuid
from functools import partial
from pathlib import Path

import numpy as np
import orjson
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

import vecconv
from scripts.benchmarks.comparing import Bench

_SHARDS, _ROWS, _DIM = 1_000, 100, 384


def _keys(vectors: np.ndarray) -> list[str]:
    return [str(uuid.UUID(bytes=row[:4].tobytes())) for row in vectors]


def _columns(path: Path, vectors: np.ndarray) -> dict[str, list]:
    keys = _keys(vectors)
    return {
        "id": keys,
        "text": [f"The passage {key} says a little about one thing, in prose." for key in keys],
        "metadata": [{"page": page, "source": path.name} for page in range(len(keys))],
        "embedding": list(vectors),
    }


def _write_parquet(path: Path, vectors: np.ndarray) -> None:
    pq.write_table(pa.table(_columns(path, vectors)), path)


def _write_jsonl(path: Path, vectors: np.ndarray) -> None:
    columns, how = _columns(path, vectors), orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    path.write_bytes(b"".join(orjson.dumps(row, option=how) for row in rows))


def _write_keyed(path: Path, vectors: np.ndarray) -> None:
    np.save(path, vectors)
    Path(f"{path}.keys.txt").write_text("".join(f"{key}\n" for key in _keys(vectors)))


def _matrix(frame: pl.DataFrame) -> np.ndarray:
    return frame["embedding"].list.to_array(_DIM).to_numpy()


def _load_parquet(folder: Path) -> np.ndarray:
    return _matrix(pl.read_parquet(folder / "*.parquet"))


def _load_jsonl(folder: Path) -> np.ndarray:
    types = {"embedding": pl.List(pl.Float32)}
    return _matrix(pl.read_ndjson(folder / "*.jsonl", schema_overrides=types))


def _load_npy(folder: Path) -> np.ndarray:
    return np.concatenate([np.load(path) for path in sorted(folder.glob("*.npy"))])


def _load_keyed(folder: Path) -> np.ndarray:
    files = sorted(folder.glob("*.keys.txt"))
    keys = [key for path in files for key in path.read_text().splitlines()]
    return _load_npy(folder)[: len(keys)]


def _join_parquet(folder: Path, output: Path) -> None:
    pl.scan_parquet(folder / "*.parquet").sink_parquet(output)


def _join_npy(folder: Path, output: Path) -> None:
    np.save(output, _load_npy(folder))


_WAYS = (
    ("parquet", "", _ROWS, _write_parquet, "polars", _load_parquet, _join_parquet),
    ("npy", "", _ROWS, np.save, "NumPy", _load_npy, _join_npy),
    ("npy", " with key files", _ROWS, _write_keyed, "NumPy", _load_keyed, None),
    ("jsonl", "", _ROWS // 4, _write_jsonl, "polars", _load_jsonl, None),
)


def measure(bench: Bench) -> None:
    count, random = bench.rows(_SHARDS), np.random.default_rng(0)
    for suffix, sides, rows, write, peer, load, join in _WAYS:
        (folder := bench.folder / f"{suffix}{sides}").mkdir()
        for number in range(count):
            vectors = random.standard_normal((rows, _DIM), dtype=np.float32)
            write(folder / f"part-{number:05}.{suffix}", vectors)
        shards = f"{count:,} {suffix} shards of {rows} x {_DIM}{sides}"
        if not np.array_equal(vecconv.load(folder).vectors, load(folder)):
            sys.exit(f"vecconv and {peer} read other vectors from the {shards}")
        jobs = {"vecconv": partial(vecconv.load, folder), peer: partial(load, folder)}
        bench.note("small_shards", f"load {shards}", *bench.in_turns(jobs, bench.runs).values())
        if join:
            ours, theirs = (bench.folder / f"{name}.{suffix}" for name in ("vecconv", peer))
            convert = partial(vecconv.convert, folder, ours, overwrite=True)
            jobs = {"vecconv": convert, peer: partial(join, folder, theirs)}
            bench.note_writing("small_shards", f"convert {shards} to one file", jobs, ours, theirs)
            if not np.array_equal(vecconv.load(ours).vectors, vecconv.load(theirs).vectors):
                sys.exit(f"vecconv and {peer} wrote other vectors from the {shards}")
