"""Keyword arguments are typed for an editor, and checked when they are given."""

import runpy
from pathlib import Path
from typing import get_args, get_type_hints

import numpy as np
import pytest

import vecconv
from tests.support import KEYS, VALUES, WORD2VEC, assert_table, refusal
from vecconv.core.errors import UsageError

ROOT = Path(__file__).parents[2]


def test_the_typed_keywords_are_current():
    script = runpy.run_path(str(ROOT / "scripts" / "write_keywords.py"))
    assert script["MODULE"].read_text("utf-8") == script["source"](), (
        "run scripts/write_keywords.py"
    )


@pytest.mark.parametrize("name", [name for name in vecconv.__all__ if name.islower()])
def test_every_function_declares_its_keywords(name):
    hints = get_type_hints(getattr(vecconv, name))
    (keywords,) = get_args(hints.get("options") or hints["read_options"])
    assert "key" in keywords.__optional_keys__


@pytest.mark.parametrize(
    "options",
    [
        {"overwrite": "false"},
        {"normalize": 2},
        {"duplicates": 3},
        {"select": KEYS, "missing": None},
        {"on_bad_key": None},
        {"dtype": 3},
        {"limit": True},
        {"limit": "3"},
        {"dim": np.array([1, 2])},
        {"key": 0},
        {"keep": [0]},
        {"keep": 3},
        {"select": 3},
        {"meta": 3},
        {"keys_file": 0},
        {"has_header": "no"},
        {"target_format": 3},
    ],
    ids=str,
)
def test_a_value_of_another_type_is_refused(file, options):
    old = file("old", "out.parquet")
    with pytest.raises(UsageError, match=r"must be|cannot be|takes"):
        vecconv.convert(file(WORD2VEC), old, **{"overwrite": True, **options})
    assert old.read_text() == "old"


def test_numpy_numbers_and_truth_values_are_taken(file):
    table = vecconv.load(file(WORD2VEC), limit=np.int8(2), normalize=np.False_, ignore_count=0)
    assert_table(table, KEYS[:2], VALUES[:2])
    assert "check must be True or False" in refusal(vecconv.inspect, file(WORD2VEC), check="no")


def test_keys_must_have_an_order_and_may_not_relabel_a_dict(tmp_path):
    out, rows = tmp_path / "a.vec", dict(zip(KEYS, VALUES, strict=True))
    assert "not set" in refusal(vecconv.save, out, VALUES, set(KEYS))
    assert "a dict has its own keys" in refusal(vecconv.save, out, rows, KEYS[::-1])
    vecconv.save(out, rows, rows.keys())
    assert_table(vecconv.load(out))
