"""A PostgreSQL table is somebody's: a write changes the rows that it was asked to, and no more."""

import json
import socket
import threading
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest

import vecconv
from tests.stores.clients import PostgresClient
from tests.stores.support import assert_holds, save
from tests.stores.test_postgres import LANGCHAIN, UUID
from tests.support import KEYS, VALUES, assert_table, refusal, refuses, remarks
from vecconv.stores.postgres.database import PostgresServer
from vecconv.writing.database.verify import Verifier

psycopg = pytest.importorskip("psycopg")

TABLE = "CREATE TABLE embeddings (id text PRIMARY KEY, embedding vector(3){})"
NEW_KEYS = ["x", "y", "z"]
FORCE, APPEND = {"overwrite": True, "verify": True}, {"append": True, "verify": True}
SKIP = "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN {}; RETURN NULL; END';"


@pytest.fixture
def db(client_of):
    return client_of(PostgresClient)


@pytest.fixture
def role(db):
    """The address of a role that is no superuser, and has the database's name."""
    db.run(f"CREATE ROLE {db.database} LOGIN PASSWORD 'pw'")
    yield f"postgresql://{db.database}:pw@{db.location.rpartition('@')[2]}"
    db.run(f"DROP OWNED BY {db.database} CASCADE; DROP ROLE {db.database}")


def value(db, query):
    return next(iter(db.run(query)[0].values()))


def oid(db):
    return value(db, "SELECT 'embeddings'::regclass::oid")


def before_commit(monkeypatch, action):
    """Once, when a write with --verify has sent its rows."""
    check = Verifier.check

    def hooked(*given):
        monkeypatch.setattr(Verifier, "check", check)
        action()
        return check(*given)

    monkeypatch.setattr(Verifier, "check", hooked)


ALTER = "ALTER TABLE embeddings "
ATTACHMENTS = {
    "the index 'i'": "CREATE INDEX i ON embeddings USING hnsw (embedding vector_cosine_ops)",
    "row security": ALTER + "ENABLE ROW LEVEL SECURITY",
    "the policy 'p on": "CREATE POLICY p ON embeddings USING (true)",
    "constraint 'c on": ALTER + "ADD CONSTRAINT c CHECK (id <> '')",
    "NOT NULL on the column 'embedding'": ALTER + "ALTER embedding SET NOT NULL",
    "the default value 'public.embeddings.id'": ALTER + "ALTER id SET DEFAULT 'a'",
    "the sequence 's'": "CREATE SEQUENCE s OWNED BY embeddings.id",
    "the grants of 'PUBLIC'": "GRANT SELECT ON embeddings TO PUBLIC",
    "the grants on the column 'id'": "GRANT SELECT (id) ON embeddings TO PUBLIC",
    "the owner 'pg_monitor'": ALTER + "OWNER TO pg_monitor",
    "its comment": "COMMENT ON TABLE embeddings IS 'mine'",
    "the comment on the column 'id'": "COMMENT ON COLUMN embeddings.id IS 'mine'",
    "the trigger 't on": SKIP.format("NULL")
    + "CREATE TRIGGER t AFTER INSERT ON embeddings EXECUTE FUNCTION f()",
    "the rule 'r on": "CREATE RULE r AS ON INSERT TO embeddings DO ALSO NOTIFY c",
    "the publication 'p'": "CREATE PUBLICATION p FOR TABLE embeddings",
    "the publication 'every'": "CREATE PUBLICATION every FOR ALL TABLES",
    "its place in the table 'p'": "CREATE TABLE p (LIKE embeddings) PARTITION BY LIST (id);"
    "ALTER TABLE p ATTACH PARTITION embeddings DEFAULT",
    "the table 'child'": "CREATE TABLE child () INHERITS (embeddings)",
    "fillfactor=50": ALTER + "SET (fillfactor = 50)",
    "the settings of the column 'embedding'": ALTER + "ALTER embedding SET STORAGE PLAIN",
    "UNLOGGED": ALTER + "SET UNLOGGED",
    "its replica identity": ALTER + "REPLICA IDENTITY FULL",
    "the view 'v', the view 'w'": "CREATE VIEW v AS TABLE embeddings; CREATE VIEW w AS TABLE v",
    "the foreign key 'k on": "CREATE TABLE o (id text CONSTRAINT k REFERENCES embeddings)",
}


