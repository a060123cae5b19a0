"""What a record may hold as its vector and as its id."""

import base64
import json
import re

import numpy as np
import pytest

import vecconv
from tests.formats.test_records import ROWS, lines, read_lines
from tests.support import KEYS, VALUES, any_warnings, assert_table, random_table, refusal, warns
from vecconv.formats.records import sample as record_sample
from vecconv.numeric.dtypes import dtype_named

WIDE = random_table(3, 16)[1]


def each(form, texts):
    return ",".join(form.replace("@", text).replace("#", str(n)) for n, text in enumerate(texts))


WRAPPERS = {
    "one row": lambda texts: f"[[{each('@', texts)}]]",
    "Spark": lambda texts: '{"type":1,"values":[' + each("@", texts) + "]}",
    "Spark with nulls": lambda texts: (
        '{"type":1,"size":null,"indices":null,"values":[' + each("@", texts) + "]}"
    ),
    "BigQuery": lambda texts: '{"list":[' + each('{"element":@}', texts) + "]}",
    "BigQuery as text": lambda texts: '{"list":[' + each('{"item":"@"}', texts) + "]}",
    "Spark through BigQuery": lambda texts: (
        '{"type":"1","values":{"list":[' + each('{"element":@}', texts) + "]}}"
    ),
    "canonical": lambda texts: "[" + each('{"$numberDouble":"@"}', texts) + "]",
    "relaxed": lambda texts: f"[{texts[0]}," + each('{"$numberDecimal":"@"}', texts[1:]) + "]",
    "Float32Array": lambda texts: "{" + each('"#":@', texts) + "}",
    "sorted names": lambda texts: "{" + ",".join(sorted(each('"#":@', texts).split(","))) + "}",
}


def with_vectors(vectors, name="embedding", **others):
    return lines({"id": k, name: v, **others} for k, v in zip(KEYS, vectors, strict=True))


def encoded(vectors, dtype, encoding="base64"):
    rows = [row.astype(dtype).tobytes() for row in vectors]
    return [row.hex() if encoding == "hex" else base64.b64encode(row).decode() for row in rows]


@pytest.mark.parametrize("name", ["embedding", "features", "x"])
@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_wrapped_vectors(file, wrapper, name):
    vectors = [WRAPPERS[wrapper](list(map(repr, row))) for row in WIDE.tolist()]
    others = '"input_ids":[1,2],"n":{"$numberLong":"5"},"box":[{"$numberInt":"1"}]'
    text = "".join(
        f'{{"id":"{k}","{name}":{v},{others}}}\n' for k, v in zip(KEYS, vectors, strict=True)
    )
    for options in ({}, {"vector": name}):
        table = vecconv.load(file(text), **options)
        assert_table(table, KEYS, WIDE)
        cells = {name: column[0] for name, column in table.columns.items()}
        assert cells == json.loads("{" + others + "}")


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_wrapped_values_are_rounded_once(file, kernel, wrapper):
    # The second is just above the midpoint of two float32, and its float64 is that midpoint.
    texts = ["7.038531e-26", "16777217.000000001", "-0", "9007199254740991"]
    path = file(f'{{"id":"a","embedding":{WRAPPERS[wrapper](texts)}}}\n' * 2)
    with any_warnings():
        single, double = vecconv.load(path, dtype="float32").vectors, vecconv.load(path).vectors
    assert single.view("u4")[0].tolist() == [0x15AE43FD, 0x4B800001, 0x80000000, 0x5A000000]
    assert double[0].tolist() == list(map(float, texts))


def test_wrapped_vectors_in_a_list_of_rows(file):
    data = [{"index": n, "embedding": dict(enumerate(v))} for n, (_, v) in enumerate(ROWS)]
    assert_table(vecconv.load(file(json.dumps({"data": data[::-1], "model": "m"}))), None)


def test_extended_json_has_nan_and_infinity(file):
    vector = [{"$numberInt": "1"}, {"$numberDouble": "NaN"}, {"$numberDouble": "-Infinity"}]
    with warns("NaN"):
        table = vecconv.load(file(with_vectors([vector] * 3)))
    assert str(table.vectors[0].tolist()) == "[1.0, nan, -inf]"


SPARSE = [
    {"type": 0, "size": 9, "indices": [0, 4, 7], "values": [0.5, 1.5, 2.5]},
    {"indices": {"list": [{"element": 4}]}, "values": {"list": [{"element": 0.5}]}},
    {"values": [0.5, 1.5, 2.5], "dimensions": [0, 4, 7]},
    {"0": 0.5, "4": 1.5, "7": 2.5},
    {"4": {"$numberDouble": "0.5"}},
    [{"index": 4, "value": 0.5}],
    "(9,[0,4,7],[0.5,1.5,2.5])",
    "{1:0.5,4:1.5}/9",
]


