"""What Chroma and Qdrant share: cells that need encoding, and servers that fail."""

import base64
import datetime as dt
import json
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest

import vecconv
from tests.stores.document_clients import (
    DOCUMENT_CLIENTS,
    ChromaClient,
    ChromaServerClient,
    QdrantClient,
    QdrantServerClient,
)
from tests.stores.qdrant_mock import Loopback, bound_socket
from tests.stores.support import TEXTS, assert_holds, by_key, convert, save
from tests.support import KEYS, VALUES, any_warnings, random_table, refusal, remarks
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.stores.chroma.writing import ChromaWrite
from vecconv.stores.qdrant.server_writing import ServerWrite
from vecconv.stores.support.documents import lock
from vecconv.stores.support.documents.server import Address

SECRET = "s3cr3t-K3y"
FOLDERS = pytest.mark.parametrize("kind", [ChromaClient, QdrantClient])
SERVERS = pytest.mark.parametrize("kind", [ChromaServerClient, QdrantServerClient])
ODD_CELLS = [
    *(None, [], {}, [None], [1, 2.5], ["a", "b"], [[1]], {"a": {"b": None}}, "[1]", "", 1, 1.0),
    *(True, -0.0, 2**63, -(2**70), float("inf"), {"a": float("nan")}, 5e-324, 0.1 + 0.2),
]


@pytest.mark.parametrize("kind", DOCUMENT_CLIENTS)
def test_any_cell_comes_back_and_the_run_says_how(client_of, kind):
    keys, vectors = random_table(len(ODD_CELLS), 2)
    with any_warnings():
        columns = {"cell": ODD_CELLS, "text": ODD_CELLS}
        report = save(db := client_of(kind), vectors, keys, columns=columns, verify=True)
    assert any("'cell' has values" in said and "restores" in said for said in report.remarks)
    found = by_key(vecconv.load(db.location))
    for name in columns:
        assert repr([found[key][1][name] for key in keys]) == repr(ODD_CELLS)
    assert {row["id"]: row.get("cell") for row in db.rows("embeddings")}[keys[5]] == ["a", "b"]


@FOLDERS
def test_a_column_that_turns_up_late_is_read(client_of, kind, file, tmp_path):
    lines = [{"id": f"k{row}", "embedding": [row, 1]} for row in range(200)]
    lines[-1]["late"] = 5
    convert(file("\n".join(map(json.dumps, lines))), db := client_of(kind))
    vecconv.convert(db.location, tmp_path / "out.parquet", verify=True)
    assert list(vecconv.load(tmp_path / "out.parquet").columns["late"]) == [None] * 199 + [5]
    assert vecconv.load(db.location, keep="late").columns["late"][-1] == 5
    assert "no column 'never' to keep" in refusal(vecconv.load, db.location, keep="never")


@FOLDERS
def test_keys_from_a_column_and_a_column_named_id(client_of, kind):
    db = client_of(kind)
    assert "--key-name" in refusal(save, db, columns={"id": TEXTS})
    save(db, columns={"id": TEXTS}, key_name="key", verify=True)
    table = vecconv.load(db.location, key="id")
    assert (list(table.keys), list(table.columns["key"])) == (TEXTS, KEYS)
    assert "no field 'other'" in refusal(vecconv.load, db.location, key="other")


@FOLDERS
def test_a_type_is_not_forced_on_what_others_added(client_of, kind):
    with remarks("no type for the columns 'n'"):
        save(db := client_of(kind), keys=[1, 2, 3], columns={"n": pa.array([1, 2, 3], "i1")})
    with db.opened() as client:
        if kind is ChromaClient:
            client.get_collection("embeddings").update(["2"], metadatas=[{"n": 1.5}])
        else:
            client.set_payload("embeddings", {"n": 1.5}, [2])
    assert "'n' was written as int8" in refusal(vecconv.load, db.location)
    assert len(vecconv.load(db.location, keep="")) == 3


@FOLDERS
def test_appended_times_become_text(client_of, kind):
    (db := client_of(kind)).create("docs", KEYS, VALUES, TEXTS)
    days = {"day": pa.array([dt.date(2024, 2, 29)])}
    given = {"columns": days, "collection_name": "docs", "append": True, "metric": None}
    assert "'day' has values that JSON has only" in refusal(save, db, VALUES[:1], ["x"], **given)
    save(db, VALUES[:1], ["x"], allow_loss=True, **given)
    assert by_key(vecconv.load(db.location))["x"][1]["day"] == "2024-02-29"


@FOLDERS
def test_a_folder_of_other_things_is_not_written_into(client_of, kind):
    (db := client_of(kind)).location.mkdir()
    (mine := db.location / "meta.json").write_text('{"collections": {}, "title": "mine"}')
    assert "write to a new or empty folder" in refusal(save, db, overwrite=True)
    mine.unlink()
    save(db)
    assert_holds(db, "embeddings")


