"""The right answer to each section of docs/recipes.md, in order."""

import re
from pathlib import Path

import numpy as np

import vecconv
from tests.docs.samples import KEYS, LANGS, QUERIES, TEXTS, VECTORS
from tests.support import assert_table


def cosines(vectors):
    unit = vectors / np.linalg.norm(vectors.astype(float), axis=1, keepdims=True)
    return unit @ unit.T


def recall(changed):
    a, b = (np.argsort(-cosines(vectors))[:, 1:11] for vectors in (VECTORS, changed))
    return np.mean([len(set(x) & set(y)) for x, y in zip(a, b, strict=True)]) / 10


def cells(printed):
    return [line.split("\t") for line in printed.splitlines()]


def figure(printed, label):
    return float(re.search(rf"{label}\s+([\d.]+)", printed)[1])


def sound(printed, _):
    assert re.search(r"rows\s+200\b", printed[0])
    assert re.search(r"duplicate keys\s+(0|none)", printed[0])


def lossless(*_):
    assert_table(vecconv.load("vectors.npy"), KEYS, VECTORS)


def layer(_, variables):
    weights = np.load("layer.npy")
    assert np.array_equal(weights[:3], [np.zeros(32), VECTORS[3], VECTORS[0]])
    assert (len(weights), weights[3].all()) == (4, True)
    assert np.array_equal(weights, variables["weights"])
    assert Path("absent.txt").read_text() == "unheard\n"


def frequent(*_):
    assert_table(vecconv.load("frequent.vec"), KEYS, VECTORS)


def joined(*_):
    assert_table(table := vecconv.load("chunks.parquet"), KEYS, VECTORS)
    assert (list(table.columns["text"]), list(table.columns["lang"])) == (TEXTS, LANGS)


def filtered(*_):
    rows = [row for row in range(200) if LANGS[row] == "de" and len(TEXTS[row]) > 5]
    assert_table(vecconv.load("german.parquet"), [KEYS[row] for row in rows], VECTORS[rows])


def distinct(*_):
    assert np.argwhere(np.triu(cosines(VECTORS), 1) >= 0.9).tolist() == [[2, 3]]
    assert_table(vecconv.load("distinct.vecl"), KEYS[:3] + KEYS[4:], np.delete(VECTORS, 3, 0))
    assert [line[0] for line in cells(Path("dropped.tsv").read_text())] == ["id", KEYS[3]]


def ways(printed, _):
    found = figure(printed[0], r"first 16\s+64\s+12.8 kB")
    assert abs(found - recall(VECTORS[:, :16])) < 6e-4


def narrowed(*_):
    mean = VECTORS.mean(axis=0)
    axes = np.linalg.svd(VECTORS - mean)[2][:8].T
    found = np.load("narrow_queries.npy") @ vecconv.load("narrow.vecl").vectors.T
    np.testing.assert_allclose(
        found, (QUERIES - mean) @ axes @ ((VECTORS - mean) @ axes).T, atol=1e-3
    )


def shrunk(printed, _):
    small, short = (vecconv.load(name).vectors for name in ("small.vecl", "short.safetensors"))
    assert vecconv.inspect("small.vecl").dtype == "int8"
    assert np.abs(small - VECTORS).max() <= np.abs(VECTORS).max() / 253
    np.testing.assert_allclose(short @ short.T, cosines(VECTORS[:, :16]), atol=1e-6)
    found = [figure(printed[n], "recall@10") for n in (1, 3)]
    np.testing.assert_allclose(found, [recall(small), recall(short)], atol=1e-4)


def rounded(*_):
    assert_table(vecconv.load("rounded.vec"), KEYS, np.float32(VECTORS.astype(float).round(3)))


def looked_up(printed, _):
    assert np.array_equal(np.float32([row[1].split() for row in cells(printed[1])]), VECTORS[:2])
    nearest = np.argsort(-cosines(VECTORS)[0])[1:6]
    assert [key for key, _ in cells(printed[2])] == [KEYS[row] for row in nearest]


def analogy(printed, variables):
    assert cells(printed[0])[0][0] == variables["nearest"][0][0] == "queen"
    plain_sum = VECTORS[0] - VECTORS[2] + VECTORS[3]
    assert vecconv.load("vectors.txt").similar(plain_sum)[0][0] == "king"


def updated(*_):
    wanted = np.vstack([-VECTORS[0], VECTORS[1:], -VECTORS[1]])
    assert_table(vecconv.load("store.vecl"), [*KEYS, "prince"], wanted)


def ground_truth(*_):
    wanted = np.linalg.norm(QUERIES[:, None].astype(float) - VECTORS, axis=2).argsort()[:, :100]
    assert np.array_equal(np.fromfile("gt.ivecs", "<i4").reshape(5, 101), np.c_[[100] * 5, wanted])


def retrieved(printed, _):
    assert (figure(printed[0], "recall@10"), figure(printed[0], "MRR@10")) == (1, 0.5)


def evaluated(printed, _):
    assert figure(printed[0], "Spearman") == figure(printed[0], "analogies") == 1


def aligned(printed, _):
    assert figure(printed[0], "by cosine") == 1
    assert [row[:2] for row in cells(printed[2])] == [[key, key] for key in KEYS]


CHECKS = [
    *(sound, lossless, layer, frequent, joined, filtered, distinct, ways, narrowed),
    *(shrunk, rounded, looked_up),
    *(analogy, updated, ground_truth, retrieved, evaluated, aligned),
]
