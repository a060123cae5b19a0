from functools import cache
from http.server import HTTPServer
from threading import Thread

import pytest

from tests.embedding.mock_service import KEY, Handler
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


@pytest.fixture
def service(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.sent, server.failures = [], []
        Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        yield server
        server.shutdown()
