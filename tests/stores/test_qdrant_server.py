"""A server that limits requests, loses them, or has two writers. Qdrant's engine answers."""

import json
from contextlib import suppress
from itertools import count

import numpy as np
import pytest

import vecconv
from tests.stores.document_clients import QdrantServerClient
from tests.stores.support import TEXTS, assert_holds, by_key, save
from tests.stores.test_qdrant import DENSE, models, names_in
from tests.support import KEYS, VALUES, any_warnings, random_table, refusal, remarks, warns
from vecconv.stores.qdrant.server_writing import ServerWrite
from vecconv.stores.support.documents import lock, server

NEW_KEYS = [KEYS[0], "y", "z"]
WRITES = {
    "create": (-VALUES, NEW_KEYS, {"collection_name": "new"}),
    "append": (-VALUES, ["x", "y", "z"], {"append": True}),
    "refill": (-VALUES, NEW_KEYS, {"overwrite": True}),
    "replace": (VALUES[:, :2], NEW_KEYS, {"overwrite": True}),
}


@pytest.fixture
def db(client_of):
    return client_of(QdrantServerClient)


def before_first(db, is_wanted, action):
    """Run the action ahead of the first request that is wanted. It may make requests itself."""
    done = []

    def answer(method, path, *rest):
        if not done and is_wanted(method, path):
            done.append(True)
            done.append(action())
        return db.mock(method, path, *rest)

    db.answer = answer
    return done


def is_upsert(method, path):
    return method == "PUT" and "/points" in path


def test_doubles_that_the_engine_rounds_come_back(db):
    rng = np.random.default_rng(0)
    floats = (rng.random(300) * 10.0 ** rng.integers(-300, 300, 300)).tolist()
    floats += [1.7976931348623157e308, 5e-324, -0.0, *rng.random(297).tolist()]
    short = [float(f"{x:.14g}") for x in rng.random(600) * 10.0 ** rng.integers(-6, 14, 600)]
    columns = {"x": floats, "nested": [{"a": [x], "b": "t"} for x in floats], "short": short}
    with remarks("may change the last digit"):
        save(db, random_table(600, 2)[1], range(600), columns=columns, verify=True)
    rows = db.rows("embeddings")
    assert [row["x"] for row in rows] != floats
    assert [row["short"] for row in rows] == short
    table = vecconv.load(db.location)
    assert repr({name: list(table.columns[name]) for name in columns}) == repr(columns)


@pytest.mark.parametrize("keeps_metadata", [True, False])
def test_a_new_collection_is_real_and_refused_until_complete(db, monkeypatch, keeps_metadata):
    db.mock.keeps_metadata, send, said = keeps_metadata, ServerWrite.send, []

    def looking(*given):
        send(*given)
        said.append(refusal(vecconv.load, db.location))

    monkeypatch.setattr(ServerWrite, "send", looking)
    with any_warnings():
        save(db, verify=True)
    assert "is incomplete" in said[0]
    assert names_in(db) == (["embeddings"], {})
    assert len(vecconv.load(db.location)) == 3


@pytest.mark.parametrize("write", ["create", "refill"])
def test_what_a_dead_connection_leaves_is_marked_and_the_advice_works(db, write):
    save(db)
    (vectors, keys, options), lost = WRITES[write], []

    def answer(method, path, *rest):
        reply = None if lost else db.mock(method, path, *rest)
        lost.extend([path] * is_upsert(method, path))
        return None if lost else reply

    db.answer = answer
    with warns("may be left"):
        message = refusal(save, db, vectors, keys, **options)
    assert ("it is unknown whether" in message) == (write == "refill")
    db.answer, name = db.mock, options.get("collection_name", "embeddings")
    assert "again with --force" in refusal(vecconv.load, db.location, collection=name)
    assert "incomplete" in refusal(save, db, keys=[7, 8, 9], collection_name=name, append=True)
    assert {*keys} <= {*vecconv.load(db.location, collection=name, ignore_count=True).keys}
    save(db, vectors, keys, **options | {"overwrite": True})
    assert sorted(vecconv.load(db.location, collection=name).keys) == sorted(keys)
    assert names_in(db) == (sorted({"embeddings", name}), {})


