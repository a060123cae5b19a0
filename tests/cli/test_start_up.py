"""A job imports what it uses, as imports are most of a small job's time."""

import shlex
import subprocess
import sys

import pytest
import typer.main

import vecconv
from tests.support import KEYS, VALUES
from vecconv.cli import help_page
from vecconv.cli.app import make_app
from vecconv.cli.examples import EXAMPLES

RUN = "import sys, vecconv.cli.main as m; assert not m.run(sys.argv[1:]); print(*sys.modules)"
NEVER = "pydantic importlib.metadata rich pyarrow vecconv.bench vecconv.learn vecconv.stores.sqlite"
NO_BINARY = "vecconv.formats.npy vecconv.formats.pickled vecconv.formats.hdf5 vecconv.formats.ann"


@pytest.mark.parametrize(
    ("arguments", "unused"),
    [
        ("-h", "numpy vecconv.formats"),
        ("inspect a.vec", f"typer vecconv.writing vecconv.frameworks {NO_BINARY}"),
        ("inspect a.npy", "typer vecconv.formats.text vecconv.formats.records"),
        ("inspect a.json", f"vecconv.formats.text {NO_BINARY}"),
        (
            "convert a.vec b.jsonl --dim 2",
            f"vecconv.cli.diff vecconv.steps.pca {NO_BINARY}",
        ),
        ("get a.vecl --row 1", "vecconv.writing vecconv.formats.text vecconv.cli.convert"),
    ],
)
def test_a_job_imports_only_what_it_uses(arguments, unused, tmp_path):
    for name in ("a.vec", "a.npy", "a.json", "a.vecl"):
        vecconv.save(tmp_path / name, VALUES, KEYS)
    printed = subprocess.check_output([sys.executable, "-c", RUN, *arguments.split()], cwd=tmp_path)
    imported = set(printed.splitlines()[-1].decode().split())
    assert "vecconv.cli.main" in imported
    assert imported & {*NEVER.split(), *unused.split()} == set()


def test_flags_have_the_values_and_the_errors_that_typer_gives(monkeypatch):
    lines = [f"{name} {line}" for name, lines in EXAMPLES.items() for line in lines.values()]
    numbers = ("0", "007", "-1", "1.5", "1.0", "1e3", "1_0", "x", "''", "9" * 30, "٣")
    starts = "convert a b --dim,diff a b --tolerance,bench --runs,bench --dim,get a --row"
    for start in starts.split(","):
        lines += [f"{start} {number}" for number in numbers]
    lines += ["convert a", "convert a b --meta a=1 --meta b=2 --no-header", "get a", "inspect"]

    def outcomes():
        commands = typer.main.get_command(make_app()).commands
        for name, *arguments in map(shlex.split, lines):
            try:
                yield repr(commands[name].make_context(name, arguments).params)
            except Exception as error:
                yield error.format_message()

    ours = list(outcomes())
    monkeypatch.setattr(help_page, "spare_pydantic", lambda parameter: None)
    assert ours == list(outcomes())
