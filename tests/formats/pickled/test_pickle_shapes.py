"""Tables in pickles, as Python, NumPy and joblib write them."""

import datetime as dt
import gzip
import pickle
import uuid
from collections import Counter, OrderedDict, defaultdict
from dataclasses import dataclass
from decimal import Decimal
from pathlib import PurePosixPath

import joblib
import ml_dtypes
import numpy as np
import pytest

import vecconv
from tests.support import KEYS, VALUES, assert_table, command, random_table, refusal, warns

PROTOCOLS = (2, 3, 4, 5)
TEXTS = ["one", "two", "three"]
WIDE = VALUES.astype(np.float64)
BY_KEY = dict(zip(KEYS, VALUES, strict=True))
RECORDS = [
    {"id": k, "text": t, "embedding": v} for k, t, v in zip(KEYS, TEXTS, VALUES, strict=True)
]


@pytest.fixture
def pickled(file):
    return lambda value, protocol=4: file(pickle.dumps(value, protocol), "table.pkl")


def columns(table):
    return {name: list(values) for name, values in table.columns.items()}


SHAPES = {
    "array": (VALUES, None, {}),
    "fortran": (np.asfortranarray(VALUES), None, {}),
    "big-endian": (VALUES.astype(">f4"), None, {}),
    "batches of one": (VALUES[:, None], None, {}),
    "rows": (list(VALUES), None, {}),
    "rows as batches of one": (list(VALUES[:, None]), None, {}),
    "lists of scalars": ([list(row) for row in VALUES], None, {}),
    "ordered": (OrderedDict(BY_KEY), KEYS, {}),
    "default": (defaultdict(list, BY_KEY), KEYS, {}),
    "numpy keys": (dict(zip(np.array(KEYS), VALUES, strict=True)), KEYS, {}),
    "bytes keys": ({key.encode(): row for key, row in BY_KEY.items()}, KEYS, {}),
    "tuple": ((tuple(KEYS), VALUES), KEYS, {}),
    "array of keys": ({"words": np.array(KEYS), "vectors": VALUES}, KEYS, {}),
    "objects as keys": ({"words": np.array(KEYS, object), "vectors": VALUES}, KEYS, {}),
    "both": ({"itos": KEYS, "stoi": {"oak": 0, "élm": 1, "山": 2}, "vectors": VALUES}, KEYS, {}),
    "words that name fields": (
        dict(zip(NAMES := ["vector", "matrix", "an embedding"], VALUES, strict=True)),
        NAMES,
        {},
    ),
    "names as bytes": ({b"ids": KEYS, b"vectors": VALUES}, KEYS, {}),
    "paths": ({"files": list(map(PurePosixPath, KEYS)), "vectors": VALUES}, KEYS, {}),
    "integer ids": (([7, 3, 9], VALUES), ["7", "3", "9"], {}),
    "labels": ((VALUES, np.array([0, 1, 0])), None, {"1": [0, 1, 0]}),
    "a column of ids": ({"ids": np.array([[7], [3], [9]]), "emb": VALUES}, ["7", "3", "9"], {}),
    "integer to row": ({"users": {1: 0, 2: 1, 3: 2}, "emb": VALUES}, ["1", "2", "3"], {}),
    "by name, to row": ({"item2idx": {2: 0, 0: 1, 1: 2}, "emb": VALUES}, ["2", "0", "1"], {}),
    "by name, from row": ({"idx2n": {2: 0, 0: 1, 1: 2}, "emb": VALUES}, None, {"idx2n": [1, 2, 0]}),
    "counter": ({"vectors": BY_KEY, "n": Counter([*KEYS, "oak"])}, KEYS, {"n": [2, 1, 1]}),
    "batches": (
        [{"ids": KEYS[s], "vectors": VALUES[s], "n": s.stop} for s in (slice(2), slice(2, 3))],
        KEYS,
        {"n": [2, 2, 3]},
    ),
    "batches of one row": ([{"ids": [k], "emb": v[None]} for k, v in BY_KEY.items()], KEYS, {}),
    "batches as pairs": ([(KEYS[:2], VALUES[:2]), (KEYS[2:], VALUES[2:])], KEYS, {}),
    "dict in parts": ([{key: row} for key, row in BY_KEY.items()], KEYS, {}),
}


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("shape", SHAPES)
def test_shapes(pickled, shape, protocol):
    value, keys, others = SHAPES[shape]
    table = vecconv.load(pickled(value, protocol))
    assert_table(table, keys)
    assert columns(table) == others


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("kind", ["array", "fortran", "turned", "dict", "lists"])
def test_tables_of_many_frames_and_batches(pickled, kind, protocol):
    keys, vectors = random_table(700, 1536)
    value = {
        "array": lambda: vectors,
        "fortran": lambda: np.asfortranarray(vectors),
        "turned": lambda: np.ascontiguousarray(vectors.T)[:, None].transpose(2, 1, 0),
        "dict": lambda: dict(zip(keys, vectors, strict=True)),
        "lists": vectors.tolist,
    }[kind]()
    wanted = vectors.astype(np.float64) if kind == "lists" else vectors
    for read in (vecconv.load, vecconv.open):
        assert_table(read(pickled(value, protocol)), keys if kind == "dict" else None, wanted)


