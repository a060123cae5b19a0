"""Keys and other columns on their way between the formats that hold columns."""

import json
from datetime import UTC, date, datetime
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import vecconv
from tests.support import VALUES, any_warnings, assert_table, refusal, warns
from vecconv.formats.parquet import writing as parquet_writing

SUFFIXES = ("csv", "tsv", "parquet", "ndjson")
PAIRS = list(product(SUFFIXES, repeat=2))
EMBEDDING = pa.array(VALUES.tolist(), pa.list_(pa.float32()))
COLUMNS = {
    "code": ["007", "", None],
    "digits": ["1", "2", "3"],
    "text": ['a,"b"\n', "x\ty", "true"],
    "count": [1, None, 2**62 + 1],
    "score": [1.0, None, 0.1],
    "seen": [True, None, False],
    "tags": [["a"], [], None],
    "spans": [[1, 2], [3], None],
    "place": [{"page": 1}, None, {"page": 2}],
    "nothing": [None] * 3,
}
TIMES = {
    "day": [date(2024, 2, 29), None, date(1999, 1, 1)],
    "local": [datetime(2024, 2, 29, 1, 2, 3, 4), None, datetime(2024, 2, 29)],
    "utc": [datetime(2024, 2, 29, 1, 2, 3, tzinfo=UTC), None, None],
}


def by_way_of(folder, table, suffixes, **options):
    """The table as pyarrow reads it after a conversion to each format in turn."""
    pq.write_table(table, path := folder / "in.parquet")
    for step, suffix in enumerate((*suffixes, "parquet")):
        vecconv.convert(path, path := folder / f"{step}.{suffix}", **options)
    return pq.read_table(path)


@pytest.mark.parametrize("suffixes", PAIRS, ids="-".join)
@pytest.mark.parametrize(
    "ids",
    [
        pa.array([1, -2, 2**63 - 1]),
        pa.array([0, 2**53 + 1, 2**64 - 1], pa.uint64()),
        pa.array(["007", "1", "2"]),
        pa.array(["1", "007", "NA"]),
        pa.array(["1", "2", "3"]),
    ],
    ids=lambda ids: str(ids.to_pylist()),
)
def test_ids_and_columns_keep_their_values_and_types(tmp_path, suffixes, ids):
    table = pa.table({"id": ids, "embedding": EMBEDDING, **COLUMNS})
    assert by_way_of(tmp_path, table, suffixes).equals(table)


@pytest.mark.parametrize("suffixes", PAIRS, ids="-".join)
def test_keep_narrows_the_columns(tmp_path, suffixes):
    table = pa.table({"id": [1, 2, 3], "embedding": EMBEDDING, **COLUMNS})
    pq.write_table(table, tmp_path / "in.parquet")
    wide, narrow = (tmp_path / f"{step}.{suffix}" for step, suffix in enumerate(suffixes))
    vecconv.convert(tmp_path / "in.parquet", wide)
    vecconv.convert(wide, narrow, keep="count,code")
    (batch,) = vecconv.batches(narrow)
    found = {name: list(column) for name, column in batch.columns.items()}
    assert found == {"count": COLUMNS["count"], "code": COLUMNS["code"]}


@pytest.mark.parametrize("suffix", ["csv", "tsv"])
def test_dates_and_time_stamps_come_back_from_csv(tmp_path, suffix):
    table = pa.table({"id": [1, 2, 3], "embedding": EMBEDDING, **TIMES})
    assert by_way_of(tmp_path, table, [suffix]).equals(table)


