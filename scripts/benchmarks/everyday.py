"""Everyday jobs, each beside the few lines that would do it without vecconv."""

import base64
import pickle
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import orjson

import vecconv
from scripts.benchmarks.comparing import Bench
from scripts.benchmarks.rows import write_documents

Job = tuple[str, str, Callable[[], Any], Callable[[], Any]]
"""Its name, the peer's, and the two ways. Each gives vectors, a file of them, or a verdict."""


def measure(bench: Bench) -> None:
    table = vecconv.load(write_documents(bench.folder / "a.parquet", bench.rows(40_000)).path)
    columns = {name: list(column) for name, column in table.columns.items()}
    given = bench.folder, table.vectors, list(table.keys), columns
    for jobs in (_arithmetic, _loading, _writing):
        for job, peer, mine, theirs in jobs(*given):
            ways, job = {"vecconv": mine, peer: theirs}, f"{job}, {len(table):,} x 384"
            if not np.allclose(_result(mine()), _result(theirs()), 0, 1e-6):
                raise SystemExit(f"{job}: vecconv and {peer} disagree")
            if jobs is _loading or job.startswith("`diff`"):
                bench.note("everyday", job, *bench.in_turns(ways, bench.runs).values())
            else:
                outputs = bench.folder / "out.", bench.folder / "theirs."
                bench.note_writing("everyday", job, ways, *outputs)


def _result(found: Any) -> Any:
    return vecconv.load(found).vectors if isinstance(found, Path) else found


def _arithmetic(folder: Path, matrix, keys, columns) -> Iterator[Job]:
    np.save(source := folder / "a.npy", matrix)
    out = folder / "out.npy"

    def int8(values):
        return np.rint(values / np.float32(float(np.abs(values).max()) / 127)).astype(np.int8)

    for flag, options, change in (
        ("--normalize", {"normalize": True}, lambda a: a / np.linalg.norm(a, axis=1)[:, None]),
        ("--dtype float16", {"dtype": "float16"}, lambda a: a.astype(np.float16)),
        ("--dtype int8", {"dtype": "int8"}, int8),
    ):

        def mine(options=options):
            vecconv.convert(source, out, overwrite=True, **options)
            return np.load(out, "r")

        def theirs(change=change):
            np.save(other := folder / "theirs.npy", change(np.load(source)))
            return np.load(other, "r")

        yield f"`{flag}`", "NumPy", mine, theirs


def _loading(folder: Path, matrix, keys, columns) -> Iterator[Job]:
    import pandas as pd

    def dumps(value):
        return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE)

    def response(key, row):
        item = {"object": "embedding", "index": 0, "embedding": base64.b64encode(row).decode()}
        body = {"object": "list", "data": [item], "model": "m", "usage": {"total_tokens": 5}}
        return dumps({"custom_id": key, "response": {"status_code": 200, "body": body}})

    def unpacked(content):
        items = (orjson.loads(line)["response"]["body"]["data"][0] for line in content.splitlines())
        return [np.frombuffer(base64.b64decode(item["embedding"]), "<f4") for item in items]

    def in_bulk(content):
        return [
            record["embedding"] for record in list(map(orjson.loads, content.splitlines()))[1::2]
        ]

    def wrapped(content):
        return list(orjson.loads(content)["embedding_dict"].values())

    by_key = dict(zip(keys, matrix, strict=True))
    rows = zip(keys, matrix, columns["text"], columns["metadata"], strict=True)
    bulk = (
        dumps({"index": {"_id": key}}) + dumps({"text": text, "metadata": more, "embedding": row})
        for key, row, text, more in rows
    )
    metadata = dict(zip(keys, columns["metadata"], strict=True))
    store = {"embedding_dict": by_key, "metadata_dict": metadata}
    frame = pd.DataFrame({"id": keys, "text": columns["text"], "embedding": list(matrix)})
    # Unpickling is safe only as this script has just written the files.
    for what, name, pieces, parse in (
        ("OpenAI batch output in base64", "b.jsonl", map(response, keys, matrix), unpacked),
        ("a bulk file", "c.ndjson", bulk, in_bulk),
        ("LlamaIndex's JSON", "d.json", map(dumps, [store]), wrapped),
        ("a pickled dict", "e.pkl", [pickle.dumps(by_key)], lambda c: [*pickle.loads(c).values()]),
        ("a pickled frame", "f.pkl", [pickle.dumps(frame)], lambda c: [*pickle.loads(c).embedding]),
    ):
        (path := folder / name).write_bytes(b"".join(pieces))
        yield (
            f"load {what}",
            "pickle" if path.suffix == ".pkl" else "orjson",
            lambda path=path: vecconv.load(path).vectors,
            lambda path=path, parse=parse: np.array(parse(path.read_bytes()), np.float32),
        )
        path.unlink()


def _writing(folder: Path, matrix, keys, columns) -> Iterator[Job]:
    import polars as pl
    import pyarrow as pa
    import pyarrow.parquet as pq

    source, out, other = (folder / f"{name}.parquet" for name in ("a", "out", "theirs"))

    def save():
        vecconv.save(out, matrix, keys, columns=columns, overwrite=True)
        return out

    def write_table():
        vectors = pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])
        table = pa.table({"id": keys, "embedding": vectors, **columns})
        pq.write_table(table, other, use_dictionary=False)
        return other

    def verify():
        return vecconv.convert(source, out, verify=True, overwrite=True).verified

    def read_back():
        (frame := pl.read_parquet(source)).write_parquet(other, compression="snappy")
        return pl.read_parquet(other).equals(frame)

    yield "`save` with a column of dicts", "pyarrow", save, write_table
    yield "Parquet to Parquet with `--verify`", "polars", verify, read_back
    yield (
        "`diff` of two Parquet files",
        "polars",
        lambda: vecconv.diff(source, other).equal,
        lambda: pl.read_parquet(source).equals(pl.read_parquet(other)),
    )
