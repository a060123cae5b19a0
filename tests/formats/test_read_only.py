"""Indexes, workbooks and raw values, as their own libraries write them."""

import gzip

import numpy as np
import orjson
import pytest

import vecconv
from tests.support import assert_table, random_table, refusal, warns

_, VECTORS = random_table(60, 16)
LABELS = np.arange(60)[::-1] * 7
LIVE = LABELS != 14


def assert_cuts_are_refused(path, end):
    content = path.read_bytes()
    for size in (50, 200, end):
        path.write_bytes(content[:size])
        refusal(vecconv.load, path)


def test_hnswlib_without_its_deleted_rows(tmp_path):
    index = pytest.importorskip("hnswlib").Index("l2", 16)
    index.init_index(100)
    index.add_items(VECTORS, LABELS, num_threads=1)
    index.mark_deleted(14)
    index.save_index(str(path := tmp_path / "index.bin"))
    assert_table(vecconv.load(path), list(map(str, LABELS[LIVE])), VECTORS[LIVE])
    assert_cuts_are_refused(path, 5000)


def usearch_file(path, vectors, **settings):
    index = pytest.importorskip("usearch.index").Index(**settings)
    index.add(LABELS, vectors, threads=1)
    index.remove(14)
    index.save(str(path))
    return index


@pytest.mark.parametrize(
    ("kind", "dtype"),
    [("f32", "float32"), ("f64", "float64"), ("f16", "float16"), ("bf16", "bfloat16")],
)
def test_usearch_without_its_removed_rows(tmp_path, kind, dtype):
    index = usearch_file(path := tmp_path / "index", VECTORS, ndim=16, dtype=kind, metric="cos")
    table = vecconv.load(path)
    assert (list(table.keys), table.vectors.dtype.name) == (list(map(str, LABELS[LIVE])), dtype)
    assert np.array_equal(table.vectors.astype("f4"), np.array(index.get(LABELS[LIVE], "f32")))
    assert_cuts_are_refused(path, -10)


def test_usearch_of_bits_and_of_int8(tmp_path):
    bits = np.packbits(VECTORS > 0, axis=1)
    usearch_file(path := tmp_path / "index", bits, ndim=16, dtype="b1", metric="hamming")
    assert np.array_equal(vecconv.load(path).vectors, bits[LIVE])
    usearch_file(path, VECTORS, ndim=16, dtype="i8")
    with warns("rescaled"):
        assert vecconv.load(path).vectors.dtype == np.int8


def test_annoy_is_named(tmp_path):
    nodes = np.hstack([np.zeros((60, 3), "f4"), VECTORS])
    nodes.view("i4")[:, 0] = 1
    nodes.tofile(path := tmp_path / "items")
    assert "Annoy" in refusal(vecconv.load, path)
    assert "Annoy" in refusal(vecconv.load, path, width=19)


def test_workbook(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    for row in (["id", "note", "d0", "d1"], ["007", 'a, "b"\nc', 0.5, 2], ["8", "12", -1.25, 0.1]):
        book.active.append(row)
    more = book.create_sheet("more")
    for row in (["id", "embedding"], [123456789012, "[0.5, 1.5]"], [5, "[2, 3]"]):
        more.append(row)
    book.save(path := tmp_path / "book.xlsx")
    table = vecconv.load(path)
    assert_table(table, ["007", "8"], np.float32([[0.5, 2], [-1.25, 0.1]]))
    assert list(table.columns["note"]) == ['a, "b"\nc', "12"]
    second = vecconv.load(path, member="more")
    assert_table(second, ["123456789012", "5"], np.float32([[0.5, 1.5], [2, 3]]))
    assert "'Sheet', 'more'" in refusal(vecconv.load, path, member="less")
    assert_cuts_are_refused(path, -30)


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16"])
def test_raw_values_by_following_the_message(tmp_path, dtype):
    (values := VECTORS.astype(dtype)).tofile(path := tmp_path / "memmap.npy")
    assert "no header" in refusal(vecconv.load, path)
    assert "no whole number" in refusal(vecconv.load, path, width=17, bytes_as=dtype)
    if dtype != "float32":
        refusal(vecconv.load, path, width=16)
    (packed := tmp_path / "values.gz").write_bytes(gzip.compress(path.read_bytes()))
    for file in (path, packed):
        table = vecconv.load(file, width=16, bytes_as=None if dtype == "float32" else dtype)
        assert np.array_equal(table.vectors, values)


@pytest.mark.parametrize("name", ["a.npy", "a.parquet", "a.u8bin"])
def test_bytes_as_applies_to_uint8(tmp_path, name):
    halves = VECTORS.astype("f2")
    vecconv.save(path := tmp_path / name, halves.view("u1"))
    assert np.array_equal(vecconv.load(path, bytes_as="float16", width=16).vectors, halves)


@pytest.mark.parametrize("kind", ["jsonl", "json", "csv", "parquet", "pkl"])
def test_width_picks_the_rows_of_one_width(tmp_path, kind):
    rows = {"a": [0.5, 1.5], "b": [1.5, 2.5, 3.5], "c": [2.5, 0.5], "d": [1.5, 1.5]}
    frame = pytest.importorskip("pandas").DataFrame(rows.items(), columns=["id", "embedding"])
    {
        "jsonl": lambda path: frame.to_json(path, orient="records", lines=True),
        "json": lambda path: path.write_bytes(orjson.dumps(rows)),
        "csv": lambda path: frame.to_csv(path, index=False),
        "parquet": frame.to_parquet,
        "pkl": frame.to_pickle,
    }[kind](path := tmp_path / f"a.{kind}")
    with warns("bad rows skipped"):
        table = vecconv.load(path, width=3, on_bad_row="skip")
    assert (list(table.keys), table.vectors.tolist()) == (["b"], [rows["b"]])


def test_a_width_that_the_rows_lack_is_refused(tmp_path):
    np.save(path := tmp_path / "a.npy", VECTORS)
    assert "have 16 values" in refusal(vecconv.load, path, width=8)
