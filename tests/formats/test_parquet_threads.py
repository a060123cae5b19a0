"""Row groups that are decoded side by side give what one thread gives."""

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import vecconv
from tests.support import refusal, warns
from vecconv.formats.parquet import reading

VALUES = np.arange(1500, dtype=np.float32).reshape(500, 3)
KEYS = [f"k{row}" for row in range(500)]


@pytest.fixture
def groups(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "BATCH_BYTES", 1000)

    def write(changes, rows_a_group=70):
        lists = [changes.get(row, values) for row, values in enumerate(VALUES.tolist())]
        vectors = pa.array(lists, pa.list_(pa.float32()))
        table = pa.table({"id": KEYS, "embedding": vectors, "n": range(500)})
        pq.write_table(table, path := tmp_path / "in.parquet", row_group_size=rows_a_group)
        return path

    return write


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("rows_a_group", [7, 70, 500])
def test_rows_keep_their_order(groups, threads, rows_a_group):
    path = groups({}, rows_a_group)
    table = vecconv.load(path, threads=threads)
    assert (table.keys, list(table.columns["n"])) == (KEYS, list(range(500)))
    assert np.array_equal(table.vectors, VALUES)
    assert [key for batch in vecconv.batches(path, threads=threads) for key in batch.keys] == KEYS


def test_the_first_bad_row_is_named(groups):
    path = groups({209: [1.0], 211: None})
    assert "row 210, key 'k209': expected 3 values" in refusal(vecconv.load, path, threads=3)
    with warns("bad rows skipped: 2"):
        table = vecconv.load(path, threads=3, on_bad_row="skip")
    assert np.array_equal(table.vectors, np.delete(VALUES, [209, 211], axis=0))


def test_nan_is_reported(groups):
    with warns("NaN or infinity: 1 .row 301"):
        vecconv.load(groups({300: [1, np.nan, 2]}), threads=3)


def test_whole_groups_go_only_from_a_local_file_into_the_final_matrix(groups, monkeypatch):
    path, side_by_side, calls = groups({}), reading.ParquetReader._side_by_side, []
    monkeypatch.setattr(
        reading.ParquetReader, "_side_by_side", lambda *a: calls.append(a) or side_by_side(*a)
    )
    assert np.array_equal(vecconv.load(path, threads=3, dtype="float16").vectors, VALUES)
    fsspec.filesystem("memory").pipe("/groups.parquet", path.read_bytes())
    assert np.array_equal(vecconv.load("memory://groups.parquet", threads=3).vectors, VALUES)
    assert not calls
    assert np.array_equal(vecconv.load(path, threads=3).vectors, VALUES)
    assert calls
