"""A Chroma folder has its old rows or its new ones, whatever happens to a write."""

import errno
import os
import shutil
import sqlite3
import subprocess
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import vecconv
from tests.stores.document_clients import ChromaClient
from tests.stores.support import TEXTS, assert_holds, save
from tests.support import KEYS, VALUES, any_warnings, posix_only, random_table, refusal
from vecconv.stores.chroma.folder_writing import FolderWrite, WritableFolder

OLD_KEYS, OLD_VALUES = random_table(1100, 3)  # enough for a saved index
NEW_KEYS = ["x", "y", "z"]
VERSIONS = pytest.mark.parametrize("version", ["0.4.24", "0.5.23", "0.6.3", "1.0.15"])


@pytest.fixture
def chroma(client_of):
    return client_of(ChromaClient)


@pytest.fixture
def filled(chroma):
    chroma.create("theirs", KEYS, VALUES, TEXTS)
    save(chroma, OLD_VALUES, OLD_KEYS)
    (chroma.location / "notes.txt").write_text("mine")
    return chroma


def thaw(version, folder):
    with tarfile.open(Path(__file__).with_name("chroma_folders") / f"{version}.tar.xz") as frozen:
        frozen.extractall(folder, filter="data")


@VERSIONS
@pytest.mark.parametrize("space", ["cosine", "ip", "l2"])
def test_an_old_folder_is_copied_with_its_metric(chroma, tmp_path, version, space):
    thaw(version, old := tmp_path / "old")
    names = {"collection": f"by_{space}", "collection_name": "docs"}
    with any_warnings():
        vecconv.convert(old, chroma.location, target_format="chroma", verify=True, **names)
    assert_holds(chroma, "docs", "abcd", np.array([[1, 0], [0, 2], [-4, 0], [0, -8]], "f4"))
    with chroma.opened() as client:
        assert client.get_collection("docs").configuration_json["hnsw"]["space"] == space


@VERSIONS
def test_an_old_folder_is_not_upgraded(chroma, version):
    thaw(version, chroma.location)
    before = chroma.state()
    for mode in ({}, {"collection_name": "by_l2", "append": True}):
        assert "an older Chroma made this folder" in refusal(save, chroma, **mode)
    assert chroma.state() == before


def test_a_refusal_changes_no_byte(filled):
    before = filled.state()
    assert "pass --force" in refusal(save, filled)
    assert "has this key already" in refusal(save, filled, keys=OLD_KEYS[:3], append=True)
    assert "duplicate key" in refusal(save, filled, keys=["x", "y", "x"], overwrite=True)
    assert filled.state() == before


# Ahead of each step that moves or removes something, it copies what a kill there would leave.
STEPS = """
import itertools, subprocess, sys, numpy, vecconv
folder, numbers = sys.argv[1], itertools.count()
def snapshot(event, arguments):
    if event in ("os.rename", "shutil.rmtree"):
        subprocess.run(["cp", "-a", folder, f"{folder}-{next(numbers)}"], check=True)
sys.addaudithook(snapshot)
vecconv.save(folder, numpy.ones((1100, 3), "f4"), list(map(str, range(1100))), **eval(sys.argv[2]))
"""


@posix_only
@pytest.mark.parametrize("mode", ["append", "overwrite"])
def test_each_step_leaves_the_old_rows_or_the_new(filled, mode):
    subprocess.run([sys.executable, "-c", STEPS, filled.location, repr({mode: True})], check=True)
    keys, vectors = list(map(str, range(1100))), np.ones((1100, 3), "f4")
    if mode == "append":
        keys, vectors = OLD_KEYS + keys, np.concatenate([OLD_VALUES, vectors])
    seen = []
    for snapshot in sorted(filled.folder.glob("db.chroma-*")):
        filled.location = snapshot
        seen.append(is_new := "0" in {row["id"] for row in filled.rows("embeddings")})
        assert_holds(filled, "embeddings", *((keys, vectors) if is_new else (OLD_KEYS, OLD_VALUES)))
        assert_holds(filled, "theirs")
        save(filled, collection_name="later")  # which clears away what was left
        assert len(list(filled.location.iterdir())) == 3 + len(["chroma.sqlite3", "notes.txt"])
    assert seen == sorted(seen)
    assert seen.count(False) >= 2 <= seen.count(True)


def test_the_client_changes_only_the_copy_and_of_that_only_what_it_needs(filled, monkeypatch):
    send, copied = FolderWrite.send, []

    def watched(write, *given):
        send(write, *given)
        assert before.items() <= filled.state().items()
        copied.append(len(list(filled.location.glob(".*.tmp/*/header.bin"))))

    monkeypatch.setattr(FolderWrite, "send", watched)
    before = filled.state()
    save(filled, keys=NEW_KEYS, append=True)
    assert copied == [1]
    kept = [file.name for file, _ in before.items() & filled.state().items()]
    assert kept.count("header.bin") == kept.count("notes.txt") == 1


@pytest.mark.parametrize("free", [0, 1_050_000])
def test_the_client_is_not_let_near_a_full_disk(filled, monkeypatch, free):
    before, usage = filled.state(), shutil.disk_usage(filled.location)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage._replace(free=free))
    assert "no space left" in refusal(save, filled, keys=NEW_KEYS, append=True)
    assert filled.state() == before


