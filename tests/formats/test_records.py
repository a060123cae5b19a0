import base64
import json
import tracemalloc

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import vecconv
from tests.support import (
    KEYS,
    VALUES,
    any_warnings,
    assert_table,
    random_table,
    refusal,
    warns,
)
from vecconv.formats.records import sample as record_sample
from vecconv.formats.records import scan as record_scan
from vecconv.formats.records import syntax as record_syntax

ROWS = list(zip(KEYS, VALUES.tolist(), strict=True))
RECORDS = [{"id": key, "embedding": values, "text": '"embedding": [9]}'} for key, values in ROWS]


def lines(records, **style):
    return "".join(json.dumps(record, **style) + "\n" for record in records)


def read_lines(path):
    return list(map(json.loads, path.read_bytes().splitlines()))


def as_base64(values):
    return base64.b64encode(np.array(values, "<f4").tobytes()).decode()


def response(*vectors):
    data = [{"object": "embedding", "index": n, "embedding": v} for n, v in enumerate(vectors)]
    return {"object": "list", "data": data[::-1], "model": "m", "usage": {"total_tokens": 3}}


def answered(key, *vectors):
    reply = {"status_code": 200, "request_id": "r", "body": response(*vectors)}
    return {"id": "batch_req", "custom_id": key, "response": reply, "error": None}


