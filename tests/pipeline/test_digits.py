"""Text is float32 where that keeps every written digit, and otherwise float64."""

import gzip
import sqlite3
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import vecconv
from vecconv.cells.numbers import digits_show_type
from vecconv.core.context import Context
from vecconv.core.location import Location
from vecconv.core.options import ReadOptions
from vecconv.reading.one_file import read_source
from vecconv.streams.inputs import open_source

LONG = 0.30000000000000004
MANY = 6000


def lines(template, separator=" ", head="", joint="\n", tail="\n"):
    def write(path, rows):
        texts = (template % (n, separator.join(map(repr, row))) for n, row in enumerate(rows))
        path.write_text(head + joint.join(texts) + tail)

    return write


def parquet(path, rows):
    pq.write_table(pa.table({"embedding": list(map(str, rows))}), path)


def sqlite(path, rows):
    with sqlite3.connect(path) as connection:
        connection.execute("CREATE TABLE t (embedding TEXT)")
        connection.executemany("INSERT INTO t VALUES (?)", [(str(row),) for row in rows])
    connection.close()


DUMP = "--\n-- PostgreSQL database dump\n--\n\nCOPY public.t (id, embedding) FROM stdin;\n"
RECORD = '{"id": "k%d", "embedding": [%s]}'
WRITERS = {
    "glove.txt": lines("k%d %s"),
    "matrix.txt": lambda path, rows: np.savetxt(path, np.array(rows, object), "%r"),
    "keyed.jsonl": lines('{"k%d": [%s]}', ","),
    "keyed.json": lines('"k%d": [%s]', ",", "{", ",", "}"),
    "records.jsonl": lines(RECORD, ","),
    "document.json": lines(RECORD, ",", '{"data": [', ",", "]}"),
    "bulk.ndjson": lines('{"index": {"_id": "k%d"}}\n{"embedding": [%s]}', ","),
    "wide.csv": lines("k%d,%s", ",", "id,d0,d1,d2\n"),
    "lists.tsv": lines("k%d\t[%s]", ", ", "id\tembedding\n"),
    "tensors.tsv": lambda path, rows: np.savetxt(path, np.array(rows, object), "%r", "\t"),
    "kaldi.ark": lines("k%d  [ %s ]"),
    "bare.copy": lines("k%d\t[%s]", ","),
    "columns.copy": lines("k%d\t[%s]\t7", ","),
    "dump.sql": lines("k%d\t[%s]", ",", DUMP, tail="\n\\.\n"),
    "text.parquet": parquet,
    "text.sqlite": sqlite,
}


def rows_with(value, at, count=MANY):
    rows = [[0.1, -0.25, 1.5] for _ in range(count)]
    rows[at][1] = value
    return rows


def written(tmp_path, rows, name="glove.txt"):
    WRITERS[name.lstrip("0123456789")](tmp_path / name, rows)
    return tmp_path / name


@pytest.mark.parametrize("name", WRITERS)
def test_every_text_keeps_its_digits(tmp_path, name):
    def values(rows, **options):
        (tmp_path / name).unlink(missing_ok=True)
        return vecconv.load(written(tmp_path, rows, name), **options).vectors

    assert values(rows_with(float(np.float32(0.7)), -1, 20)).dtype == np.float32
    assert values(rows := rows_with(LONG, -1)).tolist() == rows
    once = values(rows_with(16777217.000000004, -1, 20), dtype="float32")
    assert (once.dtype, once[-1, 1]) == (np.float32, 16777218)
    # The sample settles it, with no need to start again.
    assert values(rows := rows_with(16777217, 1, 20)).tolist() == rows
    assert next(vecconv.batches(tmp_path / name)).vectors.tolist() == rows


def test_a_conversion_starts_again(tmp_path, kernel):
    text = written(tmp_path, rows := rows_with(LONG, -1)).read_bytes()
    (source := tmp_path / "in.txt.gz").write_bytes(gzip.compress(text))
    vecconv.convert(source, tmp_path / "out.vecl", verify=True, on_bad_row="skip")
    assert vecconv.load(tmp_path / "out.vecl").vectors.tolist() == rows
    assert vecconv.diff(source, tmp_path / "out.vecl").equal
    assert vecconv.diff(tmp_path / "out.vecl", source).equal
    assert vecconv.inspect(source, check=True).dtype == "float64"


