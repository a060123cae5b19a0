import json
import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest

import vecconv
from tests.stores.document_clients import ChromaClient, ChromaServerClient, QdrantClient
from tests.stores.support import TEXTS, assert_holds, by_key, convert, save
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


@pytest.fixture
def chroma(client_of):
    return client_of(ChromaClient)


@pytest.fixture(params=[ChromaClient, ChromaServerClient])
def either(request, client_of):
    return client_of(request.param)


def test_documents_come_from_the_text_column_and_keep_its_name(chroma):
    save(chroma, columns={"title": KEYS, "page_content": [*TEXTS[:2], None]}, verify=True)
    assert [row["text"] for row in chroma.rows("embeddings")] == [*TEXTS[:2], None]
    with chroma.opened() as client:
        found = client.get_collection("embeddings").get(where_document={"$contains": "tree"})
    assert (found["ids"], found["metadatas"]) == (["oak"], [{"title": "oak"}])
    assert list(vecconv.load(chroma.location).columns) == ["title", "page_content"]


def test_floats_keep_their_last_digit_and_stay_numbers(either):
    keys, vectors = random_table(300, 2)
    floats = np.random.default_rng(0).random(300).tolist()
    columns = {"x": floats, "both": [[x, 1e200 * x] for x in floats]}
    with remarks("last digit of floats"):
        save(either, vectors, keys, columns=columns, verify=True)
    with either.opened() as client:
        collection = client.get_collection("embeddings")
        assert len(collection.get(where={"x": {"$gt": 0.5}})["ids"]) == sum(x > 0.5 for x in floats)
        collection.update(keys[:1], metadatas=[{"x": 7.5}])
    assert list(vecconv.load(either.location).columns["x"]) == [7.5, *floats[1:]]


def test_cosine_gives_its_largest_error_and_refuses_what_it_would_lose(chroma):
    keys, vectors = random_table(50, 16)
    with remarks("alters values under cosine .largest error"):
        report = save(chroma, vectors, keys, metric="cosine", verify=True)
    assert report.largest_error == np.abs(vecconv.load(chroma.location).vectors - vectors).max()
    huge = {"vectors": VALUES * np.float32(1e25), "collection_name": "huge"}
    assert "pass --metric l2 or dot" in refusal(save, chroma, metric="cosine", **huge)
    save(chroma, metric="dot", verify=True, **huge)


def test_layouts_of_other_tools(chroma):
    node = {"_node_content": '{"id_": "a"}', "_node_type": "TextNode", "doc_id": "None"}
    with chroma.opened() as client:
        client.create_collection("never_filled")
        langchain = client.create_collection("langchain", metadata={"hnsw:space": "ip", "by": "me"})
        langchain.add(KEYS, VALUES, [{"source": "a.pdf", "page": 1}, None, {"page": 2}], TEXTS)
        client.create_collection("llama").add(["a"], VALUES[:1], [node], TEXTS[:1])
        client.create_collection("clash").add(["a"], VALUES[:1], [{"text": 1}], ["b"], uris=["c"])

    def cells(name):
        return [row for _, row in by_key(vecconv.load(chroma.location, collection=name)).values()]

    assert cells("langchain")[1:] == [
        {"text": TEXTS[1], "page": None, "source": None},
        {"text": TEXTS[2], "page": 2, "source": None},
    ]
    assert cells("llama") == [{"text": TEXTS[0], **node}]
    assert cells("clash") == [{"document": "b", "uri": "c", "text": 1}]
    assert vecconv.inspect(chroma.location, collection="langchain").metadata == {"by": "me"}
    assert "never had a row" in refusal(vecconv.load, chroma.location, collection="never_filled")


def test_no_embedding_function_is_built(either, monkeypatch):
    from chromadb.utils import embedding_functions as functions

    built = []

    class Theirs(functions.DefaultEmbeddingFunction):
        name = staticmethod(lambda: "theirs")
        build_from_config = staticmethod(lambda config: built.append(config) or Theirs())

    monkeypatch.setitem(functions.known_embedding_functions, "theirs", Theirs)
    with either.opened() as client:
        client.create_collection("docs", embedding_function=Theirs()).add(KEYS, VALUES)
    assert built
    built.clear()
    options = {"collection_name": "docs", "verify": True, "columns": {"text": TEXTS}}
    save(either, keys=["x", "y", "z"], append=True, **options)
    assert len(vecconv.load(either.location)) == 6
    save(either, overwrite=True, **options)
    assert not built


class MakesFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_a_saved_index_is_read_and_its_pickle_is_never_run(chroma, tmp_path, monkeypatch):
    keys, vectors = random_table(1200, 4)
    save(chroma, vectors, keys)
    with chroma.opened() as client:  # these stay in its log, outside the saved index
        client.get_collection("embeddings").delete(keys[:1])
        client.get_collection("embeddings").update(keys[1:2], vectors[:1])
    before, vectors[1] = chroma.state(), vectors[0]
    table = vecconv.load(chroma.location / "chroma.sqlite3")
    assert (list(table.keys), table.vectors.tobytes()) == (keys[1:], vectors[1:].tobytes())
    assert chroma.state() == before
    (index,) = chroma.location.glob("*/index_metadata.pickle")
    index.write_bytes(pickle.dumps(MakesFolder(tmp_path / "ran")))
    monkeypatch.setenv("CHROMA_API_IMPL", "chromadb.api.segment.SegmentAPI")
    assert "cannot read" in refusal(vecconv.load, chroma.location)
    assert "cannot read" in refusal(save, chroma, vectors[:1], ["new"], append=True)
    assert not (tmp_path / "ran").exists()


def test_an_index_that_is_cut_short_or_missing_is_refused(chroma):
    with any_warnings():
        save(chroma, *random_table(1100, 2)[::-1], metric="cosine")
    (lengths,) = chroma.location.glob("*/length.bin")
    lengths.write_bytes(lengths.read_bytes()[:100])
    assert "length.bin is missing or cut short" in refusal(vecconv.load, chroma.location)
    shutil.rmtree(lengths.parent)
    assert "copy the whole database again" in refusal(vecconv.load, chroma.location)


def test_a_replaced_collection_leaves_no_index_behind(chroma):
    save(chroma)
    save(chroma, -VALUES, overwrite=True)
    save(chroma, VALUES[:, :2], overwrite=True)
    assert sum(path.is_dir() for path in chroma.location.iterdir()) == 1


KILLED = """
import os, signal, sys, numpy, vecconv
from vecconv.stores.chroma.writing import ChromaWrite
rename = ChromaWrite._rename
ChromaWrite._rename = lambda *given: (rename(*given), os.kill(os.getpid(), signal.SIGKILL))
vecconv.save(sys.argv[1], numpy.ones((1, 2), "f4"), ["new"], overwrite=True)
"""


@posix_only
def test_a_kill_between_the_renames_leaves_both_collections(client_of):
    save(chroma := client_of(ChromaServerClient))
    subprocess.run([sys.executable, "-c", KILLED, chroma.location], capture_output=True)
    new, old = sorted(name for name in chroma.collections() if "-lock-" not in name)
    assert old == f"{new}-old"
    assert_holds(chroma, old)
    with warns("has the temporary collections"):
        assert list(vecconv.load(chroma.location, collection=new).keys) == ["new"]


def test_the_tenant_and_the_database_may_come_from_variables(client_of, monkeypatch):
    save(db := client_of(ChromaServerClient))
    server = f"chroma://127.0.0.1:{db.port}"
    assert len(vecconv.load(f"{server}/default_tenant/{db.database}")) == 3
    assert "other" in refusal(vecconv.load, f"{server}/other")
    monkeypatch.setenv("CHROMA_DATABASE", db.database)
    assert len(vecconv.load(server)) == 3


def test_to_another_store(chroma, client_of, file):
    cells = [{"text": "a", "meta": {"at": [1, None]}}, {"text": None, "meta": []}]
    lines = [{"id": str(n), "embedding": [n, 0.5], **row} for n, row in enumerate(cells)]
    with any_warnings():
        convert(file("\n".join(map(json.dumps, lines))), chroma)
    convert(chroma.location, qdrant := client_of(QdrantClient), metric=None, verify=True)
    assert [row for _, row in by_key(vecconv.load(qdrant.location)).values()] == cells


@pytest.fixture
def theirs(either, monkeypatch):
    """With an application's settings, and cells that the new rows lack."""
    from chromadb.utils import embedding_functions as functions

    class Theirs(functions.DefaultEmbeddingFunction):
        name = staticmethod(lambda: "theirs")
        build_from_config = staticmethod(lambda config: Theirs())

    monkeypatch.setitem(functions.known_embedding_functions, "theirs", Theirs)
    settings = {"hnsw": {"space": "ip", "ef_search": 77}, "embedding_function": Theirs()}
    with either.opened() as client:
        docs = client.create_collection("embeddings", None, settings, {"owner": "me"})
        docs.add(KEYS, VALUES, [{"old": 1}, {"n": [1]}, {"n": 1}], TEXTS, uris=KEYS)
    return either


