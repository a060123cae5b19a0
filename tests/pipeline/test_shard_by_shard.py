import os
import subprocess
import sys

import pytest

import vecconv
from tests.support import (
    VALUES,
    VECCONV,
    assert_table,
    command,
    posix_only,
    random_table,
    refusal,
    remarks,
    warns,
)

KEYS, VECTORS = random_table(30, 4)


@pytest.fixture
def places(tmp_path):
    vecconv.save(f"{tmp_path}/in/", VECTORS, KEYS, suffix=".vec.gz", shard_rows=10)
    return tmp_path / "in", f"{tmp_path}/out/"


def convert(places, **options):
    return vecconv.convert(*places, **{"target_format": "npy", "workers": 1, **options})


def test_on_local_processes_by_default(places, tmp_path):
    (tmp_path / "in/more").mkdir()
    os.rename(tmp_path / "in/part-00000.vec.gz", tmp_path / "in/more/first.vec.gz")
    ended = command("convert", "in", "out/", "--to", "vecl", "--verify", cwd=tmp_path)
    assert (ended.returncode, ended.stderr.count(b"\n")) == (0, 1), ended.stderr
    assert b"30 rows x 4 float32" in ended.stderr
    assert (tmp_path / "out/more/first.vecl").exists()
    assert_table(vecconv.load(tmp_path / "out"), KEYS, VECTORS)


def test_failures_are_listed_and_resumed(places, cli):
    shards = sorted(places[0].iterdir())
    whole = shards[0].read_bytes()
    shards[0].write_bytes(whole[:-20])
    vecconv.save(shards[2], VALUES, KEYS[:3], overwrite=True)
    status, _, err = cli("convert", *places, "--to", "npy", "--workers", 2)
    cut, narrow, summary = err.splitlines()
    assert status == 1
    assert cut.startswith(f"error: {shards[0]}: ")
    assert narrow.startswith(f"error: {shards[2]}: this shard has rows of 3 values")
    assert summary.startswith("error: 2 of 3 shards failed")

    assert "has not finished" in refusal(vecconv.load, places[1])
    assert "has not finished" in refusal(vecconv.load, places[1] + "*.npy")
    assert len(vecconv.load(places[1], ignore_count=True)) == 10
    shards[0].write_bytes(whole)
    vecconv.save(shards[2], VECTORS[20:], KEYS[20:], overwrite=True)
    assert "--resume" in refusal(convert, places)
    report = convert(places, resume=True)
    assert (report.resumed, report.rows) == (1, 30)
    assert_table(vecconv.load(places[1]), KEYS, VECTORS)


def test_resume_does_again_whatever_changed(places):
    convert(places)
    assert convert(places, resume=True, threads=2).resumed == 3
    assert convert(places, resume=True, dim=2).resumed == 0
    os.remove(places[1] + "part-00000.npy.keys.txt")
    vecconv.save(places[0] / "part-00001.vec.gz", -VECTORS[10:20], KEYS[10:20], overwrite=True)
    assert convert(places, resume=True, dim=2).resumed == 1
    assert_table(vecconv.load(places[1] + "part-00001.npy"), KEYS[10:20], -VECTORS[10:20, :2])


def test_resume_spares_a_file_that_it_did_not_write(places):
    os.mkdir(places[1])
    vecconv.save(places[1] + "part-00001.npy", VALUES)
    assert "already exists" in refusal(convert, places, resume=True)
    assert convert(places, overwrite=True).rows == 30


def test_the_workers_warnings_reach_the_caller(places):
    vecconv.save(
        places[0] / "part-00001.vec.gz", VECTORS[:1], ["a b"], overwrite=True, format="tab-text"
    )
    with remarks("keys replaced"):
        convert(places, target_format="word2vec", on_bad_key="replace", workers=2)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"select": ["a"]}, "--select needs the whole table"),
        ({"duplicates": "first"}, "--duplicates needs the whole table"),
        ({"limit": 5}, "--limit needs the whole table"),
        ({"keys_file": "keys"}, "--keys-file needs the whole table"),
        ({"keys_out": "keys"}, "--keys-out is for one output file"),
        ({"target_format": None}, "pass --to"),
        ({"shard_rows": 5}, "--workers applies to converting shard by shard"),
    ],
)
def test_refusals(places, options, reason):
    assert reason in refusal(convert, places, **options)
    assert not os.path.exists(places[1])


def test_row_numbers_cannot_be_keys(tmp_path):
    vecconv.save(tmp_path / "a.npy", VALUES)
    message = refusal(convert, (tmp_path / "a.npy", f"{tmp_path}/out/"), target_format="packed")
    assert "would start again in each shard" in message


