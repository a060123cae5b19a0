"""Small files that decode to far more than they store."""

import gzip
import pickle

import numpy as np
import pytest

import vecconv
from vecconv.core.arrow_sizes import decoded_bytes

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")

MANY = 1 << 33
TOO_LARGE = "far more than the file stores for it: over 2,097,152 values"


def in_a_list(values):
    return pa.LargeListArray.from_arrays([0, len(values)], values)


def nulls(count):
    return pa.Array.from_buffers(pa.null(), count, [None])


def unstored(kind, count, buffers=(None,), children=None):
    return pa.Array.from_buffers(kind, count, list(buffers), children=children)


def repeated_text():
    return pa.DictionaryArray.from_arrays(np.zeros(1 << 12, "i1"), ["x" * (1 << 16)])


def overlapping_views():
    starts, sizes = np.zeros(1 << 12, "i4"), np.full(1 << 12, 1 << 16, "i4")
    return pa.ListViewArray.from_arrays(starts, sizes, np.zeros(1 << 16, "i1"))


CELLS = {
    "nulls": lambda: in_a_list(nulls(MANY)),
    "empty structs": lambda: in_a_list(unstored(pa.struct([]), MANY)),
    "structs of nulls": lambda: in_a_list(pa.StructArray.from_arrays([nulls(MANY)], ["a"])),
    "empty bytes": lambda: in_a_list(unstored(pa.binary(0), MANY, [None, pa.py_buffer(b"")])),
    "empty lists": lambda: in_a_list(
        unstored(pa.list_(pa.int8(), 0), MANY, children=[pa.array([], pa.int8())])
    ),
    "a fixed size": lambda: pa.FixedSizeListArray.from_arrays(nulls(1 << 30), 1 << 30),
    "a run": lambda: in_a_list(pa.RunEndEncodedArray.from_arrays([MANY], [1.5])),
    "repeated text": lambda: in_a_list(repeated_text()),
    "views": lambda: in_a_list(overlapping_views()),
    "a category": lambda: pa.DictionaryArray.from_arrays([0], in_a_list(nulls(MANY))),
    "a union": lambda: pa.UnionArray.from_dense(
        pa.array([0], pa.int8()), pa.array([0], pa.int32()), [in_a_list(nulls(MANY))]
    ),
}


def table_with(cells):
    rows = len(cells)
    keys = [f"k{row}" for row in range(rows)]
    return pa.table({"id": keys, "embedding": [[0.5, 1.5]] * rows, "cells": cells})


def write_arrow(table, path="t.arrow"):
    options = pa.ipc.IpcWriteOptions(allow_64bit=True)
    with pa.ipc.new_file(path, table.schema, options=options) as writer:
        writer.write_table(table)
    return path


@pytest.mark.parametrize("kind", CELLS)
def test_an_arrow_row_is_limited(kind, file):
    path = write_arrow(table_with(CELLS[kind]()))
    with pytest.raises(vecconv.VecconvError, match=TOO_LARGE):
        vecconv.convert(path, "o.csv")
    with pytest.raises(vecconv.VecconvError, match=TOO_LARGE):
        vecconv.open(path).columns["cells"][0]
    with pytest.raises(vecconv.VecconvError, match=TOO_LARGE):
        vecconv.convert(file("k0 1 2\n"), "o.parquet", join=path)


def test_a_vecl_row_is_limited():
    from vecconv.formats.vecl.columns.arrow_messages import (
        ArrowDecoder,
        block_messages,
        schema_message,
    )

    cells = in_a_list(nulls(1 << 30))
    with pytest.raises(ValueError, match=TOO_LARGE):
        ArrowDecoder(schema_message(cells.type)).array(*map(memoryview, block_messages(cells)))


def test_rows_that_take_no_bytes_are_limited(file):
    pq.write_table(pa.table({"id": nulls(1 << 25)}), "t.parquet")
    for path in (write_arrow(pa.table({"id": nulls(1 << 30)})), "t.parquet"):
        with pytest.raises(vecconv.VecconvError, match="rows take next to no bytes"):
            vecconv.convert(file("k0 1 2\n"), "o.parquet", join=path)


