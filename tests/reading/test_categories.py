"""The values of dropped rows do not stay behind in a dictionary."""

import lance
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import vecconv
from tests.support import any_warnings

LEVELS = ["low", "SECRET", "mid", "unused", "high"]
VALUES = ["high", "high", "low", "mid", "SECRET", "SECRET"]
OUTPUTS = ["out.parquet", "out.arrow", "out.arrows", "out.vecl", "out.lance"]


def categorical(ordered=False):
    indices = pa.array([LEVELS.index(value) for value in VALUES], pa.int8())
    return pa.DictionaryArray.from_arrays(indices, LEVELS, ordered=ordered)


def source(folder, column, keys="abcdef", last=None):
    vectors = [*np.eye(4, dtype="f4").tolist(), *[last or [1.0, 0, 0, 0]] * 2]
    table = pa.table({"id": list(keys), "embedding": vectors, "n": range(6), "level": column})
    with pa.ipc.new_file(path := folder / "in.arrow", table.schema) as writer:
        writer.write_table(table, max_chunksize=1)
    return path


def column_of(path):
    if path.suffix == ".vecl":
        return vecconv.load(path).to_arrow()["level"]
    read = {
        ".parquet": pq.read_table,
        ".arrow": lambda path: pa.ipc.open_file(path).read_all(),
        ".arrows": lambda path: pa.ipc.open_stream(path).read_all(),
        ".lance": lambda path: lance.dataset(path).to_table(),
    }
    return read[path.suffix](path)["level"]


def assert_no_secret(path):
    for file in filter(lambda file: file.is_file(), [path, *path.rglob("*")]):
        assert b"SECRET" not in file.read_bytes()
    assert "SECRET" not in "".join(map(str, column_of(path).chunks))


@pytest.mark.parametrize("name", OUTPUTS)
@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize(
    ("given", "options"),
    [
        ({}, {"where": "n < 4"}),
        ({}, {"limit": 4}),
        ({}, {"select": list("abcd")}),
        ({}, {"near_duplicates": 0.99}),
        ({"keys": "abcdaa"}, {"duplicates": "first"}),
        ({"last": [1.0]}, {"on_bad_row": "skip"}),
    ],
)
def test_dropped_rows_leave_no_category(tmp_path, name, ordered, given, options):
    path, out = source(tmp_path, categorical(ordered), **given), tmp_path / name
    with any_warnings():
        vecconv.convert(path, out, verify=True, **options)
    assert_no_secret(out)
    assert column_of(out).to_pylist() == VALUES[:4]
    if ordered and name != "out.lance":  # which reorders the categories as it joins batches
        assert column_of(out).combine_chunks().dictionary.to_pylist() == ["low", "mid", "high"]


@pytest.mark.parametrize("name", OUTPUTS)
@pytest.mark.parametrize("options", [{"where": "n < 4"}, {"limit": 4}])
def test_nor_in_a_nested_dictionary(tmp_path, name, options):
    lists = pa.ListArray.from_arrays(list(range(7)), categorical())
    nested = pa.StructArray.from_arrays([lists, categorical(ordered=True)], ["tags", "own"])
    vecconv.convert(source(tmp_path, nested), out := tmp_path / name, **options)
    assert_no_secret(out)
    assert column_of(out).to_pylist() == nested.to_pylist()[:4]


def test_nor_from_a_joined_table(tmp_path):
    vecconv.save(own := tmp_path / "own.vecl", np.eye(4, dtype="f4"), list("abcd"))
    other = pa.table({"id": list("abcdef"), "level": categorical()})
    pq.write_table(other, joined := tmp_path / "other.parquet")
    with any_warnings():
        vecconv.convert(own, out := tmp_path / "out.vecl", join=joined)
    assert_no_secret(out)


@pytest.mark.parametrize("ordered", [False, True])
def test_nor_in_a_table_that_was_loaded_first(tmp_path, ordered):
    table = vecconv.load(source(tmp_path, categorical(ordered)), limit=4)
    vecconv.save(out := tmp_path / "out.vecl", table)
    assert_no_secret(out)
    assert np.array_equal(vecconv.load(out).vectors, np.eye(4))


@pytest.mark.parametrize("name", OUTPUTS[:4])
def test_a_whole_copy_keeps_every_category_in_its_order(tmp_path, name):
    vecconv.convert(source(tmp_path, categorical(ordered=True)), out := tmp_path / name)
    assert column_of(out).combine_chunks().dictionary.to_pylist() == LEVELS


@pytest.mark.parametrize("name", OUTPUTS)
def test_many_batches_with_their_own_categories_fit_a_small_index(tmp_path, name):
    codes = np.random.default_rng(0).integers(0, 120, 2000, dtype=np.int8)
    column = pa.DictionaryArray.from_arrays(codes, [f"c{n}" for n in range(120)])
    table = pa.table({"id": range(2000), "embedding": [[1.0] * 600] * 2000, "level": column})
    pq.write_table(table, path := tmp_path / "in.parquet", row_group_size=100)
    vecconv.convert(path, out := tmp_path / name, limit=1999)
    assert column_of(out).to_pylist() == column.to_pylist()[:1999]
