"""The examples in the docs work. To cover another page, add it to `PAGES`."""

import weakref
from functools import cache

import pytest

import vecconv
from tests.docs.recipe_answers import CHECKS
from tests.docs.runner import Runner
from tests.stores.clients import PostgresClient
from tests.support import any_warnings

PAGES = [
    "README.md",
    "docs/python-api.md",
    "docs/adding-a-format.md",
    "docs/formats.md",
    "docs/stores.md",
    "docs/move-an-application.md",
    "docs/sync.md",
]


@pytest.fixture
def runner(cli, client_of):
    return Runner(cli, cache(lambda: client_of(PostgresClient).location))


@pytest.mark.parametrize("page", PAGES)
def test_every_example_runs(runner, page):
    list(runner.sections(page))
    assert runner.examples_run


def test_every_recipe_gives_its_answer(runner, monkeypatch):
    opened, open_table = weakref.WeakSet(), vecconv.open
    monkeypatch.setattr(vecconv, "open", lambda p: opened.add(t := open_table(p)) or t)
    for (title, printed), check in zip(runner.sections("docs/recipes.md"), CHECKS, strict=True):
        with any_warnings():
            check(printed, runner.variables)
        assert not opened, f"{title}: Windows could not replace a file that this leaves open"


@pytest.mark.parametrize(
    "example",
    [
        "    vecconv inspect absent.vec",
        "    $ vecconv inspect in.vec\n    rows 201",
        "```sh\nvecconv inspect in.vec  # exit 1\n```",
        "```python\nassert False\n```",
    ],
)
def test_a_wrong_example_fails(runner, file, example):
    with pytest.raises(AssertionError):
        list(runner.sections(file(f"# Title\n\n{example}\n", "page.md")))
