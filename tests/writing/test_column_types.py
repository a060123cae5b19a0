"""Types are settled once for a whole output."""

import io
import json
import subprocess
import sys

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import vecconv
from tests.columns import table_with
from tests.support import any_warnings, remarks, warns

SCORES = [None, None, 1, 2, 2.5, 3]


def records(**columns):
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    return "".join(json.dumps({"embedding": [0.5, 2.0], **row}) + "\n" for row in rows)


def schemas_in(folder):
    return {pq.read_schema(path) for path in folder.glob("*.parquet")}


@pytest.mark.parametrize("size", [20, 1 << 20])
@pytest.mark.parametrize("piped", [False, True])
def test_parts_have_one_schema(file, tmp_path, chunk_bytes, monkeypatch, size, piped):
    chunk_bytes(size)
    text, out = records(id=[1, 2, 3, 4, 5, 2**63], score=SCORES), tmp_path / "out"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    vecconv.convert("-" if piped else file(text), f"{out}/", target_format="parquet", shard_rows=2)
    (schema,) = schemas_in(out)
    assert (schema.field("id").type, schema.field("score").type) == (pa.uint64(), pa.float64())
    assert (
        pl.read_parquet(out)["score"].to_list() == pq.read_table(out)["score"].to_pylist() == SCORES
    )


@pytest.mark.parametrize("size", [20, 1 << 20])
@pytest.mark.parametrize("last", ["x", {"a": 1}])
def test_a_field_whose_name_is_not_unicode_makes_text(file, tmp_path, chunk_bytes, size, last):
    chunk_bytes(size)
    source = file(records(id=[1, 2, 3], m=[{"\ud800": 1}, {"a": 1}, last]), "in.jsonl")
    with remarks("no Parquet type holds all of 'm'; written as text"):
        vecconv.convert(source, tmp_path / "out.parquet")
    assert json.loads(pq.read_table(tmp_path / "out.parquet")["m"][0].as_py()) == {"\ud800": 1}


@pytest.mark.parametrize("workers", [1, 2])
def test_shards_converted_one_by_one_have_one_schema(file, tmp_path, workers):
    (tmp_path / "in").mkdir()
    for n in range(3):
        more = {"meta": [{"page": 1}, {"title": "a"}]} if n == 1 else {}
        file(records(id=[2 * n, 2 * n + 1], score=SCORES[2 * n :][:2], **more), f"in/{n}.jsonl")
    places, options = (tmp_path / "in", f"{tmp_path}/out/"), {"workers": workers, "resume": True}
    for resumed in (0, 3):
        with warns("the column 'meta' is not in .*0.jsonl and 1 more, and is null there"):
            assert vecconv.convert(*places, target_format="parquet", **options).resumed == resumed
        assert len(schemas_in(tmp_path / "out")) == 1
    assert pl.read_parquet(tmp_path / "out/*.parquet")["score"].to_list() == SCORES
    # One more shard changes a type, so those that were finished are done again.
    file(records(id=[9], score=["high"], meta=[None]), "in/3.jsonl")
    with any_warnings():
        vecconv.convert(*places, target_format="parquet", **options)
    assert [schema.field("score").type for schema in schemas_in(tmp_path / "out")] == [pa.string()]


@pytest.mark.parametrize("target", ["all.parquet", "/"])
def test_typed_shards_get_the_type_that_holds_them_all(tmp_path, target):
    (tmp_path / "in").mkdir(), (tmp_path / "out").mkdir()
    first = table_with(n=pa.array([1, 2, 3], pa.int8()), at=pa.array([1, 2, 3], pa.timestamp("ns")))
    pq.write_table(first, tmp_path / "in/0.parquet")
    pq.write_table(table_with(n=[0.5, None, 1]), tmp_path / "in/1.parquet")
    with any_warnings():
        report = vecconv.convert(
            tmp_path / "in", f"{tmp_path}/out/{target}", target_format="parquet"
        )
    assert any("'n' is int8 only in part, so all of it is double" in w for w in report.warnings)
    (schema,) = schemas_in(tmp_path / "out")
    assert schema.field("at").type == pa.timestamp("ns")
    assert pq.read_table(tmp_path / "out")["n"].to_pylist() == [1, 2, 3, 0.5, None, 1]


def test_shards_that_no_type_holds_keep_their_values(tmp_path):
    for n, values in enumerate([[1, 2, 3], ["a", "b", "c"]]):
        pq.write_table(table_with(n=values), tmp_path / f"{n}.parquet")
    with warns("only its values are kept|duplicate keys"):
        assert vecconv.load(tmp_path).columns["n"] == [1, 2, 3, "a", "b", "c"]


