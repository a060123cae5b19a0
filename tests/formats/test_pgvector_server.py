"""Both directions against a real PostgreSQL with pgvector, which .ci/postgres.sh starts."""

import json
import os
import subprocess
from datetime import timedelta

import numpy as np
import pyarrow as pa
import pytest

import vecconv
from tests.formats.test_pgvector_columns import HOSTILE, TYPED, save, typed_columns
from tests.support import KEYS, VALUES, assert_table, random_table, refusal, warns

SERVER = os.environ.get("VECCONV_TEST_POSTGRES")
pytestmark = pytest.mark.skipif(
    not SERVER, reason="no PostgreSQL: VECCONV_TEST_POSTGRES is not set (see .ci/postgres.sh)"
)

COPY_FORMAT = {"pgvector": "text", "pgvector-bin": "binary"}
BOTH = pytest.mark.parametrize("format", COPY_FORMAT)
ODD_KEYS = [
    *["\ufeffa", "", " ", "\\N", "\\.", "\\", "a\tb", "a\nb", "\r", "\b\v\f\x1a", "007", "[1]"],
    *["山😀", "NULL", "'); DROP TABLE items; --", '"'],
]


def psql(*commands):
    """Run commands in one session, and return what they print."""
    setup = ["CREATE EXTENSION IF NOT EXISTS vector"]
    program = [os.environ.get("VECCONV_TEST_PSQL", "psql"), "-XqAt", "-v", "ON_ERROR_STOP=1"]
    arguments = [f"--command={command}" for command in [*setup, *commands]]
    environment = {**os.environ, "PGCLIENTENCODING": "UTF8"}
    done = subprocess.run([*program, *arguments, SERVER], capture_output=True, env=environment)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


def copy(what, direction, path, format):
    return f"\\copy {what} {direction} '{path}' WITH (FORMAT {COPY_FORMAT[format]})"


def odd_table():
    bits = np.random.default_rng(0).integers(0, 1 << 32, (len(ODD_KEYS), 500), dtype=np.uint32)
    bits[0, :5] = [0x15AE43FD, 0x80000000, 1, 0x7F7FFFFF, 0x00800000]
    vectors = bits.view(np.float32)
    vectors[~np.isfinite(vectors)] = 0
    return ODD_KEYS, vectors


@BOTH
def test_postgres_holds_what_we_wrote_and_we_read_what_it_writes(tmp_path, format):
    keys, vectors = odd_table()
    vecconv.save(tmp_path / "ours", vectors, keys, format=format)
    held = psql(
        "CREATE TEMP TABLE items (n serial, id text, embedding vector(500))",
        copy("items (id, embedding)", "FROM", tmp_path / "ours", format),
        "SELECT encode(textsend(id), 'hex'), encode(vector_send(embedding), 'hex') "
        "FROM items ORDER BY n",
        copy("(SELECT id, embedding FROM items ORDER BY n)", "TO", tmp_path / "theirs", format),
    )
    assert held.splitlines() == [
        f"{key.encode().hex()}|01f40000{row.astype('>f4').tobytes().hex()}"
        for key, row in zip(keys, vectors, strict=True)
    ]
    # PostgreSQL does not escape U+FEFF, and at the start of a text file that is a byte order mark.
    first = "a" if format == "pgvector" else keys[0]
    assert_table(vecconv.load(tmp_path / "theirs"), [first, *keys[1:]], vectors)


@BOTH
def test_keyless_rows_of_the_greatest_width(tmp_path, format):
    _, vectors = random_table(3, 16_000)
    vecconv.save(tmp_path / "ours", vectors, format=format)
    psql(
        "CREATE TEMP TABLE items (id bigserial, embedding vector(16000))",
        copy("items (embedding)", "FROM", tmp_path / "ours", format),
        copy("(SELECT embedding FROM items ORDER BY id)", "TO", tmp_path / "theirs", format),
    )
    assert_table(vecconv.load(tmp_path / "theirs"), None, vectors)


@BOTH
def test_halfvec(tmp_path, format):
    vecconv.save(tmp_path / "ours", VALUES.astype(np.float16), KEYS, format="pgvector")
    psql(
        "CREATE TEMP TABLE items (id text, embedding halfvec(3))",
        copy("items", "FROM", tmp_path / "ours", "pgvector"),
        copy("items", "TO", tmp_path / "theirs", format),
    )
    dtype = np.float32 if format == "pgvector" else np.float16
    assert_table(vecconv.load(tmp_path / "theirs"), KEYS, VALUES.astype(dtype))


