"""Packed bits and int8 in each store."""

import json
from contextlib import nullcontext

import numpy as np
import pytest

import vecconv
from tests.stores.clients import CLIENTS, PostgresClient, SqliteClient
from tests.stores.document_clients import ChromaClient, QdrantClient
from tests.stores.support import save
from tests.support import KEYS, assert_table, refusal, warns

SIGNS = np.random.default_rng(0).standard_normal((3, 27), np.float32)
PACKED = np.packbits(SIGNS > 0, axis=1)


@pytest.mark.parametrize("kind", CLIENTS)
def test_bits_come_back_and_take_only_bits_of_their_width(client_of, kind, tmp_path):
    db = client_of(kind)
    save(db, SIGNS[:2], KEYS[:2], binarize=True, verify=True)
    save(db, SIGNS[2:], KEYS[2:], binarize=True, verify=True, append=True)
    assert_table(vecconv.load(db.location), KEYS, PACKED)
    assert vecconv.convert(db.location, tmp_path / "out.parquet").bits == 27
    more = {"keys": list("xyz"), "append": True}
    assert "4 values to rows of 27 bits" in refusal(save, db, SIGNS[:, :4], **more)
    assert "26 bits to rows of 27" in refusal(save, db, SIGNS[:, :26], binarize=True, **more)
    assert "Hamming" in refusal(save, db, SIGNS, binarize=True, metric="l2", overwrite=True)
    assert "cannot hold --dtype int8" in refusal(save, db, SIGNS, dtype="int8", overwrite=True)


@pytest.mark.parametrize("kind", [ChromaClient, QdrantClient])
def test_a_store_of_floats_refuses_bits(client_of, kind):
    db = client_of(kind)
    assert "cannot hold packed bits" in refusal(save, db, SIGNS, binarize=True)
    assert not db.location.exists()


def test_pgvector_quantizes_a_query_to_the_same_bits(client_of):
    save(db := client_of(PostgresClient), SIGNS, binarize=True)
    query = "SELECT id FROM embeddings WHERE embedding <~> binary_quantize(%s::vector) = 0"
    assert db.run(query, SIGNS[1]) == [{"id": KEYS[1]}]


def test_sqlite_vec_quantizes_a_query_to_the_same_bits(client_of):
    save(db := client_of(SqliteClient), SIGNS[:, :24], binarize=True)
    query = "SELECT id, distance FROM embeddings WHERE embedding MATCH vec_quantize_binary(?)"
    assert db.run(f"{query} AND k = 1", SIGNS[1, :24].tobytes()) == [{"id": KEYS[1], "distance": 0}]


def test_bits_beside_a_vector_in_postgres_are_read_by_name(client_of):
    db = client_of(PostgresClient)
    db.run("CREATE TABLE t (id text PRIMARY KEY, embedding vector(2), code bit(10), odd varbit)")
    db.run("INSERT INTO t VALUES ('a', '[1,2]', '1000000001', '1'), ('b', '[3,4]', NULL, '10')")
    assert list(vecconv.load(db.location).columns["code"]) == ["1000000001", None]
    assert "row 2" in refusal(vecconv.load, db.location, vector="code")
    assert vecconv.load(db.location, vector="code", limit=1).vectors.tolist() == [[128, 64]]
    assert "bit(N)" in refusal(vecconv.load, db.location, vector="odd")


def test_lance_keeps_the_scale_of_int8_rows(tmp_path):
    lance, parquet = pytest.importorskip("lance"), pytest.importorskip("pyarrow.parquet")
    vecconv.save(tmp_path / "a.parquet", SIGNS, KEYS, dtype="int8")
    lance.write_dataset(parquet.read_table(tmp_path / "a.parquet"), tmp_path / "a.lance")
    scaled = vecconv.load(tmp_path / "a.parquet").vectors
    assert_table(vecconv.load(tmp_path / "a.lance"), KEYS, scaled)
    assert "one scale" in refusal(vecconv.save, tmp_path / "a.lance", SIGNS, KEYS, append=True)


@pytest.mark.parametrize("kind", CLIENTS)
def test_jaccard_travels_with_bits(client_of, kind):
    save(source := client_of(PostgresClient), SIGNS, binarize=True)
    source.run("CREATE INDEX ON embeddings USING hnsw (embedding bit_jaccard_ops)")
    db, back = client_of(kind), {"collection_name": "back"}
    with warns("jaccard is only recorded") if kind is SqliteClient else nullcontext():
        vecconv.convert(source.location, db.location, target_format=db.name)
    vecconv.convert(db.location, source.location, collection="embeddings", **back)
    (row,) = source.run("SELECT obj_description('back'::regclass) AS text")
    assert json.loads(row["text"])["vecconv"]["metric"] == "jaccard"
