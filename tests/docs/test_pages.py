"""The examples in the docs work. To cover another page, add it to `PAGES`."""

from functools import cache

import pytest

from tests.docs.runner import Runner
from tests.stores.clients import PostgresClient

PAGES = [
    "README.md",
    "docs/python.md",
    "docs/contributing.md",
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
