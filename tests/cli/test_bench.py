import json
import platform
import sys

import pytest

import vecconv
from tests.support import WORD2VEC, posix_only, random_table
from vecconv.bench import runner
from vecconv.bench.child import LoadResult
from vecconv.bench.results import Timing


@pytest.fixture
def no_children(monkeypatch):
    """Wide made-up figures, for tests of what is printed."""
    outcome = LoadResult("ok", sample=Timing(0.0123, 1_234_000_000))
    monkeypatch.setattr(runner, "_run", lambda job, settings: outcome)


def test_generate_and_time(cli, tmp_path):
    flags = ["--generate", "--rows", 30, "--dim", 8, "--runs", 1, "--json"]
    status, out, err = cli("bench", tmp_path / "set", *flags)
    assert status == 0, err
    data = json.loads(out)
    assert [(row["file"], row["format"]) for row in data["rows"]] == [
        ("vocal.vec.30", "tab-text"),
        ("vocal.vec.30.bin2", "packed"),
        ("vocal.vec.30.json", "jsonl"),
        ("vocal.vec.30.json2", "json"),
        ("vocal.vec.30.onlyvec", "matrix"),
        ("vocal.vec.30.vecl", "vecl"),
    ]
    for row in data["rows"]:
        assert "vecconv" in row["loaders"]
        assert ("article" in row["loaders"]) == (row["format"] != "vecl")
        for cell in row["loaders"].values():
            assert [sample["seconds"] for sample in cell["samples"]] == [cell["seconds"]]
    assert data["machine"]["python"] == platform.python_version()
    assert str(tmp_path) not in out


def test_a_damaged_file_is_a_row_and_other_files_are_passed_over(cli, file, tmp_path):
    file(WORD2VEC.replace("3 3", "9 3"), "short.vec")
    file("<html><body>", "page.vec")
    status, out, err = cli("bench", tmp_path, "--markdown")
    assert status == 0
    assert "| short.vec (word2vec) |" in out
    assert "| - | failed | - |" in out
    assert "passed over" in err
    assert "page.vec" not in out


@pytest.mark.usefixtures("no_children")
@posix_only
def test_the_table_fits_and_takes_no_markup(cli, file, tmp_path):
    file(WORD2VEC, "[red]x\x1b[2J.vec")
    file(WORD2VEC, "long" * 40)
    status, out, _ = cli("bench", tmp_path, "--peers")
    assert status == 0
    assert max(map(len, out.splitlines())) <= 100
    assert r"[red]x\x1b[2J.vec" in out
    assert "1.23 GB" in out
    assert "…" not in out


@pytest.mark.usefixtures("no_children")
def test_source_implies_generate(cli, file, tmp_path):
    status, out, _ = cli("bench", tmp_path / "set", "--source", file(WORD2VEC), "--json")
    assert status == 0
    assert [(row["rows"], row["dim"]) for row in json.loads(out)["rows"]] == [(3, 3)] * 6


@pytest.mark.usefixtures("no_children")
def test_plot(cli, file, tmp_path):
    pytest.importorskip("matplotlib")
    file(WORD2VEC, "$^^bad$ 山.vec")
    assert cli("bench", tmp_path, "--plot", tmp_path / "out.png")[0] == 0
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")
    status, out, err = cli("bench", tmp_path, "--plot", tmp_path / "out.png")
    assert (status, out) == (2, "")
    assert "--force" in err


def test_plot_without_its_extra_is_refused_first(cli, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    status, _, err = cli("bench", tmp_path, "--generate", "--rows", 5, "--plot", tmp_path / "a.png")
    assert status == 2
    assert "'plot' extra" in err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["", "missing"])
def test_no_files_gets_the_command_to_run(cli, tmp_path, name):
    status, _, err = cli("bench", tmp_path / name)
    assert status == 1
    assert f"vecconv bench {tmp_path / name} --generate" in err.replace('"', "")


@pytest.mark.parametrize(
    "flags",
    [
        ["--json", "--markdown"],
        ["--rows", "5"],
        ["--runs", "0"],
        ["--source", "a.vec", "--dim", "3"],
        ["--source", "-"],
        ["--plot", "chart.doc"],
    ],
)
def test_bad_usage(cli, tmp_path, flags):
    assert cli("bench", tmp_path, *flags)[:2] == (2, "")


def test_a_store_gets_its_jobs_apart_beside_numpy_and_gensim(cli, tmp_path):
    pytest.importorskip("gensim")
    keys, vectors = random_table(50, 4)
    vecconv.save(tmp_path / "a.vecl", vectors, keys)
    status, out, _ = cli("bench", tmp_path, "--runs", 1, "--markdown")
    lines = [line for line in out.splitlines() if line.startswith("| a.vecl |")]
    jobs = ["open", "read every value", "1,000 look-ups", "load into memory"]
    assert (status, [line.split(" | ")[1] for line in lines]) == (0, jobs)
    assert all(line.count(" ms |") == 3 for line in lines), out


def test_without_a_folder_the_five_layouts_are_timed_and_removed(
    cli, tmp_path, monkeypatch, no_children
):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    status, out, err = cli("bench", "--rows", 30, "--dim", 8, "--json")
    assert status == 0, err
    rows = json.loads(out)["rows"]
    assert [row["format"] for row in rows] == ["tab-text", "packed", "jsonl", "json", "matrix"]
    assert all("article" in row["loaders"] for row in rows)
    assert not list(tmp_path.iterdir())
