"""Vectors that come straight from their pages are those that pyarrow gives, errors included."""

import pickle

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import vecconv
from tests.support import our_warnings
from vecconv.formats.parquet import large_pages, reading, vector_pages, view
from vecconv.formats.parquet.vector_pages import VectorPages
from vecconv.kernels import active, portable

ROWS = 600
SMALL_PAGES = {"data_page_size": 2000, "write_batch_size": 100, "row_group_size": 250}
PLAIN = {**SMALL_PAGES, "use_dictionary": False}


def by_pyarrow(**options):
    return lambda table, path: pq.write_table(table, path, **options)


def by_duckdb(table, path):
    duckdb.from_arrow(table).write_parquet(str(path))


WRITERS = {
    "dictionary first": by_pyarrow(**SMALL_PAGES, dictionary_pagesize_limit=256),
    "version 1": by_pyarrow(**PLAIN, data_page_version="1.0", compression="none"),
    "version 2": by_pyarrow(**PLAIN, data_page_version="2.0", compression="zstd"),
    "spark": by_pyarrow(**PLAIN, data_page_version="1.0", flavor="spark", store_schema=False),
    "polars": lambda table, path: pl.from_arrow(table).write_parquet(path, data_page_size=2000),
    "duckdb": by_duckdb,
}


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(vector_pages, "_LEAST_PAGE_BYTES", 0)
    monkeypatch.setattr(reading, "_SMALL_BYTES", 0)
    monkeypatch.setattr(reading, "BATCH_BYTES", 8000)


@pytest.fixture
def only_by_pages(monkeypatch):
    batch = reading.ParquetReader._batch

    def checked(self, table, bad_rows, columns, vectors=None):
        assert vectors is not None
        return batch(self, table, bad_rows, columns, vectors)

    monkeypatch.setattr(reading.ParquetReader, "_batch", checked)


def values_of(dim, dtype=np.float32):
    return np.random.default_rng(dim).standard_normal((ROWS, dim)).astype(dtype)


def table_of(lists, kind=None):
    vectors = pa.array(lists, kind or pa.list_(pa.float32()))
    return pa.table({"id": [f"k{n}" for n in range(ROWS)], "embedding": vectors, "n": range(ROWS)})


def outcomes(path, **options):
    """What loading and streaming give or say."""
    found = []
    for read in (lambda *given, **more: [vecconv.load(*given, **more)], vecconv.batches):
        rows = []
        with our_warnings() as said:
            try:
                for part in read(path, **options):
                    rows += zip(part.keys, map(bytes, part.vectors), part.columns["n"], strict=True)
            except vecconv.VecconvError as error:
                rows = str(error)
        found.append((rows, [str(warning.message) for warning in said]))
    return found


def assert_as_by_pyarrow(path, monkeypatch, **options):
    found = outcomes(path, **options)
    with monkeypatch.context() as patch:
        patch.setattr(VectorPages, "are_worth_reading", lambda _: False)
        assert found == outcomes(path, **options)
    return found[0]


@pytest.mark.usefixtures("only_by_pages")
@pytest.mark.parametrize("dim", [1, 3, 20, 300])
@pytest.mark.parametrize("writer", [*WRITERS, "vecconv"])
def test_every_writers_pages_are_read(tmp_path, writer, dim):
    values, path = values_of(dim), tmp_path / "in.parquet"
    if writer == "vecconv":
        vecconv.save(path, values, [f"k{n}" for n in range(ROWS)], columns={"n": range(ROWS)})
    elif writer == "dictionary first" and dim == 1:
        WRITERS["spark"](table_of(list(values)), path)
    else:
        WRITERS[writer](table_of(list(values)), path)
    expected = [(f"k{n}", bytes(row), n) for n, row in enumerate(values)]
    assert outcomes(path, threads=1 + dim % 2) == [(expected, [])] * 2


