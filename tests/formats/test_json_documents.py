"""Tables inside JSON documents: their shapes, and what tells them from records."""

import base64
import json

import numpy as np
import pandas as pd
import pytest

import vecconv
from tests.support import KEYS, VALUES, any_warnings, assert_table, refusal, warns

ROWS = VALUES.tolist()
BY_ID = dict(zip(KEYS, ROWS, strict=True))
TEXTS = ['a "b" \\', "]},[{", "\\\\"]
METAS = [{"n": [1, 2]}, None, {"n": [3]}]
MATRIX = base64.b64encode(VALUES.tobytes()).decode()
RECORDS = [{"id": k, "vector": v, "text": t} for k, v, t in zip(KEYS, ROWS, TEXTS, strict=True)]


def by_id(values):
    return dict(zip(KEYS, values, strict=True))


def lines(*documents):
    return "".join(json.dumps(document) + "\n" for document in documents)


def columns_of(table):
    return {name: list(column) for name, column in table.columns.items()}


LLAMA_INDEX = {"embedding_dict": BY_ID, "ref": by_id(TEXTS), "metadata_dict": by_id(METAS)}
CHROMA = {"ids": KEYS, "embeddings": ROWS, "documents": TEXTS, "uris": None, "metadatas": METAS}
PACKED = {
    "embedding_dim": 3,
    "data": [{"__id__": k, "content": t} for k, t in zip(KEYS, TEXTS, strict=True)],
    "matrix": MATRIX,
}
QUERY = {
    "ids": [KEYS[:2], [], KEYS[2:]],
    "distances": [[0.5, 1.5], [], [2.5]],
    "embeddings": [ROWS[:2], [], ROWS[2:]],
    "documents": None,
}
SHAPES = [LLAMA_INDEX, by_id(RECORDS), ROWS, list(BY_ID.items()), CHROMA, QUERY, PACKED]


def test_rows_in_groups(file):
    assert_table(table := vecconv.load(file(json.dumps(QUERY, indent=2), "in")))
    assert columns_of(table) == {"distances": [0.5, 1.5, 2.5]}


@pytest.mark.parametrize("shape", SHAPES, ids=range(len(SHAPES)))
def test_a_cut_document_is_never_a_shorter_table(file, shape):
    text = json.dumps(shape)
    for size in range(22, len(text), 3):  # a shorter start can be a valid line of GloVe
        path = file(text[:size], "in.json")
        with any_warnings():
            refusal(vecconv.load, path)
            refusal(vecconv.load, path, format="records", on_bad_row="skip")
    assert "cut short" in refusal(vecconv.load, file(text[:-1], "in.json"))


@pytest.mark.parametrize("orient", ["split", "columns", "index", "values"])
def test_a_frame_with_a_column_of_lists(file, orient):
    frame = pd.DataFrame({"id": KEYS, "embedding": ROWS})
    assert_table(vecconv.load(file(frame.to_json(orient=orient), "in.json")))


@pytest.mark.parametrize("orient", ["split", "columns", "index"])
def test_a_frame_whose_index_has_the_keys(file, orient):
    frame = pd.DataFrame({"embedding": ROWS, "text": TEXTS}, index=KEYS)
    table = vecconv.load(file(frame.to_json(orient=orient), "in.json"))
    assert_table(table)
    assert columns_of(table) == {"text": TEXTS}


def test_a_split_frame_with_a_column_for_each_value(file):
    frame = pd.DataFrame(VALUES, index=KEYS, columns=["d0", "d1", "d2"])
    assert_table(vecconv.load(file(frame.to_json(orient="split"))))
    frame = frame.reset_index(drop=True)
    assert_table(vecconv.load(file(frame.to_json(orient="split"))), None)
    frame = frame.assign(id=[5, 6, 7], year=2020)[["id", "d2", "d0", "year", "d1"]]
    table = vecconv.load(file(frame.to_json(orient="split")))
    assert_table(table, ["5", "6", "7"])
    assert list(table.columns["year"]) == [2020] * 3


def test_a_document_for_each_batch(file):
    batches = [
        {"words": KEYS[:1], "embeddings": ROWS[:1], "n": 1},
        {"words": [], "embeddings": [], "n": 2},
        {"embeddings": ROWS[1:], "n": 3, "words": KEYS[1:]},
    ]
    for text in (lines(*batches), json.dumps(batches, indent=1)):
        table = vecconv.load(file(text))
        assert_table(table)
        assert columns_of(table) == {"n": [1, 3, 3]}
    assert_table(vecconv.load(file(lines(ROWS[:2], ROWS[2:]))), None)
    assert_table(vecconv.load(file(lines(*({r["id"]: r} for r in RECORDS)))))
    message = refusal(vecconv.load, file(lines(*batches, {"error": "busy"})))
    assert "document 4" in message
    assert "busy" in message
    short = {"words": ["a", "b"], "embeddings": [ROWS[0], [1]]}
    assert "document 4, row 2 of 'embeddings': key 'b'" in refusal(
        vecconv.load, file(lines(*batches, short))
    )
    short["words"].pop()
    assert "'words' has 1 item, but" in refusal(vecconv.load, file(lines(*batches, short)))


