import datetime
import decimal
import gc
import json
import subprocess
import sys

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import vecconv
from tests.support import KEYS, VALUES, any_warnings, assert_table, random_table, refusal, warns
from vecconv.formats.parquet import reading as parquet_reading
from vecconv.formats.parquet import writing as parquet_writing

LISTS = VALUES.tolist()
FLOAT_LIST = pa.list_(pa.float32())
VECTORS = pa.array(LISTS, FLOAT_LIST)


@pytest.fixture
def parquet(tmp_path):
    def write(columns, **options):
        pq.write_table(pa.table(columns), tmp_path / "in.parquet", **options)
        return tmp_path / "in.parquet"

    return write


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.parquet"


def test_pyarrow_and_polars_read_ours_and_we_read_theirs(out):
    keys, vectors = random_table(50, 33)
    vecconv.save(out, vectors, keys)
    table, frame = pq.read_table(out, page_checksum_verification=True), pl.read_parquet(out)
    assert table.schema == pa.schema({"id": pa.string(), "embedding": FLOAT_LIST})
    wanted = {"id": keys, "embedding": vectors.tolist()}
    assert table.to_pydict() == frame.to_dict(as_series=False) == wanted
    fixed = pl.DataFrame({"id": keys, "embedding": vectors})
    for write in (frame.write_parquet, fixed.write_parquet, table.to_pandas().to_parquet):
        write(out)
        assert_table(table := vecconv.load(out), keys, vectors)
        assert not table.metadata