@pytest.mark.usefixtures("only_by_pages")
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("size", [-1, 20])
@pytest.mark.parametrize("nullable", [False, True])
def test_a_column_alone_of_any_float(tmp_path, dtype, size, nullable):
    values, path = values_of(20, dtype), tmp_path / "in.parquet"
    kind = pa.list_(pa.field("element", pa.from_numpy_dtype(dtype), nullable), size)
    fields = pa.schema([pa.field("embedding", kind, nullable)])
    pq.write_table(pa.table([pa.array(list(values), kind)], schema=fields), path, **PLAIN)
    assert vecconv.load(path).vectors.tobytes() == values.tobytes()
    assert b"".join(batch.vectors.tobytes() for batch in vecconv.batches(path)) == values.tobytes()


ODD = {
    "uneven, with the right total": {400: [1.0] * 19, 480: [1.0] * 21},
    "long, then short": {399: [1.0] * 21, 400: [1.0] * 19},
    "uneven at the start": {4: [1.0] * 21, 5: [1.0] * 19},
    "a null value": {400: [1.0] * 19 + [None]},
    "a null row": {400: None, 401: [1.0] * 39},
    "an empty row": {400: [], 401: [1.0] * 39},
    "a long last row": {ROWS - 1: [1.0] * 21},
    "NaN": {400: [np.nan] * 20},
}


def write_odd(path, writer, odd):
    lists = [ODD[odd].get(n, row) for n, row in enumerate(values_of(20).tolist())]
    WRITERS[writer](table_of(lists), path)
    return path


@pytest.mark.parametrize("odd", ODD)
@pytest.mark.parametrize("writer", ["dictionary first", "version 1", "polars", "duckdb"])
def test_odd_rows_are_left_to_pyarrow(tmp_path, monkeypatch, writer, odd):
    path = write_odd(tmp_path / "in.parquet", writer, odd)
    rows, said = assert_as_by_pyarrow(path, monkeypatch)
    assert f"row {min(ODD[odd]) + 1}" in (said[0] if odd == "NaN" else rows)
    rows, _ = assert_as_by_pyarrow(path, monkeypatch, on_bad_row="skip")
    assert len(rows) == ROWS - len(ODD[odd]) * (odd != "NaN")


def test_a_bad_key_takes_its_vector_with_it(tmp_path, monkeypatch):
    keys = pa.array([None if n == 300 else f"k{n}" for n in range(ROWS)])
    table = table_of(list(values_of(20))).set_column(0, "id", keys)
    pq.write_table(table, path := tmp_path / "in.parquet", **PLAIN)
    assert "row 301" in assert_as_by_pyarrow(path, monkeypatch)[0]
    assert len(assert_as_by_pyarrow(path, monkeypatch, on_bad_row="skip")[0]) == ROWS - 1


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("codec", ["none", "snappy", "zstd"])
def test_damage_is_refused_or_harmless(tmp_path, version, codec):
    values, path = values_of(20), tmp_path / "in.parquet"
    options = {"data_page_version": version, "compression": codec, "write_page_checksum": True}
    pq.write_table(table_of(list(values)), path, **PLAIN, **options)
    whole, refused = path.read_bytes(), 0
    start = pq.read_metadata(path).row_group(1).column(1).data_page_offset
    for at in [*range(start, start + 40), start + 200, start + 1000]:
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 2]) + whole[at + 1 :])
        try:
            assert vecconv.load(path).vectors.tobytes() == values.tobytes()
        except vecconv.VecconvError:
            refused += 1
    assert refused > 10


@pytest.fixture
def large(monkeypatch):
    monkeypatch.setattr(vector_pages, "_MOST_PAGE_BYTES", 1000)
    monkeypatch.setattr(large_pages, "PART_BYTES", 1 << 17)


def write_large(path, lists, codec, kind=None):
    rows = duckdb.from_arrow(table_of(lists, kind))
    rows.write_parquet(str(path), compression=codec)
    return path


