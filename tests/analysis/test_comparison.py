import json

import faiss
import numpy as np
import pytest

import vecconv
from tests.support import KEYS, VALUES, WORD2VEC, any_warnings, random_table, refusal


def test_one_table_in_two_formats_is_equal(tmp_path, cli):
    keys, vectors = random_table(3000, 300)
    vecconv.save(tmp_path / "a.vec", vectors, keys)
    vecconv.save(tmp_path / "b.npy", vectors.astype(float), keys)
    status, out, _ = cli("diff", tmp_path / "a.vec", tmp_path / "b.npy")
    assert (status, out.split()[-1]) == (0, "equal")


def test_keys_order_and_values(file, cli):
    a = file("k 1 0\na 1 0\nb 0 1\nonly 1 1\n", "a")
    b = file("k 1 0\nb 0 1.5\nnew 2 2\na 1 0.25\n", "b")
    status, out, _ = cli("diff", a, b, "--json")
    assert status == 1
    wanted = {
        "shared_rows": 3,
        "examples_only_in_a": ["only"],
        "examples_only_in_b": ["new"],
        "same_order": False,
        "differing_rows": 2,
        "largest_error": 0.5,
        "largest_error_at": "b",
        "lowest_cosine": pytest.approx(1 / 1.0625**0.5),
        "lowest_cosine_at": "a",
    }
    assert {name: json.loads(out)[name] for name in wanted} == wanted
    assert "1 ('only')" in cli("diff", a, b)[1]


@pytest.mark.parametrize(
    ("b", "tolerance", "equal"),
    [
        ("a 1.5 nan\nb inf 0\na 5 6\n", 0, True),
        ("a 1.5 nan\nb inf -0\na 5 6.25\n", 0.25, True),
        ("a 1.5 nan\nb inf 0\na 5 6.25\n", 0.2, False),
        ("a 1.5 0\nb inf 0\na 5 6\n", 1e30, False),
        ("a 1.5 nan\nb -inf 0\na 5 6\n", 1e30, False),
        ("a 1.5 nan\nb inf 0\n", 0, False),
        ("a 1.5 nan\nb inf 0\na 5 6\nc 1 1\n", 0, False),
        ("a 1.5 nan\na 5 6\nb inf 0\n", 0, False),
        ("a 5 6\nb inf 0\na 1.5 nan\n", 0, False),
        ("a 1.5\nb 2.5\na 5\n", 9, False),
        ("1.5 nan\ninf 0\n5 6\n", 0, False),
    ],
)
def test_what_counts_as_equal(file, b, tolerance, equal):
    a, b = file("a 1.5 nan\nb inf 0\na 5 6\n", "a"), file(b, "b")
    with any_warnings():
        assert vecconv.diff(a, b, tolerance=tolerance).equal == equal
        assert vecconv.diff(b, a, tolerance=tolerance).equal == equal


def test_options_go_to_the_side_that_can_use_them(file, tmp_path):
    np.savez(tmp_path / "b.npz", x=VALUES, y=-VALUES)
    keys = file("\n".join(KEYS), "keys")
    options = {"vector": "x", "keys_file": keys, "columns": False}
    assert vecconv.diff(file(WORD2VEC), tmp_path / "b.npz", **options).equal


def test_recall_is_what_faiss_finds_between_different_widths(tmp_path):
    keys, vectors = random_table(2500, 24)

    def neighbours(table):
        table = table / np.linalg.norm(table, axis=1, keepdims=True)
        return faiss.knn(table, table, 11, faiss.METRIC_INNER_PRODUCT)[1][:, 1:]

    pairs = zip(neighbours(vectors), neighbours(vectors[:, :16]), strict=True)
    wanted = np.mean([len(set(a) & set(b)) for a, b in pairs]) / 10
    vecconv.save(a := tmp_path / "a.vecl", vectors, keys)
    vecconv.save(b := tmp_path / "b.bin", vectors[::-1], keys[::-1], dim=16)
    assert vecconv.diff(a, b, recall=10, queries=9999).recall == pytest.approx(wanted, abs=1e-4)
    sampled = vecconv.diff(a, b, recall=10)
    assert (sampled.recall, sampled.recall_queries) == (pytest.approx(wanted, abs=0.01), 2000)
    assert vecconv.diff(a, a, recall=10).recall == 1
    assert "more than 2500 shared rows" in refusal(vecconv.diff, a, b, recall=2500)


def test_an_integer_differs_from_the_float_that_it_rounds_to(tmp_path):
    np.save(a := tmp_path / "a.npy", np.int64([[2**53 + 1, 2], [2**60, -3]]))
    np.save(b := tmp_path / "b.npy", np.load(a).astype(float))
    for found in (vecconv.diff(a, b), vecconv.diff(b, a)):
        assert (found.equal, found.differing_rows, found.largest_error) == (False, 1, 1)


@pytest.mark.parametrize(
    ("b", "cosine"), [("k nan 1 0\n", 1), ("k nan -1 0\n", -1), ("k nan nan 0\n", 0)]
)
def test_nan_does_not_pass_for_a_perfect_cosine(file, b, cosine):
    with any_warnings():
        assert vecconv.diff(file("k nan 1 0\n", "a"), file(b, "b")).lowest_cosine == cosine


def test_a_difference_that_no_count_shows_is_named(file, cli, tmp_path):
    np.save(tmp_path / "b.npy", VALUES)
    np.save(tmp_path / "c.npy", VALUES[:, :2])
    assert "values agree, but only A has keys" in cli("diff", file(WORD2VEC), tmp_path / "b.npy")[1]
    assert "the widths differ" in cli("diff", file(WORD2VEC), tmp_path / "c.npy")[1]
