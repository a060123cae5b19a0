"""Dumps that the real pg_dump makes, from the server that .ci/postgres.sh starts."""

import os
import subprocess
from datetime import UTC, date, datetime
from pathlib import Path
from uuid import uuid4

import pyarrow.parquet as pq
import pytest

import vecconv
from tests.formats.test_pgvector import PAIR
from tests.formats.test_pgvector_reading import contents
from tests.formats.test_pgvector_server import SERVER, psql, pytestmark  # noqa: F401
from tests.support import assert_table, refusal

DECOY = "\nCOPY fake (id, embedding) FROM stdin;\nz\t[9,9]\n"
TABLE = '"My ""odd"" (table);"'


def run(program, *arguments):
    path = Path(os.environ.get("VECCONV_TEST_PSQL", "psql")).with_name(program)
    subprocess.run([path, *arguments], check=True)


@pytest.fixture(scope="module")
def schemas():
    one, two = (f"s{uuid4().hex}" for _ in range(2))
    psql(
        f"CREATE SCHEMA {one}; CREATE SCHEMA {two}",
        f"CREATE FUNCTION {one}.f() RETURNS text LANGUAGE sql AS $a$ SELECT $$it's{DECOY}$$ $a$",
        f"CREATE TABLE {one}.accounts (id int, pages jsonb, note text)",
        f"INSERT INTO {one}.accounts VALUES (1, '[3]', '[1,2]')",
        *[
            f"COMMENT ON {what} IS '{DECOY}{'-- ; $$' * 9000}'"
            for what in (f"SCHEMA {one}", f"TABLE {one}.accounts")
        ],
        f"""CREATE TABLE {one}.{TABLE} (
            "the, text" text DEFAULT 'a,(b', embedding vector(2) NOT NULL, id bigserial PRIMARY KEY,
            zip varchar(5), ok boolean, score float8, price numeric(6,2), meta jsonb, long jsonb,
            raw bytea, day date, at timestamptz(3), tags text[], CHECK (id > 0))""",
        f"""INSERT INTO {one}.{TABLE} VALUES (E'a\\tb\\n\\\\.\\n', '[1,2]', 7, '123', true, 0.1,
            1.50, '{{"a": ["é", "\\n"]}}', '[0.12345678901234567890]', '\\x00ff', '2024-02-29',
            '2024-02-29 12:00+02', '{{a,b}}')""",
        f"CREATE TABLE {two}.items AS SELECT 'b' AS id, '[3,4]'::halfvec AS embedding",
    )
    yield one, two
    psql(f"DROP SCHEMA {one}, {two} CASCADE")


def dumped(path, schemas, *flags):
    run("pg_dump", "-f", path, *(f"--schema={name}" for name in schemas), *flags, SERVER)
    return path


@pytest.mark.parametrize("flag", ["--clean", "--compress=6", "--quote-all-identifiers"])
def test_names_and_types_come_from_the_dump(tmp_path, schemas, flag):
    path = dumped(tmp_path / "dump", schemas[:1], flag)
    assert_table(vecconv.load(path), ["7"], PAIR)
    assert {name: cells[0] for name, cells in contents(path)[1].items()} == {
        "the, text": "a\tb\n\\.\n",
        "zip": "123",
        "ok": True,
        "score": 0.1,
        "price": "1.50",
        "meta": {"a": ["é", "\n"]},
        "long": "[0.12345678901234567890]",
        "raw": b"\0\xff",
        "day": date(2024, 2, 29),
        "at": datetime(2024, 2, 29, 10, tzinfo=UTC),
        "tags": "{a,b}",
    }
    vecconv.convert(path, tmp_path / "out.parquet", verify=True)
    assert pq.read_table(tmp_path / "out.parquet")["id"].to_pylist() == [7]


@pytest.mark.parametrize("flag", ["--clean", "--compress=6", "--data-only"])
def test_each_listed_table_can_be_chosen(tmp_path, schemas, flag):
    path = dumped(tmp_path / "dump", schemas, flag)
    odd = f'{schemas[0]}.My "odd" (table);.embedding'
    message = refusal(vecconv.load, path)
    assert odd in message
    assert f"{schemas[1]}.items.embedding" in message
    assert_table(vecconv.load(path, vector=odd), ["7"], PAIR)
    assert_table(vecconv.load(path, vector="items.embedding"), ["b"], PAIR + 2)


def test_other_kinds_of_dump(tmp_path, schemas):
    path = dumped(tmp_path / "dump", schemas[1:], "--column-inserts")
    assert "INSERT statements" in refusal(vecconv.load, path)
    dumped(path, schemas[1:], "--format=custom")
    assert "custom format; make it plain SQL with 'pg_restore -f" in refusal(vecconv.load, path)
    run("pg_restore", "-f", tmp_path / "dump.sql", path)
    assert_table(vecconv.load(tmp_path / "dump.sql"), ["b"], PAIR + 2)
