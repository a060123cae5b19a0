"""The map file, and the step that applies it."""

import gzip
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import vecconv
from tests.support import WORD2VEC, assert_table, refusal, warns

FROZEN = Path(__file__).parents[1] / "compatibility/frozen/maps"
LINEAR, MLP = FROZEN / "map1-linear.safetensors", FROZEN / "map1-mlp.safetensors"
ROWS = "a 3.0 4.0\nb 0.0 2.0\n"
MAPPED = np.float32([[16, 18, 35], [9, 23, 34]])


def test_frozen_maps_keep_their_meaning(file):
    wanted = np.float32([[12, 18, 35], [9, 20, 28]])
    assert_table(vecconv.load(file(ROWS), map=LINEAR), ["a", "b"], wanted)
    assert_table(vecconv.load(file(ROWS), map=MLP), ["a", "b"], MAPPED)


def test_a_map_may_be_compressed_or_saved_again_by_the_library(file, tmp_path):
    with safe_open(MLP, "np") as opened:
        save_file(load_file(MLP), tmp_path / "again", opened.metadata())
    for path in (tmp_path / "again", file(gzip.compress(MLP.read_bytes()), "map.gz")):
        assert_table(vecconv.load(file(ROWS), map=path), ["a", "b"], MAPPED)


def test_it_runs_after_select_and_before_dim(cli, file, tmp_path):
    flags = "--map", MLP, "--dim", 3, "--select", file("b\n", "keys.txt")
    assert cli("convert", file(ROWS), tmp_path / "out.vec", *flags)[0] == 0
    assert (tmp_path / "out.vec").read_text() == "1 3\nb 9.0 23.0 34.0\n"
    assert_table(vecconv.load(file(ROWS), map=MLP, dim=1), ["a", "b"], MAPPED[:, :1])
    assert "more than the 3 that" in refusal(vecconv.load, file(ROWS), map=MLP, dim=4)


def test_integers_become_floats_and_batches_stay_small(tmp_path):
    vecconv.save(tmp_path / "in.npy", np.tile(np.int8([[3, 4], [0, 2]]), (20000, 1)))
    found = [batch.vectors for batch in vecconv.batches(tmp_path / "in.npy", map=MLP)]
    assert (found[0].dtype, len(found) > 1) == (np.float32, True)
    assert np.array_equal(np.vstack(found), np.tile(MAPPED, (20000, 1)))


def test_nan_stays_in_its_row_and_overflow_is_refused(file):
    with warns("NaN or infinity: 1"):
        table = vecconv.load(file(ROWS + "c inf 1.0\n"), map=MLP)
    assert np.array_equal(table.vectors[:2], MAPPED)
    assert not np.isfinite(table["c"]).any()
    assert "float32 cannot hold" in refusal(vecconv.load, file("a 3e38 1.0\n"), map=LINEAR)


def test_a_wrong_width(file, tmp_path):
    message = refusal(vecconv.convert, file(WORD2VEC), tmp_path / "out.vec", map=MLP)
    assert "in.txt: its rows have 3 values" in message
    assert "maps 2 to 3; for the other direction" in message
    assert not (tmp_path / "out.vec").exists()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"", "found nothing; this is not a map"),
        (lambda data: WORD2VEC.encode(), "found '3 3"),
        (lambda data: data[:40], "cut short"),
        (lambda data: data[:-4], "bytes, found"),
        (lambda data: data + b"\0", "bytes, found"),
        (lambda data: data[:-1] + b"\1", "checksum"),
        (lambda data: data.replace(b'map":"1"', b'map":"2"'), "version '2'"),
        (lambda data: data.replace(b"vecconv.map", b"another.one"), "not a map"),
    ],
)
def test_a_damaged_map_is_refused_before_the_input_is_opened(file, tmp_path, damage, cause):
    path = file(damage(MLP.read_bytes()), "map")
    assert cause in refusal(vecconv.load, tmp_path / "absent", map=path)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"bias": np.zeros(4, np.float32)}, "'bias' to be float32 of shape (3,)"),
        ({"bias": np.zeros(3)}, "found float64"),
        ({"centre": np.zeros(0, np.float32)}, "'centre' to be"),
        ({"bias": np.float32([0, np.nan, 0])}, "'bias' has NaN"),
        ({"hidden_bias": np.zeros(2, np.float32)}, "expected the tensors"),
    ],
)
def test_a_map_from_elsewhere_is_checked(file, tmp_path, changes, cause):
    save_file(load_file(LINEAR) | changes, tmp_path / "map", {"vecconv.map": "1"})
    assert cause in refusal(vecconv.load, file(ROWS), map=tmp_path / "map")


def test_metadata_no_longer_claims_the_old_space(file, tmp_path):
    old, new, store = (tmp_path / f"{name}.vecl" for name in ("old", "new", "store"))
    vecconv.convert(file(ROWS), old, meta={"model": "small"})
    assert vecconv.load(old, map=MLP).metadata == {"before_map.model": "small"}
    vecconv.convert(old, new, map=MLP, meta={"model": "large"})
    vecconv.save(store, MAPPED, ["c", "d"], meta={"model": "large"})
    vecconv.convert(old, store, map=MLP, append=True)
    for path in (new, store):
        assert vecconv.load(path).metadata == {"before_map.model": "small", "model": "large"}
