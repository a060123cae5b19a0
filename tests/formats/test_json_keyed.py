import json

import pytest

import vecconv
from tests.support import KEYS, VALUES, assert_table, refusal, warns

TABLE = dict(zip(KEYS, VALUES.tolist(), strict=True))
WHOLE = json.dumps(TABLE)
LINES = "".join(json.dumps({key: values}) + "\n" for key, values in TABLE.items())


@pytest.mark.parametrize(
    ("text", "format"),
    [
        (LINES, "jsonl"),
        ("3 3\n" + LINES, "jsonl"),
        ("\ufeff" + LINES.replace("\n", "\r\n\r\n").rstrip(), "jsonl"),
        (WHOLE, "json"),
        ("3\t3\n" + WHOLE, "json"),
        (json.dumps(TABLE, indent="\t", ensure_ascii=False) + "\n\n", "json"),
        (LINES.replace("\n", ""), "json"),
        ("".join(json.dumps({k: v}, indent=1) + "\n" for k, v in TABLE.items()), "json"),
    ],
)
@pytest.mark.parametrize("size", [1, 4096])
def test_layouts(file, kernel, chunk_bytes, size, text, format):
    chunk_bytes(size)
    path = file(text)
    assert_table(vecconv.load(path))
    assert vecconv.inspect(path).format == format


@pytest.mark.parametrize("name", ["out.json", "out.jsonl"])
def test_keys_that_look_like_syntax(tmp_path, kernel, chunk_bytes, name):
    keys = ['"]\\', "a\nb],[", "\U0001f600{"]
    vecconv.save(tmp_path / name, VALUES, keys)
    chunk_bytes(3)
    assert_table(vecconv.load(tmp_path / name), keys)


def test_output_is_valid_json_unless_a_header_is_asked_for(tmp_path):
    vecconv.save(tmp_path / "a.json", VALUES, KEYS)
    assert json.loads((tmp_path / "a.json").read_bytes()) == TABLE
    vecconv.save(tmp_path / "a.jsonl", VALUES, KEYS, header=True)
    header, *lines = (tmp_path / "a.jsonl").read_bytes().splitlines()
    assert header == b"3 3"
    assert list(map(json.loads, lines)) == [{key: values} for key, values in TABLE.items()]


def test_json_numbers_are_rounded_once(file, kernel):
    assert vecconv.load(file('{"a": [7.038531e-26]}')).vectors.view("u4")[0, 0] == 0x15AE43FD


def test_duplicate_names_keep_their_rows(file):
    with warns("duplicate keys: 1"):
        assert vecconv.load(file('{"a": [1], "b": [2], "a": [3]}')).keys == ["a", "b", "a"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (WHOLE[:-1], "cut short"),
        (WHOLE[:-9], "record 3 (byte 57): the file ends before the object is closed"),
        (WHOLE + "x", "expected ',' or a last '}'"),
        (WHOLE.replace("0.25", "null"), "expected a number as value 2 of 3, found 'null'"),
        (WHOLE.replace("0.25", "[0.25]"), "record 2"),
        (WHOLE.replace("[1.5, 0.25, -0.75]", "null"), "expected a list of numbers, found 'null'"),
        (LINES.replace(", 0.25", ""), "line 2: expected 3 values, found 2 for the key 'élm'"),
        (LINES.replace(", 0.25", ","), "line 2: expected a number as value 2 of 3, found nothing"),
        (LINES.replace("\\u00e9", "\\x"), "line 2: the key"),
        (LINES[:-9], "line 3"),
        ("4 3\n" + LINES, "promises 4 rows, but the file has 3"),
        ("{}", "empty"),
    ],
)
def test_refusals(file, kernel, text, message):
    assert message in refusal(vecconv.load, file(text, "in.json"))


@pytest.mark.parametrize(
    "text", [LINES.replace("\n", '\n{"cut": [1,\n', 1), WHOLE.replace("],", '], "none": null,', 1)]
)
def test_skipping(file, kernel, text):
    with warns("bad rows skipped: 1"):
        assert_table(vecconv.load(file(text), on_bad_row="skip"))


def test_skipping_cannot_swallow_the_rest_of_an_object(file):
    path = file('{"a": [1, 2], oops, ' + '"b": [3, 4], ' * 100)
    assert "found 'oops" in refusal(vecconv.load, path, on_bad_row="skip")


def test_a_flood_of_unclosed_lists_is_refused(file):
    assert "line 1" in refusal(vecconv.load, file('{"k": [0.1, 0.2, 0.3\n' * 100_000, "a.jsonl"))


@pytest.mark.parametrize(("text", "name"), [(LINES, "in.jsonl"), (WHOLE + "\n", "in.json")])
@pytest.mark.parametrize(
    ("slip", "cause"),
    [
        (lambda text: f"```json\n{text}```\n", "Markdown fence"),
        (lambda text: f"{text}```\n", "Markdown fence"),
        (lambda text: f"// exported\n{text}", "JSON has no comments"),
        (lambda text: f"{text}/* end */\n", "JSON has no comments"),
        (lambda text: text.removesuffix("}\n") + ",}\n", "no comma before a closing brace"),
        (lambda text: text.replace('"', "'"), "double quotes"),
    ],
)
def test_slips_of_json_written_by_hand_are_named(file, text, name, slip, cause):
    assert cause in refusal(vecconv.load, file(slip(text), name))


def test_an_array_of_entries_is_named(file):
    path = file(json.dumps([{key: values} for key, values in TABLE.items()]), "in.json")
    assert 'an array of {"key": [values]} objects' in refusal(vecconv.load, path)
