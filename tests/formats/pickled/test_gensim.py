"""gensim's own files, with gensim as the oracle. Those of old versions come with its tests."""

import pickle
import shutil

import numpy as np
import pytest

import vecconv
from tests.support import KEYS, VALUES, assert_table, command, refusal

gensim = pytest.importorskip("gensim")
from gensim.models import Doc2Vec, FastText, KeyedVectors, Word2Vec  # noqa: E402
from gensim.models.doc2vec import TaggedDocument  # noqa: E402
from gensim.test.utils import common_texts, datapath  # noqa: E402

SENTENCES = [*common_texts, ["élan", "山川", "a", "naïveté"]]
SETTINGS = {"vector_size": 20, "min_count": 1, "epochs": 1, "workers": 1}


def assert_same(table, keyed):
    assert_table(table, list(map(str, keyed.index_to_key)), keyed.vectors)


def small_table():
    keyed = KeyedVectors(3)
    keyed.add_vectors(KEYS, VALUES)
    return keyed


@pytest.mark.parametrize("name", ["m.model", "m.model.gz"])
@pytest.mark.parametrize("sep_limit", [0, 1 << 20])
@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (Word2Vec, {}),
        (FastText, {"bucket": 50}),
        (FastText, {"min_n": 1, "bucket": 9}),
        (FastText, {"max_n": 0}),
    ],
)
def test_models_and_their_vectors(tmp_path, kind, settings, sep_limit, name):
    model, path = kind(SENTENCES, **SETTINGS, **settings), str(tmp_path / name)
    model.save(path, sep_limit=sep_limit)
    assert_same(vecconv.load(path), kind.load(path).wv)
    model.wv.save(path, sep_limit=sep_limit)
    assert_same(vecconv.open(path), KeyedVectors.load(path))


def test_a_model_that_was_loaded_and_then_pickled(tmp_path, file):
    small_table().save(path := str(tmp_path / "t.kv"), sep_limit=0)
    assert_table(vecconv.load(file(pickle.dumps(KeyedVectors.load(path)), "t.pkl")))


@pytest.mark.parametrize("tag", [int, "doc{}".format])
def test_doc2vec(tmp_path, tag):
    model = Doc2Vec([TaggedDocument(w, [tag(n)]) for n, w in enumerate(SENTENCES)], **SETTINGS)
    model.save(path := str(tmp_path / "d.model"), sep_limit=0)
    assert "pass --vector dv or wv" in refusal(vecconv.load, path)
    assert_same(vecconv.load(path, vector="dv"), model.dv)
    assert_same(vecconv.load(path, vector="wv"), model.wv)


@pytest.mark.parametrize(
    ("name", "kind", "part"),
    [
        ("model-from-gensim-3.8.0.w2v", Word2Vec, "wv"),
        ("word2vec_3.3", Word2Vec, "wv"),
        ("compatible-hash-true.model", FastText, "wv"),
        ("old_keyedvectors_320.dat", KeyedVectors, None),
    ],
)
def test_files_of_gensim_3(name, kind, part):
    model = kind.load(datapath(name))
    assert_same(vecconv.load(datapath(name)), getattr(model, part) if part else model)


@pytest.mark.parametrize("version", ["2.3.0", "3.0.0", "3.4.0"])
def test_doc2vec_that_gensim_4_cannot_load(version):
    path = datapath(f"old_d2v_models/d2v_{version}.mdl")
    documents, words = (vecconv.load(path, vector=name) for name in ("dv", "wv"))
    assert (list(documents.keys), documents.vectors.shape) == (["0", "1"], (2, 4))
    assert sorted(words.keys) == ["document", "first", "second"]


def test_a_model_of_python_2_with_its_array_beside_it():
    table = vecconv.load(path := datapath("word2vec_pre_kv_sep_py2"))
    assert table.keys[0] == "the"
    assert np.array_equal(table.vectors, np.load(f"{path}.syn0.npy"))


def test_the_array_beside_it_must_be_there_and_fit(tmp_path):
    small_table().save(str(path := tmp_path / "t.kv"), sep_limit=0)
    assert b"from a pipe" in command("inspect", "-", input=path.read_bytes()).stderr
    moved = shutil.copy(path, tmp_path / "moved.kv")
    assert "in moved.kv.vectors.npy, which is not there" in refusal(vecconv.load, moved)
    np.save(tmp_path / "moved.kv.vectors.npy", VALUES[:2])
    assert "it has 3 keys, but 'vectors' has 2 rows" in refusal(vecconv.load, moved)


def test_other_models_are_refused_by_name():
    assert "LdaModel" in refusal(vecconv.load, datapath("lda_3_0_1_model"))


@pytest.mark.parametrize("suffix", ["bz2", "xz", "zst"])
def test_arrays_beside_a_compressed_model(tmp_path, suffix):
    small_table().save(path := str(tmp_path / f"m.kv.{suffix}"), sep_limit=0)
    assert_same(vecconv.load(path), KeyedVectors.load(path))
