"""Nobody can read an output, at any stage, who could not read what it replaces."""

import os

import pytest

import vecconv
from tests.support import KEYS, VALUES
from vecconv.core.location import Location
from vecconv.streams import outputs

pytestmark = pytest.mark.skipif(os.name == "nt", reason="Windows has no modes")


@pytest.fixture(autouse=True, params=["unnamed", "named"])
def temporary_files(request, monkeypatch):
    if request.param == "named":
        monkeypatch.setattr(outputs, "_open_unnamed", lambda *_: None)
    before = os.umask(0o022)
    yield
    os.umask(before)


def modes_in(folder):
    return {file.name: file.stat().st_mode & 0o777 for file in folder.iterdir()}


def test_a_staged_upload_is_private():
    with outputs.open_output(Location.output("memory://t.npy"), overwrite=True) as output:
        assert os.fstat(output.stream.fileno()).st_mode & 0o777 == 0o600
        assert output.read_back().stat().st_mode & 0o777 == 0o600


def test_so_is_a_replacement_until_it_is_complete(tmp_path):
    (path := tmp_path / "t.npy").touch(0o640)
    with outputs.open_output(Location.output(path), overwrite=True) as output:
        assert os.fstat(output.stream.fileno()).st_mode & 0o777 == 0o600
        output.commit()
    assert modes_in(tmp_path) == {"t.npy": 0o640}


@pytest.mark.parametrize("mode", [None, 0o600, 0o640])
def test_a_new_key_file_gets_the_mode_of_its_table(tmp_path, mode):
    if mode:
        (tmp_path / "t.npy").touch(mode)
    vecconv.save(tmp_path / "t.npy", VALUES, KEYS, overwrite=True)
    assert modes_in(tmp_path) == dict.fromkeys(["t.npy", "t.npy.keys.txt"], mode or 0o644)


def test_parts_get_the_mode_of_the_old_ones(tmp_path):
    (tmp_path / "t-00000.npy").touch(0o600)
    vecconv.save(tmp_path / "t.npy", VALUES, KEYS, overwrite=True, shard_rows=2)
    assert list(modes_in(tmp_path).values()) == [0o600] * 4
