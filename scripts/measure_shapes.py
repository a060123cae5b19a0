"""Load files of other real shapes beside a peer, time ten times the rows, and time start-up.

    python scripts/measure_shapes.py [DIR] [--scale X] [--runs R]

Each file is generated in a temporary folder under DIR; the largest is 8.8 GB. The real token table
is fetched from the Hugging Face hub. The exit status is 1 if a target is missed.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import vecconv
from vecconv.bench import datasets, report
from vecconv.bench.loaders import VECCONV, loaders_for
from vecconv.bench.report import Grid, Text
from vecconv.bench.results import speedup
from vecconv.bench.runner import Settings, measure
from vecconv.bench.subjects import examine

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SAMPLE = Path(__file__).parents[1] / "bench_data/formats/vocal.vec.200"


def normal_rows(rows: float, dim: int, spread: float) -> Iterator[list[float]]:
    random = np.random.default_rng(0)
    return (random.normal(0, spread, dim).tolist() for _ in range(int(rows)))


def write_glove(path: Path, scale: float) -> None:
    line = "w%d" + " %.5g" * 50 + "\n"
    rows = enumerate(normal_rows(400_000 * scale, 50, 0.6))
    path.write_text("".join(line % (number, *row) for number, row in rows))


def write_savetxt(path: Path, scale: float) -> None:
    rows = list(normal_rows(20_000 * scale, 768, 0.3))
    np.savetxt(path, np.float32(rows), header=f"{len(rows)} 768", comments="")


def write_json(path: Path, scale: float) -> None:
    rows = enumerate(normal_rows(10_000 * scale, 1536, 1536**-0.5))
    path.write_text("".join(json.dumps({f"doc{number}": row}) + "\n" for number, row in rows))


def write_model(path: Path, scale: float) -> None:
    vecconv.convert(f"hf://{MODEL}", path, target_format="word2vec")


SHAPES: dict[str, tuple[Callable[[Path, float], None], str]] = {
    "five digits, as in GloVe": (write_glove, "polars"),
    "`%.18e`, as from np.savetxt": (write_savetxt, "polars"),
    "17-digit line-JSON": (write_json, "orjson"),
    "all-MiniLM-L6-v2's tokens, as text": (write_model, "polars"),
}


def shapes(path: Path, scale: float, settings: Settings) -> Grid:
    lines = []
    for label, (write, peer) in SHAPES.items():
        write(path, scale)
        subject = examine(path)
        peers = [each for each in loaders_for(subject, with_peers=True) if each.name == peer]
        cells = measure(subject, [VECCONV, *peers], settings).cells
        shape = f"{len(vecconv.load(path)):,} x {subject.dim}"
        labels = map(Text, (label, shape, peer))
        times = map(report.time_text, (cells[peer], cells["vecconv"]))
        ratio = report.ratio_text(speedup(cells[peer], cells["vecconv"]))
        lines.append([*labels, report.bytes_text(subject.size), *times, ratio])
        path.unlink()
    return Grid(
        ("file", "shape", "peer", "size", "its time", "vecconv", "speed-up"), lines, labels=3
    )


def load_seconds(path: Path, rows: int, settings: Settings) -> float:
    dataset = datasets.seeded(rows, 768)
    datasets.write_dataset(path, dataset.schema, dataset.batches(), "word2vec")
    cell = measure(examine(path), [VECCONV], settings).cells["vecconv"]
    path.unlink()
    return statistics.median(sample.seconds for sample in cell.samples)


def start_seconds() -> list[float]:
    program = Path(sys.executable).with_name("vecconv")
    commands = [sys.executable, "-c", "import numpy, typer"], [program, "--help"]
    commands += [program, "inspect", SAMPLE], [program, "inspect", "--check", SAMPLE]
    # An installed package has its bytecode.
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}

    def seconds(command: list) -> float:
        started = time.perf_counter()
        subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)
        return time.perf_counter() - started

    rounds = [list(map(seconds, commands)) for _ in range(21)]
    return list(map(statistics.median, zip(*rounds, strict=True)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", metavar="DIR", type=Path, nargs="?")
    parser.add_argument("--scale", type=float, default=1.0, help="of the row counts")
    parser.add_argument("--runs", type=int, default=3)
    given = parser.parse_args()
    settings, rows = Settings(given.runs), int(100_000 * given.scale)
    with tempfile.TemporaryDirectory(dir=given.folder) as scratch:
        path = Path(scratch, "table")
        print(*report.markdown(shapes(path, given.scale, settings)), "", sep="\n", flush=True)
        few, many = (load_seconds(path, count, settings) for count in (rows, 10 * rows))
    imports, helping, inspecting, checking = start_seconds()
    yardstick = '`python -c "import numpy, typer"`'
    pairs = (
        (f"load text, {10 * rows:,} x 768", many, f"{rows:,} x 768", few, 11),
        ("`vecconv --help`", helping, yardstick, imports, 1.5),
        ("`vecconv inspect`, small file", inspecting, "the same", imports, 1.5),
        ("`vecconv inspect --check`, small file", checking, "the same", imports, None),
    )
    print("| job | time | beside | its time | ratio | at most |\n|---|--:|---|--:|--:|--:|")
    for job, ours, beside, theirs, most in pairs:
        times = f"{ours:.3f} s | {beside} | {theirs:.3f} s | {ours / theirs:.2f}x"
        print(f"| {job} | {times} | {f'{most}x' if most else report.DASH} |")
    return int(any(most and ours / theirs > most for _, ours, _, theirs, most in pairs))


if __name__ == "__main__":
    sys.exit(main())
