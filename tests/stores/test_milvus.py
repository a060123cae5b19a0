"""What only Milvus has: typed fields, two kinds of Lite, and a client that loads `.env`."""

import base64
import json
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import vecconv
from tests.stores.milvus_clients import MilvusClient, MilvusServerClient
from tests.stores.support import TEXTS, assert_holds, by_key, convert, save
from tests.support import KEYS, VALUES, refusal

pymilvus = pytest.importorskip("pymilvus")
Type = pymilvus.DataType
TYPED = {
    "small": (Type.INT8, {"nullable": True}, [-128, None, 127]),
    "ratio": (Type.FLOAT, {}, [0.5, -2.0, 0.0]),
    "flag": (Type.BOOL, {}, [True, False, True]),
    "word": (Type.VARCHAR, {"max_length": 4}, ["", "山", "abcd"]),
    "tags": (Type.ARRAY, {"element_type": Type.INT64, "max_capacity": 2}, [[], [-1], [1, 2]]),
    "meta": (Type.JSON, {}, [{"a": [1]}, {}, {"b": None}]),
    "title": (Type.FLOAT_VECTOR, {"dim": 2}, [[1.0, 0.5], [0.0, 2.0], [3.0, 0.25]]),
}
CELLS = {name: cells for name, (_, _, cells) in TYPED.items()}
ROWS = [
    {"id": key, "embedding": VALUES[row].tolist(), **{n: c[row] for n, c in CELLS.items()}}
    for row, key in enumerate(KEYS)
]
WANTED = {k: (VALUES[r].tobytes(), {n: c[r] for n, c in CELLS.items()}) for r, k in enumerate(KEYS)}


@pytest.fixture
def folder(client_of):
    return client_of(MilvusClient)


def typed_schema():
    schema = pymilvus.MilvusClient.create_schema()
    schema.add_field("id", Type.VARCHAR, is_primary=True, max_length=8)
    schema.add_field("embedding", Type.FLOAT_VECTOR, dim=3)
    for name, (kind, settings, _) in TYPED.items():
        schema.add_field(name, kind, **settings)
    return schema


@pytest.fixture
def typed(folder):
    with folder.opened() as client:
        indexes = client.prepare_index_params()
        indexes.add_index(
            "embedding", "HNSW", metric_type="L2", params={"params": {"M": 7}}
        )  # as Lite needs
        indexes.add_index("title", "FLAT", metric_type="IP")
        client.create_collection("docs", schema=typed_schema(), index_params=indexes)
        client.insert("docs", ROWS)
    return folder


INTO_TYPED = {"collection_name": "docs", "vector_name": "embedding"}


def test_typed_fields_are_read_and_refilled(typed):
    assert by_key(vecconv.load(typed.location)) == WANTED
    save(typed, keys=["x", "y", "oak"], columns=CELLS, overwrite=True, verify=True, **INTO_TYPED)
    assert {row["id"]: row["word"] for row in typed.rows("docs")} == {
        "x": "",
        "y": "山",
        "oak": "abcd",
    }
    with typed.opened() as client:
        assert client.describe_index("docs", "embedding")["index_type"] == "HNSW"


@pytest.mark.parametrize(
    "cell",
    [
        {"small": 128},
        {"ratio": 0.1},
        {"word": "山山"},
        {"tags": [1, 2, 3]},
        {"flag": None},
        {"new": 1},
    ],
)
def test_what_a_field_would_change_is_refused(typed, cell):
    before, columns = typed.state(), {n: [c] for n, c in (WANTED["oak"][1] | cell).items()}
    message = refusal(save, typed, VALUES[:1], ["x"], columns=columns, append=True, **INTO_TYPED)
    assert f"'{next(iter(cell))}'" in message
    assert typed.state() == before


def test_a_sync_keeps_the_fields_that_its_source_lacks(typed):
    vecconv.save("new.parquet", -VALUES[:2], KEYS[:2])
    convert("new.parquet", typed, sync=True, **INTO_TYPED)
    assert_holds(typed, "docs", KEYS[:2], -VALUES[:2])
    assert {row["id"]: row["tags"] for row in typed.rows("docs")} == {KEYS[0]: [], KEYS[1]: [-1]}


def test_further_vectors_and_indexes_arrive(typed, client_of):
    convert(typed.location, server := client_of(MilvusServerClient), verify=True)
    with server.opened() as client:
        index = client.describe_index("docs", "embedding")
        assert (index["index_type"], str(index.get("params", index)["M"])) == ("HNSW", "7")
        assert client.describe_index("docs", "title")["metric_type"] == "IP"
        assert client.search("docs", [[0, 1]], anns_field="title", limit=1)[0][0]["id"] == KEYS[1]


def test_a_refilled_row_keeps_no_dynamic_field_of_the_old_one(folder):
    folder.create("docs", KEYS, VALUES, TEXTS)
    save(folder, columns={"page": [1, 2, 3]}, collection_name="docs", overwrite=True)
    assert {name for row in folder.rows("docs") for name in row} == {"id", "embedding", "page"}


