"""`open` and `get` ask a store for their keys, and answer as they would from the whole table."""

import json
import pickle
import uuid

import numpy as np
import pytest

import vecconv
from tests.stores.clients import PostgresClient
from tests.stores.support import save
from tests.stores.test_sqlite import plain
from tests.support import any_warnings, refusal
from vecconv.api import database_table
from vecconv.core.wording import speaking_flags

VALUES = np.arange(1, 13, dtype=np.float32).reshape(4, 3)
KEYS = {
    "text": ["", "it's \"100%\" ') OR ('1'='1", "é", "back\\'slash"],
    "integer": [7, -3, 2**40, 2**63 - 1],
    "uuid": [str(uuid.UUID(int=number)) for number in range(1, 5)],
}


@pytest.fixture
def never_loads(monkeypatch):
    monkeypatch.setattr(database_table, "run_load", None)


def saved(db, keys):
    with any_warnings():
        save(db, VALUES, keys, columns={"n": [0, 1, 2, 3]}, metric="l2")
    return list(map(str, keys))


@pytest.mark.parametrize("kind", KEYS)
def test_only_the_asked_rows_are_read(db, cli, kind, monkeypatch):
    keys = saved(db, KEYS[kind])
    (found,) = json.loads(cli("get", "--json", "--show", "n", db.location, "--", keys[3])[1])
    assert found == {"key": keys[3], "vector": VALUES[3].tolist(), "columns": {"n": 3}}
    monkeypatch.setattr(database_table, "run_load", None)
    table = vecconv.open(db.location)
    assert sorted(table._having(keys[1:3])) == sorted(keys[1:3])
    assert table[keys[2::-1]].tolist() == VALUES[2::-1].tolist()
    assert table.get("nothing") is None
    assert (len(table), table.metric) == (4, "l2")
    status, _, said = cli("get", db.location, keys[1].lstrip("-"), "007")
    assert status
    assert "has no key" in said


def test_the_rest_loads_once_and_nothing_is_held(db):
    keys = saved(db, KEYS["uuid"])
    table = vecconv.open(db.location)
    assert keys[0] in table
    table[keys[0]][:] = 0
    assert table[keys[0]].tolist() == VALUES[0].tolist()
    assert repr(table).endswith(": 4 x 3 float32, keys; columns 'n'>")
    save(db, VALUES[:1], [added := str(uuid.UUID(int=9))], append=True, metric="l2")
    assert added in table
    assert table.similar(keys[1], 1)[0][0] in table.keys
    assert vars(vecconv.load(db.location)).keys() == {"_name", *database_table._LOADED}
    save(db, overwrite=True, metric="l2")
    copy = pickle.loads(pickle.dumps(table))
    assert len(table) == len(copy) == 5
    assert copy[added].tolist() == table[added].tolist() == VALUES[0].tolist()
    assert b"Location" not in pickle.dumps(table)


def test_many_look_ups_load_a_small_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    vecconv.save("a.sqlite", VALUES, list("abcd"), metric="l2")
    table = vecconv.open("a.sqlite")
    monkeypatch.chdir(tmp_path.parent)
    assert [key for key in "azbycxdwvu" if key in table] == list("abcd")
    (tmp_path / "a.sqlite").unlink()
    assert table["b"].tolist() == VALUES[1].tolist()


def test_a_key_is_found_whatever_sqlite_stored_it_as(tmp_path, never_loads):
    rows = zip(["a", 7, b"b", 8.0], map(bytes, VALUES), strict=True)
    table = vecconv.open(plain(tmp_path / "a.db", "CREATE TABLE t (id, embedding BLOB)", rows))
    assert [table[key].tolist() for key in "a7b8"] == VALUES.tolist()
    assert "07" not in table


def test_a_langchain_collection_has_no_keys_of_another(db, never_loads):
    if db.name != "postgres":
        pytest.skip("its collections share no table")
    for name in "ab":
        given = {"columns": {"text": [name]}, "framework": "langchain", "metric": "l2"}
        save(db, VALUES[:1], [name], collection_name=name, **given)
    table = vecconv.open(db.location, collection="a")
    assert ("a" in table, "b" in table) == (True, False)


