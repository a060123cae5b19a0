"""OpenAI's client, against a mock with the API's documented limits, indexes and errors."""

import base64
import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import numpy as np
import pytest

import vecconv
from tests.embedding.stand_in import vectors_of
from tests.support import refusal, warns

pytest.importorskip("openai")

KEY, MODEL = "made-up-key-0123456789", "openai:small"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        texts, tokens = asked["input"], [len(text.encode()) for text in asked["input"]]
        if self.server.failures and (status := self.server.failures.pop(0)):
            return self.reply(status, {"error": {"message": f"{self.headers['Authorization']}!"}})
        if not (0 < len(texts) <= 2048 and all(tokens) and sum(tokens) <= 300_000):
            return self.reply(400, {"error": {"message": "invalid input"}})
        if max(tokens) > 8192:
            return self.reply(400, {"error": {"message": "maximum context length is 8192 tokens"}})
        self.server.sent += texts
        coded = (base64.b64encode(vector.tobytes()).decode() for vector in vectors_of(texts))
        data = [{"object": "embedding", "index": at, "embedding": v} for at, v in enumerate(coded)]
        return self.reply(200, {"object": "list", "model": asked["model"], "data": data[::-1]})

    def reply(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *parts):
        pass


@pytest.fixture
def service(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.sent, server.failures = [], []
        Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        yield server
        server.shutdown()


def source(file, texts, name="in.jsonl"):
    rows = (json.dumps({"id": text[:9], "text": text}) for text in texts)
    return file("\n".join(rows), name)


def test_limits_order_and_retries(service, file):
    texts, service.failures = [f"{row} " + "é" * 3000 for row in range(130)], [429, 500]
    vecconv.convert(source(file, texts), "out.vecl", embed=MODEL)
    table = vecconv.open("out.vecl")
    assert np.array_equal(table.vectors, vectors_of(texts))
    assert sorted(service.sent) == sorted(texts)
    assert "--embed" in refusal(table.ask, "why")
    assert len(service.sent) == 130
    assert table.ask(texts[7], 1, embed=MODEL)[0][0] == texts[7][:9]
    assert vecconv.convert("in.jsonl", "out.vecl", embed=MODEL, sync=True).embedded == 0


@pytest.mark.parametrize("status", [400, 401, 403, 404])
def test_a_failure_hides_the_key_and_loses_no_work(service, file, status):
    texts, service.failures = [f"text {row}" for row in range(200)], [None, status]
    assert KEY[-8:] not in refusal(vecconv.convert, source(file, texts), "out.vecl", embed=MODEL)
    vecconv.convert("in.jsonl", "out.vecl", embed=MODEL)
    assert sorted(service.sent) == sorted(texts)


def test_a_text_that_is_too_long_is_a_bad_row(service, file):
    path = source(file, ["a", "b" * 9000, "c"])
    assert "row 2" in refusal(vecconv.load, path, embed=MODEL)
    with warns("8192 tokens"):
        assert vecconv.load(path, embed=MODEL, on_bad_row="skip").keys == ["a", "c"]


def test_worker_processes(service, file, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    paths = [source(file, [name, name * 2], f"{name}.jsonl") for name in "ab"]
    assert vecconv.convert(paths, "out/", embed=MODEL, suffix=".vecl", workers=2).embedded == 4
    assert np.array_equal(vecconv.load("out").vectors, vectors_of(["a", "aa", "b", "bb"]))
    assert not list(tmp_path.glob("cache/vecconv/embed/*"))