@pytest.mark.parametrize("name", ATTACHMENTS)
def test_force_keeps_what_the_table_has_or_names_it(db, name):
    save(db)
    db.run(ATTACHMENTS[name])
    before = oid(db)
    save(db, -VALUES, NEW_KEYS, **FORCE)
    message = refusal(save, db, VALUES[:, :2], **FORCE)
    assert name in message
    assert oid(db) == before
    assert_holds(db, "embeddings", NEW_KEYS, -VALUES)
    db.run(message[message.index("DROP TABLE") :])
    save(db, VALUES[:, :2], **FORCE)
    assert_holds(db, "embeddings", KEYS, VALUES[:, :2])


def test_a_bare_table_is_replaced_whatever_the_default_privileges(db):
    db.run("ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT SELECT ON TABLES TO PUBLIC")
    db.create("embeddings", KEYS, VALUES, KEYS)
    save(db, VALUES[:, :2], **FORCE)
    assert_holds(db, "embeddings", KEYS, VALUES[:, :2])
    db.run("REVOKE ALL ON embeddings FROM PUBLIC")
    assert "the grants of 'PUBLIC'" in refusal(save, db, **FORCE)


def test_force_keeps_a_type_that_was_changed(db):
    save(db)
    db.run(ALTER + "ALTER id TYPE varchar(3)")
    assert "too long" in refusal(save, db, keys=["a", "b", "long"], **FORCE)


def test_an_index_made_during_a_replacement_is_not_dropped(db, monkeypatch):
    save(db)
    before_commit(monkeypatch, lambda: db.run("CREATE INDEX i ON embeddings (id)"))
    assert "the index 'i' meanwhile; try again; nothing was" in refusal(save, db, -VALUES, **FORCE)
    assert_holds(db, "embeddings")


def test_a_refill_updates_only_a_comment_that_is_ours(db):
    comment = "SELECT obj_description('embeddings'::regclass)"
    save(db, meta={"a": "1"}, metric="l2")
    db.run("CREATE INDEX ON embeddings (id)")
    save(db, meta={"b": "2"}, **FORCE)
    assert '"metric": "l2", "metadata": {"a": "1", "b": "2"}' in value(db, comment)
    db.run("COMMENT ON TABLE embeddings IS 'mine'")
    with refuses("'b' is lost"):
        save(db, meta={"b": "2"}, **FORCE)
    assert value(db, comment) == "mine"


@pytest.fixture
def tenant(db, role):
    save(db)
    db.run(f"""{ALTER} ENABLE ROW LEVEL SECURITY; GRANT ALL ON embeddings TO {db.database};
        CREATE POLICY p ON embeddings USING (id IN ('oak', 'x'));
        CREATE VIEW v WITH (security_invoker) AS TABLE embeddings; GRANT SELECT ON v TO PUBLIC""")
    return role


@pytest.mark.parametrize("name", ["embeddings", "v"])
def test_row_security_does_not_shorten_a_read(tenant, name):
    assert "--ignore-count" in refusal(vecconv.load, tenant, collection=name)
    with remarks("only the rows that this role sees"):
        assert list(vecconv.load(tenant, collection=name, ignore_count=True).keys) == ["oak"]


def test_row_security_in_writing(db, tenant):
    assert "BYPASSRLS" in refusal(vecconv.save, tenant, VALUES[:1], ["oak"], **FORCE)
    vecconv.save(tenant, VALUES[:1], ["x"], **APPEND)
    assert len(db.rows("embeddings")) == 4
    save(db, **FORCE)
    db.run(ALTER + "DROP CONSTRAINT embeddings_pkey")
    assert "a unique index" in refusal(vecconv.save, tenant, VALUES[:1], ["x"], **APPEND)
    assert_holds(db, "embeddings")
    with psycopg.connect(tenant) as connection:
        assert connection.execute("SELECT id FROM embeddings").fetchall() == [("oak",)]


@pytest.mark.parametrize("action", ["CASCADE", "SET NULL", "RESTRICT"])
def test_a_refill_leaves_the_rows_that_refer_to_it(db, action):
    save(db)
    db.run(f"""CREATE TABLE notes (doc text REFERENCES embeddings ON DELETE {action});
        INSERT INTO notes VALUES ('oak')""")
    assert "1 row of the table 'notes' would lose" in refusal(save, db, keys=NEW_KEYS, **FORCE)
    assert_holds(db, "embeddings")
    save(db, -VALUES, ["x", "oak", "z"], **FORCE)
    assert_holds(db, "embeddings", ["x", "oak", "z"], -VALUES)
    assert db.run("SELECT * FROM notes") == [{"doc": "oak"}]