@pytest.mark.parametrize("sparse", SPARSE, ids=str)
def test_sparse_vectors_are_refused_as_sparse(file, sparse):
    assert "sparse" in refusal(vecconv.load, file(with_vectors([sparse] * 3, token_ids=[1, 2])))
    mixed = file(with_vectors([ROWS[0][1], sparse, ROWS[2][1]]))
    assert re.search("line 2: key 'élm': .* found a sparse", refusal(vecconv.load, mixed))


@pytest.mark.parametrize("vector", [None, "features.values"])
def test_a_sparse_row_after_many_dense_ones(file, monkeypatch, vector):
    monkeypatch.setattr(record_sample, "SAMPLED_ROWS", 2)
    dense = [{"type": 1, "values": v} for _, v in ROWS[:2]]
    path = file(with_vectors([*dense, SPARSE[0]], "features"))
    assert "line 3: key '山': expected 3 values in 'features', found a sparse" in refusal(
        vecconv.load, path, vector=vector
    )


@pytest.mark.parametrize("encoding", ["base64", "hex"])
@pytest.mark.parametrize("name", [">f4", "float16", "bfloat16", "float64", "int8", "int32"])
def test_bytes_of_another_type_must_be_named(file, name, encoding):
    stored = dtype_named(name)
    values = (WIDE * 30 if "int" in name else WIDE).astype(stored)
    path = file(with_vectors(encoded(values, stored, encoding)))
    message = refusal(vecconv.load, path)
    assert f"holds {encoding}" in message
    assert "--bytes-as" in message
    native = values.astype("f4") if name == ">f4" else values
    assert_table(vecconv.load(path, bytes_as=name), KEYS, native)
    assert_table(vecconv.load(path, bytes_as=name, dtype="float64"), KEYS, values.astype("f8"))


@pytest.mark.parametrize(
    "vectors",
    [
        encoded(WIDE, "<f4", "hex"),
        [{"dtype": "float32", "shape": [16], "data": text} for text in encoded(WIDE, "<f4")],
        [{"type": "Buffer", "data": list(row.tobytes())} for row in WIDE],
        [{"$binary": {"base64": text, "subType": "00"}} for text in encoded(WIDE, "<f4")],
    ],
)
@pytest.mark.parametrize("name", ["embedding", "contentVector"])
def test_bytes_of_float32(file, vectors, name):
    assert_table(vecconv.load(file(with_vectors(vectors, name))), KEYS, WIDE)


def test_fields_around_the_bytes_are_evidence(file):
    data = [{"id": k, "embedding": v} for k, v in zip(KEYS, encoded(WIDE, "<f4"), strict=True)]
    for stated, words in [({"dtype": "float16"}, "'dtype' says"), ({"dim": 32}, "'dim' says 32")]:
        path = file(json.dumps({**stated, "rows": data}))
        assert words in refusal(vecconv.load, path)
        assert_table(vecconv.load(path, bytes_as="float32"), KEYS, WIDE)


def test_bytes_among_lists(file, monkeypatch):
    lists, halves = VALUES.tolist(), encoded(VALUES, "<f2")
    assert "--bytes-as does not" in refusal(vecconv.load, file(with_vectors(lists)), bytes_as="f2")
    assert_table(vecconv.load(file(with_vectors([*halves[:2], lists[2]])), bytes_as="float16"))
    with warns("skipped: 1"):
        table = vecconv.load(file(with_vectors([*lists[:2], "none"])), on_bad_row="skip")
    assert_table(table, KEYS[:2], VALUES[:2])

    monkeypatch.setattr(record_sample, "SAMPLED_ROWS", 2)
    late_list = file(with_vectors([*halves[:2], lists[2]]))
    assert_table(vecconv.load(late_list, bytes_as="float16"), KEYS, VALUES.astype("f2"))
    inexact = file(with_vectors([*halves[:2], [0.1, 0.2, 0.3]]))
    assert "cannot hold these values" in refusal(vecconv.load, inexact, bytes_as="float16")
    assert_table(vecconv.load(file(with_vectors([*lists[:2], encoded(VALUES, "<f4")[2]]))))
    swapped = file(with_vectors([*lists[:2], encoded(VALUES, ">f4")[2]]))
    assert "line 3: key '山': expected 3 values" in refusal(vecconv.load, swapped)


