import numpy as np
import pytest

import vecconv
from tests.support import (
    KEYS,
    ROWS,
    VALUES,
    WORD2VEC,
    assert_table,
    random_table,
    refusal,
    remarks,
    warns,
)


def test_the_report(file, tmp_path):
    report = vecconv.convert(file(WORD2VEC), tmp_path / "out.bin")
    assert (report.source_format, report.target_format) == ("word2vec", "packed")
    assert (report.rows, report.dim, report.dtype, report.size) == (3, 3, "float32", 66)
    assert report.warnings == ()


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (ROWS, {}),
        ("9 3\n" + ROWS, {"ignore_count": True}),
        ("4 3\n" + ROWS + "x 1 2 3\n", {"limit": 3}),
    ],
)
def test_the_header_written_has_the_true_count(file, tmp_path, text, options):
    vecconv.convert(file(text), tmp_path / "out.vec", **options)
    assert (tmp_path / "out.vec").read_text("utf-8") == WORD2VEC


def test_more_rows_than_promised_are_all_converted(file, tmp_path):
    with warns("all were read"):
        report = vecconv.convert(file("2 3\n" + ROWS), tmp_path / "out.vec")
    assert (tmp_path / "out.vec").read_text("utf-8") == WORD2VEC
    assert len(report.warnings) == 1


def test_bad_keys(tmp_path):
    keys, out = ["oak", "red maple", "a\nb"], tmp_path / "out.vec"
    assert "row 2, key 'red maple'" in refusal(vecconv.save, out, VALUES, keys)
    with remarks("keys replaced: 2"):
        vecconv.save(out, VALUES, keys, on_bad_key="replace")
    assert_table(vecconv.load(out), ["oak", "red_maple", "a_b"])
    with remarks("rows skipped for their keys: 2"):
        vecconv.save(out, VALUES, keys, on_bad_key="skip", overwrite=True)
    assert_table(vecconv.load(out), ["oak"], VALUES[:1])


def test_replacing_that_merges_keys_is_reported(tmp_path):
    with remarks("replaced"), warns("duplicate keys: 1"):
        vecconv.save(tmp_path / "out.vec", VALUES, ["a b", "a_b", "c"], on_bad_key="replace")


@pytest.mark.parametrize("key", ["\udc80", "x" * (2**20 + 1)], ids=["surrogate", "long"])
def test_keys_that_no_format_holds(tmp_path, key):
    assert "--on-bad-key" in refusal(vecconv.save, tmp_path / "a.bin", VALUES, [key, "b", "c"])


def test_keyless_rows_get_numbers(tmp_path):
    with remarks("numbers"):
        vecconv.save(tmp_path / "out.bin", VALUES)
    assert_table(vecconv.load(tmp_path / "out.bin"), ["0", "1", "2"])


def test_a_forced_narrowing_is_reported_and_overflow_refused(tmp_path):
    with warns("narrowed to float32 .largest error 1.49e-09"):
        vecconv.save(tmp_path / "a.bin", [[0.1, 1]], ["a"])
    assert "cannot hold the value 1e+39" in refusal(
        vecconv.save, tmp_path / "b.bin", [[1e39]], ["a"]
    )


def test_output_that_would_be_misread_is_described(tmp_path):
    vecconv.save(tmp_path / "a", VALUES, keys := ["0.5", "1.5", "2.5"], format="glove")
    assert_table(vecconv.load(tmp_path / "a"), keys)
    with warns("--from glove"):
        vecconv.save(tmp_path / "b", VALUES, keys, format="glove", drop_meta=True)


def test_save_takes_tables_dicts_and_any_memory_layout(tmp_path):
    keys, vectors = random_table(6, 8)
    odd = np.asfortranarray(vectors.astype(">f4"))[::2, ::-1]
    vecconv.save(tmp_path / "a.bin", odd, np.array(keys[:3]))
    vecconv.save(tmp_path / "b.bin", vecconv.load(tmp_path / "a.bin"))
    assert_table(vecconv.load(tmp_path / "b.bin"), keys[:3], vectors[::2, ::-1])
    vecconv.save(tmp_path / "c.bin", dict(zip(KEYS, VALUES, strict=True)))
    assert_table(vecconv.load(tmp_path / "c.bin"))


@pytest.mark.parametrize(
    ("vectors", "keys", "message"),
    [
        (VALUES, ["a"], "3 rows but 1 key"),
        (VALUES, [b"a", b"b", b"c"], "found bytes"),
        ([[1, 2], [3]], None, "do not form a matrix"),
        (np.zeros((2, 2, 2)), None, "shape (2, 2, 2)"),
        ([["a"]], None, "expected floats or integers"),
        (np.ma.masked_less(VALUES, 0), None, "masked"),
    ],
)
def test_save_refuses(tmp_path, vectors, keys, message):
    assert message in refusal(vecconv.save, tmp_path / "out.bin", vectors, keys)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("out.what", {}, "pass --to"),
        ("out", {"target_format": "word2vek"}, "did you mean word2vec?"),
        ("out.bin", {"header": True}, "does not apply to packed"),
        ("out.bin", {"dtype": "float64"}, "packed cannot hold --dtype float64"),
        ("out.bin", {"on_bad_row": "drop"}, "--on-bad-row cannot be 'drop'"),
        ("out.bin", {"encoding": "klingon"}, "unknown encoding"),
        ("out.bin", {"ignorecount": True}, "did you mean ignore_count=?"),
        ("out.bin", {"drop_keys": True}, "packed needs keys"),
        ("out.bin", {"limit": 1.5}, "limit must be a whole number"),
        ("out.bin", {"encoding_errors": "xmlcharrefreplace"}, "--encoding-errors"),
    ],
)
def test_bad_usage_is_refused_before_the_input_is_opened(tmp_path, name, options, message):
    assert message in refusal(vecconv.convert, tmp_path / "missing", tmp_path / name, **options)