@pytest.mark.usefixtures("large", "only_by_pages")
@pytest.mark.parametrize("codec", ["uncompressed", "snappy", "zstd"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_large_pages_are_read_in_parts(tmp_path, codec, dtype):
    if codec == "snappy" and active.kernel is portable:
        pytest.skip("the portable kernel leaves them to pyarrow")
    values = values_of(301, dtype)
    values[::7] = values[1]  # so that Snappy has copies too
    kind = pa.list_(pa.from_numpy_dtype(dtype))
    path = write_large(tmp_path / "in.parquet", list(values), codec, kind)
    expected = [(f"k{n}", bytes(row), n) for n, row in enumerate(values)]
    assert outcomes(path) == [(expected, [])] * 2
    assert outcomes(path, where="n % 250 = 249") == [(expected[249::250], [])] * 2


@pytest.mark.usefixtures("large")
@pytest.mark.parametrize("odd", ODD)
def test_odd_rows_in_a_large_page(tmp_path, monkeypatch, odd):
    path = write_odd(tmp_path / "in.parquet", "duckdb", odd)
    rows, said = assert_as_by_pyarrow(path, monkeypatch)
    assert f"row {min(ODD[odd]) + 1}" in (said[0] if odd == "NaN" else rows)


@pytest.mark.usefixtures("large")
@pytest.mark.parametrize("codec", ["uncompressed", "snappy", "zstd"])
def test_damage_to_a_large_page_is_found_as_by_pyarrow(tmp_path, monkeypatch, codec):
    path = write_large(tmp_path / "in.parquet", list(values_of(100)), codec)
    whole, start = path.read_bytes(), pq.read_metadata(path).row_group(0).column(1).data_page_offset
    for at in range(start, start + 45, 3):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 2]) + whole[at + 1 :])
        assert_as_by_pyarrow(path, monkeypatch)


@pytest.fixture
def opens_lazily(monkeypatch):
    monkeypatch.setattr(view, "_LEAST_VALUES", 0)


@pytest.mark.usefixtures("opens_lazily")
@pytest.mark.parametrize("writer", [*WRITERS, "gzip"])
def test_an_opened_file_gives_rows_without_loading(tmp_path, monkeypatch, cli, writer):
    values, path = values_of(20), tmp_path / "in.parquet"
    WRITERS.get(writer, by_pyarrow(**PLAIN, compression="gzip"))(table_of(list(values)), path)
    with monkeypatch.context() as patch:
        patch.setattr(view.ViewingReader, "_matrix", lambda *_: pytest.fail("it was loaded"))
        for row in (0, 24, 25, 249, 250, 411, ROWS - 1):
            assert vecconv.open(path)[f"k{row}"].tobytes() == values[row].tobytes()
        assert cli("get", path, "--row", 7, "--show", "n")[1].endswith("\t7\n")
    table = vecconv.open(path)
    copied = pickle.loads(pickle.dumps(table))
    assert np.array_equal([table[key] for key in table], values)
    assert type(copied.vectors) is np.ndarray
    assert np.array_equal(copied.vectors, values)
    assert vecconv.open(path).similar("k3") == vecconv.load(path).similar("k3")
    assert list(table.columns["n"]) == list(range(ROWS))


@pytest.mark.usefixtures("opens_lazily")
@pytest.mark.parametrize("odd", ["uneven, with the right total", "long, then short", "a null row"])
@pytest.mark.parametrize("writer", ["dictionary first", "version 1", "version 2"])
def test_a_look_up_is_not_misled_by_odd_rows_before_it(tmp_path, writer, odd):
    path, values = write_odd(tmp_path / "in.parquet", writer, odd), values_of(20)
    for row in (398, 402, 450, 490):
        assert vecconv.open(path)[f"k{row}"].tobytes() == values[row].tobytes()
    for row in ODD[odd]:
        with pytest.raises(vecconv.VecconvError, match=f"row {row + 1}, key 'k{row}'"):
            vecconv.open(path)[f"k{row}"]
    with pytest.raises(vecconv.VecconvError, match="expected 20 values"):
        vecconv.open(path).similar("k0")


@pytest.mark.usefixtures("opens_lazily")
def test_an_opened_file_keeps_its_scale_and_may_be_replaced(tmp_path):
    pq.write_table(table_of(list(values_of(20))), first := tmp_path / "in.parquet")
    vecconv.convert(first, path := tmp_path / "out.parquet", dtype="int8")
    opened, expected = vecconv.open(path), vecconv.load(path).vectors
    vecconv.convert(first, path, limit=3, overwrite=True)
    assert np.array_equal(opened["k9"], expected[9])
    assert (type(opened.vectors), opened.vectors.tobytes()) == (np.ndarray, expected.tobytes())
