"""Plain dumps. test_pgvector_server has those that pg_dump itself makes."""

import gzip
import tracemalloc

import pytest

import vecconv
from tests.formats.test_pgvector import PAIR
from tests.formats.test_pgvector_reading import contents
from tests.support import assert_table, refusal, warns

HEADING = "--\n-- PostgreSQL database dump\n--\n\n\\restrict a'b\nSET client_encoding = 'UTF8';\n"
PACKINGS = pytest.mark.parametrize("pack", [bytes, gzip.compress])


def create(table, columns="id text, embedding public.vector(2)"):
    return f"CREATE TABLE {table} (\n    {columns}\n);\n"


def copy(table, rows="a\t[1,2]\n", columns="id, embedding"):
    return f"COPY {table} ({columns}) FROM stdin;\n{rows}\\.\n\n"


@PACKINGS
@pytest.mark.parametrize("declared", ["", create("s.one") + create("s.two")])
@pytest.mark.parametrize("limit", [None, 1])
def test_several_tables_need_a_choice(file, pack, declared, limit):
    text = HEADING + declared + copy("s.one") + copy("s.two", "b\t[1,2]\n")
    path = file(pack(text.encode()), "in")
    wanted = "'s.one.embedding', 's.two.embedding'; choose with --vector TABLE.COLUMN"
    assert wanted in refusal(vecconv.load, path, limit=limit)
    assert wanted in refusal(vecconv.load, path, limit=limit, vector="embedding")
    assert "those that have: 's.one" in refusal(vecconv.load, path, vector="three.embedding")
    assert_table(vecconv.load(path, vector="s.one.embedding", limit=limit), ["a"], PAIR)
    assert_table(vecconv.load(path, vector="two.embedding", limit=limit), ["b"], PAIR)


def test_an_empty_table_is_no_choice(file):
    text = HEADING + create("one") + create("two") + copy("one") + copy("two", "")
    assert_table(vecconv.load(file(text, "in")), ["a"], PAIR)
    packed = file(gzip.compress(text.encode()), "in.gz")
    assert "pass --vector 'one.embedding'" in refusal(vecconv.load, packed)
    assert_table(vecconv.load(packed, vector="one.embedding"), ["a"], PAIR)


def test_a_block_that_was_cut_out_by_hand(file):
    path = file(copy("t", "x\t7\t[1,2]\n", "body, id, v").replace("\n", "\r\n"), "in")
    assert contents(path) == (["7"], {"body": ["x"]})


def test_the_text_of_a_dump_is_not_its_key(file):
    path = file(copy("t", "7\tx\t[1,2]\n", "n, body, v"), "in")
    assert contents(path) == (None, {"n": [7], "body": ["x"]})
    assert vecconv.inspect(path).text_from == "body"
    assert contents(path, key="n") == (["7"], {"body": ["x"]})


def test_a_dump_that_is_cut_short(file):
    path = file(HEADING + copy("t").removesuffix("\\.\n\n"), "in")
    assert "cut short. --ignore-count" in refusal(vecconv.load, path)
    with warns("cut short"):
        assert_table(vecconv.load(path, ignore_count=True), ["a"], PAIR)


def test_a_bad_row_is_named_by_its_line(file):
    path = file(HEADING + copy("t", "a\t[1,2]\nb\t\\N\n"), "in")
    assert "line 9: expected 2 values, found null" in refusal(vecconv.load, path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (create("t") + "INSERT INTO t VALUES ('a', '[1,2]');\n", "INSERT statements"),
        (HEADING + create("t"), "no COPY block with rows"),
        (create("t", "id text, embedding bit(8)") + copy("t", "a\t01010101\n"), "PostgreSQL's bit"),
        (copy("t", "a\t{1:2}/3\n"), "sparse"),
        (HEADING + copy("t") + "\\connect other\n" + copy("t"), "one database at a time"),
        ("PGDMP\1\x10\0\4\x08", "pg_restore"),
    ],
)
def test_the_cause_is_named(file, text, cause):
    assert cause in refusal(vecconv.load, file(text, "in"))


def test_memory_does_not_grow_with_the_tables(file):
    body = "x" * 2000
    tables = create("logs", "line text") + create("t", "id integer, body text, v vector(2)")
    rows = "".join(f"{number}\t{body}\t[1,2]\n" for number in range(25_000))
    blocks = copy("logs", f"{body}\n" * 25_000, "line") + copy("t", rows, "id, body, v")
    path = file(HEADING + tables + blocks, "in")
    tracemalloc.start()
    try:
        assert sum(map(len, vecconv.batches(path))) == 25_000
        assert tracemalloc.get_traced_memory()[1] < len(rows) * 0.6
    finally:
        tracemalloc.stop()
