import io
import sys

import pytest

import vecconv
from tests.support import any_warnings, refusal, warns

ADVICE = "--on-bad-row skip"
NULLS = '{"id":"a","embedding":[0.5,null]}\n' * 3


@pytest.mark.parametrize("text", ["a 1 2\nb 1 x\nc 1 2\n", "a 1 2\n" * 2000 + "b 1\n"])
def test_the_advice_to_skip_works(file, text):
    assert ADVICE in refusal(vecconv.load, file(text))
    with warns("bad rows skipped: 1|duplicate keys"):
        assert len(vecconv.load(file(text), on_bad_row="skip")) == text.count("\n") - 1


@pytest.mark.parametrize("text", [NULLS, "2 2\na x y\nb x y\n"])
def test_it_is_not_given_before_a_good_row(file, text):
    assert ADVICE not in refusal(
        vecconv.load, file(text), format="records" if "{" in text else "word2vec"
    )


def test_a_pipe_gets_it_after_a_good_row(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a 1 2\nb 1 2\nc 1\n")))
    assert ADVICE in refusal(vecconv.load, "-")


def test_skipping_everything_replaces_nothing(file):
    old = file("old", "out.npy")
    message = refusal(vecconv.convert, file(NULLS), old, on_bad_row="skip", overwrite=True)
    assert "skipping 3 bad rows leaves none (first at line 1" in message
    old = file("old", "out.vec")
    with any_warnings():
        message = refusal(vecconv.save, old, [[1.0]], ["a b"], on_bad_key="skip", overwrite=True)
    assert "can hold none of the keys" in message
    assert [path.read_text() for path in old.parent.glob("out.*")] == ["old", "old"]
