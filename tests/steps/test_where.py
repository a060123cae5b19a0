import json

import numpy as np
import pyarrow.parquet as pq
import pytest

import vecconv
from tests.support import any_warnings, random_table, refusal, warns

KEYS, VECTORS = random_table(12, 4)
LANGS = ["de", "en", None] * 4
COLUMNS = {"lang": LANGS, "meta": [{"page": n % 5, "tags": ["x"] * (n % 2)} for n in range(12)]}


@pytest.fixture(params=["t.parquet", "t.jsonl", "t.csv", "t.vecl", "t.duckdb"])
def path(request, tmp_path):
    vecconv.save(tmp_path / request.param, VECTORS, KEYS, columns=COLUMNS)
    return tmp_path / request.param


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("meta.page < 3 AND lang = 'de'", [0, 6]),
        ("LANG IS NULL", [2, 5, 8, 11]),
        ("lang <> 'de'", [1, 4, 7, 10]),
        ("list_contains(meta.tags, 'x') AND id LIKE '%1'", [1, 11]),
        ("embedding[1] > 0.5", np.flatnonzero(VECTORS[:, 0] > 0.5).tolist()),
    ],
)
def test_rows_keep_their_order_and_columns(path, where, rows):
    table = vecconv.load(path, where=where)
    assert list(table.keys) == [KEYS[row] for row in rows]
    assert np.array_equal(table.vectors, VECTORS[rows])
    assert list(table.columns["meta"]) == [COLUMNS["meta"][row] for row in rows]


@pytest.mark.parametrize("read", [vecconv.load, vecconv.open])
def test_a_search_finds_only_those_rows(path, read):
    table = read(path)
    for where, rows in {
        "meta.page < 3 AND lang = 'de'": [0, 6],
        "id LIKE '%1'": [1, 11],
        "embedding[1] > 0.5": np.flatnonzero(VECTORS[:, 0] > 0.5),
        "true": range(12),
    }.items():
        found, wanted = table.similar(np.ones(4), top=12, where=where), {KEYS[n] for n in rows}
        assert found == [pair for pair in table.similar(np.ones(4), top=12) if pair[0] in wanted]


def test_a_condition_has_utc_and_locked_settings(path):
    where = "current_setting('TimeZone') = 'UTC' AND current_setting('lock_configuration')"
    assert [len(vecconv.load(path, where=where)) for _ in range(2)] == [12, 12]


def test_it_sees_columns_that_are_not_written(path, tmp_path):
    assert vecconv.convert(path, tmp_path / "o.npy", where="lang = 'de'", keep="").rows == 4
    vecconv.convert(path, tmp_path / "o.parquet", where="lang = 'de'", keep="meta")
    assert pq.read_schema(tmp_path / "o.parquet").names == ["id", "embedding", "meta"]


def test_a_misspelled_name_lists_the_columns(path):
    assert "the columns are 'id', 'lang', 'meta" in refusal(vecconv.load, path, where="lng = 'de'")
    assert "'meta.page', 'meta.tags'" in refusal(vecconv.load, path, where="meta.pge < 3")


def test_a_field_that_first_turns_up_late(file):
    records = [{"id": n, "vector": [0.5] * 200, "meta": {"a": 1}} for n in range(6000)]
    records[-2] |= {"meta": {"b": 2}, "late": True}
    path = file("\n".join(map(json.dumps, records)), "t.jsonl")
    for where in ("meta.b = 2", "late", "id = 5998", "meta.a IS NULL"):
        with any_warnings():
            assert list(vecconv.load(path, where=where).keys) == ["5998"]
    assert list(vecconv.load(path, where="id > 5997", keep="late").columns["late"]) == [True, None]
    with warns("no row has 'lat' for --keep"):
        vecconv.load(path, where="late", keep="lat")


def test_no_row_at_all(path):
    with warns("true for none of its rows"):
        assert len(vecconv.load(path, where="lang = 'fr'")) == 0


def test_it_reaches_no_file_and_is_one_expression(tmp_path, file):
    vecconv.save(path := tmp_path / "t.parquet", VECTORS, KEYS, columns=COLUMNS)
    secret, made = file("a\nde\n", "secret.csv"), tmp_path / "made.csv"
    where = f"lang IN (SELECT a FROM read_csv('{secret}'))"
    assert "disabled" in refusal(vecconv.load, path, where=where)
    for where in (f"true; COPY (SELECT 1) TO '{made}'", "true, false", "", "lang = "):
        assert "not one SQL expression" in refusal(vecconv.load, path, where=where)
    assert not made.exists()
    assert "Could not convert" in refusal(vecconv.load, path, where="lang::INT > 1")


def test_on_joined_columns_and_shard_by_shard(tmp_path, file):
    vecconv.save(tmp_path / "t.vec", VECTORS, KEYS)
    texts = file("id,n\n" + "".join(f"{key},{n}\n" for n, key in enumerate(KEYS)), "t.csv")
    assert list(vecconv.load(tmp_path / "t.vec", join=texts, where="n > 9").keys) == KEYS[10:]
    vecconv.save(f"{tmp_path}/in/", VECTORS, KEYS, columns=COLUMNS, format="parquet", shard_rows=6)
    vecconv.convert(
        tmp_path / "in",
        f"{tmp_path}/out/",
        target_format="vecl",
        where="lang = 'en'",
        keep="meta",
        workers=1,
    )
    table = vecconv.load(tmp_path / "out")
    assert (list(table.keys), list(table.columns)) == (KEYS[1::3], ["meta"])


def test_a_column_has_one_type_in_every_batch(file):
    records = [{"id": n, "v": [0.5] * 200, "x": 10, "f": 1, "m": {"a": 1}} for n in range(6000)]
    records[-1] |= {"x": "n/a", "f": 1.5, "m": {"a": 2, "b": "one"}}
    records[-2]["m"] = {"a": 2, "b": 1}
    path = file("\n".join(map(json.dumps, records)), "t.jsonl")
    assert len(list(vecconv.batches(path))) > 1
    counts = {"x < '9'": 5999, "x = 'n/a'": 1, "typeof(f) = 'DOUBLE'": 6000, "m.a > 1": 2}
    assert {where: len(vecconv.load(path, where=where)) for where in counts} == counts
    assert "TRY_CAST(name AS DOUBLE)" in refusal(vecconv.load, path, where="x < 11")
    assert len(vecconv.load(path, where="TRY_CAST(x AS DOUBLE) < 11")) == 5999


def test_names_that_differ_only_in_case_and_names_by_pattern(tmp_path):
    columns = {"Lang": ["x"] * 12, "lang": LANGS}
    vecconv.save(path := tmp_path / "t.parquet", VECTORS, KEYS, columns=columns)
    assert list(vecconv.load(path, where="lang = 'de'").keys) == KEYS[::3]
    assert len(vecconv.load(path, where="Lang = 'x'")) == 12
    assert "ignores case" in refusal(vecconv.load, path, where="lang = Lang")
    vecconv.save(path, VECTORS, KEYS, columns=COLUMNS, overwrite=True)
    assert len(vecconv.load(path, where="COLUMNS(*) IS NOT NULL")) == 8