@pytest.mark.parametrize("takes_effect", [False, True])
def test_an_interrupt_at_the_switch_says_what_became_of_the_rows(filled, monkeypatch, takes_effect):
    replace, before = os.replace, filled.state()

    def interrupted(*paths):
        if takes_effect:
            replace(*paths)
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt) as caught:
        save(filled, overwrite=True)
    assert ("rows were written" if takes_effect else "nothing was") in caught.value.__notes__[0]
    if takes_effect:
        assert_holds(filled, "embeddings")
    else:
        assert filled.state() == before


def test_a_full_disk_while_copying(filled, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = filled.state()
    monkeypatch.setattr(shutil, "copyfile", full)
    assert "No space left on device" in refusal(save, filled, keys=NEW_KEYS, append=True)
    assert filled.state() == before


@pytest.mark.skipif(sys.platform != "linux", reason="needs leases")
@pytest.mark.parametrize("is_late", [False, True])
def test_a_folder_that_is_open_is_refused(filled, monkeypatch, is_late):
    publish, held = WritableFolder.publish, []

    def hold():
        script = "import sys; file = open(sys.argv[1]); print(flush=True); input()"
        command = [sys.executable, "-c", script, filled.location / "chroma.sqlite3"]
        held.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        held[0].stdout.readline()

    if is_late:
        monkeypatch.setattr(WritableFolder, "publish", lambda its: (hold(), publish(its)))
    else:
        hold()
    before = filled.state()
    assert "has this folder open" in refusal(save, filled, keys=NEW_KEYS, append=True)
    held[0].communicate(b"\n")
    assert filled.state() == before


def test_what_a_client_wrote_meanwhile_is_not_lost(filled, monkeypatch):
    publish = WritableFolder.publish
    monkeypatch.setattr(
        WritableFolder,
        "publish",
        lambda its: (filled.create("late", KEYS, VALUES, TEXTS), publish(its)),
    )
    assert "changed it meanwhile" in refusal(save, filled, overwrite=True)
    assert_holds(filled, "late")
    assert_holds(filled, "embeddings", OLD_KEYS, OLD_VALUES)


def test_one_of_two_appenders_fails(filled):
    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(save, filled, n * VALUES, NEW_KEYS, append=True) for n in (1, 2)]
    (winner,) = (n for n, run in enumerate(runs, 1) if not run.exception())
    vectors = np.concatenate([OLD_VALUES, winner * VALUES])
    assert_holds(filled, "embeddings", OLD_KEYS + NEW_KEYS, vectors)


def test_the_journal_of_a_killed_client_is_not_played_into_the_new_catalog(filled, tmp_path):
    with closing(sqlite3.connect(filled.location / "chroma.sqlite3")) as catalog:
        catalog.execute("PRAGMA cache_size = 1")
        catalog.execute("DELETE FROM embeddings")
        filled.location = shutil.copytree(filled.location, tmp_path / "killed")
    assert (filled.location / "chroma.sqlite3-journal").stat().st_size
    save(filled, overwrite=True)
    assert_holds(filled, "embeddings")
    assert_holds(filled, "theirs")


@posix_only
@pytest.mark.parametrize(
    "mode", [{"append": True}, {"overwrite": True}, {"collection_name": "new"}]
)
def test_modes_and_owners_are_kept(filled, mode):
    owner = 1234 if os.geteuid() == 0 else os.geteuid()
    for path in (filled.location, *filled.location.rglob("*")):
        path.chmod(0o750 if path.is_dir() else 0o640)
        os.chown(path, owner, -1)
    save(filled, keys=NEW_KEYS, **mode)
    found = {
        (p.is_dir(), p.stat().st_mode & 0o777, p.stat().st_uid) for p in filled.location.rglob("*")
    }
    assert found == {(True, 0o750, owner), (False, 0o640, owner)}


def test_a_field_named_id_makes_way_for_the_keys(chroma, tmp_path):
    with chroma.opened() as client:
        theirs = client.create_collection("theirs", embedding_function=None)
        theirs.add(ids=KEYS, embeddings=VALUES, metadatas=[{"id": name} for name in "xyz"])
    with any_warnings():
        for name in ("out.parquet", "out.jsonl", "out.csv"):
            vecconv.convert(chroma.location, tmp_path / name, verify=True)
            table = vecconv.load(tmp_path / name)
            assert (table.keys, list(table.columns["metadata.id"])) == (KEYS, ["x", "y", "z"])


def test_nested_metadata_in_the_log(chroma):
    chroma.create("theirs", KEYS, VALUES, TEXTS)
    with closing(sqlite3.connect(chroma.location / "chroma.sqlite3")) as catalog, catalog:
        nested = "json_set(metadata, '$.loc', json_object('page', seq_id))"
        catalog.execute(f"UPDATE embeddings_queue SET metadata = {nested}")
    with any_warnings():
        table = vecconv.load(chroma.location)
    assert list(table.columns["loc"]) == [f'{{"page": {n}}}' for n in (1, 2, 3)]
