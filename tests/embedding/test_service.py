"""OpenAI's client, against a mock of the API."""

import json

import numpy as np
import pytest

import vecconv
from tests.embedding.mock_service import KEY
from tests.embedding.stand_in import vectors_of
from tests.support import refusal, warns

pytest.importorskip("openai")

MODEL = "openai:small"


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
