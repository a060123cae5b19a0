import codecs

import numpy as np
import pytest

import vecconv
from tests.support import (
    KEYS,
    ROWS,
    VALUES,
    WORD2VEC,
    any_warnings,
    assert_table,
    refusal,
    remarks,
    warns,
)

BARE = "0.5 -1.25 2.0\n1.5 0.25 -0.75\n-2.5 3.0 0.125\n"

AS_PEOPLE_SAVE_IT = {
    "no header": ROWS,
    "BOM and CRLF": "\ufeff" + WORD2VEC.replace("\n", "\r\n"),
    "no last line end": WORD2VEC.rstrip(),
    "trailing spaces": WORD2VEC.replace("\n", " \n"),
    "trailing TABs": WORD2VEC.replace("\n", "\t\n"),
    "blank lines": "\n" + WORD2VEC.replace("\n", "\n \n\n"),
    "aligned": WORD2VEC.replace(" ", "    "),
    "TABs": WORD2VEC.replace(" ", "\t"),
    "space then TABs": "oak 0.5\t-1.25\t2.0\nélm 1.5\t0.25\t-0.75\n山 -2.5\t3.0\t0.125\n",
    "commas": "3 3\noak 0.5,-1.25,2.0\nélm 1.5, 0.25, -0.75\n山 -2.5,3.0,0.125,\n",
    "only commas": WORD2VEC.replace(" ", ",") + ",,,\n",
    "only semicolons": WORD2VEC.replace(" ", ";"),
    "comments": "# trees, 2 of 3\n3 3\n# key 1.0\n" + ROWS,
    "capital exponents": WORD2VEC.replace("0.5", "+5E-1"),
}


@pytest.mark.parametrize("how", AS_PEOPLE_SAVE_IT)
@pytest.mark.parametrize("size", [5, 4096])
def test_reads_like_the_clean_file(file, kernel, chunk_bytes, how, size):
    chunk_bytes(size)
    assert_table(vecconv.load(file(AS_PEOPLE_SAVE_IT[how])))


@pytest.mark.parametrize("text", ["My trees 2024\n\n" + WORD2VEC, "word d0 d1 d2\n" + ROWS])
def test_a_title_is_skipped_and_reported(file, text):
    with warns("line 1.*title"):
        assert_table(vecconv.load(file(text)))


def test_decimal_commas(file):
    with remarks("decimal commas"):
        assert_table(vecconv.load(file(ROWS.replace(".", ","))))


@pytest.mark.parametrize(
    "text", [BARE, "3 3\n" + BARE, "# savetxt\n" + BARE, BARE.replace(" ", ",")]
)
def test_matrices(file, text):
    assert_table(vecconv.load(file(text)), None)


@pytest.mark.parametrize(
    "key", ["nan", "null", '"', "#", "007", ",", "\xa0", "a\u2028b", "\x85", "\f", "a\r", ""]
)
@pytest.mark.parametrize("header", ["", "3 3\n"])
def test_keys_are_literal(file, kernel, key, header):
    assert_table(vecconv.load(file(header + ROWS.replace("oak", key))), [key, *KEYS[1:]])


@pytest.mark.parametrize("key", ["red maple", "route 66", ". . .", " ", " oak"])
@pytest.mark.parametrize("header", ["", "3 3\n"])
def test_keys_with_spaces(file, kernel, key, header):
    with warns(f"keys with spaces: 1 .line {1 + bool(header)}"):
        table = vecconv.load(file(header + ROWS.replace("oak", key)))
    assert_table(table, [key, *KEYS[1:]])


def test_a_tab_ends_the_key_whatever_it_holds(file):
    table = vecconv.load(file("2 3\nversion 1.5 \t1 2 3\nb\t4 5 6\n"))
    assert list(table) == ["version 1.5 ", "b"]
    assert "line 3: expected 3 values, found 2" in refusal(
        vecconv.load, file("2 3\na\t1 2 3\nroute 66\t5 6\n")
    )