@pytest.mark.parametrize("dtype", ["float16", "float64", "int8", "int64", ml_dtypes.bfloat16])
def test_the_type_of_the_values_stays(pickled, dtype):
    values = (VALUES * 8).astype(dtype)
    assert_table(vecconv.load(pickled(values)), None, values)
    assert_table(vecconv.load(pickled(dict(zip(KEYS, values, strict=True)))), KEYS, values)


def test_rows_of_several_types_take_one_that_holds_them_all(pickled):
    rows = [np.float32([0.1, 1, 2, 3, 4]), [0.1, 1.0, 2.0, 3.0, 4], (0, 0, 0, 0, 0)]
    assert_table(vecconv.load(pickled(rows)), None, np.array([np.float64(row) for row in rows]))


def test_integer_keys_stay_integers(pickled, tmp_path):
    vecconv.convert(
        pickled(dict(zip([7, np.int64(3), 2**40], VALUES, strict=True))), tmp_path / "o.ndjson"
    )
    assert (tmp_path / "o.ndjson").read_text().startswith('{"id":7,')


def test_one_vector_or_one_record_is_a_row(pickled):
    assert_table(vecconv.load(pickled(VALUES[0])), None, VALUES[:1])
    assert_table(vecconv.load(pickled(RECORDS[0])), KEYS[:1], VALUES[:1])


def test_pickles_one_after_another_are_rows(file):
    assert_table(vecconv.load(file(b"".join(map(pickle.dumps, RECORDS)), "log.pkl")))


@dataclass
class Note:
    text: str
    page: int


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_cells(pickled, protocol):
    same = {
        "when": dt.datetime(2024, 2, 29, 1, 2, 3, 4, dt.timezone(dt.timedelta(hours=2))),
        "day": dt.date(1999, 12, 31),
        "span": dt.timedelta(1, 2, 3),
        "price": Decimal("1.10"),
        "raw": bytes(range(256)) * 2,
        "huge": 10**30,
        "meta": {"tags": ["a", None, True], "n": 0.25},
    }
    changed = {
        "uid": (uuid.UUID(int=5), "00000000-0000-0000-0000-000000000005"),
        "file": (PurePosixPath("/data/a.txt"), "/data/a.txt"),
        "set": ({"x"}, ["x"]),
        "note": (Note("t", 3), {"text": "t", "page": 3}),
        "scalar": (np.float32(0.5), 0.5),
        "time": (np.datetime64("2020-01-01T00:00:01"), dt.datetime(2020, 1, 1, 0, 0, 1)),
    }
    cells = same | {name: given for name, (given, _) in changed.items()}
    table = vecconv.load(
        pickled([{"id": k, "vector": v, **cells} for k, v in BY_KEY.items()], protocol)
    )
    wanted = same | {name: read for name, (_, read) in changed.items()}
    assert columns(table) == {name: [value] * 3 for name, value in wanted.items()}


def test_what_is_left_out_is_named(pickled):
    with warns("the column 'z' is left out, as it holds an object of 'builtins.complex'"):
        assert_table(vecconv.load(pickled({"ids": KEYS, "vectors": VALUES, "z": [1j] * 3})))
    with warns("also holds 'mean', not read"):
        assert_table(vecconv.load(pickled({"ids": KEYS, "vectors": VALUES, "mean": np.ones(5)})))