def test_a_pipe_stops_and_names_the_remedy(tmp_path):
    text = written(tmp_path, rows := rows_with(LONG, -1)).read_bytes()
    command = [sys.executable, "-m", "vecconv", "convert", "-", str(tmp_path / "out.vecl")]
    stopped = subprocess.run(command, input=text, capture_output=True, check=False)
    assert stopped.returncode == 1
    assert b"--dtype float64" in b" ".join(stopped.stderr.split())
    assert not (tmp_path / "out.vecl").exists()
    subprocess.run([*command, "--dtype", "float64"], input=text, capture_output=True, check=True)
    assert vecconv.load(tmp_path / "out.vecl").vectors.tolist() == rows


@pytest.mark.parametrize("at", [0, -1])
@pytest.mark.parametrize("workers", [1, 2])
def test_shards_share_the_type(tmp_path, at, workers):
    parts = rows_with(0.7, 0, 5), rows_with(LONG, at)
    shards = [written(tmp_path, rows, f"{n}matrix.txt") for n, rows in enumerate(parts)]
    assert vecconv.load(shards).vectors.tolist() == parts[0] + parts[1]
    out = f"{tmp_path}/out/"
    vecconv.convert(shards, out, suffix=".vecl", workers=workers)
    assert vecconv.load(out).vectors.tolist() == parts[0] + parts[1]
    assert vecconv.convert(shards, out, suffix=".vecl", workers=1, resume=True).resumed == 2


def test_a_target_that_holds_nothing_wider_rounds_once(tmp_path):
    (source := tmp_path / "in.txt").write_text("oak 7.038531e-26 16777217.000000001\n")
    vecconv.convert(source, tmp_path / "out.bin")
    assert vecconv.load(tmp_path / "out.bin").vectors.tolist() == [
        [7.038530691851209e-26, 16777218]
    ]


@pytest.mark.parametrize("name", ["out.vecl", "out.duckdb"])
def test_text_appended_to_float64_does_not_pass_through_float32(tmp_path, name):
    vecconv.save(tmp_path / name, np.array([[LONG, 1, 2]]), keys=["first"])
    vecconv.convert(written(tmp_path, rows := rows_with(0.7, 0, 2)), tmp_path / name, append=True)
    assert vecconv.load(tmp_path / name).vectors[1:].tolist() == rows


@pytest.mark.parametrize("name", ["out.vec", "out.csv", "out.jsonl"])
@pytest.mark.parametrize(
    "vectors",
    [np.float32([[33554448, 3.4e38, 0.1]]), np.array([[LONG, 1, 2]]), np.array([[0.1, 1, 2]])],
)
def test_own_text_reads_back_in_its_type(tmp_path, name, vectors):
    vecconv.save(tmp_path / name, vectors, keys=["oak"])
    back = vecconv.load(tmp_path / name).vectors
    assert (back.dtype, back.tolist()) == (vectors.dtype, vectors.tolist())
    is_described = (tmp_path / f"{name}.meta.json").exists()
    assert is_described == (not digits_show_type(vectors)) == (vectors[0, 0] == 0.1)


@pytest.mark.parametrize("dtype", ["float64", "float16", "int32"])
def test_a_reader_can_be_told_the_type(tmp_path, dtype):
    vectors = np.array([[0.1, 16777217 if dtype == "int32" else 3, 2]]).astype(dtype)
    vecconv.save(path := tmp_path / "out.jsonl", vectors, keys=["oak"])
    with (
        open_source(Location.input(path)) as source,
        read_source(source, None, ReadOptions(), Context(), np.dtype(dtype)) as (_, reading),
    ):
        (batch,) = reading.batches
    assert (batch.vectors.dtype, batch.vectors.tolist()) == (vectors.dtype, vectors.tolist())
