"""The guide's example of a store, found by its entry point."""

import os
from pathlib import Path

import numpy as np
import pytest

import vecconv
from tests.docs.runner import blocks
from tests.support import WORD2VEC, command

GUIDE = {language: code for _, language, code in blocks("docs/contributing.md")}


@pytest.fixture
def env(file, tmp_path):
    file(GUIDE["py"], "shelf.py")
    (tmp_path / "shelf-1.0.dist-info").mkdir()
    file("Name: shelf\nVersion: 1.0\n", "shelf-1.0.dist-info/METADATA")
    entries = "[vecconv.stores]\nshelf = shelf:Shelf\nbroken = shelf:Folder.read\n"
    file(entries, "shelf-1.0.dist-info/entry_points.txt")
    folders = tmp_path, Path(vecconv.__file__).parents[1]
    return {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, folders))}


def test_it_is_listed_written_appended_to_recognised_and_read(env, file, tmp_path):
    shelf = tmp_path / "a.shelf"
    listing = command("formats", env=env)
    assert b"shelf" in listing.stdout
    assert b"the store plugin shelf:Folder.read was not loaded" in listing.stderr
    assert command("convert", file(WORD2VEC), shelf, "--limit", 2, env=env).returncode == 0
    more = file("1 3\n" + WORD2VEC.splitlines(keepends=True)[-1])
    assert b"verified" in command("convert", more, shelf, "--append", "--verify", env=env).stderr
    back = command("convert", shelf.rename(tmp_path / "moved"), "-", "--to", "word2vec", env=env)
    assert back.stdout == WORD2VEC.encode()


def test_what_it_cannot_hold_is_refused_until_a_flag_leaves_it_out(env, file, tmp_path):
    rows = file('{"id": "oak", "embedding": [0.5, 1.5], "lang": "en"}\n', "rows.jsonl")
    table, shelf = tmp_path / "rows.vecl", tmp_path / "a.shelf"
    vecconv.convert(rows, table, meta={"model": "mine"})
    refused = command("convert", table, shelf, "--drop-meta", env=env)
    assert b"no place for the columns 'lang'; pass --keep ''" in refused.stderr
    refused = command("convert", table, shelf, "--keep", "", env=env)
    assert b"no place for the metadata 'model'; pass --drop-meta" in refused.stderr
    assert not shelf.exists()
    assert command("convert", table, shelf, "--keep", "", "--drop-meta", env=env).returncode == 0
    assert np.load(shelf / "embeddings.npz")["vectors"].tolist() == [[0.5, 1.5]]
