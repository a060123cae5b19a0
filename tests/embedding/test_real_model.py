import numpy as np
import pytest

import vecconv
from tests.support import refusal

library = pytest.importorskip("sentence_transformers")

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = ["smtplib sends e-mail", "Bake the bread for an hour", "photo.jpg", "word " * 400]


@pytest.fixture(scope="module")
def model():
    return library.SentenceTransformer(MODEL)


def test_the_values_are_the_librarys_and_a_question_finds_its_row(model, cli):
    vecconv.save("old.vecl", np.eye(4), list("abcd"), columns={"text": TEXTS})
    report = vecconv.convert("old.vecl", "new.vecl", embed=MODEL)
    assert report.remarks == ("texts longer than the model reads: 1 (row 4, key 'd')",)
    table = vecconv.open("new.vecl")
    assert np.array_equal(table.vectors, model.encode(TEXTS))
    assert table.ask("how do I send mail?", 1)[0][0] == "a"
    vecconv.convert("new.vecl", "small.vecl", dtype="int8")
    assert cli("inspect", "small.vecl", "--check", "--embed", MODEL)[0] == 0
    vecconv.save("slipped.vecl", table.vectors[::-1], columns={"text": TEXTS})
    assert cli("inspect", "slipped.vecl", "--check", "--embed", MODEL)[0] == 1


def test_a_folder_with_prompts_and_a_dense_module(model, tmp_path):
    from sentence_transformers.base.modules import Dense

    prompts = {"query": "question: ", "document": "answer: "}
    modules = [*model, Dense(384, 8)]
    own = library.SentenceTransformer(modules=modules, prompts=prompts, similarity_fn_name="dot")
    own.save("tuned", create_model_card=False)
    vecconv.save("t.vecl", np.eye(4), columns={"text": TEXTS}, embed="tuned")
    table = vecconv.open("t.vecl")
    assert np.allclose(table.vectors, own.encode_document(TEXTS), atol=1e-6)
    assert (table.metric, table.metadata["model.prompt"]) == ("dot", "answer: ")
    assert "only if --embed names it" in refusal(table.ask, "mail")
    best = (table.vectors @ own.encode_query("mail")).max()
    assert table.ask("mail", 1, embed="tuned")[0][1] == pytest.approx(best, abs=1e-5)
    (weights,) = tmp_path.glob("tuned/*Dense/model.safetensors")
    weights.rename(weights.with_name("pytorch_model.bin"))
    (tmp_path / "tuned").rename("pickled")
    assert "pickles are never loaded" in refusal(table.ask, "mail", embed="pickled")
