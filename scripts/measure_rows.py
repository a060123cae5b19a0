"""Measure rows with columns, many keys and short rows, each beside polars or pyarrow.

    python scripts/measure_rows.py [DIR] [--scale S] [--runs R] [--only A,B]

Each file is generated in a temporary folder under DIR, and removed once it has been measured.
The exit status is 1 if a target is missed.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from row_jobs import JOBS, Job

import vecconv
from vecconv.bench import report
from vecconv.bench.machine import describe_machine, machine_text
from vecconv.bench.report import Grid, Text
from vecconv.bench.results import Row, speedup
from vecconv.bench.runner import Settings, measure
from vecconv.bench.subjects import examine
from vecconv.cli.bench import say_run


def _shape(job: Job, scale: float) -> tuple[int, int]:
    return max(1, round(job.shape[0] * scale)), job.shape[1]


def _measure(job: Job, given: argparse.Namespace) -> Row:
    with tempfile.TemporaryDirectory(dir=given.folder) as folder:
        Path(folder, "out").mkdir()
        job.write(path := Path(folder, job.file), *_shape(job, given.scale))
        return measure(examine(path), [job.ours, *job.peers], Settings(given.runs), say_run)


def _line(job: Job, row: Row, scale: float) -> tuple[list[Text], bool]:
    mine, others = row.cells[job.ours.name], [row.cells[peer.name] for peer in job.peers]
    # A peer that failed or disagrees has no ratio, and is the one to be shown.
    peer = min(others, key=lambda cell: ratio.value if (ratio := speedup(cell, mine)) else 0)
    ratio = speedup(peer, mine)
    met = ratio is not None and ratio.value >= job.reach
    line = [
        Text(job.title),
        Text("{:,} x {}".format(*_shape(job, scale))),
        Text(peer.loader.name),
        *map(report.time_text, (peer, mine)),
        report.ratio_text(ratio),
        *(report.bytes_text(cell.peak_bytes) for cell in (peer, mine)),
        Text(f"{job.reach:g}x"),
        Text("yes" if met else "no"),
    ]
    return line, met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", metavar="DIR", type=Path, nargs="?")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies each job's rows")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", metavar="A,B", default=",".join(JOBS), help="%(default)s")
    given = parser.parse_args()
    if given.scale <= 0 or given.runs < 1:
        parser.error("--scale must be above 0, and --runs 1 or more")
    if not set(given.only.split(",")) <= set(JOBS):
        parser.error(f"--only takes any of {','.join(JOBS)}")
    if given.folder:
        given.folder.mkdir(parents=True, exist_ok=True)

    jobs = [JOBS[name] for name in given.only.split(",")]
    rows = [_measure(job, given) for job in jobs]
    results = [_line(job, row, given.scale) for job, row in zip(jobs, rows, strict=True)]
    times = ("its time", "vecconv", "speed-up", "its peak", "vecconv's peak")
    headings = ("job", "rows", "peer", *times, "target", "met")
    print(*report.markdown(Grid(headings, [line for line, _ in results], labels=3)), "", sep="\n")
    print(machine_text(describe_machine()))
    for remark in report.remarks(rows):
        print(f"warning: {remark}", file=sys.stderr)
    return 0 if all(met for _, met in results) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except vecconv.VecconvError as error:
        sys.exit(f"error: {error}")
