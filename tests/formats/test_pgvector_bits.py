"""PostgreSQL's bit in COPY files. test_pgvector_server.py checks them against a server."""

import numpy as np
import pytest

import vecconv
from tests.support import KEYS, any_warnings, assert_table, refusal

BOTH = pytest.mark.parametrize("format", ["pgvector", "pgvector-bin"])


def signs(bits):
    return np.random.default_rng(bits).standard_normal((3, bits), np.float32)


def packed(bits):
    return np.packbits(signs(bits) > 0, axis=1)


@BOTH
@pytest.mark.parametrize("bits", [1, 2, 8, 10, 32, 385, 140_000])
@pytest.mark.parametrize("keys", [KEYS, ["0", "1", "1"], None])
def test_every_width_comes_back(tmp_path, format, bits, keys):
    with any_warnings():
        vecconv.save(tmp_path / "a", signs(bits), keys, format=format, binarize=True, verify=True)
        report = vecconv.convert(tmp_path / "a", tmp_path / "b.vecl", source_format=format)
        table = vecconv.load(tmp_path / "a", format=format)
    assert report.bits == bits
    assert table.vectors.dtype == np.uint8
    assert np.array_equal(table.vectors, packed(bits))
    assert keys is None or list(table.keys) == keys


@BOTH
def test_bits_are_recognised_beside_other_columns(tmp_path, format):
    columns = {"flag": [1, 0, 1], "text": ["a\tb", None, ""]}
    options = {"columns": columns, "keep": list(columns), "binarize": True, "verify": True}
    with any_warnings():
        vecconv.save(tmp_path / "a", signs(30), KEYS, format=format, **options)
        assert_table(vecconv.load(tmp_path / "a"), KEYS, packed(30))


def test_bits_beside_floats_are_read_by_name(file):
    path = file("a\t[1.5,2]\t0101101011\n", "in.copy")
    assert vecconv.load(path).vectors.tolist() == [[1.5, 2]]
    assert vecconv.load(path, vector="column 3").vectors.tolist() == [[0b01011010, 0b11000000]]


@pytest.mark.parametrize(
    ("cell", "cause"), [("011", "expected 4 bits, found 3"), ("0120", "0120"), ("\\N", "NULL")]
)
def test_a_bad_row_is_named(file, cell, cause):
    path = file(f"a\t0101\nb\t{cell}\nc\t1111\n", "in")
    message = refusal(vecconv.load, path, format="pgvector")
    assert "line 2" in message
    assert cause in message


def test_a_dump_gives_bits_as_its_advice_says(file):
    table = "CREATE TABLE t (\n    id text,\n    code bit(10)\n);\n"
    path = file(f"{table}COPY t (id, code) FROM stdin;\na\t1000000001\n\\.\n", "in.sql")
    assert "--vector 't.code'" in refusal(vecconv.load, path)
    assert_table(vecconv.load(path, vector="t.code"), ["a"], np.uint8([[128, 64]]))
