"""Reading many files as one table, and splitting one into many."""

import json
from pathlib import Path

import numpy as np
import pytest

import vecconv
from tests.support import KEYS, VALUES, assert_table, random_table, refusal, remarks, warns


@pytest.fixture
def folder(tmp_path):
    """The sample table as part_1, part_2 and part_10, each with a key file."""
    (folder := tmp_path / "in").mkdir()
    for row, number in enumerate((1, 2, 10)):
        vecconv.save(folder / f"part_{number}.npy", VALUES[row], [KEYS[row]])
    for ignored in ("README.md", "_SUCCESS", ".part_1.npy.crc", "dataset_info.json"):
        (folder / ignored).write_text("1 2 3\n")
    return folder


def test_a_folder_a_glob_and_a_shells_list_are_one_table(folder, cli, tmp_path):
    for inputs in (folder, folder / "part_*", f"{tmp_path}/**/*.npy"):
        assert_table(vecconv.load(inputs))
        assert_table(vecconv.open(inputs))
    with remarks("a shell's order"):
        assert_table(vecconv.load(sorted(folder.glob("[!.]*"))))
    assert cli("convert", *sorted(folder.glob("*.npy")), tmp_path / "out.vec")[0] == 0
    assert cli("diff", folder, tmp_path / "out.vec")[0] == 0
    facts = json.loads(cli("inspect", folder, "--json")[1])
    assert (facts["format"], facts["shards"], facts["rows"], facts["dim"]) == ("npy", 3, 3, 3)


def test_unrelated_names_keep_the_order_they_were_given_in(file):
    train, dev = file("a 0.5 1\n", "train.txt"), file("b 0.5 2\n", "dev.txt")
    assert list(vecconv.load([train, dev])) == ["a", "b"]
    assert "twice" in refusal(vecconv.load, [train, dev, train])


def test_a_name_with_wildcards_may_be_a_file(file):
    assert list(vecconv.load(file("a 0.5 1\n", "x[1].txt"))) == ["a"]


@pytest.mark.parametrize(
    ("vectors", "keys", "problem"),
    [([1.0, 2.0], ["x"], "rows of 2 values, but"), ([1.0, 2.0, 3.0], None, "no keys, but")],
)
def test_a_mismatch_names_the_shard(folder, vectors, keys, problem):
    vecconv.save(folder / "part_2.npy", np.float32(vectors), keys, overwrite=True)
    assert refusal(vecconv.load, folder).startswith(f"in/part_2.npy: this shard has {problem}")


@pytest.mark.parametrize("name", ["part_11.npy", "part_11.vec", "part_11.npy.part"])
def test_a_damaged_shard_is_never_passed_over(folder, name):
    (folder / name).write_text("<html><body>")
    assert refusal(vecconv.load, folder).startswith(f"in/{name}: ")


def test_other_files_are_passed_over_aloud(folder):
    (folder / "make.py").write_text("import numpy\n")
    with remarks("passed over 1 file .*make.py"):
        assert_table(vecconv.load(folder))


def test_one_shard_in_two_forms_is_refused(folder):
    vecconv.convert(folder / "part_1.npy", folder / "part_1.vec")
    assert "one shard in two forms" in refusal(vecconv.load, folder)


@pytest.mark.parametrize(
    ("names", "warning"),
    [
        (["p-0", "p-1", "p-3"], "skip number 2"),
        (["p-0-of-3", "p-1-of-3"], "only 2 are here"),
        (["p-0-of-3-9f86d081", "p-1-of-3-60303ae2"], "only 2 are here"),
    ],
)
def test_a_missing_number_is_reported(tmp_path, names, warning):
    for name in names:
        vecconv.save(tmp_path / f"{name}.npy", VALUES)
    with (remarks if "-of-" in names[0] else warns)(warning):
        vecconv.load(tmp_path, ignore_count=True)


def test_nothing_to_read(tmp_path):
    assert "no embedding files" in refusal(vecconv.load, tmp_path)
    assert "matches" in refusal(vecconv.load, tmp_path / "*.npy")
    assert "stream" in refusal(vecconv.load, ["-", tmp_path])


def test_types_are_widened_to_hold_every_shard(tmp_path):
    vecconv.save(tmp_path / "1.vecl", VALUES[:1], dtype="float16")
    vecconv.save(tmp_path / "2.vecl", VALUES[1:], dtype="bfloat16")
    with remarks("so all are float32"):
        assert_table(vecconv.load(tmp_path), None)


def test_a_column_that_some_shards_lack_is_null_there(file, tmp_path):
    file('{"id": "a", "embedding": [0.5], "lang": "en"}\n', "1.ndjson")
    file('{"id": "b", "embedding": [1.5], "lang": "de", "n": 1}\n', "2.ndjson")
    with warns("the column 'n' is not in .*1.ndjson, and is null there"):
        assert vecconv.load(tmp_path).columns == {"lang": ["en", "de"], "n": [None, 1]}
    batches = vecconv.batches(tmp_path, keep="lang")
    assert [list(batch.columns["lang"]) for batch in batches] == [["en"], ["de"]]


def test_one_key_file_runs_across_shards_and_skipped_rows(file, tmp_path):
    shards = [file("0.5 1\n1.5 x\n1.5 1\n", "1.txt"), file("2.5 1\n3.5 x\n4.5 1\n", "2.txt")]
    keys = file("a\nb\nc\nd\ne\nf\n", "keys")
    with warns("skipped"):
        table = vecconv.load(shards, keys_file=keys, on_bad_row="skip", format="matrix")
    assert {key: table[key][0] for key in table} == {"a": 0.5, "c": 1.5, "d": 2.5, "f": 4.5}


