"""Keys with a separator of their own, integer ids, and files joined by cat."""

import numpy as np
import pytest

import vecconv
from tests.support import KEYS, ROWS, VALUES, WORD2VEC, any_warnings, assert_table, refusal, warns

NAMES = pytest.mark.parametrize("name", ["in.txt", "in.csv", "in.tsv"])


def joined(keys, mark, gap, values=VALUES):
    rows = zip(keys, values.tolist(), strict=True)
    return "".join(f"{key}{mark}{gap.join(map(str, row))}\n" for key, row in rows)


@pytest.mark.parametrize("keys", [KEYS, ["41", "7", "305"], ["red oak", "old elm", "ash"]])
@pytest.mark.parametrize("header", ["", "3 3\n", "id{m}embedding\n", "id{m}v1{g}v2{g}v3\n"])
@pytest.mark.parametrize(("mark", "gap"), [(m, g) for m in ":,;|=" for g in " ,;\t" if m != g])
def test_the_first_value_does_not_join_the_key(file, keys, header, mark, gap):
    text = header.format(m=mark, g=gap) + joined(keys, mark, gap)
    for name in ("in.txt", "in.csv", "in.tsv"):
        with any_warnings():
            assert_table(vecconv.load(file(text, name)), keys)


@NAMES
@pytest.mark.parametrize(("mark", "gap"), [(":", " "), (",", " "), ("|", ","), (",", ";")])
def test_joined_integers(file, name, mark, gap):
    values = np.array([[5, 1, 9], [3, 8, 2], [0, 4, 7]])
    with any_warnings():
        table = vecconv.load(file(joined(KEYS, mark, gap, values), name))
    assert_table(table, KEYS, np.float32(values))


def test_only_the_last_mark_ends_the_key(file, kernel):
    keys = ["http://a", "urn:x:1", "b"]
    with warns("':' was read as the end of each key"):
        assert_table(vecconv.load(file(joined(keys, ":", " "))), keys)


@pytest.mark.parametrize(
    "keys",
    [
        ["12:30", "13:45", "9:05"],
        ["1,000", "2,500", "7,250"],
        ["a|b", "c|d", "e|f"],
        ["a:0.5", "b", "c"],
    ],
)
@pytest.mark.parametrize("header", ["", "3 3\n"])
def test_real_keys_stay_whole(file, keys, header):
    assert_table(vecconv.load(file(header + joined(keys, " ", " "))), keys)


@pytest.mark.parametrize(
    "keys", [["arXiv:2101.1", "arXiv:2101.2", "arXiv:9.3"], ["a:0.5", "b:1.5", "c"]]
)
def test_doubtful_keys_stay_whole_with_a_warning(file, keys):
    with warns("were read whole"):
        assert_table(vecconv.load(file(joined(keys, " ", " "))), keys)


def test_a_count_a_header_or_the_format_keeps_keys_whole(file):
    keys = ["a:0.5", "b:1.5", "c:2.5"]
    assert_table(vecconv.load(file("3 3\n" + joined(keys, " ", " "))), keys)
    assert_table(vecconv.load(file("name,x,y,z\n" + joined(keys, ",", ","))), keys)
    assert_table(vecconv.load(file(joined(keys, "\t", " "))), keys)
    with warns("were read whole"):
        assert_table(vecconv.load(file(joined(keys, " ", " ")), format="glove"), keys)


@pytest.mark.parametrize("row", ["ash 0.5 1.5 2.5", "ash 1.5 2.5"])
def test_a_later_row_without_the_mark_is_an_error(file, kernel, row):
    text = "".join(f"{n}:0.5 1.5 2.5\n" for n in range(600)) + row
    with any_warnings():
        assert "line 601: expected ':' after the key" in refusal(vecconv.load, file(text))


@pytest.mark.parametrize(("name", "gap"), [("in.txt", " "), ("in.csv", ","), ("in.tsv", "\t")])
def test_nearly_distinct_integers_are_keys(file, name, gap):
    values, keys = np.full((10, 2), 0.5, np.float32), [*"123456789", "1"]
    with any_warnings():
        assert_table(vecconv.load(file(joined(keys, gap, gap, values), name)), keys, values)
    keys[1] = "1"
    path = file(joined(keys, gap, gap, values), name)
    assert "could be labels or values; --from glove" in refusal(vecconv.load, path)
    assert vecconv.load(path, format="matrix").vectors[:, 0].tolist() == list(map(int, keys))
    with any_warnings():
        assert_table(vecconv.load(path, format="glove"), keys, values)


