"""A matrix with other files about its rows."""

import json
import pickle
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import faiss
import numpy as np
import pandas as pd
import pytest

import vecconv
from tests.support import refusal, warns
from vecconv.core.context import Context
from vecconv.core.location import Location
from vecconv.core.options import ReadOptions
from vecconv.reading.open import open_inputs
from vecconv.reading.resolve import resolve

VALUES = np.arange(32, dtype=np.float32).reshape(4, 8) / 8
IDS, TEXTS = ["d", "b", "c", "a"], ["An oak, old", "Un orme", "A hill", "Two ferns"]
RECORDS = [{"id": key, "text": text} for key, text in zip(IDS, TEXTS, strict=True)]
BY_ID = {record["id"]: {"text": record["text"]} for record in RECORDS[::-1]}
FRAME = pd.DataFrame(RECORDS)


def index(values=VALUES, ids=None):
    made = faiss.IndexFlatL2(8) if ids is None else faiss.index_factory(8, "IDMap,Flat")
    made.add(values) if ids is None else made.add_with_ids(values, np.array(ids))
    return faiss.serialize_index(made).tobytes()


def folder(path, files):
    for name, content in files.items():
        (file := path / name).parent.mkdir(exist_ok=True, parents=True)
        if isinstance(content, bytes | str):
            file.write_bytes(content if type(content) is bytes else content.encode())
        elif file.suffix == ".npy":
            np.save(file, content)
        elif file.suffix == ".pkl":
            file.write_bytes(pickle.dumps(content))
        elif file.suffix == ".json":
            file.write_text(json.dumps(content))
        else:
            getattr(content, f"to_{file.suffix[1:]}")(file, index=False)
    return path


def contents(table, rows=slice(None)):
    assert table.vectors.tobytes() == VALUES[rows].tobytes()
    return table.keys and list(table.keys), {n: list(c) for n, c in table.columns.items()}


ONE_FILE = [
    {"chunks.pkl": RECORDS},
    {"chunks.pkl": [SimpleNamespace(**record) for record in RECORDS]},
    {"chunks.pkl": FRAME},
    {"chunks.json": RECORDS},
    {"chunks.json": {"chunks": RECORDS}},
    {"chunks.json": {"id": IDS, "text": TEXTS}},
    {"chunks.json": dict(list(enumerate(RECORDS))[::-1])},
    {"chunks.json": FRAME.to_json()},
    {"chunks.jsonl": "\n".join(map(json.dumps, RECORDS))},
    {"corpus.csv": FRAME},
    {"corpus.parquet": FRAME},
    {"index.pkl": (BY_ID, dict(enumerate(IDS)))},
    {"store.pkl": {"docs": BY_ID, "index_to_id": dict(enumerate(IDS))}},
]


@pytest.mark.parametrize("matrix", [{"embeddings.npy": VALUES}, {"index.faiss": index()}])
@pytest.mark.parametrize(
    "files",
    [
        *ONE_FILE,
        {"ids.json": IDS, "text.txt": "\n".join(TEXTS)},
        {"id.npy": np.array(IDS), "text.npy": np.array(TEXTS, object)},
        {"ids.json": IDS, "text.jsonl": "\n".join(map(json.dumps, TEXTS)), "a/b.pdf": "%PDF"},
        {"ids.json": IDS, "docs.pkl": [SimpleNamespace(id=None, text=text) for text in TEXTS]},
        {"ids.json": IDS, "corpus.csv": FRAME[::-1]},
        {"ids.txt": "\n".join(IDS), "docs.json": BY_ID},
        {"id2row.json": {k: IDS.index(k) for k in sorted(IDS)}, "text.pkl": TEXTS},
    ],
)
def test_a_folder_gives_the_whole_table(tmp_path, matrix, files):
    assert contents(vecconv.load(folder(tmp_path, matrix | files))) == (IDS, {"text": TEXTS})


