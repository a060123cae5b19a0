import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import vecconv
from tests.stores.clients import LanceClient, arrow_rows
from tests.stores.support import TEXTS, convert, save
from tests.support import KEYS, VALUES, assert_table, random_table, refusal, remarks, warns

lance = pytest.importorskip("lance")


@pytest.fixture
def db(client_of):
    return client_of(LanceClient)


def test_a_table_is_named_by_its_folder(tmp_path):
    path = tmp_path / "docs.lance"
    assert vecconv.save(path, VALUES.astype("f2"), KEYS).collection == "docs"
    assert lance.dataset(path).schema.field("embedding").type == pa.list_(pa.float16(), 3)
    assert_table(vecconv.load(f"{path}/"), KEYS, VALUES.astype("f2"))
    assert "is one table" in refusal(vecconv.save, path, VALUES, KEYS, collection_name="other")
    vecconv.save(tmp_path, VALUES, KEYS, collection_name="other")  # the folder is LanceDB's now
    assert_table(vecconv.load(tmp_path / "other.lance"))


def test_a_column_that_clashes_with_searches_is_kept_with_a_warning(db):
    with warns("its own column '_distance'"):
        save(db, columns={"_distance": [0.5, 1.5, 2.5]})
    assert [row["_distance"] for row in db.rows("embeddings")] == [0.5, 1.5, 2.5]


def test_force_makes_a_version_and_keeps_the_old_one(db):
    save(db)
    save(db, -VALUES, overwrite=True)
    assert db.dataset("embeddings").version == 2
    assert db.dataset("embeddings").checkout_version(1).to_table()["embedding"][0][0].as_py() == 0.5


def test_deleted_rows_are_left_out_and_an_index_gives_the_metric(db, tmp_path):
    keys, vectors = random_table(300, 8)
    db.create("docs", keys, vectors, keys)
    db.dataset("docs").create_index("embedding", "IVF_FLAT", metric="dot", num_partitions=1)
    db.dataset("docs").delete("id = '词0'")
    assert_table(vecconv.load(db.location), keys[1:], vectors[1:])
    vecconv.convert(db.location, tmp_path / "copy.lance")
    assert b'"metric": "dot"' in lance.dataset(tmp_path / "copy.lance").schema.metadata[b"vecconv"]


def test_append_to_a_table_whose_columns_were_changed(db):
    rows = arrow_rows(KEYS, VALUES, TEXTS).add_column(0, "old", [[1, 2, 3]])
    dataset = lance.write_dataset(rows, db.location / "embeddings.lance")
    dataset.drop_columns(["old"])
    dataset.add_columns({"page": "CAST(7 AS INT)"})
    save(db, VALUES[:1], ["new"], columns={"page": [8]}, append=True, verify=True)
    assert [row["page"] for row in db.rows("embeddings")] == [7, 7, 7, 8]
    wide = {"columns": {"page": [2**40]}, "append": True}
    assert "has it as int32" in refusal(save, db, VALUES[:1], ["wide"], **wide)


@pytest.mark.parametrize("mode", ["overwrite", "append"])
def test_a_failed_write_leaves_no_file(db, tmp_path, mode):
    keys, vectors = random_table(20_000, 256)
    save(db, vectors[:1], ["first"])
    before, keys[-1] = db.state(), keys[0]
    assert "duplicate key" in refusal(save, db, vectors, keys, **{mode: True})
    assert db.state() == before


@pytest.mark.parametrize("name", ["../up", "a/b", "a b", ".hidden"])
def test_a_name_that_lancedb_would_not_take(db, name):
    assert "cannot name a table" in refusal(save, db, collection_name=name)
    assert not any(db.folder.iterdir())


def test_a_folder_with_other_files_is_not_replaced(tmp_path):
    (tmp_path / "a.lance").mkdir()
    (tmp_path / "a.lance" / "notes.txt").write_text("mine")
    assert "has files" in refusal(vecconv.save, tmp_path / "a.lance", VALUES, overwrite=True)


def test_a_table_among_shards_leaves_them_shards(db, tmp_path):
    vecconv.save(tmp_path / "part.npy", VALUES)
    db.location = tmp_path
    convert(tmp_path / "part.npy", db)
    with remarks("passed over"):
        assert np.array_equal(vecconv.load(tmp_path).vectors, VALUES)


def test_force_keeps_indexes_and_metadata(db):
    keys, vectors = random_table(300, 8)
    rows = arrow_rows(keys, vectors, keys).replace_schema_metadata({"embedding_functions": "[]"})
    dataset = lance.write_dataset(rows, db.location / "embeddings.lance")
    dataset.create_index("embedding", "IVF_FLAT", metric="dot", num_partitions=1)
    dataset.update_field_metadata({"text": {"unit": "words"}})
    fields = db.dataset("embeddings").schema
    save(db, columns={"text": TEXTS}, vectors=-vectors[:3], overwrite=True, verify=True)
    dataset = db.dataset("embeddings")
    assert dataset.schema.equals(fields, check_metadata=True)
    assert [index.details["metric_type"] for index in dataset.describe_indices()] == ["DOT"]
    found = dataset.to_table(nearest={"column": "embedding", "q": vectors[9], "k": 10})
    assert sorted(found["id"].to_pylist()) == sorted(KEYS)
    lost = "'embedding_idx', the metadata 'embedding_functions', the metadata of the column 'text'"
    assert lost in refusal(save, db, overwrite=True)


@pytest.mark.parametrize("version", [None, "2.0", "2.1"])
def test_a_new_table_is_for_older_clients_too_and_an_old_one_is_not_upgraded(db, version):
    if version:
        path, rows = db.location / "embeddings.lance", arrow_rows(KEYS, VALUES, TEXTS)
        lance.write_dataset(rows, path, data_storage_version=version)
    save(db, columns={"text": TEXTS}, overwrite=True)
    save(db, VALUES[:, :2], columns={"meta": [{"page": 1}] * 3}, overwrite=True)
    save(db, VALUES[:1, :2], ["bare"], append=True, verify=True)
    assert db.dataset("embeddings").data_storage_version == (version or "2.0")
    assert [row["meta"] for row in db.rows("embeddings")] == [{"page": 1}] * 3 + [None]


def test_a_null_object_takes_a_newer_format_but_only_in_a_new_table(db):
    keys, vectors = random_table(5000, 256)
    cells = [{"page": 1}] * 4999 + [None]
    save(db, vectors, keys, columns={"meta": pa.array(cells)}, verify=True)
    assert [row["meta"] for row in db.rows("embeddings")] == cells
    save(db, columns={"meta": cells[:3]}, collection_name="old")
    more = {"columns": {"meta": cells[-3:]}, "collection_name": "old", "append": True}
    assert "'meta' has a null object" in refusal(save, db, keys=["x", "y", "z"], **more)


def test_a_table_with_a_map_from_parquet_takes_more_rows(db, tmp_path):
    tags = pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8()))
    for key in "xy":
        rows = pa.table({"id": [key], "embedding": [[1.0, 2.0]], "tags": tags})
        pq.write_table(rows, path := tmp_path / f"{key}.parquet")
        convert(path, db, append=True, verify=True)
    assert [row["tags"] for row in db.rows("embeddings")] == [[("a", 1)]] * 2