@pytest.mark.parametrize("kind", [pa.list_, pa.large_list, lambda item: pa.list_(item, 3)])
@pytest.mark.parametrize(
    "dtype", ["f2", "f4", "f8", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"]
)
def test_every_kind_of_list(parquet, kind, dtype):
    values = np.arange(9).astype(dtype)
    lists = pa.FixedSizeListArray.from_arrays(values, 3).cast(kind(pa.from_numpy_dtype(dtype)))
    table = vecconv.load(parquet({"id": KEYS, "emb": lists}, row_group_size=2))
    assert_table(table, KEYS, values.reshape(3, 3).astype(dtype.replace("u8", "i8")))


def test_tensors_and_other_kinds_of_key(parquet):
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(VALUES)
    keys = pa.array(KEYS)
    for column in (keys.dictionary_encode(), keys.cast(pa.binary()), keys.cast(pa.large_string())):
        assert_table(vecconv.load(parquet({"id": column, "x": tensors})))


def test_integers_beyond_int64_are_refused(parquet):
    path = parquet({"emb": pa.array([[2**63]], pa.list_(pa.uint64()))})
    assert "int64 cannot hold the column 'emb'" in refusal(vecconv.load, path)


def test_a_column_for_each_value(parquet):
    keys, vectors = random_table(5, 12)
    numbered = dict(sorted((f"d{n}", vectors[:, n]) for n in range(12)))
    path = parquet({"word": keys, "score": vectors[:, 0], **numbered})
    assert_table(vecconv.load(path), keys, vectors)
    assert vecconv.inspect(path).columns == ["score"]
    assert_table(vecconv.load(path, vector="d2,d1"), keys, vectors[:, [2, 1]])
    path = parquet({**numbered, "features": [[0.5]] * 5})
    assert "'d*', 'features'; choose with --vector" in refusal(vecconv.load, path)
    assert_table(vecconv.load(path, vector="d*"), None, vectors)
    del numbered["d4"]
    assert "lack the number 4" in refusal(vecconv.load, parquet(numbered))
    assert_table(vecconv.load(parquet({"w": KEYS, **dict(zip("xyz", VALUES.T, strict=True))})))
    path = parquet({"d0": [1.0, 2.0], "d1": [1.0, None]})
    assert "row 2: the value in the column 'd1' is null" in refusal(vecconv.load, path)


def test_choosing_columns(parquet):
    path = parquet({"a": KEYS, "b": ["x"] * 3, "p": VECTORS, "q": VECTORS[::-1]})
    assert "'p', 'q'; choose with --vector" in refusal(vecconv.load, path)
    assert_table(vecconv.load(path, vector="p", key="a"))
    assert "other columns: 'b', 'q'" in refusal(vecconv.load, path, vector="p", key="a", keep="c")


@pytest.mark.parametrize("row", [0, 2])
@pytest.mark.parametrize(
    ("key", "values", "problem"),
    [
        ("x", None, ", key 'x': expected 3 values, found null"),
        ("x", [], ", key 'x': expected 3 values, found 0"),
        ("x", [1, 2, 3, 4], ", key 'x': expected 3 values, found 4"),
        ("x", [1, None, 3], ", key 'x': value 2 of 3 is null"),
        (None, [1, 2, 3], ": the key in 'id' is null"),
        (b"\xff", [1, 2, 3], ": the key '\ufffd' is not valid UTF-8"),
    ],
)
def test_bad_rows_are_refused_or_skipped(parquet, out, monkeypatch, row, key, values, problem):
    monkeypatch.setattr(parquet_reading, "BATCH_BYTES", 64 if row else 1000)
    columns = {"id": [*KEYS], "embedding": [*LISTS], "n": [1, 2, 3]}
    for column, cell in zip(columns.values(), (key, values, 0), strict=True):
        column.insert(row, cell)
    path = parquet({**columns, "embedding": pa.array(columns["embedding"], FLOAT_LIST)})
    assert f"row {row + 1}{problem}" in refusal(vecconv.load, path)
    assert vecconv.load(path, limit=row).keys == KEYS[:row]
    with warns("bad rows skipped: 1"):
        vecconv.convert(path, out, on_bad_row="skip")
    assert pq.read_table(out).to_pydict() == {"id": KEYS, "embedding": LISTS, "n": [1, 2, 3]}


def test_skipping_keeps_a_key_file_in_step(parquet, file):
    path = parquet({"v": pa.array([LISTS[0], None, None, *LISTS[1:]], FLOAT_LIST)})
    with warns("skipped: 2"):
        table = vecconv.load(path, keys_file=file("oak\nx\ny\nélm\n山\n"), on_bad_row="skip")
    assert_table(table)


def test_no_changed_byte_goes_unnoticed_in_the_values(out):
    vecconv.save(out, VALUES, KEYS)
    whole, messages = out.read_bytes(), ""
    for at in range(len(whole)):
        out.write_bytes(whole[:at] + bytes([whole[at] ^ 0x21]) + whole[at + 1 :])
        try:
            with any_warnings():
                assert vecconv.load(out).vectors.tobytes() == VALUES.tobytes(), at
        except vecconv.VecconvError as error:
            messages += str(error)
    assert "checksum" in messages
    out.write_bytes(whole[:-20])
    assert "cut short" in refusal(vecconv.load, out)


def test_columns_that_are_not_kept_are_not_read(parquet, out):
    columns = {"id": KEYS, "v": VECTORS, "text": ["damage"] * 3, "n": [1, 2, 3]}
    path = parquet(columns, compression="none", write_page_checksum=True, write_statistics=False)
    path.write_bytes(path.read_bytes().replace(b"damage", b"DAMAGE"))
    assert "checksum" in refusal(vecconv.convert, path, out)
    vecconv.convert(path, out, keep="n")
    assert pq.read_table(out).column_names == ["id", "v", "n"]


TYPED = {
    "small": pa.array([1, None, 3], pa.int8()),
    "when": pa.array([1, None, 3], pa.timestamp("ns")),
    "times": pa.array([[{"at": 1}], [], None], pa.list_(pa.struct({"at": pa.timestamp("ns")}))),
    "day": [datetime.date(2024, 2, 29)] * 3,
    "price": [decimal.Decimal("1.10")] * 3,
    "raw": [b"\xff"] * 3,
    "label": pa.array(["a", "b", "a"]).dictionary_encode(),
    "meta": [{"a": [1, 2], "b": "x"}] * 3,
}


def test_columns_keep_their_types(parquet, out):
    columns = {"id": KEYS, "embedding": VECTORS, **TYPED}
    path = parquet(pa.table(columns, metadata={"model": "m"}))
    vecconv.convert(path, out)
    assert pq.read_table(out).equals(pq.read_table(path))
    assert vecconv.inspect(out).metadata == {"model": "m"}


def test_typed_columns_as_records(parquet, tmp_path):
    vecconv.convert(parquet({"id": KEYS, "v": VECTORS, **TYPED}), tmp_path / "out.jsonl")
    assert json.loads((tmp_path / "out.jsonl").read_bytes().splitlines()[0]) == {
        "id": "oak",
        "v": LISTS[0],
        "small": 1,
        "when": "1970-01-01 00:00:00.000000001",
        "times": [{"at": "1970-01-01 00:00:00.000000001"}],
        "day": "2024-02-29",
        "price": "1.10",
        "raw": "/w==",
        "label": "a",
        "meta": {"a": [1, 2], "b": "x"},
    }


def records_file(file, **columns):
    rows = zip(*columns.values(), strict=True)
    records = [{"embedding": [0.5, 2.0], **dict(zip(columns, row, strict=True))} for row in rows]
    return records, file("".join(json.dumps(record) + "\n" for record in records))


@pytest.mark.parametrize(
    ("ids", "kind"),
    [([-7, 2**53 + 1], pa.int64()), ([7, 2**63 + 5], pa.uint64()), (["007", "7"], pa.string())],
)
def test_records_to_parquet_and_back(file, tmp_path, out, ids, kind):
    records, path = records_file(
        file, id=ids, text=["007", None], tags=[[1, 2], []], meta=[{"a": True}, None]
    )
    vecconv.convert(path, out)
    assert pq.read_schema(out).field("id").type == kind
    assert pq.read_table(out).to_pylist() == pl.read_parquet(out).to_dicts() == records
    vecconv.convert(out, tmp_path / "back.jsonl")
    assert list(map(json.loads, (tmp_path / "back.jsonl").read_bytes().splitlines())) == records


@pytest.mark.parametrize("group_bytes", [1, 1 << 20])
def test_types_that_show_late(file, out, chunk_bytes, monkeypatch, group_bytes):
    monkeypatch.setattr(parquet_writing, "GROUP_BYTES", group_bytes)
    chunk_bytes(20)
    _, path = records_file(
        file,
        id=[1, 2, 2**64],
        text=[None, None, "a"],
        score=[1, 2, 2.5],
        meta=[{}, {"a": 1}, {"b": "x"}],
        mixed=[1, "a", [True]],
        exact=[2**53 + 1, None, 0.5],
    )
    report = vecconv.convert(path, out)
    assert [said.split("'")[1] for said in report.remarks] == ["mixed", "exact", "id"]
    assert pq.read_table(out).to_pydict() == {
        "id": ["1", "2", str(2**64)],
        "embedding": [[0.5, 2.0]] * 3,
        "text": [None, None, "a"],
        "score": [1.0, 2.0, 2.5],
        "meta": [{"a": None, "b": None}, {"a": 1, "b": None}, {"a": None, "b": "x"}],
        "mixed": ["1", "a", "[true]"],
        "exact": [str(2**53 + 1), None, "0.5"],
    }


def test_names_and_keyless_tables(out):
    vecconv.save(out, VALUES, [3, 1, 2], key_name="pk", vector_name="v")
    assert pq.read_table(out).to_pydict() == {"pk": [3, 1, 2], "v": LISTS}
    vecconv.save(out, VALUES, overwrite=True)
    assert_table(vecconv.load(out), None)


def test_a_table_without_rows(parquet, out):
    vecconv.save(out, VALUES[:0], [])
    assert_table(vecconv.load(out), [], VALUES[:0])
    assert "empty" in refusal(vecconv.load, parquet({"v": VECTORS[:0]}))


def test_one_large_row_group_is_read_in_pieces(parquet):
    vectors = random_table(40_000, 256)[1]
    path = parquet({"v": pa.FixedSizeListArray.from_arrays(vectors.ravel(), 256)})
    assert pq.read_metadata(path).num_row_groups == 1
    before = pa.total_allocated_bytes()
    peak = max(pa.total_allocated_bytes() for _ in vecconv.batches(path))
    assert peak - before < vectors.nbytes / 2


def test_a_footer_is_freed_without_the_cycle_collector(parquet):
    def footers():
        return sum(type(value) is pq.FileMetaData for value in gc.get_objects())

    path = parquet({"id": KEYS, "v": VECTORS})
    gc.collect()
    gc.disable()
    try:
        before = footers()
        vecconv.convert(path, "o.vecl")
        assert footers() == before
    finally:
        gc.enable()


def test_text_that_starts_like_parquet(file):
    assert vecconv.load(file("PAR1 0.5 1.5\nPAR2 1.5 0.5\n")).keys == ["PAR1", "PAR2"]


def test_pyarrow_is_needed_only_for_parquet(file, out):
    code = "import sys; sys.modules['pyarrow'] = None; from vecconv.cli.main import main; main()"
    arguments = [sys.executable, "-c", code, "convert", file("a 0.5 1.5\n"), out]
    assert b"'parquet' extra" in subprocess.run(arguments, capture_output=True).stderr
