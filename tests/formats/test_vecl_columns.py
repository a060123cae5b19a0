import enum
import json
import pickle
import struct
import subprocess
import sys
from collections import OrderedDict
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from xxhash import xxh3_64_intdigest

import vecconv
from tests.formats.test_vecl import FROZEN, as_a_c_reader, each_access, resealed, sections
from tests.support import (
    KEYS,
    VALUES,
    assert_table,
    command,
    posix_only,
    random_table,
    refusal,
    warns,
)
from vecconv.core.column import ArrowColumn
from vecconv.core.source import Source
from vecconv.formats.vecl.columns import writing

ROWS = 3000
NUMBERS = pa.array([None if row % 7 == 3 else row for row in range(ROWS)])
TEXTS = pa.array([None if row % 5 == 1 else f"the text of row {row} " * 3 for row in range(ROWS)])
VIEWS, MASK = TEXTS.cast(pa.string_view()), NUMBERS.is_null()
OFFSETS = pa.array([row // 2 * 2 for row in range(ROWS + 1)], pa.int32())
CODES = pa.array([5 if row % 3 else 2 for row in range(ROWS)], pa.int8())
GRADES = pa.DictionaryArray.from_arrays(
    pa.array([2 - row // 1100 for row in range(ROWS)], pa.int8()),
    ["low", "middle", "high", "unused"],
    ordered=True,
)
ARRAYS = {
    "null": pa.nulls(ROWS),
    "bool": MASK,
    "text": TEXTS,
    "decimal": NUMBERS.cast(pa.decimal128(25, 2)),
    "nanoseconds": NUMBERS.cast(pa.timestamp("ns", "Asia/Tokyo")),
    "duration": NUMBERS.cast(pa.duration("ns")),
    "interval": pa.array([(1, 2, row) for row in range(ROWS)], pa.month_day_nano_interval()),
    "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(ROWS * 6).reshape(-1, 2, 3)),
    "json": pa.ExtensionArray.from_storage(pa.json_(pa.string_view()), VIEWS),
    "ordered": GRADES,
    "dictionary": TEXTS.dictionary_encode(),
    "dictionaries in lists": pa.ListArray.from_arrays(OFFSETS, TEXTS.dictionary_encode()),
    "struct": pa.StructArray.from_arrays([VIEWS, GRADES, NUMBERS], list("abc"), mask=MASK),
    "empty struct": pa.array([{}, None] * (ROWS // 2), pa.struct([])),
    "map": pa.MapArray.from_arrays(OFFSETS, pa.array(range(ROWS)), VIEWS),
    "views": VIEWS,
    "binary views": TEXTS.cast(pa.binary()).cast(pa.binary_view()),
    "views in lists": pa.ListArray.from_arrays(OFFSETS, VIEWS, mask=MASK),
    "fixed lists": pa.FixedSizeListArray.from_arrays(VIEWS, 1, mask=MASK),
    "list views": pa.ListViewArray.from_arrays(
        [row * 7 % ROWS for row in range(ROWS)], [1] * ROWS, TEXTS, mask=MASK
    ),
    "large list views": pa.array([[1, None], None, []] * 1000, pa.large_list_view(pa.int8())),
    "sparse union": pa.UnionArray.from_sparse(CODES, [NUMBERS, VIEWS], ["n", "t"], [2, 5]),
    "dense union": pa.UnionArray.from_dense(
        CODES, OFFSETS[:-1], [NUMBERS, VIEWS], ["n", "t"], [2, 5]
    ),
    "runs": pc.run_end_encode(GRADES.dictionary_decode()),
    "runs of views": pa.RunEndEncodedArray.from_arrays(range(2, ROWS + 1, 2), VIEWS[: ROWS // 2]),
}
PYTHON_VALUES = [
    *(None, True, 1, 1.0, -0.0, 1e300, 2**64 - 1, 2**64, -(2**63) - 1, float("nan"), float("-inf")),
    *("", "a\nb\0", "\udce9", "\ud83d\ude00", "😀", '{"$date": 1}', b"\0\xff", (1, [2.0, ()])),
    *(date(1, 2, 3), time(1, 2, 3, 4), datetime(2024, 1, 2), datetime(2024, 1, 2, tzinfo=UTC)),
    *(datetime(2024, 1, 2, tzinfo=timezone(timedelta(hours=-3))), timedelta(-1, 2, 3)),
    *(Decimal("1.10"), UUID(int=7), {}, {"b": 1, "a": {"c": None}}, {1: 2, "1": 3, (4,): 5}),
    *({"$date": "2024-01-02"}, {"$ref": 1, "b": 2}, {"\udce9": [float("inf")]}, [[{"$dict": []}]]),
]


def saved(path, **columns):
    rows = len(next(iter(columns.values())))
    vecconv.save(
        path, np.ones((rows, 1), "f4"), map(str, range(rows)), columns=columns, verify=True
    )
    return path


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.vecl"


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(writing, "_BLOCK_BYTES", 4096)


@pytest.fixture
def store(path):
    columns = {
        "text": pa.array(["a", None, "c"]).dictionary_encode(),
        "meta": [{"n": 1}, 2.0, None],
    }
    vecconv.save(path, VALUES, KEYS, columns=columns)
    return path


@pytest.fixture
def bytes_read(monkeypatch):
    counts, read_into = [], Source.read_into

    def counting(source, offset, buffer):
        counts.append(len(buffer))
        return read_into(source, offset, buffer)

    monkeypatch.setattr(Source, "read_into", counting)
    return counts


@pytest.mark.parametrize("name", ARRAYS)
def test_every_arrow_type_comes_back_and_does_not_swell(path, small_blocks, name):
    array = ARRAYS[name][3:]
    saved(path, c=array)
    for read in (vecconv.load, vecconv.open):
        column = read(path).columns["c"]
        assert column[:].array.equals(array)
        assert (column[:0].type, column[-1]) == (array.type, ArrowColumn(array)[-1])
    assert sections(path.read_bytes())[b"COLS"][1] < 1.5 * array.get_total_buffer_size() + 4096


def test_no_rows_of_any_type(path):
    saved(path, plain=[], **{name: array[:0] for name, array in ARRAYS.items()})
    for read in (vecconv.load, vecconv.open):
        columns = dict(read(path).columns)
        assert columns.pop("plain")[:] == []
        assert [(c[:].type, len(c)) for c in columns.values()] == [
            (a.type, 0) for a in ARRAYS.values()
        ]


@pytest.mark.parametrize("ordered", [False, True])
def test_a_large_dictionary_is_not_repeated(path, ordered):
    texts = pa.array([f"{row:060}" for row in range(100_000)])
    indices = pa.array([None, *range(99_999, 0, -1)], pa.int32())
    array = pa.DictionaryArray.from_arrays(indices, texts, ordered=ordered)
    column = vecconv.load(saved(path, c=array)).columns["c"]
    assert (column.type, column == array.to_pylist()) == (array.type, True)
    assert not ordered or column.array.equals(array)
    assert sections(path.read_bytes())[b"COLS"][1] < 1.1 * array.nbytes


def test_dictionaries_that_would_overflow_together(path):
    kind = pa.dictionary(pa.int8(), pa.string())
    chunks = pa.chunked_array([pa.array([f"{n}.{m}" for m in range(100)], kind) for n in range(3)])
    vecconv.convert(saved(path, c=chunks), again := path.with_name("b.vecl"))
    assert [batch.columns["c"].array for batch in vecconv.batches(again)] == chunks.chunks


def test_python_values_come_back_exactly(path):
    saved(path, c=PYTHON_VALUES, nested=[{"k": [value]} for value in PYTHON_VALUES])
    columns = vecconv.load(path).columns
    assert repr(columns["c"]) == repr(PYTHON_VALUES)
    assert repr([cell["k"][0] for cell in columns["nested"]]) == repr(PYTHON_VALUES)


def test_values_at_pythons_limits(path):
    deep = json.loads("[" * 400 + "1.0" + "]" * 400)
    values = [10**5000, deep, {"score": np.float32(0.5), "ids": np.arange(2)}]
    assert vecconv.load(saved(path, c=values)).columns["c"] == [
        *values[:2],
        {"score": 0.5, "ids": [0, 1]},
    ]
    (endless := []).append(endless)
    assert "nested too deeply" in refusal(
        vecconv.save, path.with_name("b.vecl"), VALUES[:1], columns={"c": [endless]}
    )


def test_a_number_keeps_its_spelling(path):
    class Spelled(float):
        text = "0.1000000000000000000001"

    vecconv.save(path, VALUES[:1], columns={"c": [Spelled(0.1)]})
    assert b'{"$number":"0.1000000000000000000001"}\n' in path.read_bytes()
    assert vecconv.load(path).columns["c"] == [0.1]


@pytest.mark.parametrize(
    ("value", "stored", "warning"),
    [
        (1j, "1j", "complex became str"),
        ({3}, [3], "set became list"),
        (OrderedDict(a=1), {"a": 1}, "OrderedDict became dict"),
        (enum.Enum("Colour", "RED").RED, "Colour.RED", "Colour became str"),
        (
            datetime(2024, 1, 2, tzinfo=ZoneInfo("Asia/Tokyo")),
            datetime(2024, 1, 1, 15, tzinfo=UTC),
            "not the name of their zone",
        ),
    ],
)
def test_what_cannot_be_kept_is_reported(path, value, stored, warning):
    with warns(f"in the column 'c', .*{warning}"):
        saved(path, c=[value])
    assert vecconv.load(path).columns["c"] == [stored]


def test_an_extension_type_in_python_is_never_built(path):
    built = []

    class Own(pa.ExtensionType):
        def __init__(self):
            super().__init__(pa.int64(), "tests.own")

        def __arrow_ext_serialize__(self):
            return b""

        @classmethod
        def __arrow_ext_deserialize__(cls, storage_type, serialized):
            built.append(cls)
            return cls()

    pa.register_extension_type(Own())
    try:
        own = pa.ExtensionArray.from_storage(Own(), NUMBERS)
        with warns("will be read as"):
            saved(path, c=own, nested=pa.StructArray.from_arrays([own], ["a"]))
        built.clear()
        columns = vecconv.load(path).columns
        assert (columns["c"].array, columns["nested"][5], built) == (NUMBERS, {"a": 5}, [])
    finally:
        pa.unregister_extension_type("tests.own")


def test_json_lines_come_back_as_they_were(file, path):
    records = [
        {"id": "a", "embedding": [1.5, 2.5], "meta": {"n": 1, "big": 2**70, "$ref": "x"}},
        {"id": "b", "embedding": [0.5, 2.5], "meta": {"tags": [1.0, "2", None], "in": {"$a": 1}}},
    ]
    source = file("".join(json.dumps(record) + "\n" for record in records), "in.jsonl")
    vecconv.convert(source, path, verify=True)
    vecconv.convert(path, back := path.with_name("back.jsonl"))
    assert repr(list(map(json.loads, back.read_text().splitlines()))) == repr(records)


@pytest.mark.parametrize("names", [[], ["text", "decimal", "nanoseconds", "tensor", "ordered"]])
def test_parquet_comes_back_equal(path, names):
    vectors = pa.FixedSizeListArray.from_arrays(random_table(ROWS, 400)[1].ravel(), 400)
    own = {"doc_id": pa.array(range(ROWS), pa.uint16()), "vec": vectors}
    source, back = path.with_name("in.parquet"), path.with_name("back.parquet")
    pq.write_table(pa.table(own | {name: ARRAYS[name] for name in names}), source)
    vecconv.convert(source, path, key="doc_id", vector="vec", verify=True)
    vecconv.convert(path, back, keep_names=True)
    assert pq.read_table(back).equals(pq.read_table(source))


def test_without_anything_to_record_there_is_no_section(path):
    vecconv.save(path, pa.table({"id": [1, 2, 3], "embedding": VALUES.tolist()}))
    assert b"COLS" not in sections(path.read_bytes())


def test_a_c_reader_reads_the_vectors(store):
    assert np.array_equal(as_a_c_reader(store.read_bytes())[0], VALUES)


@each_access
@pytest.mark.parametrize("typed", [False, True])
def test_an_opened_column_is_a_sequence(path, small_blocks, access, typed):
    values = TEXTS.to_pylist()
    column = vecconv.open(saved(path, c=TEXTS if typed else values), access=access).columns["c"]
    assert (len(column), column == values, column == values[1:]) == (ROWS, True, False)
    assert [column[row] for row in (2999, 0, np.int64(1500), -2)] == [
        values[r] for r in (2999, 0, 1500, -2)
    ]
    for rows in np.s_[5:2000, 7:7, ::-1, 3::701, 2500:9:-13, -4:]:
        assert (type(column[rows]), column[rows]) == (ArrowColumn if typed else list, values[rows])
    assert (repr(column), pickle.loads(pickle.dumps(column))) == (
        "<column of 3000 on disk>",
        values,
    )
    with pytest.raises(IndexError):
        column[ROWS]


def test_an_opened_table_is_saved_and_exported_with_its_types(store):
    table = vecconv.open(store, keep="text")
    vecconv.save(again := store.with_name("b.vecl"), table)
    assert table.to_arrow()["text"].type == pa.dictionary(pa.int32(), pa.string())
    assert vecconv.load(again).to_arrow().equals(table.to_arrow())


def test_changing_a_fetched_value_changes_nothing(store):
    column = vecconv.open(store).columns["meta"]
    column[0]["n"] = 2
    assert column[0] == {"n": 1}


@pytest.mark.parametrize("typed", [list, pa.array])
@pytest.mark.parametrize("skewed", [False, True])
def test_a_row_costs_a_block_and_a_batch_is_bounded(path, bytes_read, typed, skewed):
    texts = ["x"] * 70_000 * skewed + [f"{row:020000}" for row in range(600)] + ["y"] * 9
    saved(path, text=typed(texts), other=typed(texts))
    bytes_read.clear()
    column = vecconv.open(path, access="seek").columns["text"]
    opening = sum(bytes_read)
    for row in (0, -300):
        bytes_read.clear()
        assert (column[row], sum(bytes_read) < 140_000) == (texts[row], True)
    assert opening < 70_000  # nearly all of it to detect the format
    assert max(sum(map(len, b.columns["text"])) for b in vecconv.batches(path)) < 2 << 20


def test_keyless_rows_with_scales_and_a_limit(path):
    vecconv.save(path, VALUES, columns={"c": [1, 2.0, "3"]}, dtype="int8", verify=True)
    assert repr(list(vecconv.open(path).columns["c"])) == "[1, 2.0, '3']"
    assert vecconv.load(path, limit=2).columns == {"c": [1, 2.0]}


def test_through_pipes(store):
    done = command("convert", "-", "-", "--to", "vecl", input=store.read_bytes())
    assert (done.returncode, done.stdout) == (0, store.read_bytes())


def test_show(cli, store):
    assert cli("get", store, "oak", "--show", "text,meta")[1] == 'oak\t0.5 -1.25 2.0\ta\t{"n":1}\n'
    said = cli("similar", store, "oak", "--show", "text")[1]
    assert {line.split("\t")[0]: line.split("\t")[2] for line in said.splitlines()} == {
        "élm": "",
        "山": "c",
    }


def test_pyarrow_is_imported_only_for_a_typed_column(store):
    script = """if True:
        import sys, warnings, vecconv
        from vecconv.cli.main import run
        for line in ("get a.vecl oak --show meta", "inspect a.vecl", "convert a.vecl a.vec --keep=",
                     "convert a.vecl a.jsonl --keep meta", "convert a.jsonl b.vecl --verify"):
            assert run(line.split()) == 0
        table = vecconv.open("a.vecl")
        assert list(table.columns) == ["text", "meta"] and "pyarrow" not in sys.modules
    """
    subprocess.run([sys.executable, "-Xutf8", "-c", script], cwd=store.parent, check=True)


def test_without_pyarrow(store, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    for read in (vecconv.load, vecconv.open):
        with warns("'text' have Arrow types.*'parquet' extra"):
            assert list(read(store).columns) == ["meta"]
        assert read(store, keep="meta").columns["meta"][1] == 2.0
        assert "'parquet' extra" in refusal(read, store, keep="text")
    assert "would lose that" in refusal(vecconv.save, store, VALUES, list("xyz"), append=True)


def opened_values(path):
    return {name: list(column) for name, column in vecconv.open(path).columns.items()}


@posix_only
def test_no_flipped_byte_and_no_cut_is_read(store):
    good, values = store.read_bytes(), opened_values(store)
    start, size = sections(good)[b"COLS"]
    for at in range(len(good)):
        for data in (good[:at], good[:at] + bytes([good[at] ^ 1 << at % 8]) + good[at + 1 :]):
            store.write_bytes(data)
            refusal(vecconv.load, store)
        if start <= at < start + size:
            refusal(vecconv.load, store, keep=[])
            with suppress(vecconv.VecconvError):
                # What passes is the part of an index entry that JSON has no use for.
                assert (opened_values(store), good[at]) == (values, 0)


def sealed_parts(data):
    """The offset and size of the header, and of each block and dictionary."""
    start, size = sections(data)[b"COLS"]
    length = struct.unpack_from("<Q", data, start + size - 8)[0]
    parts = [(header := start + size - 8 - length, length)]
    for column in json.loads(data[header : header + length - 8])["columns"]:
        _, *places = struct.unpack_from("<5Q", data, start + column["index"])
        parts += [(start + places[at], places[at + 1]) for at in (0, 2) if places[at + 1]]
    return parts


def forged(data, part, at, replacement):
    data, (start, size) = bytearray(data), part
    data[at : at + len(replacement)] = replacement
    struct.pack_into(
        "<Q", data, start + size - 8, xxh3_64_intdigest(data[start : start + size - 8])
    )
    return resealed(data)


@pytest.mark.filterwarnings("ignore::vecconv.VecconvWarning")
@posix_only
def test_bytes_with_matching_checksums_are_still_not_trusted(path):
    typed = {name: ARRAYS[name][:3] for name in ("struct", "dense union")}
    good = saved(path, plain=[date(2024, 1, 2), Decimal(1), {1: b"a"}], **typed).read_bytes()
    refused = 0
    for part in sealed_parts(good):
        for at in range(part[0], sum(part) - 8):
            path.write_bytes(forged(good, part, at, bytes([good[at] ^ 1 << at % 7])))
            try:
                assert all(len(values) == 3 for values in opened_values(path).values())
            except vecconv.VecconvError:
                refused += 1
    assert refused > 500


def test_keys_that_do_not_fit_their_stated_type(path):
    vecconv.save(path, pa.table({"id": np.uint16([1, 2, 300]), "embedding": list(VALUES)}))
    good = path.read_bytes()
    path.write_bytes(forged(good, sealed_parts(good)[0], good.index(b'"uint16"'), b'"uint8" '))
    assert "not every key is uint8" in refusal(vecconv.convert, path, path.with_name("b.parquet"))


@pytest.mark.parametrize("read", [vecconv.load, vecconv.open])
def test_the_frozen_file_opens_forever(read):
    table = read(FROZEN / "revision1-columns.vecl")
    assert_table(table, ["7", "8", "9"])
    assert table.columns == {
        "text": ["oak", None, "山"],
        "grade": ["high", "low", "high"],
        "meta": [{"page": 1, "seen": date(2024, 1, 2)}, [1.0, 2**70, b"\xff"], None],
    }
    assert table.columns["grade"][:].type == pa.dictionary(pa.int8(), pa.string(), ordered=True)
    assert read(FROZEN / "revision1-columns.vecl", keep=[]).to_arrow()["id"].type == pa.int32()
