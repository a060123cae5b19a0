"""Measure vecconv against its speed and memory targets, each beside its fastest known peer.

    python scripts/measure_targets.py DIR [--only-targets] [--rows N] [--dim D] [--json FILE]
                                          [--plot FILE]

Files that DIR lacks are generated. The exit status is 1 if a target is missed.
"""

import argparse
import json
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import vecconv
from vecconv.analysis.plots.output import check_plot
from vecconv.api.convert import convert
from vecconv.api.save import save
from vecconv.bench import article, datasets, report
from vecconv.bench.agreement import disagreement
from vecconv.bench.loaders import Loader, loaders_for, ours
from vecconv.bench.machine import describe_machine, machine_text
from vecconv.bench.plot import write_plot
from vecconv.bench.report import Grid, Text
from vecconv.bench.results import Cell, Row, speedup
from vecconv.bench.runner import Settings, measure
from vecconv.bench.subjects import Subject, examine
from vecconv.cli.bench import say_run
from vecconv.core.options import ReadOptions

MIB = 1 << 20


class Target(NamedTuple):
    job: str
    ours: tuple[str, str]
    """The format of a file, and the name of a loader timed on it."""
    peer: tuple[str, str]
    peer_label: str
    reach: float


def _loading(format: str, peer: str, label: str, reach: float, on: str | None = None) -> Target:
    return Target(f"load {format}", (format, "vecconv"), (on or format, peer), label, reach)


TARGETS = (
    _loading("tab-text", "polars", "polars read_csv", 7),
    _loading("word2vec", "polars", "polars read_csv", 7),
    _loading("jsonl", "orjson", "orjson into a matrix", 10),
    _loading("json", "orjson", "orjson into a matrix", 10),
    _loading("matrix", "article", "np.loadtxt", 18),
    _loading("packed", "gensim", "gensim binary", 7, on="word2vec-bin"),
    _loading("word2vec-bin", "gensim", "gensim binary", 7),
    Target(
        "write text",
        ("word2vec-bin", "save"),
        ("word2vec-bin", "write_csv"),
        "polars write_csv",
        4,
    ),
)


def _move_bytes(subject: Subject) -> None:
    """What any loader must do: read the file, and take the matrix's memory from the system."""
    matrix = np.empty((subject.rows or 0, subject.dim or 0), np.float32)
    workers = ReadOptions().workers

    def share(number: int) -> None:
        buffer = bytearray(2 * MIB)
        with subject.path.open("rb", buffering=0) as file:
            for offset in range(number * len(buffer), subject.size, workers * len(buffer)):
                os.preadv(file.fileno(), [buffer], offset)
        np.array_split(matrix, workers)[number].fill(1)

    with ThreadPoolExecutor(workers) as pool:
        list(pool.map(share, range(workers)))


def _nothing_to_check(result: None, subject: Subject) -> None:
    return None


FLOOR = ours("floor", returns="nothing", run=_move_bytes, check=_nothing_to_check)


def _fresh(scratch: Path, name: str) -> Path:
    """Empty the scratch folder: no run should pay for deleting an earlier one's output."""
    for old in scratch.iterdir():
        old.unlink()
    return scratch / name


def _table(scratch: Path, subject: Subject) -> tuple[Path, Any]:
    return _fresh(scratch, "out.vec"), vecconv.load(subject.path)


def _save(given: tuple[Path, Any]) -> Path:
    path, table = given
    save(path, table.vectors, table.keys)
    return path


def _frame(scratch: Path, subject: Subject) -> tuple[Path, Any]:
    import polars as pl

    path, table = _table(scratch, subject)
    frame = pl.from_numpy(table.vectors, orient="row")
    return path, frame.insert_column(0, pl.Series("key", table.keys)).rechunk()


def _write_csv(given: tuple[Path, Any]) -> Path:
    path, frame = given
    frame.write_csv(path, include_header=False, separator=" ", quote_style="never")
    return path


def _convert(scratch: Path, subject: Subject) -> Path:
    # Every layout but the text itself goes to text, whose buffers are the largest.
    path = _fresh(scratch, "out.bin" if subject.format == "word2vec" else "out.vec")
    convert(subject.path, path)
    return path


def _written_differs(path: Path, subject: Subject) -> str | None:
    table = vecconv.load(path)
    return disagreement(table if subject.has_keys else table.vectors, subject)


def _writers(scratch: Path) -> list[Loader]:
    writes: dict[str, Any] = {"returns": "a file", "check": _written_differs}
    return [
        ours("save", run=_save, prepare=partial(_table, scratch), **writes),
        Loader("write_csv", "peer", run=_write_csv, prepare=partial(_frame, scratch), **writes),
        ours("convert", run=partial(_convert, scratch), **writes),
    ]


def _files(folder: Path, rows: int, dim: int) -> list[Subject]:
    paths = [folder / article.file_name(format, rows) for format in article.SUFFIXES]
    if not any(path.exists() for path in paths):
        for path in datasets.generate(folder, datasets.seeded(rows, dim)):
            print(f"wrote {path}", file=sys.stderr)
    subjects = list(map(examine, paths))
    for suffix in (".vec", ".w2v"):
        path = paths[0].with_name(paths[0].name + suffix)
        if not path.exists():
            convert(paths[0], path)
        subjects.append(examine(path))
    for subject in subjects:
        if (subject.rows, subject.dim) != (rows, dim):
            raise vecconv.VecconvError(f"{subject.path} is not {rows} x {dim}; use another folder")
    return subjects


