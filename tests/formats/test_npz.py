import zipfile

import numpy as np
import pytest

import vecconv
from tests.formats.array_support import altered, as_stream, cut, matrix, native, view_of
from tests.support import KEYS, VALUES, assert_table, random_table, refusal, warns
from vecconv.formats.npz import writing as npz_writing

either_save = pytest.mark.parametrize("save", [np.savez, np.savez_compressed])


@pytest.fixture
def npz(tmp_path):
    def write(*unnamed, save=np.savez, **arrays):
        save(tmp_path / "in.npz", *unnamed, **arrays)
        return tmp_path / "in.npz"

    return write


def test_numpy_reads_keys_and_values_from_one_file(tmp_path):
    keys, vectors = random_table(3000, 400)
    keys[-1] = "the longest key,\nwith\0 in it \U0001f332"
    vecconv.save(tmp_path / "out.npz", vectors, keys)
    assert [path.name for path in tmp_path.iterdir()] == ["out.npz"]
    with np.load(tmp_path / "out.npz") as found:
        assert found.files == ["embedding", "id"]
        assert (found["id"].tolist(), found["embedding"].tobytes()) == (keys, vectors.tobytes())


@pytest.mark.parametrize(
    ("ids", "kind"), [([7, -(2**63), 0], "i"), ([1, 2**64 - 1, 3], "u"), ([-1, 2**63, 3], "U")]
)
def test_integer_ids_stay_exact(tmp_path, ids, kind):
    vecconv.save(tmp_path / "a.npz", VALUES, ids)
    vecconv.convert(tmp_path / "a.npz", tmp_path / "b.npz", key_name="doc", vector_name="x")
    with np.load(tmp_path / "b.npz") as found:
        assert (found["doc"].dtype.kind, list(map(int, found["doc"]))) == (kind, ids)
        assert found["x"].tobytes() == VALUES.tobytes()


@either_save
@pytest.mark.parametrize("dtype", ["<f4", ">f8", "i1"])
@pytest.mark.parametrize("order", "CF")
def test_what_numpy_writes(npz, save, dtype, order):
    values = np.asarray(matrix(dtype, rows=3), order=order)
    path = npz(values, KEYS, save=save)
    assert_table(vecconv.load(path), KEYS, native(values))
    assert_table(vecconv.load(as_stream(path)), KEYS, native(values))


def test_keys_of_bytes_and_of_the_other_byte_order(npz):
    assert_table(vecconv.load(npz(v=VALUES, k=np.array(KEYS, ">U3"))))
    path = npz(v=VALUES, k=[key.encode("gbk") for key in KEYS])
    assert "row 2" in refusal(vecconv.load, path)
    assert_table(vecconv.load(path, encoding="gbk"))


def test_arrays_are_chosen_without_a_flag_only_where_it_is_plain(npz):
    path = npz(a=VALUES, b=-VALUES, en=KEYS, de=["x", "y", "z"])
    assert "'a', 'b'; choose with --vector" in refusal(vecconv.load, path)
    assert_table(vecconv.load(path, vector="b", key="en"), KEYS, -VALUES)
    assert_table(vecconv.load(path, vector="a", key=""), None)
    assert "no field 'c'" in refusal(vecconv.load, path, vector="c")


def test_keys_that_cannot_be_used(npz):
    assert "'words' has 2 items, but there are 3 vectors" in refusal(
        vecconv.load, npz(v=VALUES, words=KEYS[:2])
    )
    path = npz(v=VALUES, words=np.array([1.5, "a", None], object))
    assert "1.5" in refusal(vecconv.load, path, key="words")
    with warns("the column 'z' is left out"):
        assert_table(vecconv.load(npz(v=VALUES, id=KEYS, z=np.array([1j] * 3, object))))


