"""Archives that kaldiio wrote are read, and it reads ours."""

import kaldiio
import numpy as np
import pytest

import vecconv
from tests.support import KEYS, VALUES, assert_table, command, refusal, warns

both_forms = pytest.mark.parametrize("text", [False, True])


def archive(folder, rows, **options):
    kaldiio.save_ark(str(path := folder / "in"), dict(zip(KEYS, rows, strict=False)), **options)
    return path


@both_forms
@pytest.mark.parametrize("rows", [VALUES, VALUES[:, None]], ids=["vectors", "one-row matrices"])
def test_reading(tmp_path, chunk_bytes, rows, text):
    path = archive(tmp_path, rows, text=text)
    assert vecconv.inspect(path).format == ("kaldi-text" if text else "kaldi")
    for size in (1, 17, 1000):
        chunk_bytes(size)
        assert_table(vecconv.load(path))
    assert_table(vecconv.load(path, format="kaldi"))


@pytest.mark.parametrize("format", ["kaldi", "kaldi-text"])
def test_writing(tmp_path, format):
    vecconv.save(out := tmp_path / "a.ark", VALUES, KEYS, format=format)
    found = dict(kaldiio.load_ark(str(out)))
    assert list(found) == KEYS
    assert np.array_equal(list(found.values()), VALUES)


def test_doubles_are_kept_byte_for_byte(tmp_path):
    path = archive(tmp_path, VALUES.astype(float) / 3)
    assert command("convert", "-", "-", "--to", "kaldi", input=path.read_bytes()).stdout == (
        path.read_bytes()
    )


def test_doubles_after_floats_are_not_rounded(tmp_path):
    path = archive(tmp_path, rows := [VALUES[0], VALUES[1].astype(float) / 3])
    assert "--dtype float64 reads both" in refusal(vecconv.load, path)
    assert_table(vecconv.load(path, dtype="float64"), KEYS[:2], np.array(rows))


@both_forms
@pytest.mark.parametrize("rows", [[VALUES], [VALUES[:1], VALUES], [VALUES[0], VALUES]])
def test_matrices_are_refused(tmp_path, rows, text):
    assert "found a matrix" in refusal(vecconv.load, archive(tmp_path, rows, text=text))


def test_compressed_matrices_and_alignments_are_named(tmp_path):
    path = archive(tmp_path, [VALUES], compression_method=2)
    assert "a compressed matrix" in refusal(vecconv.load, path)
    assert "integers" in refusal(vecconv.load, archive(tmp_path, [np.arange(3, dtype="i4")]))


@both_forms
def test_a_row_of_another_width_can_be_skipped(tmp_path, text):
    path = archive(tmp_path, [VALUES[0], VALUES[1, :2], VALUES[2]], text=text)
    assert "expected 3 values, found 2" in refusal(vecconv.load, path)
    with warns("bad rows skipped: 1"):
        assert_table(vecconv.load(path, on_bad_row="skip"), KEYS[::2], VALUES[::2])


def test_script_files_are_not_followed(tmp_path, file):
    archive(tmp_path, VALUES, scp=str(listing := tmp_path / "xvector.scp"))
    for path in listing, file(f"oak mkdir {tmp_path / 'made'} |\n", "commands.scp"):
        assert "give the archives themselves" in refusal(vecconv.load, path)
    assert not (tmp_path / "made").exists()


def test_keys_with_brackets(file):
    assert vecconv.load(file("[PAD]  [ 1 2 ]\n]  [ 3 4 ]\n")).keys == ["[PAD]", "]"]
    assert vecconv.load(file("[ 1.5 2.5\n] 3.5 4.5\n")).keys == ["[", "]"]


@pytest.mark.parametrize("text", ["a, [ 1 2 ]\nb, [ 3 4 ]\n", '{"a": [ 1 ]\n, "b": [ 2 ]}'])
def test_lists_in_csv_and_json_are_not_taken_for_kaldi(file, text):
    assert vecconv.load(file(text)).keys == ["a", "b"]
