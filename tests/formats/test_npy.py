import io
import pickle

import ml_dtypes
import numpy as np
import pytest

import vecconv
from tests.formats.array_support import altered, as_file, as_stream, cut, matrix, native
from tests.support import KEYS, VALUES, assert_table, command, refusal, warns
from vecconv.formats.npy import Npy
from vecconv.formats.support.dense import batches as dense

either_way = pytest.mark.parametrize("way", [as_file, as_stream])


@pytest.fixture
def npy(tmp_path):
    def write(values, version=None):
        with open(tmp_path / "in.npy", "wb") as file:
            np.lib.format.write_array(file, values, version)
        return tmp_path / "in.npy"

    return write


@pytest.mark.parametrize("dtype", Npy.dtypes)
def test_we_write_the_bytes_that_numpy_writes(tmp_path, npy, dtype):
    vecconv.save(tmp_path / "out.npy", matrix(dtype))
    assert (tmp_path / "out.npy").read_bytes() == npy(matrix(dtype)).read_bytes()


@either_way
@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("dtype", ["<f4", ">f4", ">f2", ">f8", "u1", ">i8"])
@pytest.mark.parametrize("order", "CF")
def test_every_layout_that_numpy_writes(npy, way, version, dtype, order):
    values = np.asarray(matrix(dtype), order=order)
    assert_table(vecconv.load(way(npy(values, version))), None, native(values))


def test_columns_longer_than_one_stripe(npy, monkeypatch):
    monkeypatch.setattr(dense, "_STRIPE_BYTES", 1)
    values = matrix(">f4", 1200, 1000)
    assert_table(vecconv.load(npy(np.asfortranarray(values))), None, native(values))


def test_a_python_2_header(npy):
    assert_table(vecconv.load(altered(npy(VALUES), b"(3, 3), }  ", b"(3L, 3L), }")), None)


def test_one_dimension_is_one_row_and_no_rows_are_a_table(npy):
    assert_table(vecconv.load(npy(VALUES[0])), None, VALUES[:1])
    assert_table(vecconv.load(npy(VALUES[:0])), None, VALUES[:0])


def test_bfloat16_is_widened_exactly(tmp_path):
    values = (VALUES * 2.0**100).astype(ml_dtypes.bfloat16)
    vecconv.save(tmp_path / "out.npy", values)
    assert np.load(tmp_path / "out.npy").tobytes() == (VALUES * 2.0**100).tobytes()


def test_from_a_pipe_to_a_pipe(npy):
    content = npy(matrix(rows=3000, dim=400)).read_bytes()
    done = command("convert", "-", "-", "--to", "npy", input=content)
    assert (done.returncode, done.stdout == content) == (0, True)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (np.zeros((2, 3, 4)), "shape (2, 3, 4)"),
        (np.array(1.5), "shape ()"),
        (np.zeros((2, 0)), "shape (2, 0)"),
        (np.zeros((2, 2), complex), "complex128"),
        (np.array(KEYS), "type str"),
        (np.zeros(2, [("id", "i4"), ("v", "f4", 3)]), "the fields 'id, v'"),
        (VALUES.astype(ml_dtypes.bfloat16), "bfloat16"),
    ],
)
@pytest.mark.filterwarnings("ignore:metadata on a dtype")
def test_arrays_that_are_no_table(npy, values, cause):
    assert cause in refusal(vecconv.load, npy(values))


def test_objects_are_never_unpickled(npy, monkeypatch):
    path = npy(np.array({"oak": [1.0]}))
    monkeypatch.delattr(pickle, "load")
    monkeypatch.delattr(pickle, "loads")
    assert vecconv.load(path).to_dict() == {"oak": [1.0]}


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"NUMPY", b"NUMBY", "expected an npy file to start"),
        (b"Y\1\0", b"Y\4\0", "found 4.0"),
        (b"Y\1\0v\0", b"Y\1\0v\xff", "at most 10,000 bytes"),
        (b"Y\1\0v\0", b"Y\1\0r\0", "damaged"),
        (b"descr", b"dexcr", "damaged"),
        (b"(3, 3)", b"(3, 3(", "damaged"),
        (b"(3, 3)", b"(-3,3)", "damaged"),
        (b"(3, 3), }" + b" " * 14, b"(300000000000000, 3), }", "but the file has 3"),
    ],
)
@either_way
def test_a_damaged_header(npy, way, old, new, cause):
    assert cause in refusal(vecconv.load, way(altered(npy(VALUES), old, new)))


@either_way
def test_a_cut_file_gives_both_counts(npy, way):
    path = way(cut(npy(VALUES), 5))
    message = refusal(vecconv.load, path)
    assert "row 3 (byte 152): the header promises 3 rows, but the file has 2" in message
    assert "--ignore-count" in message
    with warns("ends inside this row"):
        assert_table(vecconv.load(path, ignore_count=True), None, VALUES[:2])
    assert_table(vecconv.load(path, limit=2), None, VALUES[:2])


def test_a_cut_file_of_columns_has_no_whole_row(npy):
    path = cut(npy(np.asfortranarray(VALUES)), 12)
    assert "stored by columns" in refusal(vecconv.load, path, ignore_count=True)


def test_more_rows_than_promised_are_read(npy):
    with warns("promises 2 rows, but the file has 3"):
        assert_table(vecconv.load(altered(npy(VALUES), b"(3, 3)", b"(2, 3)")), None)


@either_way
def test_a_second_array_is_not_taken_for_rows(file, way):
    both, values = io.BytesIO(), matrix(dim=4)
    np.save(both, values)
    np.save(both, values)
    path = way(file(both.getvalue(), "in.npy"))
    assert "another array was saved after the first" in refusal(vecconv.load, path)
    with warns("another array"):
        assert_table(vecconv.load(path, ignore_count=True), None, values)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", ml_dtypes.bfloat16])
def test_the_quick_test_for_finite_values(dtype):
    largest = ml_dtypes.finfo(dtype).max
    assert dense.all_finite(np.array([[largest, -largest, -0.0]], dtype))
    for odd in (np.nan, -np.nan, np.inf, -np.inf):
        assert not dense.all_finite(np.array([[1, odd, -1]], dtype))
