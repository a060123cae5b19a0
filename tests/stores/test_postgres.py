"""Against the server that .ci/postgres.sh starts."""

import json
import socket
import traceback
from urllib.parse import urlsplit

import numpy as np
import pytest

import vecconv
from tests.stores.clients import PostgresClient
from tests.stores.support import assert_holds, save
from tests.support import KEYS, VALUES, assert_table, random_table, refusal, remarks, warns
from vecconv.writing.database.verify import Verifier

pytest.importorskip("psycopg")

UUID = "7147f8d0-bd23-455e-acd0-09d4c9c8ef36"
# These two are the tables that the libraries make.
LANGCHAIN = f"""
CREATE TABLE langchain_pg_collection (uuid uuid PRIMARY KEY, name varchar, cmetadata json);
CREATE TABLE langchain_pg_embedding (id varchar PRIMARY KEY, collection_id uuid
  REFERENCES langchain_pg_collection, embedding vector, document varchar, cmetadata jsonb);
INSERT INTO langchain_pg_collection VALUES ('{UUID}', 'docs', NULL);
INSERT INTO langchain_pg_embedding VALUES ('a', '{UUID}', '[1,2,3]', 'x', '{{"page": 1}}')"""
LLAMA_INDEX = """
CREATE TABLE data_docs (id bigserial PRIMARY KEY, text varchar NOT NULL, metadata_ json,
  node_id varchar, embedding vector(3),
  text_search_tsv tsvector GENERATED ALWAYS AS (to_tsvector('english', text)) STORED);
CREATE INDEX ON data_docs USING hnsw (embedding vector_ip_ops);
INSERT INTO data_docs (text, metadata_, node_id, embedding) VALUES ('trees', '{}', 'n', '[1,2,3]')
"""


@pytest.fixture
def db(client_of):
    return client_of(PostgresClient)


def first_row(table):
    return {name: column[0] for name, column in table.columns.items()}


@pytest.mark.parametrize(("dtype", "kind"), [("f4", "vector(3)"), ("f2", "halfvec(3)")])
def test_the_table_has_its_key_and_its_vector_type(db, dtype, kind):
    db.run("CREATE SCHEMA ext; ALTER EXTENSION vector SET SCHEMA ext")
    save(db, VALUES.astype(dtype), verify=True)
    assert_table(vecconv.load(db.location), KEYS, VALUES.astype(dtype))
    db.run("ALTER EXTENSION vector SET SCHEMA public")
    query = "SELECT format_type(atttypid, atttypmod) AS t FROM pg_attribute WHERE attnum > 0 AND "
    assert db.run(query + "attrelid = 'embeddings'::regclass") == [{"t": "text"}, {"t": kind}]
    assert len(db.run("SELECT 1 FROM pg_indexes WHERE indexname = 'embeddings_pkey'")) == 1


def test_the_extension_is_added_if_it_is_missing(db):
    db.run("DROP EXTENSION vector")
    with remarks("lacked the extension vector"):
        save(db)
    assert_holds(db, "embeddings")


def test_langchains_table_is_read_and_appended_to(db, file):
    db.run(LANGCHAIN)
    table = vecconv.load(db.location.replace("postgresql:", "postgresql+psycopg:"))
    assert_table(table, ["a"], np.array([[1, 2, 3]], "f4"))
    assert first_row(table)["cmetadata"] == {"page": 1}
    row = {"id": "b", "embedding": [4, 5, 6.5], "collection_id": UUID, "cmetadata": {"k": [None]}}
    options = {"collection_name": "langchain_pg_embedding", "append": True, "verify": True}
    vecconv.convert(file(json.dumps(row), "a.jsonl"), db.location, **options)
    assert db.rows("langchain_pg_embedding")[1]["cmetadata"] == {"k": [None]}


def test_llama_indexs_table_and_its_metric(db):
    db.run(LLAMA_INDEX)
    assert list(vecconv.load(db.location).keys) == ["n"]
    assert first_row(vecconv.load(db.location)) == {"text": "trees", "metadata_": {}}
    columns = {"node_id": "n", "text": "trees", "metadata_": {}, "text_search_tsv": "'tree':1"}
    assert first_row(vecconv.load(db.location, key="id")) == columns
    assert "name two different" in refusal(vecconv.convert, db.location, db.location)
    names = {"collection": "docs", "collection_name": "copy"}
    vecconv.convert(db.location, db.location, framework="none", **names)
    assert '"metric": "dot"' in db.run("SELECT obj_description('copy'::regclass) AS d")[0]["d"]


def test_schemas_arrays_and_other_types(db):
    db.run("""CREATE SCHEMA rag; CREATE TYPE mood AS ENUM ('ok');
        CREATE TABLE rag.t (slug uuid PRIMARY KEY, v vector(3), tags text[], m mood, n numeric,
          short varchar(2), at timestamptz DEFAULT now())""")
    columns = {"tags": [["a", None]], "m": ["ok"], "n": ["1.50"], "at": ["2024-01-02T03:04:05Z"]}
    options = {"collection_name": "rag.t", "append": True, "verify": True}
    save(db, VALUES[:1], [UUID], columns=columns, **options)
    found = first_row(vecconv.load(db.location))
    assert [found[name] for name in ("tags", "m", "n")] == [["a", None], "ok", "1.50"]
    too_long = {"columns": {"short": ["abc"]}, **options}
    assert "too long" in refusal(save, db, VALUES[:1], [UUID.replace("7", "8")], **too_long)
    save(db, collection_name="rag.new")
    assert len(db.run("SELECT id FROM rag.new")) == 3


