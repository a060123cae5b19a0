"""Many collections at once, and the settings that each takes along."""

import json

import numpy as np
import pytest

import vecconv
from tests.stores.clients import DuckDbClient, PostgresClient, SqliteClient
from tests.stores.document_clients import (
    ChromaClient,
    ChromaServerClient,
    QdrantClient,
    QdrantServerClient,
)
from tests.stores.support import TEXTS, assert_holds, save
from tests.support import KEYS, VALUES, refusal
from vecconv.core.errors import CollectionsFailed
from vecconv.stores.chroma import folder as chroma_folder

NAMES = ["aaa", "bbb", "ccc", "ddd"]


def backup(tmp_path, names=NAMES):
    (folder := tmp_path / "backup").mkdir(exist_ok=True)
    for number, name in enumerate(names):
        vecconv.save(folder / f"{name}.vecl", VALUES + number, KEYS, overwrite=True)
    return folder


def restore(source, db, collection="*", **options):
    options = {"target_format": db.name, "metric": "l2"} | options
    return vecconv.convert(source, db.location, collection=collection, **options)


def test_a_folder_is_restored_listed_and_backed_up(db, cli, tmp_path):
    report = restore(backup(tmp_path), db, "[abc]*", verify=True)
    assert (list(report.collections), report.rows) == (NAMES[:3], 9)
    assert sorted(db.collections()) == NAMES[:3]
    assert_holds(db, "ccc", vectors=VALUES + 2)
    listed = json.loads(cli("inspect", db.location, "--json")[1])["collections"]
    facts = [[its[fact] for fact in ("name", "rows", "dim", "metric")] for its in listed]
    assert facts == [[name, 3, 3, "l2"] for name in NAMES[:3]]
    assert ["bbb", "3", "3", "l2"] in map(str.split, cli("inspect", db.location)[1].splitlines())
    out = tmp_path / "out"
    status, _, said = cli("convert", db.location, f"{out}/", "--collection", "*", "--to", "parquet")
    assert status == 0
    assert "wrote 3 collections" in said
    assert sorted(file.stem for file in out.iterdir()) == NAMES[:3]
    assert vecconv.load(out / "bbb.parquet")["oak"].tolist() == (VALUES[0] + 1).tolist()


def test_a_failure_leaves_its_collection_as_it_was_and_the_others_go_on(db, tmp_path):
    restore(folder := backup(tmp_path, ["bbb", "ccc", "aaa"]), db)
    backup(tmp_path)
    with pytest.warns(vecconv.VecconvWarning, match="duplicate"):
        vecconv.save(folder / "ccc.vecl", VALUES, ["x", "y", "x"], overwrite=True)
    with pytest.raises(CollectionsFailed, match="1 of 4 collections failed") as caught:
        restore(folder, db, overwrite=True)
    assert list(caught.value.failures) == ["ccc"]
    assert len(caught.value.written) == 3
    assert sorted(db.collections()) == NAMES
    for name, added in zip(NAMES, (0, 1, 1, 3), strict=True):
        assert_holds(db, name, vectors=VALUES + added)


def test_any_name_is_made_one_that_it_holds(db, tmp_path):
    stems = ["a", "%2Ex..y%2F山 ", "sqlite_x", "1.2.3.4", "n" * 100]
    report = restore(backup(tmp_path, stems), db)
    for name, its in report.collections.items():
        assert len(vecconv.load(db.location, collection=its.collection)) == 3
        said = f"{name!r} is named {its.collection!r} there"
        assert (said in its.remarks) == (its.collection != name)
    assert len({its.collection for its in report.collections.values()}) == len(stems)


@pytest.mark.parametrize(
    ("kind", "stems"),
    [
        (ChromaClient, ["a b", "a_b"]),
        (DuckDbClient, ["%44ocs", "docs"]),
        (SqliteClient, ["docs", "docs_chunks"]),
    ],
)
def test_a_clash_is_found_before_anything_is_written(client_of, kind, stems, tmp_path):
    db = client_of(kind)
    assert "would both need the name" in refusal(restore, backup(tmp_path, ["0ok", *stems]), db)
    assert not db.location.exists()


