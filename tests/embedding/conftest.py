from functools import cache

import pytest

from tests.embedding.stand_in import StandIn


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    folder = tmp_path / "cache"
    monkeypatch.setattr("vecconv.embedding.cache._home", lambda: str(folder))
    return folder / "vecconv" / "embed"


@pytest.fixture
def tiny(monkeypatch):
    """The model own/tiny. Any other name on Hugging Face is a stand-in too."""
    named = cache(StandIn)
    monkeypatch.setattr("vecconv.embedding.model._local_model", lambda name, changed: named(name))
    return named("own/tiny")