@pytest.mark.parametrize("files", [*ONE_FILE, {"a.db": ""}])
def test_join_takes_the_same_files(tmp_path, files):
    folder(tmp_path, {"m.npy": VALUES} | files)
    if "a.db" in files:
        FRAME.to_sql("chunks", database := sqlite3.connect(tmp_path / "a.db"), index=False)
        database.close()
    table = vecconv.load(tmp_path / "m.npy", join=tmp_path / next(iter(files)))
    assert contents(table) == (IDS, {"text": TEXTS})


def test_join_takes_lines_a_dict_by_id_and_a_frame(tmp_path):
    folder(tmp_path, {"m.npy": VALUES, "text.txt": "\n".join(TEXTS), "docs.json": BY_ID})
    matrix, whole = tmp_path / "m.npy", (IDS, {"text": TEXTS})
    assert contents(vecconv.load(matrix, join=tmp_path / "text.txt")) == (None, whole[1])
    assert contents(vecconv.load(matrix, join=FRAME)) == whole
    vecconv.save(keyed := tmp_path / "m.vecl", VALUES, keys=IDS)
    assert contents(vecconv.load(keyed, join=tmp_path / "docs.json")) == whole


@pytest.mark.parametrize(
    "files",
    [
        {"ids.pkl": IDS},
        {"ids.npy": np.array(IDS)},
        {"ids.json": IDS},
        {"ids.json": dict(enumerate(IDS))},
        {"c.json": RECORDS},
        {"c.json": {"chunks": RECORDS}},
        {"c.csv": FRAME},
        {"c.parquet": FRAME},
    ],
)
def test_keys_file_takes_them_too(tmp_path, files):
    folder(tmp_path, {"m.npy": VALUES} | files)
    table = vecconv.load(tmp_path / "m.npy", keys_file=tmp_path / next(iter(files)))
    assert contents(table) == (IDS, {})


@pytest.mark.parametrize(
    ("ids", "files"),
    [
        ([2, 0, 3, 1], {"text.json": [TEXTS[n] for n in (1, 3, 0, 2)]}),
        ([9, 7, 30, 1], {"text.pkl": dict(zip([1, 30, 7, 9], TEXTS[::-1], strict=True))}),
        ([9, 7, 30, 1], {"c.csv": FRAME.assign(id=[9, 7, 30, 1])[::-1]}),
    ],
)
def test_an_index_with_ids_goes_by_them(tmp_path, ids, files):
    table = vecconv.load(folder(tmp_path, {"a.index": index(ids=ids)} | files))
    assert contents(table) == (list(map(str, ids)), {"text": TEXTS})


def test_a_dict_by_numbers_goes_by_the_ids_if_those_are_the_same_numbers(tmp_path):
    files = {"e.npy": VALUES, "ids.json": [3, 2, 1, 0], "text.json": dict(enumerate(TEXTS[::-1]))}
    assert contents(vecconv.load(folder(tmp_path, files))) == (list("3210"), {"text": TEXTS})


def test_a_row_needs_no_entry_in_a_dict_that_is_only_looked_up_in(tmp_path):
    files = {"e.npy": VALUES, "source.json": list("aabc"), "size.json": {"a": 7, "b": 9}}
    assert vecconv.load(folder(tmp_path, files)).columns["size"] == [7, 7, 9, None]


def test_vectors_of_deleted_documents(tmp_path):
    left = {key: BY_ID[key] for key in IDS[1:]}, dict(list(enumerate(IDS))[1:])
    folder(tmp_path, {"m.faiss": index(), "m.pkl": left})
    assert "--on-bad-row skip" in refusal(vecconv.load, tmp_path)
    with warns("without a document"):
        table = vecconv.load(tmp_path, on_bad_row="skip")
    assert contents(table, slice(1, None)) == (IDS[1:], {"text": TEXTS[1:]})


