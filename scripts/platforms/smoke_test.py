"""Runs each command, format and extra once, with nothing installed but vecconv's dependencies.

It writes into the working directory. lowest_versions.sh runs it.
"""

import io
import json
import warnings
from contextlib import redirect_stderr, redirect_stdout
from datetime import UTC, datetime
from decimal import Decimal
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import typer

import vecconv
from vecconv.cli.app import make_app
from vecconv.cli.main import run

KEYS = ["oak", "élm", "山", "ash"]
VECTORS = np.float32([[1, 2, 3], [4, 5, 6], [7, 8, 10], [11, 13, 17]])
NEED_MORE = ("postgres", "milvus")  # a server, and pandas
EXTRAS = ["aiohttp", "distributed", "fsspec", "h5py", "huggingface_hub", "matplotlib", "s3fs"]


def command(line):
    """The output of a command that must succeed."""
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        status = run(line.split())
    assert status == 0, f"vecconv {line}: {out.getvalue()}{err.getvalue()}"
    return out.getvalue()


def each_help():
    for name, subcommand in typer.main.get_command(make_app()).commands.items():
        assert name in command("--help")
        assert subcommand.help.split()[0] in command(f"{name} --help")


def each_format():
    for format in json.loads(command("formats --json")):
        if format["writable"] and format["name"] not in NEED_MORE:
            name = f"as-{format['name']}{''.join(format['suffixes'][:1])}"
            # Under cosine, Chroma and Qdrant alter the values.
            metric = "--metric l2" if format["database"] or format["name"] == "faiss" else ""
            command(f"convert in.vec {name} --to {format['name']} {metric} --verify")
            found = vecconv.load(name, format=format["name"])
            assert np.array_equal(found.vectors, VECTORS), (name, found.vectors)
    for ending in (".gz", ".bz2", ".xz", ".zst"):
        command(f"convert in.vec out.vec{ending} --verify")
    for dtype in ("bfloat16", "int8"):
        command(f"convert in.vec {dtype}.vecl --dtype {dtype} --verify")


def columns():
    moment = datetime(2024, 2, 29, tzinfo=UTC)
    given = {
        "id": KEYS,
        "embedding": pa.array(VECTORS.tolist(), pa.list_(pa.float32())),
        "view": pa.array(["longer than twelve bytes", None, "b", ""], pa.string_view()),
        "category": pa.array(["x", None, "y", "x"]).dictionary_encode(),
        "price": [Decimal("1.10"), None, Decimal("-2.25"), Decimal(0)],
        "seen": pa.array([moment] * 4, pa.timestamp("ns", "+05:30")),
        "place": [{"page": 1, "tags": ["a"]}, None, {"page": None, "tags": []}, None],
    }
    pq.write_table(pa.table(given), "columns.parquet")
    command("convert columns.parquet columns.vecl --verify")
    command("convert columns.vecl back.parquet --verify")
    assert pq.read_table("back.parquet").equals(pq.read_table("columns.parquet"))
    command("convert columns.vecl columns.jsonl --verify")
    # A struct that lacks a field, and has a new one.
    Path("more.jsonl").write_text('{"id": "fir", "embedding": [1, 2, 3], "place": {"line": 2}}\n')
    command("convert more.jsonl columns.vecl --append --verify")
    assert vecconv.load("columns.vecl").columns["place"][-1]["line"] == 2


def shards():
    command("convert columns.parquet parts/ --to parquet --shard-rows 2")
    command("convert parts each/ --to vecl --workers 2 --verify")
    command("diff each columns.parquet")


def other_commands():
    assert "word2vec" in command("inspect in.vec")
    assert "5.0" in command("get in.vec élm")
    assert "山" in command("similar in.vec élm")
    Path("timed").mkdir()
    command("convert in.vec timed/a.vecl")
    command("bench timed --runs 1 --plot times.png")
    assert Path("times.png").read_bytes().startswith(b"\x89PNG")


def extras():
    for name in EXTRAS:
        import_module(name)
    command("convert in.vec memory://folder/a.parquet --verify")
    command("diff in.vec memory://folder/a.parquet")


if __name__ == "__main__":
    assert find_spec("pandas") is None, "pandas is installed, and could hide a dependence on it"
    warnings.simplefilter("error", vecconv.VecconvWarning)
    vecconv.save("in.vec", VECTORS, KEYS)
    for check in (each_help, each_format, columns, shards, other_commands, extras):
        check()
        print("works:", check.__name__.replace("_", " "))
