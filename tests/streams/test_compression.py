import bz2
import gzip
import io
import lzma
import struct
import zipfile

import pytest
from xopen import xopen

import vecconv
from tests.support import KEYS, VALUES, WORD2VEC, assert_table, command, random_table, refusal

RAW = WORD2VEC.encode()
CODECS = ["gz", "bz2", "xz", "zst"]


def zipped(**members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name.replace("_", "/"), data)
    return content.getvalue()


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress])
def test_input_goes_by_content_and_may_come_in_parts(file, pack):
    assert_table(vecconv.load(file(pack(RAW[:20]) + pack(RAW[20:]), "nameless")))


@pytest.mark.parametrize("codec", CODECS)
def test_output_goes_by_name(tmp_path, codec):
    path = tmp_path / f"a.vec.{codec}"
    assert vecconv.save(path, VALUES, KEYS).target_format == "word2vec"
    assert path.read_bytes() != RAW
    with xopen(path, "rb", threads=0) as stream:
        assert stream.read() == RAW
    assert_table(vecconv.load(path))


def test_gzip_has_no_timestamp_and_keys_go_beside_the_whole_name(tmp_path):
    vecconv.save(tmp_path / "a.onlyvec.gz", VALUES, KEYS)
    assert (tmp_path / "a.onlyvec.gz").read_bytes()[4:8] == bytes(4)
    assert (tmp_path / "a.onlyvec.gz.keys.txt").exists()
    assert_table(vecconv.load(tmp_path / "a.onlyvec.gz"))


@pytest.mark.parametrize("codec", CODECS)
def test_every_cut_is_refused(tmp_path, codec):
    path = tmp_path / f"a.{codec}"
    vecconv.save(path, VALUES, KEYS, format="glove")
    whole = path.read_bytes()
    for size in range(len(whole)):
        path.write_bytes(whole[:size])
        assert "cut" in refusal(vecconv.load, path) or size < 10


def test_a_wrong_checksum_is_refused(tmp_path):
    keys, vectors = random_table(3000, 300)
    vecconv.save(path := tmp_path / "a.bin.gz", vectors, keys)
    path.write_bytes(path.read_bytes()[:-8] + bytes(8))
    assert "damaged" in refusal(vecconv.load, path)


def test_a_table_that_starts_like_gzip(file):
    content = struct.pack("<iii", 0x088B1F, 3, 3) + b"oak" + VALUES[0].tobytes()
    assert vecconv.load(file(content, "a.bin"), ignore_count=True).keys == ["oak"]


def test_zip_members(file):
    assert_table(vecconv.load(file(zipped(**{"a_": "", "a_b": RAW}))))
    path = file(zipped(first="a 1 2\n", dir_second=gzip.compress(RAW)))
    assert "'first', 'dir/second'; choose one with --member" in refusal(vecconv.load, path)
    assert_table(vecconv.load(path, member="second"))
    assert "no single member 'third'" in refusal(vecconv.load, path, member="third")
    assert "damaged or cut" in refusal(vecconv.load, file(path.read_bytes()[:-30]))
    assert "not a zip" in refusal(vecconv.load, file(RAW), member="a")


@pytest.mark.parametrize("content", [gzip.compress(RAW), zipped(a=RAW)], ids=["gz", "zip"])
def test_through_a_pipe(content):
    assert command("convert", "-", "-", "--to", "word2vec", input=content).stdout == RAW


def test_a_workbook_is_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "file", "w") as archive:
        archive.writestr("xl/workbook.xml", "")
    assert "workbook" in refusal(vecconv.load, tmp_path / "file")
