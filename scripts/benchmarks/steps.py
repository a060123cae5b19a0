"""Steps and analyses: alone with their memory, and beside peers."""

import sys
from contextlib import chdir
from functools import partial

import numpy as np

import vecconv
from scripts.benchmarks.comparing import Bench, fresh_output, shape
from scripts.benchmarks.rows import write_documents
from vecconv.analysis.shrinking import shrink
from vecconv.api.convert import convert
from vecconv.bench.loaders import ours
from vecconv.bench.subjects import Subject, examine


def _convert(options: dict, subject: Subject):
    return convert(subject.path, fresh_output(subject, "out.vecl"), **options)


def _lacks(rows: int, report, subject: Subject) -> str | None:
    return None if report.rows == rows else f"{report.rows} rows, not {rows}"


def _shrink(subject: Subject):
    return shrink(subject.path)


def _lacks_ways(found, subject: Subject) -> str | None:
    return None if found.ways[0].recall > 0.99 > found.ways[-1].recall else "other recalls"


def _beside_peers(bench: Bench, frame) -> None:
    from scripts.benchmarks import step_peers  # whose libraries would count in each peak

    (folder := bench.folder / "peers").mkdir()
    with chdir(folder):
        step_peers.write_inputs(frame)
        for job, source, name, mine, peer, agree in step_peers.jobs():
            if not agree(mine(), peer()):
                print(f"warning: {job} and {name} disagree", file=sys.stderr)
                bench.went_wrong = True
            # Each library's idle threads spin for a while, and would slow the other.
            cells = bench.in_turns({"vecconv": mine, name: peer}, bench.runs, pause=0.1)
            bench.note("step_peers", f"{job}, {shape(examine(folder / source))}", *cells.values())


def measure(bench: Bench) -> None:
    count = bench.rows(60_000)
    documents = write_documents(bench.folder / "rows.parquet", count)
    table = vecconv.load(documents.path)
    vecconv.save(bare := bench.folder / "bare.npz", table.vectors, table.keys)
    table.to_polars().drop("embedding").reverse().write_parquet(texts := bench.folder / "t.parquet")
    early = int(np.sum(np.arange(count) % 300 < 3))
    for job, subject, options, rows in (
        ("no step", documents, {}, count),
        ("`--where`", documents, {"where": "metadata.page < 3"}, early),
        ("`--join`", examine(bare), {"join": texts}, count),
        ("`--pca 16`", documents, {"pca": 16}, count),
        ("`--near-duplicates 0.98`", documents, {"near_duplicates": 0.98}, count),
    ):
        facts = {"run": partial(_convert, options), "check": partial(_lacks, rows)}
        loader = ours("vecconv", returns="a file", **facts)
        bench.compare("steps", f"convert with {job}, {shape(subject)}", subject, loader)
    subject = bench.seeded("wide.vecl", 100_000, 768)
    loader = ours("vecconv", returns="its ways", run=_shrink, check=_lacks_ways)
    bench.compare("steps", f"`vecconv shrink`, {shape(subject)}", subject, loader)
    _beside_peers(bench, table.to_polars())
