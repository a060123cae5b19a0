"""Chunks of base64 records or of bulk pairs that are read at once give what the full rules do."""

import base64
import json
import random
from functools import partial

import numpy as np
import pytest

from tests.formats.test_runs import outcome
from vecconv.formats.bulk.actions import BulkParser
from vecconv.formats.records import sample
from vecconv.formats.records.runs import RunReader
from vecconv.formats.records.scan import RecordParser


def batch_lines(row, odd, spelling="base64"):
    values = np.float32([0.25, -0.5, row / 64, 0.125])
    packed = values.tobytes().hex() if spelling == "hex" else base64.b64encode(values).decode()
    item = {"object": "embedding", "index": 0, "embedding": packed if spelling else values.tolist()}
    response = {"status_code": 200, "body": {"data": [item], "model": "m"}}
    record = {"id": f"r{row}", "custom_id": f"k{row}", "response": response, "error": None}
    changes = [
        *((item, {"index": index}) for index in (1, False, 0.0, None)),
        *((item, {"embedding": cell}) for cell in (packed[:-4], "!" + packed[1:], [1, 2, 3, 4.5])),
        (item, {"late": [1, 2]}),
        (response, {"status_code": 500}),
        (response["body"], {"data": [item, {**item, "index": 1}]}),
        (response["body"], {"data": [item, 7]}),
        (response["body"], {"data": []}),
        (response["body"], {"error": {"message": "no"}}),
        (record, {"custom_id": None}),
        (record, {"extra": 2**70}),
    ]
    if odd is not None:
        dict.update(*changes[odd % len(changes)])
    return [record]


def bulk_lines(row, odd):
    action, document = {"_index": "x", "_id": f"k{row}"}, {"n": row, "embedding": [0.5, row, 1.5]}
    changes = [
        *((action, more) for more in ({"_id": None}, {"routing": "r"}, {"version": 1}, {"_id": 7})),
        *((document, more) for more in ({"_id": "other"}, {"_index": "x"}, {"late": [1]})),
        (document, {"embedding": [1.5]}),
    ]
    lines = [{"index": action}, document]
    if odd is not None and odd % 10 < len(changes):
        dict.update(*changes[odd % 10])
    elif odd is not None:
        del lines[odd % 2]
    return lines


@pytest.mark.parametrize(
    ("lines", "parser"),
    [
        (batch_lines, RunReader),
        (partial(batch_lines, spelling=None), RunReader),
        (partial(batch_lines, spelling="hex"), RecordParser),
        (bulk_lines, BulkParser),
    ],
)
def test_reading_at_once_changes_nothing(lines, parser, file, chunk_bytes, monkeypatch):
    monkeypatch.setattr(sample, "SAMPLED_ROWS", 6)
    chunk_bytes(700)
    name = "_add" if parser is RunReader else "_at_once"
    at_once, taken, chance = getattr(parser, name), [], random.Random(0)

    def counted(*arguments):
        taken.append(is_taken := at_once(*arguments))
        return is_taken

    for odd in range(30):
        where = chance.randrange(8, 24)
        rows = [line for row in range(24) for line in lines(row, odd if row == where else None)]
        path = file("".join(json.dumps(row) + "\n" for row in rows).encode(), "rows.jsonl")
        options = {"on_bad_row": "skip" if odd < 15 else "error"}
        monkeypatch.setattr(parser, name, counted)
        found = outcome(path, **options)
        monkeypatch.setattr(parser, name, lambda *_: False)
        assert found == outcome(path, **options), odd
    assert sum(taken) > len(taken) / 2
    assert not all(taken)


@pytest.mark.parametrize("slash", ["/", "\\/"])
@pytest.mark.parametrize("dim", [30, 31, 32])
def test_base64_gives_its_bytes_and_a_late_record_may_have_many(dim, slash, file, chunk_bytes):
    chunk_bytes(3000)
    matrix = np.random.default_rng(0).standard_normal((1300, dim), np.float32)
    groups = np.split(matrix, [*range(1, 1100), *range(1150, 1300)])
    items = [[{"embedding": base64.b64encode(row).decode()} for row in rows] for rows in groups]
    text = "".join(json.dumps({"data": each}) + "\n" for each in items).replace("/", slash)
    assert outcome(file(text.encode(), "rows.jsonl"))[1] == matrix.tobytes()
