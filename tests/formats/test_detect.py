import pytest

import vecconv
from tests.support import WORD2VEC, assert_table, refusal


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("\n<!doctype HTML>\n<p>Quota 15\n", "HTML"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 1234\n", "Git LFS"),
        (b"FiFu\0\0\0\0\2\0\0\0", "finalfusion"),
        (b"SQLite format 3\0\x10\0\1\1", "cannot open it as sqlite"),
    ],
)
@pytest.mark.parametrize("name", ["in.bin", "in.vec", "in"])
def test_foreign_files_are_named_for_what_they_are(file, content, cause, name):
    assert cause in refusal(vecconv.load, file(content, name))


@pytest.mark.parametrize("keys", [["\0", "a"], ["a", "\2\3"], ["\0", "\2\3"]])
def test_control_characters_in_keys_do_not_make_text_binary(file, keys):
    rows = [f"{key}{number} 0.5 1\n" for number in range(9000) for key in keys]
    assert len(vecconv.load(file("".join(rows), "in"))) == len(rows)


def test_content_beats_the_name(file):
    assert_table(vecconv.load(file(WORD2VEC, "in.json")))


def test_where_nothing_fits_the_name_picks_the_error(file):
    assert "not a known embedding format" in refusal(vecconv.load, file("dear diary\n", "notes"))
    assert "expected a JSON object" in refusal(vecconv.load, file("dear diary\n", "notes.JSON"))


def test_a_key_may_look_like_html(file):
    assert vecconv.load(file("<html> 0.5 1.5\n<p> 1.5 2.5\n")).keys == ["<html>", "<p>"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("3\n4\n7\n", "one column of integers"),
        ("oak 3\nelm 4\nash 7\n", "one column of integers"),
        ("oak  [ 0.125 -0.132 0.6", "cut short"),
    ],
)
def test_what_only_looks_like_rows(tmp_path, text, cause):
    (path := tmp_path / "in").write_text(text)
    assert cause in refusal(vecconv.load, path)


def test_a_list_in_a_message_is_short(tmp_path):
    names = (f'"{"title " * 15}{n}": [0.5, 1.5]' for n in "abcdefghijklmno")
    (path := tmp_path / "in.jsonl").write_text(f'{{"id": 1, {", ".join(names)}}}\n' * 2)
    assert len(refusal(vecconv.load, path).replace(str(path), "")) < 450
