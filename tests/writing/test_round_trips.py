"""A random table comes back equal from a random chain of formats and stores, or a step refuses."""

import datetime
import json
import pickle
import random
from decimal import Decimal
from importlib.util import find_spec

import numpy as np
import pytest

import vecconv
from tests.support import KEYS, VALUES, assert_table, refusal
from vecconv.formats.registry import all_formats
from vecconv.stores.registry import all_stores

pa = pytest.importorskip("pyarrow")

VISITS, STEPS = 9, 3
MODULES = {
    "hdf5": "h5py",
    "faiss": "faiss",
    "chroma": "chromadb",
    "qdrant": "qdrant_client",
    "lance": "lance",
    "duckdb": "duckdb",
    "sqlite": "sqlite_vec",
}
STORES = ["chroma", "qdrant", "lance", "duckdb", "sqlite"]
# These hold only integers, and refuse most tables.
OF_INTEGERS = {"ivecs", "bvecs", "ibin", "u8bin", "i8bin"}
CONTAINERS = all_formats() | all_stores()
FORMATS = [n for n, format in all_formats().items() if format.writable and n not in OF_INTEGERS]
TARGETS = [name for name in FORMATS + STORES if find_spec(MODULES.get(name, "numpy"))]

WORDS = [
    "oak",
    "élm",
    "山",
    "007",
    "null",
    "NaN",
    "1e5",
    "=SUM(A1)",
    "'a",
    'b"',
    "c,d",
    "e\\n",
    "#",
]
TEXTS = [*WORDS, "", " two words ", "two\nlines", "a\tb", "true", "[1, 2]", "'=A1"]
NOON = datetime.datetime(2020, 2, 29, 12, 0, 0, 500)
COLUMNS = {
    "text": (pa.string(), TEXTS),
    "title": (pa.large_string(), TEXTS),
    "code": (pa.string(), ["1", "22", "333"]),
    "page": (pa.int64(), [0, -1, 2**53 + 1, 2**63 - 1]),
    "rank": (pa.int16(), [1, 2, 3]),
    "score": (pa.float64(), [0.1, 1.0, -0.0, 1e300, 0.30000000000000004]),
    "weight": (pa.float32(), [0.1, 2.0, float("inf"), float("nan")]),
    "seen": (pa.bool_(), [True, False]),
    "day": (pa.date32(), [NOON.date()]),
    "when": (pa.timestamp("us", "UTC"), [NOON]),
    "price": (pa.decimal128(22, 2), [Decimal("1.10"), Decimal("12345678901234567890.12")]),
    "blob": (pa.binary(), [b"", b"\x00\xff"]),
    "tags": (pa.list_(pa.string()), [[], ["a"], ["b", None]]),
    "meta": (pa.struct({"n": pa.int64(), "by": pa.string()}), [{"n": 1, "by": "x"}, {"n": 2}]),
    "lang": (pa.dictionary(pa.int32(), pa.string()), ["de", "en"]),
    "loose": (None, [1, 2.5, "3", True, [1], {"a": "b"}]),
}


def save_random_table(path, rng, chain):
    rows, dim = rng.choice([1, 2, 5, 9]), rng.choice([2, 3, 8])
    values = np.random.default_rng(rng.getrandbits(32)).standard_normal((rows, dim))
    # A target that holds nothing wider rounds float64, and a database widens what it lacks.
    held = [set(CONTAINERS[name].dtypes) for name in chain]
    held = [
        own if n in STORES else own | {"float16", "int8"}
        for n, own in zip(chain, held, strict=True)
    ]
    dtype = rng.choice(["float32", *sorted({"float16", "float64", "int8"}.intersection(*held))])
    vectors = (values * rng.choice([1, 30])).clip(-127, 127).astype(dtype)
    keys = rng.choice([rng.sample(WORDS, rows), rng.sample(range(1000), rows)])
    columns = {}
    for name in rng.sample(list(COLUMNS), rng.randrange(5)):
        kind, cells = COLUMNS[name]
        cells = rng.choices([*cells, None], k=rows)
        columns[name] = cells if kind is None else pa.array(cells, kind)
    stated = {"metric": rng.choice(["l2", "l2", "dot", None])}
    stated["meta"] = rng.choice([{}, {"model": "m-1"}])
    vecconv.save(path, vectors, keys, columns=columns, **stated)


def contents(path):
    """With the rows by key, as a database has its own order."""
    table = vecconv.load(path)
    found = {"dtype": table.vectors.dtype, "metric": table.metric, "meta": dict(table.metadata)}
    found["bits"] = {key: table[key].tobytes() for key in table.keys}
    for name, column in table.columns.items():
        cells = [json.dumps(cell, sort_keys=True, default=repr) for cell in column]
        found[f"column {name}"] = dict(zip(table.keys, cells, strict=True))
    return found