LINES = lines(RECORDS)
LAYOUTS = {
    "lines": LINES,
    "windows": "\ufeff\r\n" + LINES.replace("\n", "\r\n\r\n").rstrip(),
    "array": json.dumps(RECORDS),
    "pretty array": json.dumps(RECORDS, indent=2, ensure_ascii=False) + "\n",
    "arrays": lines([RECORDS[:2], RECORDS[2:]]),
    "pretty records": lines(RECORDS, indent="\t"),
    "one line": LINES.replace("\n", ""),
    "commas": LINES.replace("\n", ",\n"),
    "vector first": lines({"embedding": v, "id": k} for k, v in ROWS),
    "other names": lines({"Word": k, "向量": v} for k, v in ROWS),
    "other lists": lines({"t": [1, [2], "]"], "n": [7], "id": k, "Vector": v} for k, v in ROWS),
    "nested": lines({"_id": k, "_source": {"pages": [1], "vector": v}} for k, v in ROWS),
    "wrapped": json.dumps({"space": "s", "vectors": [{"id": k, "values": v} for k, v in ROWS]}),
    "base64": lines({"id": k, "embedding": as_base64(v)} for k, v in ROWS),
    "base64 and lists": lines({"id": k, "emb": v if k == "élm" else as_base64(v)} for k, v in ROWS),
    "list in a string": lines({"id": k, "embedding": str(v)} for k, v in ROWS),
    "batch": lines(answered(k, v) for k, v in ROWS),
    "pretty batch": lines((answered(k, as_base64(v)) for k, v in ROWS), indent=1),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(file, kernel, chunk_bytes, layout):
    for name, size in [("in.json", 1), ("in.jsonl", 50), ("nameless", 4096)]:
        chunk_bytes(size)
        path = file(LAYOUTS[layout], name)
        assert_table(vecconv.load(path, threads=1))
        assert vecconv.inspect(path).format == "records"


def test_other_encodings(file):
    text = lines(RECORDS, ensure_ascii=False)
    assert_table(vecconv.load(file(text.encode("utf-16")), encoding="utf-16"))
    assert "--encoding" in refusal(vecconv.load, file(text.encode("gbk"), "in.ndjson"))


@pytest.mark.parametrize(
    ("text", "name", "format", "keys"),
    [
        ('{"v": [1, 2]}\n{"v": [3, 4]}\n', "a.jsonl", "records", None),
        ('{"a": [1, 2]}\n{"a": [3, 4]}\n{"b": [5, 6]}\n', "a.ndjson", "jsonl", ["a", "a", "b"]),
        ('{"embedding": [1, 2]}\n{"id": [3, 4]}\n', "a.ndjson", "jsonl", ["embedding", "id"]),
        ('{"embedding": [1, 2]}\n', "a.jsonl", "jsonl", ["embedding"]),
        ('{"embedding": [1, 2]}\n', "a.ndjson", "records", None),
        ('{"king": [1, 2]}\n', "a.ndjson", "jsonl", ["king"]),
        ('{"id": [1, 2], "embedding": [3, 4]}', "a.ndjson", "json", ["id", "embedding"]),
        ('{"embedding": [3, 4], "id": 1}', "a.json", "records", ["1"]),
        ('{"word": "a", "features": [3, 4]}', "a.json", "records", ["a"]),
        ('{"n": [1], "vector": [3, 4]}\n' * 2, "a.json", "records", None),
        ('2 2\n{"v": [1, 2]}\n{"v": [3, 4]}\n', "a.jsonl", "jsonl", ["v", "v"]),
    ],
)
def test_telling_the_json_formats_apart(file, text, name, format, keys):
    with any_warnings():
        found = vecconv.inspect(file(text, name))
    assert (found.format, found.first_keys) == (format, keys)


def test_a_damaged_table_of_lists_is_not_taken_for_a_record(file):
    path = file('{"vector": [1, 2], "b": "oops", "c": [3, 4]}', "a.json")
    assert "found '\"oops\"' for the key 'b'" in refusal(vecconv.load, path)


@pytest.mark.parametrize("indent", [None, 1])
def test_values_are_rounded_once(file, kernel, indent):
    text = lines([{"id": "a", "embedding": [7.038531e-26, 0.1]}], indent=indent)
    assert vecconv.load(file(text)).vectors.view("u4")[0, 0] == 0x15AE43FD
    assert vecconv.load(file(text), dtype="float64").vectors.tolist() == [[7.038531e-26, 0.1]]


def test_choosing_fields(file):
    path = file(
        lines({"m": {"k": k}, "x": "1", "y": "2", "a": {"p": v}, "b": [1]} for k, v in ROWS)
    )
    assert_table(vecconv.load(path), None)
    assert "those that can: 'a.p', 'b'" in refusal(vecconv.load, path, vector="c")
    assert_table(vecconv.load(path, vector="a.p", key="m.k"))
    assert_table(vecconv.load(path, vector="a.p", key=""), None)


def test_a_plain_response_is_in_the_order_of_its_inputs(file):
    path = file(json.dumps(response(*VALUES.tolist()), indent=2))
    assert_table(vecconv.load(path), None)
    assert_table(vecconv.load(path, keys_file=file("\n".join(KEYS), "keys")))
    damaged = file(path.read_text().replace('"index": 2', '"index": 1'))
    assert "expected the indexes 0 to 2" in refusal(vecconv.load, damaged)


def test_several_embeddings_in_one_request(file):
    path = file(lines([answered("a", ROWS[0][1]), answered("b", ROWS[1][1], ROWS[2][1])]))
    with warns("share a record.*: 2"):
        assert_table(vecconv.load(path), ["a", "b:0", "b:1"])
    first = vecconv.load(path, vector="response.body.data[0].embedding")
    assert_table(first, ["a", "b"], VALUES[:2])


@pytest.mark.parametrize(
    "failure",
    [
        {"response": None, "error": {"code": "expired", "message": "Too late"}},
        {"response": {"status_code": 400, "body": {"error": {"message": "Too late"}}}},
    ],
)
def test_failed_requests(file, failure):
    failed = lines([{"id": "batch_req", "custom_id": "x", **failure}])
    for text in (failed, failed + LAYOUTS["batch"]):
        message = refusal(vecconv.load, file(text))
        assert "line 1: the request 'x' failed" in message
        assert "Too late" in message
    with warns("bad rows skipped: 1"):
        assert_table(vecconv.load(file(failed + LAYOUTS["batch"]), on_bad_row="skip"))


def test_the_envelope_of_a_batch_travels_only_if_kept(file, tmp_path):
    vecconv.convert(file(LAYOUTS["batch"]), tmp_path / "a.jsonl")
    assert read_lines(tmp_path / "a.jsonl") == [{"custom_id": k, "embedding": v} for k, v in ROWS]
    vecconv.convert(file(LAYOUTS["batch"]), tmp_path / "b.jsonl", keep="response.body.model")
    assert read_lines(tmp_path / "b.jsonl")[0]["response.body.model"] == "m"


BAD_RECORDS = {
    '{"id": "x", "embedding": null}': "found null",
    '{"id": "x"}': "in 'embedding', found null",
    '{"id": "x", "embedding": []}': "an empty list",
    '{"id": "x", "embedding": {"term": 0.5}}': "sparse",
    '{"id": "x", "embedding": {"indices": [1, 2, 3], "values": [1, 2, 3]}}': "sparse",
    '{"id": "x", "embedding": [0.25, 0.75]}': "key 'x': expected 3 values, found 2",
    '{"id": "x", "embedding": [1]}': "expected 3 values, found 1",
    '{"id": "x", "embedding": [1, null, 3]}': "value 2 of 3, found 'null'",
    '{"id": "x", "embedding": [null, 2, 3]}': "value 1 is null",
    '{"id": "x", "embedding": [[1, 2, 3], [4, 5, 6]]}': "a list of 2 vectors",
    '{"id": "x", "embedding": [1, 2, 1e309]}': "too large for float64",
    '{"id": "x", "embedding": "AAAAPw=="}': "found 'AAAAPw=='",
    '{"id": "x", "embedding": "n/a"}': "found 'n/a'",
    '{"id": null, "embedding": [1, 2, 3]}': "the key in 'id' is null",
    '{"id": 1.5, "embedding": [1, 2, 3]}': "the key in 'id' is 1.5",
    "null": "expected a JSON object",
}


@pytest.mark.parametrize("bad", BAD_RECORDS)
def test_bad_records_are_refused_or_skipped(file, kernel, bad):
    texts = [json.dumps(RECORDS[0]), bad, *map(json.dumps, RECORDS[1:])]
    for text, place in [("\n".join(texts), "line 2: "), (f"[{','.join(texts)}]", "record 2 (b")]:
        message = refusal(vecconv.load, file(text))
        assert place in message
        assert BAD_RECORDS[bad] in message
        assert_table(vecconv.load(file(text), limit=1), KEYS[:1], VALUES[:1])
        with warns("bad rows skipped: 1"):
            assert_table(vecconv.load(file(text), on_bad_row="skip"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LINES[:-30], "line 3: expected a record"),
        (LINES.replace('"id": "\\u00e9lm",', '"id" 1,'), "line 2: not valid JSON"),
        (LAYOUTS["array"][:-1], "before the array is closed"),
        (LAYOUTS["array"][:-30], "before the record is closed"),
        (LAYOUTS["array"] + "x", "expected a record, found ']x'"),
        (
            LINES + '{"a":' * 200_000 + "1" + "}" * 200_000,
            "line 4: the record is nested too deeply",
        ),
        (LINES + "[1," * 200_000 + "]", "line 4"),
        ('{"id": "a", "n": [1], "vector": {"term": 2}}\n' * 2, "'vector' holds sparse vectors"),
        ('{"id": "a", "n": [1], "vector": null}\n' * 2, "'vector' holds only nulls"),
        ('{"id": "a", "text": "b"}\n' * 2, "no field that holds vectors"),
        ("[]", "found no JSON records"),
    ],
    ids=lambda value: value[-30:],
)
def test_refusals(file, text, message):
    assert message in refusal(vecconv.load, file(text, "in.ndjson"))


