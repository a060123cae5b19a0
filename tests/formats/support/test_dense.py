"""What the array formats have in common: views, no copies, and damage of any byte."""

import tracemalloc

import numpy as np
import pytest

import vecconv
from tests.formats.array_support import matrix, native, opened, view_of
from tests.support import KEYS, VALUES, any_warnings, assert_table, refusal
from vecconv.core.context import Context
from vecconv.core.lazy_rows import LazyRows

NAMES = ["npy", "npz", "safetensors", "hdf5", "fvecs", "fbin"]
each_format = pytest.mark.parametrize("name", NAMES)


@each_format
@pytest.mark.parametrize("access", ["mmap", "chunked", "seek"])
def test_a_view_outlives_its_source(tmp_path, name, access):
    vecconv.save(path := tmp_path / f"in.{name}", values := matrix(rows=50))
    assert_table(view := view_of(path, access), None, values)
    assert isinstance(view.vectors, np.ndarray if access == "mmap" else LazyRows)
    for rows in (7, -1, slice(3, 30, 2), [9, 3, 4, 5, 3], []):
        assert np.array_equal(view.vectors[rows], values[rows])


@each_format
def test_a_mapped_view_is_the_file_itself(tmp_path, name):
    vecconv.save(path := tmp_path / f"in.{name}", VALUES)
    vectors = view_of(path).vectors
    with path.open("r+b") as file:
        file.seek(path.read_bytes().index(VALUES[1].tobytes()))
        file.write(bytes(4))
    assert (vectors[1].tolist(), vectors.flags.writeable) == ([0, 0.25, -0.75], False)


@pytest.mark.parametrize("access", ["mmap", "seek"])
@pytest.mark.parametrize("values", [VALUES.T, VALUES.astype(">f4"), VALUES[:0]])
def test_views_of_unusual_layouts(tmp_path, access, values):
    np.save(tmp_path / "in.npy", values)
    assert_table(view_of(tmp_path / "in.npy", access), None, native(values))


def test_a_view_notices_rows_of_another_width(tmp_path):
    np.array([1, 5, 3, 6, 7, 8], "<i4").tofile(tmp_path / "in.ivecs")
    assert "expected a width of 1" in refusal(view_of, tmp_path / "in.ivecs")


@each_format
def test_values_are_read_into_the_memory_that_is_allocated(tmp_path, name):
    vecconv.save(path := tmp_path / f"in.{name}", VALUES)
    memory = np.zeros_like(VALUES)
    with opened(path, Context(allocate=lambda shape, dtype: memory)) as (_, reading):
        (batch,) = reading.batches
    assert np.shares_memory(batch.vectors, memory)


@each_format
def test_converting_holds_only_a_few_batches(tmp_path, name):
    values = np.broadcast_to(np.float32(0.5), (8192, 1024))
    vecconv.save(path := tmp_path / f"in.{name}", values)
    tracemalloc.start()
    try:
        vecconv.convert(path, tmp_path / f"out.{name}", threads=1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < values.nbytes / 2
    assert (tmp_path / f"out.{name}").read_bytes() == path.read_bytes()
    for large in tmp_path.iterdir():
        large.unlink()


def test_a_file_that_shrinks_while_it_is_read(tmp_path):
    vecconv.save(path := tmp_path / "in.npy", matrix(rows=2000, dim=400))
    batches = vecconv.batches(path, threads=1)
    next(batches)
    path.write_bytes(b"")
    assert "while it was being read" in refusal(list, batches)


@pytest.mark.parametrize("name", ["npy", "npz", "safetensors", "fvecs", "fbin"])
def test_any_damaged_byte_gives_a_table_or_our_error(tmp_path, name):
    vecconv.save(path := tmp_path / f"in.{name}", VALUES, KEYS)
    whole, refused = path.read_bytes(), 0
    for at in range(len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :])
        try:
            with any_warnings():
                table = vecconv.load(path, format=name)
        except vecconv.VecconvError:
            refused += 1
        else:
            assert name != "npz" or table.vectors.tobytes() == VALUES.tobytes()
    assert refused
