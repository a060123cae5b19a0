"""--sample and --near-duplicates."""

import csv
import json
import re

import numpy as np
import pytest

import vecconv
from tests.support import random_table, refusal, remarks, warns
from vecconv.core.batch import Batch
from vecconv.steps import near_duplicates
from vecconv.steps.sample import Reservoir


def test_a_sample_is_in_order_repeatable_and_the_same_from_any_format(tmp_path):
    keys, vectors = random_table(5000, 200)
    for name in ("t.parquet", "t.jsonl"):
        vecconv.save(tmp_path / name, vectors, keys, columns={"n": list(range(5000))})
    table = vecconv.load(tmp_path / "t.parquet", sample=100, seed=3)
    rows = list(table.columns["n"])
    assert (len(rows), rows) == (100, sorted(set(rows)))
    assert list(table.keys) == [keys[row] for row in rows]
    assert np.array_equal(table.vectors, vectors[rows])
    assert list(vecconv.load(tmp_path / "t.jsonl", sample=100, seed=3).columns["n"]) == rows
    assert list(vecconv.load(tmp_path / "t.parquet", sample=100).columns["n"]) != rows
    with remarks("keeps all, as there are 5,000 rows"):
        assert len(vecconv.load(tmp_path / "t.parquet", sample=6000)) == 5000


def test_each_row_has_the_same_chance():
    counts = np.zeros(40)
    for seed in range(1000):
        reservoir = Reservoir(10, seed)
        for rows in np.split(np.arange(40), [3, 25, 26]):
            reservoir.add(Batch(rows[:, None]))
        for batch in reservoir.batches():
            counts[batch.vectors[:, 0]] += 1
    assert counts.sum() == 10_000
    assert np.abs(counts - 250).max() < 55  # four standard deviations


def first_of_each(vectors, cosine):
    units, kept = vectors / np.linalg.norm(vectors.astype(np.float64), axis=1, keepdims=True), []
    for row, unit in enumerate(units):
        if not (units[kept] @ unit >= cosine).any():
            kept.append(row)
    return kept


@pytest.mark.parametrize("cosine", [0.95, 0.98])
def test_near_duplicates_are_those_of_the_plain_rule(tmp_path, monkeypatch, cosine):
    monkeypatch.setattr(near_duplicates, "_HELD_BYTES", 4000)
    keys, vectors = random_table(3000, 5)
    vecconv.save(path := tmp_path / "t.vecl", vectors, keys, columns={"n": list(range(3000))})
    kept = first_of_each(vectors, cosine)
    with remarks(f"near duplicates dropped, .*: {3000 - len(kept):,} "):
        table = vecconv.load(path, near_duplicates=cosine)
    assert list(table.columns["n"]) == kept
    assert np.array_equal(table.vectors, vectors[kept])


@pytest.mark.parametrize("name", ["d.tsv", "d.csv", "d.jsonl"])
def test_each_dropped_row_is_listed_with_the_closest_earlier_one(monkeypatch, name):
    monkeypatch.setattr(near_duplicates, "_HELD_BYTES", 1000)
    monkeypatch.setattr(near_duplicates, "_ROWS_AT_ONCE", 70)
    keys, vectors = [f'a,\t"\r{n}' for n in range(400)], random_table(400, 4)[1]
    vecconv.save("t.vecl", vectors, keys)
    units = vectors / np.linalg.norm(vectors.astype(float), axis=1, keepdims=True)
    kept, wanted = first_of_each(vectors, 0.96), []
    for row in sorted(set(range(400)) - set(kept)):
        cosine, twin = max((units[row] @ units[other], other) for other in kept if other < row)
        wanted.append((keys[row], keys[twin], pytest.approx(cosine, abs=1e-8)))
    assert len(vecconv.load("t.vecl", near_duplicates=0.96, duplicates_out=name)) == len(kept) < 300
    with open(name, newline="") as file:
        delimiter = "," if name == "d.csv" else "\t"
        lines = (
            map(json.loads, file) if "json" in name else csv.DictReader(file, delimiter=delimiter)
        )
        assert [(r["id"], r["duplicate_of"], float(r["cosine"])) for r in lines] == wanted
    assert "--force" in refusal(vecconv.load, "t.vecl", near_duplicates=1, duplicates_out=name)


