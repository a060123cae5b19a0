"""The jobs of measure_rows.py: their files, and what vecconv and each peer do with them."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson
from measure_targets import _fresh

import vecconv
from vecconv.api.convert import convert
from vecconv.api.save import save
from vecconv.bench import peers
from vecconv.bench.agreement import disagreement
from vecconv.bench.loaders import VECCONV, Loader, ours
from vecconv.bench.subjects import Subject
from vecconv.core.batch import Array
from vecconv.formats.registry import all_formats


def write_documents(path: Path, rows: int, dim: int) -> None:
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
    keys = [f"doc-{row}" for row in range(rows)]
    if path.suffix == ".jsonl":
        save(path, vectors, keys, columns={"text": texts, "metadata": metadata})
        return
    lists = pl.Series(vectors).arr.to_list()
    frame = pl.DataFrame({"id": keys, "embedding": lists, "text": texts, "metadata": metadata})
    if path.suffix == ".parquet":
        # Most files come from other writers, whose row groups are larger than ours.
        frame.write_parquet(path, compression="snappy", row_group_size=10_000)
        return
    values = pl.col("embedding").cast(pl.List(pl.String)).list.join(",")
    cells = pl.format("[{}]", values).alias("embedding"), pl.col("metadata").struct.json_encode()
    frame.with_columns(cells).write_csv(path)


def write_words(path: Path, rows: int, dim: int, decimals: int | None = None) -> None:
    vectors = np.random.default_rng(0).standard_normal((rows, dim), np.float32) * np.float32(0.4)
    save(path, vectors, [f"word{row}" for row in range(rows)], decimals=decimals)
    if path.suffix == ".vecl":
        vecconv.load(path).to_polars().write_ipc(path.with_suffix(".arrow"))


def _schema(subject: Subject) -> dict[str, Any]:
    import polars as pl

    metadata = pl.Struct({"source": pl.String, "page": pl.Int64, "tags": pl.List(pl.String)})
    vector = pl.List(pl.Float32)
    return {"id": pl.String, "embedding": vector, "text": pl.String, "metadata": metadata}


def _with_matrix(frame: Any, subject: Subject) -> tuple[Any, Array]:
    """The peers' keys and columns stay in Arrow, which spares them the Python objects."""
    return frame, frame["embedding"].list.to_array(subject.dim).to_numpy()


def _read_ndjson(subject: Subject) -> tuple[Any, Array]:
    import polars as pl

    return _with_matrix(pl.read_ndjson(subject.path, schema=_schema(subject)), subject)


def _read_csv(subject: Subject) -> tuple[Any, Array]:
    import polars as pl

    schema = _schema(subject)
    frame = pl.scan_csv(subject.path, schema_overrides=dict.fromkeys(schema, pl.String))
    nested = (pl.col(name).str.json_decode(schema[name]) for name in ("embedding", "metadata"))
    return _with_matrix(frame.with_columns(nested).collect(engine="streaming"), subject)


def _read_parquet(subject: Subject) -> tuple[Any, Array]:
    import polars as pl

    return _with_matrix(pl.read_parquet(subject.path), subject)


def _read_table(subject: Subject) -> tuple[Any, Array]:
    import pyarrow.parquet as pq

    table = pq.ParquetFile(subject.path).read()
    values = [chunk.flatten().to_numpy() for chunk in table["embedding"].chunks]
    matrix = values[0] if len(values) == 1 else np.concatenate(values)
    return table, matrix.reshape(len(table), -1)


def _read_ipc(subject: Subject) -> tuple[Any, Array]:
    import polars as pl

    # Given a path, polars would only map the file.
    frame = pl.read_ipc(subject.path.with_suffix(".arrow").read_bytes())
    return frame, frame["embedding"].to_numpy()


def _frame_differs(result: tuple[Any, Array], subject: Subject) -> str | None:
    frame, matrix = result
    cells = frame.to_pydict() if hasattr(frame, "to_pydict") else frame.drop("embedding").to_dict()
    for name, column in vecconv.load(subject.path).columns.items():
        if list(cells[name]) != list(column):
            return f"other cells in the column {name}"
    return disagreement((list(cells["id"]), matrix), subject)


def _target(suffix: str, subject: Subject) -> tuple[Subject, Path]:
    all_formats()
    return subject, _fresh(subject.path.parent / "out", f"out.{suffix}")


def _synced(write: Callable[[Any, Path], Any], given: tuple[Any, Path]) -> Path:
    write(*given)
    with given[1].open("rb+") as file:
        os.fsync(file.fileno())
    return given[1]


