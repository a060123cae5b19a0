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
from vecconv.writing.database.unique_keys import key_hashes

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
    assert message.startswith("a.db: row 2, key 'élm': expected 3 values")
    assert "--on-bad-row skip" in message
    with warns("bad rows skipped"):
        assert_table(vecconv.load(path, on_bad_row="skip"), KEYS[::2], VALUES[::2])


@pytest.mark.parametrize("cells", [BLOBS, LISTS], ids=["blobs", "lists"])
def test_append_to_a_plain_table_in_its_own_form(db, cells):
    rows = [(n, cell, "[1]", 0) for n, cell in enumerate(cells)]
    plain(db.location, "CREATE TABLE t (n INTEGER PRIMARY KEY, v, meta JSON, page INT)", rows)
    options = {"collection_name": "t", "append": True, "verify": True}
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


def test_a_write_does_not_guess_among_vector_columns(db):
    db.run("CREATE VIRTUAL TABLE t USING vec0(head float[3], tail float[3])")
    options = {"collection_name": "t", "append": True}
    assert "choose with --vector-name NAME" in refusal(save, db, VALUES[:1], [9], **options)


def test_a_column_for_each_value_is_listed_but_not_appended_to(db):
    plain(db.location, "CREATE TABLE t (id TEXT, d0 REAL, d1 REAL)", [("a", 0.1, 2)])
    assert vecconv.load(db.location).vectors.tolist() == [[0.1, 2]]
    more = np.ones((1, 2)), ["b"]
    assert "a column for each" in refusal(save, db, *more, collection_name="t", append=True)


def test_what_vec0_cannot_do_is_refused(db):
    assert refusal(save, db, metric="dot").endswith("pass --metric cosine or l2")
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


APP = """
CREATE TABLE t (id TEXT PRIMARY KEY, embedding BLOB NOT NULL,
  text TEXT DEFAULT '' CHECK (text != '?'));
CREATE INDEX by_text ON t (text);
CREATE VIEW texts AS SELECT text FROM "T";
CREATE TABLE notes (doc TEXT REFERENCES t (id) ON DELETE CASCADE); INSERT INTO notes VALUES ('oak');
CREATE VIRTUAL TABLE search USING fts5(text, content='t');
CREATE TRIGGER added AFTER INSERT ON t BEGIN
  INSERT INTO search (rowid, text) VALUES (new.rowid, new.text); END;
CREATE TRIGGER deleted AFTER DELETE ON t BEGIN
  INSERT INTO search (search, rowid, text) VALUES ('delete', old.rowid, old.text); END;
"""
FORCE = {"collection_name": "t", "overwrite": True, "verify": True}
NEW_TEXTS = {"text": ["one", "two", "three"]}


@pytest.fixture
def app(db):
    plain(db.location, APP, zip(KEYS, BLOBS, ["old"] * 3, strict=True))
    return db


def catalog(db):
    return db.run("SELECT type, name, sql FROM sqlite_master ORDER BY name")


def test_force_changes_only_the_rows_of_a_plain_table(app):
    before = catalog(app)
    save(app, -VALUES, columns=NEW_TEXTS, **FORCE)
    assert_holds(app, "t", KEYS, -VALUES)
    assert catalog(app) == before
    assert app.run("SELECT doc FROM notes") == [{"doc": "oak"}]
    assert app.run("SELECT text FROM search('two OR old')") == [{"text": "two"}]


def test_a_refusal_lists_all_that_would_go(app):
    before, message = app.state(), refusal(save, app, VALUES[:, :2], columns=NEW_TEXTS, **FORCE)
    lost = ["CHECK", "NOT NULL", "defaults", "index 'by_text'", "view 'texts'", "trigger 'added'"]
    lost += ["full-text index 'search'", "foreign key of the table 'notes'"]
    assert [each for each in lost if each not in message] == []
    assert app.state() == before


def test_force_leaves_no_row_without_its_parent(app):
    message = refusal(save, app, keys=["x", "y", "z"], columns=NEW_TEXTS, **FORCE)
    assert "rows of 'notes' would refer to rows that 't' lacks" in message
    assert_holds(app, "t")
    app.run("DELETE FROM notes")
    save(app, keys=["x", "y", "z"], columns=NEW_TEXTS, **FORCE)