def test_time_stamps_with_and_without_a_zone_become_plain_text(file, tmp_path):
    stamps = ["2024-02-29T01:02:03", "2024-02-29T01:02:03+00:00"]
    path = file("id,d0,at\na,0.5,{}\nb,1.5,{}\n".format(*stamps), "in.csv")
    with warns("the type datetime were written as text"):
        vecconv.convert(path, tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet")["at"].to_pylist() == stamps


@pytest.fixture(params=["x", "007"])
def late_text(request, file):
    """Integer ids and dates for longer than the reader looks ahead, and then text."""
    ids = [*map(str, range(10_050)), request.param]
    days = ["2024-02-29"] * 10_050 + ["unknown"]
    rows = (f"{id},0.5,1.5,{day}\n" for id, day in zip(ids, days, strict=True))
    return file("id,d0,d1,day\n" + "".join(rows), "in.csv"), ids, days


@pytest.mark.parametrize("format", ["pgvector", "pgvector-bin", "npz", "vecl", "tsv"])
def test_a_late_text_id_is_kept(late_text, tmp_path, format):
    path, ids, _ = late_text
    with any_warnings():
        vecconv.convert(path, tmp_path / "out", target_format=format)
    assert_table(vecconv.load(tmp_path / "out"), ids, np.float32([[0.5, 1.5]] * len(ids)))


def test_late_text_makes_text_of_what_parquet_has_written(
    late_text, tmp_path, chunk_bytes, monkeypatch
):
    path, ids, days = late_text
    chunk_bytes(1 << 15)
    monkeypatch.setattr(parquet_writing, "GROUP_BYTES", 1 << 15)
    with warns("the type date were written as text"):
        vecconv.convert(path, tmp_path / "out.parquet")
    table = pq.read_table(tmp_path / "out.parquet")
    assert (table["id"].to_pylist(), table["day"].to_pylist()) == (ids, days)


def test_a_late_text_id_is_a_string_among_integers_in_records(late_text, tmp_path):
    path, ids, _ = late_text
    vecconv.convert(path, tmp_path / "out.ndjson")
    lines = (tmp_path / "out.ndjson").read_text().splitlines()
    assert [json.loads(line)["id"] for line in lines] == [*map(int, ids[:-1]), ids[-1]]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("in.tsv", "a\t\\N\nb\t[1,2]\nc\t[1,2]\n"),
        ("in.tsv", "a\tNULL\nb\t[1, 2]\nc\t[1, 2]\n"),
        ("in.csv", 'a,None\nb,"[1, 2]"\nc,"[1, 2]"\n'),
        ("in.csv", "a,NA\nb,1.5\nc,2.5\n"),
        ("in.csv", "a,#N/A\nb,1.5\nc,2.5\n"),
        ("in.csv", "#DIV/0!,1.5,2\n0.5,1.5,2\n0.5,2.5,2\n"),
        ("in.tsv", "#VALUE!\t1.5\t2\n0.5\t1.5\t2\n0.5\t2.5\t2\n"),
    ],
)
def test_a_missing_value_on_line_1_makes_it_no_header_or_comment(file, name, text):
    assert refusal(vecconv.load, file(text, name)).startswith(f"{name}: line 1: ")
    with warns("bad rows skipped: 1"):
        assert len(vecconv.load(file(text, name), on_bad_row="skip")) == 2


@pytest.mark.parametrize("format", [None, "tsv"])
def test_commas_inside_lists_separate_no_cells(file, format):
    path = file("a\t[1,2]\nb\t[1,2,3]\nc\t[1,2]\n", "in")
    assert "line 2: expected 2 values, found 3" in refusal(vecconv.load, path, format=format)


def test_a_list_alone_on_each_line(file):
    path = file("".join(f"{row}\n" for row in VALUES.tolist()), "in.jsonl")
    assert_table(vecconv.load(path), None)


def test_lists_that_csv_would_cut_are_refused(file):
    path = file("id,embedding\na,[0.5,1.5,2.5,3.5]\nb,[0.5,1.5,2.5,3.5]\n", "in.csv")
    assert "put each list in quotes" in refusal(vecconv.load, path, key="column 1")


def test_the_key_d0_makes_no_header(file):
    assert vecconv.load(file("d0\t[1,2]\nd1\t[1,2]\n", "in")).keys == ["d0", "d1"]


def test_backslashes_in_what_may_be_tsv_are_not_unescaped_in_silence(file):
    path = file("C:\\new\t[1,2]\nb\t[1,2]\n", "in.tsv")
    with warns("--from tsv keeps them"):
        assert vecconv.load(path).keys == ["C:\new", "b"]
    assert vecconv.load(path, format="pgvector").keys == ["C:\new", "b"]
    assert vecconv.load(path, format="tsv").keys == ["C:\\new", "b"]


def test_records_under_a_comment_are_not_taken_for_csv(file):
    path = file('// exported\n{"id":"a","embedding":[0.5,1.5,2.5]}\n', "in.jsonl")
    assert "line 1: expected a JSON object" in refusal(vecconv.load, path)


@pytest.mark.parametrize("cell", [["0.5"], {"a": 0.5}, True, None])
def test_token_ids_do_not_stand_in_for_unreadable_vectors_in_parquet(tmp_path, cell):
    path = tmp_path / "in.parquet"
    pq.write_table(pa.table({"id": ["a"], "embedding": [cell], "input_ids": [[1, 2, 3]]}), path)
    assert "'embedding'" in refusal(vecconv.load, path)
    assert vecconv.load(path, vector="input_ids").vectors.tolist() == [[1, 2, 3]]


@pytest.mark.parametrize("cell", ["failed", ""])
def test_other_numbers_do_not_stand_in_for_unreadable_vectors_in_csv(file, cell):
    path = file(f"id,embedding,lat,lon\na,{cell},1.5,2.5\nb,{cell},1.5,3.5\n", "in.csv")
    assert "'embedding'" in refusal(vecconv.load, path)
    assert vecconv.load(path, vector="lat,lon").vectors.tolist() == [[1.5, 2.5], [1.5, 3.5]]


@pytest.mark.parametrize("rows", [[[0.5, 1.5], [1, 2]], [["a", [0.5, 1.5]], ["b", [1, 2]]]])
def test_the_index_beside_a_table_in_json_is_not_taken_for_a_vector(file, rows):
    path = file(json.dumps({"columns": ["a", "b"], "index": [0, 1], "data": rows}), "in.json")
    assert vecconv.load(path).vectors.tolist() == [[0.5, 1.5], [1, 2]]
