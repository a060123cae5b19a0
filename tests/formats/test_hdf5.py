import sys

import h5py
import numpy as np
import pytest

import vecconv
from tests.formats.array_support import altered, as_stream, cut, matrix, native, view_of
from tests.support import KEYS, VALUES, assert_table, command, refusal, warns
from vecconv.core.lazy_rows import LazyRows
from vecconv.formats.hdf5.format import Hdf5


@pytest.fixture
def path(tmp_path):
    return tmp_path / "in.hdf5"


def holding(path, **items):
    with h5py.File(path, "w") as file:
        file.update(items)
    return path


@pytest.mark.parametrize("dtype", Hdf5.dtypes)
@pytest.mark.parametrize("rows", [0, 2, 3000])
def test_h5py_reads_what_we_write(path, dtype, rows):
    vecconv.save(path, values := matrix(dtype, rows, 200))
    with h5py.File(path) as file:
        assert list(file) == ["train"]
        assert (file["train"].dtype, file["train"][:].tobytes()) == (dtype, values.tobytes())
    assert_table(vecconv.load(path), None, values)


def test_the_name_of_the_dataset(path):
    assert "cannot be called" in refusal(vecconv.save, path, VALUES, vector_name="a/b")
    vecconv.save(path, VALUES, vector_name="山" * 900)
    with h5py.File(path, "a") as file:
        file["test"] = -VALUES
    with h5py.File(path) as file:
        assert file["山" * 900][:].tobytes() == VALUES.tobytes()


@pytest.mark.parametrize("dtype", ["<f4", ">f8", "u1"])
@pytest.mark.parametrize(
    "storage", [{}, {"chunks": (700, 64)}, {"compression": "lzf", "fletcher32": True}]
)
def test_we_read_what_h5py_writes(path, dtype, storage):
    values = matrix(dtype, 1500, 400)
    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_dataset("x", data=values, **storage)
    assert_table(vecconv.load(path), None, native(values))
    assert_table(vecconv.load(path, limit=9), None, native(values[:9]))
    vectors = view_of(path).vectors
    assert isinstance(vectors, LazyRows) == bool(storage or dtype == ">f8")
    assert np.array_equal(vectors[[1499, 3, 4, 3]], values[[1499, 3, 4, 3]])


def test_one_dimension_is_one_row(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=VALUES[0], compression="gzip")
    assert_table(vecconv.load(as_stream(path)), None, VALUES[:1])


def test_numbers_that_the_library_must_convert(path):
    narrow = h5py.h5t.STD_I16LE.copy()
    narrow.set_precision(12)
    values = -matrix("int16")
    with h5py.File(path, "w") as file:
        h5py.h5d.create(file.id, b"x", narrow, h5py.h5s.create_simple(values.shape))
        file["x"][:] = values
    assert_table(vecconv.load(path), None, values)


def test_train_is_the_default(path):
    holding(path, train=VALUES, test=-VALUES[:2], neighbors=matrix("int64"))
    with warns("also holds 'neighbors', 'test'"):
        assert_table(vecconv.load(path), None)
    assert_table(vecconv.load(path, vector="test"), None, -VALUES[:2])
    assert "choose with --vector" in refusal(vecconv.load, holding(path, a=VALUES, b=VALUES))


def test_groups_links_and_keys(path):
    with h5py.File(path, "w") as file:
        file["en/v"], file["en/words"], file["de"] = VALUES, KEYS, -VALUES
        file["en/top"], file["latest"] = file["/"], h5py.SoftLink("/en/v")
    assert_table(vecconv.load(path, vector="/en/v"))
    assert_table(vecconv.load(path, vector="latest", key=""), None)
    assert_table(view_of(path, vector="en/v"))


