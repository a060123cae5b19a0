"""A Chroma folder's files, read directly, give what its client gives."""

import json
import shutil
import sqlite3
import sys
from contextlib import closing

import numpy as np
import pytest

import vecconv
from tests.stores.chroma_folders.history import NAMES, write_history
from tests.stores.test_chroma_folder import VERSIONS, thaw
from tests.support import refusal
from vecconv.stores.chroma import folder_reading

chromadb = pytest.importorskip("chromadb")


def client_at(folder):
    return closing(chromadb.PersistentClient(folder, chromadb.Settings(anonymized_telemetry=False)))


def change(folder, script):
    with closing(sqlite3.connect(folder / "chroma.sqlite3")) as catalog:
        catalog.executescript(script)


def files_in(folder):
    return {file: file.is_file() and file.read_bytes() for file in folder.rglob("*")}


def contents(folder, with_vectors):
    found = [refusal(vecconv.load, folder)]  # which lists the collections
    for space in NAMES:
        table = vecconv.load(folder, collection=f"by_{space}")
        assert table.metric == {"ip": "dot"}.get(space, space)
        # `repr` tells 1 from 1.0 and True.
        found += [list(table.keys), repr([(n, list(c)) for n, c in table.columns.items()])]
        out = folder.with_name("out.vecl")  # which has the whole description
        if with_vectors or space != "cosine":
            vecconv.convert(folder, out, collection=f"by_{space}", overwrite=True)
            found.append(out.read_bytes())
    return found


def assert_as_by_client(folder, monkeypatch, with_vectors=True):
    before = files_in(folder)
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "chromadb.config", None)
        direct = contents(folder, with_vectors)
    with monkeypatch.context() as patch:
        patch.setitem(folder_reading._NEWEST, "sysdb", 0)
        assert direct == contents(folder, with_vectors)
    assert files_in(folder) == before


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    with client_at(folder := tmp_path_factory.mktemp("history")) as client:
        write_history(client, seed=2)
    return folder


@pytest.fixture
def folder(history, tmp_path):
    return shutil.copytree(history, tmp_path / "db")


def test_a_history_of_changes(folder, monkeypatch):
    assert len(list(folder.glob("*/index_metadata.pickle"))) == 2
    assert_as_by_client(folder, monkeypatch)


@VERSIONS
def test_a_history_of_an_old_client(version, tmp_path, monkeypatch):
    thaw(f"history-{version}", folder := tmp_path / "db")
    for space, vectors in json.loads((folder / "vectors.json").read_text()).items():
        table = vecconv.load(folder, collection=f"by_{space}")
        assert sorted(table.keys) == sorted(vectors)
        expected = np.array([vectors[key] for key in table.keys], "f4")
        np.testing.assert_allclose(table.vectors, expected, rtol=3e-7 * (space == "cosine"))
    # Today's client gives a row of the oldest the vector of an update that came before the row.
    assert_as_by_client(folder, monkeypatch, with_vectors=version != "0.4.24")


def test_changes_that_only_the_log_has(folder, tmp_path, monkeypatch):
    """As a client leaves them that is killed once it has logged them."""
    with client_at(later := shutil.copytree(folder, tmp_path / "later")) as client:
        for space in NAMES:
            rows = client.get_collection(f"by_{space}")
            first, second, third, *_ = rows.get()["ids"]
            change(later, KEEP_LOG)
            rows.delete([first, second, "absent"])
            rows.add([first, third, "new", "brief"], [[n] * 19 for n in (1.0, 2.0, 3.0, 4.0)])
            rows.update([third, second], metadatas=[{"a": None, "b": 7}] * 2)
            rows.upsert(["new", "newer"], [[5.0] * 19] * 2, [{"z": [1]}, {"a": 0.5}], ["x", "y"])
            rows.delete(["brief"])
    copy = "INSERT INTO embeddings_queue SELECT * FROM later.kept"
    change(folder, f"ATTACH '{later / 'chroma.sqlite3'}' AS later; {copy}")
    assert vecconv.load(folder, collection="by_ip").keys[-2:] == ["new", "newer"]
    whole, opened = (read(folder, collection="by_l2") for read in (vecconv.load, vecconv.open))
    found = opened._having([first, second, third, "new", "brief", whole.keys[9]])
    assert found is not opened
    assert set(found) == {first, third, "new", whole.keys[9]}
    assert found.vectors.tobytes() == whole[found.keys].tobytes()
    assert_as_by_client(folder, monkeypatch)


KEEP_LOG = """
CREATE TABLE IF NOT EXISTS kept AS SELECT * FROM embeddings_queue WHERE 0;
CREATE TRIGGER IF NOT EXISTS keep AFTER INSERT ON embeddings_queue
BEGIN INSERT INTO kept SELECT * FROM embeddings_queue WHERE seq_id = new.seq_id; END
"""


@pytest.mark.parametrize("left", ["journal", "wal", "wal and shm"])
def test_what_a_killed_client_left_is_heeded_and_stays(folder, tmp_path, left):
    keys = vecconv.load(folder, collection="by_l2").keys
    with closing(sqlite3.connect(folder / "chroma.sqlite3")) as catalog:
        catalog.execute("PRAGMA cache_size = 1")
        if left != "journal":
            catalog.execute("PRAGMA journal_mode = WAL")
            catalog.execute("UPDATE collections SET name = 'renamed' WHERE name = 'by_l2'")
            catalog.commit()
        catalog.execute("DELETE FROM embeddings")
        catalog.execute("DELETE FROM embedding_metadata")
        killed = shutil.copytree(folder, tmp_path / "killed")
    if left == "wal":
        (killed / "chroma.sqlite3-shm").unlink()
    before = files_in(killed)
    assert before[killed / f"chroma.sqlite3-{left.split()[0]}"]
    assert vecconv.load(killed, collection="by_l2" if left == "journal" else "renamed").keys == keys
    assert files_in(killed) == before


def test_a_change_meanwhile_is_not_held_up_and_is_an_error(folder, monkeypatch):
    vectors_of = folder_reading._FileReader._vectors_of

    def interrupted(*given):
        change(folder, "DELETE FROM embeddings WHERE id % 2")
        return vectors_of(*given)

    monkeypatch.setattr(folder_reading._FileReader, "_vectors_of", interrupted)
    assert "changed it meanwhile" in refusal(vecconv.load, folder, collection="by_l2")


def test_a_row_whose_vector_is_lost_is_a_bad_row(folder):
    change(folder, "DELETE FROM embeddings_queue")
    unsaved = "SELECT name FROM collections WHERE schema_str LIKE '%sync_threshold\":1000%'"
    with closing(sqlite3.connect(folder / "chroma.sqlite3")) as catalog:
        name = min(catalog.execute(unsaved))[0]
    assert "it has no vector" in refusal(vecconv.load, folder, collection=name)
