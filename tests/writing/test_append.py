import subprocess

import numpy as np
import pytest

import vecconv
from tests.support import KEYS, VALUES, VECCONV, assert_table, random_table, refusal, warns

MORE = "ash 1 2 3\nfir 4 5 6\n"
BOTH = [*KEYS, "ash", "fir"], np.vstack([VALUES, np.float32([[1, 2, 3], [4, 5, 6]])])


@pytest.fixture
def store(tmp_path):
    vecconv.save(tmp_path / "a.vecl", VALUES, KEYS, meta={"model": "m"}, append=True)
    return tmp_path / "a.vecl"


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
    with warns(f"holds {dtype}, so the new values were narrowed"):
        vecconv.save(store, vectors[30:], keys[30:], append=True)
    assert store.read_bytes() == (tmp_path / "whole.vecl").read_bytes()


def test_duplicates_span_old_and_new(file, store):
    update = file("oak 7 8 9\n")
    assert "duplicate of row 1" in refusal(
        vecconv.convert, update, store, append=True, duplicates="error"
    )
    with warns("rows dropped"):
        vecconv.convert(update, store, append=True, duplicates="last")
    assert_table(vecconv.load(store), [*KEYS[1:], "oak"], np.float32([*VALUES[1:], [7, 8, 9]]))
    with warns("duplicate keys: 1"):
        vecconv.convert(update, store, append=True)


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


def test_text_that_would_lose_digits_on_its_way_to_a_float64_store(file, tmp_path):
    vecconv.save(store := tmp_path / "a.vecl", VALUES, KEYS, dtype="float64")
    with warns("--dtype float64 keeps every digit"):
        vecconv.convert(file("ash 0.1 2 3\n"), store, append=True)
    vecconv.convert(file("fir 0.1 2 3\n"), store, append=True, dtype="float64")
    assert vecconv.open(store)["fir"][0] == 0.1


def test_duplicates_cannot_apply_to_a_keyless_store(file, tmp_path):
    vecconv.save(store := tmp_path / "a.vecl", VALUES)
    options = {"append": True, "drop_keys": True, "duplicates": "first"}
    assert "which --duplicates needs" in refusal(vecconv.convert, file(MORE), store, **options)


def test_a_misspelt_folder_does_not_start_a_second_store(file, tmp_path):
    message = refusal(vecconv.convert, file(MORE), tmp_path / "typo" / "a.vecl", append=True)
    assert ("cannot write: No such file" in message, (tmp_path / "typo").exists()) == (True, False)
