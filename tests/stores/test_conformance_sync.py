"""In every store, --sync writes the rows that differ and no others."""

import csv
import subprocess
import sys

import numpy as np
import pytest

import vecconv
from tests.stores.document_clients import QdrantClient
from tests.stores.support import TEXTS, assert_holds, convert, options_for, save
from tests.support import KEYS, VALUES, any_warnings, posix_only, refusal

# The first row stays, the second has a new vector, and the third gives way to another.
NEW_KEYS, NEW_VALUES = [*KEYS[:2], "new"], VALUES * np.float32([[1], [-1], [1]])
NEW = {"vectors": NEW_VALUES, "keys": NEW_KEYS, "columns": {"text": TEXTS}}


def counts(report):
    return report.added, report.changed, report.deleted


def cells(db, name, collection="embeddings"):
    return {row["id"]: row.get(name) for row in db.rows(collection)}


def test_it_changes_what_differs_and_then_nothing(db):
    old = {"text": TEXTS, "page": [1, 2, 3], "note": [{"a": [None]}, {"a": [0.1 + 0.2]}, None]}
    assert counts(save(db, columns=old, sync=True, verify=True)) == (3, 0, 0)
    db.attach("embeddings")
    report = save(db, **NEW, sync=True, verify=True)
    assert (counts(report), report.rows, report.not_verified) == ((1, 1, 1), 3, ())
    assert_holds(db, "embeddings", NEW_KEYS, NEW_VALUES)
    assert cells(db, "page") == dict(zip(NEW_KEYS, [1, 2, None], strict=True))
    table = vecconv.load(db.location)
    assert table.columns["note"][list(table.keys).index(KEYS[1])] == old["note"][1]
    assert db.is_attached("embeddings")
    assert db.collections() == ["embeddings"]
    before = db.state()
    assert counts(save(db, **NEW, sync=True, verify=True)) == (0, 0, 0)
    assert db.state() == before
    edited = NEW | {"columns": {"text": ["other", None, TEXTS[2]], "page": [None, 2, None]}}
    assert counts(save(db, **edited, sync=True)) == (0, 2, 0)
    assert cells(db, "text") == dict(zip(NEW_KEYS, edited["columns"]["text"], strict=True))
    assert cells(db, "page") == dict(zip(NEW_KEYS, [None, 2, None], strict=True))


def test_an_append_updates_or_keeps_the_rows_that_are_there(db):
    db.create("docs", KEYS, VALUES, TEXTS)
    given = NEW | {"append": True, "collection_name": "docs", "metric": None, "verify": True}
    assert "--duplicates update" in refusal(save, db, **given)
    assert counts(save(db, **given, duplicates="first")) == (1, 0, 0)
    found = cells(db, "embedding", "docs")
    assert np.allclose(found[KEYS[1]], VALUES[1])
    assert counts(save(db, **given, duplicates="update")) == (0, 1, 0)
    found = cells(db, "embedding", "docs")
    assert sorted(found) == sorted([*KEYS, "new"])
    assert np.allclose(found[KEYS[1]], -VALUES[1])


def test_what_the_store_alters_by_itself_is_no_change(db):
    vectors = np.random.default_rng(0).standard_normal((20, 3), dtype="f4")
    columns = {"score": [float("nan"), -0.0, *[0.1 + 0.2] * 18], "seen": [True, False] * 10}
    given = {"keys": range(20), "columns": columns, "metric": "cosine", "sync": True}
    if db.name == "sqlite":
        assert "SQLite has no NaN" in refusal(save, db, vectors, **given)
        given["allow_loss"] = True
    save(db, vectors, **given)
    assert counts(save(db, vectors, **given)) == (0, 0, 0)
    vectors[3, 0] += 1e-3
    given |= {"keys": range(19), "columns": {name: own[:19] for name, own in columns.items()}}
    assert counts(save(db, vectors[:19], **given, verify=True)) == (0, 1, 1)
    assert sorted(map(int, cells(db, "seen"))) == list(range(19))


def test_a_source_that_would_delete_good_rows_is_refused(db, tmp_path):
    save(db)
    before, source = db.state(), tmp_path.parent / f"{tmp_path.name}.txt"
    assert "has no keys" in refusal(save, db, keys=None, sync=True)
    assert "no rows" in refusal(save, db, VALUES[:0], [], sync=True)
    for bad in ("b 1 x 3", "b 1 nan 3"):
        source.write_text(f"a 1 2 3\nc 4 5 6\n{bad}\nd 7 8 9\n")
        with any_warnings():
            assert "damaged" in refusal(convert, source, db, sync=True, on_bad_row="skip")
    assert "duplicate key" in refusal(save, db, keys=["a", "b", "a"], sync=True)
    assert db.state() == before


