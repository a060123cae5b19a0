import json

import numpy as np
import pytest

import vecconv
from tests.support import (
    KEYS,
    VALUES,
    WORD2VEC,
    assert_table,
    random_table,
    refusal,
    remarks,
)

PADDED = np.vstack([np.zeros((1, 3), np.float32), VALUES[::-1]])
FROM_ONE = {key: 3 - row for row, key in enumerate(KEYS)}


@pytest.mark.parametrize("missing", ["error", "skip", "zero", "mean", "random"])
def test_the_pad_gets_zeros_and_is_not_missing(file, tmp_path, missing):
    keys, out = ["<pad>", *KEYS[::-1]], tmp_path / "out.npy"
    report = vecconv.convert(file(WORD2VEC), out, select=keys, pad="<pad>", missing=missing)
    assert_table(vecconv.load(out), keys, PADDED)
    assert (report.coverage.wanted, report.coverage.found) == (3, 3)


def test_other_absent_keys_are_filled_as_without_it(file):
    with remarks("lacks 1 of the 2 selected keys .'gone'."):
        table = vecconv.load(file(WORD2VEC), select=["", "gone", "oak"], pad="", missing="mean")
    np.testing.assert_allclose(table.vectors, [[0, 0, 0], VALUES.mean(axis=0), VALUES[0]], 1e-6)


def test_zeros_replace_the_sources_row_and_survive_a_map(tmp_path):
    keys, vectors = random_table(50, 3)
    paths = [tmp_path / name for name in ("x.vecl", "y.vecl", "map")]
    vecconv.save(paths[0], vectors, keys)
    vecconv.save(paths[1], vectors + 5, keys)
    vecconv.fit(*paths)
    table = vecconv.load(paths[0], select=keys[:2], pad=keys[1], map=paths[2])
    np.testing.assert_allclose(table.vectors, [vectors[0] + 5, [0, 0, 0]], 1e-5)


@pytest.mark.parametrize(
    ("name", "text", "problem"),
    [
        ("vocab.json", json.dumps(FROM_ONE), "ids start at 1"),
        ("vocab.txt", "\n山\nélm\noak\n", "line 1: is blank"),
    ],
)
def test_a_vocabulary_without_row_0_keeps_its_numbering(file, name, text, problem):
    source, words = file(WORD2VEC), file(text, name)
    message = refusal(vecconv.load, source, select=words)
    assert problem in message
    assert "--pad '<pad>'" in message
    for pad in ("<pad>", ""):
        assert_table(vecconv.load(source, select=words, pad=pad), [pad, *KEYS[::-1]], PADDED)


def test_a_keras_word_index(file):
    assert "pad='<pad>'" in refusal(vecconv.load, file(WORD2VEC), select=FROM_ONE)
    table = vecconv.load(file(WORD2VEC), select=FROM_ONE, pad="<pad>")
    assert_table(table, ["<pad>", *KEYS[::-1]], PADDED)


def test_a_pad_never_shifts_the_rows(file):
    assert "not among the selected" in refusal(vecconv.load, file(WORD2VEC), select=KEYS, pad="_")
    assert "applies to --select" in refusal(vecconv.load, file(WORD2VEC), pad="oak")
