import struct

import numpy as np
import pytest

import vecconv
from tests.support import KEYS, VALUES, assert_table, random_table, refusal


def packed(keys=KEYS, rows=3):
    raw = [key.encode() for key in keys]
    records = [
        struct.pack("<i", len(k)) + k + v.tobytes() for k, v in zip(raw, VALUES, strict=True)
    ]
    return struct.pack("<ii", rows, 3) + b"".join(records)


def word2vec(keys=KEYS, end=b"\n", encoding="utf-8"):
    records = [
        k.encode(encoding) + b" " + v.tobytes() + end for k, v in zip(keys, VALUES, strict=True)
    ]
    return b"3 3\n" + b"".join(records)


@pytest.mark.parametrize(("name", "content"), [("a.bin", packed()), ("a.w2v", word2vec())])
def test_written_bytes(tmp_path, name, content):
    vecconv.save(tmp_path / name, VALUES, KEYS)
    assert (tmp_path / name).read_bytes() == content


@pytest.mark.parametrize("content", [packed(), word2vec(), word2vec(end=b""), word2vec()[:-1]])
def test_all_go_by_the_name_bin(file, kernel, content):
    assert_table(vecconv.load(file(content, "in.bin")))


def test_packed_keys_hold_anything(file, kernel):
    keys = ["a\nb", "", "\0 "]
    assert_table(vecconv.load(file(packed(keys), "in.bin")), keys)


def test_keys_in_another_encoding(file):
    assert_table(vecconv.load(file(word2vec(encoding="gbk")), encoding="gbk"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (packed()[:-1], "record 3 (byte 47): the file ends after 18 bytes"),
        (packed(rows=2**31 - 1), "promises 2,147,483,647 rows, but the file has 3"),
        (packed().replace(b"\4\0\0\0", b"\xff" * 4), "record 2 (byte 27): expected a key length"),
        (struct.pack("<ii", 3, 2**30), "expected a width"),
        (word2vec()[:-3], "record 3"),
        (word2vec(["oak", "red maple", "ash"]), "record 2"),
        (word2vec(["oak", "red maple", "ash"], end=b""), "a key with a space"),
        (word2vec(encoding="gbk"), "record 2 (byte 20): the key"),
    ],
)
def test_refusals(file, kernel, content, message):
    assert message in refusal(vecconv.load, file(content, "in.bin"))


@pytest.mark.parametrize(("format", "binary"), [("word2vec", False), ("word2vec-bin", True)])
def test_gensim_reads_ours_and_we_read_its(tmp_path, format, binary):
    gensim = pytest.importorskip("gensim.models")
    keys, vectors = random_table(200, 30)
    vecconv.save(tmp_path / "ours", vectors, keys, format=format)
    theirs = gensim.KeyedVectors.load_word2vec_format(tmp_path / "ours", binary=binary)
    assert theirs.index_to_key == keys
    assert np.array_equal(theirs.vectors, vectors)
    theirs.save_word2vec_format(str(tmp_path / "theirs"), binary=binary)
    assert_table(vecconv.load(tmp_path / "theirs"), keys, vectors)


def test_a_long_integer_as_a_key_is_not_taken_for_a_value():
    keys, values = [" 9007199254740993 "], np.float32([[2**53, 1]])
    vecconv.save("a.bin", values, keys)
    assert_table(vecconv.load("a.bin"), keys, values)