def test_archives_that_are_no_table(npz):
    assert "found no array" in refusal(vecconv.load, npz())
    assert "--member NAME.npy" in refusal(vecconv.load, path := npz({"oak": [1.0]}))
    assert vecconv.load(path, member="arr_0.npy").to_dict() == {"oak": [1.0]}
    sparse = npz(format=b"csr", shape=[1, 3], data=[0.5], indices=[1], indptr=[0, 1])
    assert "sparse" in refusal(vecconv.load, sparse)


def test_member_reads_one_file_of_it(npz):
    assert_table(vecconv.load(npz(a=-VALUES, b=VALUES), member="b.npy"), None)


@pytest.mark.parametrize("dtype", ["<f4", ">f4"])
def test_a_changed_value_fails_the_checksum(npz, dtype):
    values = matrix(dtype, 100, 100)
    path = altered(npz(values), values[-1].tobytes(), values[0].tobytes())
    assert "CRC-32" in refusal(vecconv.load, path)
    assert "CRC-32" in refusal(vecconv.load, path, limit=100)


def test_a_changed_key_fails_the_checksum(npz):
    keys, vectors = random_table(2000, 2)
    path = altered(npz(vectors, keys), "1999".encode("utf-32-le"), "1990".encode("utf-32-le"))
    assert "CRC-32" in refusal(vecconv.load, path)


@either_save
def test_a_cut_archive(npz, save):
    assert "cut" in refusal(vecconv.load, cut(npz(VALUES, save=save), 30))


def test_a_shape_that_the_member_cannot_have(tmp_path):
    np.save(tmp_path / "v.npy", VALUES)
    with zipfile.ZipFile(tmp_path / "in.npz", "w") as archive:
        archive.write(altered(tmp_path / "v.npy", b"(3, 3)", b"(9, 3)"), "v.npy")
    assert "expected 236 bytes" in refusal(vecconv.load, tmp_path / "in.npz")


def test_what_cannot_be_written(tmp_path, monkeypatch):
    path = tmp_path / "out.npz"
    assert "NUL" in refusal(vecconv.save, path, VALUES, ["a", "b\0", "c"])
    assert "both" in refusal(vecconv.save, path, VALUES, KEYS, vector_name="id")
    monkeypatch.setattr(npz_writing, "_MAX_PADDED_BYTES", 1000)
    keys = ["x" * 9000, *map(str, range(999))]
    assert "9,000 characters" in refusal(vecconv.save, path, matrix(rows=1000), keys)
    assert not list(tmp_path.iterdir())


def test_a_view_has_the_keys_and_is_aligned(tmp_path):
    vecconv.save(tmp_path / "out.npz", VALUES, KEYS, vector_name="é")
    assert_table(view := view_of(tmp_path / "out.npz"))
    assert view.vectors.ctypes.data % 64 == 0


def test_only_an_uncompressed_archive_has_a_view(npz):
    assert_table(view_of(npz(VALUES, KEYS)))
    assert view_of(npz(VALUES, save=np.savez_compressed)) is None


@either_save
@pytest.mark.parametrize("bit", [1, 0x40, 0x80])
def test_no_damage_to_the_directory_loses_the_keys(npz, save, bit):
    path = npz(save=save, vectors=VALUES, keys=KEYS)
    whole, refused = path.read_bytes(), 0
    for at in range(whole.index(b"PK\1\2"), len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ bit]) + whole[at + 1 :])
        try:
            assert_table(vecconv.load(path))
        except vecconv.VecconvError:
            refused += 1
    assert refused > 50


def test_an_entry_that_swallows_the_next_is_noticed(npz):
    path = npz(vectors=VALUES, keys=KEYS)
    damaged = bytearray(path.read_bytes())
    first, second = damaged.index(b"PK\1\2"), damaged.rindex(b"PK\1\2")
    damaged[first + 32] = damaged.rindex(b"PK\5\6") - second  # the length of its comment
    path.write_bytes(damaged)
    assert "its directory promises 2 files, but lists 1" in refusal(vecconv.load, path)