@pytest.mark.parametrize("mode", ["overwrite", "append"])
def test_new_rows_must_have_their_parents(db, mode):
    statements = """CREATE TABLE books (n INTEGER PRIMARY KEY); INSERT INTO books VALUES (1);
        CREATE TABLE t (id TEXT, embedding BLOB, book INT REFERENCES books)"""
    plain(db.location, statements, [("orphan", BLOBS[0], 9)])
    options = {"collection_name": "t", mode: True}
    assert "'books' lacks" in refusal(save, db, columns={"book": [2, 1, 1]}, **options)
    save(db, columns={"book": [1, 1, 1]}, **options)


@pytest.mark.parametrize(
    ("trigger", "said"),
    [
        ("AFTER DELETE ON t BEGIN DELETE FROM notes; END", "another table's too, by the trigger"),
        ("BEFORE INSERT ON t WHEN new.id = 'oak' BEGIN SELECT RAISE(IGNORE); END", "2 rows, not 3"),
    ],
)
def test_a_trigger_that_would_lose_rows(app, trigger, said):
    app.run(f"CREATE TRIGGER lossy {trigger}")
    assert said in refusal(save, app, -VALUES, columns=NEW_TEXTS, **FORCE | {"verify": False})
    assert_holds(app, "t")
    assert len(app.run("SELECT * FROM notes")) == 1


@pytest.mark.parametrize(("kind", "cells"), [("BLOB", BLOBS), ("TEXT", LISTS)])
@pytest.mark.parametrize("mode", ["overwrite", "append"])
def test_an_empty_plain_table_is_filled_in_its_declared_form(db, kind, cells, mode):
    plain(db.location, f"CREATE TABLE t (id TEXT UNIQUE, embedding {kind})", [])
    save(db, collection_name="t", verify=True, **{mode: True})
    assert {type(row["embedding"]) for row in db.run("SELECT * FROM t")} == {type(cells[0])}
    assert_table(vecconv.load(db.location))


def test_force_keeps_the_options_of_a_vec0_table(db):
    columns = "user integer partition key, embedding float[3] distance_metric=L1, genre text"
    db.run(f"CREATE VIRTUAL TABLE t USING vec0(id text primary key, {columns}, chunk_size=8)")
    before, given = catalog(db), {"user": [1, 1, 2], "genre": ["a", "b", "a"]}
    for vectors in (VALUES, -VALUES):
        save(db, vectors, columns=given, **FORCE)
    assert_holds(db, "t", KEYS, -VALUES)
    assert catalog(db) == before
    search = "SELECT id FROM t WHERE embedding MATCH ? AND k = 9 AND user = 1 AND genre = 'a'"
    assert db.run(search, BLOBS[0]) == [{"id": "oak"}]
    lost = "the partition key 'user', the filterable column 'genre', the option 'chunk_size=8'"
    assert lost in refusal(save, db, **FORCE)


def test_force_keeps_an_index_on_the_data_of_a_vec0_table(db):
    db.create("t", KEYS, VALUES, KEYS)
    db.run("CREATE INDEX by_text ON t_auxiliary (value00)")
    before = catalog(db)
    save(db, -VALUES, columns=NEW_TEXTS, **FORCE)
    assert catalog(db) == before


def test_l1_travels(db, client_of, tmp_path):
    db.run("CREATE VIRTUAL TABLE t USING vec0(embedding float[2] distance_metric=L1)")
    db.run("INSERT INTO t (embedding) VALUES ('[3, 4]')")
    vecconv.convert(db.location, tmp_path / "between.duckdb")
    vecconv.convert(tmp_path / "between.duckdb", (copy := client_of(SqliteClient)).location)
    search = "SELECT distance FROM t WHERE embedding MATCH '[0, 0]' AND k = 1"
    assert copy.run(search) == [{"distance": 7}]


def test_a_users_tables_may_be_named_like_the_parts_of_another(db):
    save(db, collection_name="docs")
    db.run("CREATE VIRTUAL TABLE words USING fts5(id, content='words_content')")
    for name in ("docs_content", "docs_data", "docs_auxiliary", "words_content"):
        plain(db.location, f"CREATE TABLE {name} (id, v)", zip(KEYS, BLOBS, strict=True), name)
        assert_table(vecconv.load(db.location, collection=name))
    save(db, -VALUES, collection_name="docs", overwrite=True)
    assert len(db.run("SELECT * FROM docs_auxiliary")) == 3


