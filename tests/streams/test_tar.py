import gzip
import io
import tarfile
import zipfile

import numpy as np
import pytest

import vecconv
from tests.support import VALUES, WORD2VEC, assert_table, command, random_table, refusal

RAW = WORD2VEC.encode()
any_codec = pytest.mark.parametrize("codec", ["", "gz", "xz"])


def tarred(files, codec="", flavour=tarfile.PAX_FORMAT):
    """A name without content is a link."""
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode=f"w:{codec}", format=flavour) as archive:
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            if content is None:
                info.type, info.linkname = tarfile.SYMTYPE, "elsewhere.vec"
            info.size = len(content or b"")
            archive.addfile(info, io.BytesIO(content or b""))
    return stream.getvalue()


@any_codec
@pytest.mark.parametrize("flavour", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_the_only_file(file, tmp_path, codec, flavour):
    files = {"./d/._words.vec": b"\0\5", "link": None, f"../{'d' * 200}/words.vec": RAW}
    assert_table(vecconv.load(file(tarred(files, codec, flavour))))
    assert [path.name for path in tmp_path.iterdir()] == ["in.txt"]


@any_codec
def test_members(file, codec):
    np.savez(npz := io.BytesIO(), x=(vectors := random_table(3000, 300)[1]))
    files = {"./a.npz": npz.getvalue(), "./dir/b.vec.gz": gzip.compress(RAW), "link": None}
    path = file(tarred(files, codec))
    assert "'a.npz', 'dir/b.vec.gz'; choose one with --member" in refusal(vecconv.load, path)
    assert_table(vecconv.load(path, member="a.npz"), None, vectors)
    for member in ("b.vec.gz", "dir/b.vec.gz", "./dir/b.vec.gz"):
        assert_table(vecconv.load(path, member=member))
    assert "no single member 'link'" in refusal(vecconv.load, path, member="link")


@pytest.mark.parametrize("codec", ["", "gz"])
def test_through_a_pipe(codec):
    content = tarred({"README": b"hello", "a.vec": RAW}, codec)
    done = command("convert", "-", "-", "--to", "word2vec", "--member", "a.vec", input=content)
    assert done.stdout == RAW


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("size", [300, 512, 530, 1024, 1100, 1536, 2048, 2100, 10230])
def test_a_cut_archive_is_refused(file, pack, size):
    whole = tarred({"a.vec": RAW, "b.vec": RAW})
    assert "cut" in refusal(vecconv.load, file(pack(whole[:size])), member="a.vec", limit=1)


def test_a_damaged_header_does_not_hide_a_file(file):
    whole = tarred({"a.vec": RAW, "b.vec": RAW})
    assert "damaged" in refusal(vecconv.load, file(whole.replace(b"b.vec", b"c.vec")))
    assert "damaged" in refusal(vecconv.load, file(tarred({"a.vec": RAW}) * 2))
    assert "damaged" in refusal(vecconv.load, file(gzip.compress(whole)[:-8] + bytes(8)))


def test_a_file_ends_where_its_size_says(file):
    np.save(npy := io.BytesIO(), VALUES)
    assert_table(vecconv.load(file(tarred({"a.npy": npy.getvalue()}))), None)


def test_a_tar_in_a_zip_is_not_read_as_text(tmp_path):
    with zipfile.ZipFile(tmp_path / "in.zip", "w") as archive:
        archive.writestr("in.tar", tarred({"a.vec": RAW}))
    assert "tar archive inside" in refusal(vecconv.load, tmp_path / "in.zip", on_bad_row="skip")
