import tracemalloc

import numpy as np
import pytest

import vecconv
from tests.support import (
    KEYS,
    VALUES,
    WORD2VEC,
    any_warnings,
    assert_table,
    random_table,
    refusal,
    remarks,
    warns,
)
from vecconv.formats.registry import format_named

REPEATS = "a 1 1\nb 2 2\na 3 3\nc 4 4\nb 5 5\na 6 6\n"


def test_select_gives_exactly_those_keys_in_that_order(file):
    source, words = file(WORD2VEC), file("\ufeff山\r\noak\r\n\r\n", "words")
    assert_table(vecconv.load(source, select=words), ["山", "oak"], VALUES[[2, 0]])
    with warns("duplicate keys"):
        assert_table(vecconv.load(source, select=iter(["oak"] * 2)), ["oak"] * 2, VALUES[[0, 0]])
    assert "line 2: is blank" in refusal(vecconv.load, source, select=file("山\n\noak", "words"))


def test_an_exact_match_beats_an_earlier_lower_case_one(file, cli, tmp_path):
    source, words = file("us 1 1\nking 2 2\nUS 3 3\n"), file("US\nKing\nGone\n", "words")
    flags = "--select", words, "--missing-out", tmp_path / "missing", "--force"
    status, _, said = cli("convert", source, tmp_path / "out.bin", *flags)
    assert (status, "lacks 2 of the 3 selected keys ('King', 'Gone')" in said) == (1, True)
    assert not (tmp_path / "out.bin").exists()
    flags += "--fallback", "lower", "--missing", "zero"
    said = cli("convert", source, tmp_path / "out.bin", *flags)[2]
    assert "coverage 66.6% (2 of 3 keys, 1 in lower case)" in said
    wanted = np.float32([[3, 3], [2, 2], [0, 0]])
    assert_table(vecconv.load(tmp_path / "out.bin"), ["US", "King", "Gone"], wanted)
    assert (tmp_path / "missing").read_text() == "Gone\n"


def test_what_missing_keys_get(tmp_path):
    keys, vectors = random_table(9000, 100)
    vectors = vectors * np.arange(1, 101, dtype="f4") + 50
    vecconv.save(path := tmp_path / "a.bin", vectors, keys)
    absent = [f"x{n}" for n in range(6000)]

    def filled(missing, **options):
        with remarks("lacks 6,000 of the 6,001"):
            table = vecconv.load(path, select=[*absent, keys[3]], missing=missing, **options)
        assert np.array_equal(table.vectors[-1], vectors[3])
        return table.vectors[:-1]

    assert len(filled("skip")) == 0
    assert np.allclose(filled("mean"), vectors.mean(axis=0, dtype=float), rtol=1e-6)
    drawn = filled("random", seed=1)
    assert np.allclose(drawn.std(axis=0), vectors.std(axis=0), rtol=0.05)
    assert np.allclose(drawn.mean(axis=0), vectors.mean(axis=0), atol=6)
    assert np.array_equal(drawn, filled("random", seed=1))
    assert not np.array_equal(drawn, filled("random", seed=2))


def test_memory_follows_the_selection(tmp_path):
    def peak(rows):
        keys, vectors = random_table(rows, 4)
        vecconv.save(path := tmp_path / f"{rows}.vecl", vectors, keys)
        tracemalloc.start()
        vecconv.load(path, select=keys[:10], threads=1)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(400_000) < peak(100_000) + 1_000_000


@pytest.mark.parametrize(
    ("policy", "keys", "firsts"), [("first", "abc", [1, 2, 4]), ("last", "cba", [4, 5, 6])]
)
def test_duplicates(file, chunk_bytes, policy, keys, firsts):
    chunk_bytes(13)
    with remarks(f"the {policy} of each key being kept: 3"):
        table = vecconv.load(file(REPEATS), duplicates=policy)
    assert (table.keys, table.vectors[:, 0].tolist()) == (list(keys), firsts)
    with warns(f"the {policy} being selected"):
        selected = vecconv.load(file(REPEATS), duplicates=policy, select=list(keys))
    assert_table(selected, table.keys, table.vectors)