def test_only_lines_can_be_read_past_broken_json(file):
    cut = '{"id": "x", "embedding": [1, 2\n'
    with warns("bad rows skipped: 1"):
        assert_table(vecconv.load(file(cut + LINES), on_bad_row="skip"))
    array = LAYOUTS["array"].replace("}, {", "}, " + cut + "{", 1)
    assert "record 2" in refusal(vecconv.load, file(array), on_bad_row="skip")


def test_a_record_without_end_is_refused(file, monkeypatch, chunk_bytes):
    monkeypatch.setattr(record_syntax, "MAX_ROW_BYTES", 1000)
    chunk_bytes(300)
    assert "line 4: the record is over" in refusal(vecconv.load, file(LINES + "{" + " " * 5000))


def test_skipping_keeps_a_key_file_in_step(file):
    path = file(lines({"embedding": v} for v in [ROWS[0][1], None, ROWS[1][1], ROWS[2][1]]))
    with warns("skipped: 1"):
        table = vecconv.load(path, keys_file=file("oak\nx\nélm\n山\n", "k"), on_bad_row="skip")
    assert_table(table)


@pytest.mark.parametrize(
    "ids", [[7, 2**53 + 1, 2**63 + 5], [-1, 2**64, 10**30], ["007", "7", "-0"]]
)
def test_ids_keep_their_kind_and_every_digit(file, tmp_path, ids):
    records = [{"id": i, "embedding": v, "n": i} for i, (_, v) in zip(ids, ROWS, strict=True)]
    assert vecconv.load(file(lines(records))).keys == list(map(str, ids))
    vecconv.convert(file(lines(records)), tmp_path / "out.ndjson")
    assert read_lines(tmp_path / "out.ndjson") == records


