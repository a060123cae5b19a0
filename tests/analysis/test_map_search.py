import json

import numpy as np
import pytest

import vecconv
from tests.support import random_table, refusal, warns
from vecconv.analysis import map_fitting, map_search

KEYS, X = random_table(1200, 16)
# Noise makes least squares draw rows towards the mean, which is far from the origin.
Y = X @ np.linalg.qr(random_table(16, 16, 1)[1])[0] + 0.7 * random_table(1200, 16, 2)[1] + 1
TARGETS = [f"to{key}" for key in KEYS]


@pytest.fixture
def paths(tmp_path):
    vecconv.save(tmp_path / "x.vecl", X, KEYS)
    vecconv.save(tmp_path / "y.vecl", Y, TARGETS)
    return tmp_path / "x.vecl", tmp_path / "y.vecl", tmp_path / "map"


@pytest.fixture
def listed(file):
    def write(rows, name="train.tsv"):
        pairs = (row if isinstance(row, tuple) else (row, row) for row in rows)
        return file("".join(f"{KEYS[a]}\t{TARGETS[b]}\n" for a, b in pairs), name)

    return write


def published(mapped, gold):
    """Precision at 1, 5 and 10 by cosine and by CSLS, from the whole matrix of cosines."""
    x, y = (v / np.linalg.norm(v, axis=1, keepdims=True) for v in (mapped, Y.astype(float)))
    cosines = x @ y.T
    r_x, r_y = (np.sort(c)[:, -10:].mean(axis=1) for c in (cosines, cosines.T))
    return [
        np.mean([bool(set(np.argsort(-scores[a])[:top]) & b) for a, b in gold.items()])
        for scores in (cosines, 2 * cosines - r_x[:, None] - r_y)
        for top in (1, 5, 10)
    ]


def test_held_out_pairs_search_the_whole_target(paths, listed):
    report = vecconv.fit(*paths, pairs=listed(range(400)), holdout=0.5, method="linear")
    held, kept = np.split(np.random.default_rng(0).permutation(400), [200])
    design = np.c_[X, np.ones(1200)]
    wanted = published(design @ np.linalg.lstsq(design[kept], Y[kept])[0], {n: {n} for n in held})
    assert list(vars(report.search).values()) == [*wanted, 200, "held-out", 1200, 1200]


def test_test_pairs_score_the_saved_map_once_for_each_source(paths, listed):
    tests = listed([*range(400, 600), *((n, n + 500) for n in range(400, 450))], "test.tsv")
    report = vecconv.fit(*paths, pairs=listed(range(400)), test_pairs=tests, method="procrustes")
    gold = {n: {n, n + 500} if n < 450 else {n} for n in range(400, 600)}
    wanted = published(vecconv.load(paths[0], map=paths[2], dtype="float64").vectors, gold)
    assert list(vars(report.search).values()) == [*wanted, 200, "test-pairs", 1200, 1200]


def test_test_pairs_are_never_fitted(paths, listed, file):
    options = {"pairs": listed(range(400)), "overwrite": True}
    vecconv.save(paths[0], np.vstack([X[:389], X[419], X[390:]]), KEYS, overwrite=True)  # a copy
    vecconv.fit(*paths, pairs=listed(range(389), "rest.tsv"))
    wanted, tests = paths[2].read_bytes(), listed(range(390, 420), "test.tsv")
    assert vecconv.fit(*paths, test_pairs=tests, **options).pairs == 389
    assert paths[2].read_bytes() == wanted
    message = refusal(vecconv.fit, *paths, test_pairs=options["pairs"], **options)
    assert "outside --test-pairs: found 0" in message
    with warns("absent key"):
        message = refusal(vecconv.fit, *paths, test_pairs=file("a\tb\n"), **options)
    assert "none of its pairs is in both tables" in message


def test_a_worse_method_points_to_the_better_which_the_default_takes(paths, listed, cli):
    command = "fit", *paths, "--pairs", listed(range(1200)), "--force", "--holdout", 0.5
    vecconv.save(paths[0], X * np.linspace(1, 9, 16), KEYS, overwrite=True)  # no rotation undoes it
    assert "--method linear searches better" in cli(*command, "--method", "procrustes")[2]
    assert "searches better" not in cli(*command)[2]
    assert json.loads(cli(*command, "--json")[1])["method"] == "linear"

    # Hubs near the mean attract the rows that least squares draws there.
    hubs = Y.mean(axis=0) + 0.3 * random_table(300, 16, 3)[1]
    vecconv.save(paths[0], X + random_table(1200, 16, 4)[1] / 2, KEYS, overwrite=True)
    vecconv.save(paths[1], hubs, [f"hub{n}" for n in range(300)], append=True)
    assert "--method procrustes searches better" in cli(*command, "--method", "linear")[2]
    cli(*command, "--method", "procrustes")
    wanted = paths[2].read_bytes()
    assert "chosen by held-out precision@1 (linear 0." in cli(*command)[2]
    assert paths[2].read_bytes() == wanted


def test_equal_and_unusable_rows_outside_the_pairs(paths, listed):
    odd = np.float32([[0] * 16, [np.nan] * 16])
    with warns("NaN"):
        vecconv.save(paths[0], np.vstack([X, odd]), [*KEYS, "0", "nan"], overwrite=True)
    with warns("NaN"):
        keys = ["0", "nan", *(f"copy{n}" for n in range(1200)), *TARGETS]
        vecconv.save(paths[1], np.vstack([odd, X, X]), keys, overwrite=True)
    with warns("NaN"):
        found = vecconv.fit(*paths, pairs=listed(range(400))).search
    assert (found.precision_at_1, found.csls_precision_at_1, found.csls_sources) == (1, 1, 1200)


def test_large_tables_give_csls_a_sample(paths, listed, monkeypatch):
    monkeypatch.setattr(map_fitting, "_PRODUCTS", Y.size * 300)
    monkeypatch.setattr(map_search, "_FEWEST_SOURCES", 10)
    assert vecconv.fit(*paths, pairs=listed(range(400))).search.csls_sources == 300
