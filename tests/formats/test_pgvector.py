import gzip
import struct

import numpy as np
import pytest

import vecconv
from tests.support import KEYS, VALUES, any_warnings, assert_table, refusal, warns

BOTH = pytest.mark.parametrize("format", ["pgvector", "pgvector-bin"])
PAIR = np.array([[1, 2]], np.float32)
HEADER, END = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"
VECTOR = bytes.fromhex("0002 0000 3f800000 40000000")


def row(*fields):
    sized = (b"\xff" * 4 if f is None else struct.pack(">i", len(f)) + f for f in fields)
    return struct.pack(">h", len(fields)) + b"".join(sized)


@pytest.mark.parametrize(
    ("format", "keys", "wanted"),
    [
        ("pgvector", ["a\\\t\n\r'é"], "a\\\\\\t\\n\\r'é\t[1.0,2.0]\n".encode()),
        ("pgvector", ["\\N"], b"\\\\N\t[1.0,2.0]\n"),
        ("pgvector", None, b"[1.0,2.0]\n"),
        ("pgvector-bin", ["é"], HEADER + row("é".encode(), VECTOR) + END),
        ("pgvector-bin", None, HEADER + row(VECTOR) + END),
    ],
)
def test_the_bytes(tmp_path, format, keys, wanted):
    vecconv.save(tmp_path / "out", PAIR, keys, format=format)
    assert (tmp_path / "out").read_bytes() == wanted
    assert_table(vecconv.load(tmp_path / "out"), keys, PAIR)


@BOTH
def test_what_postgres_cannot_hold_is_refused(tmp_path, format):
    out = tmp_path / "out"
    assert "a NUL" in refusal(vecconv.save, out, PAIR, ["a\0"], format=format)
    assert "at most 16,000" in refusal(vecconv.save, out, np.ones((1, 16_001)), format=format)


@BOTH
def test_compressed(tmp_path, file, format):
    vecconv.save(tmp_path / "out", VALUES, KEYS, format=format)
    assert_table(vecconv.load(file(gzip.compress((tmp_path / "out").read_bytes()), "in.gz")))


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("\\101\\x42\\q\\b\\303\\251\t[1,2]\n", "ABq\bé"),
        ("\ufeff[a]\t[1,2]\r\n\r\n", "[a]"),
        ("\t[1,2]\n\\.\n", ""),
        ("007\t[1,2]", "007"),
        ("a\t [ 1 , 2e0 ] \n", "a"),
    ],
)
def test_text_as_postgres_accepts_it(file, text, key):
    assert_table(vecconv.load(file(text), format="pgvector"), [key], PAIR)


def test_keys_in_brackets_are_no_vectors(file):
    path = file("[PAD]\t[1,2] \n  \n[1]\t[1,2] \n")
    assert_table(vecconv.load(path), ["[PAD]", "[1]"], PAIR[[0, 0]])


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("a\tb\n", "SELECT key::text"),
    ],
)
def test_other_text_layouts_are_named(file, text, problem):
    assert problem in refusal(vecconv.load, file(text), format="pgvector")


def test_a_header_line(file):
    path = file("id\tembedding\na\t[1,2]\n")
    assert_table(vecconv.load(path, format="pgvector", has_header=True), ["a"], PAIR)


def test_text_is_rounded_once(file):
    assert vecconv.load(file("a\t[7.038531e-26]\n")).vectors.view(np.uint32) == 0x15AE43FD


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        (b"b\t\\N", "expected 2 values, found null"),
        (b"\\N\t[1,2]", "the key is null"),
        (b"b\t[1,2,3]", "expected 2 values, found 3"),
        (b"b\t[1,x]", "expected a number as value 2"),
        (b"b\t[1,2", "not one whole list"),
        (b"b\t{1:1}/2", "found '{1:1}/2'"),
        (b"b\tc\t[1,2]", "found 3 columns"),
        (b"\xff\t[1,2]", "not valid UTF-8"),
    ],
)
def test_a_bad_line_is_refused_or_skipped(file, line, problem):
    path = file(b"a\t[1,2]\n%b\nc\t[1,2]\n" % line, "in")
    message = refusal(vecconv.load, path)
    assert message.startswith("in: line 2: ")
    assert problem in message
    with warns("bad rows skipped: 1"):
        assert vecconv.load(path, on_bad_row="skip").keys == ["a", "c"]