CELLS = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text('[]{}",:\\1 é\n'),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["id", "[", "x"]), inner)
    ),
    max_leaves=8,
)


@settings(max_examples=150)
@given(cells=st.lists(CELLS, min_size=4, max_size=4), array=st.booleans())
def test_any_other_cells_travel(file, tmp_path, cells, array):
    records = [{"a": cells[n], "id": n, "embedding": [0.5, n], "b": cells[n + 2]} for n in (0, 1)]
    path = file(json.dumps(records, indent=1) if array else lines(records))
    vecconv.convert(path, tmp_path / "out.ndjson", overwrite=True)
    assert read_lines(tmp_path / "out.ndjson") == records


@pytest.fixture
def late(file, monkeypatch, chunk_bytes):
    monkeypatch.setattr(record_sample, "SAMPLED_ROWS", 2)
    chunk_bytes(20)
    return file(lines([*RECORDS[:2], {**RECORDS[2], "late": [1, 2.5]}, RECORDS[0] | {"id": "x"}]))


@pytest.mark.parametrize("name", ["a.ndjson", "a.csv", "a.parquet"])
@pytest.mark.parametrize("options", [{}, {"on_bad_row": "skip"}, {"shard_rows": 2}])
def test_a_field_that_turns_up_late_is_kept(late, tmp_path, name, options):
    (tmp_path / "out").mkdir()
    vecconv.convert(late, tmp_path / "out" / name, verify=True, **options)
    with any_warnings():
        tables = vecconv.load(late), vecconv.load(tmp_path / "out")
    assert [table.columns["late"] for table in tables] == [[None, None, [1, 2.5], None]] * 2


def test_a_late_field_is_accounted_for(late, tmp_path, monkeypatch):
    assert vecconv.inspect(late).columns[-1] == "late"
    vecconv.convert(late, tmp_path / "a.npy")
    assert vecconv.load(tmp_path / "a.npy").columns["late"] == [None, None, [1, 2.5], None]
    monkeypatch.setattr(record_scan, "_MOST_LATE_FIELDS", 0)
    assert "such as 'late'; name those to carry with --keep" in refusal(vecconv.load, late)
    assert not vecconv.load(late, keep="").columns
    with warns("no field 'late'"):
        assert vecconv.load(late, keep="late").columns == {"late": [None, None, [1, 2.5], None]}


