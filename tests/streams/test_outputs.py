import os
import signal
import subprocess

import pytest

import vecconv
from tests.support import ROWS, VECCONV, WORD2VEC, posix_only, refusal, vecconv_after
from vecconv.streams import outputs


@pytest.fixture(params=["unnamed", "named"])
def either_temporary(request, monkeypatch):
    if request.param == "named":
        monkeypatch.setattr(outputs, "_open_unnamed", lambda *_: None)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@posix_only
def test_an_existing_output_needs_force_and_keeps_its_mode(file, either_temporary):
    source, target = file(WORD2VEC), file("old", "out.vec")
    target.chmod(0o640)
    assert "pass --force" in refusal(vecconv.convert, source, target)
    vecconv.convert(source, target, overwrite=True)
    assert (target.read_text(), target.stat().st_mode & 0o777) == (WORD2VEC, 0o640)


@pytest.mark.parametrize("name", ["out.vec", "out.onlyvec"])
def test_a_failed_run_leaves_what_was_there(file, tmp_path, chunk_bytes, either_temporary, name):
    chunk_bytes(10)
    source, target = file("4 3\n" + ROWS + "bad 1\n"), file("old", name)
    before = contents(tmp_path)
    assert "line 5" in refusal(vecconv.convert, source, target, overwrite=True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("link", [None, os.link, pytest.param(os.symlink, marks=posix_only)])
def test_the_input_is_never_replaced(file, tmp_path, link):
    source = target = file(WORD2VEC)
    if link:
        link(source, target := tmp_path / "link.txt")
    assert "is an input too" in refusal(vecconv.convert, source, target, overwrite=True)


@posix_only
def test_a_link_is_written_through(file, tmp_path):
    (tmp_path / "link.vec").symlink_to(real := file("old", "real"))
    vecconv.convert(file(WORD2VEC), tmp_path / "link.vec", overwrite=True)
    assert real.read_text() == WORD2VEC


@posix_only
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_signal_leaves_what_was_there(file, tmp_path, name):
    how, target = signal.Signals[name], file("old", "out.jsonl")
    # A test run in the background inherits an ignored SIGINT.
    setup = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    arguments = [*vecconv_after(setup), "convert", "-", target, "--force"]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(ROWS.encode() * 200_000)  # returns once most of it has been taken
        process.send_signal(how)
        process.stdin.close()
        assert process.wait() in (128 + how, -how)
        assert b"Traceback" not in process.stderr.read()
    assert contents(tmp_path) == {"out.jsonl": b"old"}


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="no /dev/full")
def test_a_full_disk(file):
    message = refusal(vecconv.convert, file(WORD2VEC), "/dev/full", target_format="glove")
    assert "No space left" in message


def test_a_closed_pipe_ends_quietly(file):
    arguments = [*VECCONV, "convert", file(ROWS * 50_000), "-", "--to", "glove"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 1)
