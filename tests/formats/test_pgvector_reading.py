"""COPY text with other columns, and telling it from TSV."""

from contextlib import nullcontext

import numpy as np
import pytest

import vecconv
from tests.formats.test_pgvector import PAIR
from tests.formats.test_pgvector_columns import HOSTILE, save
from tests.support import assert_table, our_warnings, refusal, warns


def contents(path, **options):
    batches = list(vecconv.batches(path, **options))
    keys = None if batches[0].keys is None else [key for batch in batches for key in batch.keys]
    return keys, {n: [cell for b in batches for cell in b.columns[n]] for n in batches[0].columns}


@pytest.mark.parametrize(
    ("text", "keys", "columns"),
    [
        ("1\ta\\nb\t[1,2]\n2\t\\N\t[1,2]\n", ["1", "2"], {"column 2": ["a\nb", None]}),
        ("a\t[1,2]\t7\t\r\n\\.\r\n", ["a"], {"column 3": [7], "column 4": [""]}),
        (
            'a\t{"n": 1}\t[1,2]\t[3]\t[4, 5]',
            ["a"],
            {"column 2": [{"n": 1}], "column 4": [[3]], "column 5": [[4, 5]]},
        ),
        ("a\t007\t[1,2]\nb\t8\t[1,2]\n", ["a", "b"], {"column 2": ["007", "8"]}),
        ("[1.0,2]\ta\n", ["a"], {}),
        ("a\t[1,2]\t\nb\t[1,2]\t3\n", ["a", "b"], {"column 3": [None, 3]}),
        ("[1.0,2]\t7\ta\n", ["a"], {"column 2": [7]}),
    ],
)
def test_the_vector_is_the_column_of_lists(file, text, keys, columns):
    path = file(text, "in")
    assert contents(path) == (keys, columns)
    assert set(map(bytes, vecconv.load(path).vectors)) == {PAIR.tobytes()}


def test_key_and_vector_can_be_chosen(file):
    path = file("1\ta\t[1,2]\t[3,4]\n", "in")
    assert "'column 3', 'column 4'; choose with --vector" in refusal(vecconv.load, path)
    assert_table(vecconv.load(path, vector="column 3"), ["1"], PAIR)
    assert_table(vecconv.load(path, vector="column 4", key="column 2"), ["a"], PAIR + 2)
    assert contents(path, vector="column 3", key="") == (
        None,
        {"column 1": [1], "column 2": ["a"], "column 4": [[3, 4]]},
    )


def test_token_ids_do_not_stand_in_for_a_list_with_spaces(file):
    path = file("a\t[101,2023]\t[1.0, 2.0]\n", "in")
    assert_table(vecconv.load(path), ["a"], PAIR)


def test_a_header_gives_the_names(file):
    path = file("body\tid\tv\nx\t7\t[1,2]\n", "in")
    assert contents(path, format="pgvector", has_header=True) == (["7"], {"body": ["x"]})


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        (b"b\tx\t\\N", "expected 2 values, found null"),
        (b"\\N\tx\t[1,2]", "the key is null"),
        (b"b\t[1,2]", "expected 3 columns, found 2"),
        (b"b\tx\t[1,2,3]", "expected 2 values, found 3"),
        (b"b\t\xff\t[1,2]", "not valid UTF-8"),
    ],
)
def test_a_bad_line_is_refused_or_skipped(file, line, problem):
    path = file(b"a\tx\t[1,2]\n%b\nc\ty\t[1,2]\n" % line, "in")
    assert refusal(vecconv.load, path).startswith("in: line 2: ")
    assert problem in refusal(vecconv.load, path)
    assert vecconv.load(path, limit=1).keys == ["a"]
    with warns("bad rows skipped: 1"):
        assert contents(path, on_bad_row="skip") == (["a", "c"], {"column 2": ["x", "y"]})


@pytest.mark.parametrize("nulls", [0, 20_000])
def test_long_rows_and_many_nulls_come_before_the_first_vector(file, nulls):
    path = file(
        "".join(f"a{n}\tx\t\\N\n" for n in range(nulls)) + f"b\t{'y' * 200_000}\t[1,2]\n", "in"
    )
    with warns("bad rows skipped") if nulls else nullcontext():
        assert_table(vecconv.load(path, on_bad_row="skip"), ["b"], PAIR)


def test_our_columns_read_back(tmp_path):
    count = len(HOSTILE)
    columns = {"text": HOSTILE, "pages": [[1, 2]] * count, "meta": [{"t": t} for t in HOSTILE]}
    save(tmp_path / "out", columns, "pgvector")
    keys, found = contents(tmp_path / "out")
    assert (keys[-1], list(found.values())) == (f"k{count - 1}", list(columns.values()))


