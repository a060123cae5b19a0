"""A password is never shown, nor made part of a file's name, however its address is spelled."""

import os
import traceback
from pathlib import Path

import pytest

import vecconv
from tests.support import KEYS, VALUES, assert_table

SECRET = "hunter2"
MALFORMED = [
    f"jdbc:postgresql://db.invalid/app?password={SECRET}",
    f"jdbc:sqlserver://db.invalid;password={SECRET}",
    f" postgresql://me:{SECRET}@db.invalid/app",
    f"'postgresql://me:{SECRET}@db.invalid/app'",
    f"DATABASE_URL=postgresql://me:{SECRET}@db.invalid/app",
    f"postgresql:/me:{SECRET}@db.invalid/app",
    f"postgresql//me:{SECRET}@db.invalid/app",
    f"postgresql://db.invalid/app password={SECRET}",
    f"postgresql://db.invalid/app&password={SECRET}",
    f"https:/host.invalid/t.npy?signature={SECRET}",
    f"me:{SECRET}@db.invalid:5432/app",
    f"host=db.invalid password={SECRET}",
    f"host=db.invalid password = 'a \\' {SECRET}'",
    f"Server=db.invalid;Pwd={SECRET};",
]


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    vecconv.save("t.vecl", VALUES, KEYS)
    yield "t.vecl"
    assert os.listdir() == ["t.vecl"]


@pytest.mark.parametrize("address", MALFORMED)
def test_on_the_command_line(cli, table, address):
    for arguments in [
        ["inspect", address],
        ["inspect", table, "--threads", address],
        ["convert", address],
        ["convert", address, "out.npy"],
        ["convert", table, address],
        ["convert", table, address, "--to", "vecl"],
        ["convert", table, address + "/", "--to", "vecl"],
        ["convert", table, "out.npy", f"--keys-out={address}"],
        ["convert", table, "out.npy", "--to", address],
        ["diff", table, address],
        ["get", address, "a"],
        ["bench", address],
        [address],
    ]:
        status, *said = cli(*arguments)
        assert status != 0, arguments
        assert SECRET not in "".join(said), arguments


@pytest.mark.parametrize("address", [*MALFORMED, Path(f"postgresql://me:{SECRET}@db.invalid/app")])
def test_in_python(table, address):
    for action in [
        lambda: vecconv.load(address),
        lambda: vecconv.open(address),
        lambda: vecconv.inspect([table, address]),
        lambda: vecconv.convert(table, "out.vecl", join=address),
        lambda: vecconv.save(address, VALUES, format="sqlite"),
        lambda: vecconv.save(address, VALUES, format="vecl", shard_rows=1),
    ]:
        with pytest.raises(vecconv.VecconvError, match="looks like an address") as caught:
            action()
        assert SECRET not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("option", ["format", "vector", "key", "on_bad_row", "limit", "dtype"])
def test_a_url_where_something_else_belongs(table, option):
    address = f"postgresql://me:{SECRET}{'x' * 40}@db.invalid/app"
    with pytest.raises(vecconv.VecconvError) as caught:
        vecconv.load(table, **{option: address})
    assert SECRET not in "".join(traceback.format_exception(caught.value))


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such names")
@pytest.mark.parametrize("name", ["password=1/t.vecl", "run:/t.vecl", "model:v1@2024.vecl"])
def test_a_file_may_have_such_a_name(tmp_path, name):
    (path := tmp_path / name).parent.mkdir(exist_ok=True)
    vecconv.save(path, VALUES, KEYS)
    assert_table(vecconv.load(str(path)))
