import json

import pytest

import vecconv
from tests.columns import table_with


@pytest.fixture(params=["a.parquet", "a.vecl"])
def path(request, tmp_path):
    table = table_with(text=["an\toak\x1b[2J", None, "hill"], meta=[{"page": n} for n in (1, 2, 3)])
    vecconv.save(tmp_path / request.param, table)
    return tmp_path / request.param


def test_get(path, cli):
    assert cli("get", path, "oak", "--row", 1, "--show", "meta,text")[1].splitlines() == [
        'oak\t0.5 -1.25 2.0\t{"page":1}\tan\\toak\\x1b[2J',
        'élm\t1.5 0.25 -0.75\t{"page":2}\t',
    ]
    (found,) = json.loads(cli("get", path, "山", "--show", "meta", "--json")[1])
    assert found["columns"] == {"meta": {"page": 3}}
    assert "its other columns: 'text', 'meta'" in cli("get", path, "oak", "--show", "txt")[2]


def test_similar(path, cli):
    lines = cli("similar", path, "oak", "--show", "text")[1].splitlines()
    assert [line.split("\t")[::2] for line in lines] == [["élm", ""], ["山", "hill"]]
    found = json.loads(cli("similar", path, "--row", 0, "--show", "meta", "--json")[1])
    assert [one["columns"]["meta"]["page"] for one in found] == [2, 3]