def _measure_all(
    subjects: list[Subject], scratch: Path, settings: Settings, only_targets: bool
) -> dict[str, Row]:
    needed = {place for target in TARGETS for place in (target.ours, target.peer)}
    needed |= {(subject.format, "convert") for subject in subjects}
    rows = {}
    for subject in subjects:
        loaders = [
            loader
            for loader in loaders_for(subject, with_peers=True)
            if not only_targets or (subject.format, loader.name) in needed
        ]
        row = measure(subject, [*loaders, FLOOR], settings, say_run)
        # Apart from the loaders, which the system's writing to disk would slow.
        writers = [w for w in _writers(scratch) if (subject.format, w.name) in needed]
        written = measure(subject, writers, settings, say_run)
        _fresh(scratch, "")
        rows[subject.format] = replace(row, cells=row.cells | written.cells)
    return rows


def _speeds(rows: dict[str, Row]) -> tuple[Grid, list[dict[str, Any]]]:
    lines, data = [], []
    for target in TARGETS:
        mine, peer = (rows[format].cells.get(name) for format, name in (target.ours, target.peer))
        floor = rows[target.ours[0]].cells["floor"] if target.ours[1] == "vecconv" else None
        ratio = speedup(peer, mine)
        met = ratio is not None and ratio.value >= target.reach
        lines.append(
            [
                Text(target.job),
                Text(target.peer_label),
                report.time_text(peer),
                report.time_text(mine),
                report.time_text(floor),
                report.ratio_text(ratio),
                Text(f"{target.reach:g}x"),
                Text("yes" if met else "no"),
            ]
        )
        data.append(
            {
                "job": target.job,
                "peer": target.peer_label,
                "speedup": ratio and ratio.value,
                "spread": ratio and ratio.spread,
                "target": target.reach,
                "met": met,
            }
        )
    headings = ("job", "peer", "its time", "vecconv", "no parsing", "speed-up", "target", "met")
    return Grid(headings, lines, labels=2), data


def _peaks(rows: dict[str, Row]) -> tuple[Grid, list[dict[str, Any]]]:
    def entry(job: str, cell: Cell, bound: float) -> dict[str, Any]:
        met = cell.peak_bytes is not None and cell.peak_bytes < bound
        return {"job": job, "peak_bytes": cell.peak_bytes, "bound_bytes": int(bound), "met": met}

    def mib(size: int | None) -> Text:
        return Text(report.DASH if size is None else f"{size / MIB:.0f} MiB")

    data = []
    for format, row in rows.items():
        matrix = keys = count = 0
        for batch in vecconv.batches(row.subject.path):
            matrix += batch.vectors.nbytes
            count += len(batch.keys or ())
            keys += sum(sys.getsizeof(key) + 8 for key in batch.keys or ())
        data += [
            entry(f"load {format}", row.cells["vecconv"], 1.25 * matrix + keys + 100 * MIB),
            entry(f"convert {format}", row.cells["convert"], 200 * MIB + 16 * count),
        ]
    lines = [
        [
            Text(d["job"]),
            mib(d["peak_bytes"]),
            mib(d["bound_bytes"]),
            Text("yes" if d["met"] else "no"),
        ]
        for d in data
    ]
    return Grid(("job", "peak memory", "bound", "met"), lines), data


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", metavar="DIR", type=Path)
    parser.add_argument("--rows", type=int, default=article.ROWS)
    parser.add_argument("--dim", type=int, default=article.DIM)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument(
        "--only-targets", action="store_true", help="skip the loaders that no target needs"
    )
    parser.add_argument("--json", metavar="FILE", type=Path, help="also write every sample there")
    parser.add_argument("--plot", metavar="FILE", type=Path, help="chart the five layouts there")
    given = parser.parse_args()
    if given.plot and given.only_targets:
        parser.error("--plot needs the loaders that --only-targets skips")
    if min(given.rows, given.dim, given.runs) < 1:
        parser.error("--rows, --dim and --runs must be 1 or more")

    settings = Settings(given.runs)
    subjects = _files(given.folder, given.rows, given.dim)
    with tempfile.TemporaryDirectory(dir=given.folder) as scratch:
        rows = _measure_all(subjects, Path(scratch), settings, given.only_targets)
    (speed_grid, speeds), (peak_grid, peaks) = _speeds(rows), _peaks(rows)

    grids, machine = [speed_grid, peak_grid], describe_machine()
    if not given.only_targets:
        extra = {loader.name for loader in (FLOOR, *_writers(given.folder))}
        loads = [
            replace(row, cells={n: c for n, c in row.cells.items() if n not in extra})
            for row in rows.values()
        ]
        grids += report.grids(loads)
        if chart := check_plot(given.plot, overwrite=True):
            write_plot(chart, loads[: len(article.SUFFIXES)], machine_text(machine))
    for grid in grids:
        print(*report.markdown(grid), "", sep="\n")
    print(f"{given.rows:,} x {given.dim}; {machine_text(machine)}")
    for remark in report.remarks(list(rows.values())):
        print(f"warning: {remark}", file=sys.stderr)
    if given.json:
        data = report.as_data(list(rows.values()), settings, machine)
        given.json.write_text(
            json.dumps({"speed": speeds, "memory": peaks, **data}, indent=2) + "\n"
        )
    return 0 if all(entry["met"] for entry in speeds + peaks) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except vecconv.VecconvError as error:
        sys.exit(f"error: {error}")
