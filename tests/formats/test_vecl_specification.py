"""A second reader, which follows docs/byte-layouts.md and shares no code with the first."""

import json
import struct
from base64 import b64decode
from datetime import date
from itertools import pairwise
from pathlib import Path

import ml_dtypes
import numpy as np
import pyarrow as pa
import pytest
from xxhash import xxh3_64_intdigest as xxh3

import vecconv
from tests.support import any_warnings, assert_table, random_table

FROZEN = sorted((Path(__file__).parents[1] / "compatibility/frozen/vecl").glob("*.vecl"))
BLOCK = 131_072


def unsealed(data):
    assert struct.pack("<Q", xxh3(data[:-8])) == data[-8:]
    return data[:-8]


def after_padding(data, end):
    start = end + -end % 64
    assert not any(data[end:start])
    return start


def read_sections(data, table, count):
    end, sections = table + 24 * count + 8, {}
    for kind, flags, offset, size in struct.iter_unpack("<4sIQQ", unsealed(data[table:end])):
        assert (offset, flags) == (after_padding(data, end), kind in (b"TYPE", b"SCAL"))
        sections[kind], end = data[offset : offset + size], offset + size
    assert (kind, end, len(sections)) == (b"SUMS", len(data), count)
    sums = [xxh3(data[start : min(start + BLOCK, offset)]) for start in range(0, offset, BLOCK)]
    assert np.frombuffer(sections[b"SUMS"], "<u8").tolist() == sums
    return sections


def read_keys(sections, rows):
    text, index = sections[b"KEYS"], sections[b"KIDX"]
    ends = [0, *struct.unpack(f"<{rows}Q", sections[b"KEND"])]
    keys = [text[start : end - 1] for start, end in pairwise(ends)]
    assert b"".join(key + b"\0" for key in keys) == text
    entries = list(struct.unpack_from(f"<{rows}Q", index))
    assert entries == sorted(xxh3(key) >> 32 << 32 | row for row, key in enumerate(keys))
    starts = np.frombuffer(index, "<u4", offset=8 * rows).tolist()
    buckets = len(starts) - 1
    assert (buckets, starts[0], starts[-1]) == (rows // 8 + 1, 0, rows)
    for bucket, (start, stop) in enumerate(pairwise(starts)):
        assert all((entry >> 32) * buckets >> 32 == bucket for entry in entries[start:stop])
    return [key.decode() for key in keys]


def untagged(members):
    tags = {
        "$date": date.fromisoformat,
        "$bytes": b64decode,
        "$int": lambda n: int(n, 16),
        "$dict": dict,
    }
    if len(members) == 1 and (tag := next(iter(members))).startswith("$"):
        return tags[tag](members[tag])
    return members


def read_columns(data):
    section = read_sections(data, *struct.unpack_from("<QI", data, 40))[b"COLS"]
    (size,) = struct.unpack("<Q", section[-8:])
    header, columns = json.loads(unsealed(section[-8 - size : -8])), {}
    for column in header.pop("columns"):
        values = columns[column["name"]] = []
        index = section[column["index"] :][: 40 * column["blocks"]]
        for end, offset, size, shared, shared_size in struct.iter_unpack("<5Q", index):
            block, start = unsealed(section[offset : offset + size]), len(values)
            if column["encoding"] == "json":
                values += [
                    json.loads(line, object_hook=untagged) for line in block.split(b"\n")[:-1]
                ]
            else:
                dictionaries = unsealed(section[shared:][:shared_size]) if shared_size else b""
                stream = pa.ipc.open_stream(b64decode(column["schema"]) + dictionaries + block)
                values += stream.read_next_batch().column(0).to_pylist()
            assert start < len(values) == end <= start + 65_536
    return header, columns


def read(data):
    header = struct.unpack("<4s6I8sIQI", unsealed(data[:60]))
    magic, version, rows, dim, size, index, first, marker, revision, table, count = header
    assert (version, size, marker, revision) == (1, 60, b"vecconv\0", 1)
    assert (index, first) == (after_padding(data, 60), after_padding(data, 64 + 8 * rows))
    sections = read_sections(data, table, count)
    assert magic == (b"VECX" if b"TYPE" in sections else b"VECL")
    name = unsealed(sections[b"TYPE"]).decode() if magic == b"VECX" else "float32"
    dtype = np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)
    step = dim * dtype.itemsize
    offsets = struct.unpack_from(f"<{rows}Q", data, index)
    assert offsets == tuple(range(first, first + rows * step, step))
    assert table == after_padding(data, first + rows * step)
    vectors = np.frombuffer(data, dtype, rows * dim, first).reshape(rows, dim)
    if b"SCAL" in sections:
        vectors = vectors.astype("f4") * np.frombuffer(sections[b"SCAL"], "<f4")[:, None]
    metadata = json.loads(unsealed(sections[b"META"]).decode()) if b"META" in sections else {}
    return read_keys(sections, rows) if b"KEYS" in sections else None, vectors, metadata


@pytest.mark.parametrize("path", FROZEN, ids=lambda path: path.stem)
def test_the_frozen_files(path):
    keys, vectors, metadata = read(path.read_bytes())
    assert_table(table := vecconv.load(path), keys, vectors)
    assert table.metadata == metadata


@pytest.mark.parametrize("rows", [0, 7, 3000])
@pytest.mark.parametrize("dtype", ["f4", "f8", "f2", ml_dtypes.bfloat16, "i1", "u2", "i8"])
def test_what_is_written_today(tmp_path, rows, dtype):
    keys, vectors = random_table(rows, 21)
    keys, vectors = ["", "a\0b", "", *keys][:rows], np.abs(9 * vectors).astype(dtype)
    with any_warnings():
        vecconv.save(path := tmp_path / "a.vecl", vectors, keys, meta={"model": "山"})
    found_keys, found, metadata = read(path.read_bytes())
    assert (found_keys, found.dtype, metadata) == (keys, vectors.dtype, {"model": "山"})
    assert np.array_equal(found, vectors)


def test_the_frozen_columns():
    header, columns = read_columns((path := FROZEN[0].with_stem("revision1-columns")).read_bytes())
    assert header == {
        "key_type": "int32",
        "fixed_size": False,
        "key_name": None,
        "vector_name": None,
    }
    assert vecconv.load(path).columns == columns


@pytest.mark.parametrize("rows", [0, 70_000])
def test_the_columns_written_today(tmp_path, rows):
    texts = [f"line\n{row % 100}" for row in range(rows)]
    plain = {"text": texts, "odd": [{"$ref": b"x"}, 2**64][:rows] + [None] * (rows - 2)}
    typed = {"kinds": pa.array(texts, pa.string()).dictionary_encode(), "none": pa.nulls(rows)}
    vecconv.save(path := tmp_path / "a.vecl", np.ones((rows, 1)), columns=plain | typed)
    assert read_columns(path.read_bytes())[1] == {**plain, "kinds": texts, "none": [None] * rows}


def test_the_worked_examples():
    assert (xxh3(b""), xxh3(b"king")) == (0x2D06800538D394C2, 0xBBEC4321ECED6DCE)