def test_an_error_comes_with_the_first_use(tmp_path):
    for name in "ab":
        vecconv.save(tmp_path / "a.sqlite", VALUES, list("abcd"), metric="l2", collection_name=name)
    table = vecconv.open(tmp_path / "a.sqlite")
    for use in (len, list, lambda its: its["a"]):
        with speaking_flags(False):
            assert "choose with collection='NAME'" in refusal(use, table)


def test_a_repeated_key_gives_its_first_row_despite_an_index_in_sqlite(tmp_path, never_loads):
    table = "CREATE TABLE t (id TEXT, n INT, embedding BLOB); CREATE INDEX i ON t (id, n DESC)"
    path = plain(tmp_path / "a.db", table, zip("abab", range(4), map(bytes, VALUES), strict=True))
    with any_warnings():
        assert vecconv.open(path)[["a", "b"]].tolist() == VALUES[:2].tolist()


def test_a_repeated_key_gives_its_first_row_in_vec0(tmp_path, never_loads):
    path, columns = tmp_path / "a.sqlite", {"word": list("abab")}
    vecconv.save(path, VALUES, [4, 3, 2, 1], columns=columns, metric="l2")
    with any_warnings():
        assert vecconv.open(path, key="word")[["a", "b"]].tolist() == VALUES[:2].tolist()


def test_a_repeated_key_gives_its_first_row_in_postgres(client_of, never_loads):
    (db := client_of(PostgresClient)).run("""
        CREATE TABLE t AS SELECT 'k' || n % 2000 AS id, n, ARRAY[n]::vector(1) AS embedding
        FROM generate_series(1, 4000) n;
        CREATE INDEX ON t (id, n DESC) INCLUDE (embedding); ANALYZE t""")
    db.run(f"ALTER DATABASE {db.database} SET random_page_cost = 1")
    with any_warnings():
        assert vecconv.open(db.location)["k7"].tolist() == [7]


def test_postgres_is_asked_for_a_key_of_the_type_uuid(client_of, never_loads):
    key = str(uuid.UUID(int=2**127 + 0xABC))
    (db := client_of(PostgresClient)).run(f"""
        CREATE TABLE t (id uuid PRIMARY KEY, embedding vector(1));
        INSERT INTO t VALUES ('{key}', '[7]')""")
    table = vecconv.open(db.location)
    assert table[key].tolist() == [7]
    assert not any(other in table for other in (key.upper(), key.replace("-", ""), "it's"))


def test_a_key_with_replaced_bytes_is_found(tmp_path):
    path = plain(tmp_path / "a.db", "CREATE TABLE t (id, v BLOB)", [(b"a\xff", bytes(VALUES[0]))])
    assert vecconv.open(path, encoding_errors="replace")["a\ufffd"].tolist() == VALUES[0].tolist()


def test_a_missing_file_is_refused_at_once(tmp_path):
    assert "no such file" in refusal(vecconv.open, tmp_path / "a.db", format="sqlite")


def test_a_lazy_table_follows_its_collection(tmp_path):
    vecconv.save(path := tmp_path / "a.sqlite", VALUES, list("abcd"), metric="l2")
    table = vecconv.open(path)
    assert (len(table), table.metric) == (4, "l2")
    path.unlink()
    assert "no such file" in refusal(len, table)
    vecconv.save(path, VALUES[:1], ["z"], metric="cosine")
    assert (len(table), table.metric, "z" in table, "a" in table) == (1, "cosine", True, False)
    assert [len(table) for _ in range(9)] == [1] * 9
    assert not table._is_lazy


@pytest.mark.parametrize("store", ["sqlite", "lance"])
def test_lists_in_text_have_the_type_that_all_rows_need(tmp_path, cli, store, monkeypatch):
    keys, cells = [f"k{n}" for n in range(301)], ["[0.1, 2]"] * 300 + ["[0.123456789012345, 2]"]
    path = tmp_path / f"a.{store}"
    if store == "sqlite":
        plain(path, "CREATE TABLE t (id TEXT, embedding TEXT)", zip(keys, cells, strict=True))
    else:
        rows = pytest.importorskip("pyarrow").table({"id": keys, "embedding": cells})
        pytest.importorskip("lance").write_dataset(rows, path)
    assert vecconv.open(path)["k0"].tolist() == [0.1, 2]
    monkeypatch.setattr(database_table, "run_load", None)
    assert vecconv.open(path, dtype="float64")["k0"].tolist() == [0.1, 2]
    assert cli("get", path, "k0")[1].split() == ["k0", "0.1", "2.0"]