@pytest.mark.parametrize("suffix", [".parquet", ".npy", ".txt.gz"])
def test_a_folder_keeps_the_true_names(client_of, suffix, tmp_path):
    db, again = client_of(SqliteClient), tmp_path / "again.duckdb"
    names = ["../up", "a*", "ab", "readme", "con", "x.keys", "É", "é", "50%41", "山" * 70]
    for name in names:
        save(db, collection_name=name, metric="l2")
    folder = tmp_path / "files"
    vecconv.convert(db.location, f"{folder}/", collection="*", suffix=suffix)
    assert len({file.name.casefold() for file in folder.iterdir()}) == len([*folder.iterdir()])
    vecconv.convert(folder, again, collection="*")
    assert sorted(its.name for its in vecconv.inspect(again).collections) == sorted(names)
    assert list(vecconv.convert(folder, tmp_path / "b.duckdb", collection="a*").collections) == [
        "a*"
    ]
    assert vecconv.convert(folder, tmp_path / "one.vecl", collection="ab").rows == 3


def test_steps_and_append_apply_to_each_and_the_status_shows_a_failure(client_of, cli, tmp_path):
    db, folder = client_of(DuckDbClient), backup(tmp_path)
    save(db, VALUES[:1, :2], ["old"], collection_name="aaa")
    save(db, VALUES[:1], ["old"], collection_name="bbb")
    status, _, said = cli("convert", folder, db.location, "--collection=*", "--append", "--dim=2")
    assert status == 1
    assert "error: 'bbb': " in said
    assert "wrote 'ddd'" in said
    assert [len(db.rows(name)) for name in NAMES] == [4, 1, 3, 3]
    assert_holds(db, "ddd", vectors=VALUES[:, :2] + 3)
    assert "no collection like 'z*'" in refusal(restore, folder, db, "z*")
    assert "need a database or FOLDER/" in refusal(restore, folder, db, collection_name="x")


@pytest.mark.parametrize("framework", ["langchain", "llamaindex"])
def test_each_is_laid_out_for_the_framework(client_of, framework, tmp_path):
    db, folder = client_of(PostgresClient), tmp_path / "files"
    for name in NAMES[:2]:
        db.create(name, [name + key for key in KEYS], VALUES, TEXTS)
    vecconv.convert(db.location, f"{folder}/", collection="*", target_format="parquet")
    restore(folder, db := client_of(PostgresClient), framework=framework, metric="cosine")
    listed = [
        (its.name, its.rows, its.framework) for its in vecconv.inspect(db.location).collections
    ]
    assert listed == [(name, 3, framework) for name in NAMES[:2]]


def test_a_folder_of_langchains_faiss_files_is_restored(client_of, tmp_path):
    db, folder = client_of(DuckDbClient), tmp_path / "files"
    for name in NAMES[:2]:
        db.create(name, KEYS, VALUES, TEXTS)
    options = {"target_format": "faiss", "framework": "langchain", "metric": "l2"}
    vecconv.convert(db.location, f"{folder}/", collection="*", **options)
    restore(folder, db := client_of(SqliteClient))
    assert_holds(db, "bbb")


def test_sync_changes_each_and_makes_those_that_are_missing(db, tmp_path):
    restore(backup(tmp_path, ["ccc", "bbb", "aaa"]), db)
    reports = restore(backup(tmp_path), db, sync=True).collections.values()
    assert [(its.added, its.changed) for its in reports] == [(0, 3), (0, 0), (0, 3), (3, 0)]
    for number, name in enumerate(NAMES):
        assert_holds(db, name, vectors=VALUES + number)


def test_the_client_starts_no_more_often_for_more_collections(client_of, monkeypatch, tmp_path):
    db, started, start = client_of(ChromaClient), [], chroma_folder.folder_client
    monkeypatch.setattr(chroma_folder, "folder_client", lambda at: started.append(at) or start(at))
    restore(folder := backup(tmp_path), db)
    assert len(started) == 2  # the first collection makes the folder
    restore(folder, db, overwrite=True)
    vecconv.convert(db.location, tmp_path / "all.duckdb", collection="*")
    assert len(started) == 3  # reading needs no client


@pytest.mark.parametrize(
    ("kind", "file"),
    [(ChromaClient, "a.parquet"), (ChromaClient, "a.npy"), (ChromaServerClient, "a.duckdb")],
)
def test_chromas_settings_and_metadata_come_back_as_its_own(client_of, kind, file, tmp_path):
    db, metadata = client_of(kind), {"owner": "7", "version": 7, "share": 0.5, "live": True}
    with db.opened() as client:
        hnsw = {"ef_search": 250, "max_neighbors": 24}
        made = client.create_collection("docs", configuration={"hnsw": hnsw}, metadata=metadata)
        made.add(KEYS, VALUES, documents=TEXTS)
    vecconv.convert(db.location, middle := tmp_path / file)
    restore(middle, db, None, collection_name="copy")
    with db.opened() as client:
        copy = client.get_collection("copy")
        assert hnsw.items() <= copy.configuration_json["hnsw"].items()
        own = dict(copy.metadata)
    assert "owner" not in own.pop("vecconv_description")
    assert json.dumps(own, sort_keys=True) == json.dumps(metadata, sort_keys=True)


