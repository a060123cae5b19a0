import json
import subprocess
from datetime import date

import numpy as np
import pyarrow as pa
import pytest

import vecconv
from tests.support import (
    KEYS,
    VALUES,
    VECCONV,
    assert_table,
    posix_only,
    random_table,
    refusal,
    refuses,
    remarks,
    warns,
)
from vecconv.core.batch import Batch, Schema
from vecconv.core.reading import Reading
from vecconv.formats.registry import format_named

MORE = "ash 1 2 3\nfir 4 5 6\n"
BOTH = [*KEYS, "ash", "fir"], np.vstack([VALUES, np.float32([[1, 2, 3], [4, 5, 6]])])


@pytest.fixture
def store(tmp_path):
    vecconv.save(tmp_path / "a.vecl", VALUES, KEYS, meta={"model": "m"}, append=True)
    return tmp_path / "a.vecl"


@posix_only
def test_rows_are_added_and_a_mapped_reader_keeps_the_old_table(cli, file, store):
    before = vecconv.open(store)
    status, _, said = cli("convert", file(MORE), store, "--append", "--meta", "day=2", "--verify")
    assert (status, "5 rows" in said, "2 more than before" in said) == (0, True, True)
    assert_table(after := vecconv.open(store), *BOTH)
    assert (after["fir"].tolist(), after.metadata) == ([4, 5, 6], {"model": "m", "day": "2"})
    assert_table(before)


def test_a_wrong_count_in_the_new_file_adds_its_rows_once(file, store):
    with warns("promises 1 row"):
        vecconv.convert(file("1 3\n" + MORE), store, append=True)
    assert_table(vecconv.load(store), *BOTH)


def test_what_does_not_fit_leaves_the_store_as_it_was(file, store, tmp_path):
    before = store.read_bytes()
    vecconv.save(other := tmp_path / "b.vecl", VALUES, list("xyz"), meta={"model": "other"})
    for source, options, cause in [
        (file("a 1 2\nb 3 4\n", "narrow"), {}, "rows of 2 values to rows of 3"),
        (file("1.5 2 3\n", "keyless"), {}, "without keys to rows with keys"),
        (file(MORE), {"drop_keys": True}, "without keys to rows with keys"),
        (file(MORE), {"dtype": "float16"}, "holds float32, not --dtype float16"),
        (file(MORE + "yew 1 x 3\n", "bad"), {}, "line 3"),
        (other, {}, "'model' is 'other' to rows where it is 'm'"),
        (store, {}, "is an input too"),
    ]:
        assert cause in refusal(vecconv.convert, source, store, append=True, **options)
    assert store.read_bytes() == before
    assert "does not apply" in refusal(vecconv.convert, other, tmp_path / "c.vec", append=True)


def test_a_damaged_store_is_not_given_fresh_checksums(file, store):
    store.write_bytes(store.read_bytes().replace(b"oak", b"oaf"))
    assert "checksum" in refusal(vecconv.convert, file(MORE), store, append=True)


@pytest.mark.parametrize("dtype", ["float16", "int8"])
def test_new_rows_take_the_stores_type_and_old_ones_stay(tmp_path, dtype):
    keys, vectors = random_table(40, 8)
    vecconv.save(tmp_path / "whole.vecl", vectors, keys, dtype=dtype)
    vecconv.save(store := tmp_path / "a.vecl", vectors[:30], keys[:30], dtype=dtype)
    with refuses(f"pass --dtype {dtype} to round them"):
        vecconv.save(store, vectors[30:], keys[30:], append=True)
    vecconv.save(store, vectors[30:], keys[30:], append=True, dtype=dtype)
    assert store.read_bytes() == (tmp_path / "whole.vecl").read_bytes()