def refusal_in(folder, rng, chain):
    """None if no step refuses. A warning is an error here."""
    folder.mkdir()
    save_random_table(first := folder / "first.vecl", rng, chain)
    wanted, path = contents(first), first
    for step, name in enumerate(chain):
        source, path = path, folder / f"{step}-{name}"
        try:
            vecconv.convert(source, path, target_format=name, verify=rng.random() < 0.5)
        except vecconv.VecconvError as error:
            return str(error)
        assert contents(path) == wanted, chain[: step + 1]
    return None


def test_a_table_comes_back_equal(tmp_path):
    rng = random.Random(0)
    names = TARGETS * VISITS
    rng.shuffle(names)
    chains = [names[start : start + STEPS] for start in range(0, len(names), STEPS)]
    said = [refusal_in(tmp_path / str(n), random.Random(n), c) for n, c in enumerate(chains)]
    refusals = list(filter(None, said))
    assert len(refusals) < len(chains) / 4
    assert all("; pass --" in text and "--verify" not in text for text in refusals), refusals


@pytest.mark.parametrize("format", ["parquet", "csv", "pgvector", "pgvector-bin"])
@pytest.mark.parametrize("cells", [[1, "1", None, "x", {"a": [True]}], ["1", "2", "3", "4", "5"]])
def test_cells_that_look_like_others(tmp_path, format, cells):
    rows = np.eye(5, dtype="f4")
    vecconv.save(
        tmp_path / "a", rows, list("abcde"), columns={"c": cells}, format=format, verify=True
    )
    assert list(vecconv.load(tmp_path / "a").columns["c"]) == cells


@pytest.mark.parametrize("other", ["2", "16777217"])
def test_an_integer_that_no_float_holds(file, tmp_path, other):
    path = file(f"id,d0,d1\na,9007199254740993,{other}\n", "in.csv")
    assert "--dtype float64 rounds it" in refusal(vecconv.load, path)
    assert vecconv.load(path, dtype="float64").vectors[0, 0] == 2**53
    assert "--allow-loss" in refusal(vecconv.save, tmp_path / "a.csv", np.int64([[2**53 + 1, 2]]))


@pytest.mark.parametrize("row", ["k{} 0.5 {}\n", "k{},0.5,{}\n", '{{"id":{},"vector":[0.5,{}]}}\n'])
def test_a_late_integer_that_is_nearly_a_float32(kernel, file, chunk_bytes, row):
    chunk_bytes(1024)
    first = "id,d0,d1\n" * (row[3] == ",") + "".join(row.format(n, 0.25) for n in range(300))
    path = file(first + row.format(300, -(2**53) - 1))
    assert "no float holds the integer '9007199254740993'" in refusal(vecconv.load, path)
    vectors = vecconv.load(file(first + row.format(300, 2**60))).vectors
    assert (vectors.dtype, vectors[-1, 1]) == (np.float32, 2**60)


@pytest.mark.parametrize("other", ["2", "16777217"])
def test_an_integer_that_no_float_holds_in_a_cell_of_text(tmp_path, other):
    cells = [f"[0.5, {other}]", "[9007199254740993, 1]", "[1, 2]"]
    pytest.importorskip("pyarrow.parquet").write_table(
        pa.table({"vector": cells}), path := tmp_path / "in.parquet"
    )
    assert "--dtype float64 rounds it" in refusal(vecconv.load, path)
    assert vecconv.load(path, dtype="float64").vectors[1, 0] == 2**53


def test_arrays_of_the_rows_are_not_left_out(tmp_path):
    save_file = pytest.importorskip("safetensors.numpy").save_file
    save_file({"embeddings": VALUES, "labels": np.arange(3)}, path := tmp_path / "a.safetensors")
    assert "--vector embeddings reads only that" in refusal(vecconv.load, path)
    assert_table(vecconv.load(path, vector="embeddings"), None)


def test_a_pickles_column_that_is_data_in_part(file):
    path = file(pickle.dumps({"ids": KEYS, "vectors": VALUES, "z": [1, 2, 1j]}), "a.pkl")
    assert "leave it out with --keep" in refusal(vecconv.load, path)
    assert_table(vecconv.load(path, keep=""))


def test_a_folder_that_is_named_like_the_keys(tmp_path):
    (folder := tmp_path / "t" / "id=7").mkdir(parents=True)
    vecconv.save(folder / "a.parquet", VALUES, KEYS)
    assert_table(table := vecconv.load(folder.parent))
    assert table.columns == {"folder.id": [7] * 3}
