"""The examples in the docs work. To cover another page, add it to `PAGES`."""

from functools import cache

import pytest

from tests.docs.runner import ROOT, Runner, blocks, commands
from tests.stores.clients import PostgresClient

PAGES = [
    "README.md",
    "docs/python.md",
    "docs/contributing.md",
    "docs/formats.md",
    "docs/stores.md",
    "docs/move-an-application.md",
    "docs/sync.md",
    "docs/convert.md",
    "docs/shrink.md",
    "docs/word-vectors.md",
    "docs/benchmarks.md",
]
RUN_ELSEWHERE = {
    "docs/byte-layouts.md": "tests/docs/test_formats_page.py",
    "docs/change-the-model.md": "tests/embedding/test_guides.py",
    "docs/search.md": "tests/embedding/test_guides.py",
    "docs/many-files.md": "tests/remote/test_guide.py",
}
# Made from the commands' help, whose examples tests/cli/test_examples.py tries.
GENERATED = "docs/commands.md"
# How the commands start that are not run here: they install, or they take minutes.
NOT_RUN = {
    "README.md": ("python3 -m venv", "pipx install", "uv tool install"),
    "docs/benchmarks.md": ("python -m scripts.benchmarks",),
}
PYTHON = {"python", "py", "pycon"}
DATA_LANGUAGES = {"text", "csv", "json", "toml", "sql"}


@pytest.fixture
def runner(cli, client_of):
    return Runner(cli, cache(lambda: client_of(PostgresClient).location))


@pytest.mark.parametrize("page", PAGES)
def test_every_example_runs(runner, page, monkeypatch):
    monkeypatch.setattr("vecconv.cli.bench._TRIAL_ROWS", 50)
    runner.run(page)


def not_run(page):
    """The page's examples that no test runs."""
    is_run = page in PAGES or page in RUN_ELSEWHERE
    for _, language, code in blocks(page):
        if language in ("sh", "console"):
            lines = code.replace("\\\n", " ").splitlines()
            shows_output = code.startswith("$ ")
            for line in (line for line in lines if line.startswith("$ ") or not shows_output):
                is_excused = line.removeprefix("$ ").startswith(("#", *NOT_RUN.get(page, ())))
                if line.strip() and not is_excused and not (is_run and any(commands(line))):
                    yield line
        elif language not in DATA_LANGUAGES and not (is_run and language in PYTHON):
            yield code


def test_no_example_goes_without_a_test():
    pages = ["README.md", *(f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md"))]
    assert [(page, one) for page in pages if page != GENERATED for one in not_run(page)] == []
    for page, test in RUN_ELSEWHERE.items():
        assert f'"{page}"' in (ROOT / test).read_text("utf-8"), test


@pytest.mark.parametrize("example", ["    vecconv formats", "```python\npass\n```"])
def test_an_example_on_a_new_page_is_noticed(file, example):
    assert len(list(not_run(file(f"# Title\n\n{example}\n", "page.md")))) == 1


@pytest.mark.parametrize(
    "example",
    [
        "    vecconv inspect absent.vec",
        "    $ vecconv inspect in.vec\n    rows 201",
        "```sh\nvecconv inspect in.vec  # exit 1\n```",
        "```python\nassert False\n```",
        "```pycon\n>>> 1 + 1\n3\n```",
        "    vecconv inspect unknown://in.vec",
    ],
)
def test_a_wrong_example_fails(runner, file, example):
    with pytest.raises(AssertionError):
        list(runner.sections(file(f"# Title\n\n{example}\n", "page.md")))