REFUSALS = [
    (WORD2VEC.replace(" 0.25", ""), "line 3: expected 3 values, found 2 after the key 'élm'"),
    (WORD2VEC.replace("0.25", "0.25 9"), "line 3: expected 3 values, found 4"),
    (ROWS.replace(" 2.0", ""), "line 1: expected 3 values, found 2"),
    (ROWS.replace("2.0", "oops"), "line 1: expected a number as value 3 of 3, found 'oops'"),
    (BARE.replace("1.5", "NA"), "line 2: expected a number as value 1 of 3, found 'NA'"),
    (WORD2VEC.replace("0.25", "1e309"), "line 3: value 2, '1e309', is too large for float64"),
    (WORD2VEC.replace("élm", "\n"), "line 3: a blank line and then a row with no key"),
    ("2 9\na 1:0.5 4:2\nb 3:1\n", "line 2: found sparse index:value pairs"),
    ("5 3\n" + ROWS, "promises 5 rows, but the file has 3; it may be cut short. --ignore-count"),
    ("9" * 18 + " 3\n" + ROWS, "but the file has 3"),
    ("3 99999999999\n" + ROWS, "line 1: expected a width from 1 to 1,048,576"),
    ("3 4\n" + ROWS, "line 2: expected 4 values, found 3"),
    ("3 2\n1.5 2\n3.5 4\n5.5 6\n", "line 1: '3 2' could be a header or a row"),
    ("word 0 1 2\n" + ROWS, "line 1: 0, 1, 2... could be the names of columns"),
    (WORD2VEC.encode("gbk"), "line 3: the key"),
    (WORD2VEC.encode("utf-16"), "pass --encoding utf-16"),
    ("", "empty"),
    ("\n \n", "empty"),
]


@pytest.mark.parametrize(("text", "message"), REFUSALS)
@pytest.mark.parametrize("size", [1, 4096])
def test_refusals(file, kernel, chunk_bytes, size, text, message):
    chunk_bytes(size)
    said = refusal(vecconv.load, file(text))
    assert said.startswith("in.txt: ")
    assert message in said


def test_doubts_can_be_settled(file):
    path = file("2 2\n1.5 2\n3.5 4\n")
    assert vecconv.load(path, has_header=True).vectors.tolist() == [[1.5, 2], [3.5, 4]]
    assert vecconv.load(path, format="matrix").vectors.tolist() == [[1.5, 2], [3.5, 4]]
    assert vecconv.load(path, has_header=False).vectors.tolist() == [[2, 2], [1.5, 2], [3.5, 4]]
    assert vecconv.load(path, format="glove").keys == ["2", "1.5", "3.5"]
    assert_table(vecconv.load(file("word 0 1 2\n" + ROWS), has_header=True))


def test_a_first_column_of_integers(file):
    path = file("7 0.5 1\n8 1.5 2\n")
    with warns("read as keys"):
        assert vecconv.load(path).keys == ["7", "8"]
    assert vecconv.load(path, format="matrix").vectors.shape == (2, 3)
    assert vecconv.load(file("2 2\n7 0.5 1\n8 1.5 2\n")).keys == ["7", "8"]
    assert "integers that repeat" in refusal(vecconv.load, file("7 0.5 1\n7 1.5 2\n"))
    assert vecconv.load(file("7 5 1\n8 1 2\n")).keys is None


def test_counts(file):
    assert_table(vecconv.load(file("5 3\n" + ROWS), ignore_count=True))
    with warns("promises 2 rows, but the file has 3; all were read"):
        assert_table(vecconv.load(file("2 3\n" + ROWS)))
    assert vecconv.load(file("0 3\n")).vectors.shape == (0, 3)


@pytest.mark.parametrize("size", [3, 4096])
def test_skipping_bad_rows(file, kernel, chunk_bytes, size):
    chunk_bytes(size)
    text = (
        ("5 3\n" + ROWS.replace("élm", "short 1\n\0 1 2 3\nélm")).encode().replace(b"\0", b"\xff")
    )
    with warns("bad rows skipped: 2 .first at line 3"):
        assert_table(vecconv.load(file(text), on_bad_row="skip"))


def test_a_limit_stops_before_damage(file):
    assert_table(vecconv.load(file("9 3\n" + ROWS + "bad 1\n"), limit=3))


@pytest.mark.parametrize("encoding", ["gb18030", "utf-16", "utf-32", "utf-8-sig"])
def test_encodings(file, encoding):
    assert_table(vecconv.load(file(WORD2VEC.encode(encoding)), encoding=encoding))


def test_undecodable_bytes(file):
    path = file(WORD2VEC.encode().replace("山".encode(), b"\xe5\xb1"))
    assert vecconv.load(path, encoding_errors="replace").keys[2] == "\ufffd"
    assert "line 3: not valid ASCII" in refusal(vecconv.load, path, encoding="ascii")


def test_float64_is_parsed_directly(file):
    assert vecconv.load(file("a 0.1 1e300\n"), dtype="float64").vectors.tolist() == [[0.1, 1e300]]