@pytest.mark.parametrize("arrives", [True, False], ids=["reply lost", "request lost"])
@pytest.mark.parametrize("write", WRITES)
def test_whichever_change_is_lost_the_run_tells_the_truth(client_of, write, arrives):
    vectors, keys, options = WRITES[write]
    name = options.get("collection_name", "embeddings")
    for lost in count():
        save(db := client_of(QdrantServerClient), columns={"text": TEXTS})
        before, seen = db.state(), count()

        def answer(method, path, *rest, db=db, lost=lost, seen=seen):
            is_change = method != "GET" and ("/delete" in path or "aliases" in path)
            is_change |= method in ("PUT", "PATCH", "DELETE")
            is_lost = is_change and "vecconv-lock" not in path and next(seen) == lost
            reply = db.mock(method, path, *rest) if arrives or not is_lost else None
            return None if is_lost else reply

        db.answer, report = answer, None
        with any_warnings(), suppress(vecconv.VecconvError):
            report = save(db, vectors, keys, **options)
        if report is None:
            assert db.state() == before
            assert len(vecconv.load(db.location)) == 3
        else:
            old = (KEYS, VALUES) if write == "append" else ([], vectors[:0])
            assert_holds(db, name, old[0] + keys, np.concatenate([old[1], vectors]))
            assert len(vecconv.load(db.location, collection=name)) == report.rows
        if next(seen) <= lost:
            break
    assert report is not None
    assert lost > 0


def test_ctrl_c_late_in_a_refill_brings_back_every_part_of_the_old_rows(db, monkeypatch):
    sparse = models.SparseVector(indices=[1], values=[0.5])
    with db.opened() as client:
        client.create_collection("docs", {"a": DENSE}, {"bm25": models.SparseVectorParams()})
        vector = {"a": [1, 2, 3], "bm25": sparse}
        points = [models.PointStruct(id=n, vector=vector, payload={"n": [n]}) for n in (1, 2)]
        client.upsert("docs", points)
    before = db.state()

    def interrupt(*_):
        assert [row["id"] for row in db.rows("docs")] == [2, 3, 4]
        raise KeyboardInterrupt

    monkeypatch.setattr(ServerWrite, "count", interrupt)
    with pytest.raises(KeyboardInterrupt) as caught:
        save(
            db,
            keys=[2, 3, 4],
            columns={"bm25": [None] * 3},
            collection_name="docs",
            overwrite=True,
            metric=None,
        )
    assert "nothing was written" in caught.value.__notes__[0]
    assert db.state() == before
    assert db.mock.collections["docs"].body["metadata"] is None


def test_a_name_that_another_program_takes_meanwhile_is_left_alone(db):
    create = lambda: db.create("embeddings", KEYS, VALUES, TEXTS)  # noqa: E731
    before_first(db, lambda *request: request == ("PUT", "/collections/embeddings"), create)
    assert "already exists" in refusal(save, db, -VALUES)
    assert_holds(db, "embeddings")


def test_indexes_and_settings_stay_or_are_listed(db):
    with db.opened() as client:
        client.create_collection("embeddings", DENSE, hnsw_config=models.HnswConfigDiff(m=8))
        client.create_payload_index("embeddings", "text", "keyword")
    for _ in range(2):
        save(db, overwrite=True, metric=None)
    message = refusal(save, db, VALUES[:, :2], overwrite=True)
    assert "lose the payload index 'text', the setting 'hnsw_config'. Write" in message
    with db.opened() as client:
        info = client.get_collection("embeddings")
    assert (list(info.payload_schema), info.config.hnsw_config.m) == (["text"], 8)