def test_two_matrices_are_a_choice_unless_they_are_equal(tmp_path):
    folder(tmp_path, {"e.npy": VALUES, "i.faiss": index(), "c.json": RECORDS})
    assert contents(vecconv.load(tmp_path)) == (IDS, {"text": TEXTS})
    whole = {"i.faiss": index(), "c.parquet": FRAME.assign(embedding=list(VALUES))}
    assert contents(vecconv.load(folder(tmp_path / ".whole", whole))) == (IDS, {"text": TEXTS})
    folder(tmp_path, {"i.faiss": index(VALUES * 2)})
    assert "'e.npy', 'i.faiss'; choose one with --vector" in refusal(vecconv.load, tmp_path)
    assert contents(vecconv.load(tmp_path, vector="e.npy")) == (IDS, {"text": TEXTS})


def test_files_that_do_not_fit(tmp_path):
    folder(tmp_path, {"e.npy": VALUES, "config.json": {"model": "m"}, "ids.json": IDS[1:]})
    assert "ids.json has 3 ids, but there are 4" in refusal(vecconv.load, tmp_path)
    with warns("passed over 2 files"):
        assert contents(vecconv.load(tmp_path, key="")) == (None, {})


def test_the_summary_tells_what_was_or_could_be_put_together(tmp_path):
    source = folder(tmp_path / "in", {"e.npy": VALUES, "chunks.pkl": RECORDS})
    (remark,) = vecconv.convert(source, tmp_path / "a.parquet").remarks
    assert remark == "put together from 'e.npy', 'chunks.pkl'"
    assert "chunks.pkl" in vecconv.convert(source / "e.npy", tmp_path / "b.parquet").remarks[0]
    vecconv.convert(source, f"{tmp_path}/out/", target_format="parquet", workers=1)
    assert contents(vecconv.open(tmp_path / "out")) == (IDS, {"text": TEXTS})


@pytest.mark.parametrize("on_faiss", [False, True])
@pytest.mark.parametrize("named", ["", "default__vector_store.json"])
def test_llamaindex(tmp_path, on_faiss, named):
    rest = {"metadata": {"page": 2}, "relationships": {"1": {"node_id": "doc"}}, "embedding": None}
    nodes = {k: {"__data__": {"id_": k, **record, **rest}} for k, record in BY_ID.items()}
    rows = json.dumps({"nodes_dict": dict(enumerate(IDS))})
    vectors = {"embedding_dict": dict(zip(IDS, VALUES.tolist(), strict=True))}
    files = {
        "default__vector_store.json": index() if on_faiss else vectors,
        "image__vector_store.json": {"embedding_dict": {}},
        "docstore.json": {"docstore/data": nodes},
        "index_store.json": {"index_store/data": {"i": {"__data__": rows}}},
    }
    keys, columns = contents(vecconv.load(source := folder(tmp_path, files) / named))
    assert json.loads(columns.pop("_node_content")[0]) == {"id_": "d", "text": "", **rest}
    sources = dict.fromkeys(["document_id", "doc_id", "ref_doc_id"], ["doc"] * 4)
    assert keys == IDS
    assert columns == {"text": TEXTS, "page": [2] * 4, "_node_type": ["TextNode"] * 4, **sources}
    with Context() as context:
        inputs = resolve([Location.input(source)], None, ReadOptions(), context.notes)
        assert open_inputs(inputs, context).schema.framework == "llamaindex"


def test_collections_of_old_chroma(tmp_path):
    listing = {"uuid": ["1", "2"], "name": ["x", "y"], "metadata": ["null", "{}"]}
    rows = {"collection_uuid": list("1212"), "uuid": list("wxyz"), "embedding": list(VALUES)}
    rows |= {"document": TEXTS, "id": IDS, "metadata": [None, '{"page": 1}', None, "null"]}
    files = {"chroma-collections.parquet": listing, "chroma-embeddings.parquet": rows}
    folder(tmp_path, {n: pd.DataFrame(c) for n, c in files.items()} | {"index/a.pkl": {"a": 1}})
    assert "'x', 'y'; choose with --collection" in refusal(vecconv.load, tmp_path)
    found = contents(vecconv.load(tmp_path, collection="y"), slice(1, None, 2))
    assert found == (IDS[1::2], {"document": TEXTS[1::2], "page": [1, None]})


