import json

import numpy as np
import pytest
from safetensors.numpy import load_file

import vecconv
from tests.support import random_table, refusal, warns

KEYS, X = random_table(400, 6)
WEIGHT, NOISE = random_table(6, 9, 1)[1], random_table(400, 9, 2)[1]
Y = X @ WEIGHT + 3
SMALL_MLP = {"method": "mlp", "hidden": 32, "learning_rate": 0.01}


@pytest.fixture
def paths(tmp_path):
    def write(x=X, y=Y, x_keys=KEYS, y_keys=KEYS):
        vecconv.save(tmp_path / "x.vecl", x, x_keys, overwrite=True)
        vecconv.save(tmp_path / "y.vecl", y, y_keys, overwrite=True)
        (tmp_path / "map").unlink(missing_ok=True)
        return tmp_path / "x.vecl", tmp_path / "y.vecl", tmp_path / "map"

    return write


def applied(files):
    return vecconv.load(files[0], map=files[2]).vectors


@pytest.mark.parametrize("method", ["linear", "mlp"])
def test_an_affine_map_is_recovered_from_the_shared_keys(paths, method):
    files = paths(y=Y[:99:-1], y_keys=KEYS[:99:-1])
    report = vecconv.fit(*files, method=method, **({"hidden": 8} if method == "mlp" else {}))
    assert (report.pairs, report.held_out, report.paired_by, report.dim) == (300, 30, "key", (6, 9))
    assert report.search.precision_at_1 == 1
    np.testing.assert_allclose(applied(files), Y, atol=1e-4)


def test_procrustes_finds_a_rotation_in_either_direction(paths):
    rotated = X @ np.linalg.qr(WEIGHT.T)[0].T + 1
    for x, y in ((X, rotated), (rotated, X)):
        vecconv.fit(*(files := paths(x, y)), method="procrustes")
        np.testing.assert_allclose(applied(files), y, atol=1e-4)
    vecconv.fit(*(files := paths()), method="procrustes")
    weight = load_file(files[2])["weight"]
    np.testing.assert_allclose(weight @ weight.T, np.eye(6), atol=1e-5)


def test_scores_are_of_the_held_out_pairs_and_the_map_is_of_all(paths):
    y, design = Y + NOISE, np.c_[X, np.ones(400)]
    report = vecconv.fit(*(files := paths(y=y)), seed=5, holdout=0.25, method="linear")
    held, kept = np.split(np.random.default_rng(5).permutation(400), [100])
    found, mean = design[held] @ np.linalg.lstsq(design[kept], y[kept])[0], y[kept].mean(axis=0)

    def cosines(a, b):
        return a @ b.T / np.outer(np.linalg.norm(a, axis=1), np.linalg.norm(b, axis=1))

    assert vars(report.scores) == pytest.approx(
        {
            "mse": np.mean((found - y[held]) ** 2),
            "mean_cosine": cosines(found, y[held]).diagonal().mean(),
        }
    )
    assert report.baseline.mse == pytest.approx(np.mean((y[held] - mean) ** 2))
    np.testing.assert_allclose(applied(files), design @ np.linalg.lstsq(design, y)[0], atol=1e-4)


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_mlp_learns_what_a_line_cannot_at_any_scale(paths, scale):
    x, y = (X + 5) * scale, np.abs(X) / scale
    linear = vecconv.fit(*paths(x, y), method="linear").scores.mse
    assert vecconv.fit(*(files := paths(x, y)), **SMALL_MLP).scores.mse < linear / 10
    assert np.mean((applied(files) - y) ** 2) < linear / 10


def test_mlp_stops_before_it_learns_noise(paths):
    linear = vecconv.fit(*paths(y=Y + NOISE), method="linear").scores.mse
    report = vecconv.fit(*paths(y=Y + NOISE), method="mlp")
    assert (report.epochs, report.scores.mse) == (0, linear)


def test_the_seed_decides(paths):
    def outcome(seed):
        files = paths(y=np.abs(Y))
        return vecconv.fit(*files, **SMALL_MLP, epochs=2, seed=seed), files[2].read_bytes()

    assert outcome(1) == outcome(1)
    assert outcome(1)[1] != outcome(2)[1]


def test_keyless_rows_pair_by_position(paths):
    report = vecconv.fit(*paths(x_keys=None))
    assert (report.paired_by, report.search.precision_at_1) == ("row", 1)
    assert "has 400 rows and y.vecl has 399" in refusal(vecconv.fit, *paths(X, Y[1:], None, None))