KILLED = """
import os, signal, sys, numpy, vecconv
from vecconv.stores.chroma.writing import ChromaWrite
from vecconv.stores.milvus.writing import MilvusWrite
from vecconv.stores.qdrant.server_writing import ServerWrite
from vecconv.writing.database.outcome import Outcome
def kill(*_):
    os.kill(os.getpid(), signal.SIGKILL)
if sys.argv[1].startswith(("chroma:", "milvus:", "qdrant:")):
    ChromaWrite.delete = MilvusWrite.delete = ServerWrite.delete = kill
else:
    Outcome.commit = kill
vectors, keys, options = eval(sys.argv[3])
vecconv.save(sys.argv[1], numpy.float32(vectors), keys, format=sys.argv[2], sync=True, **options)
"""


@posix_only
def test_after_a_kill_the_same_command_finishes(db):
    save(db)
    given = repr((NEW_VALUES.tolist(), NEW_KEYS, options_for(db)))
    command = [sys.executable, "-c", KILLED, str(db.location), db.name, given]
    assert subprocess.run(command).returncode == -9
    if has_arrived := str(db.location).startswith(("chroma:", "milvus:", "qdrant:")):
        assert_holds(db, "embeddings", [*NEW_KEYS, KEYS[2]], np.vstack([NEW_VALUES, VALUES[2]]))
        assert "--sync" in refusal(vecconv.load, db.location)
    else:
        assert_holds(db, "embeddings")
    report = save(db, NEW_VALUES, NEW_KEYS, sync=True)
    assert counts(report) == ((0, 0, 1) if has_arrived else (1, 1, 1))
    assert_holds(db, "embeddings", NEW_KEYS, NEW_VALUES)
    assert len(vecconv.load(db.location)) == 3


def test_a_first_move_to_a_server_goes_on_after_a_lost_connection(db, monkeypatch):
    from vecconv.stores.support.documents.staging import StagedCollection

    if not str(db.location).startswith(("chroma:", "milvus:", "qdrant:")):
        pytest.skip("it has transactions")
    send = StagedCollection._send

    def failing(write, *request):
        send(write, *request)
        raise ConnectionResetError("reset by peer")

    with monkeypatch.context() as patch:
        patch.setattr(StagedCollection, "_send", failing)
        patch.setattr(StagedCollection, "request_rows", lambda *_: 2)
        patch.setattr("vecconv.stores.chroma.writing.ChromaWrite.request_rows", lambda *_: 2)
        assert "run the same command again" in refusal(save, db, sync=True)
    assert counts(save(db, sync=True)) == (1, 0, 0)
    assert_holds(db, "embeddings")


def test_a_row_without_a_vector_is_changed_or_deleted_too(db):
    if db.name not in ("duckdb", "postgres"):
        pytest.skip("only SQL makes such a row")
    db.create("docs", KEYS, VALUES, TEXTS)
    db.run(f"UPDATE docs SET embedding = NULL WHERE id <> '{KEYS[0]}'")
    assert counts(save(db, **NEW, collection_name="docs", sync=True)) == (1, 1, 1)
    assert_holds(db, "docs", NEW_KEYS, NEW_VALUES)


def test_a_row_that_another_table_refers_to_is_not_deleted(db):
    if db.name not in ("duckdb", "postgres", "sqlite"):
        pytest.skip("it has no foreign keys")
    kind = {"duckdb": "FLOAT[3]", "postgres": "vector(3)", "sqlite": "BLOB"}[db.name]
    save(db)
    db.run(f"CREATE TABLE docs (id TEXT PRIMARY KEY, embedding {kind}, seen TEXT DEFAULT 'no')")
    given = {"collection_name": "docs", "sync": True, "metric": None}
    assert counts(save(db, **given)) == (3, 0, 0)
    cascade = "ON DELETE CASCADE" * (db.name != "duckdb")
    db.run(f"CREATE TABLE likes (doc TEXT REFERENCES docs (id) {cascade})")
    db.run(f"INSERT INTO likes VALUES ('{KEYS[2]}')")
    assert "foreign key" in refusal(save, db, NEW_VALUES, NEW_KEYS, **given)
    assert counts(save(db, NEW_VALUES[1:], KEYS[1:], **given)) == (0, 1, 1)
    table = vecconv.load(db.location, collection="docs")
    assert (table[KEYS[1]] == -VALUES[1]).all()
    assert list(table.columns["seen"]) == ["no", "no"]


