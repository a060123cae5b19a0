"""The search gives the rows and the bits that scoring every row in float64 gives."""

import tracemalloc

import numpy as np
import pytest

from vecconv.core.lazy_rows import LazyRows
from vecconv.numeric import search
from vecconv.numeric.dtypes import cast, dtype_named
from vecconv.numeric.estimates import estimator, row_lengths
from vecconv.numeric.norms import norms, unit_rows
from vecconv.numeric.search import nearest

ROWS, DIM = 1500, 24
FLOAT_METRICS = ["cosine", "dot", "l2"]


def every_score(query, rows, metric):
    """As the first release computed them."""
    wide = rows.astype(np.float64)
    query = unit_rows(query[None])[0] if metric == "cosine" else query.astype(np.float64)
    with np.errstate(all="ignore"):
        scores = norms(wide - query) if metric == "l2" else np.vecdot(wide, query)
        if metric == "cosine":
            lengths = norms(wide)
            scores /= np.where(lengths == 0, 1, lengths)
            extreme = (lengths > 1e150) | ((lengths > 0) & (lengths < 1e-150))
            scores[extreme] = np.vecdot(unit_rows(wide[extreme]), query)
            scores = np.clip(scores, -1, 1)
    return scores


def assert_exact(queries, rows, count, metric, found):
    for line, query in enumerate(queries):
        scores = every_score(query, rows, metric)
        order = np.argsort(scores if metric == "l2" else -scores, kind="stable")
        order = order[np.isfinite(scores[order])][:count]
        assert found.pairs(line) == list(zip(order.tolist(), scores[order].tolist(), strict=True))


def tables():
    random = np.random.default_rng(0)
    plain = random.standard_normal((ROWS, DIM))
    holed = plain.copy()
    holed[::3], holed[1::50, 2], holed[2::70, 5], holed[4::90, 0] = 0, np.nan, np.inf, -np.inf
    cancelling = plain.copy()
    cancelling[:, :2] = 1
    cancelling[200::7, :2] = 1e7, -1e7
    singles = {
        "plain": plain,
        "near ties": plain[0] * (1 + 2e-7 * plain),
        "nearly normalised": unit_rows(plain[0] + 1e-3 * plain) * (1 + 3e-6 * np.sin(plain[:, :1])),
        "multiples": plain[random.integers(0, 3, ROWS)] * random.uniform(1, 2, (ROWS, 1)),
        "duplicates": plain[random.integers(0, 4, ROWS)],
        "zeros and NaN": holed,
        "nearly all NaN": np.where(np.arange(ROWS)[:, None] % 400, np.nan, plain),
        "every scale": plain * 10.0 ** random.integers(-44, 37, (ROWS, 1)),
        "tiny": plain * 1e-22,
        "huge": plain * 3e14,
        "offset": plain + 1e6,
        "two far clusters": plain + 1e5 * random.choice([-1, 1], (ROWS, 1)),
        "cancelling": cancelling,
        "ever closer": plain[0] + plain[1] * np.linspace(5, 0, ROWS)[:, None],
    }
    return {
        **{name: values.astype(np.float32) for name, values in singles.items()},
        **{name: cast(holed, dtype_named(name)) for name in ("float16", "bfloat16")},
        "int8": random.integers(-2, 2, (ROWS, DIM)).astype(np.int8) * 64,
        "int64": random.integers(0, 9999, (ROWS, DIM)) + 2**60,
        "float64 near ties": plain[0] + 1e-12 * plain,
        "float64 offset": plain + 1e13,
        "float64 of every scale": plain * 10.0 ** random.integers(-320, 307, (ROWS, 1)),
        "float64 beyond float32": plain * 1e60 + 1e62,
    }


TABLES = tables()


def queries_for(rows):
    own = rows[:40].astype(np.float64)
    other = np.random.default_rng(1).standard_normal((6, DIM))
    other *= np.array([1, 1e-40, 1e-200, 1e14, 1e40, 1e300])[:, None]
    return np.vstack([own[np.isfinite(own).all(axis=1)], other])