@pytest.mark.parametrize("key", ["[1,2]", "[0.5,1.5,2.5]", "(1,2)", "{1,2}", "[1]"])
@pytest.mark.parametrize("place", range(3))
@pytest.mark.parametrize("gap", [" ", "\t"])
def test_a_key_like_a_list(file, key, place, gap):
    keys = [*KEYS[:place], key, *KEYS[place + 1 :]]
    assert_table(vecconv.load(file(joined(keys, gap, gap))), keys)
    assert_table(vecconv.load(file(joined(keys, gap, gap, VALUES[:, :2]))), keys, VALUES[:, :2])


@pytest.mark.parametrize("bom", ["", "\ufeff"])
@pytest.mark.parametrize("size", [5, 4096])
def test_word2vec_files_joined_by_cat(file, kernel, chunk_bytes, bom, size):
    chunk_bytes(size)
    text = bom + WORD2VEC + bom + "1 3\nash 1 2 3\n"
    with warns("repeats of the header that were skipped: 1 .line 5"):
        assert_table(vecconv.load(file(text)), [*KEYS, "ash"], np.float32([*VALUES, [1, 2, 3]]))
    with any_warnings():
        assert "promises 5 rows" in refusal(vecconv.load, file(text.replace("1 3\n", "2 3\n")))
        assert "line 5" in refusal(vecconv.load, file(text.replace("1 3\n", "1 4\n")))


@pytest.mark.parametrize(
    ("text", "format"), [("2 1\na 0.5\nb 1.5\n", "word2vec"), ("2 2\n0.5 1\n1.5 2\n", "matrix")]
)
def test_a_second_count_that_could_be_a_row_is_refused(file, text, format):
    assert "header of a second file" in refusal(vecconv.load, file(text * 2), format=format)
    with any_warnings():
        assert len(vecconv.load(file("5" + (text * 2)[1:]), format=format)) == 5


def test_repeated_names_of_columns(file, kernel):
    text = "word 0 1 2\n" + ROWS.replace("élm", "word 0 1 2\nélm")
    with warns("repeats of the header"):
        assert_table(vecconv.load(file(text), has_header=True))


@NAMES
@pytest.mark.parametrize("keys", [KEYS, ["41", "7", "305"]])
@pytest.mark.parametrize(
    ("mark", "gap"),
    [
        (":", "|"),
        (",", "|"),
        (";", "|"),
        ("\t", "|"),
        ("\x01", " "),
        ("\x01", ","),
        ("::", " "),
        (": ", "|"),
        (", ", "|"),
    ],
)
def test_pipes_between_values_and_rarer_marks(file, kernel, name, keys, mark, gap):
    with any_warnings():
        assert_table(vecconv.load(file(joined(keys, mark, gap), name)), keys)


@pytest.mark.parametrize("mark", [": ", ", ", " | ", " = ", ":\t"])
def test_a_mark_before_the_space_is_no_part_of_the_key(file, kernel, mark):
    path = file(joined(KEYS, mark, " "))
    with warns("after each key was read as a separator"):
        assert_table(vecconv.load(path))
    with any_warnings():
        assert_table(vecconv.load(path, format="glove"), [key + mark[:-1] for key in KEYS])


def test_a_mark_stays_under_a_header_or_where_a_key_lacks_it(file):
    all_marked, some_marked = ["a:", "b:", "c:"], ["a:", "b:", "c"]
    assert_table(vecconv.load(file("3 3\n" + joined(all_marked, " ", " "))), all_marked)
    assert_table(vecconv.load(file(joined(some_marked, " ", " "))), some_marked)


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ("id,sig\n7,0110\n9,1010\n", {"vector": "sig..sig"}),
        ("item,sig\n7,0110\n9,1010\n", {"vector": "sig..sig"}),
        ("id,sig\noak,00000110\nelm,00001010\n", {"vector": "sig..sig"}),
        ("oak 0110\nelm 1010\n", {"format": "glove"}),
    ],
)
def test_a_bit_string_is_not_one_large_number(file, text, remedy):
    path = file(text)
    assert "PostgreSQL's bit" in refusal(vecconv.load, path)
    assert vecconv.load(path, **remedy).vectors.tolist() == [[110], [1010]]