@pytest.mark.parametrize(
    "document",
    [
        {"embedding_dict": {"oak": ROWS[0]}},
        {"store": {"oak": ROWS[0]}, "ref": {"oak": "doc"}},
        {"oak": RECORDS[0]},
        {"ids": ["oak"], "embeddings": ROWS[:1]},
        {"id": "r", "words": ["oak"], "embeddings": {"float": ROWS[:1]}},
        {"ids": [["oak"]], "embeddings": [ROWS[:1]]},
    ],
)
def test_a_store_with_one_entry(file, document):
    assert_table(vecconv.load(file(json.dumps(document))), KEYS[:1], VALUES[:1])


def test_named_vectors_of_records_are_no_ids(file):
    named = {"image": ROWS[0], "title": ROWS[1]}
    for text in (
        lines({"id": "oak", "vectors": named}),
        lines({"word": "oak", "vectors": named}) * 2,
    ):
        assert "'vectors.image', 'vectors.title'; choose" in refusal(vecconv.load, file(text))
        table = vecconv.load(file(text), vector="vectors.image", limit=1)
        assert_table(table, KEYS[:1], VALUES[:1])
    one = file(lines({"word": "oak", "embeddings": {"ada": ROWS[0]}}))
    assert_table(vecconv.load(one), KEYS[:1], VALUES[:1])
    record = {"id": "oak", "embedding": ROWS[0], "grid": ROWS, "scores": BY_ID}
    assert_table(vecconv.load(file(lines(record))), KEYS[:1], VALUES[:1])
    assert_table(vecconv.load(file(lines(record)), vector="scores"))


def test_a_record_without_its_vector_is_a_bad_row(file):
    path = file(json.dumps({"x": {"id": "x", "text": ""}, "oak": RECORDS[0]}))
    assert "row 1: key 'x'" in refusal(vecconv.load, path)


def test_the_vectors_of_a_records_tokens_are_no_rows(file):
    path = file(lines(*({"id": key, "embedding": ROWS} for key in KEYS)))
    assert "a list of 3 vectors" in refusal(vecconv.load, path)


def test_distances_do_not_stand_in_for_vectors_that_were_left_out(file):
    path = file(json.dumps({"ids": [KEYS], "embeddings": None, "distances": ROWS[:1]}))
    assert "'embeddings'" in refusal(vecconv.load, path, key="")


def test_an_id_is_no_choice_of_vector(file):
    path = file(json.dumps(LLAMA_INDEX))
    message = refusal(vecconv.load, path, vector="embedding_dict.oak")
    assert message.endswith("--vector embedding_dict")
    assert_table(vecconv.load(path, vector="embedding_dict"))
    assert "those that can: 'embedding_dict'" in refusal(vecconv.load, path, vector="x")


def test_the_advice_on_a_choice_works(file):
    path = file(json.dumps({"ids": KEYS, "embeddings": {"a": [[0.5]] * 3, "b": ROWS}}))
    assert "'embeddings.a', 'embeddings.b'; choose with --vector" in refusal(vecconv.load, path)
    assert_table(vecconv.load(path, vector="embeddings.b"))
    path = file(json.dumps({"r": {"names": KEYS, "texts": TEXTS, "vectors": ROWS}}))
    assert_table(vecconv.load(path, key="names"))
    assert_table(vecconv.load(path, key="r.names"))
    path = file(json.dumps({"s": {k: {"id": k, "a": v, "b": [1]} for k, v in BY_ID.items()}}))
    for vector in (None, "a", "s.a", "s.*.a"):
        assert_table(vecconv.load(path, vector=vector))


def test_another_key_leaves_the_names_as_a_column(file):
    table = vecconv.load(file(json.dumps(LLAMA_INDEX)), key="ref", keep="key")
    assert_table(table, TEXTS)
    assert columns_of(table) == {"key": KEYS}


def test_rows_that_share_an_id(file):
    path = file(json.dumps({"id": "r", "embeddings": ROWS}))
    assert_table(vecconv.load(path), None)
    with warns("share a record.*: 3"):
        assert_table(vecconv.load(path, key="id"), ["r:0", "r:1", "r:2"])


