import json

import pytest

import vecconv
from tests.formats.test_records import ROWS, as_base64, lines, read_lines
from tests.support import KEYS, VALUES, assert_table, refusal, warns
from vecconv.formats.records import sample as record_sample


def indexed(key, values, verb="index", **parameters):
    return [{verb: {"_id": key, **parameters}}, {"embedding": values, "title": "on " + str(key)}]


OPERATIONS = [line for row in ROWS for line in indexed(*row)]
TEXT = lines(OPERATIONS)
LAYOUTS = {
    "lines": TEXT,
    "windows": "\ufeff" + TEXT.replace("\n", "\r\n\r\n").rstrip(),
    "array": json.dumps(OPERATIONS),
    "pretty": lines(OPERATIONS, indent=2),
    "verbs": lines(
        [
            *indexed(*ROWS[0], "create"),
            {"update": {"_id": KEYS[1]}},
            {"doc": indexed(*ROWS[1])[1], "doc_as_upsert": True},
            *indexed(KEYS[2], as_base64(ROWS[2][1])),
        ]
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(file, chunk_bytes, layout):
    for name, size in [("in.ndjson", 1), ("in.json", 50), ("in.jsonl", 90), ("nameless", 4096)]:
        chunk_bytes(size)
        path = file(LAYOUTS[layout], name)
        table = vecconv.load(path)
        assert_table(table)
        assert table.columns == {"title": ["on " + key for key in KEYS]}
        assert vecconv.inspect(path).format == "bulk"


def test_records_with_a_field_called_index_are_not_bulk(file):
    for vector in (lambda values: values, as_base64):
        path = file(lines({"index": {"id": k, "embedding": vector(v)}} for k, v in ROWS))
        assert_table(vecconv.load(path))


def test_index_and_routing_go_back_into_the_action(file, tmp_path):
    given = [line for row in ROWS for line in indexed(*row, _index="plants", routing="r")]
    path, out = file(lines(given)), tmp_path / "out"
    assert list(vecconv.load(path).columns) == ["_index", "_routing", "title"]
    vecconv.convert(path, out, target_format="bulk", verify=True)
    assert read_lines(out) == given
    assert out.read_bytes().endswith(b"}\n")


def test_the_actions_id_is_the_key_whatever_the_document_has(file):
    text = lines(x for k, v in ROWS for x in ({"index": {"_id": k}}, {"id": 7, "embedding": v}))
    table = vecconv.load(file(text))
    assert_table(table)
    assert table.columns == {"id": [7] * 3}


@pytest.mark.parametrize(("name", "keys"), [("id", KEYS), ("title", KEYS), ("text", None)])
def test_actions_without_ids(file, name, keys):
    action = {"index": {"_index": "plants"}}
    text = lines(x for k, v in ROWS for x in (action, {name: k, "embedding": v}))
    assert_table(vecconv.load(file(text)), keys)
    assert_table(vecconv.load(file(text), key=name))


def test_idle_deletes_pass_and_other_parameters_are_reported(file):
    delete = lines([{"delete": {"_id": "gone"}}])
    assert_table(vecconv.load(file(delete + TEXT + delete)))
    text = lines(line for row in ROWS for line in indexed(*row, pipeline="p"))
    with warns("parameters were dropped: 3.*'pipeline'"):
        assert_table(vecconv.load(file(text)))


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (indexed("x", [1, 2, 3])[:1], "line 3: expected a document after the action"),
        (indexed("x", [1, 2, 3])[1:], "line 3: expected an action"),
        (indexed("x", [1, 2]), "line 4: key 'x': expected 3 values"),
        (indexed(None, [1, 2, 3]), "line 4: the key in '_id' is null"),
        ([{"update": {"_id": "x"}}, {"script": "s"}], "line 4: expected an update with a 'doc'"),
        ([{"index": {"_id": "x"}}, {"_id": "y", "embedding": [1, 2, 3]}], "differ in '_id'"),
    ],
)
def test_a_bad_pair_spoils_no_other(file, chunk_bytes, bad, words):
    path = file(lines([*OPERATIONS[:2], *bad, *OPERATIONS[2:]]))
    for size in (7, 4096):
        chunk_bytes(size)
        assert words in refusal(vecconv.load, path)
        with warns("bad rows skipped: 1"):
            assert_table(vecconv.load(path, on_bad_row="skip"))


@pytest.mark.parametrize("start", ["// exported\n", '{"ind\n{"embedding": [1, 2, 3]}\n'])
def test_a_bad_first_line_does_not_hide_the_format(file, start):
    path = file(start + TEXT, "in.ndjson")
    assert "line 1: " in refusal(vecconv.load, path)
    with warns("bad rows skipped"):
        assert_table(vecconv.load(path, on_bad_row="skip"))


def test_refusals(file):
    assert "line 5: expected a document" in refusal(vecconv.load, file(lines(OPERATIONS[:5])))
    assert "no action line" in refusal(vecconv.load, file(lines([{"delete": {"_id": "x"}}])))
    assert "has a dense vector" in refusal(vecconv.load, file(lines(indexed("x", None))))


def test_a_late_field_travels(file, tmp_path, monkeypatch):
    monkeypatch.setattr(record_sample, "SAMPLED_ROWS", 2)
    given = [*OPERATIONS[:5], OPERATIONS[5] | {"late": [1, 2.5]}]
    vecconv.convert(file(lines(given)), tmp_path / "out", target_format="bulk", verify=True)
    assert read_lines(tmp_path / "out") == given


def test_what_a_server_would_reject(file, tmp_path):
    with warns("a server will reject.*: 2"):
        vecconv.save(tmp_path / "a", VALUES, ["", "é" * 256, "é" * 257], format="bulk")
    path = file(lines({"id": 1, "_id": k, "embedding": v} for k, v in ROWS))
    assert "--key _id" in refusal(vecconv.convert, path, tmp_path / "b", target_format="bulk")
    vecconv.convert(path, tmp_path / "b", target_format="bulk", key="_id")
    assert_table(vecconv.load(tmp_path / "b"))