@pytest.mark.parametrize("suffix", [".vec", ".vec.gz", ".npy", ".vecl", ".parquet"])
@pytest.mark.parametrize("source", ["in.bin", "in.jsonl", "in.vec"])
def test_splitting_and_joining_keep_everything(tmp_path, suffix, source):
    keys, vectors = random_table(2500, 300)
    vecconv.save(tmp_path / source, vectors, keys)
    report = vecconv.convert(tmp_path / source, tmp_path / f"out/t{suffix}", shard_rows=1000)
    assert [vecconv.inspect(name).rows for name in report.shards] == [1000, 1000, 500]
    assert Path(report.shards[1]) == tmp_path / f"out/t-00001{suffix}"
    assert_table(vecconv.load(tmp_path / "out"), keys, vectors)
    assert_table(vecconv.load(tmp_path / "out", limit=1500), keys[:1500], vectors[:1500])


@pytest.mark.parametrize("promised", [2, 3])
def test_splitting_survives_a_header_that_promises_too_few(file, tmp_path, promised):
    source = file(f"{promised} 2\na 0.5 1\nb 0.5 2\nc 0.5 3\nd 0.5 4\n")
    with warns("all were read"):
        vecconv.convert(source, tmp_path / "out/t.bin", shard_rows=2)
    assert list(vecconv.load(tmp_path / "out")) == list("abcd")


def test_row_numbers_run_on_as_keys(tmp_path):
    with remarks("numbers"):
        vecconv.save(f"{tmp_path}/", VALUES, format="packed", shard_rows=2)
    assert_table(vecconv.load(tmp_path), ["0", "1", "2"])


def test_old_parts_are_replaced_together_or_not_at_all(tmp_path, file):
    target = tmp_path / "out/t.npy"
    vecconv.save(target, VALUES, KEYS, shard_rows=1)
    assert "--force" in refusal(vecconv.save, target, VALUES, shard_rows=2)
    options = {"shard_rows": 1, "overwrite": True}
    assert "an input too" in refusal(vecconv.convert, target.parent, target, **options)
    assert "3 rows" in refusal(vecconv.convert, file("3 2\na 0.5 1\nb 0.5 2\n"), target, **options)
    assert_table(vecconv.load(target.parent))
    vecconv.save(target, VALUES, shard_rows=3, overwrite=True)
    assert [path.name for path in target.parent.iterdir()] == ["t-00000.npy"]


@pytest.mark.parametrize("name", ["{}-00000-of-00001.npy", "data/{}/0.npy", "vectors_{}.npy"])
def test_joined_splits_are_named(tmp_path, name):
    for split in ("train", "test"):
        (path := tmp_path / name.format(split)).parent.mkdir(parents=True, exist_ok=True)
        np.save(path, VALUES)
    assert list(vecconv.load(tmp_path).columns["split"]) == ["test"] * 3 + ["train"] * 3
    assert len(vecconv.load(f"{tmp_path}/**/{name.format('train')}")) == 3


def _many_shards(folder, count=20):
    matrix = np.arange(count * 6, dtype=np.float32).reshape(-1, 3)
    for number in range(count):
        np.save(folder / f"part-{number}.npy", matrix[2 * number :][:2])
    return matrix


def test_many_small_shards_are_opened_once(tmp_path, monkeypatch):
    from vecconv.formats.npy import Npy

    matrix, opened, read = _many_shards(tmp_path), [], Npy.read
    monkeypatch.setattr(Npy, "read", lambda *given: opened.append(given) or read(*given))
    monkeypatch.setattr(Npy, "read_together", lambda *given: None)
    np.testing.assert_array_equal(vecconv.load(tmp_path).vectors, matrix)
    assert len(opened) == 20 + 3  # three are looked at beforehand


def test_one_of_many_shards_may_have_a_wider_type(tmp_path):
    matrix = _many_shards(tmp_path).astype(np.float64)
    matrix[14:16] = 0.1
    np.save(tmp_path / "part-7.npy", matrix[14:16])
    np.testing.assert_array_equal(vecconv.load(tmp_path).vectors, matrix, strict=True)


def test_one_of_many_shards_is_refused_if_unlike_the_rest(tmp_path):
    _many_shards(tmp_path)
    (keys := tmp_path / "part-7.npy.keys.txt").write_text("a\nb\n")
    with pytest.raises(vecconv.VecconvError, match=r"part-7\.npy: this shard has keys"):
        vecconv.load(tmp_path)
    keys.unlink()
    np.save(tmp_path / "part-7.npy", np.ones((2, 4), np.float32))
    with pytest.raises(vecconv.VecconvError, match=r"part-7\.npy: this shard has rows of 4"):
        vecconv.load(tmp_path, on_bad_row="skip")


def test_metadata_that_differs_is_kept_for_each_shard(tmp_path):
    (folder := tmp_path / "in").mkdir()
    for row, own in enumerate([{"day": "1"}, {"model": "é5"}, {"day": "3"}]):
        vecconv.save(folder / f"{row}.vecl", VALUES[row], [KEYS[row]], meta={"by": "me", **own})
    vecconv.convert(folder, output := tmp_path / "all.vecl", verify=True)
    assert vecconv.load(output).metadata == {
        "by": "me",
        "day.by_shard": '["1", null, "3"]',
        "model.by_shard": '[null, "é5", null]',
    }
