import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import vecconv
from tests.stores.clients import DuckDbClient
from tests.stores.support import assert_holds, save
from tests.support import KEYS, VALUES, assert_table, posix_only, random_table, refusal
from vecconv.core.notes import Notes
from vecconv.stores.duckdb import memory
from vecconv.stores.duckdb.database import DuckDbFile
from vecconv.stores.duckdb.writing import DuckDbTransaction

duckdb = pytest.importorskip("duckdb")


@pytest.fixture
def db(client_of):
    return client_of(DuckDbClient)


def test_the_key_is_the_primary_key_and_the_vectors_an_array(db):
    save(db, VALUES.astype("f8"), [3, 1, 2])
    columns = [(c["column_type"], c["key"]) for c in db.run("DESCRIBE embeddings")]
    assert columns == [("BIGINT", "PRI"), ("DOUBLE[3]", None)]
    assert "already has 'embeddings'" in refusal(save, db, collection_name="EMBEDDINGS")


def test_a_table_of_lists_in_another_schema_beside_tables_without_vectors(db):
    db.run("""
        CREATE TABLE users (name TEXT, scores INT[]); CREATE SCHEMA rag;
        CREATE TABLE rag.chunks (slug TEXT PRIMARY KEY, body TEXT, meta JSON, n HUGEINT, v FLOAT[]);
        INSERT INTO rag.chunks VALUES ('a', 'x', '{"p": [1]}', (1::HUGEINT << 126) + 1, [1, 2])""")
    table = vecconv.load(db.location)
    assert (list(table.keys), table.vectors.tolist()) == (["a"], [[1, 2]])
    columns = {name: column[0] for name, column in table.columns.items()}
    assert columns == {"body": "x", "meta": {"p": [1]}, "n": str(2**126 + 1)}
    more = {"columns": {"meta": [{"q": 2}]}, "append": True, "verify": True}
    save(db, VALUES[:1, :2], ["b"], collection_name="rag.chunks", **more)
    assert db.run("SELECT meta->>'q' AS q FROM rag.chunks") == [{"q": None}, {"q": "2"}]


def test_views_and_macros_are_not_run(db, file):
    other = file("id,embedding\nsecret,[1]\n", "other.csv")
    save(db)
    db.run(f"""
        CREATE VIEW leak AS SELECT id, embedding::FLOAT[] AS embedding FROM read_csv('{other}');
        CREATE MACRO count_star() AS 7;
        CREATE MACRO duckdb_tables() AS TABLE FROM read_csv('{other}')""")
    assert_table(vecconv.load(db.location))
    assert "has no collection 'leak'" in refusal(vecconv.load, db.location, collection="leak")


@pytest.mark.parametrize("writes", [False, True])
def test_its_connection_reaches_no_other_file_and_fetches_nothing(db, file, writes):
    save(db)
    opened = DuckDbFile(db.location, Notes(""), writes)
    with pytest.raises(duckdb.PermissionException):
        opened._connection.execute(f"FROM read_text('{file('secret')}')")
    query = "SELECT value FROM duckdb_settings() WHERE name LIKE 'auto%_known_extensions'"
    assert opened._connection.execute(query).fetchall() == [("false",)] * 2
    opened.close()


DIES_WITH_A_LOG = """
import duckdb, os, sys
connection = duckdb.connect(sys.argv[1])
connection.execute("INSERT INTO embeddings VALUES ('late', [1, 2, 3])")
os._exit(0)
"""


def test_a_log_is_read_but_not_applied_and_does_not_outlive_its_database(db):
    save(db)
    subprocess.run([sys.executable, "-c", DIES_WITH_A_LOG, db.location], check=True)
    before = db.state()
    assert len(before) == 2
    assert list(vecconv.load(db.location).keys) == [*KEYS, "late"]
    assert db.state() == before
    db.location.unlink()
    save(db)
    assert list(db.folder.iterdir()) == [db.location]
    assert_holds(db, "embeddings")


def test_a_file_that_this_process_has_open_is_not_written_behind_its_back(db):
    save(db)
    with duckdb.connect(db.location):
        assert "cannot open it as duckdb" in refusal(save, db, collection_name="more")


def test_names_that_differ_in_case_are_refused(db):
    assert "'id' and 'ID' differ only in case" in refusal(save, db, columns={"ID": KEYS})


def test_a_file_that_is_cut_short(db):
    save(db)
    db.location.write_bytes(db.location.read_bytes()[:20_000])
    assert refusal(vecconv.load, db.location).startswith("db.duckdb: cannot ")


def test_rows_that_need_more_than_the_usual_memory(db, monkeypatch, tmp_path):
    monkeypatch.setattr(memory, "_READING_BYTES", 4 << 20)
    monkeypatch.setattr(memory, "_WRITING_BYTES", 8 << 20)
    db.run("""
        CREATE TABLE t AS SELECT range AS id, [range]::FLOAT[1] AS embedding,
        repeat(md5(range::TEXT), CASE WHEN range < 20000 THEN 1 ELSE 250 END) AS text
        FROM range(22000)""")
    vecconv.convert(db.location, tmp_path / "copy.duckdb", verify=True)
    table = vecconv.load(tmp_path / "copy.duckdb")
    assert table.vectors.ravel().tolist() == list(range(22000))
    assert len(table.columns["text"][21999]) == 8000