def test_hidden_rows_that_refer_to_it_stay(db, role):
    save(db)
    db.run(f"""CREATE TABLE notes (doc text REFERENCES embeddings ON DELETE CASCADE);
        INSERT INTO notes VALUES ('oak'); ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
        GRANT ALL ON embeddings, notes TO {db.database}""")
    assert "may hide its rows" in refusal(vecconv.save, role, VALUES, NEW_KEYS, **FORCE)
    assert db.run("SELECT * FROM notes") == [{"doc": "oak"}]


@pytest.mark.parametrize("name", ["embeddings", "part"])
def test_partitions_are_refilled_and_guarded(db, name):
    db.run(f"""{TABLE.format("")} PARTITION BY LIST (id);
        CREATE TABLE part PARTITION OF embeddings DEFAULT;
        CREATE TABLE sibling PARTITION OF embeddings FOR VALUES IN ('s');
        INSERT INTO embeddings VALUES ('oak', '[1,1,1]'), ('s', '[1,1,1]');
        CREATE TABLE notes (doc text REFERENCES embeddings ON DELETE CASCADE);
        INSERT INTO notes VALUES ('oak')""")
    options = {"collection_name": name, **FORCE}
    assert "would lose" in refusal(save, db, keys=NEW_KEYS, **options)
    save(db, **options)
    assert_holds(db, "part")
    assert (len(db.rows("sibling")), len(db.run("SELECT * FROM notes"))) == (name == "part", 1)


TRIGGER = "CREATE TRIGGER t {} ON embeddings FOR EACH ROW {} EXECUTE FUNCTION f()"
OBSTACLES = {
    "inherit from it, 'notes'": "CREATE TABLE notes () INHERITS (embeddings)",
    "keeps some of the old": "CREATE TABLE notes (id text);"
    + SKIP.format("NULL")
    + TRIGGER.format("BEFORE DELETE", ""),
    "would delete rows of 'notes'": "CREATE TABLE notes (id text);"
    + SKIP.format("DELETE FROM notes")
    + TRIGGER.format("AFTER DELETE", ""),
}


@pytest.mark.parametrize("reason", OBSTACLES)
def test_a_refill_that_would_do_otherwise_is_refused(db, reason):
    save(db)
    db.run(OBSTACLES[reason] + "; INSERT INTO notes VALUES ('n')")
    query = "SELECT t::text FROM embeddings t UNION ALL SELECT id FROM notes"
    before = db.run(query)
    assert reason in refusal(save, db, keys=NEW_KEYS, **FORCE)
    assert db.run(query) == before


def test_a_view_is_not_refilled(db):
    save(db)
    db.run("CREATE VIEW v AS TABLE embeddings")
    message = refusal(save, db, -VALUES, collection_name="v", **FORCE)
    db.run(message[message.index("DROP VIEW") :])
    assert_holds(db, "embeddings")


def test_langchains_other_collections_stay(db):
    other = UUID.replace("7", "8")
    db.run(f"{LANGCHAIN}; INSERT INTO langchain_pg_collection VALUES ('{other}', 'other')")
    options = {"collection_name": "langchain_pg_embedding", **FORCE}
    columns = {"collection_id": [other] * 3, "document": KEYS, "cmetadata": [{"a": 1}] * 3}
    assert "would go: 'docs'" in refusal(save, db, columns=columns, **options)
    assert "LangChain's collection 'docs'" in refusal(save, db, **options)
    save(db, columns=columns | {"collection_id": [UUID, other, other]}, **options)
    assert_holds(db, "langchain_pg_embedding")


@pytest.mark.parametrize("mode", [FORCE, APPEND], ids=["force", "append"])
@pytest.mark.parametrize("when", ["BEFORE", "AFTER"])
def test_rows_that_a_trigger_drops(db, mode, when):
    save(db)
    db.run(
        SKIP.format("DELETE FROM embeddings WHERE id = NEW.id")
        + TRIGGER.format(f"{when} INSERT", "WHEN (NEW.id = 'y')")
    )
    assert "drops 1 of the 3" in refusal(save, db, keys=NEW_KEYS, **mode | {"verify": False})
    assert_holds(db, "embeddings")