@SERVERS
def test_an_append_that_fails_is_taken_back(client_of, kind, monkeypatch):
    save(db := client_of(kind))
    writer = ChromaWrite if kind is ChromaServerClient else ServerWrite
    send, sent = writer.send, []

    def failing(*given):
        sent.append(send(*given))
        if len(sent) == 2:
            raise OSError("the disk is full")

    monkeypatch.setattr(writer, "send", failing)
    monkeypatch.setattr(writer, "request_rows", lambda *_: 1)
    with remarks("cannot append at once: a kill in the last step"):
        assert "the disk is full" in refusal(save, db, keys=["x", "y", "z"], append=True)
    assert_holds(db, "embeddings")


@SERVERS
def test_a_server_that_is_down(kind):
    kind.skip_if_missing()
    with bound_socket() as held:
        place = f"127.0.0.1:{held.getsockname()[1]}"
        message = refusal(vecconv.load, f"{kind.name}://{SECRET}@{place}")
    assert message.startswith(f"{kind.name}://{place}: cannot connect: no server answers there")


@SERVERS
@pytest.mark.parametrize("given", ["{}@", "me:{}@", "?api_key={}", "variable"])
@pytest.mark.parametrize("status", [401, 500, None])
def test_a_refusal_or_a_hang_up_quotes_no_key(kind, given, status, monkeypatch):
    kind.skip_if_missing()
    seen = []

    def answer(method, path, body, headers):
        seen.append(headers.get("api-key") or headers["Authorization"].split()[1])
        return status and (status, f"{'x' * 185} {seen[0]} is wrong".encode())

    server = Loopback(answer)
    login, query = (given.format(SECRET) * (mark in given) for mark in "@?")
    if given == "variable":
        monkeypatch.setenv(f"{kind.name.upper()}_API_KEY", SECRET)
    with pytest.raises(vecconv.VecconvError) as caught:
        vecconv.save(f"{kind.name}://{login}127.0.0.1:{server.port}{query}", VALUES, KEYS)
    server.close()
    assert seen[0] in (SECRET, base64.b64encode(f"me:{SECRET}".encode()).decode())
    wanted = {401: "refused the login", 500: "... is wrong", None: "dropped the connection"}
    assert wanted[status] in str(caught.value)
    assert seen[0][:6] not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    ("url", "wanted"),
    [
        ("qdrant://db.invalid", "http://db.invalid:1"),
        ("qdrant://key@db.invalid:7", "https://db.invalid:7"),
        ("qdrant+http://key@db.invalid", "http://db.invalid:1"),
        ("qdrant+https://[::1]:7/", "https://[::1]:7"),
        ("qdrant://key@localhost", "http://localhost:1"),
    ],
)
def test_a_key_crosses_a_network_under_tls(url, wanted):
    assert Address.parse(Location.input(url), "VECCONV_NO_SUCH_VARIABLE").url(1) == wanted


def test_the_float_that_a_double_would_round_twice(client_of):
    vectors = np.array([[0x15AE43FD, 0x95AE43FD, 0x15AE43FE]], "u4").view("f4")
    for kind in (ChromaClient, ChromaServerClient):
        save(db := client_of(kind), vectors, ["a"])
        assert vecconv.load(db.location).vectors.tobytes() == vectors.tobytes()


def lock_among(names, create=None):
    return lock.ServerLock(lambda: list(names), create or names.add, names.discard, Notes("db"))


def test_of_two_writers_that_come_at_once_one_gets_the_lock():
    names, both, held = set(), threading.Barrier(2), []

    def create(name):
        both.wait()
        names.add(name)
        both.wait()

    def run():
        try:
            (mine := lock_among(names, create)).acquire("docs")
            held.append(mine)
        except vecconv.VecconvError:
            mine.release()

    with ThreadPoolExecutor(2) as pool:
        for future in [pool.submit(run) for _ in range(2)]:
            future.result()
    (winner,) = held
    assert names == {winner.marker}
    winner.release()
    assert not names


def test_a_lock_is_renewed(monkeypatch):
    names, renewed = set(), threading.Event()
    monkeypatch.setattr(lock, "_RENEWAL_SECONDS", 0.01)
    mine = lock_among(names, lambda name: (names and renewed.set(), names.add(name)))
    mine.acquire("docs")
    later = lock.time() + 500
    monkeypatch.setattr(lock, "time", lambda: later)
    renewed.wait()
    mine.check()
    later += 500
    assert "another run" in refusal(lock_among(names).acquire, "docs")
    mine.release()
    assert not names
