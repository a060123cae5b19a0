import base64
import json
import os
import pickle
import sqlite3
import subprocess
import sys
import uuid
from contextlib import closing

import numpy as np
import pyarrow as pa
import pytest

import vecconv
from tests.stores.document_clients import QdrantClient, QdrantServerClient
from tests.stores.support import TEXTS, assert_holds, by_key, save
from tests.stores.test_chroma import MakesFolder
from tests.support import (
    KEYS,
    VALUES,
    any_warnings,
    posix_only,
    random_table,
    refusal,
    remarks,
    warns,
)

models = pytest.importorskip("qdrant_client.http.models")
DENSE = models.VectorParams(size=3, distance="Dot")
GUID = str(uuid.UUID(int=2**127 + 0xABC))


@pytest.fixture
def qdrant(client_of):
    return client_of(QdrantClient)


@pytest.fixture(params=[QdrantClient, QdrantServerClient])
def either(request, client_of):
    return client_of(request.param)


def insert(db, key, point):
    file = db.location / "collection" / "embeddings" / "storage.sqlite"
    with closing(sqlite3.connect(file)) as connection, connection:
        row = base64.b64encode(key).decode(), pickle.dumps(point)
        connection.execute("INSERT INTO points VALUES (?, ?)", row)


def test_ids_are_kept_where_qdrant_takes_them(either):
    keys = ["0", str(2**64 - 1), GUID, GUID.upper(), "007", "-1", str(2**64)]
    with remarks("Qdrant's ids are unsigned integers or UUIDs"):
        save(either, random_table(7, 2)[1], keys, verify=True)
    with either.opened() as client:
        ids = {point.id for point in client.scroll("embeddings")[0]}
    made = {str(uuid.uuid5(uuid.NAMESPACE_URL, key)) for key in keys[3:]}
    assert ids == {0, 2**64 - 1, GUID, *made}
    assert sorted(vecconv.load(either.location).keys) == sorted(keys)


def test_two_keys_with_one_id_are_refused(either):
    keys = ["a", str(uuid.uuid5(uuid.NAMESPACE_URL, "a")), "b"]
    message = refusal(save, either, keys=keys)
    assert "with the id" in message or "kept 2 of 3 rows" in message
    assert either.collections() == []


@pytest.mark.parametrize("verify", [False, True])
def test_cosine_gives_the_largest_error(either, verify):
    vectors = np.array([[3, 4, 0], [0, 0, 0], [0, 1, 0]], "f4")
    with remarks(r"to length 1 under cosine \(largest change 3.2\): their cosines stay the same"):
        report = save(either, vectors, metric="cosine", verify=verify)
    assert report.largest_error == pytest.approx(3.2)
    assert_holds(either, "embeddings", KEYS, vectors / np.float32([[5], [1], [1]]))