def test_strict_mode(db):
    limits = {"max_query_limit": 7, "upsert_max_batchsize": 9, "max_timeout": 60}
    strict = models.StrictModeConfig(enabled=True, search_allow_exact=False, **limits)
    with db.opened() as client:
        client.create_collection("embeddings", DENSE, strict_mode_config=strict)
    keys, vectors = random_table(100, 3)
    save(db, vectors[:60], keys[:60], append=True, metric=None, verify=True)
    save(db, vectors[30:], keys[30:], overwrite=True, metric=None, verify=True)
    found = {key: row[0] for key, row in by_key(vecconv.load(db.location)).items()}
    assert found == {key: row.tobytes() for key, row in zip(keys[30:], vectors[30:], strict=True)}


@pytest.mark.parametrize("header", [[("Retry-After", "3")], []])
def test_a_rate_limit_is_waited_out(db, monkeypatch, header):
    monkeypatch.setattr(server, "sleep", (pauses := []).append)
    seen = count()

    def refused(text):
        return json.dumps({"status": {"error": f"Rate limiting exceeded: {text}"}}).encode()

    def answer(method, path, body, headers):
        if is_upsert(method, path) and len(json.loads(body)["batch"]["ids"]) > 1:
            return 429, refused("please try to split your request")
        if next(seen) % 2:
            return 429, refused("later"), *header
        return db.mock(method, path, body, headers)

    db.answer = answer
    save(db, verify=True)
    assert_holds(db, "embeddings")
    assert set(pauses) == {3 if header else 0.25}
    db.answer = lambda *_: (429, refused("later"), *header)
    assert "Rate limiting exceeded" in refusal(vecconv.load, db.location)


def test_of_two_appenders_one_fails(db, monkeypatch):
    save(db)
    commit, said = ServerWrite.commit, []

    def overtaken(self):
        monkeypatch.undo()
        said.append(refusal(save, db, 2 * VALUES, [1, 2, 3], append=True, verify=True))
        save(db, collection_name="other")
        commit(self)

    monkeypatch.setattr(ServerWrite, "commit", overtaken)
    save(db, -VALUES, [1, 2, 3], append=True, verify=True)
    assert "another run is writing to 'embeddings'" in said[0]
    assert_holds(db, "embeddings", [*KEYS, "1", "2", "3"], np.concatenate([VALUES, -VALUES]))
    assert names_in(db) == (["embeddings", "other"], {})


def test_a_lock_from_another_machine_holds_until_it_expires(db, monkeypatch):
    with monkeypatch.context() as elsewhere:
        elsewhere.setattr(lock, "_machine", lambda: "00000000")
        elsewhere.setattr(lock.ServerLock, "release", lambda self: self._released.set())
        save(db)
    assert len(vecconv.load(db.location)) == 3
    message = refusal(save, db, overwrite=True)
    assert names_in(db)[0] == ["embeddings", message.rpartition("delete the collection ")[2]]
    later = lock.time() + 601
    monkeypatch.setattr(lock, "time", lambda: later)
    save(db, overwrite=True)
    assert names_in(db)[0] == ["embeddings"]


def test_a_run_whose_lock_was_taken_commits_nothing(db):
    save(db)
    delete = lambda: db.mock.collections.pop(names_in(db)[0][1])  # noqa: E731
    before_first(db, lambda method, path: "/scroll" in path, delete)
    assert "expired or was deleted" in refusal(save, db, -VALUES, overwrite=True)
    assert_holds(db, "embeddings")


def test_a_login_that_may_not_create_collections_still_appends(db):
    save(db)

    def answer(method, path, *rest):
        is_creation = method == "PUT" and "/points" not in path
        return (403, b"{}") if is_creation else db.mock(method, path, *rest)

    db.answer = answer
    with warns("may not create the collection that serves as a lock"):
        save(db, keys=[1, 2, 3], append=True)
    assert len(db.rows("embeddings")) == 6
