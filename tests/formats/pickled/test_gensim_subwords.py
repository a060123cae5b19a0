"""--subwords for gensim's own FastText files, with gensim as the oracle."""

import numpy as np
import pytest

import vecconv
from tests.support import refusal

gensim = pytest.importorskip("gensim")
from gensim.models import FastText, Word2Vec  # noqa: E402
from gensim.test.utils import common_texts  # noqa: E402

SETTINGS = {"vector_size": 20, "min_count": 1, "epochs": 1, "workers": 1}
WORDS = ["computers", "山川", "élan", "system", "minors"]


@pytest.mark.parametrize("name", ["m.model", "m.model.gz"])
@pytest.mark.parametrize("sep_limit", [0, 1 << 20])
def test_unknown_words_are_composed(tmp_path, name, sep_limit):
    model, path = FastText(common_texts, **SETTINGS, bucket=50), str(tmp_path / name)
    model.save(path, sep_limit=sep_limit)
    wanted = FastText.load(path).wv[WORDS]
    assert np.array_equal(vecconv.open(path, subwords=True)[WORDS], wanted)
    assert np.array_equal(vecconv.load(path, subwords=True, limit=1)[WORDS], wanted)
    assert np.array_equal(vecconv.load(path, subwords=True, select=WORDS).vectors, wanted)
    assert "--subwords" in refusal(vecconv.load, path, select=WORDS)


def test_a_model_without_ngrams(tmp_path):
    Word2Vec(common_texts, **SETTINGS).save(path := str(tmp_path / "m.model"))
    assert "no n-grams" in refusal(vecconv.load, path, subwords=True)
