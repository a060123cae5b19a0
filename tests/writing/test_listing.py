"""The keys that `diff --out` lists."""

import csv
import json
from pathlib import Path

import pytest

import vecconv

KEYS = ["=1+1", "-5", "@bob"]


def listed(name):
    old = {"kept": [1.0, 2.0]}
    vecconv.diff(old, old | dict.fromkeys(KEYS, old["kept"]), out=name)
    return Path(name).read_text("utf-8").splitlines()


@pytest.mark.parametrize(("name", "dialect"), [("a.csv", "excel"), ("a.tsv", "excel-tab")])
def test_a_spreadsheet_would_run_none(name, dialect):
    rows = csv.DictReader(listed(name), dialect=dialect)
    assert [row["id"] for row in rows] == ["'=1+1", "-5", "@bob"]


def test_json_lines_has_them_as_they_are():
    assert [json.loads(line)["id"] for line in listed("a.jsonl")] == KEYS
