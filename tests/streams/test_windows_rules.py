"""Paths with the system's own separator, and no file that is open when it is replaced."""

import errno
import os
import sys
from pathlib import Path

import pytest

import vecconv
from tests.support import KEYS, VALUES, WORD2VEC, assert_table, refusal

windows_only = pytest.mark.skipif(sys.platform != "win32", reason="only Windows has such paths")
separators = pytest.mark.parametrize("separator", sorted({"/", os.sep}))
SHARDS = ["lang=de/0.vec", "lang=en/0.vec", "lang=en/more/1.vec"]


def files_in(folder):
    found = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return sorted(name for name in found if not name.startswith("."))


@pytest.fixture
def shards(tmp_path):
    for row, name in enumerate([*SHARDS, "_temporary/0.vec"]):
        (path := tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        vecconv.save(path, VALUES[row % 3], [KEYS[row % 3]])
    (tmp_path / "in/_SUCCESS").touch()
    return tmp_path / "in"


@separators
@pytest.mark.parametrize("pattern", ["in", "in/", "in/*", "in/*/", "in/**/*.vec", "in/**"])
def test_shards_keep_their_folders_and_leave_their_input_alone(shards, pattern, separator):
    given, out = (f"{shards.parent}/{name}".replace("/", separator) for name in (pattern, "out/"))
    table, before = vecconv.load(given), files_in(shards)
    assert_table(table)
    assert list(table.columns["lang"]) == ["de", "en", "en"]
    vecconv.convert(given, out, target_format="vecl", workers=1)
    assert files_in(shards.parent / "out") == [name + "l" for name in SHARDS]
    assert files_in(shards) == before


@separators
def test_a_shell_may_end_a_folder_with_a_separator(shards, separator):
    assert_table(vecconv.load([f"{path}{separator}" for path in sorted(shards.glob("*[!S]"))]))


@windows_only
def test_a_long_paths_question_mark_is_no_wildcard(shards):
    assert_table(vecconv.load(rf"\\?\{shards}\**\*.vec"))
    assert "cannot read" in refusal(vecconv.load, rf"\\?\{shards}\absent.vec")


@windows_only
def test_the_input_folder_in_other_case_is_still_the_input_folder(shards):
    inside = f"{shards}/out/".upper()
    assert "is in the input folder" in refusal(vecconv.convert, shards, inside, target_format="npy")


def test_a_key_file_on_another_drive(file, tmp_path, monkeypatch):
    def across_drives(path, start):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    with monkeypatch.context() as patched:
        patched.setattr(os.path, "relpath", across_drives)
        vecconv.convert(file(WORD2VEC), tmp_path / "out.npy", keys_out=tmp_path / "keys")
    assert_table(vecconv.load(tmp_path / "out.npy", keys_file=tmp_path / "keys"))


@pytest.fixture
def open_files_are_locked(monkeypatch):
    """Makes Linux refuse, as Windows does, to rename, replace or remove a file that is open."""
    refused = []

    def locking(action):
        def checked(*paths, **options):
            links = [link for link in Path("/proc/self/fd").iterdir() if link.exists()]
            for path in filter(os.path.exists, paths):
                # On Windows, filelock closes the lock's file before it removes it.
                if any(link.samefile(path) for link in links) and not str(path).endswith(".lock"):
                    refused.append(path)
                    raise PermissionError(errno.EACCES, "the file is open")
            return action(*paths, **options)

        return checked

    if sys.platform == "linux":
        for name in ("replace", "unlink"):
            monkeypatch.setattr(os, name, locking(getattr(os, name)))
    yield
    assert refused == []


@pytest.mark.usefixtures("open_files_are_locked")
class TestFilesAreClosedInTime:
    @pytest.mark.parametrize("name", ["a.vec.gz", "a.npy", "a.npz", "a.h5", "a.parquet", "a.vecl"])
    @pytest.mark.parametrize("shard_rows", [None, 2])
    def test_replacing_with_verify(self, tmp_path, name, shard_rows):
        for rows in (3, 2):
            options = {"overwrite": True, "verify": True, "shard_rows": shard_rows}
            vecconv.save(tmp_path / name, VALUES[:rows], KEYS[:rows], **options)
            assert_table(vecconv.load(tmp_path), KEYS[:rows], VALUES[:rows])

    @pytest.mark.parametrize("options", [{}, {"verify": True}, {"duplicates": "last"}])
    @pytest.mark.parametrize("columns", [None, {"n": [1]}])
    def test_appending(self, tmp_path, options, columns):
        store = tmp_path / "a.vecl"
        for key, values in zip(KEYS, VALUES, strict=True):
            vecconv.save(store, values, [key], columns=columns, append=True, **options)
        assert_table(vecconv.load(store))

    def test_a_key_file_that_is_out_of_date(self, tmp_path):
        vecconv.save(tmp_path / "a.npy", VALUES, KEYS)
        vecconv.save(tmp_path / "a.npy", vecconv.load(tmp_path / "a.npy").vectors, overwrite=True)
        assert files_in(tmp_path) == ["a.npy"]

    def test_converting_shards_again(self, shards, tmp_path):
        for options in ({}, {"resume": True}, {"overwrite": True, "verify": True}):
            vecconv.convert(shards, f"{tmp_path}/out/", target_format="npy", workers=1, **options)
        assert_table(vecconv.load(tmp_path / "out"))

    def test_a_failed_run(self, file, tmp_path):
        source = file(WORD2VEC + "bad 1\n")
        assert "line 5" in refusal(vecconv.convert, source, tmp_path / "out.npy", verify=True)
        assert list(tmp_path.iterdir()) == [source]