@BOTH
def test_nulls(tmp_path, format):
    rows = "(VALUES ('a', NULL::vector), ('b', '[1,2]'), (NULL, '[3,4]'))"
    psql(copy(rows, "TO", tmp_path / "theirs", format))
    with warns("bad rows skipped: 2"):
        table = vecconv.load(tmp_path / "theirs", on_bad_row="skip")
    assert_table(table, ["b"], np.float32([[1, 2]]))


def test_integer_ids_are_read_from_text_and_refused_in_binary(tmp_path):
    rows = "(SELECT 7::bigint, '[1,2]'::vector)"
    psql(*(copy(rows, "TO", tmp_path / format, format) for format in COPY_FORMAT))
    assert vecconv.load(tmp_path / "pgvector").keys == ["7"]
    assert "key::text" in refusal(vecconv.load, tmp_path / "pgvector-bin")


def loaded(path, format, types, query="c0"):
    """The rows of a query, as JSON, on a table of these other columns that the file fills."""
    columns = ", ".join(f"c{number} {name}" for number, name in enumerate(types))
    held = psql(
        "SET TimeZone = 'UTC'",
        f"CREATE TEMP TABLE items (id text, embedding vector(2), {columns})",
        copy("items", "FROM", path, format),
        f"SELECT json_build_array({query}) FROM items ORDER BY ctid",
    )
    return [json.loads(line) for line in held.split("\n")[:-1]]


@BOTH
def test_postgres_holds_each_type_of_column(tmp_path, format):
    save(tmp_path / "ours", typed_columns(), format)
    query = ", ".join(f"c{number}::text" for number in range(len(TYPED)))
    held = loaded(tmp_path / "ours", format, [name for name, *_ in TYPED], query)
    assert held == [[printed for *_, printed in TYPED], [None] * len(TYPED)]


@BOTH
def test_postgres_holds_hostile_text_and_nested_values(tmp_path, file, format):
    cells = [[text, {"in": [{"text": text}], "n": 0.1}] for text in [*HOSTILE, None]]
    records = [{"id": repr(t), "embedding": [1.5, 2], "meta": m, "text": t} for t, m in cells]
    source = file("".join(json.dumps(record) + "\n" for record in records), "in.ndjson")
    options = {"keep": "text,meta", "verify": True}
    vecconv.convert(source, tmp_path / "ours", target_format=format, **options)
    assert loaded(tmp_path / "ours", format, ["text", "jsonb"], "c0, c1") == cells


@BOTH
@pytest.mark.parametrize("unit", ["us", "ns"])
def test_postgres_holds_long_and_negative_durations(tmp_path, format, unit):
    seconds = [-3600.5, 200_000, -200_000]
    column = pa.array([timedelta(seconds=count) for count in seconds], pa.duration(unit))
    save(tmp_path / "ours", {"c": column}, format)
    held = loaded(tmp_path / "ours", format, ["interval"], "extract(epoch FROM c0)")
    assert held == [[count] for count in seconds]


@BOTH
def test_sparse_vectors_are_refused_with_a_cast_that_works(tmp_path, format):
    table, path = "(SELECT 'a' AS id, '{1:1,3:2}/4'::sparsevec AS embedding)", tmp_path / "theirs"
    psql(copy(table, "TO", path, format))
    assert "embedding::vector" in refusal(vecconv.load, path)
    psql(copy(f"(SELECT id, embedding::vector FROM {table} t)", "TO", path, format))
    assert_table(vecconv.load(path), ["a"], np.float32([[1, 0, 2, 0]]))


@BOTH
def test_bits_load_and_are_written_as_the_server_writes_them(tmp_path, format):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    vecconv.save(ours, random_table(3, 27)[1], KEYS, format=format, binarize=True)
    found = psql(
        "CREATE TEMP TABLE t (id text, embedding bit(27))",
        copy("t", "FROM", ours, format),
        copy("t", "TO", theirs, format),
        "SELECT embedding <~> 0::bit(27) FROM t",
    )
    assert list(map(int, found.split())) == (random_table(3, 27)[1] > 0).sum(axis=1).tolist()
    assert ours.read_bytes() == theirs.read_bytes()
