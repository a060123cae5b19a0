"""The guide's example of a store, found by its entry point."""

import os

from tests.docs.runner import blocks
from tests.support import WORD2VEC, command

GUIDE = {language: code for _, language, code in blocks("docs/adding-a-format.md")}


def test_it_is_listed_written_appended_to_recognised_and_read(file, tmp_path):
    file(GUIDE["py"], "shelf.py")
    (tmp_path / "shelf-1.0.dist-info").mkdir()
    file("Name: shelf\nVersion: 1.0\n", "shelf-1.0.dist-info/METADATA")
    entries = "[vecconv.stores]\nshelf = shelf:Shelf\nbroken = shelf:Folder.read\n"
    file(entries, "shelf-1.0.dist-info/entry_points.txt")
    env, shelf = {**os.environ, "PYTHONPATH": str(tmp_path)}, tmp_path / "a.shelf"
    listing = command("formats", env=env)
    assert b"shelf" in listing.stdout
    assert b"the store plugin shelf:Folder.read was not loaded" in listing.stderr
    assert command("convert", file(WORD2VEC), shelf, "--limit", 2, env=env).returncode == 0
    more = file("1 3\n" + WORD2VEC.splitlines(keepends=True)[-1])
    assert b"verified" in command("convert", more, shelf, "--append", "--verify", env=env).stderr
    back = command("convert", shelf.rename(tmp_path / "moved"), "-", "--to", "word2vec", env=env)
    assert back.stdout == WORD2VEC.encode()