@pytest.mark.parametrize("kind", ["vector", "vector(2)", "real[]"])
def test_a_null_vector_is_a_bad_row(db, kind):
    db.run(f"""CREATE TABLE t (id int, embedding {kind});
        INSERT INTO t VALUES (1, ARRAY[1, 2]), (2, NULL), (3, ARRAY[3, 4])""")
    assert "row 2, key '2': expected 2 values, found null" in refusal(vecconv.load, db.location)
    with warns("bad rows skipped"):
        table = vecconv.load(db.location, on_bad_row="skip")
    assert_table(table, ["1", "3"], np.array([[1, 2], [3, 4]], "f4"))


def test_a_reader_who_may_only_select(db):
    save(db)
    db.run(f"CREATE ROLE {db.database} LOGIN PASSWORD 'pw'; GRANT SELECT ON embeddings TO PUBLIC")
    address = f"postgresql://{db.database}:pw@{db.location.rpartition('@')[2]}"
    assert_table(vecconv.load(address))
    assert "permission denied" in refusal(vecconv.save, address, VALUES, KEYS, overwrite=True)
    db.run(f"DROP ROLE {db.database}")


def test_the_password_may_be_in_the_environment_and_is_never_shown(db, cli, monkeypatch, tmp_path):
    password = urlsplit(db.location).password
    report = save(db)
    shown = [repr(report), repr(vecconv.load(db.location)), cli("inspect", db.location, "--json")]
    shown += [cli("diff", db.location, db.location, "--json"), cli("get", db.location, "none")]
    shown += [cli("convert", db.location, tmp_path / "a.vecl"), cli("convert", db.location)]
    assert password not in repr(shown)
    monkeypatch.setenv("PGPASSWORD", password)
    assert_table(vecconv.load(db.location.replace(f":{password}@", "@")))


def assert_refused(address, problem, secret="hunter2"):
    for action in (vecconv.load, lambda place: vecconv.save(place, VALUES, KEYS)):
        with pytest.raises(vecconv.VecconvError, match=f"cannot connect: .*{problem}") as caught:
            action(address)
        assert secret not in "".join(traceback.format_exception(caught.value))


def test_a_refused_login(db):
    wrong = db.location.replace(urlsplit(db.location).password, "hunter2")
    assert_refused(wrong, "password authentication failed")


@pytest.mark.parametrize(
    ("form", "problem"),
    [
        ("postgresql://me:hunter2@{}/app", "refused"),
        ("postgres://{}/app?user=me&password=hunter2", "refused"),
        ("postgresql://me:hunter2?a=b@{}/app", "refused"),
        ("postgresql://me:hunter2%zz@{}/app", "percent-encoded"),
    ],
)
def test_a_server_that_is_down(form, problem):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert_refused(form.format(f"127.0.0.1:{closed.getsockname()[1]}"), problem)


def drop_connections(db):
    db.run(
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
        "WHERE application_name = 'vecconv' AND datname = current_database()"
    )


def test_a_dropped_connection(db, monkeypatch):
    keys, vectors = random_table(3000, 1024)
    save(db, vectors, keys)
    next(batches := vecconv.batches(db.location))
    drop_connections(db)
    assert "cannot read: " in refusal(list, batches)

    def dropping(self, batches):
        for batch in batches:
            yield batch
            drop_connections(db)

    monkeypatch.setattr(Verifier, "over", dropping)
    assert "cannot write: " in refusal(save, db, -vectors, keys, overwrite=True, verify=True)
    assert db.collections() == ["embeddings"]
    assert_table(vecconv.load(db.location, limit=1), keys[:1], vectors[:1])


def test_a_slash_in_the_password_is_refused_unshown(db):
    place = urlsplit(db.location)
    # Whichever part is taken for the host, it is the test's own server.
    server = f"{place.hostname}:{place.port}"
    message = refusal(vecconv.load, f"postgresql://{server}/hunter@{server}{place.path}")
    assert "%2F" in message
    assert "hunter" not in message


@pytest.mark.parametrize(
    "password", ["hunter@2", "12?hunter=b", "12/hunter?a=b", "12/a?b=c@hunter"]
)
def test_a_password_that_libpq_would_cut_never_reaches_it(monkeypatch, password):
    monkeypatch.delattr(pytest.importorskip("psycopg"), "connect")
    message = refusal(vecconv.load, f"postgresql://me:{password}@127.0.0.1/app")
    assert message.partition(": in the user")[0] in (
        "postgresql://127.0.0.1/app",
        "postgresql://...",
    )


@pytest.mark.parametrize("framework", ["langchain", "llamaindex"])
def test_a_plain_table_never_hides_a_frameworks_collection(db, framework):
    texts = {"text": list("abc")}
    save(db, columns=texts, collection_name="x", framework=framework, metric="cosine")
    for force in (False, True):
        said = refusal(save, db, collection_name="x", framework="none", overwrite=force)
        assert "would hide; pass another --collection-name" in said
    assert "x" not in db.collections()
    save(db, collection_name="y", framework="none")