def _convert(subject: Subject, target: Path) -> None:
    convert(subject.path, target)


def _sink_parquet(subject: Subject, target: Path) -> None:
    import polars as pl

    # Snappy, as vecconv writes: the default, zstd, takes longer.
    pl.scan_ndjson(subject.path, schema=_schema(subject)).sink_parquet(target, compression="snappy")


def _sink_ndjson(subject: Subject, target: Path) -> None:
    import polars as pl

    pl.scan_parquet(subject.path).sink_ndjson(target)


def _in_memory(as_frame: bool, subject: Subject) -> tuple[Any, Path]:
    table, target = vecconv.load(subject.path), _target("vec", subject)[1]
    if not as_frame:
        return (table.vectors, list(table.keys or ())), target
    import polars as pl

    frame = pl.from_numpy(table.vectors, orient="row")
    return frame.insert_column(0, pl.Series("key", list(table.keys or ()))).rechunk(), target


def _save(table: tuple[Array, list[str]], target: Path) -> None:
    save(target, *table)


def _write_csv(frame: Any, target: Path) -> None:
    frame.write_csv(target, include_header=False, separator=" ", quote_style="never")


def _file_differs(path: Path, subject: Subject) -> str | None:
    written, read = vecconv.load(path), vecconv.load(subject.path)
    for name, column in read.columns.items():
        if orjson.dumps(list(written.columns[name])) != orjson.dumps(list(column)):
            return f"other cells in the column {name}"
    return disagreement(written, subject)


class Job(NamedTuple):
    title: str
    file: str
    write: Callable[[Path, int, int], None]
    shape: tuple[int, int]
    ours: Loader
    peers: tuple[Loader, ...]
    """The faster one counts."""
    reach: float


def _loader(name: str, run: Callable[[Subject], Any], module: str = "polars") -> Loader:
    return Loader(name, "peer", "a matrix, a frame", run, imports=(module,), check=_frame_differs)


def _writers(suffix: str, name: str, peer: Callable[[Any, Path], None]) -> tuple[Loader, Any]:
    is_text, common = suffix == "vec", {"returns": "a file", "check": _file_differs}
    mine, theirs = (
        partial(_in_memory, as_frame) if is_text else partial(_target, suffix)
        for as_frame in (False, True)
    )
    write = partial(_synced, _save if is_text else _convert)
    other = partial(Loader, name, "peer", run=partial(_synced, peer), imports=("polars",))
    return ours("vecconv", run=write, prepare=mine, **common), (other(prepare=theirs, **common),)


def _on_documents(title: str, suffix: str, *rest: Any) -> Job:
    return Job(title, f"documents.{suffix}", write_documents, (60_000, 384), *rest)


_READ_NDJSON = _loader("polars read_ndjson", _read_ndjson)
_READ_CSV = _loader("polars read_csv, json_decode", _read_csv)
_READ_PARQUET = _loader("polars", _read_parquet), _loader("pyarrow", _read_table, "pyarrow.parquet")
_READ_IPC = _loader("polars read_ipc", _read_ipc)
_READ_TEXT = Loader("polars read_csv", "peer", "a matrix", peers.load_polars, imports=("polars",))
_TO_PARQUET = _writers("parquet", "polars sink_parquet", _sink_parquet)
_TO_RECORDS = _writers("jsonl", "polars sink_ndjson", _sink_ndjson)
_TO_TEXT = _writers("vec", "polars write_csv", _write_csv)
_ROUNDED = partial(write_words, decimals=5)

JOBS = {
    "records": _on_documents("load JSON Lines records", "jsonl", VECCONV, (_READ_NDJSON,), 3),
    "csv": _on_documents("load CSV with the list in a cell", "csv", VECCONV, (_READ_CSV,), 3),
    "parquet": _on_documents("load Parquet", "parquet", VECCONV, _READ_PARQUET, 1),
    "to-parquet": _on_documents("records to Parquet", "jsonl", *_TO_PARQUET, 2),
    "to-records": _on_documents("Parquet to records", "parquet", *_TO_RECORDS, 2),
    "vecl": Job("load VECL", "keys.vecl", write_words, (1_200_000, 16), VECCONV, (_READ_IPC,), 1),
    "to-text": Job("write text", "wide.w2v", write_words, (100_000, 768), *_TO_TEXT, 4),
    "text": Job("load text", "short.vec", _ROUNDED, (300_000, 50), VECCONV, (_READ_TEXT,), 4),
}