@pytest.mark.parametrize("layout", ["{}\t{}\n", "{} {}\r\n", '"{}","{}"\n'])
def test_a_list_of_pairs(paths, file, layout):
    others = [f"to{key}" for key in KEYS]
    pairs = [("Source", "Target"), *zip(KEYS, others, strict=True), (KEYS[0], "gone")]
    listed = file("".join(layout.format(*pair) for pair in pairs))
    with warns("absent key: 1 .line 402: .*y.vecl has no 'gone'"):
        report = vecconv.fit(*paths(y_keys=others), pairs=listed)
    assert (report.pairs, report.paired_by, report.search.precision_at_1) == (400, "list", 1)


def test_a_key_with_two_targets_is_held_out_whole_and_may_find_either(paths, file):
    files = paths(y=np.vstack([Y, Y + NOISE / 100]), y_keys=KEYS + [f"{key}b" for key in KEYS])
    report = vecconv.fit(*files, pairs=file("".join(f"{k}\t{k}\n{k}\t{k}b\n" for k in KEYS)))
    assert (report.held_out, report.search.precision_at_1) == (80, 1)


def test_few_pairs(paths):
    message = refusal(vecconv.fit, *paths(y=Y[:9], y_keys=KEYS[:9]))
    assert "too few shared keys: found 9, and a fit needs at least 10" in message
    with warns("too few to settle a map from 40 values"):
        vecconv.fit(*paths(random_table(20, 40)[1], Y[:20], None, None))


def test_nan_is_refused_only_in_a_pair(paths):
    y = np.vstack([Y[:-1], Y[-1] * np.nan])
    with warns("NaN"):
        assert "y.vecl: row 400, key '词399': has NaN" in refusal(vecconv.fit, *paths(y=y))
    with warns("NaN"):
        assert vecconv.fit(*paths(X[:-1], y, KEYS[:-1])).pairs == 399


@pytest.mark.parametrize("rate", [1e4, 1e30])
def test_a_diverging_loss_leaves_the_old_map(paths, rate):
    files = paths(y=np.abs(Y))
    files[2].write_text("old")
    options = {**SMALL_MLP, "learning_rate": rate, "epochs": 1, "batch_size": 400}
    assert "already exists" in refusal(vecconv.fit, *files, **options)
    assert "diverged" in refusal(vecconv.fit, *files, **options, overwrite=True)
    assert files[2].read_text() == "old"


def test_the_command(cli, paths):
    x, y, out = paths()
    status, shown, said = cli("fit", x, y, out)
    assert (status, "linear from 6 to 9 values, fitted on all 400 pairs by key" in said) == (
        0,
        True,
    )
    firsts = [line.split(" ")[0] for line in shown.splitlines()]
    assert firsts == ["40", "by", "by", "", "40", "linear", "baseline"]
    assert json.loads(cli("fit", x, y, out, "--force", "--json")[1])["held_out"] == 40
    for wrong in ([y], ["-"], [out, "--epochs", 3], [out, "--holdout", 10]):
        assert cli("fit", x, y, "--force", *wrong)[0] == 2


def test_copies_of_a_row_are_held_out_with_it(paths):
    x, noise = np.tile(random_table(50, 40)[1], (8, 1)), np.tile(NOISE[:50], (8, 1))
    report = vecconv.fit(*paths(x, noise))
    assert report.held_out == 40
    assert report.scores.mse > report.baseline.mse  # noise can only be remembered
    assert "repeat 5 vectors" in refusal(vecconv.fit, *paths(np.tile(X[:5], (80, 1))))


def test_rows_of_zeros_are_not_copies(paths):
    assert vecconv.fit(*paths(np.vstack([X[:200], np.zeros_like(X[200:])]))).held_out == 40


def test_a_map_takes_only_its_source_model_and_gives_its_target_model(paths, tmp_path):
    x, y, fitted = paths()
    vecconv.save(x, X, KEYS, meta={"model": "small"}, overwrite=True)
    vecconv.save(y := y.with_suffix(".duckdb"), Y, KEYS, meta={"model": "large"}, metric="l2")
    vecconv.fit(x, y, fitted)
    table = vecconv.load(x, map=fitted)
    assert (table.metadata, table.metric) == ({"before_map.model": "small", "model": "large"}, "l2")
    vecconv.save(other := tmp_path / "other.vecl", X, KEYS)
    assert vecconv.load(other, map=fitted).metadata == {"model": "large"}
    vecconv.convert(x, tmp_path / "few.vecl", pca=2, map_out=tmp_path / "pca")
    vecconv.save(other, X, KEYS, meta={"model": "other"}, overwrite=True)
    for file in (fitted, tmp_path / "pca"):
        message = refusal(vecconv.load, other, map=file)
        assert "are of the model 'other'" in message
        assert "maps those of 'small'" in message
