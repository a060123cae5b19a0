import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

import vecconv
from tests.stores.clients import SqliteClient
from tests.stores.support import assert_holds, save
from tests.support import KEYS, VALUES, assert_table, refusal, warns

BLOBS = list(map(bytes, VALUES))
LISTS = [json.dumps(row) for row in VALUES.tolist()]
# As the `llm` tool makes them.
LLM = """
CREATE TABLE collections (id INTEGER PRIMARY KEY, name TEXT, model TEXT);
CREATE TABLE embeddings (collection_id INTEGER REFERENCES collections(id), id TEXT, embedding BLOB,
  content TEXT, content_blob BLOB, content_hash BLOB, metadata TEXT, updated INTEGER,
  PRIMARY KEY (collection_id, id));
CREATE TABLE attachments (id TEXT PRIMARY KEY, content BLOB);
INSERT INTO attachments VALUES ('a', x'0000803f0000803f');
CREATE VIRTUAL TABLE search USING fts5(content); INSERT INTO search VALUES ('words');
"""


@pytest.fixture
def db(client_of):
    return client_of(SqliteClient)


def plain(path, statements, rows, into="t"):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.executescript(statements)
        for row in rows:
            connection.execute(f"INSERT INTO {into} VALUES ({', '.join('?' * len(row))})", row)
    return path


def two_columns(path, cells, kind=""):
    return plain(path, f"CREATE TABLE t (id TEXT, v {kind})", zip(KEYS, cells, strict=True))


@pytest.mark.parametrize("cells", [BLOBS, LISTS], ids=["blobs", "lists"])
def test_a_plain_table_needs_no_extra(tmp_path, cells):
    path = two_columns(tmp_path / "a.db", cells)
    assert_table(vecconv.load(path))
    hidden = "import sys; sys.modules.update(pyarrow=None, apsw=None, sqlite_vec=None)"
    script = f"{hidden}; import vecconv; vecconv.convert(sys.argv[1], sys.argv[2])"
    subprocess.run([sys.executable, "-c", script, path, tmp_path / "a.vec"], check=True)
    assert_table(vecconv.load(tmp_path / "a.vec"))


def test_the_tables_of_llm(tmp_path):
    rows = [(1, k, v, k, None, b"h" * 16, "{}", 5) for k, v in zip(KEYS, BLOBS, strict=True)]
    table = vecconv.load(plain(tmp_path / "a.db", LLM, rows, "embeddings"))
    assert_table(table)
    assert (table.columns["content"], table.columns["updated"]) == (KEYS, [5] * 3)


def test_bytes_of_another_type_need_bytes_as(tmp_path):
    path = two_columns(tmp_path / "a.db", map(bytes, VALUES.astype("f2")))
    assert "--bytes-as" in refusal(vecconv.load, path)
    assert_table(vecconv.load(path, bytes_as="float16"), KEYS, VALUES.astype("f2"))


@pytest.mark.parametrize("cells", [BLOBS, LISTS], ids=["blobs", "lists"])
@pytest.mark.parametrize("bad", [None, "short"])
def test_a_bad_row_is_named_and_can_be_skipped(tmp_path, cells, bad):
    short = b"\0" * 8 if cells is BLOBS else "[1, 2]"
    path = two_columns(tmp_path / "a.db", [cells[0], bad and short, cells[2]])
    message = refusal(vecconv.load, path)
    assert message.startswith("a.db: row 2, key 'élm': expected 3 values, found ")
    assert "--on-bad-row skip" in message
    with warns("bad rows skipped"):
        assert_table(vecconv.load(path, on_bad_row="skip"), KEYS[::2], VALUES[::2])


