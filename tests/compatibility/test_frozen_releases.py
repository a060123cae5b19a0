"""What each release stored opens whole, and takes more rows. See scripts/freeze_samples.py."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import vecconv
from tests.stores.clients import CLIENTS, PostgresClient
from tests.stores.document_clients import DOCUMENT_CLIENTS
from tests.support import any_warnings
from vecconv.core.column import ArrowColumn

NEW_KEYS = {str: ["ash", "yew", "fir"], int: [11, 12, 13]}


def samples(appendable=False):
    for archive in sorted((Path(__file__).parent / "frozen").glob("*.tar.xz")):
        with tarfile.open(archive) as frozen:
            for sample in json.load(frozen.extractfile("./samples.json")):
                name = f"{archive.name.removesuffix('.tar.xz')}-{sample['kind']}-{sample['case']}"
                if not appendable or sample["kind"] == "vecl" or sample["collection"]:
                    yield pytest.param({**sample, "archive": archive}, id=name)


@pytest.fixture
def sample(request, tmp_path, client_of):
    """A copy of one, and where it is."""
    sample = dict(request.param)
    for client in (*CLIENTS, *DOCUMENT_CLIENTS):
        if client.name == sample["kind"]:
            client.skip_if_missing()
    with tarfile.open(sample["archive"]) as frozen:
        frozen.extractall(tmp_path, filter="data")
    if sample["kind"] == "postgres":
        import psycopg

        database = client_of(PostgresClient)
        with psycopg.connect(database.location) as connection:
            connection.execute(Path(sample["path"]).read_bytes())
        sample["path"] = database.location
    return sample


def given_fields(sample):
    """The fields of the input, by json and pyarrow alone."""
    path = Path("given", sample["given"])
    if path.suffix == ".jsonl":
        records = list(map(json.loads, path.read_text().splitlines()))
        return {name: [record[name] for record in records] for name in records[0]}
    table = pa.ipc.open_file(path).read_all()
    fields = {name: table[name].chunk(0) for name in table.column_names}
    if sample["case"] == "keyless" and sample["facts"]["integer_keys"]:  # the store needs keys
        fields["id"] = [0, 1, 2]
    if sample["kind"] == "duckdb" and "a_list_view" in fields:  # it is stored as a plain list
        fields["a_list_view"] = pa.array(fields["a_list_view"].to_pylist())
    return fields


def plain(cells):
    return cells if isinstance(cells, list) else list(ArrowColumn(cells))


def assert_whole(sample, copies=1):
    fields = {name: plain(cells) for name, cells in given_fields(sample).items()}
    fields |= sample["retyped"]
    if sample["columns"].get("a_uuid") == "string":
        fields["a_uuid"] = [cell and str(cell) for cell in fields["a_uuid"]]
    keys = fields.pop("doc_id", None) or fields.pop("id", None)
    vectors = np.float32(fields.pop("vec", None) or fields.pop("embedding"))
    table = vecconv.load(sample["path"], collection=sample["collection"])

    assert len(table) == 3 * copies
    rows = list(range(3 * copies))
    if keys:
        keys = [*map(str, keys + NEW_KEYS[type(keys[0])])][: 3 * copies]
        assert sorted(table.keys) == sorted(keys)
        rows = list(map(table.row, keys))
    else:
        assert table.keys is None
    if sample["case"] == "bits":
        vectors = np.packbits(vectors > 0, axis=1)
    elif sample["case"] == "float16":
        vectors = vectors.astype("f2")
    half_step = np.abs(vectors).max() / 253 if sample["case"] == "int8" else 0
    np.testing.assert_allclose(table.vectors[rows], np.tile(vectors, (copies, 1)), 0, half_step)

    schema = table._schema
    assert {name: getattr(schema, name) for name in sample["facts"]} == sample["facts"]
    assert dict(table.metadata) == sample["metadata"]
    assert {n: str(schema.column_types.get(n)) for n in table.columns} == sample["columns"]
    for name, cells in table.columns.items():
        assert [cells[row] for row in rows] == fields[name] * copies, name


@pytest.mark.parametrize("sample", list(samples()), indirect=True)
def test_it_is_read_whole(sample):
    assert_whole(sample)


@pytest.mark.parametrize("sample", list(samples(appendable=True)), indirect=True)
def test_rows_are_appended_to_it(sample):
    fields = given_fields(sample)
    for key in {"id", "doc_id"} & set(fields):
        fields[key] = NEW_KEYS[type(plain(fields[key])[0])]
    if (more := Path(sample["given"]).with_stem("more")).suffix == ".jsonl":
        records = (
            dict(zip(fields, row, strict=True)) for row in zip(*fields.values(), strict=True)
        )
        more.write_text("\n".join(map(json.dumps, records)))
    else:
        with pa.ipc.new_file(more, (table := pa.table(fields)).schema) as file:
            file.write_table(table)
    options = {"collection_name": sample["collection"]} if sample["collection"] else {}
    with any_warnings():
        vecconv.convert(more, sample["path"], append=True, **sample["options"], **options)
    assert_whole(sample, copies=2)
