"""The same nested value gives the same table in JSON, a pickle, npz and HDF5."""

import base64
import json
import pickle
import tracemalloc

import h5py
import numpy as np
import pytest

import vecconv
from tests.support import KEYS, VALUES, assert_table, random_table, refusal, warns
from vecconv.formats.hdf5 import format as hdf5_format
from vecconv.formats.npz import reading as npz_reading

TEXTS = [
    'an "old" tree, and a tall one \\',
    "]},[{ stands by the brook alone",
    "a hill of some kind or other",
]
METAS = [{"n": [1, 2]}, None, {"n": [3]}]
IDS, NUMBERS = [41, 7, 305], ["41", "7", "305"]
BOXES = [[1, 2], [3, 4], [5, 6]]
MATRIX = base64.b64encode(VALUES.tobytes()).decode()


def by_id(values):
    return dict(zip(KEYS, values, strict=True))


def records(**columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


BY_ID = by_id(VALUES)
RECORDS = records(id=KEYS, vector=VALUES, text=TEXTS)

# Each is a value, its keys and its columns. Arrays and groups of them can hold these.
OF_ARRAYS = {
    "a named matrix": ({"embeddings": VALUES}, None, {}),
    "ids": ({"ids": KEYS, "x": VALUES}, KEYS, {}),
    "integer ids": ({"ids": IDS, "label": [1, 0, 1], "x": VALUES}, NUMBERS, {"label": [1, 0, 1]}),
    "words": ({"vectors": VALUES, "words": KEYS}, KEYS, {}),
    "prose is no key": ({"sentences": TEXTS, "embeddings": VALUES}, None, {"sentences": TEXTS}),
    "an open choice is no key": (
        {"en": KEYS, "de": list("xyz"), "emb": VALUES},
        None,
        {"en": KEYS, "de": list("xyz")},
    ),
    "parallel lists": (
        {"chunk_id": KEYS, "emb": VALUES, "text": TEXTS, "score": [0.5, 1.5, 2], "ok": [True] * 3},
        KEYS,
        {"text": TEXTS, "score": [0.5, 1.5, 2], "ok": [True] * 3},
    ),
    "a second matrix": (
        {"ids": KEYS, "embeddings": VALUES, "boxes": BOXES},
        KEYS,
        {"boxes": BOXES},
    ),
    "shared scalars": (
        {"model": "m", "embeddings": VALUES, "dim": 3},
        None,
        {"model": ["m"] * 3, "dim": [3] * 3},
    ),
    "the id of the whole": (
        {"id": "r", "embeddings": {"float": VALUES}, "words": KEYS},
        KEYS,
        {"document.id": ["r"] * 3},
    ),
    "a group of columns": (
        {"vectors": VALUES, "meta": {"ids": KEYS, "year": IDS}},
        KEYS,
        {"meta.year": IDS},
    ),
    "in a group": ({"a": {"emb": VALUES, "id": KEYS, "n": IDS}}, KEYS, {"a.n": IDS}),
    "by id": (BY_ID, KEYS, {}),
    "by id, deep": ({"a": {"b": {"c": BY_ID}, "v": 2}}, KEYS, {"a.v": [2] * 3}),
    "a named store": ({"name": "n", "vectors": BY_ID}, KEYS, {"name": ["n"] * 3}),
    "records of one field by id": (by_id(records(embedding=VALUES)), KEYS, {}),
    "key to row": ({"word2idx": {"山": 2, "oak": 0, "élm": 1}, "matrix": VALUES}, KEYS, {}),
    "row to key": ({"names": {2: "山", 0: "oak", 1: "élm"}, "matrix": VALUES}, KEYS, {}),
}
OF_OBJECTS = {
    "a matrix": (VALUES, None, {}),
    "pairs": (list(BY_ID.items()), KEYS, {}),
    "numbered pairs": (list(zip(IDS, VALUES, strict=True)), NUMBERS, {}),
    "triples": (list(zip(KEYS, VALUES, IDS, strict=True)), KEYS, {"column 3": IDS}),
    "key and values": ([[key, *row] for key, row in BY_ID.items()], KEYS, {}),
    "a header": (
        {"columns": ["n", "vec"], "index": KEYS, "data": list(zip(IDS, VALUES, strict=True))},
        KEYS,
        {"n": IDS},
    ),
    "a list for each value": (
        {"id": IDS, "text": TEXTS, **{f"d{n}": VALUES[:, n] for n in (2, 0, 1)}},
        NUMBERS,
        {"text": TEXTS},
    ),
    "records": (RECORDS, KEYS, {"text": TEXTS}),
    "wrapped records": ({"rows": RECORDS, "n": 1}, KEYS, {"rows.text": TEXTS, "n": [1] * 3}),
    "an inner vector": (
        records(id=KEYS, data=records(embedding=VALUES, n=IDS)),
        KEYS,
        {"data.n": IDS},
    ),
    "a column of objects": (
        {"id": KEYS, "doc": records(embedding=VALUES, n=IDS)},
        KEYS,
        {"doc.n": IDS},
    ),
    "records by id": (by_id(RECORDS), KEYS, {"text": TEXTS}),
    "records without ids": (by_id(records(text=TEXTS, features=VALUES)), KEYS, {"text": TEXTS}),
    "numbered records": (dict(enumerate(RECORDS)), KEYS, {"text": TEXTS, "index": None}),
    "Pinecone": (
        {"vectors": by_id(records(id=KEYS, values=VALUES)), "namespace": "n"},
        KEYS,
        {"namespace": ["n"] * 3},
    ),
    "LlamaIndex": (
        {"embedding_dict": BY_ID, "ref": by_id(TEXTS), "metadata_dict": by_id(METAS)},
        KEYS,
        {"ref": TEXTS, "metadata_dict": METAS},
    ),
    "columns first, in another order": (
        {"ref": dict(reversed(by_id(TEXTS).items())), "few": {"山": 1}, "store": BY_ID},
        KEYS,
        {"ref": TEXTS, "few": [None, None, 1]},
    ),
    "Chroma": (
        {"ids": KEYS, "embeddings": VALUES, "documents": TEXTS, "uris": None, "metadatas": METAS}
        | {"included": ["embeddings", "documents", "metadatas"]},
        KEYS,
        {"documents": TEXTS, "metadatas": METAS, "included": None},
    ),
    "Chroma's query": (
        {"ids": [KEYS[:2], KEYS[2:]], "embeddings": [VALUES[:2], VALUES[2:]], "uris": None}
        | {"documents": [TEXTS[:2], TEXTS[2:]], "distances": [[0.5, 1.5], [2.5]]},
        KEYS,
        {"documents": TEXTS, "distances": [0.5, 1.5, 2.5]},
    ),
    "Chroma's one query": (
        {"ids": [KEYS], "embeddings": [VALUES], "metadatas": [METAS]},
        KEYS,
        {"metadatas": METAS},
    ),
    "OpenAI": (
        {"object": "list", "model": "m", "usage": {"total_tokens": 9}}
        | {"data": records(object=["embedding"] * 3, index=range(3), embedding=VALUES)[::-1]},
        None,
        {},
    ),
    "records beside a matrix": (
        {"text": TEXTS, "vectors": VALUES, "docs": records(id=KEYS, text="abc")},
        KEYS,
        {"document.text": TEXTS, "text": list("abc")},
    ),
    "a shared object": (
        {"embeddings": VALUES, "usage": {"tokens": 9}},
        None,
        {"usage": [{"tokens": 9}] * 3},
    ),
    "fractions before integers": (
        {"ids": KEYS, "embeddings": {"int8": BOXES, "float": VALUES}},
        KEYS,
        {"embeddings.int8": BOXES},
    ),
    "LightRAG": (
        {"embedding_dim": 3, "data": records(__id__=KEYS, content=TEXTS), "matrix": MATRIX},
        KEYS,
        {"content": TEXTS, "embedding_dim": [3] * 3},
    ),
    "ids beside base64": ({"matrix": MATRIX, "ids": KEYS}, KEYS, {}),
}


def flat(value, prefix=""):
    for name, item in value.items():
        if type(item) is dict:
            yield from flat(item, f"{prefix}{name}/")
        else:
            yield f"{prefix}{name}", item


def as_json(value):
    return json.dumps(value, default=lambda array: array.tolist())


def write_hdf5(path, value):
    with h5py.File(path, "w") as file:
        file.update(flat(value))


WRITERS = {
    "t.json": lambda path, value: path.write_text(as_json(value)),
    "t.pkl": lambda path, value: path.write_bytes(pickle.dumps(value)),
    "lists.pkl": lambda path, value: path.write_bytes(pickle.dumps(json.loads(as_json(value)))),
    "t.npz": lambda path, value: np.savez_compressed(path, **dict(flat(value))),
    "t.h5": write_hdf5,
}
CASES = [(c, name) for c in WRITERS for name in OF_ARRAYS]
CASES += [(c, name) for c in list(WRITERS)[:3] for name in OF_OBJECTS]


@pytest.fixture
def written(tmp_path):
    def write(container, value):
        WRITERS[container](tmp_path / container, value)
        return tmp_path / container

    return write


@pytest.mark.parametrize(("container", "name"), CASES)
def test_one_answer(written, container, name):
    value, keys, columns = (OF_ARRAYS | OF_OBJECTS)[name]
    table = vecconv.load(written(container, value))
    is_wide = container == "lists.pkl" and MATRIX not in as_json(value)  # as Python's floats are
    assert_table(table, keys, VALUES.astype("f8" if is_wide else "f4"))
    assert table.columns.keys() == columns.keys()
    for column, cells in columns.items():
        assert cells is None or list(table.columns[column]) == cells


@pytest.mark.parametrize("container", WRITERS)
def test_a_list_of_another_length(written, container):
    with warns("also holds 'classes', not read"):
        assert not vecconv.load(
            written(container, {"vectors": VALUES, "classes": ["a", "b"]})
        ).columns
    path = written(container, {"vectors": VALUES, "ids": KEYS[:2]})
    assert "'ids' has 2 items, but there are 3 vectors" in refusal(vecconv.load, path)


@pytest.mark.parametrize("container", ["t.pkl", "t.npz", "t.h5"])
def test_arrays_beside_the_matrix_keep_in_step_over_many_batches(written, container, tmp_path):
    keys, vectors = random_table(40_000, 40)
    value = {"id": keys, "embeddings": vectors, "n": np.arange(40_000), "other": -vectors[:, :20]}
    vecconv.convert(written(container, value), out := tmp_path / "out.parquet")
    assert_table(table := vecconv.load(out), keys, vectors)
    assert list(table.columns["n"]) == list(range(40_000))
    assert np.array_equal(list(table.columns["other"]), value["other"])


@pytest.mark.parametrize(("container", "module"), [("t.npz", npz_reading), ("t.h5", hdf5_format)])
def test_columns_that_are_not_wanted_are_not_read(
    written, container, module, monkeypatch, tmp_path
):
    asked, pieces = [], module._pieces
    monkeypatch.setattr(module, "_pieces", lambda *given: asked.append(given[-1]) or pieces(*given))
    path = written(container, {"id": KEYS, "embeddings": VALUES, "n": IDS, "boxes": BOXES})
    assert_table(vecconv.load(path, keep=""))
    assert set(asked) == {"id"}


@pytest.mark.parametrize("container", ["t.pkl", "t.npz", "t.h5"])
def test_a_second_matrix_is_streamed(written, container, tmp_path):
    other = np.zeros((30_000, 768), "f4")
    path = written(container, {"embeddings": other, "other": other})
    tracemalloc.start()
    try:
        vecconv.convert(path, tmp_path / "out.arrow", threads=2)
        assert tracemalloc.get_traced_memory()[1] < other.nbytes * 0.7
    finally:
        tracemalloc.stop()


def test_what_lies_beside_a_layers_weights_is_no_column(written):
    layers = {"embed.weight": VALUES, "out.weight": -VALUES, "out.bias": VALUES[0]}
    path = written("t.pkl", {"model": layers, "epoch": 3})
    assert "'model.embed.weight', 'model.out.weight'; choose" in refusal(vecconv.load, path)
    assert_table(table := vecconv.load(path, vector="embed.weight"), None)
    assert not table.columns
    with warns("also holds 'bias', not read"):
        assert not vecconv.load(written("t.pkl", {"weight": VALUES, "bias": VALUES[0]})).columns


@pytest.mark.parametrize("container", WRITERS)
@pytest.mark.parametrize("name", ["mean", "mean_vector"])
def test_a_vector_beside_the_matrix_does_not_stand_in_for_it(written, container, name):
    with warns(f"also holds '{name}'"):
        table = vecconv.load(
            written(container, {"X": VALUES[:2], name: VALUES[2], "ids": KEYS[:2]})
        )
    assert (table.keys, table.vectors.tolist()) == (KEYS[:2], VALUES[:2].tolist())


@pytest.mark.parametrize("container", WRITERS)
def test_splits_are_a_choice(written, container):
    path = written(container, {"dev": {"emb": -VALUES[:2]}, "test": {"emb": VALUES}})
    assert "'dev.emb', 'test.emb'; choose with --vector" in refusal(vecconv.load, path)


def test_an_empty_table_keeps_its_keys(written):
    assert vecconv.load(written("t.npz", {"emb": VALUES[:0], "id": np.array([], "U1")})).keys == []


@pytest.mark.parametrize("container", WRITERS)
@pytest.mark.parametrize("ids", [KEYS, IDS])
@pytest.mark.parametrize("width", [3, 20, 150])
def test_a_list_for_each_of_many_values(written, container, ids, width):
    vectors = np.arange(3 * width, dtype="f4").reshape(3, width) + 0.5
    path = written(container, {"id": ids} | {f"d{n}": v for n, v in enumerate(vectors.T)})
    table = vecconv.load(path)
    assert (table.keys, table.vectors.tolist()) == (list(map(str, ids)), vectors.tolist())
