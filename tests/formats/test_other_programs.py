"""Small habits of R, spreadsheets and PostgreSQL."""

import struct

import numpy as np
import pyarrow.parquet as pq
import pytest

import vecconv


def test_r_quotes_its_row_names_without_a_header_too(tmp_path):
    (file := tmp_path / "a.txt").write_text('"oak" 0.5 1.5\n"elm" 2.5 3.5\n')
    with pytest.warns(vecconv.VecconvWarning, match="--from glove keeps them"):
        assert list(vecconv.load(file).keys) == ["oak", "elm"]
    assert list(vecconv.load(file, format="glove").keys) == ['"oak"', '"elm"']


def test_long_lines_that_end_in_cr(tmp_path):
    (file := tmp_path / "a.csv").write_text("".join(k + ",0.125" * 12_000 + "\r" for k in "abc"))
    table = vecconv.load(file)
    assert list(table.keys) == list("abc")
    assert np.array_equal(table.vectors, np.full((3, 12_000), 0.125))


def test_advice_on_a_column_of_integers(tmp_path):
    (file := tmp_path / "a.txt").write_text("7\n8\n9\n")
    with pytest.raises(vecconv.VecconvError, match="--from matrix reads it"):
        vecconv.load(file)
    assert vecconv.load(file, format="matrix").vectors.tolist() == [[7], [8], [9]]


@pytest.mark.filterwarnings("ignore:.*skipped")
def test_width_picks_rows_of_binary_copy(tmp_path):
    rows = [
        struct.pack(f">hicihh{dim}f", 2, 1, key, 4 + 4 * dim, dim, 0, *[0.5] * dim)
        for key, dim in ((b"a", 2), (b"b", 3), (b"c", 2), (b"d", 3))
    ]
    (file := tmp_path / "a.bin").write_bytes(
        b"PGCOPY\n\xff\r\n\0" + bytes(8) + b"".join(rows) + b"\xff\xff"
    )
    table = vecconv.load(file, width=3, on_bad_row="skip")
    assert (list(table.keys), table.vectors.tolist()) == (["b", "d"], [[0.5] * 3] * 2)


def test_empty_objects_go_to_parquet_as_text(tmp_path):
    (file := tmp_path / "a.jsonl").write_text('{"embedding": [0.5, 1.5], "metadata": {}}\n' * 2)
    vecconv.convert(file, tmp_path / "a.parquet")
    assert list(vecconv.load(tmp_path / "a.parquet").columns["metadata"]) == [{}, {}]
    assert pq.read_table(tmp_path / "a.parquet")["metadata"].to_pylist() == ["{}", "{}"]