def test_duplicates_span_old_and_new(file, store):
    update = file("oak 7 8 9\n")
    assert "duplicate of row 1" in refusal(
        vecconv.convert, update, store, append=True, duplicates="error"
    )
    with remarks("rows dropped"):
        vecconv.convert(update, store, append=True, duplicates="last")
    assert_table(vecconv.load(store), [*KEYS[1:], "oak"], np.float32([*VALUES[1:], [7, 8, 9]]))
    with warns("duplicate keys: 1"):
        vecconv.convert(update, store, append=True, duplicates="keep")


def test_appenders_at_once_lose_nothing(tmp_path):
    keys, vectors = random_table(8000, 200)
    for part in range(4):
        vecconv.save(tmp_path / f"{part}.bin", vectors[part::4], keys[part::4])
    commands = [[*VECCONV, "convert", f"{part}.bin", "a.vecl", "--append"] for part in range(4)]
    assert [p.wait() for p in [subprocess.Popen(c, cwd=tmp_path) for c in commands]] == [0] * 4
    table = vecconv.load(tmp_path / "a.vecl")
    assert len(table) == 8000
    assert np.array_equal(table[keys], vectors)


def test_a_killed_append_leaves_the_old_table_and_no_held_lock(file, store):
    command = [*VECCONV, "convert", "-", store, "--append"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        process.stdin.write(b"".join(b"k%d 1.5 2 3\n" % row for row in range(500_000)))
        process.kill()
    assert_table(vecconv.load(store))
    vecconv.convert(file(MORE), store, append=True)
    assert_table(vecconv.load(store), *BOTH)


def test_duplicates_cannot_apply_to_a_keyless_store(file, tmp_path):
    vecconv.save(store := tmp_path / "a.vecl", VALUES)
    options = {"append": True, "drop_keys": True, "duplicates": "first"}
    assert "which --duplicates needs" in refusal(vecconv.convert, file(MORE), store, **options)


def test_a_misspelled_folder_does_not_start_a_second_store(file, tmp_path):
    message = refusal(vecconv.convert, file(MORE), tmp_path / "typo" / "a.vecl", append=True)
    assert ("cannot write: " in message, (tmp_path / "typo").exists()) == (True, False)


def append_rows(path, keys, columns, **options):
    vecconv.save(
        path, VALUES[: len(keys)], keys, columns=columns, append=True, verify=True, **options
    )
    return vecconv.load(path).columns


def records(*rows):
    lines = ({"id": f"k{at}", "embedding": [1.5, 2, 3], **row} for at, row in enumerate(rows))
    return "".join(json.dumps(line) + "\n" for line in lines)


@pytest.mark.parametrize(
    ("kind", "old", "new"),
    [
        (pa.int8(), [1, None], [3, None]),
        (pa.string(), ["a", "b"], [None, None]),
        (pa.string_view(), ["a", "b"], ["c", None]),
        (pa.dictionary(pa.int8(), pa.string()), ["a", "b"], ["c", "a"]),
        (pa.list_(pa.float32(), 1), [[0.5], None], [[1.5], [2.5]]),
        (pa.struct({"a": pa.int64(), "b": pa.string()}), [None, None], [{"a": 1, "b": None}, None]),
    ],
)
@pytest.mark.parametrize("source", ["same type", "other type", "json"])
def test_new_values_take_the_type_of_the_stores_column(file, tmp_path, kind, old, new, source):
    append_rows(store := tmp_path / "a.vecl", ["x", "y"], {"c": pa.array(old, kind)})
    if source == "json":
        vecconv.convert(file(records(*({"c": v} for v in new)), "a.jsonl"), store, append=True)
    else:
        append_rows(
            store, ["v", "w"], {"c": pa.array(new, kind if source == "same type" else None)}
        )
    column = vecconv.load(store).columns["c"]
    assert (column.type, column) == (kind, old + new)


def test_a_column_is_widened_with_a_warning_or_refused(file, tmp_path):
    append_rows(store := tmp_path / "a.vecl", ["x"], {"c": pa.array([1], pa.int8())})
    with warns("'c' is int8 only in part, so all of it is int64"):
        assert append_rows(store, ["y"], {"c": [300]}) == {"c": [1, 300]}
    text = file(records({"c": "7"}), "a.jsonl")
    message = refusal(vecconv.convert, text, store, append=True)
    assert "'c' is string to rows where it is int64; leave it out with --keep" in message
    with warns("'c' is not in .*a.jsonl, and is null there"):
        vecconv.convert(text, store, append=True, keep="")
    assert vecconv.load(store).columns == {"c": [1, 300, None]}


def test_json_with_other_fields_onto_a_struct(tmp_path):
    append_rows(store := tmp_path / "a.vecl", ["x"], {"c": pa.array([{"a": 1}])})
    with warns("only in part"):
        columns = append_rows(store, ["y"], {"c": [{"b": "t"}]})
    assert columns == {"c": [{"a": 1, "b": None}, {"a": None, "b": "t"}]}


def test_typed_onto_json_leaves_the_old_values_as_they_were(tmp_path):
    append_rows(store := tmp_path / "a.vecl", ["x", "y"], {"c": [1.0, {"a": 1}]})
    assert repr(append_rows(store, ["z"], {"c": pa.array([2])})["c"]) == "[1.0, {'a': 1}, 2]"
    with warns(r"date32\[day\] only in part, so only its values are kept"):
        columns = append_rows(store, ["w"], {"c": pa.array([date(2024, 1, 2)])})
    assert columns == {"c": [1.0, {"a": 1}, 2, date(2024, 1, 2)]}


@pytest.mark.parametrize("typed", [list, pa.array])
def test_columns_that_only_one_side_has(store, typed):
    with warns("'a' is not in"):
        append_rows(store, ["x"], {"a": typed(["t"])})
    with warns("'[ab]' is not in"):
        columns = append_rows(store, ["y"], {"b": typed([1])})
    assert columns == {"a": [None] * 3 + ["t", None], "b": [None] * 4 + [1]}
    assert all(isinstance(column, list) == (typed is list) for column in columns.values())


@pytest.mark.parametrize("typed", [list, pa.array])
def test_a_column_that_turns_up_late_joins_the_stores(file, tmp_path, monkeypatch, typed):
    append_rows(store := tmp_path / "a.vecl", ["x"], {"c": typed([1])})
    schema = Schema(3, VALUES.dtype, has_keys=True, late_columns=True)
    batches = [Batch(VALUES, KEYS), Batch(VALUES[:1], ["y"], {"c": [2]})]
    monkeypatch.setattr(type(format_named("records")), "read", lambda *_: Reading(schema, batches))
    vecconv.convert(file(records({}), "a.jsonl"), store, append=True)
    assert vecconv.load(store).columns == {"c": [1, None, None, None, 2]}


def test_duplicates_last_updates_the_columns_too(tmp_path):
    def columns(*numbers):
        return {"at": pa.array(numbers, pa.timestamp("ns")), "meta": [{"n": n} for n in numbers]}

    append_rows(store := tmp_path / "a.vecl", KEYS, columns(1, 2, 3), dtype="int8")
    found = append_rows(store, ["oak"], columns(4), duplicates="last", dtype="int8")
    assert {"at": found["at"].array, "meta": found["meta"]} == columns(2, 3, 4)


def test_no_rows_on_either_side(tmp_path):
    none = {"a": pa.array([], pa.int8()), "b": []}
    append_rows(store := tmp_path / "a.vecl", [], none)
    append_rows(store, ["x"], {"a": [1], "b": [2.0]})
    columns = append_rows(store, [], none)
    assert (columns, columns["a"].type) == ({"a": [1], "b": [2.0]}, pa.int8())


def test_the_type_of_the_keys_holds_old_and_new(tmp_path):
    store, narrow = tmp_path / "a.vecl", ((np.int8([1]), "int8"), (np.int16([300]), "int16"))
    for keys, kind in (*narrow, ([2**40], "int64"), (["x"], "string")):
        vecconv.save(store, pa.table({"id": keys, "embedding": [VALUES[0]]}), append=True)
        assert vecconv.load(store).to_arrow()["id"].type == kind
