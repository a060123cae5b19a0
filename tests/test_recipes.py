"""docs/recipes.md is run from top to bottom, and what it made is then checked."""

import re
import shlex
from pathlib import Path

import numpy as np

import vecconv
from tests.support import any_warnings, assert_table

ROOT = Path(__file__).parents[1]
BLOCKS = re.findall(r"```(\w*)\n(.*?)```", (ROOT / "docs" / "recipes.md").read_text("utf-8"), re.S)


def run_page(cli):
    """Returns the variables that its Python sets."""
    variables = {}
    for language, code in BLOCKS:
        if language == "python":
            exec(code, variables)
            continue
        variables.pop("table", None)  # Windows cannot replace a file that is open
        for line in code.splitlines():
            program, *arguments = shlex.split(line, comments=True)
            status, out, said = cli(*arguments)
            differs = "# exit 1" in line
            assert (program, status, "different" in out) == ("vecconv", differs, differs), said
    return variables


def test_every_recipe_does_what_it_says(cli, file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sample = vecconv.load(ROOT / "bench_data" / "formats" / "vocal.vec.200")
    keys, vectors = ["king", "queen", "man", "woman", *sample.keys[4:]], sample.vectors
    vectors[1] = vectors[0] - vectors[2] + vectors[3]
    vecconv.save("vectors.txt", vectors, keys)
    vecconv.save("more.txt", -vectors[:2], ["king", "prince"])
    file("woman\nKing\nunheard\n", "words.txt")

    with any_warnings():
        variables = run_page(cli)

    assert_table(vecconv.load("vectors.npy"), keys, vectors)
    assert np.array_equal(np.load("layer.npy")[:2], vectors[[3, 0]])
    assert np.array_equal(np.load("layer.npy"), variables["weights"])
    assert Path("absent.txt").read_text() == "unheard\n"
    assert_table(vecconv.load("frequent.vec"), keys, vectors)
    assert vecconv.inspect("small.vecl").dtype == "int8"
    short = vecconv.inspect("short.safetensors", check=True)
    assert (short.dim, short.check.normalized) == (16, True)
    assert variables["nearest"][0][0] == "queen"
    updated = np.vstack([vectors[1:], -vectors[:2]])
    assert_table(vecconv.load("store.vecl"), [*keys[1:], "king", "prince"], updated)