def settings_of(db):
    with db.opened() as client:
        docs = client.get_collection("embeddings")
        own = {name: cell for name, cell in docs.metadata.items() if "vecconv" not in name}
        return docs.id, docs.configuration_json, own


def test_force_changes_the_rows_and_nothing_else(theirs):
    before, keys = settings_of(theirs), [*KEYS[:2], "new"]
    options = {"columns": {"n": [5, 6, 7]}, "meta": {"by": "us"}, "verify": True}
    report = save(theirs, -VALUES, keys, overwrite=True, metric=None, **options)
    assert not any("temporary" in warning for warning in report.warnings)
    assert settings_of(theirs) == before
    assert_holds(theirs, "embeddings", keys, -VALUES)
    with theirs.opened() as client:
        found = client.get_collection("embeddings").get(include=["metadatas", "documents", "uris"])
    assert sorted(found["metadatas"], key=str) == [{"n": 5}, {"n": 6}, {"n": 7}]
    assert found["documents"] == found["uris"] == [None] * 3
    assert vecconv.load(theirs.location).metadata == {"by": "us", "owner": "me"}
    assert theirs.nearest("embeddings", -VALUES[2]) == keys[(VALUES @ VALUES[2]).argmax()]


def test_force_with_rows_that_do_not_fit_lists_what_would_go(theirs):
    message = refusal(save, theirs, VALUES[:, :2], overwrite=True)
    lost = "the metadata 'owner', the embedding function 'theirs', the setting ef_search=77. "
    assert lost in message
    assert message.endswith("client.delete_collection('embeddings')")
    assert_holds(theirs, "embeddings")


def test_force_keeps_the_indexes_that_a_schema_turns_off(chroma):
    from chromadb import Schema, StringInvertedIndexConfig

    with chroma.opened() as client:
        schema = Schema().delete_index(StringInvertedIndexConfig(), "note")
        client.create_collection("embeddings", schema).add(KEYS, VALUES)
    save(chroma, -VALUES, overwrite=True)
    message = refusal(save, chroma, VALUES[:, :2], overwrite=True)
    assert "would lose the setting string_inverted_index=off for 'note'. " in message


def test_force_replaces_a_collection_with_nothing_to_lose(either):
    either.create("embeddings", KEYS, VALUES, TEXTS)
    save(either, VALUES[:, :2], overwrite=True)
    assert_holds(either, "embeddings", KEYS, VALUES[:, :2])


@pytest.mark.parametrize("mode", ["append", "overwrite"])
def test_a_collection_that_never_had_a_row_is_filled(either, mode):
    with either.opened() as client:
        client.create_collection("embeddings", metadata={"owner": "me"})
    before = settings_of(either)
    save(either, verify=True, **{mode: True})
    assert settings_of(either) == before
    assert_holds(either, "embeddings")


@pytest.mark.parametrize("width", [2, 3], ids=["replace", "refill"])
def test_the_lists_of_dropped_rows_do_not_turn_up_in_others(either, width):
    save(either, columns={"tags": [["secret"]] * 3})
    save(either, VALUES[:, :width], columns={"tags": [["b"]] * 3}, overwrite=True, verify=True)
    save(either, VALUES[:, :1], overwrite=True)
    either.create("later", list("abcdefghi"), np.ones((9, 2), "f4"), list("abcdefghi"))
    assert not any("tags" in row for row in either.rows("embeddings") + either.rows("later"))


def test_uris_are_kept(chroma, client_of):
    with chroma.opened() as client:
        client.create_collection("docs").add(KEYS, VALUES, uris=["a.png", "b.png", "c.png"])
    convert(chroma.location, copy := client_of(ChromaServerClient), verify=True)
    with copy.opened() as client:
        found = client.get_collection("docs").get(where={"uri": "b.png"}, include=["uris"])
    assert (found["ids"], found["uris"]) == (KEYS[1:2], ["b.png"])
    assert list(vecconv.load(copy.location).columns) == ["uri"]


def test_only_a_move_to_another_store_points_to_a_framework(chroma, tmp_path):
    vecconv.save(
        chroma.location, VALUES, KEYS, columns={"text": TEXTS}, format="chroma", metric="l2"
    )
    for name, is_hinted in {"vecl": False, "chroma": False, "qdrant": True}.items():
        report = vecconv.convert(chroma.location, tmp_path / f"as-{name}", target_format=name)
        assert any("--framework langchain" in said for said in report.remarks) == is_hinted
