import json
import pickle
from pathlib import Path

import pytest

import vecconv

pytest.importorskip("pyarrow")

ODD = "a\udc80"
ROWS = [{"id": "k", "embedding": [0.5, 1.5], "page": 3, ODD: 1}]


@pytest.fixture
def plain(file):
    return file("k 0.5 1.5\n")


@pytest.mark.parametrize("target", ["o.parquet", "o.arrow"])
@pytest.mark.parametrize(
    ("name", "content"),
    [("t.pkl", pickle.dumps(ROWS)), ("t.json", json.dumps(ROWS))],
    ids=["pickle", "json"],
)
def test_a_column_is_refused_and_keep_leaves_it_out(file, name, content, target):
    path = file(content, name)
    with pytest.raises(vecconv.VecconvError, match=r"name 'a\\udc80' has .* --keep"):
        vecconv.convert(path, target)
    vecconv.convert(path, target, keep="page")
    assert list(vecconv.load(target).columns["page"]) == [3]


def test_a_frame_refuses_it_too(file):
    with pytest.raises(vecconv.VecconvError, match="UTF-8 cannot encode"):
        vecconv.load(file(pickle.dumps(ROWS), "t.pkl")).to_arrow()


@pytest.mark.parametrize("option", [{"key_name": ODD}, {"vector_name": ODD}, {"meta": {ODD: "1"}}])
def test_other_names_are_refused(plain, option):
    flag = "--" + next(iter(option)).replace("_", "-")
    with pytest.raises(vecconv.VecconvError, match=f"UTF-8 cannot encode.*{flag}"):
        vecconv.convert(plain, "o.parquet", **option)


def test_json_escapes_a_name(plain, cli):
    assert cli("convert", plain, "o.ndjson", "--key-name", ODD)[0] == 0
    assert json.loads(Path("o.ndjson").read_text()) == {ODD: "k", "embedding": [0.5, 1.5]}