def test_keys_are_matched_as_the_table_holds_them(db):
    if db.name not in ("duckdb", "postgres"):
        pytest.skip("it has no such types")
    kind = {"duckdb": "FLOAT[3]", "postgres": "vector(3)"}[db.name]
    keys = [f"00000000-0000-0000-0000-00000000000{digit}" for digit in "ABC"]
    save(db)
    db.run(f"CREATE TABLE docs (id UUID PRIMARY KEY, embedding {kind}, seen TEXT)")
    given = {"collection_name": "docs", "sync": True, "metric": None}
    save(db, keys=keys, **given)
    db.run("UPDATE docs SET seen = 'yes'")
    assert counts(save(db, NEW_VALUES, keys, **given, verify=True)) == (0, 1, 0)
    assert db.run("SELECT seen FROM docs") == [{"seen": "yes"}] * 3


def test_keys_go_to_the_column_of_their_name(db, tmp_path_factory):
    if db.name not in ("duckdb", "postgres"):
        pytest.skip("its tables are not an application's")
    kind = {"duckdb": "FLOAT[3]", "postgres": "vector(3)"}[db.name]
    source = tmp_path_factory.mktemp("source") / "items.parquet"
    vecconv.save(source, VALUES[:2], ["10", "20"], key_name="sku")
    save(db)
    db.run(f"CREATE TABLE items (id INT PRIMARY KEY, sku TEXT, embedding {kind})")
    db.run("INSERT INTO items VALUES (1, '10', '[1,2,3]'), (2, '20', '[1,2,3]')")
    report = convert(source, db, collection_name="items", sync=True, metric=None, verify=True)
    assert counts(report) == (0, 2, 0)
    assert cells(db, "sku", "items") == {1: "10", 2: "20"}


def test_an_empty_collection_syncs_with_an_empty_source(db):
    for _ in range(2):
        assert counts(save(db, VALUES[:0], [], sync=True)) == (0, 0, 0)
    assert db.collections() == ["embeddings"]


@pytest.mark.parametrize("framework", ["none", "langchain"])
def test_diff_lists_what_a_sync_would_do(db, tmp_path_factory, framework):
    if framework != "none" and db.name not in ("chroma", "postgres", "qdrant"):
        pytest.skip("the others add nothing")
    source, out = (tmp_path_factory.mktemp("dry") / name for name in ("new.parquet", "out.csv"))
    vecconv.save(source, **NEW)
    given = {"metric": "cosine", "framework": framework, "collection_name": "docs"}
    save(db, columns={"text": TEXTS}, **given)
    before = db.state()
    vecconv.diff(db.location, source, out=out, collection="docs")
    with out.open(newline="", encoding="utf-8") as file:
        listed = {row["id"]: row["change"] for row in csv.DictReader(file)}
    assert listed == {"new": "added", KEYS[1]: "changed", KEYS[2]: "deleted"}
    assert db.state() == before


def test_a_point_keeps_its_other_vectors(db):
    if db.name != "qdrant":
        pytest.skip("its rows have one vector")
    from qdrant_client import models

    dense = models.VectorParams(size=3, distance="Dot")
    others = {"b": [4.0, 5.0, 6.0], "s": models.SparseVector(indices=[7], values=[0.5])}
    with db.opened() as client:
        sparse = {"s": models.SparseVectorParams()}
        client.create_collection("docs", {"a": dense, "b": dense}, sparse)
        client.upsert("docs", [models.PointStruct(id=1, vector={"a": [1, 2, 3], **others})])
    given = {"collection_name": "docs", "vector_name": "a", "metric": None, "sync": True}
    assert counts(save(db, VALUES[:1], [1], **given)) == (0, 1, 0)
    assert db.rows("docs")[0]["embedding"] == {"a": pytest.approx(VALUES[0]), **others}


def test_a_glob_syncs_each_collection(db, tmp_path_factory):
    source = tmp_path_factory.mktemp("source") / "source.duckdb"
    for rows, expected in (((VALUES, KEYS), (6, 0, 0)), ((NEW_VALUES, NEW_KEYS), (2, 2, 2))):
        for name in ("one", "two"):
            vecconv.save(source, *rows, collection_name=name, metric="l2", overwrite=True)
        assert counts(convert(source, db, collection="*", sync=True, metric="l2")) == expected
    assert_holds(db, "one", NEW_KEYS, NEW_VALUES)
    assert_holds(db, "two", NEW_KEYS, NEW_VALUES)


