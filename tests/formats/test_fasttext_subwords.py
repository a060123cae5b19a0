import gzip
import json
import pickle

import numpy as np
import pytest

import vecconv
from tests.formats.test_fasttext import KEYS, input_matrix, model
from tests.support import assert_table, refusal, remarks
from vecconv.numeric.subwords import ngram_hashes

UNKNOWN = ["élms", "nation", "水", "x"]


@pytest.fixture
def path(file):
    return file(model(), "model.bin")


def test_unknown_words_are_gensims():
    fasttext = pytest.importorskip("gensim.models.fasttext")
    path = pytest.importorskip("gensim.test.utils").datapath("crime-and-punishment.bin")
    keyed, table = fasttext.load_facebook_vectors(path), vecconv.open(path, subwords=True)
    words = ["landladies", "хозяйками", "zz", table.keys[5]]
    np.testing.assert_allclose(table[words], keyed[words], atol=1e-6)
    for terms in ({"positive": words[:1]}, {"positive": words[1:], "negative": words[:1]}):
        wanted = [(key, pytest.approx(s, abs=1e-5)) for key, s in keyed.most_similar(**terms)]
        assert table.similar(**terms) == wanted


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_bits_are_the_mean_of_the_ngrams_as_fasttext_takes_it(file, pack):
    table = vecconv.load(file(pack(model()), "model.bin"), subwords=True)
    for word in UNKNOWN:
        rows = input_matrix(7 + 97, 3)[7 + ngram_hashes([word.encode()], 3, 6)[0] % 97]
        assert (
            table[word].tobytes()
            == (sum(rows, np.float32(0)) * np.float32(1 / len(rows))).tobytes()
        )
    assert ("x" in table, len(table)) == (False, 7)
    assert np.array_equal(pickle.loads(pickle.dumps(table)).get("x"), table["x"])


def test_select_composes_after_the_fallback(path, cli, file, tmp_path):
    table, out = vecconv.load(path, subwords=True), tmp_path / "out.npy"
    words = file("\n".join(["A", *UNKNOWN, "élm", "x"]), "words.txt")
    said = cli("convert", path, out, "--select", words, "--subwords", "--fallback", "lower")[2]
    assert "coverage 100% (7 of 7 keys, 1 in lower case, 5 from subwords)" in said
    assert np.array_equal(np.load(out), table[["a", *UNKNOWN, "élm", "x"]])


def test_a_word_beyond_the_limit_still_has_its_own_row(path):
    whole = vecconv.load(path, subwords=True)
    words = ["x", *KEYS[::-1], "nation"]
    assert_table(vecconv.load(path, subwords=True, limit=2, select=words), words, whole[words])
    assert_table(vecconv.load(whole, subwords=True, select=words), words, whole[words])
    assert_table(vecconv.load(whole, select=words), words, whole[words])


def test_a_word_without_ngrams_stays_absent(file):
    path = file(model(minn=5), "model.bin")
    assert refusal(vecconv.load(path, subwords=True).__getitem__, "x").endswith("has no key 'x'")
    with remarks("lacks 2 of the 3 selected keys"):
        table = vecconv.load(path, subwords=True, select=["x", "\ud800", "long"], missing="mean")
    assert np.array_equal(table["long"], vecconv.load(path, subwords=True)["long"])
    np.testing.assert_allclose(table["x"], vecconv.load(path).vectors.mean(axis=0), 1e-5)


def test_the_advice_for_an_absent_word_works(path, cli):
    assert "--subwords" in refusal(vecconv.load, path, select=["nation"])
    for command in ("get", "similar"):
        assert "--subwords" in cli(command, path, "nation")[2]
    table = vecconv.load(path, subwords=True)
    (found,) = json.loads(cli("get", path, "nation", "--subwords", "--json")[1])
    assert np.array_equal(np.float32(found["vector"]), table["nation"])
    nearest = cli("similar", path, "nation", "--subwords")[1].split("\t")[0]
    assert nearest == table.similar(table["nation"])[0][0]


def test_where_it_cannot_apply(path, file, tmp_path):
    assert "needs --select" in refusal(vecconv.convert, path, tmp_path / "a.vec", subwords=True)
    assert "needs --select" in refusal(vecconv.load, path, subwords=True, dim=2)
    assert "does not apply to" in refusal(vecconv.load, file("a 1 2\n"), subwords=True)
    assert "without n-grams" in refusal(vecconv.load, file(model(maxn=0), "b.bin"), subwords=True)
    assert vecconv.load(path, subwords=True, select=["x"], dim=2).get("nation") is None
    assert vecconv.load(path, subwords=True, dtype="float16")["x"].dtype == np.float16
