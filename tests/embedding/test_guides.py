"""The guides whose examples need a model, and a service for which the mock stands in."""

import pytest

from tests.docs.runner import Runner

pytest.importorskip("sentence_transformers")
pytest.importorskip("openai")


@pytest.mark.timeout(600)
@pytest.mark.parametrize("page", ["docs/change-the-model.md", "docs/search.md"])
def test_every_example_runs(cli, service, page):
    Runner(cli, stand_ins={"openai:": "openai:"}).run(page)
