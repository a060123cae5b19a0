"""Tables as R and spreadsheets save them."""

import numpy as np
import pytest

import vecconv
from tests.support import assert_table, refusal, warns

VALUES = np.float32([[0.5, -1.25], [1.5, 0.25]])


def load(folder, text):
    (path := folder / "table").write_bytes(text.encode())
    return vecconv.load(path)


@pytest.mark.parametrize(
    "text",
    [
        '"text" "X1" "X2"\n"oak" "a, \\"b\\" c" 0.5 -1.25\n"elm tree" "d\ne" 1.5 0.25\n',
        'id,text,d0,d1\roak,"a, ""b"" c",0.5,-1.25\relm tree,"d\ne",1.5,0.25\r',
        'text, id, d0, d1\n"a, ""b"" c", oak, 0.5, -1.25\n"d\ne", "elm tree", 1.5, 0.25\n',
    ],
    ids=["write.table", "CR", "spaces"],
)
def test_other_ways_to_part_cells_and_lines(tmp_path, text):
    assert_table(table := load(tmp_path, text), ["oak", "elm tree"], VALUES)
    assert list(table.columns["text"]) == ['a, "b" c', "d\ne"]


@pytest.mark.parametrize(
    "text", ["2 2\ra 0.5 -1.25\rb 1.5 0.25", "a\t[0.5,-1.25]\rb\t[1.5,0.25]\r"]
)
def test_cr_ends_the_lines_of_other_text(tmp_path, text):
    assert_table(load(tmp_path, text), ["a", "b"], VALUES)


@pytest.mark.parametrize("before", [1, 12_000])
def test_ids_with_an_exponent(tmp_path, before):
    text = "id,d0,d1\n" + "".join(f"{n},0.5,1.5\n" for n in range(before))
    assert load(tmp_path, f"{text}1e+05,0.5,1.5\n").keys[-1] == "100000"
    assert "lost digits" in refusal(load, tmp_path, f"{text}1.23457E+11,0.5,1.5\n")


def test_a_total_is_left_out_only_if_it_is_the_sum(tmp_path):
    text = "id,d0,d1\na,0.5,-1.25\nb,1.5,0.25\n"
    with warns("sum of the others"):
        assert_table(load(tmp_path, text + "Total,2,-1\n"), ["a", "b"], VALUES)
    assert len(load(tmp_path, text + "total,2,1\n").keys) == 3


@pytest.mark.parametrize("rows", ["a,0\nb,1\n,1\n", "a,0,0\nb,1,2\nall,1,2\n"])
def test_a_row_that_is_the_sum_by_chance_stays(tmp_path, rows):
    header = "id,d0,d1\n" if "all" in rows else "id,d0\n"
    assert len(load(tmp_path, header + rows).keys) == 3
