"""Timing vecconv and a peer side by side, and noting the samples."""

import os
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import vecconv
from vecconv.bench import datasets, report
from vecconv.bench.agreement import disagreement
from vecconv.bench.loaders import Loader, ours
from vecconv.bench.results import Cell, ResultRow, Timing
from vecconv.bench.runner import RunSettings, measure
from vecconv.bench.subjects import Subject, examine
from vecconv.cli.bench import say_run
from vecconv.formats.registry import all_formats


@dataclass
class Bench:
    folder: Path
    scale: float
    runs: int
    draws: bool
    tables: dict[str, Any] = field(default_factory=dict)
    went_wrong: bool = False

    def rows(self, count: int, least: int = 20) -> int:
        return max(least, round(count * self.scale))

    def seeded(self, name: str, rows: int, dim: int) -> Subject:
        dataset = datasets.seeded(self.rows(rows), dim)
        datasets.write_dataset(self.folder / name, dataset.schema, dataset.batches())
        return examine(self.folder / name)

    def in_processes(self, subject: Subject, *loaders: Loader) -> ResultRow:
        """Each run in a fresh process, as `vecconv bench` does."""
        row = measure(subject, loaders, RunSettings(self.runs), say_run)
        for remark in report.remarks([row]):
            print(f"warning: {remark}", file=sys.stderr)
        self.went_wrong |= any(cell.status != "ok" for cell in row.cells.values())
        return row

    def in_turns(
        self, jobs: dict[str, Callable], runs: int, pause: float = 0, outputs: Iterable[Path] = ()
    ) -> dict[str, Cell]:
        """In this process. Taking turns spreads a busy spell of the machine over all of them.

        `outputs` are deleted before each run, with their side files.
        """
        cells = {name: timed_cell(name) for name in jobs}
        for name, job in [*jobs.items()] * runs:
            for output in outputs:
                for old in output.parent.glob(f"{output.name}*"):
                    old.unlink()
            time.sleep(pause)
            started = time.perf_counter()
            job()
            cells[name].samples.append(Timing(time.perf_counter() - started, None))
        return cells

    def note_writing(self, table: str, job: str, jobs: dict[str, Callable], *outputs: Path) -> None:
        """Both ways, as vecconv syncs a file that replaces another and the peers do not."""
        for how, deleted in (("", outputs), (", over an old file", ())):
            self.note(table, job + how, *self.in_turns(jobs, self.runs, outputs=deleted).values())
            for write in jobs.values():
                write()

    def note(self, table: str, job: str, mine: Cell, peer: Cell | None, name: str = "") -> None:
        """`name` is the peer's, if not that of its loader."""
        line = {"job": job, "vecconv": _samples(mine)}
        if peer is not None:
            line |= {"peer": name or peer.loader.name, "theirs": _samples(peer)}
        self.tables.setdefault(table, {"lines": []})["lines"].append(line)

    def compare(self, table: str, job: str, subject: Subject, *loaders: Loader) -> None:
        """vecconv's loader comes first."""
        mine, *peers = self.in_processes(subject, *loaders).cells.values()
        for peer in peers or [None]:
            self.note(table, job, mine, peer)


def timed_cell(name: str, *samples: Timing) -> Cell:
    return Cell(Loader(name, "peer", "", print), list(samples))


def _samples(cell: Cell) -> dict[str, Any]:
    seconds = [round(sample.seconds, 6) for sample in cell.samples]
    return {"status": cell.status, "seconds": seconds, "peak_bytes": cell.peak_bytes}


def shape(subject: Subject) -> str:
    return f"{subject.rows or len(vecconv.load(subject.path)):,} x {subject.dim:,}"


def fresh_output(subject: Subject, name: str) -> Path:
    """In an emptied folder: no run should pay for deleting an earlier one's output."""
    all_formats()
    (folder := subject.path.parent / "out").mkdir(exist_ok=True)
    for old in folder.iterdir():
        old.unlink()
    return folder / name


def file_differs(path: Path, subject: Subject) -> str | None:
    written, read = vecconv.load(path), vecconv.load(subject.path)
    for name, column in read.columns.items():
        if list(written.columns[name]) != list(column):
            return f"other cells in the column {name}"
    return disagreement(written if subject.has_keys else written.vectors, subject)


def _with_output(name: str, given: Callable[[Subject], Any], subject: Subject) -> tuple[Any, Path]:
    return given(subject), fresh_output(subject, name)


def _writing(write: Callable[[Any, Path], Any], syncs: bool, given: tuple[Any, Path]) -> Path:
    write(*given)
    if syncs:
        with given[1].open("rb+") as file:
            os.fsync(file.fileno())
    return given[1]


def _its_path(subject: Subject) -> Path:
    return subject.path


def writer(name, write, output, *, given=_its_path, syncs=False, imports=()) -> Loader:
    """`write` gets what `given` makes of the subject, off the clock, and the output's path."""
    facts = {"run": partial(_writing, write, syncs), "check": file_differs, "returns": "a file"}
    facts["prepare"] = partial(_with_output, output, given)
    return (
        ours(name, **facts) if name == "vecconv" else Loader(name, "peer", imports=imports, **facts)
    )


def unchecked(result: Any, subject: Subject) -> None:
    """For a yardstick that gives no table."""
