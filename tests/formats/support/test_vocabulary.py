import gzip
import json

import pytest

import vecconv
from tests.support import KEYS, VALUES, assert_table, refusal

IDS = {"山": 2, "oak": 0, "élm": 1}
ADDED = [{"id": 2, "content": "山", "special": True}]


@pytest.fixture
def matrix(tmp_path):
    vecconv.save(tmp_path / "a.onlyvec", VALUES)
    return tmp_path / "a.onlyvec"


@pytest.mark.parametrize(
    "vocabulary",
    [
        IDS,
        KEYS,
        {"added_tokens": None, "model": {"type": "BPE", "vocab": IDS, "merges": []}},
        {"added_tokens": ADDED, "model": {"type": "WordPiece", "vocab": {"oak": 0, "élm": 1}}},
        {"added_tokens": ADDED, "model": {"vocab": [["oak", 0.0], ["élm", -1.5], ["spare", 0]]}},
    ],
)
def test_each_kind_of_vocabulary(matrix, file, vocabulary):
    assert_table(vecconv.load(matrix, keys_file=file(json.dumps(vocabulary), "v.json")))


@pytest.mark.parametrize(
    ("name", "pack"),
    [("VOCAB.JSON", lambda data: b"\xef\xbb\xbf" + data), ("v.gz", gzip.compress), ("v", bytes)],
)
def test_as_people_save_it(matrix, file, name, pack):
    text = json.dumps(IDS, indent=2, ensure_ascii=False).replace("\n", "\r\n")
    assert_table(vecconv.load(matrix, keys_file=file(pack(text.encode()), name)))


def test_tokens_are_literal(matrix, file):
    keys = ["model", "\n", " Ġa"]
    vocabulary = file(json.dumps({key: row for row, key in enumerate(keys)}), "v.json")
    assert vecconv.load(matrix, keys_file=vocabulary).keys == keys


def test_tokens_that_python_hashes_alike_are_no_duplicates(matrix, file):
    keys = ["bk", "止", "c"]
    assert vecconv.load(matrix, keys_file=file(json.dumps(keys), "v.json")).keys == keys


def test_our_own_key_file_is_lines_whatever_the_keys(tmp_path, file):
    keys = ['{"a": 0,', '"b": 1,', '"c": 2}']
    vecconv.save(tmp_path / "a.onlyvec", VALUES, keys)
    assert vecconv.load(tmp_path / "a.onlyvec").keys == keys
    other = file('{"a": 0}\n{"b": 1}\n{"c": 2}\n', "keys")
    assert "ends in .txt" in refusal(vecconv.load, tmp_path / "a.onlyvec", keys_file=other)


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ('{"a": 0, "b": 1}', "has 3 rows, but v.json has 2 keys"),
        ('{"a": 0, "b": 1, "c": 99999999999}', "none has the id 2"),
        ('{"a": 1, "b": 2, "c": 3}', "none has the id 0"),
        ('{"a": 0, "b": 1, "c": 1}', "'b' and 'c' both have the id 1"),
        ('{"a": 0, "b": true}', "found 'b' and true"),
        ('{"a": -1}', "found 'a' and -1"),
        ('{"model_type": "bert"}', "a vocabulary is a vocab.json or a tokenizer.json"),
        ('{"model": {"vocab": 3}}', "expected a vocabulary, found 3"),
        ('{"model": {"vocab": {}}, "added_tokens": [7]}', "found 7 and null"),
        ('{"a": 0,\n"b"', "line 2, column 4: not valid JSON"),
        (b'{"\xff": 0}', "not valid UTF-8"),
    ],
)
def test_a_bad_vocabulary(matrix, file, content, problem):
    assert problem in refusal(vecconv.load, matrix, keys_file=file(content, "v.json"))