def test_other_files_are_not_followed(path, tmp_path):
    other = holding(tmp_path / "other.h5", x=VALUES)
    holding(path, train=h5py.ExternalLink(str(other), "x"))
    assert "link to another file" in refusal(vecconv.load, path)
    with h5py.File(path, "w") as file:
        file.create_dataset("train", (3, 3), "f4", external=[(str(other), 0, 36)])
    assert "in other files" in refusal(vecconv.load, path)


def test_datasets_that_are_no_table(path):
    assert "found no array" in refusal(vecconv.load, holding(path))
    assert "shape (1, 3, 3)" in refusal(vecconv.load, holding(path, train=VALUES[None]))
    assert "sparse" in refusal(vecconv.load, holding(path, train=[4, 9, 2], size_train=[2, 1]))


def test_rows_that_were_never_written(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", (6, 3), "f4", chunks=(3, 3))[:3] = VALUES
        file.create_dataset("huge", (1 << 40, 3), "f4")
    assert "but 0 were written" in refusal(vecconv.load, path, vector="huge")
    assert "needs 2 chunks, but 1" in refusal(vecconv.load, path, vector="x")
    with warns("fill value"):
        table = vecconv.load(path, vector="x", ignore_count=True)
    assert_table(table, None, np.vstack([VALUES, np.zeros_like(VALUES)]))


def test_a_filter_that_is_not_installed(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", (3, 3), "f4", compression=32015, allow_unknown_filter=True)
    assert "filter 32015" in refusal(vecconv.load, path)


def test_damage_is_named(path):
    assert "is cut short" in refusal(vecconv.load, cut(holding(path, train=VALUES), 4))
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=VALUES, fletcher32=True)
    assert "damaged" in refusal(vecconv.load, altered(path, VALUES[1].tobytes(), bytes(12)))


def test_many_keys_of_any_length(path):
    keys = ["山" * (row % 50) + str(row) for row in range(40_000)]
    keys[7] *= 20_000
    values = matrix(rows=len(keys))
    assert_table(vecconv.load(holding(path, train=values, id=keys)), keys, values)


def test_a_damaged_heap_of_keys_does_not_hang(path):
    holding(path, train=VALUES, id=KEYS)
    altered(path, b"\3" + bytes(7) + b"oak", b"\3\1" + bytes(6) + b"oak")
    done = command("inspect", path, timeout=60, text=True)
    assert (done.returncode, "damaged" in done.stderr) == (1, True)


def test_without_h5py_the_extra_is_named(path, monkeypatch):
    holding(path, train=VALUES)
    monkeypatch.setitem(sys.modules, "h5py", None)
    assert "'hdf5' extra" in refusal(vecconv.load, path)


def searched_by(path, distance):
    with h5py.File(path, "w") as file:
        file["train"], file.attrs["distance"] = np.eye(12, dtype="f4"), distance
    return path


@pytest.mark.parametrize(
    ("distance", "metric_type", "written"),
    [("euclidean", 1, "euclidean"), (np.bytes_("Angular"), 0, "angular"), ("manhattan", 2, "l1")],
)
def test_the_distance_is_the_metric(path, tmp_path, distance, metric_type, written):
    import faiss

    vecconv.convert(searched_by(path, distance), copy := tmp_path / "copy.h5", verify=True)
    with h5py.File(copy) as file:
        assert file.attrs["distance"] == written
    vecconv.convert(copy, index := tmp_path / "out.faiss")
    assert faiss.read_index(str(index)).metric_type == metric_type


@pytest.mark.parametrize("out", ["out.faiss", "out.sqlite"])
def test_a_distance_that_the_target_lacks(path, tmp_path, out):
    message = refusal(vecconv.convert, searched_by(path, "hamming"), tmp_path / out)
    assert "by hamming" in message
    assert vecconv.convert(path, tmp_path / out, metric="l2").rows == 12


def test_shards_with_two_distances_have_neither(tmp_path):
    shards = [searched_by(tmp_path / f"{name}.h5", name) for name in ("angular", "euclidean")]
    assert "by cosine and l2" in refusal(vecconv.convert, shards, tmp_path / "out.faiss")
