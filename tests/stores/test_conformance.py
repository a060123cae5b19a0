"""What every store must do with a table, checked through its own client."""

import datetime as dt
import json
import shutil
import uuid
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import vecconv
from tests.stores.support import TEXTS, assert_holds, by_key, convert, save
from tests.support import (
    KEYS,
    VALUES,
    any_warnings,
    assert_table,
    random_table,
    refusal,
    remarks,
)

ODD_KEYS = ["", " ", "007", "7", "NULL", "a\tb\n", "'); DROP TABLE x; --", '"', "山😀", "A", "a"]
MOMENT = dt.datetime(2024, 2, 29, 12, 30, 1, 250_000)
TYPED = {
    "flag": pa.array([True, None, False]),
    "small": pa.array([-128, None, 127], pa.int8()),
    "count": pa.array([-(2**63), None, 2**63 - 1]),
    "huge": pa.array([0, None, 2**64 - 1], pa.uint64()),
    "half": pa.array([0.5, None, -2.0]).cast(pa.float16()),
    "ratio": pa.array([0.1, None, float("inf")]),
    "missing": pa.array([float("nan"), None, 1e-300]),
    "words": pa.array(["", None, "007"]),
    "kind": pa.array(["a", None, "a"]).dictionary_encode(),
    "raw": pa.array([b"\0\xff", None, b""]),
    "price": pa.array([Decimal("-1.50"), None, Decimal("0.01")], pa.decimal128(10, 2)),
    "day": pa.array([MOMENT.date(), None, dt.date(1, 1, 1)]),
    "moment": pa.array([MOMENT, None, MOMENT]),
    "zoned": pa.array([MOMENT, None, MOMENT], pa.timestamp("ms", "Asia/Tokyo")),
    "fine": pa.array([1, None, 10**18 + 1], pa.timestamp("ns", "UTC")),
    "clock": pa.array([MOMENT.time(), None, dt.time()]),
    "took": pa.array([dt.timedelta(days=40, microseconds=1), None, dt.timedelta(-1)]),
    "guid": pa.array([uuid.UUID(int=5).bytes, None, uuid.UUID(int=2**127).bytes], pa.uuid()),
    "labels": pa.array([["a", None], None, []]),
    "meta": pa.array([{"page": 1, "at": {"when": MOMENT, "raw": b"x"}}, None, {"page": None}]),
    "pairs": pa.array([[("b", 1), ("a", None)], None, []], pa.map_(pa.string(), pa.int64())),
    "nothing": pa.nulls(3),
}


def test_what_is_written_is_ready_to_search(db):
    keys, vectors = random_table(50, 8)
    report = save(db, vectors, keys, columns={"text": [f"t{n}" for n in range(50)]}, verify=True)
    assert (report.target_format, report.collection) == (db.name, "embeddings")
    assert (report.rows, report.columns, report.verified) == (50, ("text",), True)
    assert db.collections() == ["embeddings"]
    assert_holds(db, "embeddings", keys, vectors)
    assert {row["id"]: row["text"] for row in db.rows("embeddings")}[keys[7]] == "t7"
    with any_warnings():
        save(db, vectors, keys, collection_name="by_cosine", metric="cosine", verify=True)
    assert db.nearest("by_cosine", 3 * vectors[17]) == keys[17]


def test_what_its_client_wrote_is_read_and_no_byte_changes(db, cli, tmp_path):
    db.create("docs", KEYS, VALUES, TEXTS)
    before = db.state()
    wanted = {k: (v.tobytes(), {"text": t}) for k, v, t in zip(KEYS, VALUES, TEXTS, strict=True)}
    assert by_key(vecconv.load(db.location)) == by_key(vecconv.open(db.location)) == wanted
    assert sorted(key for b in vecconv.batches(db.location) for key in b.keys) == sorted(KEYS)
    found = json.loads(cli("inspect", db.location, "--json")[1])
    facts = [found[name] for name in ("format", "collection", "rows", "dim", "columns")]
    assert facts == [db.name, "docs", 3, 3, ["text"]]
    assert cli("inspect", db.location, "--check")[0] == 0
    assert cli("get", db.location, "élm")[1].split() == ["élm", "1.5", "0.25", "-0.75"]
    assert "山" in cli("similar", db.location, "oak")[1]
    assert cli("convert", db.location, tmp_path / "out.parquet", "--verify")[0] == 0
    assert by_key(vecconv.load(tmp_path / "out.parquet")) == wanted
    assert cli("diff", db.location, tmp_path / "out.parquet")[0] == 0
    assert len(vecconv.load(db.location, limit=2)) == 2
    assert db.state() == before