@pytest.mark.parametrize(("dtype", "scale"), [("f4", 1), ("f4", 1e30), ("f8", 1e-200), ("f2", 1)])
@pytest.mark.parametrize("out", [None, "d.csv"])
def test_sketches_rule_out_no_twin(monkeypatch, tmp_path, dtype, scale, out):
    monkeypatch.setattr(near_duplicates, "_HELD_BYTES", 100_000)
    monkeypatch.setattr(near_duplicates, "_ROWS_AT_ONCE", 200)
    random = np.random.default_rng(0)
    rows = random.normal(size=(900, 144))
    for row in range(10, 900, 4):  # chains of rows, on both sides of the threshold
        rows[row] = rows[row - random.choice([1, 4, row // 2])] + random.normal(size=144) * 0.15
    np.save("t.npy", (rows * scale).astype(dtype))
    kept, lists, widths = first_of_each(np.load("t.npy") / np.float64(scale), 0.99), [], []
    choose = near_duplicates.sketch_width
    for width in (lambda *given: widths.append(choose(*given)) or widths[0], lambda *_: 0):
        monkeypatch.setattr(near_duplicates, "sketch_width", width)
        table = vecconv.load("t.npy", near_duplicates=0.99, duplicates_out=out)
        assert np.array_equal(table.vectors, np.load("t.npy")[kept])
        lists.append(out and (tmp_path / out).read_text())
        (tmp_path / "d.csv").unlink(missing_ok=True)
    assert widths[0] > 0
    assert 700 < len(kept) < 850
    assert lists[0] == lists[1]


def test_keyless_duplicates_are_listed_by_number(tmp_path):
    np.save("t.npy", np.array([[0.0, 0], [1, 0], [0, 1], [0, 2]]))
    vecconv.convert("t.npy", "o.npy", near_duplicates=1, duplicates_out="d.csv", verify=True)
    assert (tmp_path / "d.csv").read_bytes() == b"id,duplicate_of,cosine\n3,2,1.0\n"
    assert "applies to --near-duplicates" in refusal(vecconv.load, "t.npy", duplicates_out="e.csv")
    assert ".csv" in refusal(vecconv.load, "t.npy", near_duplicates=1, duplicates_out="d.parquet")


@pytest.mark.parametrize("offset", [2.2, 3, 30])
def test_a_threshold_that_random_pairs_reach_is_refused_for_one_that_works(tmp_path, offset):
    random = np.random.default_rng(0)
    distinct = random.normal(size=(300, 64)) + offset
    copies = distinct[[0] * 200 + list(range(100))] + random.normal(size=(300, 64)) * 0.02
    np.save("t.npy", np.vstack([distinct, copies]))
    problem = refusal(
        vecconv.convert, "t.npy", "o.npy", near_duplicates=0.9, duplicates_out="d.csv"
    )
    assert [path.name for path in tmp_path.iterdir()] == ["t.npy"]
    advised = float(re.search(r"random pairs.*pass --near-duplicates ([\d.]+)", problem)[1])
    assert np.array_equal(vecconv.load("t.npy", near_duplicates=advised).vectors, distinct)


def test_a_cosine_of_1_and_rows_that_have_none(tmp_path):
    row = random_table(1, 300)[1][0]
    rows = [row, row * 0, row * 4, row * 0, row * np.nan, row + 1e-3, row]
    np.save(path := tmp_path / "t.npy", rows)
    with warns("NaN"), remarks("dropped.*: 2 "):
        assert len(vecconv.load(path, near_duplicates=1)) == 5
    assert "above 0 and up to 1" in refusal(vecconv.load, path, near_duplicates=98)


@pytest.mark.parametrize("step", [{"sample": 1}, {"near_duplicates": 0.9}, {"pca": 1}])
def test_not_shard_by_shard(tmp_path, step):
    vecconv.save(f"{tmp_path}/in/", *random_table(4, 3)[::-1], format="vecl", shard_rows=2)
    problem = refusal(
        vecconv.convert, tmp_path / "in", f"{tmp_path}/o/", target_format="npy", **step
    )
    assert "--" + next(iter(step)).replace("_", "-") in problem