@pytest.mark.parametrize(
    ("kind", "exact", "changed"),
    [
        ("timestamp(0)", datetime(2024, 1, 2), datetime(2024, 1, 2, 0, 0, 0, 600)),
        ("time(1)", datetime(1, 1, 1).time(), datetime(1, 1, 1, 0, 0, 0, 600).time()),
        ("interval(0)", "1 hour", "1.5 seconds"),
        ("money", "1.5", "1.505"),
        ('"char"', "a", "ab"),
        ("name", "a" * 63, "a" * 64),
        ("varchar(2)", "ab", "ab "),
        ("char(3)", "ab", "abcd"),
        ("varchar(2)[]", ["ab"], ["abc"]),
        ("short", "ab", "abc"),
    ],
)
def test_a_value_is_neither_rounded_nor_cut(db, kind, exact, changed):
    db.run("CREATE DOMAIN short AS varchar(2);" + TABLE.format(f", c {kind}"))
    save(db, VALUES[:1], ["a"], columns={"c": [exact]}, append=True)
    message = refusal(save, db, VALUES[:1], ["b"], columns={"c": [changed]}, append=True)
    assert "too long, too precise" in message
    assert db.run("SELECT id FROM embeddings") == [{"id": "a"}]


def test_minus_zero(db):
    db.run(TABLE.format(", a float8[], j json, b jsonb"))
    save(db, VALUES[:1], ["a"], columns={"a": [[-0.0]], "j": [[-0.0]], "b": [["-0.0"]]}, **APPEND)
    assert value(db, "SELECT a::text || j::text FROM embeddings") == "{-0}[-0.0]"
    for name in ("embeddings", "new"):
        given = {"columns": {"b": [[-0.0]]}, "collection_name": name, **APPEND}
        with refuses("jsonb has no -0.0.*--allow-loss"):
            save(db, VALUES[:1], ["b"], **given)
        save(db, VALUES[:1], ["b"], allow_loss=True, **given)


@pytest.mark.parametrize("kind", ["serial", "bigint GENERATED ALWAYS AS IDENTITY"])
def test_a_sequence_moves_past_the_new_rows_and_never_back(db, kind):
    db.run(f"CREATE TABLE embeddings (id {kind} PRIMARY KEY, embedding vector(3))")
    insert = "INSERT INTO embeddings (embedding) VALUES ('[1,2,3]') RETURNING id"
    save(db, keys=["1", "7", "2"], **APPEND)
    assert value(db, insert) == 8
    save(db, keys=["1", "2", "3"], **FORCE)
    assert value(db, insert) == 9
    save(db, keys=["1", "2", "30"], **FORCE)
    assert value(db, insert) == 31


def test_a_sequence_that_the_role_cannot_move(db, role):
    db.run(f"""CREATE TABLE embeddings (id serial PRIMARY KEY, embedding vector(3));
        GRANT ALL ON embeddings TO {db.database}""")
    message = refusal(vecconv.save, role, VALUES, ["1", "2", "3"], **APPEND)
    db.run(message[message.index("GRANT") :])
    vecconv.save(role, VALUES, ["1", "2", "3"], **APPEND)
    assert value(db, "SELECT nextval('embeddings_id_seq')") == 4


def test_a_generated_column_may_be_given_or_left_out(db):
    db.run(TABLE.format(", c text GENERATED ALWAYS AS (id || '!') STORED"))
    save(db, columns={"c": [key + "!" for key in KEYS]}, **APPEND)
    assert "generates the column 'c'" in refusal(save, db, columns={"c": KEYS}, overwrite=True)
    save(db, keys=NEW_KEYS, **FORCE)
    assert [row["c"] for row in db.rows("embeddings")] == ["x!", "y!", "z!"]


@pytest.mark.parametrize("mode", [FORCE, APPEND], ids=["force", "append"])
@pytest.mark.parametrize("kind", ["vector", "real[]"])
def test_an_empty_table_without_a_width(db, mode, kind):
    db.run(f"CREATE TABLE embeddings (id text PRIMARY KEY, embedding {kind})")
    before = oid(db)
    save(db, **mode)
    rows = db.run("SELECT embedding::real[] AS v FROM embeddings")
    assert ([row["v"] for row in rows], oid(db)) == (VALUES.tolist(), before)


