import os
import subprocess
import threading

import pytest

import vecconv
from tests.support import VECCONV, WORD2VEC, random_table

pytestmark = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs Linux")


@pytest.mark.parametrize(
    ("arguments", "redirection", "said"),
    [
        ("get wide.vec 词0", ">/dev/full", "stdout: cannot write: No space left"),
        ("get in.vec oak", ">/dev/full", "stdout: cannot write: No space left"),
        ("get in.vec oak", ">&-", "stdout: cannot write"),
        ("--help", ">/dev/full", "stdout: cannot write"),
        ("convert in.vec - --to packed", ">&-", "stdout: cannot write"),
        ("inspect -", "<&-", "stdin: cannot read"),
    ],
)
def test_each_is_an_error_of_one_line(file, tmp_path, arguments, redirection, said):
    file(WORD2VEC, "in.vec")
    vecconv.save(tmp_path / "wide.vec", *random_table(1, 9000)[::-1])
    line = ["sh", "-c", f'"$@" {redirection}', "sh", *VECCONV, *arguments.split()]
    ended = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
    assert (ended.returncode, ended.stderr.count("\n")) == (1, 1), ended.stderr
    assert ended.stderr.startswith(f"error: {said}")


@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full", "<&- >&- 2>&-"])
def test_a_conversion_needs_none_of_them(file, tmp_path, redirection):
    line = ["sh", "-c", f'"$@" {redirection}', "sh", *VECCONV, "convert", file(WORD2VEC), "out.vec"]
    ended = subprocess.run(line, cwd=tmp_path, capture_output=True)
    assert (ended.returncode, ended.stdout) == (0, b"")
    assert (tmp_path / "out.vec").read_text() == WORD2VEC


def test_a_thread_that_cannot_start(cli, file, tmp_path, monkeypatch, chunk_bytes):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    chunk_bytes(8)
    monkeypatch.setattr(threading.Thread, "start", refuse)
    arguments = "convert", file(WORD2VEC), tmp_path / "out.bin", "--threads"
    assert cli(*arguments, 2)[::2] == (
        1,
        "error: can't start new thread; pass --threads 1 to do without\n",
    )
    assert cli(*arguments, 1)[0] == 0
