"""Long calls show how far they have come, on a terminal and in a notebook."""

import os
import subprocess
import sys

import pytest

import vecconv
from tests.support import WORD2VEC, posix_only, random_table, read_terminal, vecconv_after

pytestmark = posix_only
AT_ONCE = "import vecconv.core.progress as p; p.QUIET_SECONDS = 0"


def on_terminal(command):
    ours, theirs = os.openpty()
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "300"}
    with subprocess.Popen(command, stderr=theirs, env=environment) as process:
        os.close(theirs)
        shown = read_terminal(ours)
    os.close(ours)
    assert process.returncode == 0, shown
    return shown.decode()


def test_a_conversion_shows_its_bytes(file):
    file(WORD2VEC, "[red].vec")
    shown = on_terminal([*vecconv_after(AT_ONCE), "convert", "[red].vec", "out.bin"])
    assert "[red].vec" in shown
    assert "100%  61 bytes" in shown


def test_fit_shows_its_stage():
    keys, vectors = random_table(100, 4)
    vecconv.save("x.vec", vectors, keys)
    command = [*vecconv_after(AT_ONCE), "fit", "x.vec", "x.vec", "map.safetensors"]
    assert "scoring by CSLS" in on_terminal(command)


@pytest.mark.parametrize(
    "call",
    [
        "load('in.vec'{})",
        "convert('in.vec', 'out.bin', overwrite=True{})",
        "diff('in.vec', 'in.vec'{})",
        "save('out.vecl', [[1.5, 2.5]], ['a'], overwrite=True{})",
    ],
)
def test_python_shows_it_unless_told_not_to(file, call):
    file(WORD2VEC, "in.vec")

    def shown(more):
        code = f"{AT_ONCE}\nimport vecconv\nvecconv.{call.format(more)}"
        return on_terminal([sys.executable, "-c", code])

    assert "100%" in shown("")
    assert shown(", progress=False") == ""


def test_a_short_call_shows_nothing(file):
    file(WORD2VEC, "in.vec")
    code = AT_ONCE.replace("= 0", "= 1000") + "\nimport vecconv\nvecconv.load('in.vec')"
    assert on_terminal([sys.executable, "-c", code]) == ""


def test_a_call_works_where_no_thread_can_start(file, monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr("vecconv.core.progress._is_terminal", lambda: True)
    monkeypatch.setattr("threading.Thread.start", refuse)
    assert len(vecconv.load(file(WORD2VEC), threads=1)) == 3


def test_a_bar_leaves_the_terminal_to_others():
    code = f"""{AT_ONCE}
import os, sys, threading, time
import rich.progress
drawn, add_task = [], rich.progress.Progress.add_task
rich.progress.Progress.add_task = lambda *a, **k: drawn.append(add_task(*a, **k))
def other():
    with p.showing_progress("second"):
        pass
with p.showing_progress("first"):
    while not drawn:
        time.sleep(0.01)
    (thread := threading.Thread(target=other)).start(), thread.join()
    print("word " * 100, file=sys.stderr)
    os._exit(0)
"""
    shown = on_terminal([sys.executable, "-c", code])
    assert "second" not in shown
    assert "word " * 99 in shown
    assert shown.rindex("\x1b[?25h") > shown.rindex("\x1b[?25l")  # the cursor shows
