"""Every store is written whole or not at all, and leaves its other collections alone."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import vecconv
from tests.stores.support import TEXTS, assert_holds, by_key, convert, options_for, save
from tests.support import KEYS, ROWS, VALUES, posix_only, random_table, refusal, remarks
from vecconv.writing.database import verify

MODES = pytest.mark.parametrize(
    "mode",
    [{"collection_name": "new"}, {"overwrite": True}, {"append": True}],
    ids=["create", "replace", "append"],
)
NEW_KEYS = ["x", "y", "z"]


@pytest.fixture
def filled(db):
    db.create("theirs", KEYS, VALUES, TEXTS)
    save(db, columns={"text": TEXTS})
    return db


def assert_as_before(db):
    assert sorted(db.collections()) == ["embeddings", "theirs"]
    assert_holds(db, "embeddings")
    assert_holds(db, "theirs")


def test_an_existing_collection_needs_force(filled):
    assert "pass --force to replace it, --append" in refusal(save, filled, -VALUES)
    assert_as_before(filled)
    keys, vectors = random_table(5, 7)
    save(filled, vectors, keys, overwrite=True, verify=True)
    assert_holds(filled, "embeddings", keys, vectors)
    assert_holds(filled, "theirs")
    assert sorted(filled.collections()) == ["embeddings", "theirs"]


@pytest.mark.parametrize("name", ["embeddings", "theirs"])
def test_append(filled, name):
    options = {"collection_name": name, "append": True, "verify": True, "metric": None}
    report = save(filled, -VALUES, NEW_KEYS, columns={"text": NEW_KEYS}, **options)
    assert (report.rows, report.appended) == (6, 3)
    save(filled, 2 * VALUES[:1], ["bare"], **options)
    all_values = np.concatenate([VALUES, -VALUES, 2 * VALUES[:1]])
    assert_holds(filled, name, [*KEYS, *NEW_KEYS, "bare"], all_values)
    found = by_key(vecconv.load(filled.location, collection=name))
    assert [found[key][1]["text"] for key in ("oak", "y", "bare")] == [TEXTS[0], "y", None]


def test_append_makes_a_collection_that_is_missing(db):
    assert save(db, append=True).appended is None
    assert_holds(db, "embeddings")


def test_append_refuses_what_does_not_fit(filled):
    repeat = refusal(save, filled, keys=["x", "élm", "z"], append=True)
    assert "row 2, key 'élm': the collection has this key already" in repeat
    assert "rows of 2 values" in refusal(save, filled, VALUES[:, :2], NEW_KEYS, append=True)
    assert_as_before(filled)


@pytest.mark.parametrize("rows", [3, 3000], ids=["in a batch", "across batches"])
def test_a_duplicate_key_is_an_error_and_the_advice_works(db, rows):
    keys, vectors = random_table(rows, 256)
    keys[-1] = keys[1]
    message = refusal(save, db, vectors, keys)
    assert f"row {rows}, key '词1': duplicate key" in message
    assert "--duplicates first" in message
    assert db.collections() == []
    assert not any(db.folder.iterdir())
    with remarks("rows dropped"):
        save(db, vectors[[0, 1, -1]], keys[:2] + keys[-1:], duplicates="first")
    assert_holds(db, "embeddings", keys[:2], vectors[:2])


@MODES
def test_bad_input_late_in_the_run_leaves_all_as_it_was(filled, mode, file, chunk_bytes):
    chunk_bytes(256)
    lines = "".join(f"k{row} 1 2 {row}\n" for row in range(200))
    assert "line 201" in refusal(convert, file(lines + "bad 1 2 x\n" + ROWS), filled, **mode)
    assert_as_before(filled)


DAMAGE = {
    "values": lambda batch: replace(batch, vectors=np.ascontiguousarray(batch.vectors[::-1])),
    "column 'text'": lambda batch: replace(batch, columns={"text": ["x", "z", "y"]}),
    "row count": lambda batch: batch.take(slice(2)),
}


@pytest.mark.parametrize(("mode", "fact"), list(zip(MODES.args[1], DAMAGE, strict=True)))
def test_verify_comes_before_the_commit(filled, mode, fact, monkeypatch):
    over = verify.Verifier.over
    monkeypatch.setattr(verify.Verifier, "over", lambda *given: map(DAMAGE[fact], over(*given)))
    message = refusal(save, filled, keys=NEW_KEYS, columns={"text": NEW_KEYS}, verify=True, **mode)
    assert "--verify failed, so nothing was written" in message
    assert fact in message
    assert_as_before(filled)


KILLED = """
import os, signal, sys, numpy, vecconv
from vecconv.writing.database.verify import Verifier
Verifier.check = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
rows = numpy.ones((500, 3), "f4"), [f"k{row}" for row in range(500)]
vecconv.save(sys.argv[1], *rows, format=sys.argv[2], verify=True, **eval(sys.argv[3]))
"""


@posix_only
@pytest.mark.parametrize("mode", [{"overwrite": True}, {"append": True}], ids=["replace", "append"])
def test_a_kill_with_every_row_sent_leaves_the_old_rows(filled, mode):
    arguments = [str(filled.location), filled.name, repr(options_for(filled) | mode)]
    assert subprocess.run([sys.executable, "-c", KILLED, *arguments]).returncode == -9
    before = filled.state()
    assert sorted(vecconv.load(filled.location, collection="embeddings").keys) == sorted(KEYS)
    assert filled.state() == before
    assert_holds(filled, "embeddings")
    assert_holds(filled, "theirs")
    save(filled, keys=NEW_KEYS, verify=True, **mode)
