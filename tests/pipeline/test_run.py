"""What holds for a whole run, whatever its steps."""

import numpy as np
import pytest

import vecconv
from tests.support import WORD2VEC, any_warnings, assert_table, refusal, warns
from vecconv.formats.registry import plugin_formats
from vecconv.plugin import Format

ROWS = "a 1 1\na 2 2\nbad 1 x\nb 3 3\nc 1e30 4\n"


@pytest.mark.parametrize("options", [{}, {"duplicates": "first"}, {"select": ["c", "a"]}])
def test_an_error_after_rows_were_dropped_names_the_row_of_the_source(file, tmp_path, options):
    with any_warnings():
        message = refusal(vecconv.load, file(ROWS), on_bad_row="skip", dtype="float16", **options)
    assert "row 5, key 'c': float16 cannot hold" in message


@pytest.mark.parametrize("options", [{}, {"shard_rows": 1}])
def test_so_does_an_error_of_the_target(file, tmp_path, options):
    path = file("a\t1 1\na\t2 2\nb\t3 3\nc d\t4 4\n")
    with any_warnings():
        message = refusal(vecconv.convert, path, tmp_path / "a.vec", duplicates="last", **options)
    assert "row 4, key 'c d'" in message


def test_duplicates_are_named_by_their_rows_in_the_source(file):
    path = file("x 1 1\nbad 1 x\na 1 1\nbad 1 x\na 2 2\n")
    with any_warnings():
        assert "as in rows 3 and 5" in "".join(vecconv.inspect(path, on_bad_row="skip").warnings)
        message = refusal(vecconv.load, path, on_bad_row="skip", duplicates="error")
    assert "row 5, key 'a': duplicate of row 3" in message


def test_a_failed_run_leaves_no_list_of_missing_keys(file, tmp_path):
    source, listed = file("a 1 1\nc 1e30 4\n"), tmp_path / "missing"
    options = {"select": ["c", "x"], "missing_out": listed}
    with any_warnings():
        refusal(
            vecconv.convert, source, tmp_path / "a.npy", missing="skip", dtype="float16", **options
        )
        refusal(vecconv.load, source, missing="skip", dtype="float16", **options)
    assert list(tmp_path.iterdir()) == [source]
    assert "lacks 1 of" in refusal(vecconv.convert, source, tmp_path / "a.npy", **options)
    assert listed.read_text() == "x\n"


def test_a_plugin_whose_sniff_raises_is_a_warning(file, monkeypatch):
    class Broken(Format):
        name = "broken"

        def sniff(self, source, options):
            return source.peek(1)[5]

    monkeypatch.setitem(plugin_formats(), "broken", Broken())
    with warns("the format plugin broken failed to look at a file .IndexError"):
        assert_table(vecconv.load(file(WORD2VEC)))


def test_a_folder_that_is_not_there_is_refused_before_reading(tmp_path):
    assert "cannot write" in refusal(vecconv.convert, tmp_path / "absent", tmp_path / "no/a.vecl")


@pytest.mark.parametrize("name", ["a.ivecs", "a.ibin", "a.vecl"])
@pytest.mark.parametrize(
    "text", ["16777217 2147483647 3\n", '{"vector":[16777217,2147483647,3]}\n' * 2]
)
def test_large_integers_in_text_reach_a_target_of_integers(file, tmp_path, name, text):
    if appends := name == "a.vecl":
        vecconv.save(tmp_path / name, np.int32([[0, 0, 0]]))
    with any_warnings():
        vecconv.convert(
            file(text),
            tmp_path / name,
            append=appends,
            source_format="records" if "{" in text else "matrix",
        )
    assert vecconv.load(tmp_path / name).vectors[-1].tolist() == [16777217, 2147483647, 3]


def test_the_summary_and_inspect_say_what_was_chosen(file, tmp_path, cli):
    path = file("word,e0,e1,e2,e3,n\na,0.5,1,1,1,7\n", "in.csv")
    assert "keys from 'word'; vectors from 'e0..e3'" in cli("convert", path, tmp_path / "a.npy")[2]
    assert "from e0..e3" in cli("inspect", path)[1]
    assert vecconv.inspect(tmp_path / "a.npy").keys_from == str(tmp_path / "a.npy.keys.txt")


def test_flags_that_cannot_apply_say_so(tmp_path):
    with warns("no keys, so --keys-out does not apply"):
        vecconv.save(tmp_path / "a.npy", [[0.5]], keys_out=tmp_path / "keys")
    with warns("--has-header does not apply to npy"):
        vecconv.load(tmp_path / "a.npy", has_header=True)
