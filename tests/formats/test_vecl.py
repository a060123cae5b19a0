import struct
from pathlib import Path

import numpy as np
import pytest
from xxhash import xxh3_64_intdigest

import vecconv
from tests.support import KEYS, VALUES, assert_table, random_table, refusal, warns
from vecconv.core.batch import Schema
from vecconv.core.format import Sink
from vecconv.core.notes import Notes
from vecconv.formats.vecl.writing import MAX_ROWS, write_vecl
from vecconv.numeric.dtypes import dtype_named

FROZEN = Path(__file__).parents[1] / "compatibility/frozen/vecl"
each_access = pytest.mark.parametrize("access", ["mmap", "chunked", "seek"])


def published(vectors, order=None, gap=0):
    """As the C design writes it, or with its vectors moved."""
    rows, dim = vectors.shape
    order = list(range(rows)) if order is None else order
    start, step = 60 + 8 * rows, 4 * dim + gap
    index = [start + step * order.index(row) for row in range(rows)]
    head = struct.pack(f"<4s6I32x{rows}Q", b"VECL", 1, rows, dim, 60, 60, start, *index)
    return head + b"".join(vectors[row].tobytes() + b"\xee" * gap for row in order)


def as_a_c_reader(data):
    magic, _, rows, dim, _, index, _ = struct.unpack_from("<4s6I", data)
    assert magic == b"VECL"
    offsets = struct.unpack_from(f"<{rows}Q", data, index)
    return np.array([np.frombuffer(data, "<f4", dim, offset) for offset in offsets]), offsets


def sections(data):
    table, count = struct.unpack_from("<QI", data, 40)
    entries = struct.iter_unpack("<4sIQQ", data[table : table + 24 * count])
    return {kind: (offset, size) for kind, _, offset, size in entries}


def resealed(data):
    data = bytearray(data)
    table, count = struct.unpack_from("<QI", data, 40)
    sums = sections(data)[b"SUMS"][0]
    for start, end in ((0, 52), (table, table + 24 * count), (0, sums)):
        struct.pack_into("<Q", data, end, xxh3_64_intdigest(data[start:end]))
    return bytes(data)


@pytest.fixture
def store(tmp_path):
    vecconv.save(tmp_path / "a.vecl", VALUES, KEYS, meta={"model": "m"})
    return tmp_path / "a.vecl"


@each_access
@pytest.mark.parametrize(("shuffled", "gap"), [(False, 0), (False, 6), (True, 0)])
def test_the_published_layout_is_read_by_its_index(file, access, shuffled, gap):
    vectors = random_table(4200, 2)[1]
    order = np.random.default_rng(0).permutation(4200).tolist() if shuffled else None
    path = file(published(vectors, order, gap), "a.vecl")
    assert_table(vecconv.load(path), None, vectors)
    table = vecconv.open(path, access=access)
    assert_table(table, None, vectors)
    for rows in (7, -1, [4199, 0, 4096, 4095, 0], slice(4090, 4100), []):
        assert np.array_equal(table.vectors[rows], vectors[rows])
    assert isinstance(table.vectors, np.ndarray) == (access == "mmap" and not shuffled)


@pytest.mark.parametrize("offset", [0, 64, 110, 1 << 63])
def test_an_index_entry_that_points_at_no_vector(file, offset):
    data = bytearray(published(VALUES))
    struct.pack_into("<Q", data, 68, offset)
    assert "row 2 (byte 68): the index points" in refusal(vecconv.load, file(bytes(data), "a.vecl"))


def test_a_c_reader_reads_what_we_write(store):
    vectors, offsets = as_a_c_reader(store.read_bytes())
    assert np.array_equal(vectors, VALUES)
    assert offsets == (128, 140, 152)


@pytest.mark.parametrize("dtype", [None, "float16", "int8"])
def test_no_flipped_bit_and_no_cut_is_read(tmp_path, dtype):
    path = tmp_path / "a.vecl"
    vecconv.save(path, VALUES, KEYS, meta={"model": "m"}, dtype=dtype)
    good = path.read_bytes()
    for size in range(len(good)):
        flips = range(8) if size < 64 else [size % 8]
        changed = [good[:size] + bytes([good[size] ^ 1 << bit]) + good[size + 1 :] for bit in flips]
        for data in (good[:size], *changed):
            path.write_bytes(data)
            refusal(vecconv.load, path)
    path.write_bytes(good + b"\0")
    assert "more bytes follow" in refusal(vecconv.open, path)


def test_damage_stops_before_its_rows_are_passed_on_but_open_does_not_look(tmp_path):
    keys, vectors = random_table(4000, 400)
    vecconv.save(path := tmp_path / "a.vecl", vectors, keys)
    data = bytearray(path.read_bytes())
    data[5_000_000] ^= 1
    path.write_bytes(data)
    batches = vecconv.batches(path)
    assert np.array_equal((first := next(batches)).vectors, vectors[: len(first)])
    assert "bytes 4980736 to 5111807: the checksum fails" in refusal(list, batches)
    assert "checksum" in refusal(vecconv.inspect, path, check=True)
    assert np.array_equal(vecconv.open(path)[keys[5]], vectors[5])


