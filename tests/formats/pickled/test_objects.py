"""Programs' own objects, indexes among other values, and several vectors for a name."""

import json
import pickle
from types import SimpleNamespace as Thing

import numpy as np
import pytest

import vecconv
from tests.support import any_warnings, assert_table, random_table, refusal

KEYS, VECTORS = random_table(4, 8)
TEXTS = [f"A note about thing number {n} in the garden." for n in range(4)]


@pytest.fixture
def pickled(tmp_path):
    def write(value):
        (path := tmp_path / "a.pkl").write_bytes(pickle.dumps(value))
        return path

    return write


def flat_index():
    (index := pytest.importorskip("faiss").IndexFlatL2(8)).add(VECTORS)
    return index


def assert_whole(path, text="text"):
    assert_table(table := vecconv.load(path), KEYS, VECTORS)
    assert list(table.columns[text]) == TEXTS


def test_objects_are_their_attributes(pickled):
    rows = list(zip(KEYS, TEXTS, VECTORS, strict=True))
    assert_whole(pickled([Thing(id=k, text=t, embedding=v) for k, t, v in rows]))
    assert_whole(pickled({k: Thing(text=t, embedding=v) for k, t, v in rows}))
    assert_whole(pickled(Thing(ids=KEYS, text=TEXTS, vectors=VECTORS)))


def test_a_sparse_matrix_is_not_its_arrays(pickled):
    matrix = pytest.importorskip("scipy.sparse").csr_matrix(VECTORS)
    assert "csr_matrix" in refusal(vecconv.load, pickled(matrix))


def test_an_index_stands_for_the_matrix(pickled):
    faiss = pytest.importorskip("faiss")
    for index in (flat_index(), faiss.serialize_index(flat_index())):
        assert_whole(pickled({"index": index, "ids": KEYS, "text": TEXTS}))
    (mapped := faiss.IndexIDMap(faiss.IndexFlatL2(8))).add_with_ids(VECTORS, np.array([9, 3, 7, 1]))
    texts = dict(sorted(zip([9, 3, 7, 1], TEXTS, strict=True)))
    table = vecconv.load(pickled({"index": mapped, "text": texts}))
    assert_table(table, list("9371"), VECTORS)
    assert list(table.columns["text"]) == TEXTS


def test_langchains_layout(pickled):
    documents = [Thing(page_content=text, metadata={"n": 1}) for text in TEXTS]
    store = Thing(_dict=dict(reversed(list(zip(KEYS, documents, strict=True)))))
    parts = {"index": flat_index(), "docstore": store, "ids": dict(enumerate(KEYS))}
    assert_whole(pickled(Thing(**parts, embedding_function=None)), "page_content")
    assert_whole(pickled(tuple(parts.values())), "page_content")


def test_a_name_with_several_vectors(pickled, tmp_path):
    groups = {"ann": list(VECTORS[:3]), "bo": [VECTORS[3]]}
    (text := tmp_path / "a.json").write_text(json.dumps(groups, default=np.ndarray.tolist))
    for path in (pickled(groups), text):
        with any_warnings():
            assert_table(vecconv.load(path), ["ann", "ann", "ann", "bo"], VECTORS)
