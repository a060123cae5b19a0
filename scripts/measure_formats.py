"""Measure the binary formats, gzip and wide CSV, each beside the library that people use for it.

    python scripts/measure_formats.py [DIR] [--rows N] [--dim D] [--runs R] [--only A,B]

Each file is generated in a temporary folder under DIR, and removed once it has been measured.
The exit status is 1 if a target is missed.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from measure_targets import MIB, _fresh, _written_differs

import vecconv
from vecconv.api.convert import convert
from vecconv.bench import datasets, report
from vecconv.bench.loaders import VECCONV, Loader, ours
from vecconv.bench.machine import describe_machine, machine_text
from vecconv.bench.peers import Keyed
from vecconv.bench.report import Grid, Text
from vecconv.bench.results import Row, speedup
from vecconv.bench.runner import Settings, measure
from vecconv.bench.subjects import Subject, examine
from vecconv.cli.bench import say_run
from vecconv.formats.registry import all_formats
from vecconv.streams.compression import through_codec


def _copy_npy(source: Path, target: Path) -> None:
    np.save(target, np.load(source))


def _copy_npz(source: Path, target: Path) -> None:
    np.savez(target, **np.load(source))


def _copy_safetensors(source: Path, target: Path) -> None:
    from safetensors.numpy import load_file, save_file

    save_file(load_file(source), target)


def _copy_hdf5(source: Path, target: Path) -> None:
    import h5py

    with h5py.File(source) as old, h5py.File(target, "w") as new:
        new["train"] = old["train"][:]


def _copy_fvecs(source: Path, target: Path) -> None:
    from faiss.contrib.vecs_io import fvecs_read, fvecs_write

    fvecs_write(target, fvecs_read(source))


def _copy_fbin(source: Path, target: Path) -> None:
    shape, values = np.fromfile(source, "<u4", 2), np.fromfile(source, "<f4", offset=8)
    with target.open("wb") as file:
        shape.tofile(file)
        values.tofile(file)


def _copy_parquet(source: Path, target: Path) -> None:
    import pyarrow.parquet as pq

    # The default first tries a dictionary of the values, which only costs time.
    pq.write_table(pq.read_table(source), target, use_dictionary=False)


def _decompress(subject: Subject) -> None:
    buffer = bytearray(2 * MIB)
    with subject.path.open("rb") as file, through_codec(file, "gz", "rb") as stream:
        while stream.readinto(buffer):
            pass


def _load_polars(subject: Subject) -> Keyed:
    import polars as pl

    values = [f"d{column}" for column in range(subject.dim or 0)]
    frame = pl.read_csv(subject.path, schema={"id": pl.String} | dict.fromkeys(values, pl.Float32))
    return frame["id"].to_list(), frame[values].to_numpy(order="c")


def _paths(subject: Subject) -> tuple[Path, Path]:
    all_formats()
    return subject.path, _fresh(subject.path.parent / "out", subject.path.name)


def _copy(copier: Callable[[Path, Path], Any], paths: tuple[Path, Path]) -> Path:
    copier(*paths)
    return paths[1]


def _gives_nothing(result: None, subject: Subject) -> None:
    return None


class Job(NamedTuple):
    verb: str
    suffix: str
    ours: Loader
    peer: Loader
    reach: float | None
    """The least that our speed may be, as a multiple of the peer's."""
    has_keys: bool = True


def _conversion(
    suffix: str, peer: str, copier: Callable[[Path, Path], None], *imports: str, keys: bool = False
) -> Job:
    copies: dict[str, Any] = {"returns": "a file", "prepare": _paths, "check": _written_differs}
    mine = ours("vecconv", run=partial(_copy, convert), **copies)
    theirs = Loader(peer, "peer", run=partial(_copy, copier), imports=imports, **copies)
    return Job("convert", suffix, mine, theirs, 0.5, keys)