def test_a_vecl_file_is_synced_and_diff_is_the_dry_run(tmp_path):
    old, new, out = (tmp_path / name for name in ("old.vecl", "new.jsonl", "out.csv"))
    vecconv.save(old, VALUES, KEYS, columns={"text": TEXTS, "page": [1, 2, 3]}, sync=True)
    vecconv.save(new, **NEW | {"columns": {"text": ["other", *TEXTS[1:]]}})
    vecconv.diff(old, new, out=out)
    with out.open(newline="", encoding="utf-8") as file:
        listed = {row["id"]: row["change"] for row in csv.DictReader(file)}
    assert listed == {"new": "added", KEYS[0]: "changed", KEYS[1]: "changed", KEYS[2]: "deleted"}
    assert counts(vecconv.convert(new, old, sync=True, verify=True)) == (1, 2, 1)
    table = vecconv.load(old)
    assert (list(table.keys), table.vectors.tobytes()) == (NEW_KEYS, NEW_VALUES.tobytes())
    assert list(table.columns["text"]) == ["other", *TEXTS[1:]]
    assert list(table.columns["page"]) == [1, 2, None]
    before = old.stat()
    assert counts(vecconv.convert(new, old, sync=True)) == (0, 0, 0)
    assert (old.stat().st_ino, old.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


def test_a_store_without_the_hook_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("vecconv.stores.sqlite.store.Sqlite.merges", False)
    message = refusal(vecconv.save, tmp_path / "a.db", VALUES, KEYS, sync=True)
    assert "cannot change or delete single rows" in message


def test_a_further_vector_that_is_null_is_not_one_of_zeros(db, client_of):
    from qdrant_client import models

    source, dense = client_of(QdrantClient), models.VectorParams(size=2, distance="Euclid")
    for titles, changed in (([[1, 2], None, [0, 0]], 0), ([None, None, [0, 0]], 1)):
        with source.opened() as client:
            client.delete_collection("docs")
            client.create_collection("docs", {"body": dense, "title": dense})
            vectors = ({"body": [3, 4]} | ({"title": its} if its else {}) for its in titles)
            points = [models.PointStruct(id=n, vector=its) for n, its in enumerate(vectors)]
            client.upsert("docs", points)
        given = {"collection_name": "docs", "metric": "l2", "sync": True, "verify": True}
        assert convert(source.location, db, **given).changed == changed
        table = vecconv.load(db.location)
        found = dict(zip(table.keys, table.columns["title"], strict=True))
        assert [found[key] for key in "012"] == titles


def test_two_names_of_one_table_clash(db, tmp_path_factory):
    if not (schema := {"duckdb": "main", "postgres": "public"}.get(db.name)):
        pytest.skip("it has no schemas")
    folder = tmp_path_factory.mktemp("backup")
    for name in ("docs", f"{schema}.docs"):
        vecconv.save(folder / f"{name}.parquet", VALUES, KEYS)
    assert "would both need the name" in refusal(convert, folder, db, collection="*", sync=True)


def test_a_key_that_a_collation_takes_for_another_deletes_no_row(db):
    if db.name not in ("duckdb", "sqlite"):
        pytest.skip("it has no such collation")
    kind = {"duckdb": "FLOAT[3]", "sqlite": "BLOB"}[db.name]
    save(db)
    db.run(f"CREATE TABLE docs (id TEXT COLLATE NOCASE, embedding {kind})")
    given = {"collection_name": "docs", "sync": True, "metric": None}
    save(db, keys=list("abc"), **given)
    assert "'A' for one that" in refusal(save, db, keys=list("Abc"), **given)
    assert counts(save(db, keys=list("xbc"), **given)) == (1, 0, 1)


def test_a_uuid_in_another_spelling_is_the_same_point(db):
    if db.name != "qdrant":
        pytest.skip("its keys are texts")
    keys = [f"00000000-0000-0000-0000-00000000000{digit}" for digit in "abc"]
    save(db, keys=keys)
    others = [keys[0].upper(), keys[1].replace("-", ""), keys[2].upper()]
    assert counts(save(db, NEW_VALUES, others, sync=True, verify=True)) == (0, 1, 0)
    assert sorted(vecconv.load(db.location).keys) == keys
    assert "duplicate key" in refusal(save, db, keys=[*others[:2], keys[0]], sync=True)
    for key in others[:2]:
        assert "has this key already" in refusal(save, db, NEW_VALUES[:1], [key], append=True)
    save(db, keys=[*others[:2], "new"], append=True, duplicates="first")
    assert sorted(vecconv.load(db.location).keys) == [*keys, "new"]