def test_reserved_bytes_that_are_not_zero_are_damage_not_an_old_file(file):
    data = bytearray(published(VALUES))
    data[45] = 1
    assert "header fails its checksum" in refusal(vecconv.open, file(bytes(data), "a.vecl"))


def test_what_a_newer_writer_adds(store):
    data = store.read_bytes()
    store.write_bytes(resealed(data.replace(b"META\0", b"NEXT\0")))
    with warns("'NEXT' is unknown"):
        assert_table(vecconv.load(store))
    store.write_bytes(resealed(data.replace(b"META\0", b"NEXT\1")))
    assert "'NEXT' needs a newer vecconv" in refusal(vecconv.open, store)
    store.write_bytes(resealed(data[:36] + b"\2" + data[37:]))
    assert "revision 2, which needs a newer vecconv" in refusal(vecconv.open, store)


def test_a_huge_count_is_refused_before_anything_is_allocated_or_written(file):
    header = struct.pack("<4s6I32x", b"VECL", 1, (1 << 32) - 1, 1 << 20, 60, 60, 0)
    assert "cut short" in refusal(vecconv.load, file(header, "a.vecl"))
    assert 64 + 8 * MAX_ROWS == (1 << 32) - 64
    schema = Schema(1, np.dtype("f4"), False, MAX_ROWS + 1)
    assert "32 bits" in refusal(write_vecl, Sink(None, Notes("a.vecl")), schema, [])


def test_metadata_that_strict_json_readers_would_refuse(tmp_path):
    message = refusal(vecconv.save, tmp_path / "a.vecl", VALUES, meta={"model": "caf\udce9"})
    assert "the metadata 'model' is not valid Unicode" in message


def test_vectors_past_4_gib(tmp_path):
    with open(path := tmp_path / "sparse.vecl", "wb") as file:
        file.write(struct.pack("<4s6I32x2Q", b"VECL", 1, 2, 3, 60, 60, 76, 5 << 30, 76))
        file.write(VALUES[1].tobytes())
        file.seek(5 << 30)
        file.write(VALUES[0].tobytes())
    assert_table(vecconv.load(path), None, VALUES[:2])
    assert_table(vecconv.open(path), None, VALUES[:2])


@each_access
def test_look_up_on_disk(tmp_path, access):
    keys = ["", "a\0b", "\0", "dup", "x\n", "dup", *(f"k{n}" for n in range(500))]
    vectors = random_table(len(keys), 4)[1]
    with warns("duplicate"):
        vecconv.save(tmp_path / "a.vecl", vectors, keys)
    table = vecconv.open(tmp_path / "a.vecl", access=access)
    assert table.keys == keys
    assert (table.keys[-1], table.keys[1:3], table.keys[4::-2]) == (
        keys[-1],
        keys[1:3],
        keys[4::-2],
    )
    assert np.array_equal(table[keys], vectors[[keys.index(key) for key in keys]])
    assert not any(key in table for key in ("a", "k500", "\ud800", 3))


def test_keys_with_one_hash_are_told_apart(tmp_path):
    seen = {}
    for number in range(10**6):
        if (other := seen.setdefault(xxh3_64_intdigest(b"%d" % number) >> 32, number)) != number:
            break
    vecconv.save(tmp_path / "a.vecl", VALUES[:2], [str(other), str(number)])
    assert np.array_equal(vecconv.open(tmp_path / "a.vecl")[str(number)], VALUES[1])


@each_access
def test_an_empty_table(tmp_path, access):
    vecconv.save(tmp_path / "a.vecl", VALUES[:0], [])
    table = vecconv.open(tmp_path / "a.vecl", access=access)
    assert_table(table, [], VALUES[:0])
    assert "oak" not in table


FROZEN_VALUES = np.array([[127, -64, 0], [0, 0, 0], [-63.5, 0.5, 2]])


@pytest.mark.parametrize(
    ("name", "keys", "dtype", "metadata"),
    [
        ("float32-keys-metadata", KEYS, "float32", {"model": "山"}),
        ("float32-keyless", None, "float32", {}),
        ("float64", KEYS, "float64", {}),
        ("float16-integer-keys", ["7", "-1", "9007199254740993"], "float16", {}),
        ("bfloat16", KEYS, "bfloat16", {}),
        ("int8-scales", KEYS, "float32", {}),
    ],
)
def test_frozen_files_open_forever(name, keys, dtype, metadata):
    for read in (vecconv.load, vecconv.open):
        table = read(FROZEN / f"revision1-{name}.vecl")
        assert_table(table, keys, FROZEN_VALUES.astype(dtype_named(dtype)))
        assert table.metadata == metadata
        assert not keys or table[keys[2]].tolist() == FROZEN_VALUES[2].tolist()
