"""A real Chroma server, behind a proxy that adds other clients, quotas and lost answers."""

import json
from functools import partial

import numpy as np
import pytest

import vecconv
from tests.stores.document_clients import ChromaServerClient
from tests.stores.qdrant_mock import Loopback
from tests.stores.support import TEXTS, assert_holds, save
from tests.support import KEYS, VALUES, random_table, refusal
from vecconv.stores.chroma.writing import ChromaWrite


@pytest.fixture
def server(client_of):
    return client_of(ChromaServerClient)


@pytest.fixture
def proxy(server):
    """`answer(method, path, request, forward)` then stands between vecconv and the server."""
    started = []

    def start(answer):
        def handle(method, path, body, headers):
            forward = partial(server.forward, method, path, body, headers)
            return answer(method, path, json.loads(body or "{}"), forward)

        started.append(Loopback(handle))
        server.location = f"chroma://127.0.0.1:{started[-1].port}/{server.database}"

    yield start
    for loopback in started:
        loopback.close()


def test_rows_that_others_delete_and_add_hide_none(server, proxy):
    keys, vectors = random_table(300, 2)
    save(server, vectors, keys)

    def churn(method, path, request, forward):
        if request.get("offset") and keys[0] in {row["id"] for row in server.rows("embeddings")}:
            with server.opened() as client:
                client.get_collection("embeddings").delete(keys[:50])
                client.get_collection("embeddings").add(list(map(str, range(50))), vectors[:50])
        return forward()

    proxy(churn)
    assert "rows were deleted from it while" in refusal(vecconv.load, server.location)
    assert set(keys[50:]) < set(vecconv.load(server.location).keys)


def with_quotas(method, path, request, forward):
    metadata = request.get("metadata") or request.get("new_metadata") or {}
    sizes = [(len(str(value).encode()), 256) for value in metadata.values()]
    sizes += [(len(request.get("ids") or ()), 300), (request.get("limit") or 0, 300)]
    for size, most in sizes:
        if size > most:
            said = f"Quota exceeded: exceeded quota limit: usage of {size} exceeds limit of {most}"
            return 422, json.dumps({"error": "ChromaError", "message": said}).encode()
    return forward()


def test_the_quotas_of_the_cloud(server, proxy):
    proxy(with_quotas)
    keys, vectors = random_table(1500, 2)
    options = {"meta": {"about": "山" * 100}, "verify": True}
    save(server, vectors[:700], keys[:700], **options)
    save(server, vectors[700:], keys[700:], append=True, **options)
    assert_holds(server, "embeddings", keys, vectors)
    assert vecconv.load(server.location).metadata == options["meta"]
    save(server, -vectors[:400], keys[:400], overwrite=True, meta={"about": "less"})
    assert_holds(server, "embeddings", keys[:400], -vectors[:400])
    assert vecconv.load(server.location).metadata == {"about": "less"}


def test_a_rate_limit_is_waited_out(server, proxy):
    refusals = [(429, b"slow down")]
    proxy(lambda _, path, __, go: refusals.pop() if refusals and path.endswith("/add") else go())
    save(server)
    assert not refusals
    assert_holds(server, "embeddings")


@pytest.mark.parametrize(("version", "api"), [("0.4.24", "v1"), ("0.6.3", "v2")])
def test_an_old_server_is_named(server, proxy, version, api):
    known = {f"/api/{api}/version": (200, json.dumps(version).encode())}
    proxy(lambda _, path, *__: known.get(path, (404, b'{"detail":"Not Found"}')))
    assert f"Chroma {version}, which is too old to write to" in refusal(save, server)
    assert (version in refusal(vecconv.load, server.location)) == (api == "v1")


@pytest.mark.parametrize("takes_effect", [False, True])
@pytest.mark.parametrize(("name", "renames"), [("new", 1), ("embeddings", 1), ("embeddings", 2)])
def test_a_rename_whose_answer_is_lost(server, proxy, name, renames, takes_effect):
    save(server)
    seen = []

    def lossy(method, path, request, forward):
        if request.get("new_name"):
            seen.append(request)
            if len(seen) == renames:
                return takes_effect and forward() and None
        return forward()

    proxy(lossy)
    options = {"vectors": VALUES[:, :2], "collection_name": name, "overwrite": True}
    if takes_effect and (name == "new" or renames == 2):
        save(server, **options)
        assert_holds(server, name, KEYS, VALUES[:, :2])
        assert set(server.collections()) == {name, "embeddings"}
    else:
        assert "nothing was written" in refusal(save, server, **options)
        assert_holds(server, "embeddings")
        assert server.collections() == ["embeddings"]


@pytest.mark.parametrize("metadata", [None, {"owner": "me"}])
def test_a_refill_that_fails_is_taken_back(server, proxy, metadata):
    with server.opened() as client:
        cells = [{"a": [1]}, None, {"b": 1}]
        client.create_collection("docs", metadata=metadata).add(
            KEYS, VALUES, cells, TEXTS, uris=KEYS
        )
    before, lost = server.state(), [None]
    proxy(lambda _, path, __, go: go() and lost.pop() if path.endswith("/upsert") else go())
    new = {"keys": ["new", *KEYS[:2]], "collection_name": "docs", "overwrite": True}
    assert "nothing was written" in refusal(save, server, **new)
    assert server.state() == before
    assert vecconv.load(server.location).metadata == (metadata or {})
    with server.opened() as client:
        found = client.get_collection("docs").get(include=["uris"])
    assert found["uris"] == found["ids"]


def test_one_of_two_appenders_fails(server, monkeypatch):
    save(server)
    commit, said, new = ChromaWrite.commit, [], {"keys": ["x", "y", "z"], "append": True}

    def overtaken(write):
        said.append(refusal(save, server, 2 * VALUES, **new))
        commit(write)

    monkeypatch.setattr(ChromaWrite, "commit", overtaken)
    save(server, -VALUES, **new)
    assert "another run is writing" in said[0]
    assert_holds(server, "embeddings", KEYS + new["keys"], np.concatenate([VALUES, -VALUES]))