def test_binary_with_more_columns_gives_its_keys_and_vectors(file):
    path = file(HEADER + row(b"1", b"a", None, None) + row(b"2", b"b", VECTOR, b"\0") + END)
    assert "leave them out with --keep ''" in refusal(vecconv.load, path)
    with warns("bad rows skipped"):
        assert_table(vecconv.load(path, on_bad_row="skip", keep=""), ["2"], PAIR)
    with any_warnings():
        assert vecconv.load(path, on_bad_row="skip", key="column 2", keep="").keys == ["b"]
        assert vecconv.load(path, on_bad_row="skip", key="", keep="").keys is None


def test_binary_with_two_vectors_needs_one_named(file):
    path = file(HEADER + row(b"a", VECTOR, VECTOR[:4] + bytes(8)) + END)
    assert "'column 2', 'column 3'; choose with --vector" in refusal(vecconv.load, path)
    assert_table(vecconv.load(path, vector="column 2", keep=""), ["a"], PAIR)


@pytest.mark.parametrize(
    "content", ["a\t\\N\nb\t[1,2]\n", HEADER + row(b"a", None) + row(b"b", VECTOR) + END]
)
def test_a_null_in_the_first_row(file, content):
    assert "null" in refusal(vecconv.load, file(content, "in")).lower()
    with warns("bad rows skipped: 1"):
        assert_table(vecconv.load(file(content, "in"), on_bad_row="skip"), ["b"], PAIR)


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (HEADER + END, "holds no vectors"),
        (HEADER[:15], "ends inside its header"),
        (HEADER.replace(b"\n", b"\r\n"), "passed on as text"),
        (HEADER[:11] + b"\0\1\0\0\0\0\0\0" + END, "without OIDS"),
        (HEADER + row(struct.pack(">q", 7), VECTOR) + END, "first column is not text"),
        (HEADER + row(b"a", b"[1,2]") + END, "not a vector or a halfvec"),
        (HEADER + row(b"") + END, "not a vector or a halfvec"),
        (HEADER + row(VECTOR) + row(b"\0\1\0\0abcd") + END, "row 2 (byte 37): expected 2 values"),
        (HEADER + b"\0\1\x7f\xff\xff\xff", "found 2,147,483,647"),
        (2 * (HEADER + row(VECTOR) + END), "byte 39: there is more"),
    ],
)
def test_bad_binary(file, content, problem):
    assert problem in refusal(vecconv.load, file(content))


@pytest.mark.parametrize("rest", [b"", row(b"b", VECTOR)[:-1]])
def test_binary_without_its_end_mark(file, rest):
    path = file(HEADER + row(b"a", VECTOR) + rest)
    assert "cut short" in refusal(vecconv.load, path)
    assert_table(vecconv.load(path, limit=1), ["a"], PAIR)
    with warns("cut short"):
        assert_table(vecconv.load(path, ignore_count=True), ["a"], PAIR)


def test_a_header_extension_is_passed_over(file):
    content = HEADER[:15] + b"\0\0\0\3abc" + row(VECTOR) + END
    assert_table(vecconv.load(file(content)), None, PAIR)


def test_a_skipped_binary_row_takes_its_key_in_the_key_file_with_it(file, tmp_path):
    path = tmp_path / "in.copy"
    vecconv.save(path, VALUES, format="pgvector-bin")
    data = path.read_bytes()
    field = struct.pack(">ihh", 16, 3, 0) + VALUES[1].astype(">f4").tobytes()
    path.write_bytes(data.replace(field, struct.pack(">i", -1)))
    with warns("bad rows skipped: 1"):
        table = vecconv.load(path, on_bad_row="skip", keys_file=file("a\nb\nc\n", "keys.txt"))
    assert_table(table, ["a", "c"], VALUES[[0, 2]])
