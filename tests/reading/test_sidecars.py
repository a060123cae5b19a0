import subprocess
import sys

import pytest

import vecconv
from tests.support import KEYS, VALUES, assert_table, posix_only, refusal


@pytest.fixture
def matrix(tmp_path):
    vecconv.save(tmp_path / "a.onlyvec", VALUES, KEYS)
    return tmp_path / "a.onlyvec"


def test_keys_go_beside_the_file_and_come_back(matrix, tmp_path):
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.onlyvec", "a.onlyvec.keys.txt"]
    assert (tmp_path / "a.onlyvec.keys.txt").read_text("utf-8") == "oak\nélm\n山\n"
    assert_table(vecconv.load(matrix))


@pytest.mark.parametrize("text", ["\ufeffa\r\n\r\n c \r\n", "a\n\n c ", "a\n\n c \n\n\n"])
def test_a_named_key_file(matrix, file, text):
    assert vecconv.load(matrix, keys_file=file(text)).keys == ["a", "", " c "]


@pytest.mark.parametrize(("text", "count"), [("a\nb\n", "2 keys"), ("a\nb\nc\nd\n", "4 keys")])
def test_a_wrong_number_of_keys(matrix, file, text, count):
    assert f"has 3 rows, but in.txt has {count}" in refusal(
        vecconv.load, matrix, keys_file=file(text)
    )


@pytest.mark.parametrize(
    "how",
    [{"keys": None}, {"keys": KEYS, "drop_keys": True}, {"keys": KEYS, "keys_out": "elsewhere"}],
)
def test_an_old_key_file_does_not_outlive_its_rows(matrix, monkeypatch, how):
    monkeypatch.chdir(matrix.parent)
    vecconv.save(matrix, VALUES, overwrite=True, **how)
    assert vecconv.load(matrix).keys is None


def test_an_existing_key_file_needs_force_too(matrix):
    matrix.unlink()
    assert "a.onlyvec.keys.txt already exists" in refusal(vecconv.save, matrix, VALUES, KEYS)


def test_stdout_needs_to_be_told_where_keys_go():
    assert "--keys-out FILE or --drop-keys" in refusal(
        vecconv.save, "-", VALUES, KEYS, format="matrix"
    )


KILLED_AT_RENAME = """
import os, sys, vecconv
renames, replace = iter(range(int(sys.argv[2]))), os.replace
os.replace = lambda *paths: os._exit(9) if next(renames, None) is None else replace(*paths)
vecconv.save(sys.argv[1], [[7, 8, 9]] * 3, ["x", "y", "z"], overwrite=True, drop_meta=True)
"""


@pytest.mark.parametrize(
    ("renames", "outcome"), [(0, KEYS), (1, KEYS), (2, None), (3, ["x", "y", "z"])]
)
def test_a_kill_between_renames_is_never_read_as_a_pair(matrix, renames, outcome):
    subprocess.run([sys.executable, "-c", KILLED_AT_RENAME, matrix, str(renames)])
    if outcome is None:
        assert "interrupted" in refusal(vecconv.load, matrix)
        vecconv.save(matrix, VALUES, KEYS, overwrite=True)
        assert_table(vecconv.load(matrix))
    else:
        table = vecconv.load(matrix)
        assert (table.keys, table.vectors[0, 0]) == (outcome, 0.5 if outcome == KEYS else 7)


@posix_only
def test_keys_follow_a_link_to_the_file_itself(matrix, tmp_path):
    (link := tmp_path / "link.onlyvec").symlink_to(matrix)
    vecconv.save(link, -VALUES, ["x", "y", "z"], overwrite=True)
    for path in (matrix, link):
        assert_table(vecconv.load(path), ["x", "y", "z"], -VALUES)


@pytest.mark.parametrize(("limit", "keys"), [(None, ["a", "c"]), (2, ["a", "c"]), (1, ["a"])])
@pytest.mark.filterwarnings("ignore:.*skipped")
def test_a_skipped_row_takes_its_key_along(file, limit, keys):
    path = file("4 3\n1.0 2 3\n4 x 6\n7.0 8 9\n4 x 6\n")
    table = vecconv.load(
        path, keys_file=file("a\nb\nc\nd\n", "keys"), on_bad_row="skip", limit=limit
    )
    assert table.keys == keys


def test_a_key_file_that_cannot_be_read_is_an_error(matrix, tmp_path):
    (keys := tmp_path / "a.onlyvec.keys.txt").unlink()
    keys.symlink_to(tmp_path / "gone.txt")
    for read in (vecconv.load, vecconv.open, vecconv.inspect):
        assert "a.onlyvec.keys.txt" in refusal(read, matrix)
    assert "a.onlyvec.keys.txt" in refusal(vecconv.load, tmp_path)