def test_duplicates_as_an_error(file):
    message = refusal(vecconv.load, file(REPEATS), duplicates="error")
    assert "row 3, key 'a': duplicate of row 1 (3 duplicates in all)" in message
    assert "row 5, key 'b'" in refusal(
        vecconv.load, file(REPEATS), duplicates="error", select=["b"]
    )
    assert_table(vecconv.load(file(WORD2VEC), duplicates="error"))


def test_the_order_is_dim_normalize_decimals_dtype(file, tmp_path):
    source = file("a 3 4 12\nzero 0 0 5\nbig 3e38 3e38 0\ntiny 1e-44 0 0\n")
    report = vecconv.convert(source, tmp_path / "out.txt", dim=2, normalize=True, decimals=3)
    assert (tmp_path / "out.txt").read_text() == (
        "4 2\na 0.6 0.8\nzero 0.0 0.0\nbig 0.707 0.707\ntiny 1.0 0.0\n"
    )
    assert report.largest_error == pytest.approx(0.5**0.5 - 0.707, rel=1e-3)


def test_decimals_are_pythons_round(tmp_path):
    keys, vectors = random_table(300, 50)
    vectors[0, :4] = 3e38, 0.0625, -1e-9, 2.5e-4
    vecconv.save(tmp_path / "a.bin", vectors, keys, decimals=3)
    wanted = np.float32([[round(value, 3) for value in row] for row in vectors.tolist()])
    assert_table(vecconv.load(tmp_path / "a.bin"), keys, wanted)


@pytest.mark.parametrize("name", ["a.vecl", "a.safetensors"])
def test_int8_has_a_scale_for_each_row(tmp_path, cli, name):
    keys, vectors = random_table(200, 64)
    vectors *= np.float32(10) ** np.linspace(-20, 20, 200, dtype="f4")[:, None]
    vectors[5] = 0
    report = vecconv.save(path := tmp_path / name, vectors, keys, dtype="int8", verify=True)
    loaded = vecconv.load(path)
    errors = np.abs(loaded.vectors - vectors).max(axis=1)
    assert (errors <= np.abs(vectors).max(axis=1) / 253).all()
    assert (report.largest_error, vecconv.inspect(path).dtype) == (errors.max(), "int8")
    assert_table(vecconv.open(path), keys, loaded.vectors)
    for other, dtype in (("b.vecl", "int8"), ("b.npy", "float32")):
        assert vecconv.convert(path, tmp_path / other).dtype == dtype
        assert_table(vecconv.load(tmp_path / other), keys, loaded.vectors)


@pytest.mark.parametrize(
    ("value", "dtype"),
    [("70000", "float16"), ("3.4e38", "bfloat16"), ("nan", "int8"), ("inf", "int8")],
)
def test_overflow_is_an_error(file, tmp_path, value, dtype):
    with any_warnings():
        message = refusal(
            vecconv.convert, file(f"a 1 2\nb 3 {value}\n"), tmp_path / "a.vecl", dtype=dtype
        )
    assert f"row 2, key 'b': {dtype} cannot hold the value" in message
    assert not (tmp_path / "a.vecl").exists()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("out.fvecs --dtype int8", "cannot hold --dtype"),
        ("out.bin --dtype float16", "cannot hold --dtype"),
        ("out.vec --missing zero", "applies to --select"),
        ("out.vec --select w --seed 3", "applies to --missing random"),
        ("out.vec --select w --missing-out out.vec", "two outputs"),
        ("out.vec --dim 0", "from 1 up"),
        ("out.vec --decimals 13", "from 0 to 12"),
        ("out.vec --duplicates frist", "did you mean first"),
        ("out.vec --meta a=b --drop-meta", "exclude each other"),
        ("out.vecl --meta model", "NAME=VALUE"),
        ("- --to glove --verify", "stream"),
        ("- --to vecl --append", "stream"),
    ],
)
def test_refused_before_the_input_is_opened(cli, flags, cause):
    status, _, said = cli("convert", "absent.vec", *flags.split())
    assert (status, cause in said) == (2, True), said


