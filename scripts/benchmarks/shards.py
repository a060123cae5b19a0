"""gzip shards on two workers, beside one. Each run is a whole command, start-up included."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from distributed import LocalCluster

import vecconv
from scripts.benchmarks.comparing import Bench, timed_cell
from vecconv.bench.results import Timing

# The system's count for a child would include the workers that it started.
_COMMAND = """
from vecconv.cli.main import main
try:
    main()
finally:
    from vecconv.bench.child import peak_bytes
    print(peak_bytes())
"""


def _convert(source: Path, *flags: str) -> Timing:
    target = source.with_name("out")
    shutil.rmtree(target, ignore_errors=True)
    command = [sys.executable, "-c", _COMMAND, "convert", source, f"{target}/", "--to", "vecl"]
    os.sync()  # or the system would write the last run's files during this one
    started = time.perf_counter()
    ended = subprocess.run([*command, *flags], capture_output=True)
    seconds = time.perf_counter() - started
    if ended.returncode or not vecconv.diff(source / "1.vec.gz", target / "1.vecl").equal:
        sys.exit(f"the conversion went wrong: {ended.stderr.decode()}")
    return Timing(seconds, int(ended.stdout))


def _on_processes(source: Path, workers: int) -> Timing:
    return _convert(source, "--workers", str(workers))


def _on_dask(source: Path, workers: int) -> Timing:
    """A cluster for each run, as even an idle one takes time from a core. It is up beforehand."""
    settings = {"threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=workers, **settings) as cluster:
        return _convert(source, "--scheduler", cluster.scheduler_address)


def measure(bench: Bench) -> None:
    (source := bench.folder / "shards").mkdir()
    # Copies of one shard, since compressing takes far longer than what is measured.
    shard = bench.seeded("shard.vec.gz", 10_000, 768).path
    for number in range(bench.rows(32, least=2)):
        shutil.copy(shard, source / f"{number}.vec.gz")
    for name, way in (("local processes", _on_processes), ("Dask workers", _on_dask)):
        runs = [[way(source, workers) for workers in (1, 2)] for _ in range(bench.runs)]
        one, two = (timed_cell("one", *samples) for samples in zip(*runs, strict=True))
        bench.note("shards", f"two {name}", two, one)
