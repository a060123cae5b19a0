import json

import numpy as np
import pytest

import vecconv
from tests.support import any_warnings, command, random_table, refusal

KEYS, NOISE = random_table(400, 32)
VECTORS = NOISE * np.linspace(2, 0.3, 32, dtype=np.float32) + 0.1


@pytest.fixture
def source(tmp_path):
    vecconv.save(tmp_path / "in.vecl", VECTORS, KEYS)
    return tmp_path / "in.vecl"


@pytest.mark.parametrize("metric", ["cosine", "l2"])
def test_each_figure_is_that_of_converting_and_then_diff(source, tmp_path, metric):
    ways = json.loads(command("shrink", source, "--json", "--metric", metric).stdout)["ways"]
    sizes = {way["name"]: way["bytes_per_row"] for way in ways}
    assert sizes == {
        **{"float16": 64, "int8": 36, "bits": 4, "first 16": 64, "first 8": 32},
        **{"PCA to 16": 64, "PCA to 8": 32, "product quantisation": 4},
    }
    for number, way in enumerate(ways):
        out = tmp_path / f"{number}.vecl"
        assert command("convert", source, out, *way["flags"]).returncode == 0
        with any_warnings():
            assert vecconv.diff(source, out, recall=10, metric=metric).recall == way["recall"], way


def test_queries_of_ones_own_and_rescoring(source, tmp_path):
    np.save(tmp_path / "q.npy", queries := random_table(30, 32, seed=1)[1])
    found = vecconv.shrink(source, queries=tmp_path / "q.npy", metric="dot")
    ways = {way.name: way for way in found.ways}

    def best(scores, count=10):
        return np.argsort(-scores, axis=1, kind="stable")[:, :count]

    def recall(rows):
        return np.mean([len(set(a) & set(b)) for a, b in zip(best(exact), rows, strict=True)]) / 10

    exact, agreeing = queries @ VECTORS.T, np.sign(queries) @ np.sign(VECTORS).T
    rescored = [rows[best(exact[n : n + 1, rows])[0]] for n, rows in enumerate(best(agreeing, 100))]
    assert (found.queries, found.seed) == (30, None)
    assert ways["first 8"].recall == pytest.approx(recall(best(queries[:, :8] @ VECTORS[:, :8].T)))
    assert ways["bits"].recall == pytest.approx(recall(best(agreeing)))
    assert ways["bits"].rescored_recall == pytest.approx(recall(rescored))


def test_the_table_states_its_sample(source, tmp_path):
    printed = command("shrink", source, "--seed", 5, "--plot", tmp_path / "p.png", text=True).stdout
    assert "400 queries of its own rows, chosen with --seed 5" in printed
    assert "bits, rescored" in printed
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


def test_ways_that_do_not_apply_are_left_out(tmp_path):
    np.save(tmp_path / "t.npy", VECTORS[:12] * 1e6)
    names = [way.name for way in vecconv.shrink(tmp_path / "t.npy").ways]
    assert names == ["int8", "bits", "first 16", "first 8", "PCA to 8"]


def test_refusals(source, tmp_path):
    assert "more than 10 rows" in refusal(vecconv.shrink, source, limit=10)
    np.save(tmp_path / "q.npy", VECTORS[:2, :5])
    assert "queries of 32 values" in refusal(vecconv.shrink, source, queries=tmp_path / "q.npy")
    vecconv.convert(source, tmp_path / "b.vecl", binarize=True)
    assert "packed bits" in refusal(vecconv.shrink, tmp_path / "b.vecl")


def test_it_says_which_ways_a_database_cannot_hold(source, tmp_path, cli):
    found = vecconv.shrink(source)
    assert "convert cannot write int8 to any database." in repr(found)
    assert "cannot write bits to these databases: chroma, qdrant, milvus." in repr(found)
    for way in found.ways:
        for store in ("lance", "duckdb") if "--to" not in way.flags else ():
            status = cli("convert", source, tmp_path / f"t.{store}", "--force", *way.flags)[0]
            assert status == (2 if store in way.not_for else 0), (way.name, store)