def test_parts_that_do_not_match_the_rows(file):
    path = file(json.dumps(CHROMA | {"ids": KEYS[:2]}))
    assert "'ids' has 2 items, but there are 3 vectors" in refusal(vecconv.load, path)
    with warns("also holds 'ids'"):
        assert_table(vecconv.load(path, key=""), None)
    with warns("entries of 'ref' left out.*: 1"):
        assert_table(vecconv.load(file(json.dumps({"v": BY_ID, "ref": {"x": 1, **by_id("abc")}}))))
    packed = PACKED | {"data": PACKED["data"][:2]}
    assert "for each of the 2 in 'data'" in refusal(vecconv.load, file(json.dumps(packed)))


@pytest.mark.parametrize("bad", [None, [1, 2], [1, None, 3], [None, 2, 3]])
def test_skipping_keeps_the_parts_in_step(file, bad):
    keys, rows = ["oak", "x", *KEYS[1:]], [ROWS[0], bad, *ROWS[1:]]
    for document in ({"ids": keys, "v": rows}, {"v": dict(zip(keys, rows, strict=True))}):
        path = file(json.dumps(document), "in.json")
        assert refusal(vecconv.load, path).startswith("in.json: row 2 of 'v': key 'x': expected")
        with warns("bad rows skipped: 1 .row 2 of 'v'"):
            assert_table(vecconv.load(path, on_bad_row="skip"))


@pytest.mark.parametrize("damage", [",,", "] x", "}", ', "'])
def test_damage_far_into_a_table(file, damage):
    rows = ",".join(["[1,2]"] * 20)
    for text in (f"[{rows}{damage}{rows}]", f'{{"vectors": [{rows}{damage}{rows}]}}'):
        refusal(vecconv.load, file(text, "in.json"), on_bad_row="skip")


def test_values_are_rounded_once(file):
    path = file('{"vectors": [[7.038531e-26, 0.1], [1, 2]]}')
    assert vecconv.load(path).vectors.view(np.uint32)[0, 0] == 0x15AE43FD


def test_other_encodings(file):
    text = json.dumps(CHROMA, ensure_ascii=False)
    assert_table(vecconv.load(file(text.encode("utf-16")), encoding="utf-16"))
    assert_table(vecconv.load(file(text.encode("utf-8-sig"))))


def test_a_split_frame_whose_columns_are_numbers(file):
    assert_table(vecconv.load(file(pd.DataFrame(ROWS, KEYS).to_json(orient="split"), "in.json")))


@pytest.mark.parametrize("ids", [KEYS, [41, 7, 305]])
@pytest.mark.parametrize("names", [["d0", "d1", "d2"], ["x", "y", "z"], ["PC1", "PC2", "PC3"]])
def test_the_columns_of_a_frame_are_not_vectors(file, ids, names):
    frame = pd.DataFrame(ROWS, columns=names).assign(id=ids)
    assert "to_json(orient='split')" in refusal(vecconv.load, file(frame.to_json(), "in.json"))
    assert_table(vecconv.load(file(json.dumps(frame.to_dict("list")))), list(map(str, ids)))
    table = vecconv.load(file(frame.to_json(orient="split"), "in.json"))
    assert_table(table, list(map(str, ids)))


def test_numbered_keys_are_not_columns(file):
    for keys in (["d0", "d1", "d2"], ["id", "d0", "d1"]):
        text = json.dumps(dict(zip(keys, ROWS, strict=True)))
        assert_table(vecconv.load(file(text, "in.json")), keys)
    path = file('{"id": [1, 2], "d0": [0.5, 1.5], "d1": [2.5, 3]}', "in.json")
    assert vecconv.load(path).keys == ["1", "2"]
    assert list(vecconv.load(path, format="json").keys) == ["id", "d0", "d1"]


def test_columns_of_numbers_beside_a_column_of_lists(file):
    frame = pd.DataFrame({"id": [41, 7, 305], "embedding": ROWS, "a": 0.5, "b": 1.5, "c": 2})
    assert_table(vecconv.load(file(frame.to_json(), "in.json")), ["41", "7", "305"])


def test_typed_arrays_by_id(file):
    arrays = by_id(dict(enumerate(row)) for row in ROWS)
    assert_table(vecconv.load(file(json.dumps({"vectors": arrays}), "in.json")))
    with warns("each object of numbers was read as a vector"):
        assert_table(vecconv.load(file(json.dumps(arrays), "in.json")))


def test_distinct_integers_before_fractions_are_keys(file):
    rows = [[key, *row] for key, row in zip([41, 7, 305], ROWS, strict=True)]
    path = file(json.dumps(rows), "in.json")
    with warns("was read as keys"):
        assert_table(vecconv.load(path), ["41", "7", "305"])
    assert_table(vecconv.load(path, key=""), None, np.float32(rows))
    named = file(json.dumps({"embeddings": rows}), "in.json")
    assert_table(vecconv.load(named), None, np.float32(rows))