def test_steps_that_the_table_cannot_take(file):
    assert "--dim 4 is more than the 3" in refusal(vecconv.load, file(WORD2VEC), dim=4)
    assert "has no keys" in refusal(vecconv.load, file("0.5 1\n1.5 2\n"), select=["0"])
    assert "for writing" in refusal(vecconv.load, file(WORD2VEC), dtype="int8")


@pytest.mark.parametrize("what", ["values", "keys"])
def test_verify_stops_a_writer_that_goes_wrong(tmp_path, monkeypatch, what):
    write = type(format_named("packed")).write

    def faulty(self, sink, schema, batches, options):
        batches = [batch.take([0, 1, 2]) for batch in batches]
        batches[0].vectors[2, 2] += 1e-8 * (what == "values")
        batches[0].keys[1] += " " * (what == "keys")
        write(self, sink, schema, batches, options)

    monkeypatch.setattr(type(format_named("packed")), "write", faulty)
    (path := tmp_path / "a.bin").write_text("old")
    assert f"differs in its {what}" in refusal(
        vecconv.save, path, VALUES, KEYS, verify=True, overwrite=True
    )
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a.bin", "old")]


def test_a_vocabulary_dict_is_selected_by_its_ids(file):
    source = file("a 0.5 1\nb 0.5 2\n")
    assert list(vecconv.load(source, select={"a": 1, "b": 0})) == ["b", "a"]
    assert "without gaps" in refusal(vecconv.load, source, select={"a": 0, "b": 2})
    assert "a set has none" in refusal(vecconv.load, source, select={"a", "b"})
    assert "only one" in refusal(vecconv.convert, "-", source.with_name("o.vec"), select="-")


@pytest.mark.parametrize("decimals", [0, 2, 12])
def test_float64_decimals_are_pythons_round_too(tmp_path, decimals):
    values = (np.arange(-3000, 3000) / 10 ** (decimals + 1)).reshape(-1, 10)
    vecconv.save(tmp_path / "a.npy", values, decimals=decimals)
    wanted = [[round(value, decimals) for value in row] for row in values.tolist()]
    assert np.load(tmp_path / "a.npy").tolist() == wanted


def test_float64_rows_at_the_ends_of_the_range_keep_their_direction(tmp_path):
    np.save(path := tmp_path / "a.npy", [[1.7e308, 1.7e308], [5e-324, 5e-324], [0, 0]])
    half = 0.5**0.5
    assert np.allclose(vecconv.load(path, normalize=True).vectors, [[half] * 2] * 2 + [[0, 0]])
    assert dict(vecconv.open(path).similar([1, 0])) == pytest.approx({0: half, 1: half, 2: 0})


def test_a_vocabularys_empty_token_keeps_its_row(file):
    vocabulary = file('{"oak": 2, "": 1, "山": 0}', "vocab.json")
    with remarks("lacks 1 of the 3"):
        table = vecconv.load(file(WORD2VEC), select=vocabulary, missing="zero")
    assert_table(table, ["山", "", "oak"], np.float32([VALUES[2], [0, 0, 0], VALUES[0]]))


@pytest.mark.parametrize("wanted", [["a"], ["a", "absent"]])
def test_filling_reports_what_it_costs_the_integers(tmp_path, wanted):
    vectors = np.int32([[2**24 + 1, 1]])
    with any_warnings():
        report = vecconv.save(tmp_path / "a.vecl", vectors, ["a"], select=wanted, missing="mean")
    assert (report.dtype, report.largest_error) == ("float32", 1)


def test_random_rows_stay_within_the_type(tmp_path):
    vecconv.save(path := tmp_path / "a.vecl", np.float16([[65000], [-65000]]), ["a", "b"])
    with remarks("lacks 50"):
        table = vecconv.load(path, select=map(str, range(50)), missing="random")
    assert np.abs(table.vectors).max() == 65504
