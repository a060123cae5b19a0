"""Opening, loading, checking and selecting from a VECL file."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import vecconv
from scripts.benchmarks.comparing import Bench, shape
from vecconv.analysis.inspection import Inspection, inspect
from vecconv.api.convert import convert
from vecconv.api.open import open as open_table
from vecconv.bench.loaders import VECCONV, Loader, ours
from vecconv.bench.store import cell_name, store_loaders
from vecconv.bench.subjects import Subject
from vecconv.core.batch import Array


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


def measure(bench: Bench) -> None:
    selected = bench.rows(5000, least=1)
    for count in (10_000, 1_000_000):
        subject = bench.seeded(f"{count}.vecl", count, 100)
        cells = bench.in_processes(subject, *_by_key(subject, selected)).cells
        bench.note("store", f"open and one look-up, {shape(subject)}", cells["look-up"], None)
    bench.note("store", f"`--select` of {selected:,} keys, {shape(subject)}", cells["select"], None)
    subject = bench.seeded("wide.vecl", 100_000, 768)
    with store_loaders(subject) as peers:
        numpy = next(peer for peer in peers if peer.name == cell_name("np.load", "load"))
        cells = bench.in_processes(subject, VECCONV, CHECK, numpy).cells
    job = f"load with checksums, {shape(subject)}"
    bench.note("store", job, cells["vecconv"], cells[numpy.name], "`np.load`")
    bench.note("store", f"`inspect --check`, {shape(subject)}", cells["check"], None)
