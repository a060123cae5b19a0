"""Further dense, sparse and multi-vectors, in each store."""

import json

import numpy as np
import pytest

import vecconv
from tests.stores.clients import PostgresClient
from tests.stores.document_clients import QdrantClient, QdrantServerClient
from tests.support import any_warnings, refusal

models = pytest.importorskip("qdrant_client.http.models")

TERMS = {"indices": [0, 7], "values": [float(np.float32(0.1)), 2]}
POINTS = {
    1: {"text-dense": [1, 2, 3], "image": [3, 4], "late": [[1, 2], [3, 4]], "terms": TERMS},
    2: {"text-dense": [4, 5, 6], "image": [0, 1], "terms": {"indices": [], "values": []}},
    3: {"text-dense": [7, 8, 9], "image": [1, 0]},
}
MULTI = {"size": 2, "distance": "Dot", "multivector_config": {"comparator": "max_sim"}}
DENSE = {
    "text-dense": {"size": 3, "distance": "Euclid"},
    "image": {"size": 2, "distance": "Dot"},
    "late": MULTI,
}


def create(db, points=POINTS, dense=DENSE, sparse="terms", payload=None):
    with db.opened() as client:
        new = models.CreateCollection(vectors=dense, sparse_vectors={sparse: {"modifier": "idf"}})
        client.create_collection("docs", new.vectors, new.sparse_vectors)
        payload = payload or {"image": "a.png"}
        rows = [models.PointStruct(id=n, vector=v, payload=payload) for n, v in points.items()]
        client.upsert("docs", rows)
    return db.location


def state(db, name="docs"):
    """The vectors' settings, and each point's vectors and payload."""
    with db.opened() as client:
        params = client.get_collection(name).config.params.model_dump(exclude_none=True)
        points, _ = client.scroll(name, with_vectors=True)
    rows = json.dumps([point.model_dump() for point in points])
    rows = json.loads(rows, parse_float=np.float32)
    return params["vectors"], params["sparse_vectors"], sorted(rows, key=lambda row: row["id"])


def copy(source, db, **options):
    return vecconv.convert(source, db.location, target_format=db.name, verify=True, **options)


@pytest.fixture
def origin(tmp_path):
    (folder := tmp_path / "origin").mkdir()
    return QdrantClient(folder)


@pytest.fixture
def back(tmp_path):
    (folder := tmp_path / "back").mkdir()
    return QdrantClient(folder)


@pytest.fixture(params=[QdrantClient, QdrantServerClient])
def qdrant(request, client_of):
    return client_of(request.param)


def test_every_vector_comes_back_as_it_was(db, origin, back):
    copy(create(origin), db)
    assert vecconv.diff(origin.location, db.location, any_order=True).equal
    copy(db.location, back)
    assert state(back) == state(origin)


@pytest.mark.parametrize(
    ("ending", "vector"),
    [
        *((ending, None) for ending in ("parquet", "arrow", "vecl", "jsonl", "csv", "npy")),
        *((ending, "image") for ending in ("parquet", "arrow", "jsonl")),
    ],
)
def test_by_way_of_a_file(origin, back, tmp_path, ending, vector):
    vecconv.convert(create(origin), path := tmp_path / f"a.{ending}", verify=True)
    copy(path, back, vector=vector, collection_name="docs")
    assert state(back) == state(origin)


def test_the_former_matrix_travels_as_a_further_vector(db, origin, back):
    if db.name == "chroma":
        pytest.skip("it has no --vector")
    copy(create(origin), db)
    table = vecconv.load(db.location, vector="image")
    assert (table.metric, sorted(table.vectors.tolist())) == ("dot", [[0, 1], [1, 0], [3, 4]])
    copy(db.location, back, vector="image")
    assert state(back) == state(origin)


def test_qdrant_refills_and_appends_by_name(qdrant, origin):
    create(qdrant, {9: POINTS[1]})
    create(origin)
    before = state(qdrant)
    message = refusal(copy, origin.location, qdrant, overwrite=True, keep=["image", "late"])
    assert "they lack its vectors 'terms'" in message
    assert state(qdrant) == before
    copy(origin.location, qdrant, append=True, vector="image")
    assert state(qdrant)[2] == state(origin)[2] + before[2]
    copy(origin.location, qdrant, overwrite=True)
    assert state(qdrant) == state(origin)


def test_qdrant_takes_no_vector_that_it_lacks_as_payload(qdrant, origin):
    create(qdrant, {9: POINTS[3]}, sparse="other")
    assert "no vectors named 'terms'" in refusal(copy, create(origin), qdrant, append=True)


def test_only_sparse_vectors_make_no_table(origin):
    assert "make no table" in refusal(vecconv.load, create(origin, {1: {"terms": TERMS}}, {}))


@pytest.mark.parametrize("name", ["image", "late", "terms"])
def test_diff_sees_each_kind(origin, back, name):
    other = {"image": [3, 4.5], "late": [[1, 2]], "terms": TERMS | {"indices": [0, 8]}}[name]
    create(back, POINTS | {1: POINTS[1] | {name: other}})
    found = vecconv.diff(create(origin), back.location)
    assert (found.equal, found.differing_columns) == (False, {name: 1})


