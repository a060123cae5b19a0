"""Parquet's reader keeps the rows that `--where`, `--select` or `--sample` alone would keep."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import vecconv
from tests.formats.test_parquet_pages import (
    PLAIN,
    ROWS,
    WRITERS,
    by_pyarrow,
    outcomes,
    small_pieces,  # noqa: F401
    table_of,
    values_of,
    write_odd,
)
from vecconv.formats.parquet import filtering
from vecconv.formats.parquet.filtering import FilteringReader
from vecconv.steps import sample

NUMBERS = np.arange(ROWS)
CONDITIONS = {
    "n % 97 < 2": NUMBERS % 97 < 2,
    "n % 3 > 0": NUMBERS % 3 > 0,
    "n >= 499": NUMBERS >= 499,
    "id IN ('k0', 'k250')": np.isin(NUMBERS, [0, 250]),
    "true": NUMBERS >= 0,
}


@pytest.fixture
def taken(monkeypatch):
    """The answers of the readers that were offered a filter."""
    answers, take = [], FilteringReader._take_filter
    monkeypatch.setattr(
        FilteringReader, "_take_filter", lambda *given: answers.append(take(*given)) or answers[-1]
    )
    return answers


@pytest.mark.parametrize("writer", [*WRITERS, "gzip"])
def test_the_rows_are_those_of_the_condition(tmp_path, taken, writer):
    values, path = values_of(40), tmp_path / "in.parquet"
    WRITERS.get(writer, by_pyarrow(**PLAIN, compression="gzip"))(table_of(list(values)), path)
    for number, (condition, mask) in enumerate(CONDITIONS.items()):
        expected = [(f"k{n}", bytes(values[n]), n) for n in np.flatnonzero(mask)]
        assert outcomes(path, where=condition, threads=1 + number % 2) == [(expected, [])] * 2
    assert taken == [True] * 2 * len(CONDITIONS)


@pytest.mark.parametrize("odd", ["uneven, with the right total", "a null row", "a null value"])
@pytest.mark.parametrize("writer", ["dictionary first", "version 1", "version 2"])
def test_only_kept_rows_are_checked_and_they_keep_their_numbers(tmp_path, writer, odd):
    path, values = write_odd(tmp_path / "in.parquet", writer, odd), values_of(20)
    expected = [(f"k{n}", bytes(values[n]), n) for n in (3, 260, 450, 590)]
    assert outcomes(path, where="n IN (3, 260, 450, 590)") == [(expected, [])] * 2
    with pytest.raises(vecconv.VecconvError, match="row 401, key 'k400'"):
        vecconv.load(path, where="n % 2 = 0")


def test_warnings_have_the_rows_numbers(tmp_path):
    path = write_odd(tmp_path / "in.parquet", "version 2", "NaN")
    assert "row 401, key 'k400'" in outcomes(path, where="n % 100 = 0")[0][1][0]
    assert "true for none" in outcomes(path, where="n < 0")[0][1][0]


def test_a_condition_is_evaluated_once(tmp_path):
    pq.write_table(table_of(list(values_of(20))), path := tmp_path / "in.parquet", **PLAIN)
    assert 220 < len(vecconv.load(path, where="random() < 0.5")) < 380


def test_stages_that_count_rows_see_them_all(tmp_path, taken):
    values, path = values_of(20), tmp_path / "in.parquet"
    pq.write_table(table_of(list(values)).drop_columns("id"), path, **PLAIN)
    (keys := tmp_path / "keys.txt").write_text("".join(f"w{n}\n" for n in range(ROWS)))
    assert vecconv.load(path, where="n % 300 = 7", keys_file=keys).keys == ["w7", "w307"]
    assert list(vecconv.load(path, where="n % 100 = 7", limit=200).columns["n"]) == [7, 107]
    assert len(vecconv.load(path, where="embedding[1] > 0")) == (values[:, 0] > 0).sum()
    assert not any(taken)


def test_nested_and_categorical_columns_go_with_their_rows(tmp_path, taken):
    table = table_of(list(values_of(40)))
    table = table.append_column("meta", pa.array({"tags": [str(n)]} for n in range(ROWS)))
    table = table.append_column("kind", pa.array("abc"[n % 3] for n in NUMBERS).dictionary_encode())
    pq.write_table(table, path := tmp_path / "in.parquet", **PLAIN)
    vecconv.convert(path, out := tmp_path / "out.parquet", where="kind = 'b' AND n % 2 = 0")
    assert pq.read_table(out).to_pylist() == table.to_pylist()[4::6]
    assert taken == [True]


@pytest.mark.parametrize(
    "options",
    [
        {"select": ["k599", "k3", "k250", "k3"]},
        {"select": ["K251", "k7", "absent"], "fallback": "lower", "missing": "zero"},
        {"select": ["k7", "k0"], "duplicates": "last"},
        {"select": ["k7"], "duplicates": "error"},
        {"select": ["absent"], "missing": "skip"},
        {"sample": 1, "seed": 0},
        {"sample": 40, "seed": 1},
        {"sample": 150, "seed": 2, "threads": 1},
    ],
)
@pytest.mark.parametrize("writer", ["dictionary first", "version 2", "duckdb"])
def test_selections_and_samples_are_those_of_all_rows(
    tmp_path, monkeypatch, taken, writer, options
):
    keys = pa.array("k7" if n == 420 else f"k{n}" for n in range(ROWS))
    table = table_of(list(values_of(40))).set_column(0, "id", keys)
    WRITERS[writer](table, path := tmp_path / "in.parquet")
    monkeypatch.setattr(sample, "_LOTS_AT_ONCE", 70)
    monkeypatch.setattr(filtering, "_ROWS_PER_KEY", 1)
    found = outcomes(path, **options)
    assert taken == [True] * 2
    monkeypatch.setattr(FilteringReader, "_take_filter", lambda *_: False)
    assert found == outcomes(path, **options)


def test_a_missing_key_gets_the_mean_of_all_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(filtering, "_ROWS_PER_KEY", 1)
    pq.write_table(table_of(list(values := values_of(40))), path := tmp_path / "in.parquet")
    table = vecconv.load(path, select=["k1", "absent"], missing="mean")
    assert np.allclose(table["absent"], values.mean(axis=0), atol=1e-6)