def test_a_slice_is_measured_by_its_own_rows():
    texts = pa.array(["a" * 100, "b" * 1000, "c" * 10])
    for array, size in [
        (pa.DictionaryArray.from_arrays([1, None, 2, 0], texts), 14),
        (pa.RunEndEncodedArray.from_arrays([2, 5, 9], texts), 104 + 1004),
        (pa.ListArray.from_arrays([0, 1, 1, 3], texts), 8 + 1004 + 14),
        (pa.FixedSizeListArray.from_arrays(texts, 1), 1004 + 14),
        (pa.StructArray.from_arrays([texts], ["a"]), 1004 + 14),
    ]:
        assert decoded_bytes(array.slice(1, 2)) == size, array.type


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("codec", ["none", "snappy", "zstd", "lz4"])
def test_a_parquet_row_is_limited_and_many_short_ones_are_not(version, codec, file):
    count, how = 3 << 20, {"data_page_version": version, "compression": codec}
    short = pa.ListArray.from_arrays(np.arange(0, count + 1, 1024, "i4"), np.zeros(count, "i1"))
    pq.write_table(table_with(short), "short.parquet", **how)
    assert vecconv.load("short.parquet").columns["cells"][3071] == [0] * 1024

    one_long = pa.ListArray.from_arrays([0] * 3000 + [count], nulls(count))
    pq.write_table(table_with(one_long), "long.parquet", row_group_size=2000, **how)
    with pytest.raises(vecconv.VecconvError, match=f"row group 2: a row has {TOO_LARGE}"):
        vecconv.load("long.parquet")
    with pytest.raises(vecconv.VecconvError, match=TOO_LARGE):
        vecconv.convert(file("k0 1 2\n"), "o.parquet", join="long.parquet")


def test_parquets_footer_cannot_hide_a_long_row(tmp_path):
    pq.write_table(table_with(in_a_list(nulls(1 << 22))), path := tmp_path / "t.parquet")
    data, stated = path.read_bytes(), b"\x16\x80\x80\x80\x04"
    at = data.index(stated, len(data) - 8 - int.from_bytes(data[-8:-4], "little"))
    path.write_bytes(data[:at] + b"\x16\x82\x80\x80\x00" + data[at + 5 :])
    assert pq.read_metadata(path).row_group(0).column(2).num_values == 1
    with pytest.raises(vecconv.VecconvError, match=TOO_LARGE):
        vecconv.load(path)


@pytest.mark.parametrize("value", [b"}", b"N\x85", b"\x8c\x02ab\x94", b"X\0\0\0\x09"])
def test_a_compressed_pickle_is_limited(value, file):
    body = value + bytes(9 << 24) if value[:1] == b"X" else value * (1 << 22)
    path = file(gzip.compress(b"\x80\x04](" + body + b"e."), "t.pkl.gz")
    with pytest.raises(vecconv.VecconvError, match="over 500 times its compressed size"):
        vecconv.load(path)


def test_a_pickle_is_read_if_its_size_bears_it_out_or_once_decompressed(file, monkeypatch):
    monkeypatch.setattr("vecconv.formats.pickled.values._FREE_BYTES", 0)
    vectors = np.random.default_rng(0).random((2000, 4))
    rows = [
        {"id": f"k{n}", "embedding": vector, "meta": {"tags": [], "more": {}, "page": None}}
        for n, vector in enumerate(vectors.tolist())
    ]
    table = vecconv.load(file(gzip.compress(pickle.dumps(rows)), "t.pkl.gz"), dtype="float64")
    assert np.array_equal(table.vectors, vectors)

    alike = pickle.dumps([{"embedding": [0.5, 1.5], "meta": {}} for _ in range(20_000)])
    with pytest.raises(vecconv.VecconvError, match="decompress it first"):
        vecconv.load(file(gzip.compress(alike), "alike.pkl.gz"))
    assert len(vecconv.load(file(alike, "alike.pkl"))) == 20_000