@pytest.mark.parametrize(("error", "passes"), [(2e-7, True), (1e-4, False), (None, False)])
def test_verify_allows_a_server_to_normalise_and_no_more(client_of, origin, error, passes):
    server = client_of(QdrantServerClient)
    create(origin, dense=DENSE | {"image": {"size": 2, "distance": "Cosine"}})

    def answer(method, path, body, headers):
        if method == "PUT" and "/points" in path:
            vectors = (request := json.loads(body))["points"][0]["vector"]
            if error:
                vectors["image"][0] += error
            else:
                del vectors["terms"]
            body = json.dumps(request)
        return server.mock(method, path, body, headers)

    server.answer = answer
    if passes:
        copy(origin.location, server)
        assert state(server)[2][0]["vector"]["image"] == pytest.approx([0.6, 0.8])
    else:
        assert "differs in its column" in refusal(copy, origin.location, server)


def test_postgres_has_them_in_its_own_types(client_of, origin):
    copy(create(origin), db := client_of(PostgresClient))
    query = "SELECT image <#> '[1,1]', terms::text FROM docs ORDER BY id"
    rows = [(-7, "{1:0.1,8:2}/1000000000"), (-1, "{}/1000000000"), (-1, None)]
    assert [tuple(row.values()) for row in db.run(query)] == rows
    db.run("CREATE INDEX ON docs USING hnsw (terms sparsevec_ip_ops)")
    copy(origin.location, db, overwrite=True)
    assert [tuple(row.values()) for row in db.run(query)] == rows


def test_postgres_keeps_indices_beyond_sparsevec_as_json(client_of, origin, back):
    create(origin, {1: POINTS[1] | {"terms": TERMS | {"indices": [5, 2**32 - 1]}}})
    copy(origin.location, db := client_of(PostgresClient))
    assert db.run("SELECT terms FROM docs")[0]["terms"]["indices"] == [5, 2**32 - 1]
    copy(db.location, back)
    assert state(back) == state(origin)


def test_a_table_of_postgres_own(client_of, back):
    db = client_of(PostgresClient)
    db.run("CREATE EXTENSION IF NOT EXISTS vector")
    db.run("CREATE TABLE docs (id int PRIMARY KEY, a vector(2), b halfvec(2), s sparsevec(9))")
    db.run("INSERT INTO docs VALUES (1, '[1,0]', '[3,4]', '{1:2,9:3}/9'), (2, '[0,1]', NULL, NULL)")
    assert "needs a metric for 'b'" in refusal(copy, db.location, back)
    copy(db.location, db, collection="docs", collection_name="same")
    assert db.run("SELECT b::text, s::text, pg_typeof(b)::text FROM same ORDER BY id")[0] == {
        "b": "[3,4]",
        "s": "{1:2,9:3}/9",
        "pg_typeof": "halfvec",
    }
    db.run("CREATE INDEX ON docs USING hnsw (b halfvec_l2_ops)")
    copy(db.location, back, collection="docs")
    settings, _, rows = state(back)
    assert settings["b"] == {"size": 2, "distance": "Euclid"}
    assert [row["vector"] for row in rows] == [
        {"a": [1, 0], "b": [3, 4], "s": {"indices": [0, 8], "values": [2, 3]}},
        {"a": [0, 1]},
    ]


@pytest.mark.parametrize(
    ("dense", "sparse", "payload"),
    [
        ("", "langchain-sparse", {"page_content": "a", "metadata": {"page": 1}}),
        ("text-dense", "text-sparse-new", None),
    ],
)
def test_a_hybrid_application_keeps_its_sparse_vectors(
    origin, back, tmp_path, dense, sparse, payload
):
    node = {"id_": "1", "text": "a", "metadata": {}, "relationships": {}}
    payload = payload or {"_node_content": json.dumps(node), "_node_type": "TextNode"}
    settings = {dense: {"size": 2, "distance": "Cosine"}}
    create(origin, {1: {dense: [1, 0], sparse: TERMS}}, settings, sparse, payload)
    with any_warnings():
        assert copy(origin.location, back).framework
        ((row,), (old,)) = state(back)[2], state(origin)[2]
        assert row["vector"] == old["vector"]
        assert "indices" not in str(row["payload"])
        message = refusal(vecconv.convert, origin.location, tmp_path / "c", target_format="chroma")
    assert "has no place for the vectors" in message


def test_a_sync_covers_them(db, origin, back):
    copy(create(origin), db)
    changed = {1: POINTS[3], 2: POINTS[2] | {"terms": TERMS}, 3: POINTS[3], 4: POINTS[1]}
    create(back, changed)
    for expected in [(1, 2), (0, 0)]:
        report = copy(back.location, db, sync=True)
        assert (report.added, report.changed) == expected
    assert vecconv.diff(back.location, db.location, any_order=True).equal


def test_doubles_are_not_rounded_unasked(origin, back, tmp_path):
    pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    vecconv.convert(create(origin), path := tmp_path / "docs.parquet")
    at = (table := pq.read_table(path)).schema.get_field_index("image")
    doubles = table.field(at).with_type(pa.list_(pa.float64(), 2))
    pq.write_table(table.set_column(at, doubles, pa.array([[1 / 3, 1]] * 3, doubles.type)), path)
    error = refusal(copy, path, back)
    assert "'image'" in error
    assert "--allow-loss" in error
    copy(path, back, allow_loss=True, collection_name="docs")
    assert state(back)[2][0]["vector"]["image"] == [np.float32(1 / 3), 1]