@pytest.mark.parametrize("metric", FLOAT_METRICS)
@pytest.mark.parametrize("name", TABLES)
def test_rows_scores_and_ties_are_those_of_float64(name, metric, monkeypatch):
    rows, queries = TABLES[name], queries_for(TABLES[name])
    assert_exact(queries, rows, 7, metric, nearest(queries, rows, 7, metric))
    for lengths in (None, row_lengths(rows)):
        assert_exact(queries[1:2], rows, 3, metric, nearest(queries[1:2], rows, 3, metric, lengths))
    monkeypatch.setattr(search, "_SCORES_AT_ONCE", 1000)
    monkeypatch.setattr(search, "_QUERIES_AT_ONCE", 9)
    lazy = LazyRows(rows.shape, rows.dtype, rows.__getitem__)
    found = nearest(queries[-12:], lazy, 5, metric, row_lengths(lazy))
    assert_exact(queries[-12:], rows, 5, metric, found)


@pytest.mark.parametrize("metric", ["cosine", "dot"])
@pytest.mark.parametrize("dim", [1, 3, 384, 20_000])
def test_estimates_stay_within_their_error(dim, metric):
    # Equal positive terms round the same way again and again, which is the worst for a sum.
    random = np.random.default_rng(dim)
    rows = np.vstack([np.ones((30, dim)) * random.random((30, 1)), random.random((30, dim))])
    rows = rows.astype(np.float32)
    queries, scores = unit_rows(rows[::6]), np.empty((60, 10), np.float32)
    error = estimator(metric, queries, rows, None).fill(slice(0, 60), scores)
    exact = np.array([every_score(query, rows, metric) for query in queries]).T
    assert (np.abs(scores - exact) <= error).all()


@pytest.mark.parametrize(
    ("name", "metric"),
    [("plain", "dot"), ("every scale", "cosine"), ("offset", "l2"), ("float64 offset", "l2")],
)
def test_few_rows_need_float64(name, metric, monkeypatch):
    counts, exact = [], search.exact_scores
    monkeypatch.setattr(search, "exact_scores", lambda *a: counts.append(len(a[0])) or exact(*a))
    nearest(TABLES[name][:20], TABLES[name], 5, metric)
    assert 100 <= sum(counts) < 200


def test_copies_and_zero_queries_do_not_each_need_float64(monkeypatch):
    counts, exact = [], search.exact_scores
    monkeypatch.setattr(search, "exact_scores", lambda *a: counts.append(len(a[0])) or exact(*a))
    nearest(TABLES["plain"][:100], TABLES["duplicates"], 5)
    nearest(np.zeros((100, DIM)), TABLES["plain"], 5)
    assert sum(counts) <= 101 * 5 + ROWS


@pytest.mark.parametrize("count", [1, 100, ROWS, ROWS + 5])
def test_any_count(count):
    rows = TABLES["zeros and NaN"]
    found = nearest(rows[5:6], rows, count)
    assert_exact(rows[5:6], rows, count, "cosine", found)
    assert found.rows.shape == (1, count)
    assert np.array_equal(found.rows < 0, np.isnan(found.scores))


def test_nothing_to_search_or_to_search_for():
    rows = TABLES["plain"]
    assert nearest(rows[:2], rows[:0], 2, "l2").rows.tolist() == [[-1, -1]] * 2
    assert nearest(rows[:0], rows, 2).rows.shape == (0, 2)
    for metric in FLOAT_METRICS:
        assert nearest(rows[:2] * [[np.nan], [1]], rows, 1, metric).rows[0].tolist() == [-1]


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize(("width", "queries"), [(1, 2), (5, 30), (48, 3), (48, 30)])
def test_hamming(width, queries, dtype):
    bits = np.random.default_rng(0).integers(0, 2, (3000, 8 * width))
    rows = np.packbits(bits, axis=1).view(dtype)
    distances = (bits[:queries, None] != bits).sum(axis=2)
    found = nearest(rows[:queries], rows, 20, "hamming")
    assert np.array_equal(found.rows, np.argsort(distances, kind="stable")[:, :20])
    assert np.array_equal(found.scores, np.sort(distances)[:, :20])


def test_memory_follows_neither_the_rows_nor_the_queries():
    def fetch(rows):
        return np.sin(np.outer(rows + 1, np.arange(1, 9))).astype(np.float32)

    table = LazyRows((100_000, 8), np.dtype(np.float32), fetch)
    tracemalloc.start()
    found = nearest(table[:2100], table, 1, "l2")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.rows[:, 0].tolist() == list(range(2100))
    assert peak < 40e6  # all the scores would take 840 MB
