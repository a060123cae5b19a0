"""What is the same for every store, tried on one."""

import gzip

import numpy as np
import pytest

import vecconv
from tests.stores.clients import SqliteClient
from tests.stores.support import save
from tests.support import (
    KEYS,
    VALUES,
    WORD2VEC,
    assert_table,
    random_table,
    refusal,
    remarks,
)
from vecconv.stores.sqlite.store import Sqlite
from vecconv.stores.sqlite.vectors import VectorCodec


@pytest.fixture
def db(client_of):
    return client_of(SqliteClient)


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (["a.vec", "b.vec", "--collection", "x"], "--collection does not apply to word2vec"),
        (["a.vec", "b.duckdb", "--collection", "x"], "pass --collection-name"),
        (["a.vec", "b.vec", "--collection-name", "x"], "--collection-name does not apply"),
        (["a.vec", "b.db", "--shard-rows", "2"], "--shard-rows does not apply to a database"),
        (["a.vec", "b.db", "--collection-name", ""], "cannot be empty"),
        (["a.vec", "-", "--to", "sqlite"], "is named by a local path"),
        (["a.vec", "password=x", "--to", "postgres"], "an address that starts postgresql://"),
        (["a.vec", "b", "--to", "sqlit"], "did you mean sqlite?"),
        (["a.vec", "text.db", "--force"], "is no sqlite database"),
        (["a.db", "a.db", "--collection-name", "x"], "is an input too"),
        (["a.db", "a.vec", "b.vec"], "cannot be one of several inputs"),
        (["a.db", "out/", "--suffix", ".vec"], "a database has no shards"),
    ],
)
def test_usage_errors(cli, file, tmp_path, monkeypatch, arguments, problem):
    monkeypatch.chdir(tmp_path)
    file("mine", "text.db")
    cli("convert", file(WORD2VEC, "a.vec"), "a.db", "--metric", "cosine")
    status, _, said = cli("convert", *arguments)
    assert (status, problem in said, "password" in said) == (2, True, False), said
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.db", "a.vec", "text.db"]


def test_an_empty_file_is_written_over_and_a_compressed_one_explained(db, file):
    db.location.touch()
    save(db)
    packed = file(gzip.compress(db.location.read_bytes()), "a.db.gz")
    assert "unpack it" in refusal(vecconv.load, packed)


def test_steps_shards_and_key_files_apply(db, file, tmp_path):
    save(db, keys=None, columns={"a": KEYS, "b": KEYS})
    options = {"keys_file": file("\n".join(KEYS)), "keep": "b", "dim": 2, "shard_rows": 2}
    vecconv.convert(db.location, f"{tmp_path}/out/", suffix=".parquet", **options)
    assert_table(table := vecconv.load(tmp_path / "out"), KEYS, VALUES[:, :2])
    assert list(table.columns) == ["b"]


@pytest.mark.parametrize("noise", [1e-7, 1e-3])
def test_a_store_that_alters_values_is_held_to_its_tolerance(db, monkeypatch, noise):
    def halved(self, vectors):
        return list(map(bytes, vectors * np.float32(0.5 + noise)))

    monkeypatch.setattr(VectorCodec, "encode", halved)
    monkeypatch.setattr(Sqlite, "stored_vectors", lambda self, vectors, metric: vectors / 2)
    monkeypatch.setattr(Sqlite, "tolerance", lambda self, metric, location: 1e-6)
    vectors = random_table(3000, 256)[1]
    keys = list(range(3000, 0, -1))  # which come back sorted
    if noise > 1e-6:
        assert "differs in its values" in refusal(save, db, vectors, keys, verify=True)
        return
    with remarks("alters values under cosine .largest error"):
        report = save(db, vectors, keys, verify=True)
    assert report.largest_error == pytest.approx(np.abs(vectors).max() / 2)