def test_a_local_one_is_recognised_by_content(db, tmp_path):
    if not isinstance(db.location, Path):
        pytest.skip("it is on a server")
    save(db)
    moved = shutil.move(db.location, tmp_path / "it's an [odd] #name%41.bin")
    assert vecconv.inspect(moved).format == db.name


def test_many_pages_and_every_bit(db):
    keys = [*ODD_KEYS, *(f"k{row}" for row in range(2000))]
    vectors = random_table(len(keys), 600)[1]
    vectors[0, :4] = np.array([0x80000000, 1, 0x00800000, 0x15AE43FD], "u4").view("f4")
    with any_warnings():
        save(db, vectors, keys, verify=True)
    table = vecconv.load(db.location)
    assert by_key(table) == {k: (v.tobytes(), {}) for k, v in zip(keys, vectors, strict=True)}
    assert list(table.keys) == keys or not db.keeps_order
    assert len(list(vecconv.batches(db.location))) > 1


@pytest.mark.parametrize("half", [0, 1])
def test_typed_columns_come_back_and_any_change_is_reported(db, half):
    columns = dict(list(TYPED.items())[half::2])
    with any_warnings():
        report = save(db, columns=columns, verify=True, allow_loss=True)
        again = {name: column[:1] for name, column in columns.items()}
        save(db, VALUES[:1], ["again"], columns=again, append=True, verify=True, allow_loss=True)
    table = vecconv.load(db.location).to_arrow()
    table = table.take([table["id"].to_pylist().index(key) for key in KEYS])
    for name, given in columns.items():
        found = table[name].combine_chunks()
        if name not in ("kind", "nothing") and found.type != given.type and name != "labels":
            assert any(f"'{name}'" in line for line in report.remarks), name
        if name == "guid":
            assert list(map(str, found.to_pylist())) == list(map(str, given.to_pylist()))
        elif name == "missing" and found.null_count == 2:
            assert any("SQLite has no NaN" in line for line in report.remarks)
        elif name == "nothing":
            assert found.null_count == 3
        else:
            assert repr(found.cast(given.type).to_pylist()) == repr(given.to_pylist()), name


def test_columns_from_json_keep_their_values(db, file):
    cells = [{"n": 1, "meta": {"a": [1, 2], "b": "x"}}, {"n": None, "meta": None}, {"late": "z"}]
    lines = [
        {"id": k, "embedding": v.tolist(), **c} for k, v, c in zip(KEYS, VALUES, cells, strict=True)
    ]
    with any_warnings():
        convert(file("".join(json.dumps(line) + "\n" for line in lines)), db, verify=True)
    found = by_key(vecconv.load(db.location))
    empty = dict.fromkeys(("n", "meta", "late"))
    assert [found[key][1] for key in KEYS] == [empty | row for row in cells]


def test_a_column_of_mixed_types_comes_back(db, file):
    cells = [{"any": 1, "odd": {}}, {"any": "1", "odd": {"a": [1, "x"]}}, {"any": [1], "odd": None}]
    lines = [
        json.dumps({"id": k, "embedding": v.tolist(), **c}) + "\n"
        for k, v, c in zip(KEYS, VALUES, cells, strict=True)
    ]
    with any_warnings():
        convert(file("".join(lines[:2])), db, verify=True)
        convert(file(lines[2], "more.jsonl"), db, append=True, verify=True)
    found = by_key(vecconv.load(db.location))
    assert [found[key][1] for key in KEYS] == cells