def test_an_endless_line_is_refused(file):
    assert "limit" in refusal(vecconv.load, file(WORD2VEC * 1 + ROWS * 4000 + "1" * (40 << 20)))


@pytest.mark.parametrize(
    ("format", "options", "text"),
    [
        ("word2vec", {}, WORD2VEC),
        ("glove", {}, ROWS),
        ("tab-text", {}, WORD2VEC.replace("k ", "k\t").replace("m ", "m\t").replace("山 ", "山\t")),
        ("matrix", {}, "3 3\n" + BARE),
        ("matrix", {"header": False}, BARE),
    ],
)
def test_written_bytes(tmp_path, kernel, format, options, text):
    vecconv.save(tmp_path / "out", VALUES, KEYS, format=format, **options)
    assert (tmp_path / "out").read_bytes() == text.encode()


def test_a_key_that_starts_with_a_bom_survives(tmp_path):
    keys = [codecs.BOM_UTF8.decode() + "a", "b", "c"]
    for format in ("glove", "matrix"):
        vecconv.save(tmp_path / format, VALUES, keys, format=format)
        assert_table(vecconv.load(tmp_path / format), keys)


def test_half_precision_is_written_as_its_float32_value(tmp_path):
    vecconv.save(tmp_path / "out", np.float16([[0.1, 1, 2]]), ["a"], format="glove")
    assert (tmp_path / "out").read_text() == "a 0.099975586 1.0 2.0\n"


@pytest.mark.parametrize(
    "keys",
    [
        ["#python 3.5", "b", "c"],
        ["iphone os 3.5", "b", "c"],
        ["v 3.5", "v 3.6", "v 3.7"],
        ["2.5", "401.9", "007"],
    ],
)
def test_one_tab_ends_keys_that_look_like_something_else(file, keys):
    text = "".join(f"{key}\t{row}\n" for key, row in zip(keys, BARE.splitlines(), strict=True))
    assert_table(vecconv.load(file(text)), keys)


@pytest.mark.parametrize("line", ["the 0.1 N/A N/A", "a 1 x 3", "the N/A N/A N/A"])
def test_a_damaged_first_row_is_no_title(file, line):
    assert "line 1: expected a number" in refusal(vecconv.load, file(f"{line}\n{ROWS}"))


def test_a_negative_exponent_makes_a_fraction(file):
    with warns("read as keys"):
        assert (
            vecconv.load(file("100000001 1e-3 2e-3\n100000002 3e-3 4e-3\n")).keys[1] == "100000002"
        )
    assert "found 3" in refusal(vecconv.load, file("2 2\na 1e-05 0.3 0.4\nb 1 2\n"))


@pytest.mark.parametrize("key", ["", "\f", "\v"])
def test_odd_first_keys_beside_integers(file, key):
    assert vecconv.load(file(f"{key} 0 2\na 3 3\n"), format="glove").keys == [key, "a"]


def test_two_integers_that_fit_no_row_are_a_row(file):
    assert vecconv.load(file("5 7\n1 2\n3 4\n"), format="matrix").vectors.shape == (3, 2)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("a\tabout 0.5\t1.5\nb\t0.5\t1.5\nc\t2.5\t1.5\n", "as value 1 of 2, found 'about'"),
        ("a 0,5 1,5\nb 1.234,5 1,5\nc 2,5 1,5\n", "line 2: found '1.234,5', but the other values"),
        ("a 0,5 1,5\nb 2,5 1,5\nc 2,5 1,5\nd 2,5 1.5\n", "line 4: found '1.5', but the other"),
    ],
)
def test_a_bad_value_is_shown_as_the_file_spells_it(file, text, problem):
    with any_warnings():
        assert problem in refusal(vecconv.load, file(text))


@pytest.mark.parametrize("gap", [" ", "\t"])
@pytest.mark.parametrize("minus", ["\N{MINUS SIGN}", "~"])
def test_damaged_values_do_not_turn_the_first_column_into_keys(file, gap, minus):
    text = "0.5 -1.25 2.125\n4.5 0.75 -0.5\n0.25 0.5 0.75\n-3.5 4.5 0.25\n"
    path = file(text.replace("-", minus).replace(" ", gap))
    assert "line 1: expected a number as value 2 of 3" in refusal(vecconv.load, path)
    with warns("bad rows skipped: 3"):
        table = vecconv.load(path, on_bad_row="skip")
    assert (table.keys, table.vectors.tolist()) == (None, [[0.25, 0.5, 0.75]])