@pytest.mark.parametrize("cells", [BLOBS, LISTS], ids=["blobs", "lists"])
def test_append_to_a_plain_table_in_its_own_form(db, cells):
    rows = [(n, cell, "[1]", 0) for n, cell in enumerate(cells)]
    plain(db.location, "CREATE TABLE t (n INTEGER PRIMARY KEY, v, meta JSON, page INT)", rows)
    options = {"collection_name": "t", "append": True, "verify": True}
    assert "choose with --vector-name NAME" in refusal(save, db, VALUES[:1], [9], **options)
    options["vector_name"] = "v"
    save(db, VALUES[:1], [9], columns={"meta": [{"a": 1}]}, **options)
    (row,) = db.run("SELECT * FROM t WHERE n = 9")
    assert (type(row["v"]), row["meta"]) == (type(cells[0]), '{"a":1}')
    assert "keys of type int64" in refusal(save, db, VALUES[:1], ["x"], **options)
    changed = refusal(save, db, VALUES[:1], [10], columns={"page": ["007"]}, **options)
    assert "to the column 'page', which is int" in changed


def test_a_vec0_table_of_int8_with_metadata_and_rowids(db):
    db.run("""
        CREATE VIRTUAL TABLE v USING vec0(
          user integer partition key, -- a comment, with a comma
          emb int8[2], genre text, chunk_size=8);
        INSERT INTO v (rowid, user, emb, genre) VALUES (7, 1, vec_int8('[1, -2]'), 'x')""")
    more = {"columns": {"user": [2], "genre": ["y"]}, "append": True, "verify": True}
    save(db, np.array([[3, 4]], "i1"), [8], collection_name="v", **more)
    table = vecconv.load(db.location)
    assert_table(table, ["7", "8"], np.array([[1, -2], [3, 4]], "i1"))
    assert dict(table.columns) == {"user": [1, 2], "genre": ["x", "y"]}


def test_what_vec0_cannot_do_is_refused(db):
    assert "pass --metric cosine or l2" in refusal(save, db, metric="dot")
    assert "16 other columns" in refusal(save, db, columns={f"c{n}": KEYS for n in range(17)})
    save(db)
    part = refusal(save, db, collection_name="embeddings_chunks", overwrite=True)
    assert "a part of another table" in part
    assert_holds(db, "embeddings")


WRITER = """
import os, sqlite3, sys
connection = sqlite3.connect(sys.argv[1], isolation_level=None)
connection.execute("PRAGMA journal_mode = WAL")
connection.execute("INSERT INTO t SELECT 'late', v FROM t LIMIT 1")
print(flush=True)
connection.close() if input() == "close" else os._exit(0)
"""


@pytest.mark.parametrize("writer", ["running", "close", "die", "die, and lose the index"])
def test_a_write_ahead_log_is_read_and_left_as_it_is(db, writer):
    two_columns(db.location, BLOBS)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", WRITER, db.location], **pipes) as process:
        process.stdout.readline()
        if writer != "running":
            process.communicate(writer + "\n")
        if "index" in writer:
            (db.folder / "db.sqlite-shm").unlink()
        before = db.state()
        assert list(vecconv.load(db.location).keys) == [*KEYS, "late"]
        assert db.state() == before
        if writer == "running":
            process.communicate("close\n")


DIES_IN_A_TRANSACTION = """
import os, sqlite3, sys
connection = sqlite3.connect(sys.argv[1])
connection.execute("PRAGMA cache_size = 1")
connection.executemany("INSERT INTO t VALUES (?, zeroblob(9000))", zip(range(100)))
os._exit(0)
"""


def test_a_journal_is_not_rolled_back_by_reading_nor_into_a_new_file(db):
    two_columns(db.location, BLOBS)
    subprocess.run([sys.executable, "-c", DIES_IN_A_TRANSACTION, db.location], check=True)
    before = db.state()
    assert len(before) == 2
    assert_table(vecconv.load(db.location))
    assert db.state() == before
    db.location.unlink()
    save(db)
    assert_holds(db, "embeddings")


def test_a_change_during_a_read_without_locks_is_an_error(tmp_path):
    rows = ((f"k{n}", bytes(np.ones(1024, "f4"))) for n in range(1500))
    path = plain(tmp_path / "a.db", "PRAGMA journal_mode = WAL; CREATE TABLE t (id, v)", rows)
    next(batches := vecconv.batches(path))
    plain(path, "UPDATE t SET id = 'x' WHERE id = 'k1499'", [])
    assert "changed while it was being read" in refusal(list, batches)