def test_choices_are_asked_for_and_the_advice_works(pickled):
    path = pickled({"a": KEYS, "b": TEXTS, "image_emb": VALUES, "text_emb": -VALUES})
    assert "'image_emb', 'text_emb'; choose with --vector NAME" in refusal(vecconv.load, path)
    assert_table(vecconv.load(path, vector="text_emb", key="a"), KEYS, -VALUES)
    table = vecconv.load(path, vector="text_emb", key="a", keep="image_emb")
    assert columns(table) == {"image_emb": VALUES.tolist()}
    path = pickled([{"meta": {"sku": k}, "embedding": v} for k, v in BY_KEY.items()])
    assert_table(vecconv.load(path, key="meta.sku"))


def test_integers_that_may_be_keys_are_taken(pickled):
    ids = [7, 3, 9]
    assert_table(vecconv.load(path := pickled((VALUES, ids))), ["7", "3", "9"])
    assert columns(vecconv.load(path, key="")) == {"1": ids}
    rows = [[n, *row] for n, row in zip(ids, VALUES.tolist(), strict=True)]
    with warns("the first column, of distinct integers"):
        assert_table(vecconv.load(path := pickled(rows)), ["7", "3", "9"], WIDE)
    assert_table(vecconv.load(path, key=""), None, np.array(rows))


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("labels", [set(KEYS), frozenset(KEYS), {2: 0, 0: 1, 1: 2}, {1: "", 2: ""}])
def test_what_may_be_in_another_order_is_not_given_to_the_rows(pickled, labels, protocol):
    with warns("also holds 'vocab', not read"):
        table = vecconv.load(pickled({"vocab": labels, "vectors": VALUES}, protocol))
    assert (table.keys, columns(table)) == (None, {})


def test_a_vocabulary_that_skips_a_row(pickled):
    path = pickled({"word_index": {"élm": 1, "山": 2}, "vectors": VALUES})
    assert "row 1: the key in 'word_index' is null" in refusal(vecconv.load, path, key="word_index")
    with warns("bad rows skipped: 1"):
        assert_table(vecconv.load(path, key="word_index", on_bad_row="skip"), KEYS[1:], VALUES[1:])


def test_tuples_as_the_keys_of_a_dict(pickled):
    path = pickled({(key, "ada"): row for key, row in BY_KEY.items()})
    assert_table(table := vecconv.load(path))
    assert columns(table) == {"key.1": ["ada"] * 3}


def test_one_row_with_a_vector_for_each_layer(pickled):
    assert_table(
        vecconv.load(pickled({"label": "oak", "mean": {33: VALUES[0]}})), ["oak"], VALUES[:1]
    )
    path = pickled({"label": "oak", "mean": dict(enumerate(VALUES))})
    assert "'mean.0', 'mean.1', 'mean.2'; choose with --vector" in refusal(vecconv.load, path)
    assert_table(vecconv.load(path, vector="mean.2"), ["oak"], VALUES[2:])
    assert_table(vecconv.load(pickled({"id": "oak", "emb": VALUES[:1]})), ["oak"], VALUES[:1])


def test_ids_of_another_count_are_an_error(pickled):
    path = pickled({"ids": KEYS[:2], "embeddings": VALUES})
    assert "'ids' has 2 items, but there are 3 vectors" in refusal(vecconv.load, path)
    with warns("also holds 'ids'"):
        assert_table(vecconv.load(path, key=""), None)


@pytest.mark.parametrize(
    ("bad", "problem"),
    [
        (
            {"id": "x", "embedding": None},
            "row 2, key 'x': expected 3 values in 'embedding', found null",
        ),
        ({"id": "x", "embedding": VALUES[0, :2]}, "row 2, key 'x': expected 3 values, found 2"),
        ({"id": "x", "embedding": [1.0, None, 2.0]}, "value 2 is null"),
        ({"id": "x", "embedding": [1.0, 2**60, 2.0]}, "too large to be kept exactly"),
        ({"id": "x", "embedding": Note("t", 1)}, "Note'"),
        ({"id": None, "embedding": VALUES[0]}, "row 2: the key in 'id' is null"),
        ({"id": "\ud800", "embedding": VALUES[0]}, "text that is not Unicode"),
    ],
)
def test_bad_rows(pickled, bad, problem):
    path = pickled([RECORDS[0], bad, *RECORDS[1:]])
    assert problem in refusal(vecconv.load, path)
    with warns("bad rows skipped: 1"):
        table = vecconv.load(path, on_bad_row="skip")
    assert_table(table)
    assert columns(table) == {"text": TEXTS}
    assert_table(vecconv.load(path, limit=1), KEYS[:1], VALUES[:1])