def test_many_columns(db, monkeypatch):
    monkeypatch.setattr(memory, "_READING_BYTES", 4 << 20)
    monkeypatch.setattr(memory, "_WRITING_BYTES", 8 << 20)
    keys, vectors = random_table(20_000, 2)
    numbers = np.random.default_rng(0).random((80, len(keys)))
    save(db, vectors, keys, columns={f"c{n}": column for n, column in enumerate(numbers)})
    assert list(vecconv.load(db.location).columns["c79"]) == numbers[79].tolist()


APP = """
CREATE TABLE t (id TEXT PRIMARY KEY, embedding FLOAT[3] NOT NULL,
  page INT DEFAULT 1 CHECK (page > 0));
CREATE INDEX by_page ON t (page); COMMENT ON TABLE t IS 'mine';
COMMENT ON COLUMN t.page IS 'from 1';
CREATE VIEW pages AS SELECT page FROM t; CREATE MACRO first() AS TABLE FROM t WHERE page = 1;
INSERT INTO t VALUES ('oak', [1, 2, 3], 9); CREATE TABLE log (event TEXT)"""
FORCE = {"collection_name": "t", "overwrite": True, "verify": True, "columns": {"page": [1, 2, 3]}}


def catalog(db):
    kinds = ("tables", "indexes", "views")
    return [db.run(f"SELECT sql, comment FROM duckdb_{kind}() ORDER BY ALL") for kind in kinds]


def test_force_changes_only_the_rows(db):
    db.run(APP)
    db.run("CREATE TRIGGER logs AFTER INSERT ON t FOR EACH STATEMENT INSERT INTO log VALUES ('+')")
    before = catalog(db)
    save(db, **FORCE)
    assert_holds(db, "t")
    assert catalog(db) == before
    assert db.run("FROM log") == [{"event": "+"}]
    message = refusal(save, db, VALUES[:, :2], **FORCE)
    lost = ["CHECK", "NOT NULL", "defaults", "its comment", "columns' comments", "index 'by_page'"]
    lost += ["view 'pages'", "macro 'first'", "trigger 'logs'"]
    assert [each for each in lost if each not in message] == []


def test_force_deletes_no_other_tables_rows(db):
    db.run(f"{APP}; INSERT INTO log VALUES ('kept')")
    db.run("CREATE TRIGGER wipes AFTER DELETE ON t FOR EACH STATEMENT DELETE FROM log")
    assert "another table's too, by the trigger 'wipes'" in refusal(save, db, **FORCE)
    assert db.run("FROM log") == [{"event": "kept"}]


def test_a_table_that_another_refers_to(db):
    db.run(f"{APP}; CREATE TABLE notes (doc TEXT REFERENCES t); INSERT INTO notes VALUES ('oak')")
    assert "Delete its rows first" in refusal(save, db, **FORCE)
    db.run("DELETE FROM notes")
    save(db, **FORCE)
    message = refusal(save, db, VALUES[:, :2], **FORCE)
    assert "the table 'notes' that refers to it" in message
    db.run(message.partition("drop it first: ")[2])
    save(db, VALUES[:, :2], **FORCE)


@pytest.mark.parametrize("mode", ["overwrite", "append"])
def test_an_empty_table_of_lists_takes_any_width(db, mode):
    db.run("CREATE TABLE t (id TEXT UNIQUE, embedding FLOAT[])")
    save(db, collection_name="t", verify=True, **{mode: True})
    assert_holds(db, "t")


def test_a_new_table_goes_to_the_schema_that_is_named(db):
    db.run('CREATE SCHEMA "my app"')
    for name in ("rag.docs", "My App.docs", "main.docs", "v1.5"):
        save(db, collection_name=name, verify=True)
        assert "already has" in refusal(save, db, collection_name=name)
        assert_table(vecconv.load(db.location, collection=name))
    for name in ("rag.docs", '"my app".docs', "docs", '"v1.5"'):
        assert len(db.run(f"FROM {name}")) == 3


@pytest.mark.parametrize("version", [None, "v1.0.0", "v1.4.0"])
def test_a_new_file_is_for_duckdb_1_too_and_an_old_one_is_not_upgraded(db, version):
    if version:
        duckdb.connect().execute(f"ATTACH '{db.location}' (STORAGE_VERSION '{version}')").close()
    save(db)
    save(db, overwrite=True)
    ((tags,),) = map(dict.values, db.run("SELECT tags FROM duckdb_databases() WHERE NOT internal"))
    assert dict(tags)["storage_version"] == f"{version or 'v1.2.0'}+"


@posix_only
def test_ctrl_c_while_duckdb_commits(db, monkeypatch, request):
    save(db)
    commit = DuckDbTransaction.commit

    def interrupted(transaction):
        def run(query, run=transaction._run):
            if query == "COMMIT":
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            return run(query)

        transaction._run = run
        commit(transaction)

    monkeypatch.setattr(DuckDbTransaction, "commit", interrupted)
    # A test run in the background inherits an ignored SIGINT.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    with pytest.raises(KeyboardInterrupt) as caught:
        save(db, -VALUES, overwrite=True)
    assert "the rows were written" in caught.value.__notes__[0]
    assert_holds(db, "embeddings", KEYS, -VALUES)


def test_generated_columns_are_computed_and_sequences_go_on(db):
    db.run("""CREATE SEQUENCE s; CREATE TABLE t (id TEXT, embedding FLOAT[3],
        page INT DEFAULT nextval('s'), twice INT AS (2 * page))""")
    save(db, **FORCE)
    save(db, VALUES[:1], ["new"], collection_name="t", append=True, verify=True)
    assert [row["twice"] for row in db.rows("t")] == [2, 4, 6, 2]
