"""Text as other programs spell it, ten times the rows, and the command's start-up."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from scripts.benchmarks.comparing import Bench, shape
from scripts.benchmarks.pages import ROOT
from vecconv.bench.loaders import VECCONV, loaders_for
from vecconv.bench.subjects import examine


def _normal_rows(rows: int, dim: int, spread: float) -> Iterator[list[float]]:
    random = np.random.default_rng(0)
    return (random.normal(0, spread, dim).tolist() for _ in range(rows))


def _write_glove(path: Path, count: int) -> None:
    line = "w%d" + " %.5g" * 50 + "\n"
    path.write_text("".join(line % (n, *row) for n, row in enumerate(_normal_rows(count, 50, 0.6))))


def _write_savetxt(path: Path, count: int) -> None:
    rows = np.float32(list(_normal_rows(count, 768, 0.3)))
    np.savetxt(path, rows, header=f"{count} 768", comments="")


def _write_json(path: Path, count: int) -> None:
    rows = enumerate(_normal_rows(count, 1536, 1536**-0.5))
    path.write_text("".join(json.dumps({f"doc{number}": row}) + "\n" for number, row in rows))


_SPELLINGS = (
    ("five digits, as in GloVe", _write_glove, 400_000, "polars"),
    ("`%.18e`, as from `np.savetxt`", _write_savetxt, 20_000, "polars"),
    ("line-JSON of 17 digits", _write_json, 10_000, "orjson"),
)


def measure(bench: Bench) -> None:
    path = bench.folder / "table"
    for label, write, count, name in _SPELLINGS:
        write(path, bench.rows(count))
        subject = examine(path)
        peers = [each for each in loaders_for(subject, with_peers=True) if each.name == name]
        bench.compare("shapes", f"load {label}, {shape(subject)}", subject, VECCONV, *peers)
    for count in (100_000, 1_000_000):
        subject = bench.seeded("table.vec", count, 256)
        bench.compare("shapes", f"load word2vec text, {shape(subject)}", subject, VECCONV)
        subject.path.unlink()

    program, sample = [sys.executable, "-m", "vecconv"], ROOT / "bench_data/formats/vocal.vec.200"
    commands = {
        (yardstick := '`python -c "import numpy, typer"`'): [
            sys.executable,
            "-c",
            "import numpy, typer",
        ],
        "`vecconv --help`": [*program, "--help"],
        "`vecconv inspect`, small file": [*program, "inspect", sample],
        "`vecconv inspect --check`, small file": [*program, "inspect", "--check", sample],
        "`vecconv convert` with flags, small file": [
            *(*program, "convert", sample, bench.folder / "small.jsonl"),
            *("--normalize", "--force"),
        ],
    }
    # An installed package has its bytecode.
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    run = partial(subprocess.run, env=environment, capture_output=True, check=True)
    jobs = {name: partial(run, command) for name, command in commands.items()}
    bench.in_turns(jobs, 1)
    cells = bench.in_turns(jobs, 4 * bench.runs - 3)
    for name in list(cells)[1:]:
        bench.note("starting", name, cells[name], cells[yardstick])
    for subject in map(examine, sorted(sample.parent.iterdir())):
        loaders = loaders_for(subject, with_peers=False)
        if loops := [loader for loader in loaders if loader.role == "article"]:
            job = f"first `load`, {subject.format} of {shape(subject)}"
            mine, theirs = bench.in_processes(subject, VECCONV, *loops).cells.values()
            bench.note("starting", job, mine, theirs, "the article's loader")
