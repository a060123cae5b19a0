"""How far the running call has come. Its work reports here, and a thread shows it if it is long."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from threading import Event, Lock, Thread

ByteProgress = Callable[[int, int | None], None]
"""Called with the bytes read so far, and their total if it is known."""

QUIET_SECONDS = 0.5
"""A call that is over by then shows nothing, and imports nothing to show it with."""


class Progress:
    def __init__(self, label: str) -> None:
        self.ended = Event()
        self.set_stage(label, None)

    def set_stage(self, stage: str, share: float | None) -> None:
        if stage != getattr(self, "stage", None):
            self.started = time.monotonic()
        self.stage, self.share, self.bytes_done = stage, share, 0

    def set_bytes(self, done: int, total: int | None) -> None:
        self.bytes_done, self.share = done, min(done / total, 1) if total else None


_running: ContextVar[Progress | None] = ContextVar("progress", default=None)
_terminal = Lock()
"""The bars of calls in several threads would draw over one another."""


def byte_progress() -> ByteProgress | None:
    """None if nobody is looking."""
    return progress.set_bytes if (progress := _running.get()) else None


def report_stage(stage: str, share: float | None) -> None:
    """What is being done, and the share of it that is, if that is known."""
    if progress := _running.get():
        progress.set_stage(stage, share)


def _is_notebook() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel")


def _is_terminal() -> bool:
    try:
        return sys.stderr.isatty()
    except (AttributeError, ValueError):  # there is none, or it is closed
        return False


@contextmanager
def showing_progress(label: str) -> Iterator[None]:
    """A bar on a terminal's stderr or in a notebook, which is gone when the block ends."""
    in_notebook = _is_notebook()
    if _running.get() or not (in_notebook or _is_terminal()):
        yield
        return
    progress = Progress(label)
    thread = Thread(target=_show_when_long, args=(progress, in_notebook), daemon=True)
    token = _running.set(progress)
    try:
        with suppress(RuntimeError):  # no more threads, or none at all, as in a browser
            thread.start()
        yield
    finally:
        _running.reset(token)
        progress.ended.set()
        if thread.is_alive():
            thread.join()


def _show_when_long(progress: Progress, in_notebook: bool) -> None:
    if QUIET_SECONDS and progress.ended.wait(QUIET_SECONDS):
        return
    from vecconv.core import progress_bars

    if in_notebook:
        return progress_bars.in_notebook(progress)
    while not _terminal.acquire(blocking=False):
        if progress.ended.wait(0.1):
            return
    try:
        progress_bars.on_terminal(progress)
    finally:
        _terminal.release()