def test_integer_keys_and_metadata_come_back(db, tmp_path):
    with any_warnings():
        save(db, keys=[5, 2**63 - 1, 0], meta={"model": 'it\'s "x" */ \\ 山'}, verify=True)
    vecconv.convert(db.location, tmp_path / "out.parquet")
    assert sorted(pq.read_table(tmp_path / "out.parquet")["id"].to_pylist()) == [0, 5, 2**63 - 1]
    assert vecconv.inspect(db.location).metadata == {"model": 'it\'s "x" */ \\ 山'}


def test_rows_without_keys(db):
    if not db.keyless:
        with remarks("needs keys"):
            save(db, keys=None, verify=True)
        assert sorted(vecconv.load(db.location).keys) == ["0", "1", "2"]
        return
    save(db, keys=None, columns={"text": TEXTS}, verify=True)
    save(db, keys=None, columns={"text": TEXTS}, append=True, verify=True)
    assert_table(vecconv.load(db.location), None, np.concatenate([VALUES, VALUES]))


def test_no_rows(db):
    save(db, np.empty((0, 4), np.float32), [], verify=True)
    assert vecconv.load(db.location).vectors.shape == (0, 4)


def test_several_collections_are_listed_and_chosen(db):
    db.create("theirs", KEYS, VALUES, TEXTS)
    save(db, -VALUES, collection_name="ours")
    assert "'ours', 'theirs'; choose with --collection" in refusal(vecconv.load, db.location)
    assert "no collection 'other'" in refusal(vecconv.load, db.location, collection="other")
    assert vecconv.load(db.location, collection="ours")["oak"].tolist() == (-VALUES[0]).tolist()


def test_odd_names_are_quoted(db):
    columns = dict.fromkeys(db.odd_column_names, TEXTS)
    for name in db.odd_names:
        with any_warnings():
            save(db, collection_name=name, columns=columns, verify=True)
            more = {column: ["x"] for column in columns}
            save(db, VALUES[:1], ["new"], collection_name=name, columns=more, append=True)
        found = by_key(vecconv.load(db.location, collection=name))
        assert found["oak"] == (VALUES[0].tobytes(), dict.fromkeys(columns, TEXTS[0]))
    assert sorted(db.collections()) == sorted(db.odd_names)


def test_a_long_name_is_kept_whole_or_refused(db):
    name = "n" * 600
    try:
        save(db, collection_name=name)
    except vecconv.VecconvError:
        assert db.collections() == []
    else:
        assert db.collections() == [name]


def test_the_metric_is_the_sources_and_never_a_guess(db, client_of):
    from vecconv.api.load import _parse_options, inputs_of, plan_job, read
    from vecconv.core.context import Context

    def metric(place):
        inputs = inputs_of(place, None, _parse_options({})[0], (context := Context()).notes)
        with read(plan_job(inputs), context) as reading:
            return reading.schema.metric

    second, third = client_of(type(db)), client_of(type(db))
    with any_warnings():
        save(db, metric="l2")
        convert(db.location, second, metric=None)
        save(third, np.eye(3, dtype="f4"), metric=None)
    fixed = {"sqlite": "cosine", "milvus": "cosine", "chroma": "dot", "qdrant": "dot"}.get(db.name)
    assert [metric(each.location) for each in (db, second, third)] == ["l2", "l2", fixed]


def test_progress_reaches_its_total(db, tmp_path, monkeypatch):
    save(db)
    seen = []
    monkeypatch.setattr("vecconv.core.progress._is_terminal", lambda: True)
    monkeypatch.setattr("vecconv.core.progress.Progress.set_bytes", lambda _, *at: seen.append(at))
    vecconv.convert(db.location, tmp_path / "out.vecl")
    assert seen[-1] == (VALUES.nbytes, VALUES.nbytes)


def test_it_is_listed(db, cli):
    listed = {entry["name"]: entry for entry in json.loads(cli("formats", "--json")[1])}
    assert listed[db.name]["database"]


def test_an_ordinary_write_warns_of_nothing(db):
    columns = {"text": ["a", "b", "c"], "tags": [["x"], [], None], "meta": [{"n": 0.1}] * 3}
    assert save(db, columns=columns, verify=True).warnings == ()
    assert save(db, VALUES[:1], ["again"], append=True).warnings == ()
    assert save(db, columns=columns, overwrite=True).warnings == ()