@pytest.mark.parametrize("options", [{}, {"duplicates": "last"}, {"select": ["a", "b"]}])
def test_json_to_json_leaves_nested_values_as_they_were(file, tmp_path, options):
    metas = (
        '{"n":1,"x":1.0,"list":[1,2.5,"a",null,{}],"big":123456789012345678901234567890}',
        '{"other":{"pi":3.14159265358979323846264,"far":1e999},"odd":"\\ud800"}',
    )
    text = "".join(
        f'{{"id":"{key}","embedding":[0.5,1.5],"meta":{meta}}}\n'
        for key, meta in zip("ab", metas, strict=True)
    )
    vecconv.convert(file(text), tmp_path / "out.ndjson", verify=True, **options)
    assert (tmp_path / "out.ndjson").read_text() == text


def test_nan_in_another_column_is_reported(file, tmp_path):
    paths = file(LINES.replace('"text"', '"x": NaN, "t"')), tmp_path / "out.ndjson"
    assert "become null; pass --allow-loss" in refusal(vecconv.convert, *paths)
    vecconv.convert(*paths, allow_loss=True)
    assert read_lines(tmp_path / "out.ndjson")[0]["x"] is None


def test_a_column_cannot_take_the_keys_name(file, tmp_path):
    path, out = file(lines({"id": 1, "w": k, "vector": v} for k, v in ROWS)), tmp_path / "o.ndjson"
    assert "--key-name" in refusal(vecconv.convert, path, out, key="w", keep_names=False)
    vecconv.convert(path, out, key="w", key_name="word", vector_name="v")
    assert vecconv.load(out).keys[0] == "oak"
    assert read_lines(out)[0] == {"word": "oak", "v": ROWS[0][1], "id": 1}


def test_what_a_jsonl_name_means(file, tmp_path):
    def written(text, **options):
        return vecconv.convert(file(text), tmp_path / "o.jsonl", overwrite=True, **options)

    plain = lines({"id": k, "embedding": v} for k, v in ROWS)
    keyed = lines({k: v} for k, v in ROWS)
    assert written(plain).target_format == "records"
    assert written(plain, target_format="jsonl").target_format == "jsonl"
    assert written(plain, header=True).target_format == "jsonl"
    assert written(keyed).target_format == "jsonl"
    assert written(keyed, key_name="word").target_format == "records"


def test_polars_and_json_read_ours_and_we_read_theirs(tmp_path):
    keys, vectors = random_table(50, 33)
    path = tmp_path / "a.ndjson"
    vecconv.save(path, vectors, keys)
    frame = pl.read_ndjson(path, schema={"id": pl.String, "embedding": pl.List(pl.Float32)})
    for records in (frame.to_dicts(), read_lines(path)):
        assert [record["id"] for record in records] == keys
        assert np.array_equal(np.float32([record["embedding"] for record in records]), vectors)
    for write in (frame.write_ndjson, frame.write_json):
        write(path)
        assert_table(vecconv.load(path), keys, vectors)


def test_a_nested_field_can_be_added_to_the_usual_columns(file):
    path = file('{"id":"a","embedding":[0.5],"text":"t","meta":{"page":3}}\n', "in.ndjson")
    columns = vecconv.load(path, keep="*,meta.page").columns
    assert columns == {"text": ["t"], "meta": [{"page": 3}], "meta.page": [3]}


def test_writing_many_small_cells_takes_little_memory(tmp_path):
    vectors, columns = np.ones((2000, 2), np.float32), {f"c{n}": [n] * 2000 for n in range(30)}
    vecconv.save(tmp_path / "warm.ndjson", vectors[:1], columns={"c": [1]})
    tracemalloc.start()
    try:
        vecconv.save(tmp_path / "a.ndjson", vectors, columns=columns)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 40 << 20  # orjson's own bytes for each cell would take 240 MB
    assert vecconv.load(tmp_path / "a.ndjson").columns == columns


def test_a_field_for_each_value_is_rounded_once(file):
    text = '{"id": "%s", "d0": 1.00000005960464477539063, "d1": 2, "n": 3}\n'
    table = vecconv.load(file(text % "a" + text % "b", "in.ndjson"), dtype="float32")
    assert table.vectors.tolist() == [[1 + 2**-23, 2]] * 2
    assert table.columns == {"n": [3, 3]}