@pytest.mark.parametrize(
    ("index", "metric"),
    [
        ("embedding vector_l1_ops", "l1"),
        ("(embedding::halfvec(3)) halfvec_ip_ops", "dot"),
        ("(binary_quantize(embedding)::bit(3)) bit_hamming_ops", None),  # only picks candidates
    ],
)
def test_the_metric_of_an_index_travels(db, index, metric):
    db.create("t", KEYS, VALUES, KEYS)
    db.run(f"CREATE INDEX ON t USING hnsw ({index})")
    vecconv.convert(db.location, db.location, collection="t", collection_name="copy")
    comment = value(db, "SELECT obj_description('copy'::regclass)")
    assert json.loads(comment)["vecconv"].get("metric") == metric


def test_the_servers_timeouts_are_off(db):
    names = "statement_timeout", "idle_in_transaction_session_timeout"
    settings = " || ".join(f"current_setting('{name}')" for name in names)
    db.run(TABLE.format(f", seen text DEFAULT {settings}"))
    db.run(f"CREATE VIEW v AS SELECT id, embedding, {settings} AS seen FROM embeddings")
    db.run(";".join(f"ALTER DATABASE {db.database} SET {name} = '1h'" for name in names))
    save(db, **APPEND)
    assert value(db, "SELECT seen FROM embeddings") == "00"
    assert vecconv.load(db.location, collection="v").columns["seen"][0] == "00"


@pytest.mark.parametrize("second", ["embeddings", "public.embeddings", "part"])
def test_of_two_appenders_one_fails_even_without_a_primary_key(db, monkeypatch, second):
    db.run("""CREATE TABLE embeddings (id text, embedding vector(3)) PARTITION BY LIST (id);
        CREATE TABLE part PARTITION OF embeddings DEFAULT""")
    said, options = [], {"collection_name": second, **APPEND}
    before_commit(monkeypatch, lambda: said.append(refusal(save, db, -VALUES, **options)))
    save(db, **APPEND)
    assert "another run is writing" in said[0]
    assert "has this key already" in refusal(save, db, -VALUES, **options)
    assert_holds(db, "embeddings")


def test_a_table_replaced_as_a_read_starts_is_not_read_as_empty(db, monkeypatch):
    save(db)
    was_replaced = PostgresServer._was_replaced

    def replacing(*given):
        monkeypatch.undo()
        save(db, -VALUES, overwrite=True)
        return was_replaced(*given)

    monkeypatch.setattr(PostgresServer, "_was_replaced", replacing)
    assert_table(vecconv.load(db.location), KEYS, -VALUES)


@contextmanager
def cutting_proxy(db, delivers, stays_up):
    """An address of the test's server at which the connection breaks at a COMMIT."""
    place, cut = urlsplit(db.location), threading.Event()

    def relay(source, sink, is_client):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                is_commit = b"COMMIT\0" in data and not cut.is_set()
                if is_commit and is_client != delivers:
                    cut.set()
                    break
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def serve():
        with suppress(OSError):
            while True:
                with listener.accept()[0] as client:
                    if cut.is_set() and not stays_up:
                        continue
                    with socket.create_connection((place.hostname, place.port)) as server:
                        replies = threading.Thread(target=relay, args=(server, client, False))
                        replies.start()
                        relay(client, server, True)
                        replies.join()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        login, port = place.netloc.rpartition("@")[0], listener.getsockname()[1]
        yield f"postgresql://{login}@127.0.0.1:{port}{place.path}?sslmode=disable"
        with suppress(OSError):
            listener.shutdown(socket.SHUT_RDWR)
    assert cut.is_set()


@pytest.mark.parametrize(
    ("delivers", "stays_up", "said"),
    [(True, True, None), (False, True, "nothing was written"), (True, False, "it is unknown")],
)
def test_a_connection_lost_at_the_commit(db, delivers, stays_up, said):
    save(db)
    with cutting_proxy(db, delivers, stays_up) as address:
        if said:
            assert said in refusal(vecconv.save, address, -VALUES, KEYS, overwrite=True)
        else:
            assert vecconv.save(address, -VALUES, KEYS, overwrite=True).rows == 3
    assert_holds(db, "embeddings", KEYS, np.negative(VALUES) if delivers else VALUES)


