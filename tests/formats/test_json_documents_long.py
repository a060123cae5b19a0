"""Documents longer than a record may be, with the limits made small."""

import base64
import gzip
import json

import pytest

import vecconv
from tests.support import any_warnings, assert_table, random_table, refusal
from vecconv.formats.documents import finding, packed, text
from vecconv.formats.records import syntax

KEYS, VALUES = random_table(300, 8)
ROWS = VALUES.tolist()
TEXTS = ["\\" * (n % 4) + '"],' * (n % 3) for n in range(300)]
RECORDS = [{"id": k, "vector": v, "t": t} for k, v, t in zip(KEYS, ROWS, TEXTS, strict=True)]
BARE = [{"values": row} for row in ROWS]
INDEXED = [{"object": "embedding", "index": n, "embedding": row} for n, row in enumerate(ROWS)]


@pytest.fixture
def shrink_limits(monkeypatch):
    def shrink():
        for module in (text, finding):
            monkeypatch.setattr(module, "HEAD_BYTES", 5000)
        for module in (text, syntax):
            monkeypatch.setattr(module, "MAX_ROW_BYTES", 5000)
        for module in (text, packed):
            monkeypatch.setattr(module, "PIECE_BYTES", 61)

    return shrink


def contents(path, options):
    with any_warnings():
        table = vecconv.load(path, **options)
    columns = [(name, list(column)) for name, column in table.columns.items()]
    return table.keys, table.vectors.tobytes(), columns


@pytest.mark.parametrize(
    ("document", "options"),
    [
        ({"data": RECORDS}, {}),
        ({"a": 1, "result": {"points": RECORDS, "next": None}, "status": "ok"}, {}),
        ({"hits": {"n": [1], "hits": [{"_id": r["id"], "_source": r} for r in RECORDS]}}, {}),
        ({"vectors": BARE, "id": 7}, {}),
        ({"vectors": BARE, "about": {"name": "x"}}, {"key": "about.name"}),
        ({"vectors": BARE, "id": "a"}, {"vector": "vectors[2].values"}),
        ({"object": "list", "data": INDEXED[::-1], "model": "m"}, {}),
        ({"data": INDEXED, "model": "m"}, {"keep": "model,data.index"}),
        ({"other": [{"a": 1}], "data": RECORDS}, {"key": "data.t"}),
    ],
)
def test_a_long_wrapper_reads_as_a_short_one(file, shrink_limits, document, options):
    path = file(json.dumps(document, indent=1), "in.json")
    short = contents(path, options)
    assert short[1] in (VALUES.tobytes(), VALUES[2].tobytes())
    shrink_limits()
    assert contents(path, options) == short
    assert "cut short" in refusal(vecconv.load, file(path.read_text()[:-2]), **options)


def by_id(values):
    return dict(zip(KEYS, values, strict=True))


@pytest.mark.parametrize(
    "document",
    [
        {"t": TEXTS, "embeddings": ROWS, "ids": KEYS},
        {"t": [TEXTS], "embeddings": [ROWS], "ids": [KEYS]},
        {"t": by_id(TEXTS), "embedding_dict": by_id(ROWS)},
        {"embedding_dict": by_id(ROWS), "t": dict(reversed(by_id(TEXTS).items()))},
        by_id(RECORDS),
        {"t": TEXTS, "ids": KEYS, "matrix": base64.b64encode(VALUES.tobytes()).decode()},
    ],
)
@pytest.mark.parametrize("store", [bytes, gzip.compress])
def test_long_tables_in_files_and_streams(file, shrink_limits, document, store):
    shrink_limits()
    escaped = json.dumps(document).replace("/", "\\/").replace("+", "\\u002B")
    table = vecconv.load(file(store(escaped.encode()), "in"))
    assert_table(table, KEYS, VALUES)
    assert list(table.columns["t"]) == TEXTS


def test_the_limit_applies_to_a_row(file, shrink_limits):
    shrink_limits()
    path = file(json.dumps({"ids": ["a", "b"], "t": ["", "x" * 6000], "vectors": ROWS[:2]}))
    assert "the row is over the limit of 5,000 bytes" in refusal(vecconv.load, path)


def test_a_missing_index_is_refused(file, shrink_limits):
    shrink_limits()
    path = file(json.dumps({"data": INDEXED[1:]}))
    assert "expected the indexes 0 to 298" in refusal(vecconv.load, path)


def test_a_cut_first_line_makes_no_long_document(file, shrink_limits):
    shrink_limits()
    whole = [json.dumps({"data": RECORDS[n : n + 10]}) + "\n" for n in range(0, 300, 10)]
    with any_warnings():
        table = vecconv.load(file(whole[0][:-40] + "\n" + "".join(whole)), on_bad_row="skip")
    assert_table(table, KEYS, VALUES)
