import json

import pytest

import vecconv

ROWS = [
    {"id": "a", "embedding": [1.0, 0.5], "body": "x", "meta": {"page": 1, "by": "me"}, "n": 7},
    {"id": "b", "embedding": [0.5, 1.0], "body": "y", "meta": {"by": "you"}, "n": 8},
]


@pytest.fixture
def source(file):
    return file("".join(json.dumps(row) + "\n" for row in ROWS), "in.jsonl")


@pytest.mark.parametrize(
    ("names", "columns"),
    [
        ({"body": "n", "n": "body"}, {"n": "x", "body": 7, "meta": ROWS[0]["meta"]}),
        ({"meta.page": "page"}, {"body": "x", "meta": {"by": "me"}, "n": 7, "page": 1}),
        (
            {"n": "meta.n", "meta.by": "a.b"},
            {"body": "x", "meta": {"page": 1, "n": 7}, "a": {"b": "me"}},
        ),
        ({"meta": "m", "meta.by": "by"}, {"body": "x", "m": {"page": 1}, "n": 7, "by": "me"}),
    ],
)
def test_fields_are_renamed_and_moved(source, tmp_path, names, columns):
    vecconv.convert(source, "out.jsonl", rename=names, verify=True)
    first = json.loads((tmp_path / "out.jsonl").read_text().splitlines()[0])
    assert first == {"id": "a", "embedding": [1.0, 0.5], **columns}


def test_the_keys_and_the_vectors_can_be_renamed_in_a_typed_table(source, cli):
    parquet = pytest.importorskip("pyarrow.parquet")
    vecconv.convert(source, "in.parquet")
    flags = ["--rename=id=key", "--rename=embedding=v", "--rename=meta.page=page", "--verify"]
    assert cli("convert", "in.parquet", "out.parquet", *flags)[0] == 0
    second = {"key": "b", "v": [0.5, 1.0], "body": "y", "meta": {"by": "you"}, "n": 8, "page": None}
    assert parquet.read_table("out.parquet").to_pylist()[1] == second


@pytest.mark.parametrize(
    ("names", "problem"),
    [
        ({"body": "n"}, "two fields the name 'n'"),
        ({"body": "id"}, "two fields the name 'id'"),
        ({"body": "z", "n": "z"}, "two fields the name 'z'"),
        ({"n": "meta.by"}, "two fields the name 'meta.by'"),
        ({"n": "body.n"}, "two fields the name 'body.n'"),
        ({"meta.absent": "z"}, "no field 'meta.absent'"),
        ({"absent": "z"}, "no field 'absent'"),
        ({"n": ""}, "is no name"),
        (["n"], "takes OLD=NEW"),
    ],
)
def test_a_clash_or_an_absent_field_is_refused(source, tmp_path, names, problem):
    with pytest.raises(vecconv.VecconvError, match=problem):
        vecconv.convert(source, "out.jsonl", rename=names)
    assert not (tmp_path / "out.jsonl").exists()