def test_json_reaches_parquet_without_importing_pandas(file, tmp_path):
    meta = [{"n": -0.0, "ok": True, "tags": ["a", None]}, None, {"n": 1, "ok": None, "tags": None}]
    path, out = file(records(id=[1, 2, 3], meta=meta)), tmp_path / "a.parquet"
    code = "import sys, vecconv; vecconv.convert(*sys.argv[1:]); print('pandas' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code, path, out], text=True) == "False\n"
    assert repr(pq.read_table(out)["meta"].to_pylist()) == repr(meta).replace("1,", "1.0,")


def test_a_late_value_is_not_cut_to_the_type_of_another_shard(file, tmp_path):
    pq.write_table(pa.table({"embedding": [[0.5, 2.0]], "c": [1]}), tmp_path / "a.parquet")
    file(records(x=[0] * 1500) + records(x=[0], c=[2.5]), "b.jsonl")
    with any_warnings():
        assert vecconv.load(tmp_path).columns["c"] == [1, *[None] * 1500, 2.5]


@pytest.mark.parametrize("other", [pa.array([-1, 0, 1]), pa.array([0.5, 1, 2])])
def test_no_integer_is_too_large_for_joined_shards(tmp_path, other):
    large = pa.array(
        [2**63 + 1] * 3 if other.type == pa.int64() else [2**53 + 1] * 3,
        "uint64" if other.type == pa.int64() else "int64",
    )
    for n, values in enumerate([large, other]):
        pq.write_table(table_with(n=values), tmp_path / f"{n}.parquet")
    with any_warnings():
        assert vecconv.load(tmp_path).columns["n"] == large.to_pylist() + other.to_pylist()


def test_the_categories_of_all_shards_fit_their_index(tmp_path):
    (tmp_path / "in").mkdir()
    for n in range(2):
        keys = [f"{n}-{row}" for row in range(100)]
        labels = pa.array(keys).cast(pa.dictionary(pa.int8(), pa.string()))
        table = pa.table({"id": keys, "embedding": [[0.5]] * 100, "label": labels})
        pq.write_table(table, tmp_path / f"in/{n}.parquet")
    vecconv.convert(tmp_path / "in", tmp_path / "all.parquet")
    table = pq.read_table(tmp_path / "all.parquet")
    assert table["label"].to_pylist() == table["id"].to_pylist()
    assert vecconv.load(tmp_path / "in", select=["1-99", "0-99"]).columns["label"] == [
        "1-99",
        "0-99",
    ]


@pytest.mark.filterwarnings("ignore:.* as text")
@pytest.mark.parametrize("name", ["a.parquet", "a.csv", "a.vecl", "a.sqlite", "a.duckdb"])
@pytest.mark.parametrize(
    "number", ["3.14159265358979323846264", "1234567890.1234567891", "1234567891" * 3]
)
def test_a_long_number_keeps_its_digits(file, tmp_path, name, number):
    record = '{"id":"a","embedding":[0,1],"n":%s,"meta":{"x":%s}}\n'
    source = file(record % (number, number))
    vecconv.convert(source, tmp_path / name)
    vecconv.convert(tmp_path / name, tmp_path / "back.jsonl")
    assert (tmp_path / "back.jsonl").read_text().count(number) == 2
    (other := tmp_path / "other.jsonl").write_text(record % (number[:-1] + "2", number))
    assert not vecconv.diff(source, other, columns=True).equal


def test_resuming_settles_the_types_afresh(file, tmp_path):
    (tmp_path / "in").mkdir()
    places, options = (tmp_path / "in", f"{tmp_path}/out/"), {"workers": 1, "resume": True}
    file(records(id=[0], s=[1]), "in/0.jsonl")
    for value, kind in (("oops", pa.string()), (30, pa.int64()), (0.5, pa.float64())):
        file(records(id=[1], s=[value]), "in/1.jsonl")
        with any_warnings():
            vecconv.convert(*places, target_format="parquet", **options)
        assert [schema.field("s").type for schema in schemas_in(tmp_path / "out")] == [kind]
    # A record that is not understood means that its shard is converted again.
    for record in (tmp_path / "out/.vecconv").iterdir():
        facts = json.loads(record.read_text())
        record.write_text(
            json.dumps({name: facts[name] for name in ("origin", "output", "report")})
        )
    assert vecconv.convert(*places, target_format="parquet", **options).resumed == 0
    file(records(id=[2], s=[7]), "in/2.jsonl")
    vecconv.convert(*places, target_format="parquet", **options)
    assert [schema.field("s").type for schema in schemas_in(tmp_path / "out")] == [pa.float64()]
