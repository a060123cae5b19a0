import json
import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from vecconv.core.batch import Schema
from vecconv.core.description import Description, NewerDescription, VectorColumn

GUIDE = Path(__file__).parents[2] / "docs" / "byte-layouts.md"
FULL = Description(
    48,
    np.dtype("int8"),
    True,
    integer_keys=False,
    key_name="k",
    vector_name="v",
    text_name="",
    collection_name="docs",
    metric="l2",
    metadata={"model": "山"},
    scale=0.1,
    bits=380,
    framework="langchain",
    column_types={"n": pa.int8(), "at": pa.timestamp("ms", "UTC"), "x": pa.list_(pa.uuid())},
    further_vectors={"terms": VectorColumn("sparse", "dot"), "x": VectorColumn("dense")},
    settings={"chroma": {"ef_search": 50}},
)


def test_every_item_comes_back_and_is_documented():
    form = json.loads(json.dumps(FULL.to_json()))
    assert Description.from_json(form) == FULL
    assert len(form) == len(FULL.items) + 1
    assert all(f"`{name}`" in GUIDE.read_text("utf-8") for name in form)


def test_the_guides_example_is_the_stored_form():
    form = json.loads(re.search(r"```json\n(.*?)```", GUIDE.read_text("utf-8"), re.DOTALL)[1])
    found = Description.from_json(form)
    assert (found.to_json(), found.model, found.text_name) == (form, "all-MiniLM-L6-v2", "body")


def test_what_is_absent_null_or_unknown_is_not_stated():
    assert Description().to_json() == {"version": 1}
    assert Description.from_json({"version": 1, "metric": None, "new": [1]}) == Description()


@pytest.mark.parametrize("name", ["bfloat16", "float16", "uint8"])
def test_types_of_values(name):
    assert Description.from_json({"dtype": name}).dtype.name == name


@pytest.mark.parametrize(
    "item",
    [
        {"version": "1"},
        {"dim": True},
        {"dim": 0},
        {"dtype": "object"},
        {"dtype": 4},
        {"key": 1},
        {"metadata": {"a": 1}},
        {"metadata": ["ab"]},
        {"scale": float("nan")},
        {"scale": 10**400},
        {"column_types": {"a": "text"}},
        {"column_types": {"a": {"arrow": "AAAA"}}},
        {"further_vectors": {"a": "dense"}},
        {"further_vectors": {"a": {"kind": "odd"}}},
    ],
)
def test_a_malformed_item_is_named(item):
    with pytest.raises(ValueError, match=next(iter(item))):
        Description.from_json(item)


def test_a_later_version_is_refused():
    with pytest.raises(NewerDescription, match="newer vecconv"):
        Description.from_json({"version": 2})


def test_a_schema_describes_only_what_it_still_has():
    gone = {"key_name": "k", "text_name": "t", "bits": 8, "column_types": {"t": pa.string()}}
    schema = Schema(3, np.dtype("f4"), False, metric="dot", **gone)
    assert schema.description == Description(3, np.dtype("f4"), False, metric="dot")
