"""Searches and comparisons go by the metric and the model that a table states."""

import numpy as np
import pytest

import vecconv
from tests.support import random_table, refusal

KEYS, X = random_table(60, 4)
X = X * np.linspace(0.2, 5, 60, dtype=np.float32)[:, None]
UNIT = X / np.linalg.norm(X, axis=1, keepdims=True)


@pytest.fixture
def saved(tmp_path):
    def save(name, metric=None, values=X, **options):
        path = tmp_path / f"{name}.{'duckdb' if metric else 'vecl'}"
        vecconv.save(path, values, KEYS, metric=metric, **options)
        return path

    return save


def test_metrics_differ_only_where_they_rank_differently(saved, cli):
    a, b = saved("a", "l2"), saved("b", "cosine")
    status, out, _ = cli("diff", a, b)
    assert (status, "'l2' and 'cosine', which rank the rows differently" in out) == (1, True)
    assert vecconv.diff(a, saved("unstated")).equal
    assert vecconv.diff(saved("c", "l2", UNIT), saved("d", "dot", UNIT)).equal


def test_an_unreadable_table_is_no_difference(saved, cli, file, tmp_path):
    a = saved("a")
    for other in (tmp_path / "absent.vecl", file(a.read_bytes()[:-9], "cut.vecl")):
        assert cli("diff", a, other)[0] == 2
    with pytest.raises(TypeError, match="neither true nor false"):
        bool(vecconv.diff(a, a))


def test_recall_goes_by_the_stated_metrics(saved):
    a, b = saved("a", "l2"), saved("b", "dot")
    found = vecconv.diff(a, b, recall=3)
    assert (found.recall_metrics, found.recall < 0.9) == (("l2", "dot"), True)
    assert vecconv.diff(saved("unstated"), a, recall=3).recall_metrics == ("l2", "l2")
    assert vecconv.diff(a, b, recall=3, metric="cosine").recall == 1


def test_searches_go_by_the_stated_metric(saved, cli):
    table = vecconv.open(path := saved("a", "l2"))
    wanted = np.linalg.norm(X - X[0], axis=1).argsort()[:6].tolist()
    assert table.search(X[:1], 6, "cosine").rows[0].tolist() != wanted
    assert (table.metric, table.search(X[:1], 6).rows[0].tolist()) == ("l2", wanted)
    keys = [KEYS[row] for row in wanted[1:]]
    assert [key for key, _ in table.similar(KEYS[0], 5)] == keys
    assert cli("similar", path, KEYS[0], "--top", 5)[1].split()[::2] == keys
    assert table.similar(positive=KEYS[:2]) == table.similar(positive=KEYS[:2], metric="cosine")


def test_queries_of_another_model_are_refused(saved, cli, tmp_path):
    a, b = saved("a", meta={"model": "small"}), saved("b", meta={"model": "large"})
    wanted = "of the model 'large', but the table is of 'small'"
    assert wanted in refusal(vecconv.open(a).search, vecconv.open(b))
    for command in (["similar"], ["similar", "--out", tmp_path / "gt.ivecs"], ["shrink"]):
        status, _, error = cli(*command, a, "--queries", b)
        assert (status, wanted in error) == (1, True)
    vecconv.convert(b, same := tmp_path / "same.vecl", meta={"model": "small"})
    assert (
        cli("similar", a, "--queries", same)[0]
        == cli("similar", a, "--queries", saved("c"))[0]
        == 0
    )
