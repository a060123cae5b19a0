"""Batches are small once decoded, however well their file has packed them."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import vecconv
from tests.support import any_warnings
from vecconv.core.arrow_sizes import decoded_bytes
from vecconv.core.limits import BATCH_BYTES
from vecconv.formats.parquet import writing as parquet_writing
from vecconv.formats.support.arrow_rows import ArrowRows

ROWS, TEXT = 1500, "x" * 20_000
VECTORS = pa.FixedSizeListArray.from_arrays(np.arange(2 * ROWS, dtype=np.float32), 2)
IDS = pa.array(range(ROWS))


def categories(numbers, values=(TEXT, "a")):
    return pa.DictionaryArray.from_arrays(pa.array(numbers, pa.int32()), list(values))


def lists(offsets, items):
    return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), items)


REPEATED = categories([0] * ROWS)
LONG = {
    "repeated": {"text": REPEATED},
    "late": {"text": categories([1] * 100 + [0] * (ROWS - 100))},
    "after nulls": {"text": categories([None] * 100 + [0] * (ROWS - 100))},
    "nested": {"text": pa.StructArray.from_arrays([lists(range(ROWS + 1), REPEATED)], ["all"])},
    "after empty lists": {"text": lists([0] * 100 + list(range(ROWS - 99)), REPEATED)},
    "keys": {"id": REPEATED},
}


@pytest.fixture
def parquet(tmp_path):
    def write(columns, **options):
        table = pa.table({"id": IDS, "embedding": VECTORS, **columns})
        pq.write_table(table, tmp_path / "in.parquet", **options)
        return tmp_path / "in.parquet"

    return write


@pytest.fixture
def decoded(monkeypatch):
    """The record batches that the Parquet reader has decoded."""
    tables, batch = [], ArrowRows.batch

    def spy(self, table, *rest):
        tables.append(table)
        return batch(self, table, *rest)

    monkeypatch.setattr(ArrowRows, "batch", spy)
    return tables


def long_texts(table):
    return sum(str(row).count("'x") for row in table.to_pylist())


@pytest.mark.parametrize("as_categories", [False, True])
@pytest.mark.parametrize("name", LONG)
def test_a_repeated_text_counts_each_time(parquet, decoded, name, as_categories):
    path = parquet(LONG[name], store_schema=as_categories, row_group_size=1200)
    with any_warnings():
        assert np.array_equal(vecconv.load(path).vectors.ravel(), np.arange(2 * ROWS))
    counts = list(map(long_texts, decoded))
    assert sum(counts) >= ROWS - 100
    assert max(counts) * len(TEXT) <= 5 * BATCH_BYTES


def test_texts_that_share_their_start_count_in_full(parquet, decoded):
    texts = {"text": [f"{TEXT}{row}" for row in range(ROWS)]}
    vecconv.load(parquet(texts, use_dictionary=False, column_encoding={"text": "DELTA_BYTE_ARRAY"}))
    assert max(map(long_texts, decoded)) * len(TEXT) <= 2 * BATCH_BYTES


def test_short_rows_still_come_in_large_batches(parquet, decoded):
    vecconv.load(parquet({"text": ["a"] * ROWS}))
    assert list(map(len, decoded)) == [ROWS]


def test_a_column_that_is_dropped_is_not_read(parquet, tmp_path, monkeypatch):
    path, read, batches = parquet(LONG["repeated"]), set(), pq.ParquetFile.iter_batches

    def spy(self, *arguments, columns, **options):
        read.update(columns)
        return batches(self, *arguments, columns=columns, **options)

    monkeypatch.setattr(pq.ParquetFile, "iter_batches", spy)
    monkeypatch.setattr("vecconv.formats.parquet.reading._SMALL_BYTES", 0)  # or it is read whole
    vecconv.convert(path, tmp_path / "out.npy", keep="")
    assert read == {"id", "embedding"}


@pytest.mark.parametrize("name", ["repeated", "nested"])
def test_categories_reach_a_writer_in_pieces(parquet, tmp_path, monkeypatch, name):
    vecconv.convert(parquet(LONG[name]), tmp_path / "mid.vecl")
    sizes, as_table = [], parquet_writing.arrow_table

    def spy(batch, fields):
        sizes.append(len(batch))
        return as_table(batch, fields)

    monkeypatch.setattr(parquet_writing, "arrow_table", spy)
    vecconv.convert(tmp_path / "mid.vecl", out := tmp_path / "out.parquet")
    assert max(sizes) * len(TEXT) <= 2 * BATCH_BYTES
    footer = pq.read_metadata(out)
    assert footer.num_row_groups == 2
    assert footer.row_group(0).num_rows * len(TEXT) <= parquet_writing.GROUP_BYTES + 2 * BATCH_BYTES
    assert long_texts(pq.read_table(out)) == ROWS


@pytest.mark.parametrize(
    "array",
    [
        pa.array([TEXT] * 9),
        pa.array([TEXT.encode()] * 9, pa.large_binary()),
        pa.array([TEXT] * 9, pa.string_view()),
        pa.array([[("a", TEXT)]] * 9, pa.map_(pa.string(), pa.string())),
        pa.array([[TEXT]] * 9, pa.list_(pa.string(), 1)),
        pa.RunEndEncodedArray.from_arrays([9], [TEXT]),
        categories([1, 1, 0, 0, 0, 1, 1, 1, 1]),
    ],
    ids=lambda array: str(array.type),
)
def test_the_decoded_size_of_a_slice(array):
    assert 0 <= decoded_bytes(array.slice(2, 3)) - 3 * len(TEXT) < 100