@pytest.mark.parametrize(("kind", "old", "new"), [("citext", "a", "A"), ("numeric", "1.0", "1")])
def test_a_sync_deletes_no_row_whose_key_is_only_spelt_otherwise(db, kind, old, new):
    db.run("CREATE EXTENSION citext;" + TABLE.format(", own text").replace("id text", f"id {kind}"))
    db.run(f"INSERT INTO embeddings VALUES ('{old}', '[1,2,3]', 'mine')")
    given = {"sync": True, "metric": None}
    assert f"'{new}' for one that" in refusal(save, db, VALUES[:1], [new], **given)
    assert save(db, VALUES[:1], [old], **given).changed == 1
    assert value(db, "SELECT own FROM embeddings") == "mine"


def test_an_append_knows_the_key_of_a_row_without_a_vector(db):
    db.run(TABLE.format("").replace("PRIMARY KEY", "") + "; INSERT INTO embeddings VALUES ('x')")
    given = {"keys": NEW_KEYS, "append": True, "metric": None}
    assert "has this key already" in refusal(save, db, **given)
    save(db, duplicates="first", **given)
    assert value(db, "SELECT array_agg(id ORDER BY id) FROM embeddings") == NEW_KEYS


def save_documents(db, keys, more=None, **options):
    rows = [{"id": key, "embedding": [1, 0, 0], "text": key, "more": more} for key in keys]
    Path("in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return vecconv.convert("in.jsonl", db.location, **options)


@pytest.mark.parametrize("flag", ["sync", "overwrite"])
@pytest.mark.parametrize(
    ("event", "body", "problem"),
    [
        ("AFTER DELETE", "DELETE FROM notes", "deletes rows of 'notes'"),
        ("BEFORE DELETE", "NULL", "keeps rows"),
        ("BEFORE INSERT", "NULL", "drops 1"),
    ],
)
def test_triggers_on_langchains_table_lose_nothing(db, flag, event, body, problem):
    save_documents(db, "a", framework="langchain")
    db.run(f"CREATE TABLE notes AS SELECT 1 AS n; {SKIP.format(body)}")
    db.run(f"CREATE TRIGGER t {event} ON langchain_pg_embedding FOR EACH ROW EXECUTE FUNCTION f()")
    assert problem in refusal(save_documents, db, "b", framework="langchain", **{flag: True})
    assert db.run("SELECT id, n FROM langchain_pg_embedding, notes") == [{"id": "a", "n": 1}]


@pytest.mark.parametrize(
    ("framework", "query"),
    [
        (None, "more FROM embeddings"),
        ("langchain", "cmetadata->'more' FROM langchain_pg_embedding"),
    ],
)
def test_a_large_double_stays_one_in_jsonb(db, framework, query):
    more = {"a": 1e300, "b": [-1.5e22, 1e23, 1e-300, 10**23], "c": "1e+300"}
    save_documents(db, "a", more, framework=framework, verify=True)
    assert value(db, f"SELECT {query}") == more
    assert save_documents(db, "a", more, framework=framework, sync=True).changed == 0


def test_a_sync_clears_no_reference_within_the_table(db):
    db.run(TABLE.format(", parent text REFERENCES embeddings ON DELETE SET NULL"))
    given = {"sync": True, "metric": None}
    save(db, keys=NEW_KEYS, **given)
    db.run("UPDATE embeddings SET parent = 'y' WHERE id = 'z'")
    assert "foreign key" in refusal(save, db, VALUES[::2], NEW_KEYS[::2], **given)
    assert save(db, VALUES[:1], NEW_KEYS[:1], **given).deleted == 2


@pytest.mark.parametrize(
    ("framework", "table", "column"),
    [
        ("langchain", "langchain_pg_embedding", "cmetadata"),
        ("llamaindex", "data_docs", "metadata_"),
    ],
)
def test_a_document_that_gets_its_vector_keeps_its_metadata(db, framework, table, column):
    save_documents(db, "ab", "mine", framework=framework, collection_name="docs")
    for where in (f"WHERE ctid = (SELECT min(ctid) FROM {table})", ""):
        db.run(f"UPDATE {table} SET embedding = NULL {where}")
        assert save_documents(db, "ab", sync=True, keep=["text"], collection_name="docs").changed
        assert db.run(f"SELECT {column}->>'more' AS more FROM {table}") == [{"more": "mine"}] * 2
