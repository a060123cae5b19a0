"""Loading, looking up, filtering and rewriting Parquet, and loading Arrow."""

from functools import partial
from pathlib import Path

import numpy as np

import vecconv
from scripts.benchmarks.comparing import Bench, shape
from scripts.benchmarks.rows import write_documents


def _ours(path: Path):
    table = vecconv.load(path)
    return table.vectors, table.keys


def _by_pyarrow(path: Path):
    import pyarrow.feather
    import pyarrow.parquet

    table = (pyarrow.feather if path.suffix == ".arrow" else pyarrow.parquet).read_table(path)
    values = table["embedding"].combine_chunks().flatten().to_numpy()
    return values.reshape(len(table), -1), table["id"].to_pylist()


def _by_polars(path: Path):
    import polars as pl

    frame = pl.read_parquet(path)
    lists = frame["embedding"]
    return lists.list.to_array(len(lists[0])).to_numpy(), frame["id"].to_list()


def measure(bench: Bench) -> None:
    import duckdb
    import polars as pl
    import pyarrow.parquet as pq

    subject = write_documents(bench.folder / "polars.parquet", count := bench.rows(150_000))
    defaults, own, arrow, mine, theirs = (
        bench.folder / name
        for name in ("pyarrow.parquet", "own.parquet", "own.arrow", "a.parquet", "b.parquet")
    )
    pq.write_table(pq.read_table(subject.path), defaults)
    duckdb.read_parquet(str(subject.path)).write_parquet(
        str(large := bench.folder / "duck.parquet")
    )
    vecconv.convert(subject.path, own)
    vecconv.convert(subject.path, arrow)

    def compare(job, ours, name, peer, results=None) -> None:
        found = [run() for run in (ours, peer)]
        if not all(map(np.array_equal, *(results() if results else found))):
            bench.went_wrong = True
        del found
        job, jobs = f"{job}, {shape(subject)}", {"vecconv": ours, name: peer}
        if results:
            bench.note_writing("parquet", job, jobs, mine, theirs)
        else:
            bench.note("parquet", job, *bench.in_turns(jobs, bench.runs).values())

    for what, path in (("pyarrow's Parquet", defaults), ("our Parquet", own)):
        for name, peer in (("pyarrow", _by_pyarrow), ("polars", _by_polars)):
            compare(f"load {what}", partial(_ours, path), name, partial(peer, path))
    compare("load DuckDB's Parquet", partial(_ours, large), "polars", partial(_by_polars, large))
    compare("load Arrow", partial(_ours, arrow), "pyarrow", partial(_by_pyarrow, arrow))

    key, rows = f"doc-{count * 2 // 3}", pl.scan_parquet(subject.path)
    found = rows.filter(pl.col("id") == key).select("embedding")
    compare(
        "one key's vector",
        lambda: [vecconv.open(subject.path)[key]],
        "polars",
        lambda: [found.collect().item().to_numpy()],
    )
    early = rows.filter(pl.col("metadata").struct["page"] < 3)
    for job, where, plan in (
        ("Parquet to Parquet", None, rows),
        ("`--where` that keeps 1%", "metadata.page < 3", early),
    ):
        compare(
            job,
            partial(vecconv.convert, subject.path, mine, where=where, overwrite=True),
            "polars",
            partial(plan.sink_parquet, theirs, compression="snappy"),
            lambda: (_by_polars(mine), _by_polars(theirs)),
        )
