"""Time gzip shards on one worker and on two, and the coordinator's memory as the data grows.

    python scripts/measure_shards.py [DIR] [--shards N] [--rows N] [--dim D] [--runs R]

Each run is a whole command, start-up included. A Dask cluster is already running when it is timed.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from distributed import LocalCluster

import vecconv

# The system's count for a child would include the workers that it started.
COMMAND = """
from vecconv.cli.main import main
try:
    main()
finally:
    from vecconv.bench.child import peak_bytes
    print(peak_bytes())
"""


def write_shards(folder: Path, count: int, rows: int, dim: int) -> Path:
    """Copies of one shard, since compressing takes far longer than what is measured."""
    folder.mkdir()
    vectors = np.random.default_rng(0).standard_normal((rows, dim), np.float32)
    vecconv.save(folder / "0.vec.gz", vectors, map(str, range(rows)))
    for number in range(1, count):
        shutil.copy(folder / "0.vec.gz", folder / f"{number}.vec.gz")
    return folder


def convert(source: Path, *flags: str) -> tuple[float, float]:
    """Seconds, and the coordinator's peak in MB."""
    target = source.with_name("out")
    shutil.rmtree(target, ignore_errors=True)
    arguments = ["convert", source, f"{target}/", "--to", "vecl", *flags]
    os.sync()  # or the system would write the last run's files during this one
    started = time.perf_counter()
    ended = subprocess.run([sys.executable, "-c", COMMAND, *arguments], capture_output=True)
    seconds = time.perf_counter() - started
    if ended.returncode or not vecconv.diff(source / "1.vec.gz", target / "1.vecl").equal:
        sys.exit(f"the conversion went wrong: {ended.stderr.decode()}")
    return seconds, int(ended.stdout) / 1e6


def on_processes(source: Path, workers: int) -> tuple[float, float]:
    return convert(source, "--workers", str(workers))


def on_dask(source: Path, workers: int) -> tuple[float, float]:
    """A cluster for each run, as even an idle one takes time from a core."""
    settings = {"threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=workers, **settings) as cluster:
        return convert(source, "--scheduler", cluster.scheduler_address)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", metavar="DIR", type=Path, nargs="?")
    for name, default in (("shards", 32), ("rows", 10_000), ("dim", 768), ("runs", 3)):
        parser.add_argument(f"--{name}", type=int, default=default)
    given, met = parser.parse_args(), True
    print("| on | 1 worker | 2 workers | speed-up | coordinator, 1/16 of the data | coordinator |")
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory(dir=given.folder) as scratch:
        large = write_shards(Path(scratch, "large"), given.shards, given.rows, given.dim)
        small = write_shards(Path(scratch, "small"), given.shards // 4, given.rows // 4, given.dim)
        for name, way in (("local processes", on_processes), ("Dask", on_dask)):
            small_peak = way(small, 2)[1]
            runs = [[way(large, workers) for workers in (1, 2)] for _ in range(given.runs)]
            slow, fast = (statistics.median(run[side][0] for run in runs) for side in (0, 1))
            peak = max(run[1][1] for run in runs)
            met &= slow / fast >= 1.7
            times = f"{slow:.1f} s | {fast:.1f} s | {slow / fast:.2f}x"
            print(f"| {name} | {times} | {small_peak:.0f} MB | {peak:.0f} MB |", flush=True)
        size = sum(path.stat().st_size for path in large.iterdir()) / 1e6
    print(f"\n{given.shards} shards of {given.rows:,} x {given.dim}, {size:,.0f} MB of gzip")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
