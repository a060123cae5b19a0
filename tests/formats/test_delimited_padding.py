"""Runs of empty rows, and quotes that never close, cost neither a step for each row nor copies."""

import tracemalloc

import pytest

import vecconv
from tests.support import KEYS, VALUES, assert_table, refusal
from vecconv.core.limits import MAX_ROW_BYTES
from vecconv.formats.delimited.syntax import Dialect

EMPTY_ROWS = 100_000
LINES = ["id,d0,d1,d2\n", "oak,0.5,-1.25,2.0\n", "élm,1.5,0.25,-0.75\n", "山,-2.5,3.0,0.125\n"]


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize("empty", [",,,\r\n", "\n", "  \n", '"","","",""\n'])
@pytest.mark.parametrize("at", [0, 1, 2, 4])
def test_empty_rows_are_passed_in_one_step(file, monkeypatch, at, empty, separator):
    steps = []
    for name in ("row_at", "_past"):
        method = getattr(Dialect, name)
        monkeypatch.setattr(Dialect, name, lambda *given, m=method: steps.append(1) or m(*given))
    text = "".join([*LINES[:at], empty * EMPTY_ROWS, *LINES[at:]]).replace(",", separator)
    name = "in.csv" if separator == "," else "in.tsv"
    assert_table(vecconv.load(file(text, name)), KEYS, VALUES)
    assert len(steps) < 500
    bad = file(text + "ash,1.5,x,2.5\n".replace(",", separator), name)
    assert f"line {EMPTY_ROWS + 5}: expected a number" in refusal(vecconv.load, bad)


def test_empty_lines_in_a_quoted_cell_stay(file):
    table = vecconv.load(file('id,d0,d1\n"",0.5,1.5\n,,\n"a\n,,\n\n""\n",2.5,3.5\n', "in.csv"))
    assert list(table.keys) == ["", 'a\n,,\n\n"\n']


@pytest.mark.parametrize("before", [0, 2000])
def test_an_unclosed_quote_is_refused_without_copies_of_the_rest(file, tmp_path, before):
    row = b"k,0.5,1.5" + b"0" * 1000 + b"\n"
    path = file(b"id,d0,d1\n" + row * before + b'"' + row * 40_000, "in.csv")
    tracemalloc.start()
    try:
        said = refusal(vecconv.convert, path, tmp_path / "out.npy", threads=1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert f"line {before + 2}: the quote that opens" in said
    assert peak < 2 * MAX_ROW_BYTES