@pytest.mark.parametrize("is_legacy", [False, True])
def test_bson_vectors_as_pymongo_writes_them(file, is_legacy):
    def path(*texts):
        new = [{"$binary": {"base64": text, "subType": "09"}} for text in texts]
        old = [{"$binary": text, "$type": "09"} for text in texts]
        return file(with_vectors(old if is_legacy else new))

    floats, integers, bits = "JwAAAAA/AACgvwAAAEA=", "AwAB/n8=", "EAf/gA=="
    assert_table(vecconv.load(path(*[floats] * 3)), KEYS, VALUES[[0, 0, 0]])
    assert_table(vecconv.load(path(*[integers] * 3)), KEYS, np.int8([[1, -2, 127]] * 3))
    assert "--bytes-as uint8" in refusal(vecconv.load, path(*[bits] * 3))
    assert vecconv.load(path(*[bits] * 3), bytes_as="uint8").vectors[0].tolist() == [255, 128]
    assert "says that it holds" in refusal(vecconv.load, path(*[floats] * 3), bytes_as="int8")
    assert "of another type" in refusal(vecconv.load, path(floats, floats, integers))


@pytest.mark.parametrize("name", ["bbox", "sort", "inputIds"])
def test_other_lists_are_read_only_on_request(file, name):
    path = file(with_vectors(VALUES.tolist(), name))
    assert f"--vector {name}" in refusal(vecconv.load, path)
    assert_table(vecconv.load(path, vector=name))


def test_integers_under_an_unusual_name_warn(file):
    with warns("'counts', which has only integers"):
        assert vecconv.load(file(with_vectors([[1, 2]] * 3, "counts"))).vectors.shape == (3, 2)


@pytest.mark.parametrize(
    "unusable",
    [
        {"embedding": "a.npy"},
        {"embedding": {"model": "m"}},
        {"embeddings": [{"model": "m"}]},
        {"titleVector": None},
    ],
)
def test_no_list_stands_in_for_an_unusable_vector(file, unusable):
    path = file(with_vectors(VALUES.tolist(), "scores", **unusable))
    assert repr(next(iter(unusable))) in refusal(vecconv.load, path)
    assert_table(vecconv.load(path, vector="scores"))


def test_columns_that_resemble_vectors_stay_columns(file):
    others = {"vector": "word2vec", "odds": {"0": 0.25, "1": 0.75}, "has_embedding": True}
    table = vecconv.load(file(with_vectors(VALUES.tolist(), **others)))
    assert_table(table)
    assert {name: column[0] for name, column in table.columns.items()} == others


def with_ids(ids, name="id"):
    return lines({name: i, "lang": k, "emb": v} for i, (k, v) in zip(ids, ROWS, strict=True))


UUID = "00000000-0000-0000-0000-000000000005"


@pytest.mark.parametrize(
    ("ids", "wanted"),
    [
        ([1.0, 2.0, 9e15], [1, 2, 9 * 10**15]),
        ([{"$numberLong": str(2**63 - 1)}, {"$numberInt": "-2"}, 3], [2**63 - 1, -2, 3]),
        ([{"$numberDouble": f"{n}.0"} for n in (1, 2, 3)], [1, 2, 3]),
        ([{"$oid": "0" * 23 + n} for n in "123"], ["0" * 23 + n for n in "123"]),
        (
            [{"$binary": {"base64": "A" * 20 + "BQ==", "subType": "04"}}, {"$uuid": "b"}, "c"],
            [UUID, "b", "c"],
        ),
    ],
)
def test_ids_in_other_forms(file, tmp_path, ids, wanted):
    vecconv.convert(file(with_ids(ids, "_id")), tmp_path / "out.ndjson")
    found = [record["_id"] for record in read_lines(tmp_path / "out.ndjson")]
    assert repr(found) == repr(wanted)


@pytest.mark.parametrize(
    ("ids", "words"),
    [
        ([None] * 3, "holds only nulls"),
        ([1.0, None, 3.0], "line 2: the key in 'id' is null"),
        ([0.5, 1.0, 2.0], "0.5, which is no whole number"),
        ([1.0, 2.0, 2.0**53], "may have been rounded"),
        ([{"shard": 1}] * 3, "holds objects"),
        ([[1], [2], [3]], "holds lists"),
    ],
)
def test_no_field_stands_in_for_an_unusable_id(file, ids, words):
    path = file(with_ids(ids))
    assert words in refusal(vecconv.load, path)
    assert_table(vecconv.load(path, key="lang"))
    assert_table(vecconv.load(path, key=""), None)


def test_nor_for_one_that_is_nested(file):
    path = file(lines({"lang": k, "doc": {"id": None, "embedding": v}} for k, v in ROWS))
    assert "holds only nulls" in refusal(vecconv.load, path)


def test_our_own_key_name_reads_back(file, tmp_path):
    source = file(with_vectors(VALUES.tolist(), kind="w"))
    vecconv.convert(source, tmp_path / "out.ndjson", key_name="doc", verify=True)
    table = vecconv.load(tmp_path / "out.ndjson")
    assert_table(table)
    assert table.columns == {"kind": ["w"] * 3}