_INFLATE = Loader("decompression alone", "peer", "nothing", _decompress, check=_gives_nothing)
_POLARS = Loader("polars", "peer", "a matrix, keys", _load_polars, imports=("polars",))
JOBS = (
    _conversion("npy", "numpy", _copy_npy),
    _conversion("npz", "numpy", _copy_npz, keys=True),
    _conversion("safetensors", "safetensors", _copy_safetensors, "safetensors.numpy"),
    _conversion("hdf5", "h5py", _copy_hdf5, "h5py"),
    _conversion("fvecs", "faiss", _copy_fvecs, "faiss.contrib.vecs_io"),
    _conversion("fbin", "numpy", _copy_fbin),
    _conversion("parquet", "pyarrow", _copy_parquet, "pyarrow.parquet", keys=True),
    Job("load", "vec.gz", VECCONV, _INFLATE, 0.8),
    Job("load", "csv", VECCONV, _POLARS, None),
)


def _measure(job: Job, given: argparse.Namespace) -> Row:
    dataset = datasets.seeded(given.rows, given.dim)
    schema = replace(dataset.schema, has_keys=job.has_keys)
    batches = (b if job.has_keys else replace(b, keys=None) for b in dataset.batches())
    with tempfile.TemporaryDirectory(dir=given.folder) as folder:
        Path(folder, "out").mkdir()
        path = Path(folder, f"table.{job.suffix}")
        datasets.write_dataset(path, schema, batches)
        return measure(examine(path), [job.ours, job.peer], Settings(given.runs), say_run)


def _line(job: Job, row: Row, rows: int) -> tuple[list[Text], bool]:
    mine, peer = row.cells[job.ours.name], row.cells[job.peer.name]
    ratio = speedup(peer, mine)
    met = ratio is not None and ratio.value >= (job.reach or 0)
    target = f"{job.reach:g}x" if job.reach else report.DASH
    if job.verb == "convert":
        bound = 200 * MIB + 16 * rows * job.has_keys
        met = met and (mine.peak_bytes or bound) < bound
        target += f", under {report.bytes_text(bound).main}"
    line = [
        Text(f"{job.verb} .{job.suffix}"),
        Text(job.peer.name),
        *map(report.time_text, (peer, mine)),
        report.ratio_text(ratio),
        *(report.bytes_text(cell.peak_bytes) for cell in (peer, mine)),
        Text(target),
        Text("no" if not met else "yes" if job.reach else report.DASH),
    ]
    return line, met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", metavar="DIR", type=Path, nargs="?")
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--dim", type=int, default=768)
    parser.add_argument("--runs", type=int, default=3)
    by_suffix = {job.suffix: job for job in JOBS}
    parser.add_argument("--only", metavar="A,B", default=",".join(by_suffix), help="%(default)s")
    given = parser.parse_args()
    if min(given.rows, given.dim, given.runs) < 1:
        parser.error("--rows, --dim and --runs must be 1 or more")
    if not set(given.only.split(",")) <= set(by_suffix):
        parser.error(f"--only takes any of {','.join(by_suffix)}")
    if given.folder:
        given.folder.mkdir(parents=True, exist_ok=True)

    jobs = [by_suffix[suffix] for suffix in given.only.split(",")]
    rows = [_measure(job, given) for job in jobs]
    results = [_line(job, row, given.rows) for job, row in zip(jobs, rows, strict=True)]
    headings = ("job", "peer", "its time", "vecconv", "speed-up", "its peak", "vecconv's peak")
    grid = Grid((*headings, "target", "met"), [line for line, _ in results], labels=2)
    print(*report.markdown(grid), "", sep="\n")
    print(f"{given.rows:,} x {given.dim}; {machine_text(describe_machine())}")
    for remark in report.remarks(rows):
        print(f"warning: {remark}", file=sys.stderr)
    return 0 if all(met for _, met in results) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except vecconv.VecconvError as error:
        sys.exit(f"error: {error}")