# As libSQL leaves it: the index is empty, and its data is in other tables.
LIBSQL = """
CREATE TABLE libsql_vector_meta_shadow (name TEXT PRIMARY KEY, metadata BLOB) WITHOUT ROWID;
CREATE TABLE near_shadow (index_key INTEGER, data BLOB, PRIMARY KEY (index_key));
CREATE INDEX near ON t (length(embedding)) WHERE 0;
PRAGMA writable_schema = ON;
UPDATE sqlite_master SET sql = 'CREATE INDEX near ON t(libsql_vector_idx(embedding))'
WHERE name = 'near'"""


def test_a_libsql_table_is_read_whole_and_its_index_is_not_left_stale(db):
    table = "CREATE TABLE t (id TEXT, embedding F32_BLOB(3))"
    plain(plain(db.location, table, zip(KEYS, BLOBS, strict=True)), LIBSQL, [])
    assert_table(vecconv.load(db.location))
    assert "only libSQL can update" in refusal(save, db, VALUES[:0], [], **FORCE)
    assert_table(vecconv.load(db.location))


def test_a_generated_column_is_computed(db):
    plain(db.location, "CREATE TABLE t (id TEXT, embedding BLOB, text, size AS (length(text)))", [])
    for _ in range(2):
        save(db, columns=NEW_TEXTS, **FORCE)
    assert [row["size"] for row in db.rows("t")] == [3, 3, 5]


def test_an_append_by_a_column_beside_a_serial_key_scans_the_keys_once(tmp_path, monkeypatch):
    table = "CREATE TABLE t (n INTEGER PRIMARY KEY, doc TEXT, embedding BLOB)"
    path = plain(tmp_path / "a.sqlite", table, [(1, "a", BLOBS[0])])
    vecconv.save(source := tmp_path / "new.parquet", VALUES[1:2], ["b"], key_name="doc")
    scanned = []
    monkeypatch.setattr(
        "vecconv.writing.database.existing.key_hashes",
        lambda keys: scanned.extend(keys) or key_hashes(keys),
    )
    vecconv.convert(source, path, collection_name="t", append=True)
    assert scanned == ["a"]
    assert list(vecconv.load(path, key="doc").keys) == ["a", "b"]


@pytest.mark.parametrize("key", ["id text primary key,", "id integer primary key,", ""])
@pytest.mark.parametrize("kind", ["float", "int8", "bit"])
def test_a_vec0_table_reads_from_its_storage_as_through_the_extension(db, key, kind, monkeypatch):
    import apsw
    import sqlite_vec

    rng, name = np.random.default_rng(0), "id" if key else "rowid"
    with closing(apsw.Connection(str(db.location))) as file, file:
        file.enable_load_extension(True)
        file.load_extension(sqlite_vec.loadable_path())
        file.execute(f"CREATE VIRTUAL TABLE t USING vec0(+n integer, {key} v {kind}[8], +s text)")
        vector = {"float": "?", "int8": "vec_int8(?)", "bit": "vec_bit(?)"}[kind]
        for n in rng.permutation(1100).tolist():
            values = bytes(rng.random(8, np.float32))[: {"float": 32, "int8": 8, "bit": 1}[kind]]
            its = str(n) if "text" in key else n
            row = its, values, n, None if n % 3 else f"text {n}"
            file.execute(f"INSERT INTO t ({name}, v, n, s) VALUES (?, {vector}, ?, ?)", row)
            if n % 50 == 0:  # its place is used again
                file.execute(f"DELETE FROM t WHERE {name} = ?", [its])
    with monkeypatch.context() as patch:
        patch.setattr("vecconv.stores.sqlite.database.vec_connection", None)
        found, some = vecconv.load(db.location), vecconv.open(db.location)[["1099", "1", "7"]]
    monkeypatch.setattr("vecconv.stores.sqlite.database.from_storage", lambda *_: None)
    wanted = vecconv.load(db.location)
    assert (len(found), found.keys, found.columns) == (1078, wanted.keys, wanted.columns)
    assert found.vectors.tobytes() == wanted.vectors.tobytes()
    assert some.tobytes() == wanted[["1099", "1", "7"]].tobytes()
