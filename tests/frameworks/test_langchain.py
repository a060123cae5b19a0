from functools import cache

import pytest

from tests.frameworks.applications import right_answers
from tests.frameworks.langchain_application import STORES, LangChain


@pytest.fixture(scope="module")
def written(places):
    return cache(lambda store, unit=True: LangChain.write(places.new(store), unit))


@pytest.mark.parametrize("target", STORES)
@pytest.mark.parametrize("source", STORES)
def test_the_application_works_after_a_move(written, places, source, target):
    report = places.new(target).filled_from(written(source))
    assert (report.framework, report.verified, report.not_verified) == ("langchain", True, ())
    with LangChain.opened(report) as moved:
        moved.check(right_answers())