def test_unit_vectors_keep_every_bit_in_a_folder(qdrant):
    keys, vectors = random_table(100, 32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    assert save(qdrant, vectors, keys, metric="cosine").largest_error is None
    assert_holds(qdrant, "embeddings", keys, vectors)


def test_named_sparse_and_multi_vectors(either):
    multi = DENSE.model_copy(
        update={"multivector_config": models.MultiVectorConfig(comparator="max_sim")}
    )
    sparse = models.SparseVector(indices=[1], values=[0.5])
    vectors = {"a": [1, 2, 3], "b": [4, 5, 6], "late": [[1, 2, 3]], "bm25": sparse}
    with either.opened() as client:
        dense = {"a": DENSE, "b": DENSE, "late": multi}
        client.create_collection("docs", dense, {"bm25": models.SparseVectorParams()})
        points = [{"id": 1, "vector": vectors}, {"id": 2, "vector": {"a": [7, 8, 9]}}]
        client.upsert("docs", [models.PointStruct(**point) for point in points])
    place = either.location
    for name in ("bm25", "late"):
        assert "choose among 'a', 'b' with --vector" in refusal(vecconv.load, place, vector=name)
    assert (table := vecconv.load(place)).vectors.tolist() == [[1, 2, 3], [7, 8, 9]]
    assert table.columns == {
        "b": [[4, 5, 6], None],
        "late": [[[1, 2, 3]], None],
        "bm25": [{"indices": [1], "values": [0.5]}, None],
    }
    with any_warnings():
        assert "key '2': it has no vector" in refusal(vecconv.load, place, vector="b")
        assert list(vecconv.load(place, vector="b", on_bad_row="skip").keys) == ["1"]
        options = {"collection_name": "docs", "append": True, "metric": None}
        assert "--vector-name to append" in refusal(save, either, VALUES[:1], [2], **options)
        options |= {"vector_name": "b", "verify": True}
        assert "already" in refusal(save, either, VALUES[:1], [2], **options)
        save(either, VALUES[:1], [3], **options)
    assert either.rows("docs")[-1]["embedding"] == {"b": VALUES[0].tolist()}


def test_layouts_of_other_tools(either):
    langchain = {"page_content": "a", "metadata": {"source": "a.pdf", "page": 1}}
    llama = {"_node_content": '{"text": "a"}', "_node_type": "TextNode", "doc_id": "d"}
    with either.opened() as client:
        client.create_collection("langchain", {"": DENSE})
        client.upload_collection("langchain", {"": VALUES[:1]}, [langchain], [uuid.UUID(GUID).hex])
        client.create_collection("llama", {"text-dense": DENSE})
        client.upload_collection("llama", {"text-dense": VALUES[:1]}, [llama], [GUID])
    for name, payload in (("langchain", langchain), ("llama", {"text": "a", **llama})):
        found = by_key(vecconv.load(either.location, collection=name))
        assert found == {GUID: (VALUES[0].tobytes(), payload)}
    table = vecconv.load(either.location, collection="langchain", keep="metadata.page")
    assert {name: list(cells) for name, cells in table.columns.items()} == {"metadata.page": [1]}


def test_a_strangers_folder_runs_nothing_as_source_or_target(qdrant, tmp_path, monkeypatch):
    save(qdrant)
    payload = {"x": MakesFolder(tmp_path / "ran")}
    point = models.PointStruct.model_construct(id=1, vector=[1.0, 2.0, 3.0], payload=payload)
    insert(qdrant, pickle.dumps(1, 4), point)
    insert(qdrant, pickle.dumps(MakesFolder(tmp_path / "ran"), 4), payload["x"])
    monkeypatch.setattr("qdrant_client.QdrantClient", None)
    assert "row 4: it holds an object of" in refusal(vecconv.load, qdrant.location)
    with warns("bad rows skipped: 2"):
        assert list(vecconv.load(qdrant.location, on_bad_row="skip").keys) == KEYS
    save(qdrant, keys=["x", "y", "z"], append=True, verify=True)
    save(qdrant, collection_name="other", verify=True)
    save(qdrant, overwrite=True, verify=True)
    assert not (tmp_path / "ran").exists()


@pytest.mark.filterwarnings("ignore:Removed 2 outdated copies")
def test_of_a_point_that_was_stored_twice_the_later_holds(qdrant):
    save(qdrant, keys=["1", GUID, "3"])
    for point_id, protocol in ((1, 5), (GUID.upper(), 4), (2**40, 3)):
        point = models.PointStruct(id=point_id, vector=[9, 9, 9], payload={})
        insert(qdrant, pickle.dumps(point_id, protocol), point)
    table = vecconv.load(qdrant.location)
    assert vecconv.open(qdrant.location)[table.keys].tolist() == table.vectors.tolist()
    assert_holds(qdrant, "embeddings", list(table.keys), table.vectors)


def test_a_name_cannot_lead_out_of_the_folder(qdrant):
    save(qdrant)
    catalog = qdrant.location / "meta.json"
    catalog.write_text(catalog.read_text().replace('"embeddings"', '"../../out"'))
    assert "leads out of it" in refusal(vecconv.load, qdrant.location)
    assert "--collection-name" in refusal(save, qdrant, collection_name="../x")


def test_a_folder_that_is_open_is_read_but_not_written(qdrant):
    save(qdrant)
    with qdrant.opened():
        assert "close that first" in refusal(save, qdrant, overwrite=True)
        assert len(vecconv.load(qdrant.location)) == 3


KILLED = """
import os, signal, sys, numpy, vecconv
os.link = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
vecconv.save(sys.argv[1], numpy.ones((1, 2), "f4"), ["new"], metric="dot", overwrite=True)
"""


@posix_only
def test_a_kill_amid_the_commit_leaves_a_whole_collection(qdrant):
    save(qdrant)
    run = subprocess.run([sys.executable, "-c", KILLED, qdrant.location], capture_output=True)
    assert run.returncode == -9
    assert_holds(qdrant, "embeddings", ["new"], np.ones((1, 2), "f4"))
    assert list(vecconv.load(qdrant.location).keys) == ["new"]
    save(qdrant, overwrite=True)
    assert os.listdir(qdrant.location / "collection") == ["embeddings"]
    assert json.loads((qdrant.location / "meta.json").read_text())["aliases"] == {}


def add_aliases(db, collection, *aliases):
    changes = [{"create_alias": {"alias_name": a, "collection_name": collection}} for a in aliases]
    with db.opened() as client:
        client.update_collection_aliases(models.ChangeAliasesOperation(actions=changes).actions)


def names_in(db):
    with db.opened() as client:
        aliases = {its.alias_name: its.collection_name for its in client.get_aliases().aliases}
        return sorted(its.name for its in client.get_collections().collections), aliases


def test_force_by_an_alias_refills_its_collection(either):
    either.create("theirs", KEYS, VALUES, TEXTS)
    add_aliases(either, "theirs", "a", "b")
    options = {"collection_name": "a", "overwrite": True, "metric": None}
    save(either, -VALUES, **options)
    assert_holds(either, "b", KEYS, -VALUES)
    assert "lose the alias 'a', the alias 'b'" in refusal(save, either, VALUES[:, :2], **options)
    assert names_in(either) == (["theirs"], {"a": "theirs", "b": "theirs"})


def test_force_changes_only_the_rows(either):
    euclid = models.VectorParams(size=3, distance="Euclid", on_disk=True)
    with either.opened() as client:
        sparse = {"bm25": models.SparseVectorParams()}
        client.create_collection("docs", {"dense": euclid}, sparse, metadata={"owner": "me"})
        points = [{"id": n, "vector": {"dense": [n, 1, 1]}, "payload": {"old": n}} for n in (1, 2)]
        client.upsert("docs", [models.PointStruct(**point) for point in points])
        before = client.get_collection("docs").config
    options = {"collection_name": "docs", "overwrite": True, "metric": None, "verify": True}
    assert "they lack its vectors 'bm25'" in refusal(save, either, **options)
    save(either, keys=[2, 3, 4], columns={"text": TEXTS, "bm25": [None] * 3}, **options)
    rows = zip([2, 3, 4], VALUES.tolist(), TEXTS, strict=True)
    assert either.rows("docs") == [
        {"id": k, "embedding": {"dense": v}, "text": t} for k, v, t in rows
    ]
    with either.opened() as client:
        after = client.get_collection("docs").config
    assert (after.params, after.metadata["owner"]) == (before.params, "me")
    message = refusal(save, either, VALUES[:, :2], **options)
    assert "the vector name 'dense', the sparse vector 'bm25', the setting 'on_disk'" in message
    assert "the metadata 'owner'" in message
    assert message.endswith("client.delete_collection('docs')")
    with either.opened() as client:
        client.delete_collection("docs")
    save(either, VALUES[:, :2], **options | {"metric": "dot"})
    assert_holds(either, "docs", KEYS, VALUES[:, :2])


def test_manhattan_is_kept_and_named(either, client_of):
    with either.opened() as client:
        client.create_collection("docs", models.VectorParams(size=3, distance="Manhattan"))
        client.upsert("docs", models.Batch(ids=[1, 2, 3], vectors=VALUES.tolist()))
    vecconv.convert(
        either.location, (copy := client_of(QdrantClient)).location, target_format="qdrant"
    )
    with copy.opened() as client:
        (name,) = (its.name for its in client.get_collections().collections)
        assert client.get_collection(name).config.params.vectors.distance == "Manhattan"
    place = copy.folder / "chroma"
    assert "cannot search by l1" in refusal(
        vecconv.convert, either.location, place, target_format="chroma"
    )


def test_the_catalog_has_only_what_old_clients_take(qdrant):
    with remarks("no type for the columns 'n'"):
        save(qdrant, columns={"n": pa.array([1, 2, 3], "i1")}, meta={"model": "m"})
    catalog = json.loads((qdrant.location / "meta.json").read_text())
    assert catalog["collections"] == {"embeddings": {"vectors": {"size": 3, "distance": "Euclid"}}}
    with qdrant.opened() as client:
        client.create_collection("other", DENSE)  # which writes meta.json anew
    table = vecconv.load(qdrant.location, collection="embeddings")
    assert (table.metadata["model"], table.to_arrow()["n"].type) == ("m", pa.int8())


@pytest.mark.parametrize("change", ["append", "refill", "replace"])
def test_a_collection_as_the_first_release_left_it(either, change):
    """Its description is in its metadata, and on a server its name is an alias."""
    described = {"key": "word", "vector": "embedding", "metric": "dot", "metadata": {"a": "b"}}
    text = json.dumps({"vecconv": {**described, "encoded": {}, "renamed": {}}})
    facts = {"vecconv_description": text, "vecconv_integer_keys": True, "vecconv_dim": 3}
    with either.opened() as client:
        client.create_collection(stored := "vecconv-0123456789ab", DENSE, metadata=facts)
        client.upsert(stored, models.Batch(ids=[1], vectors=[[1, 2, 3]], payloads=[{}]))
    add_aliases(either, stored, "embeddings")
    assert vecconv.load(either.location).metadata == {"a": "b"}
    vectors, mode = VALUES[:1, : 2 if change == "replace" else 3], "overwrite"
    save(either, vectors, [2], metric="dot", **{"append" if change == "append" else mode: True})
    table = vecconv.load(either.location)
    assert list(table.keys) == ["1"] * (change == "append") + ["2"]
    assert table.metadata == ({} if change == "replace" else {"a": "b"})
    assert either.collections() == ["embeddings"]
    if type(either) is QdrantClient:
        assert "vecconv_" not in (either.location / "meta.json").read_text()
    elif change == "replace":
        assert names_in(either) == (["embeddings"], {})


@pytest.mark.parametrize(("call", "is_written"), [(1, False), (2, True), (3, True), (4, True)])
def test_ctrl_c_around_the_catalog_says_what_is_there(qdrant, monkeypatch, call, is_written):
    save(qdrant)
    replace, moments = os.replace, iter(range(1, 99))

    def interrupted(*paths):
        for step in (lambda: None, lambda: replace(*paths)):
            step()
            if next(moments) == call:
                raise KeyboardInterrupt

    monkeypatch.setattr(os, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt) as caught:
        save(qdrant, -VALUES, overwrite=True)
    assert ("rows were written" if is_written else "nothing was") in caught.value.__notes__[0]
    assert_holds(qdrant, "embeddings", KEYS, -VALUES if is_written else VALUES)


@pytest.mark.parametrize("mode", ["append", "overwrite"])
def test_bad_input_leaves_their_rows_in_a_folder(qdrant, mode):
    qdrant.create("embeddings", KEYS, VALUES, TEXTS)
    keys = ["a", str(uuid.uuid5(uuid.NAMESPACE_URL, "a")), "b"]
    assert "with the id" in refusal(save, qdrant, keys=keys, metric=None, **{mode: True})
    assert_holds(qdrant, "embeddings")