@pytest.mark.parametrize(
    ("value", "problem"),
    [
        (Note("t", 1), "Note', which vecconv does not read"),
        ([Note("t", 1)] * 20, "Note', which vecconv does not read"),
        (np.ma.masked_array(VALUES), "_mareconstruct"),
        ({"embeddings": Note("t", 1), "boxes2": VALUES}, "'embeddings' holds an object of"),
        ([{"embedding": "n/a", "xy": [0.5, 1.5]}] * 3, "'embedding' holds text, not dense vectors"),
        ({f"p{n}": np.ones((n + 2, 3)) for n in range(12)}, "pool each matrix first"),
        ([np.ones((2, 3))] * 40, "pool each matrix first"),
        ([{"id": "p", "tokens": KEYS, "emb": VALUES}] * 40, "pool each matrix first"),
        ([(VALUES, row) for row in VALUES], "pool them into one"),
        ({"ids": set(KEYS), "vectors": VALUES}, "'ids' has a set, which has no order"),
        (np.ones((2, 3, 4)), "has shape (2, 3, 4); reshape it"),
        (np.ones((2, 3), complex), "values of type complex128"),
        ({"a": 1, "b": "text"}, "found no vectors in it; it holds 'a', 'b'"),
    ],
)
def test_what_is_no_table(pickled, value, problem):
    assert problem in refusal(vecconv.load, pickled(value))


def test_npy_of_objects(tmp_path):
    path = tmp_path / "objects.npy"
    np.save(path, BY_KEY)
    assert_table(vecconv.load(path))
    np.save(path, np.array([*VALUES, None], object)[:3])
    assert_table(vecconv.load(path), None)
    np.save(path, np.asfortranarray(WIDE.astype(object)))
    assert_table(vecconv.load(path), None, WIDE)
    assert "--from pickle" in refusal(vecconv.load, path, format="npy")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_with_objects_as_keys(tmp_path, save):
    save(tmp_path / "t.npz", ids=np.array(KEYS, object), vectors=VALUES)
    assert_table(vecconv.load(tmp_path / "t.npz"))


@pytest.mark.parametrize("compress", [0, "gzip", "xz"])
def test_joblib(tmp_path, compress):
    value = {"ids": np.array(KEYS, object), "vectors": np.asfortranarray(VALUES), "n": np.arange(3)}
    joblib.dump(value, tmp_path / "t.joblib", compress)
    table = vecconv.load(tmp_path / "t.joblib")
    assert_table(table)
    assert columns(table) == {"n": [0, 1, 2]}


def test_other_pickles_say_how_they_differ(tmp_path, pickled):
    for compress in 3, "lzma":
        joblib.dump(VALUES, tmp_path / "t.joblib", compress)
        assert "compress='gzip'" in refusal(vecconv.load, tmp_path / "t.joblib")
    assert "protocol 0 or 1" in refusal(vecconv.load, pickled(BY_KEY, 0))
    (tmp_path / "t.pkl").write_bytes(pickle.dumps(VALUES, 5, buffer_callback=lambda _: None))
    assert "out of band" in refusal(vecconv.load, tmp_path / "t.pkl")


def test_a_pipe(tmp_path):
    done = command("convert", "-", tmp_path / "o.vec", input=gzip.compress(pickle.dumps(BY_KEY)))
    assert done.returncode == 0
    assert_table(vecconv.load(tmp_path / "o.vec"))


def test_they_are_not_written(tmp_path):
    assert "pickle can be read but not written" in refusal(vecconv.save, tmp_path / "t.pkl", VALUES)


@pytest.mark.parametrize("protocol", [2, 5])
def test_numpys_strings_of_any_length(file, protocol):
    ids = np.array(KEYS, np.dtypes.StringDType())
    notes = np.array([None, *KEYS[1:]], np.dtypes.StringDType(na_object=None))
    content = pickle.dumps({"ids": ids, "embeddings": VALUES, "note": notes}, protocol)
    assert_table(table := vecconv.load(file(content, "t.pkl")))
    assert list(table.columns["note"]) == [None, *KEYS[1:]]
