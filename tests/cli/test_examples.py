"""The examples in each command's help run, and so does completion."""

import os
import shlex
import tomllib
from pathlib import Path

import numpy as np
import pytest
import typer.main

import vecconv
from tests.support import command, random_table
from vecconv.cli.app import make_app
from vecconv.cli.examples import EXAMPLES
from vecconv.cli.help_page import in_sections
from vecconv.cli.main import run

COMMANDS = typer.main.get_command(make_app()).commands


def test_every_example_runs(tmp_path, monkeypatch, file):
    assert list(EXAMPLES) == list(COMMANDS)
    monkeypatch.chdir(tmp_path)
    keys, vectors = random_table(60, 16)
    keys[:4] = "king", "queen", "man", "woman"
    vecconv.save("in.vec", vectors, keys)
    vecconv.save("other.vec", vectors[:, ::-1], keys)
    vecconv.save("chunks.jsonl", vectors, keys, columns={"lang": ["de", "en"] * 30})
    np.save("queries.npy", vectors[:3])
    file("king\tqueen\t9\nman\twoman\t8\nking\twoman\t2\n", "wordsim.tsv")
    file("0\tking\t1\n", "qrels.tsv")
    file(": family\nman king woman queen\n", "questions.txt")
    file("".join(f"{key}\t{n % 2}\n" for n, key in enumerate(keys)), "labels.tsv")
    for name, examples in EXAMPLES.items():
        for arguments in map(shlex.split, examples.values()):
            if name == "bench":  # which takes long, and has tests of its own
                given = COMMANDS[name].make_context(name, list(arguments)).params
                assert bool(given["folder"]) == bool(arguments)
            else:
                assert run([name, *arguments]) == ("--recall" in arguments), arguments


def test_each_flag_of_convert_is_under_a_job():
    assert "Options" not in in_sections("convert", COMMANDS["convert"].params)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("vecconv sh", ["shrink"]),
        ("vecconv convert a b --near", ["--near-duplicates"]),
        ("vecconv convert a b --to word2vec", ["word2vec", "word2vec-bin"]),
        ("vecconv inspect a --from qd", ["qdrant"]),
        ("vecconv convert a b --missing m", ["mean"]),
    ],
)
def test_completion(typed, offered):
    asked = {"COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
    done = command(env=os.environ | asked | {"_VECCONV_COMPLETE": "complete_bash"}, text=True)
    assert done.stdout.split() == offered


@pytest.mark.parametrize("name", ["", *COMMANDS])
def test_the_short_help_fits_a_screen_and_the_long_one_has_all(name, cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    short, long = (cli(*name.split(), flag)[1] for flag in ("-h", "--help"))
    assert len(short.splitlines()) <= 24
    assert max(map(len, short.splitlines())) <= 80
    assert f"\n  vecconv {name}" in short
    parameters = COMMANDS[name].params if name else typer.main.get_command(make_app()).params
    assert all(p.opts[0] in long for p in parameters if p.param_type_name == "option")


def test_the_help_starts_with_the_package_description(cli):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))
    assert cli("-h")[1].splitlines()[0] == project["project"]["description"]
