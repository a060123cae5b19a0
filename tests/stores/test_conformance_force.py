"""In every store, --force replaces the rows and nothing else."""

from contextlib import nullcontext

import numpy as np
import pytest

import vecconv
from tests.stores.support import TEXTS, assert_holds, by_key, save
from tests.support import KEYS, VALUES, any_warnings, refusal, refuses
from vecconv.api.load import _parse_options, inputs_of, plan_job, read
from vecconv.core.context import Context

NEW_KEYS = ["oak", "y", "z"]
OLD = {"columns": {"text": TEXTS}, "metric": "l2", "meta": {"model": "A"}}
NEW = {"keys": NEW_KEYS, "columns": {"text": NEW_KEYS}, "metric": None, "overwrite": True}
UNIT_ROWS = np.eye(3, dtype="f4")  # which no store alters under cosine
MISFITS = {
    "width": ({"vectors": UNIT_ROWS[:, :2].copy()}, "2 values, not 3"),
    "columns": ({"columns": {"text": TEXTS, "page": [1, 2, 3]}}, "other columns"),
    "metric": ({"metric": "cosine"}, "by cosine, not l2"),
    "model": ({"meta": {"model": "B"}}, "model is 'B', not 'A'"),
}


def schema_of(db):
    inputs = inputs_of(db.location, None, _parse_options({})[0], (context := Context()).notes)
    with read(plan_job(inputs), context) as reading:
        return reading.schema


def takes_any_columns(db):
    return db.name in ("chroma", "milvus", "qdrant")


@pytest.mark.parametrize("is_attached", [False, True], ids=["bare", "attached"])
def test_rows_that_fit_keep_the_metric_and_the_metadata(db, is_attached):
    save(db, **OLD)
    if is_attached:
        db.attach("embeddings")
    save(db, -VALUES, **NEW, meta={"split": "test"}, verify=True)
    assert_holds(db, "embeddings", NEW_KEYS, -VALUES)
    assert sorted(row["text"] for row in db.rows("embeddings")) == NEW_KEYS
    assert db.collections() == ["embeddings"]
    assert not is_attached or db.is_attached("embeddings")
    schema = schema_of(db)
    assert schema.metric == "l2"
    assert (schema.metadata["model"], schema.metadata["split"]) == ("A", "test")


@pytest.mark.parametrize("is_attached", [False, True], ids=["bare", "attached"])
def test_rows_that_fit_keep_the_names(db, is_attached):
    if db.name in ("chroma", "qdrant"):
        pytest.skip("its keys have no name")
    save(db, **OLD, key_name="slug", vector_name="emb")
    if is_attached:
        db.attach("embeddings")
    save(db, -VALUES, **NEW, verify=True)
    assert (schema_of(db).key_name, schema_of(db).vector_name) == ("slug", "emb")
    assert by_key(vecconv.load(db.location))["y"] == ((-VALUES[1]).tobytes(), {"text": "y"})


def test_a_collection_of_its_own_client_is_refilled(db):
    db.create("docs", KEYS, VALUES, TEXTS)
    db.attach("docs")
    metric = schema_of(db).metric
    save(db, UNIT_ROWS, **NEW, collection_name="docs", verify=True)
    assert_holds(db, "docs", NEW_KEYS, UNIT_ROWS)
    assert db.is_attached("docs")
    assert schema_of(db).metric == metric


def test_a_model_is_recorded_there_or_said_to_be_dropped(db):
    db.create("docs", KEYS, VALUES, TEXTS)
    is_recorded = takes_any_columns(db)
    with nullcontext() if is_recorded else refuses("'model' is lost; pass --drop-meta"):
        save(db, UNIT_ROWS, **NEW, collection_name="docs", meta={"model": "A"})
    assert ("model" in schema_of(db).metadata) == is_recorded


@pytest.mark.parametrize("kind", MISFITS)
def test_rows_that_do_not_fit_replace_a_bare_collection(db, kind):
    save(db, **OLD)
    given = {"vectors": UNIT_ROWS} | NEW | MISFITS[kind][0]
    with any_warnings():
        save(db, **given, verify=True)
    assert_holds(db, "embeddings", NEW_KEYS, given["vectors"])
    schema = schema_of(db)
    assert schema.metric == (given["metric"] or "l2")
    assert sorted(vecconv.load(db.location).columns) == sorted(given["columns"])
    assert kind != "model" or schema.metadata["model"] == "B"


@pytest.mark.parametrize("kind", MISFITS)
def test_rows_that_do_not_fit_are_refused_by_any_other_and_the_advice_works(db, kind):
    if kind == "columns" and takes_any_columns(db):
        pytest.skip("any columns fit")
    save(db, **OLD)
    db.attach("embeddings")
    given = {"vectors": UNIT_ROWS} | NEW | MISFITS[kind][0]
    before, message = db.state(), refusal(save, db, **given)
    assert db.state() == before
    assert MISFITS[kind][1] in message
    assert "by_text" in message
    assert "--collection-name" in message
    db.obey(message.partition("drop it first: ")[2])
    assert db.collections() == []
    with any_warnings():
        save(db, **given | {"metric": given["metric"] or "l2"})
    assert_holds(db, "embeddings", NEW_KEYS, given["vectors"])


def test_rows_of_another_model_are_not_appended(db):
    save(db, **OLD)
    more = {"keys": ["x", "y", "z"], "append": True, "metric": None}
    assert "is 'B' to rows where it is 'A'" in refusal(save, db, **more, meta={"model": "B"})
    assert_holds(db, "embeddings")
    assert save(db, **more, meta={"model": "A"}).rows == 6


def test_nor_to_a_vecl_file(tmp_path):
    vecconv.save(path := tmp_path / "a.vecl", VALUES, KEYS, meta={"model": "A"})
    before, more = path.read_bytes(), {"append": True, "meta": {"model": "B"}}
    message = refusal(vecconv.save, path, VALUES, ["x", "y", "z"], **more)
    assert "is 'B' to rows where it is 'A'" in message
    assert path.read_bytes() == before
