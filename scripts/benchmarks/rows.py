"""Rows with columns, many keys, short rows and writing text, beside polars and pyarrow."""

from dataclasses import replace
from pathlib import Path

import numpy as np

import vecconv
from scripts.benchmarks.comparing import Bench, shape, writer
from vecconv.api.convert import convert
from vecconv.api.save import save
from vecconv.bench import row_peers
from vecconv.bench.loaders import VECCONV, Loader, loaders_for
from vecconv.bench.subjects import Subject, examine

_POLARS = {"imports": ("polars",), "syncs": True}


def write_documents(path: Path, rows: int, dim: int = 384) -> Subject:
    """Rows with an id, a vector, about 500 bytes of text and nested metadata."""
    import polars as pl

    chance = np.random.default_rng(0)
    letters = np.array(list("etaoinshrdlucmfwyp"))
    words = ["".join(chance.choice(letters, size)) for size in chance.integers(2, 10, 5000)]
    words[:4] = "café,", '"quoted"', "end.\n", "[1]"
    texts = [" ".join([words[n] for n in row]) for row in chance.integers(0, 5000, (rows, 77))]
    metadata = [
        {"source": f"{words[4 + row % 97]}.pdf", "page": row % 300, "tags": text.split()[:2]}
        for row, text in enumerate(texts)
    ]
    vectors = chance.standard_normal((rows, dim), np.float32) / np.float32(dim**0.5)
    keys, lists = [f"doc-{row}" for row in range(rows)], pl.Series(vectors).arr.to_list()
    frame = pl.DataFrame({"id": keys, "embedding": lists, "text": texts, "metadata": metadata})
    if path.suffix == ".jsonl":
        save(path, vectors, keys, columns={"text": texts, "metadata": metadata})
    elif path.suffix == ".parquet":
        # Most files come from other writers, whose row groups are larger than ours.
        frame.write_parquet(path, compression="snappy", row_group_size=10_000)
    else:
        values = pl.format("[{}]", pl.col("embedding").cast(pl.List(pl.String)).list.join(","))
        frame.with_columns(pl.col("metadata").struct.json_encode(), embedding=values).write_csv(
            path
        )
    return examine(path)


def _write_words(path: Path, rows: int, dim: int, decimals: int | None = None) -> Subject:
    vectors = np.random.default_rng(0).standard_normal((rows, dim), np.float32) * np.float32(0.4)
    save(path, vectors, [f"word{row}" for row in range(rows)], decimals=decimals)
    return replace(examine(path), rows=rows)


def _sink_parquet(told: row_peers.TypedSubject, target: Path) -> None:
    import polars as pl

    # Snappy, as vecconv writes: the default, zstd, takes longer.
    pl.scan_ndjson(told.subject.path, schema=told.schema).sink_parquet(target, compression="snappy")


def _sink_ndjson(source: Path, target: Path) -> None:
    import polars as pl

    pl.scan_parquet(source).sink_ndjson(target)


def _read_arrow_copy(subject: Subject) -> row_peers.Framed:
    copy = subject.path.with_suffix(".arrow")
    return row_peers.polars_arrow(replace(subject, path=copy, vector_name="embedding"))


def _copy_differs(result: row_peers.Framed, subject: Subject) -> str | None:
    return row_peers.frame_differs(result, replace(subject, key_name="id"))


def _as_arrays(subject: Subject):
    table = vecconv.load(subject.path)
    return table.vectors, list(table.keys)


def _as_frame(subject: Subject):
    import polars as pl

    vectors, keys = _as_arrays(subject)
    return pl.from_numpy(vectors, orient="row").insert_column(0, pl.Series("key", keys)).rechunk()


def _save(arrays, target: Path) -> None:
    save(target, *arrays)


def _write_csv(frame, target: Path) -> None:
    frame.write_csv(target, include_header=False, separator=" ", quote_style="never")


def _peers(subject: Subject, *names: str) -> list[Loader]:
    return [each for each in loaders_for(subject, with_peers=True) if each.name in names]


def measure(bench: Bench) -> None:
    folder, count = bench.folder, bench.rows(60_000)
    kinds = {"jsonl": "JSON Lines records", "csv": "CSV with lists", "parquet": "Parquet"}
    files = {suffix: write_documents(folder / f"rows.{suffix}", count) for suffix in kinds}
    for suffix, subject in files.items():
        peers = _peers(subject, "polars", "pyarrow")
        bench.compare("rows", f"load {kinds[suffix]}", subject, VECCONV, *peers)
    told = {"given": row_peers.with_json_schema}
    for job, source, output, peer, more in (
        ("convert records to Parquet", "jsonl", "o.parquet", _sink_parquet, told),
        ("convert Parquet to records", "parquet", "o.jsonl", _sink_ndjson, {}),
    ):
        mine = writer("vecconv", convert, output, syncs=True)
        bench.compare(
            "rows", job, files[source], mine, writer("polars", peer, output, **_POLARS, **more)
        )

    subject = _write_words(folder / "keys.vecl", bench.rows(1_200_000), 16)
    vecconv.load(subject.path).to_polars().write_ipc(copy := folder / "keys.arrow")
    facts = {"imports": ("polars",), "check": _copy_differs, "files": (copy,)}
    peer = Loader("polars, on Arrow", "peer", "a frame", _read_arrow_copy, **facts)
    bench.compare("rows", f"load VECL, {shape(subject)}", subject, VECCONV, peer)

    subject = _write_words(folder / "short.vec", bench.rows(300_000), 50, decimals=5)
    job = f"load text of five decimals, {shape(subject)}"
    bench.compare("rows", job, subject, VECCONV, *_peers(subject, "polars"))

    subject = _write_words(folder / "wide.w2v", bench.rows(100_000), 768)
    mine = writer("vecconv", _save, "o.vec", given=_as_arrays, syncs=True)
    peer = writer("polars", _write_csv, "o.vec", given=_as_frame, **_POLARS)
    bench.compare("rows", f"write text, {shape(subject)}", subject, mine, peer)
