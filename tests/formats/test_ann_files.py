"""The fvecs and fbin families."""

import struct

import numpy as np
import pytest
from faiss.contrib import vecs_io

import vecconv
from tests.formats.array_support import as_file, as_stream, cut, matrix
from tests.support import KEYS, VALUES, assert_table, refusal, warns

either_way = pytest.mark.parametrize("way", [as_file, as_stream])
BINS = {"fbin": "<f4", "ibin": "<i4", "u8bin": "u1", "i8bin": "i1"}


def vecs(rows):
    return b"".join(struct.pack("<i", len(row)) + row.tobytes() for row in rows)


def counted_bin(values):
    return struct.pack("<II", *values.shape) + values.tobytes()


@pytest.mark.parametrize(
    ("name", "dtype", "read", "write"),
    [
        ("fvecs", "float32", vecs_io.fvecs_read, vecs_io.fvecs_write),
        ("ivecs", "int32", vecs_io.ivecs_read, vecs_io.ivecs_write),
        ("bvecs", "uint8", vecs_io.bvecs_mmap, lambda path, rows: path.write_bytes(vecs(rows))),
    ],
)
@pytest.mark.parametrize("shape", [(1, 1), (9, 2), (9, 8), (2000, 300)])
def test_faiss_and_we_read_each_other(tmp_path, name, dtype, read, write, shape):
    values = matrix(dtype, *shape)
    vecconv.save(ours := tmp_path / f"ours.{name}", values)
    assert (read(ours).dtype, read(ours).tobytes()) == (dtype, values.tobytes())
    write(theirs := tmp_path / f"theirs.{name}", values)
    assert_table(vecconv.load(theirs), None, values)
    assert_table(vecconv.load(as_stream(theirs)), None, values)


@either_way
@pytest.mark.parametrize("name", BINS)
@pytest.mark.parametrize("shape", [(0, 3), (1, 1), (4, 4), (300, 300)])
def test_the_bytes_of_the_fbin_family(tmp_path, way, name, shape):
    values = matrix(BINS[name], *shape)
    vecconv.save(path := tmp_path / f"out.{name}", values)
    assert path.read_bytes() == counted_bin(values)
    assert_table(vecconv.load(way(path)), None, values)


def test_mostly_zero_floats_called_bin_are_not_packed_records(file):
    values = np.zeros((400, 100), np.float32)
    values[399], values[1, 0] = 5, 7
    assert_table(vecconv.load(file(counted_bin(values), "in.bin")), None, values)


@pytest.mark.parametrize(
    ("layout", "dtype", "name"),
    [(vecs, "int32", "ivecs"), (counted_bin, "int32", "ibin"), (counted_bin, "int8", "i8bin")],
)
def test_a_type_that_nothing_states_is_not_guessed(file, layout, dtype, name):
    values = matrix(dtype) * (1 if dtype == "int8" else 7_000_000)
    path = file(layout(values), "nameless")
    assert f"--from {name}" in refusal(vecconv.load, path)
    assert_table(vecconv.load(path, format=name), None, values)


def test_content_beats_a_name_of_the_other_family(file):
    assert_table(vecconv.load(file(counted_bin(VALUES), "in.fvecs")), None)
    assert_table(vecconv.load(file(vecs(VALUES), "in.fbin")), None)


@either_way
@pytest.mark.parametrize("widths", [(3, 3, 2, 3, 3), (3, 3, 7), (3, 3, 1)])
def test_a_row_of_another_width(file, way, widths):
    path = way(file(vecs(np.full(width, 0.5, "f4") for width in widths), "in.fvecs"))
    wanted = f"row 3 (byte 32): expected a width of 3 as in row 1, found {widths[2]}"
    assert wanted in refusal(vecconv.load, path)
    assert wanted in refusal(vecconv.load, path, ignore_count=True)


@either_way
@pytest.mark.parametrize("count", [1, 14])
def test_a_cut_last_row(file, way, count):
    path = way(cut(file(vecs(VALUES), "in.fvecs"), count))
    assert f"row 3 (byte 32): the file ends after {16 - count} bytes" in refusal(vecconv.load, path)
    with warns("row 3.*skipped"):
        assert_table(vecconv.load(path, ignore_count=True), None, VALUES[:2])
    with warns("row 3.*skipped"):
        table = vecconv.load(path, on_bad_row="skip", keys_file=file("\n".join(KEYS)))
    assert_table(table, KEYS[:2], VALUES[:2])


@either_way
@pytest.mark.parametrize(
    ("dtype", "name", "cause"),
    [("f8", "fbin", "8-byte values"), ("f2", "fbin", "float16"), ("i4", "u8bin", "ibin")],
)
def test_values_of_another_size(file, way, dtype, name, cause):
    path = way(file(counted_bin(matrix(dtype)), f"in.{name}"))
    assert cause in refusal(vecconv.load, path, format=name)


@either_way
def test_a_header_that_promises_too_much(file, way):
    path = way(file(struct.pack("<II", 4_000_000_000, 3) + VALUES.tobytes(), "in.fbin"))
    assert "promises 4,000,000,000 rows, but the file has 3" in refusal(vecconv.load, path)
    assert_table(vecconv.load(path, ignore_count=True), None)


def test_ground_truth_gives_its_ids(file):
    ids = matrix("int32")
    table = vecconv.load(file(counted_bin(ids) + matrix().tobytes(), "gt.ibin"), vector="ids")
    assert_table(table, None, ids)
    assert "8-byte" in refusal(vecconv.load, file(counted_bin(matrix("int64")), "in.ibin"))


def test_fractions_do_not_go_into_an_integer_format(tmp_path):
    message = refusal(vecconv.save, tmp_path / "out.bvecs", [[1.0, 0.5]])
    assert "cannot hold the value 0.5" in message