def test_the_output_may_not_lie_in_the_input(places):
    assert "is in the input folder" in refusal(convert, (places[0], f"{places[0]}/out/"))


def test_a_new_map_is_a_new_option_and_is_never_an_output(places, tmp_path):
    map, other = tmp_path / "map.safetensors", tmp_path / "other.vec"
    for factor in (2, 3):
        vecconv.save(other, factor * VECTORS, KEYS, overwrite=True)
        vecconv.fit(places[0], other, map, overwrite=True)
        assert convert(places, map=map, resume=True).resumed == 0
        assert vecconv.diff(places[1], other, tolerance=1e-5).equal
    assert "an input too" in refusal(vecconv.convert, other, map, map=map, overwrite=True)
    shard = places[0] / "part-00000.vec.gz"
    assert "an input too" in refusal(vecconv.fit, places[0], other, shard, overwrite=True)


def test_a_subfolder_of_an_unfinished_output_is_unfinished(places):
    os.renames(places[0] / "part-00000.vec.gz", places[0] / "more/a.vec.gz")
    (places[0] / "more/b.vec").write_text("2 4\n")
    assert "1 of 4 shards failed" in refusal(convert, places)
    for inputs in ("more", "*/*.npy"):
        assert "has not finished" in refusal(vecconv.load, places[1] + inputs)


@pytest.mark.parametrize(
    ("name", "options"), [("", {}), ("x.npy", {"shard_rows": 5, "workers": None})]
)
def test_another_conversion_does_not_finish_this_one(places, tmp_path, name, options):
    (late := places[0] / "z.vec").write_text("2 4\n")
    refusal(convert, places)
    vecconv.save(tmp_path / "other.vec", VECTORS[:1], ["other"])
    with warns("still lacks 1 shard of another conversion .first: z|other such files") as said:
        convert((tmp_path / "other.vec", places[1] + name), **options)
    assert any("still lacks" in str(one.message) for one in said)
    assert "has not finished" in refusal(vecconv.load, places[1])
    vecconv.save(late, VECTORS[:1], ["z"], overwrite=True)
    with warns("other such files"):
        convert((late, places[1]), resume=True)
    assert vecconv.load(places[1]).keys[-1] == "z"


def test_resuming_beside_the_inputs(places):
    beside = places[0] / "*.gz", f"{places[0]}/"
    whole = (last := places[0] / "part-00002.vec.gz").read_bytes()
    last.write_bytes(whole[:-20])
    refusal(convert, beside)
    last.write_bytes(whole)
    assert convert(beside, resume=True).resumed == 2
    assert_table(vecconv.load(places[0] / "*.npy"), KEYS, VECTORS)


def run_with_a_hook(tmp_path, action):
    """The worker that begins the second shard runs `action`."""
    (hooks := tmp_path / "hooks").mkdir()
    (hooks / "sitecustomize.py").write_text(
        "import os, sys, time\n"
        "def hook(event, arguments):\n"
        "    if event == 'os.rename' and str(arguments[1]).endswith('00001.npy.json'):\n"
        f"        {action}\n"
        "sys.addaudithook(hook)\n"
    )
    env = {**os.environ, "PYTHONPATH": os.pathsep.join([str(hooks), *sys.path])}
    arguments = "convert", "in", "out/", "--to", "npy", "--workers", "2"
    return subprocess.run([*VECCONV, *arguments], cwd=tmp_path, env=env, capture_output=True)


def test_a_worker_that_is_killed_once_loses_nothing(places, tmp_path):
    once = "os.path.exists('died') or (os.mkdir('died'), os.kill(os.getpid(), 9))"
    ended = run_with_a_hook(tmp_path, once)
    assert (ended.returncode, (tmp_path / "died").exists()) == (0, True), ended.stderr
    assert_table(vecconv.load(places[1]), KEYS, VECTORS)


def test_a_shard_that_kills_its_worker_stops_no_other(places, tmp_path):
    ended = run_with_a_hook(tmp_path, "os.kill(os.getpid(), 9)")
    assert b"part-00001.vec.gz: its worker was killed" in ended.stderr
    assert b"1 of 3 shards failed" in ended.stderr


@posix_only
def test_workers_end_with_a_killed_coordinator(places, tmp_path):
    # The run returns only once every process has let go of its pipes.
    ended = run_with_a_hook(tmp_path, "os.kill(os.getppid(), 9), time.sleep(60)")
    assert ended.returncode == -9
    assert not (tmp_path / "out/part-00001.npy").exists()
    convert(places, resume=True)
    assert_table(vecconv.load(places[1]), KEYS, VECTORS)
