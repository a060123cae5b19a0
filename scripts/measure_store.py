"""Measure the VECL store and the checks against their targets, each run in a fresh process.

    python scripts/measure_store.py [--scale X] [--runs R]

It needs 1.5 GB in TMPDIR while it runs. The exit status is 1 if a target is missed.
"""

import argparse
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import vecconv
from vecconv.analysis.inspection import Inspection, inspect
from vecconv.api.convert import convert
from vecconv.api.open import open as open_table
from vecconv.bench import article, datasets, report
from vecconv.bench.loaders import VECCONV, Loader, ours
from vecconv.bench.machine import describe_machine, machine_text
from vecconv.bench.report import Grid, Text
from vecconv.bench.results import Cell, Row, speedup
from vecconv.bench.runner import Settings, measure
from vecconv.bench.store import cell_name, store_loaders
from vecconv.bench.subjects import Subject, examine
from vecconv.cli.bench import say_run
from vecconv.core.batch import Array

SHORT_ROWS, LONG_ROWS, NARROW_DIM, SELECTED = 10_000, 1_000_000, 100, 5_000


class Pair(NamedTuple):
    job: str
    cell: Cell
    baseline_job: str
    baseline: Cell
    most: float | None = None
    """The target: at most this many times the baseline's time."""

    @property
    def met(self) -> bool:
        ratio = speedup(self.cell, self.baseline)
        return ratio is not None and (self.most is None or ratio.value <= self.most)


def _store(path: Path, rows: int, dim: int) -> Subject:
    dataset = datasets.seeded(rows, dim)
    datasets.write_dataset(path, dataset.schema, dataset.batches())
    return examine(path)


def _shape(subject: Subject) -> str:
    return f"{subject.rows:,} x {subject.dim}"


def _look_up(key: str, subject: Subject) -> Array:
    return np.array(open_table(subject.path)[key])  # copied, so that its page is read


def _select(keys: list[str], subject: Subject) -> Path:
    output = subject.path.with_name("selected.vecl")
    convert(subject.path, output, select=keys, overwrite=True)
    return output


def _rows_differ(rows: Any, found: Array | Path, subject: Subject) -> str | None:
    vectors = vecconv.load(found).vectors if isinstance(found, Path) else found
    same = np.array_equal(vectors, vecconv.open(subject.path).vectors[rows])
    return None if same else "other values"


def _check(subject: Subject) -> Inspection:
    return inspect(subject.path, check=True)


def _check_differs(found: Inspection, subject: Subject) -> str | None:
    whole = found.check and sum(bin.rows for bin in found.check.norms) == subject.rows
    return None if whole else "it did not see every row"


CHECK = ours("check", returns="its health", run=_check, check=_check_differs)


def _by_key(subject: Subject, selected: int) -> list[Loader]:
    """The keys are chosen here, so that the timed process has opened nothing before."""
    keys = vecconv.open(subject.path).keys or []
    rows = np.random.default_rng(0).choice(len(keys), selected, replace=False).tolist()
    wanted = [keys[row] for row in rows]
    jobs = (("look-up", _look_up, wanted[0], rows[0]), ("select", _select, wanted, rows))
    return [
        ours(name, returns="vectors", run=partial(job, asked), check=partial(_rows_differ, answer))
        for name, job, asked, answer in jobs
    ]


def _measure_all(folder: Path, scale: float, settings: Settings) -> list[Row]:
    def scaled(count: int) -> int:
        return max(1, round(count * scale))

    rows = []
    for name, count in (("short", SHORT_ROWS), ("long", LONG_ROWS)):
        subject = _store(folder / f"{name}.vecl", scaled(count), NARROW_DIM)
        loaders = _by_key(subject, scaled(SELECTED)) + [VECCONV, CHECK] * (name == "long")
        rows.append(measure(subject, loaders, settings, say_run))
    subject = _store(folder / "wide.vecl", scaled(article.ROWS), article.DIM)
    with store_loaders(subject) as peers:
        numpy = [peer for peer in peers if peer.name == cell_name("np.load", "load")]
        return [*rows, measure(subject, [VECCONV, CHECK, *numpy], settings, say_run)]


def _pairs(short: Row, long: Row, wide: Row) -> list[Pair]:
    def against_short(job: str, cell: str, most: float | None = None) -> Pair:
        label, baseline = f"{job}, {_shape(long.subject)}", f"the same, {_shape(short.subject)}"
        return Pair(label, long.cells[cell], baseline, short.cells[cell], most)

    load, numpy = wide.cells["vecconv"], wide.cells[cell_name("np.load", "load")]
    return [
        against_short("open and one look-up", "look-up", 2),
        Pair(f"verified load, {_shape(wide.subject)}", load, "np.load", numpy, 2),
        *(
            Pair(f"inspect --check, {_shape(subject)}", cells["check"], "load", cells["vecconv"])
            for subject, cells in ((row.subject, row.cells) for row in (wide, long))
        ),
        against_short("convert --select", "select"),
    ]


def _line(pair: Pair) -> list[Text]:
    verdict = "met" if pair.met else "missed"
    return [
        Text(pair.job),
        Text(pair.baseline_job),
        report.time_text(pair.cell),
        report.time_text(pair.baseline),
        report.ratio_text(speedup(pair.cell, pair.baseline)),
        Text(report.DASH) if pair.most is None else Text(f"at most {pair.most:g}x", verdict),
        report.bytes_text(pair.cell.peak_bytes),
        report.bytes_text(pair.baseline.peak_bytes),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scale", type=float, default=1, help="multiplies every row count")
    parser.add_argument("--runs", type=int, default=5)
    given = parser.parse_args()
    if not given.scale > 0 or given.runs < 1:
        parser.error("--scale must be above 0, and --runs 1 or more")

    with tempfile.TemporaryDirectory() as folder:
        rows = _measure_all(Path(folder), given.scale, Settings(given.runs))
    pairs = _pairs(*rows)
    headings = ("job", "baseline", "time", "its time", "ratio", "target", "peak", "its peak")
    print(*report.markdown(Grid(headings, list(map(_line, pairs)), labels=2)), "", sep="\n")
    print(
        f"Median of {given.runs} runs, warm cache, imports not counted; --select takes "
        f"{max(1, round(SELECTED * given.scale)):,} keys; {machine_text(describe_machine())}"
    )
    for remark in report.remarks(rows):
        print(f"warning: {remark}", file=sys.stderr)
    return 0 if all(pair.met for pair in pairs) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except vecconv.VecconvError as error:
        sys.exit(f"error: {error}")
