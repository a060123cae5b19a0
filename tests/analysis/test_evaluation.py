import json
from pathlib import Path

import numpy as np
import pytest

import vecconv
from tests.support import any_warnings, refusal, warns

TABLE = "man 1 0 0\nKing 1 1 0\nwoman 0 0 1\nqueen 0 1 1\nking 1 1 .1\nroyal 0 1 0\n"
PAIRS = "# rated\nword 1,word 2,score\nking,man,7\nKING,queen,5\nman,woman,1\nman,boy,8\n"
ANALOGIES = ": family\nman king woman queen\nman woman king royal\n: other\na b c d\n"


@pytest.fixture(scope="module")
def datapath():
    return pytest.importorskip("gensim.test.utils").datapath


@pytest.mark.parametrize("limit", [None, 900])
def test_the_figures_are_gensims(tmp_path, datapath, limit):
    lines = Path(datapath("questions-words.txt")).read_text().splitlines()
    lines = [line for n, line in enumerate(lines) if line[0] == ":" or n % 20 == 0]
    (analogies := tmp_path / "questions.txt").write_text("\n".join(lines))
    rated = [Path(datapath(name)) for name in ("wordsim353.tsv", "simlex999.txt")]
    words = " ".join([*lines, *(path.read_text() for path in rated)]).split()
    words = sorted({word for word in words if word.isalpha()})
    random = np.random.default_rng(0)
    vectors = dict(zip(words, random.standard_normal((len(words), 10)), strict=True))
    for a, b, c, d in (line.split() for line in lines if line[0] != ":"):
        vectors[d] = (vectors[b] - vectors[a] + vectors[c]) / 2 + random.normal(0, 0.1, 10)
    vectors |= {word.upper(): vectors[word] + random.normal(0, 0.1, 10) for word in words[::3]}
    keys = random.permutation(list(vectors)).tolist()[100:]
    vecconv.save(path := tmp_path / "a.vecl", vectors, select=keys, dtype="float32")
    keyed, most = vecconv.load(path).to_gensim(), limit or 300_000

    for pairs in rated:
        (found,) = vecconv.evaluate(path, pairs=pairs, limit=limit).tables
        pearson, spearman, unknown = keyed.evaluate_word_pairs(str(pairs), restrict_vocab=most)
        assert (found.pearson, found.spearman) == pytest.approx((pearson[0], spearman[0]), abs=1e-5)
        share = found.pairs_unknown / (found.pairs_unknown + found.pairs_tried)
        assert 100 * share == pytest.approx(unknown)
    (found,) = vecconv.evaluate(path, analogies=analogies, limit=limit).tables
    accuracy, sections = keyed.evaluate_word_analogies(str(analogies), restrict_vocab=most)
    assert 0 < found.analogies_right / found.analogies_tried == accuracy
    assert [(s.name, s.right, s.tried - s.right) for s in found.sections] == [
        (s["section"], len(s["correct"]), len(s["incorrect"])) for s in sections[:-1]
    ]


def test_the_command(cli, file, monkeypatch):
    monkeypatch.chdir(file(TABLE, "a.txt").parent)
    file(TABLE.replace("queen", "Queen").replace("royal", "boy"), "b.txt")
    lists = "--pairs", file(PAIRS, "pairs.csv"), "--analogies", file(ANALOGIES, "questions.txt")
    status, shown, said = cli("evaluate", "a.txt", "b.txt", *lists)
    assert (status, said) == (0, "")
    assert [" ".join(line.split()) for line in shown.splitlines()] == [
        "a.txt b.txt",
        "Spearman 1.0000 0.1054",
        f"Pearson {np.corrcoef([7, 5, 1], [0.5**0.5, 0.5, 0])[0, 1]:.4f} "
        f"{np.corrcoef([7, 5, 1, 8], [0.5**0.5, 0.5, 0, 0])[0, 1]:.4f}",
        "pairs with unknown words 1 of 4 0 of 4",
        "analogies 0.5000 (1 of 2) 1.0000 (1 of 1)",
        "family 0.5000 (1 of 2) 1.0000 (1 of 1)",
        "other - -",
        "analogies with unknown words 1 of 3 2 of 3",
    ]
    (found,) = json.loads(cli("evaluate", "a.txt", *lists[2:], "--json")[1])["tables"]
    assert (found["spearman"], found["analogies_right"], found["analogies_tried"]) == (None, 1, 2)
    assert cli("evaluate", "a.txt")[0] == 2


def test_subwords_rate_unknown_words(datapath):
    model, pairs = datapath("lee_fasttext_new.bin"), datapath("wordsim353.tsv")
    (plain,), (composed,) = (
        vecconv.evaluate(model, pairs=pairs, subwords=asked).tables for asked in (False, True)
    )
    assert (plain.pairs_unknown > 200, composed.pairs_unknown) == (True, 0)


def test_bad_input(file, tmp_path):
    table, pairs = file(TABLE), file(PAIRS + "man king\n", "pairs")
    with warns("lines skipped that are not two words and a score: 1 .line 7"):
        assert vecconv.evaluate(table, pairs=pairs).tables[0].pairs_tried == 3
    assert "expected lines of four words" in refusal(vecconv.evaluate, table, analogies=pairs)
    with warns("no pair has all its words among the keys"):
        assert vecconv.evaluate(table, pairs=file("a b 1\n", "pairs")).tables[0].spearman is None
    vecconv.save(keyless := tmp_path / "a.npy", np.eye(2))
    assert "see --keys-file" in refusal(vecconv.evaluate, keyless, pairs=pairs)
    with any_warnings():
        found = vecconv.evaluate(file(TABLE + "boy nan 0 0\n"), pairs=file(PAIRS, "pairs"))
    assert (found.tables[0].pairs_unknown, found.tables[0].spearman) == (1, pytest.approx(1))
