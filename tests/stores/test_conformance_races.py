"""Another writer, an error or Ctrl-C around a commit: every run says what became of its rows."""

import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack

import numpy as np
import pytest

import vecconv
from tests.stores.clients import SqliteClient
from tests.stores.support import TEXTS, assert_holds, save
from tests.support import KEYS, VALUES
from vecconv.pipeline import run
from vecconv.writing.database import write
from vecconv.writing.database.outcome import Outcome

NEW_KEYS = ["x", "y", "z"]
# It says when it has found its keys to be new, and goes on once its input is closed.
SECOND_APPENDER = """
import importlib, sys, numpy, vecconv
from vecconv.writing.database import write
for module in sys.argv[4:]:
    importlib.import_module(module)
def looked(*given, appending=write.appending):
    found = appending(*given)
    print(flush=True)
    sys.stdin.read()
    return found
write.appending = looked
print(flush=True)
input()
rows = numpy.full((3, 3), 7, "f4"), ["x", "y", "z"]
try:
    vecconv.save(sys.argv[1], *rows, format=sys.argv[2], verify=True, **eval(sys.argv[3]))
except vecconv.VecconvError:
    sys.exit(3)
"""


@pytest.mark.parametrize("name", ["embeddings", "theirs"])
def test_of_two_appenders_with_the_same_keys_one_fails(db, name, monkeypatch):
    """The second starts when the first has found its keys to be new, but has written nothing."""
    save(db)
    db.create("theirs", KEYS, VALUES, TEXTS)  # in DuckDB, without a primary key
    options = {"collection_name": name, "append": True, "metric": None}
    command = [sys.executable, "-c", SECOND_APPENDER, str(db.location), db.name, repr(options)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with ThreadPoolExecutor(1) as pool, subprocess.Popen([*command, *db.modules], **pipes) as other:

        def looked(*given, appending=write.appending):
            found = appending(*given)
            print(file=other.stdin, flush=True)
            # A store may keep it waiting for us. The result does not depend on for how long.
            wait([pool.submit(other.stdout.readline)], timeout=1.5)
            return found

        other.stdout.readline()
        monkeypatch.setattr(write, "appending", looked)
        save(db, -VALUES, NEW_KEYS, verify=True, **options)
        other.stdin.close()
        assert other.wait() == 3
    assert_holds(db, name, KEYS + NEW_KEYS, np.concatenate([VALUES, -VALUES]))


def break_at(moment, error, monkeypatch):
    def fail_after(action):
        def failing():
            action()
            raise error

        return failing

    def commit(outcome, transaction, name, commit=Outcome.commit):
        if moment != "closing":
            sent = transaction.commit if moment == "reply" else lambda: None
            transaction.commit = fail_after(sent)
        return commit(outcome, transaction, name)

    def locked_collection(database, *rest, locked=write.locked_collection):
        if moment == "closing":
            database.close = fail_after(database.close)
        return locked(database, *rest)

    monkeypatch.setattr(Outcome, "commit", commit)
    monkeypatch.setattr(write, "locked_collection", locked_collection)


@pytest.mark.parametrize("mode", ["create", "replace", "refill", "append"])
@pytest.mark.parametrize("moment", ["request", "reply", "closing"])
@pytest.mark.parametrize("kind", [OSError, KeyboardInterrupt])
def test_a_run_that_breaks_at_its_commit_says_the_truth(db, mode, moment, kind, monkeypatch):
    """It breaks before the commit is asked for, once that is done, or on closing the database."""
    save(db, columns={"text": TEXTS})
    if mode == "refill":
        db.attach("embeddings")
    name = "new" if mode == "create" else "embeddings"
    options = {"collection_name": name, "append" if mode == "append" else "overwrite": True}
    with monkeypatch.context() as patches, warnings.catch_warnings():
        warnings.simplefilter("ignore", vecconv.VecconvWarning)
        break_at(moment, kind("broken"), patches)
        try:
            save(db, -VALUES, NEW_KEYS, columns={"text": TEXTS}, **options)
            said = "success"
        except KeyboardInterrupt as interrupt:
            said = " ".join(interrupt.__notes__)
        except vecconv.VecconvError as error:
            said = str(error)
    if moment == "request":
        assert "nothing was written" in said
        assert db.collections() == ["embeddings"]
        assert_holds(db, "embeddings")
        return
    assert ("success" if kind is OSError else f"the rows were written to '{name}'") in said
    kept = 3 * (mode == "append")
    assert_holds(db, name, KEYS[:kept] + NEW_KEYS, np.concatenate([VALUES[:kept], -VALUES]))


@pytest.mark.parametrize("kind", [vecconv.VecconvError, KeyboardInterrupt])
def test_so_does_one_that_breaks_in_closing_its_input(client_of, kind, monkeypatch):
    db = client_of(SqliteClient)

    def fail():
        raise kind("broken")

    def reshape(reading, job, context, reshape=run.reshape):
        context.enter(ExitStack()).callback(fail)
        return reshape(reading, job, context)

    monkeypatch.setattr(run, "reshape", reshape)
    with pytest.raises(kind, match="the rows were written to 'embeddings'"):
        save(db)
    assert_holds(db, "embeddings")