def test_qdrants_settings_come_back_even_by_way_of_a_folder(client_of, tmp_path):
    from qdrant_client import models

    db, local = client_of(QdrantServerClient), client_of(QdrantClient)
    vectors = models.VectorParams(size=3, distance="Euclid", hnsw_config={"ef_construct": 77})
    with db.opened() as client:
        client.create_collection("docs", vectors, hnsw_config={"m": 48}, metadata={"v": [1]})
        client.create_payload_index("docs", "lang", "keyword")
        client.upsert("docs", models.Batch(ids=[1, 2, 3], vectors=VALUES))
    restore(db.location, local)
    restore(local.location, db, "docs", collection_name="copy")
    for store, name in ((local, "docs"), (db, "copy")):
        with store.opened() as client:
            info = client.get_collection(name)
        assert info.config.params.vectors.hnsw_config.ef_construct == 77
        assert info.config.metadata["v"] == [1]
    assert (info.config.hnsw_config.m, info.payload_schema["lang"].data_type) == (48, "keyword")


@pytest.mark.parametrize("kind", [ChromaClient, QdrantClient, PostgresClient])
def test_only_listed_settings_are_used(client_of, kind, tmp_path):
    db = client_of(kind)
    odd = {"embedding_function": "x", "ef_search": -1, "hnsw_config": {"url": "x"}, "m": "8) --"}
    vecconv.save(file := tmp_path / "a.npy", VALUES, KEYS, metric="l2")
    (meta,) = tmp_path.glob("*.meta.json")
    settings = {"settings": {db.name: {"index": "hnsw", **odd}}}
    meta.write_text(json.dumps(json.loads(meta.read_text()) | settings))
    (said,) = (r for r in restore(file, db, None).remarks if "not restored" in r)
    assert all(repr(name) in said for name in odd)
    assert_holds(db, "embeddings")


def indexes(db, table):
    query = "SELECT indexdef FROM pg_indexes WHERE tablename = %s AND indexname NOT LIKE '%%pkey'"
    return [row["indexdef"].partition("USING ")[2] for row in db.run(query, table)]


def test_an_index_is_built_for_the_metric_and_the_type(client_of):
    db, wide = client_of(PostgresClient), np.ones((3, 2001), np.float32)
    assert "pass --metric" in refusal(save, db, index="hnsw")
    assert "--index none" in refusal(save, db, np.tile(wide, 2), index="hnsw", metric="l2")
    assert "hnsw or none" in refusal(save, db, index="HNSW32")
    cases = {
        "embedding vector_ip_ops": (VALUES, {"metric": "dot"}),
        "embedding halfvec_l2_ops": (VALUES.astype("f2"), {"metric": "l2"}),
        "embedding bit_hamming_ops": (VALUES, {"binarize": True}),
        "((embedding)::halfvec(2001)) halfvec_cosine_ops": (wide, {"metric": "cosine"}),
    }
    for number, (wanted, (vectors, options)) in enumerate(cases.items()):
        for more in ({}, {"index": "hnsw"}, {"index": "hnsw"}):
            save(db, vectors, collection_name=f"t{number}", overwrite=True, **options | more)
            assert indexes(db, f"t{number}") == [f"hnsw ({wanted})"] * len(more)


def test_a_source_with_an_index_gets_one(client_of, tmp_path):
    db, middle = client_of(PostgresClient), tmp_path / "middle.vecl"
    db.create("docs", KEYS, VALUES, TEXTS)
    db.create("theirs", KEYS, VALUES, TEXTS)
    db.run(
        "CREATE INDEX ON docs USING hnsw (embedding vector_l2_ops) WITH (m=8, ef_construction=99)"
    )
    vecconv.convert(db.location, middle, collection="docs")
    for name, index in (("copy", None), ("asked", "hnsw"), ("bare", "none")):
        vecconv.convert(middle, db.location, collection_name=name, index=index)
        assert indexes(db, name) == ([] if index == "none" else indexes(db, "docs"))
    save(db, keys=["x", "y", "z"], collection_name="theirs", append=True, index="hnsw", metric="l2")
    assert indexes(db, "theirs") == ["hnsw (embedding vector_l2_ops)"]


def test_the_others_are_said_to_be_written_only_if_there_are_any():
    assert str(CollectionsFailed({"a": "why"}, {})).endswith("1 of 1 collection failed")
    assert str(CollectionsFailed({"a": "why"}, {"b": None})).endswith("the others were written")