def test_a_page_may_end_on_any_key(folder):
    keys = [f'{row:03}\n"\\\r' for row in range(70)]
    save(folder, np.ones((70, 2), "f4"), keys)
    assert list(vecconv.load(folder.location).keys) == keys


def test_an_open_folder_is_read_but_not_written(folder):
    save(folder)
    with folder.opened() as client:
        client.delete("embeddings", ["oak"])  # which is only in its log
        assert sorted(vecconv.load(folder.location).keys) == sorted(set(KEYS) - {"oak"})
        assert "has this folder open" in refusal(save, folder, overwrite=True)


def test_a_manifest_may_name_no_file_outside(folder):
    save(folder)
    file = folder.location / "collections/embeddings/manifest.json"
    manifest = json.loads(file.read_text())
    manifest["partitions"]["_default"]["data_files"].append("../../../x.parquet")
    file.write_text(json.dumps(manifest))
    assert "outside its collection" in refusal(vecconv.load, folder.location)


def test_the_file_of_lite_2(tmp_path):
    """Its layout, in the client's own messages. The last row has the key of the first."""
    from pymilvus.client.prepare import Prepare

    schema, file = typed_schema(), tmp_path / "old.db"
    with closing(sqlite3.connect(file)) as old, old:
        columns = "id INTEGER PRIMARY KEY, collection_name, meta_type, blob_field, string_field"
        old.execute(f"CREATE TABLE collection_meta ({columns})")
        old.execute("CREATE TABLE docs (id INTEGER PRIMARY KEY, milvus_id, data BLOB)")
        add = "INSERT INTO collection_meta VALUES (NULL, 'docs', ?, CAST(? AS TEXT), ?)"
        old.execute(add, ["schema", Prepare.create_collection_request("docs", schema).schema, "id"])
        old.execute(add, ["index", b"*\x11\n\x0bmetric_type\x12\x02IP", "embedding"])
        for row in (ROWS[1] | {"id": KEYS[0]}, *ROWS):
            request = Prepare.row_insert_param("docs", [row], "", schema.to_dict()["fields"])
            parts = (field.SerializeToString() for field in request.fields_data)
            data = b"".join(b"\n" + bytes([len(part)]) + part for part in parts)
            old.execute("INSERT INTO docs VALUES (NULL, ?, CAST(? AS TEXT))", [row["id"], data])
    table = vecconv.load(file)
    assert (by_key(table), vecconv.inspect(file).metric) == (WANTED, "dot")
    assert "--to milvus" in refusal(vecconv.save, file, VALUES, KEYS, overwrite=True)
    with closing(sqlite3.connect(file)) as old, old:
        old.execute("UPDATE docs SET data = substr(CAST(data AS BLOB), 1, 30)")
    assert "damaged" in refusal(vecconv.load, file)


def test_no_dotenv_is_loaded(folder):
    Path(".env").write_text("FROM_DOTENV=1\n")
    write = "vecconv.save('a.db', [[1.0, 0.0]], ['a'], format='milvus')"
    program = f"import os, vecconv; {write}; assert not any('DOTENV' in n for n in os.environ)"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_login_is_sent_and_never_shown():
    import grpc

    seen = []

    class Refusing(grpc.GenericRpcHandler):
        def service(self, details):
            seen.append(login := dict(details.invocation_metadata)["authorization"])
            said = f"bad {login} {base64.b64decode(login).decode()}"
            return grpc.unary_unary_rpc_method_handler(
                lambda _, context: context.abort(grpc.StatusCode.INTERNAL, said)
            )

    with ThreadPoolExecutor(1) as pool:
        port = (server := grpc.server(pool, [Refusing()])).add_insecure_port("127.0.0.1:0")
        server.start()
        message = refusal(vecconv.load, f"milvus://root:s3cret@127.0.0.1:{port}")
        server.stop(0).wait()
    assert base64.b64decode(seen[0]) == b"root:s3cret"
    assert "bad" in message
    assert "s3cret" not in message
    assert seen[0] not in message


@pytest.mark.parametrize("by_file", [False, True])
def test_typed_fields_arrive_typed_and_outlast_force(typed, tmp_path_factory, by_file):
    source, copy = typed.location, tmp_path_factory.mktemp("copy") / "copy.db"
    if by_file:
        vecconv.convert(source, source := copy.with_name("rows.parquet"))
    vecconv.convert(source, copy, target_format="milvus", collection_name="docs", verify=True)
    vecconv.save(copy, VALUES, KEYS, columns=CELLS, overwrite=True, verify=True, **INTO_TYPED)
    assert by_key(vecconv.load(copy)) == WANTED
    with closing(pymilvus.MilvusClient(str(copy))) as client:
        fields = {field["name"]: field for field in client.describe_collection("docs")["fields"]}
    assert {name: fields[name]["type"] for name in TYPED} == {n: t[0] for n, t in TYPED.items()}
    assert fields["word"]["params"] == {"max_length": 4}