@pytest.mark.parametrize("name", ["b.json", "b.npy", "b.parquet"])
def test_a_damaged_shard_is_no_file_of_texts(tmp_path, name):
    vecconv.save(good := tmp_path / name.replace("b.", "a."), VALUES, keys=IDS)
    folder(tmp_path, {name: good.read_bytes()[:-20]})
    assert name in refusal(vecconv.load, tmp_path)


def test_a_database_is_never_shards(tmp_path):
    files = {"db/manifest.json": {}, "db/schema.json": {}, "db/partitions/a.npy": VALUES}
    assert "is a database's" in refusal(vecconv.load, folder(tmp_path, files))


def database(**frames):
    with closing(sqlite3.connect(":memory:")) as made:
        for name, frame in frames.items():
            frame.to_sql(name, made, index=False)
        return made.serialize()


def lines(*columns, gap="\t"):
    return "".join(gap.join(row) + "\n" for row in zip(*columns, strict=True))


TWO_TABLES = database(chunks=FRAME, settings=pd.DataFrame({"name": ["model"]}))
NUMBERED = [f"doc-{n}" for n in (4, 2, 3, 1)]


@pytest.mark.parametrize(
    ("files", "keys"),
    [
        ({"meta.csv": FRAME.assign(embedding_index=range(4))[::-1]}, IDS),
        ({"meta.csv": FRAME.assign(row=range(1, 5))[::-1]}, IDS),
        ({"meta.csv": FRAME.assign(index=[2, 0, 3, 1])}, IDS),
        ({"docs.json": {IDS[n]: {"text": TEXTS[n], "idx": n} for n in (3, 1, 0, 2)}}, IDS),
        ({"docs.json": {n + 1: {"text": TEXTS[n]} for n in (3, 1, 0, 2)}}, list("1234")),
        ({"docs.json": dict(list(BY_ID.items())[::-1])}, IDS),
        ({"paths.txt": lines(IDS), "corpus.csv": FRAME[::-1]}, IDS),
        ({"ids.csv": lines(NUMBERED), "texts.txt": "\n\n".join(TEXTS)}, NUMBERED),
        ({"docs.tsv": lines(NUMBERED, TEXTS)}, NUMBERED),
        ({"texts.txt": "\n---\n".join(TEXTS), "requirements.txt": lines(IDS)}, None),
        ({"data.json": FRAME.to_json(orient="split")}, IDS),
        ({"index.meta.json": RECORDS}, IDS),
        ({"index.faiss.meta": pickle.dumps(RECORDS)}, IDS),
        ({"chunks.json": RECORDS, "docs/1.txt": "An oak.", "docs/2.txt": "A hill."}, IDS),
        ({"meta.db": TWO_TABLES}, IDS),
    ],
)
def test_each_text_goes_to_its_own_vector(tmp_path, files, keys):
    found, columns = contents(vecconv.load(folder(tmp_path, {"index.faiss": index(), **files})))
    assert found == keys
    assert TEXTS in columns.values()


def test_join_and_keys_file_go_by_stated_rows(tmp_path):
    folder(tmp_path, {"m.npy": VALUES, "meta.csv": FRAME.assign(row=range(4))[::-1]})
    for option in ("join", "keys_file"):
        assert (
            contents(vecconv.load(tmp_path / "m.npy", **{option: tmp_path / "meta.csv"}))[0] == IDS
        )


def test_join_chooses_a_table(tmp_path):
    matrix, other = (
        folder(tmp_path, {"m.npy": VALUES, "a.db": TWO_TABLES}) / "m.npy",
        tmp_path / "a.db",
    )
    for option in ("join", "keys_file"):
        with pytest.raises(vecconv.VecconvError, match=r"'settings'; .*--collection NAME"):
            vecconv.load(matrix, **{option: other})
    assert contents(vecconv.load(matrix, join=other, collection="chunks")) == (IDS, {"text": TEXTS})
