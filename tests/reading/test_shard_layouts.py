"""Folders as other tools and people leave them."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import vecconv
from tests.support import KEYS, VALUES, assert_table, posix_only, refusal


def save_rows(folder, *names, **options):
    for row, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        vecconv.save(folder / name, VALUES[row], [KEYS[row]], **options)


def test_a_shard_may_be_about_readmes_or_licences(tmp_path):
    save_rows(tmp_path, "changelog.parquet", "license/a.npy", "readme.npy")
    (tmp_path / "LICENSE.txt").write_text("1 2 3\n")
    assert_table(vecconv.load(tmp_path))
    assert_table(vecconv.load(sorted(tmp_path.iterdir())))


@pytest.mark.parametrize("part", ["", "part"])
def test_part_numbers_after_the_suffix(tmp_path, part):
    save_rows(tmp_path / "in", *(f"t.vec.{part}{n}" for n in (1, 2, 10)), format="word2vec")
    assert_table(vecconv.load(tmp_path / "in"))
    vecconv.convert(tmp_path / "in", f"{tmp_path}/out/", target_format="npy", workers=1)
    assert_table(vecconv.load(tmp_path / "out"))


@pytest.mark.parametrize(
    ("link", "to", "problem"),
    [
        ("self", ".", "leads back"),
        ("latest.vec", "a/1.vec", "twice"),
        ("b", "a", "twice"),
        ("b", "unmounted", "b: cannot read"),
    ],
)
@posix_only
def test_links_neither_repeat_nor_hide_rows(tmp_path, link, to, problem):
    save_rows(tmp_path, "a/1.vec")
    (tmp_path / link).symlink_to(to)
    assert problem in refusal(vecconv.load, tmp_path)


@posix_only
def test_a_download_cache_may_link_two_shards_to_one_file(tmp_path):
    vecconv.save(tmp_path / "blob", VALUES, format="npy")
    (folder := tmp_path / "snapshot").mkdir()
    for name in ("0.npy", "1.npy"):
        (folder / name).symlink_to("../blob")
    assert len(vecconv.load(folder)) == 6


def test_spark_writes_its_first_part_even_without_rows(tmp_path):
    (folder := tmp_path / "in").mkdir()
    schema = pa.schema({"id": pa.string(), "embedding": pa.list_(pa.float32())})
    for number, rows in enumerate((0, 3)):
        table = pa.table([KEYS[:rows], VALUES[:rows].tolist()], schema=schema)
        pq.write_table(table, folder / f"part-0000{number}-5f3a-c000.snappy.parquet")
    assert_table(vecconv.load(folder))
    assert vecconv.convert(folder, f"{tmp_path}/out/", target_format="npy").rows == 3


def test_a_part_of_no_bytes_is_empty_only_after_success(tmp_path):
    save_rows(tmp_path, "part-0.ndjson", "part-2.ndjson", "part-3.ndjson")
    (tmp_path / "part-1.ndjson").touch()
    assert "part-1.ndjson: the file is empty" in refusal(vecconv.load, tmp_path)
    (tmp_path / "_SUCCESS").touch()
    assert list(vecconv.load(tmp_path)) == KEYS


def test_an_unfinished_spark_job_and_a_delta_table(tmp_path):
    save_rows(tmp_path, "part-0.parquet", "_temporary/0/part-1.parquet")
    assert "its job has not finished" in refusal(vecconv.load, tmp_path)
    assert len(vecconv.load(tmp_path, ignore_count=True)) == 1
    (tmp_path / "_delta_log").mkdir()
    assert "Delta table" in refusal(vecconv.load, tmp_path)
    assert len(vecconv.load(tmp_path / "**/*.parquet")) == 1