@pytest.mark.parametrize(
    "keys", [['"a"', '"b"'], ['"a"', "b"], ['"a', 'b"'], ['"', '""'], ['"a""b"', 'c"'], ['"a,b"']]
)
def test_our_quoted_keys_read_back(tmp_path, keys):
    vecconv.save(tmp_path / "out", PAIR[[0] * len(keys)], keys, format="pgvector")
    assert vecconv.load(tmp_path / "out").keys == keys


@pytest.mark.parametrize(("name", "key"), [("out", '"a""b"'), ("out.tsv", '"a"')])
def test_output_that_is_just_like_quoted_tsv_says_how_to_read_it(tmp_path, name, key):
    vecconv.save(tmp_path / name, PAIR, [key], format="pgvector")
    assert vecconv.load(tmp_path / name).keys == [key]
    vecconv.save(tmp_path / "out.copy", PAIR, [key], format="pgvector")
    assert vecconv.load(tmp_path / "out.copy").keys == [key]


@pytest.mark.parametrize(
    ("name", "text", "keys"),
    [
        ("in", '"say ""hi"""\t[1,2]\nb\t[1,2]\n', ['say "hi"', "b"]),
        ("in", 'a\t[1,2]\n"b\nc"\t[1,2]\n', ["a", "b\nc"]),
        ("in", '"a"\t"[1,2]"\n', ["a"]),
        ("in.tsv", '"a"\t[1,2]\n', ["a"]),
        ("in", "C:\\data\t[1.0,2]\tnan\n", ["C:\\data"]),
        ("in.tsv", "C:\\new\t0.5\t[1.0,2]\n", ["C:\\new"]),
        ("in", "word\tembedding\na\t[1,2]\n", ["a"]),
    ],
)
def test_tsv_stays_tsv(file, name, text, keys):
    assert_table(vecconv.load(file(text, name)), keys, PAIR[[0] * len(keys)])


def test_sparse_vectors_are_refused(file):
    assert "sparse" in refusal(vecconv.load, file("a\t{1:0.5,3:2}/5\nb\t{}/5\n", "in"))


def test_numbers_that_look_like_bits_can_be_read(file):
    path = file("a\t10000000\n", "in")
    with warns("read as bits.*--from tsv"):
        assert vecconv.load(path).vectors.tolist() == [[128]]
    assert_table(vecconv.load(path, format="tsv", vector="column 2"), ["a"], np.float32([[1e7]]))
    assert vecconv.load(file("a\t10\nb\t11\n", "short"), format="glove").vectors.tolist() == [
        [10],
        [11],
    ]
    assert vecconv.load(file("a\t01\t0.5\nb\t10\t1.5\n", "wide")).vectors.shape == (2, 2)


def test_a_field_of_negative_size_is_refused(tmp_path):
    path = tmp_path / "a.bin"
    vecconv.save(path, np.ones((2, 2), "f4"), ["a", "b"], format="pgvector-bin")
    path.write_bytes(path.read_bytes().replace(b"\0\0\0\1b", b"\xff\xff\xff\xfeb"))
    assert "bytes, found -2" in refusal(vecconv.load, path)


@pytest.mark.parametrize("on_bad_row", ["error", "skip"])
def test_runs_of_binary_rows_read_as_single_rows_do(tmp_path, monkeypatch, on_bad_row):
    def outcome(**options):
        with our_warnings() as said:
            try:
                found = vecconv.load(path, on_bad_row=on_bad_row, **options)
            except vecconv.VecconvError as error:
                return str(error)
        cells = list(found.columns["text"])
        return found.keys, found.vectors.tobytes(), cells, [str(its.message) for its in said]

    path, texts = tmp_path / "rows", ["one", None, "", "山"] * 3
    values = np.arange(24, dtype=np.float32).reshape(12, 2)
    vecconv.save(path, values, list("abcdefghijkl"), columns={"text": texts}, format="pgvector-bin")
    monkeypatch.setattr("vecconv.formats.pgvector.binary_rows.BATCH_BYTES", 150)
    assert outcome() == (list("abcdefghijkl"), values.tobytes(), texts, [])
    whole = path.read_bytes()
    start, end = (whole.index(b"\0\3\0\0\0\1" + key) for key in (b"c", b"d"))
    damaged = [
        whole[:at] + b + whole[at + 1 :] for at in range(start, end) for b in (b"\0", b"\xff")
    ]
    null_vector = whole[: start + 7] + b"\xff" * 4 + whole[start + 23 :]
    for content in (*damaged, null_vector, null_vector[:-9], whole[:-9], whole + b"x"):
        path.write_bytes(content)
        assert outcome() == outcome(limit=99)  # with a limit, there are no runs
