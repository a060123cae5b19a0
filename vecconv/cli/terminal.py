"""Printing. Text from files is never taken for markup or let through as terminal escapes."""

import json
import math
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, TextIO

from vecconv.core.errors import harmless

if TYPE_CHECKING:
    from rich.progress import Progress, ProgressColumn

_GAP = "  "


def say(message: str) -> None:
    with suppress(OSError):  # there is nowhere left to say so
        print(harmless(message), file=sys.stderr)


class Hiding:
    """A text stream that leaves out some strings."""

    def __init__(self, stream: TextIO, hidden: list[str]) -> None:
        self._stream, self._hidden = stream, hidden

    def write(self, text: str) -> int:
        for part in self._hidden:
            text = text.replace(part, "")
        return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def print_json(value: Any) -> None:
    print(json.dumps(_finite(value), indent=2))


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity, so those become strings."""
    if isinstance(value, dict):
        return {name: _finite(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_finite, value))
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def print_columns(rows: Sequence[Sequence[str]], *, wrap_last: bool = False) -> None:
    """Aligned columns in plain text, which is quicker to start than Rich and easy to grep."""
    cells = [list(map(harmless, row)) for row in rows]
    widths = _column_widths(cells)
    indent = sum(widths[:-1]) + len(_GAP) * (len(widths) - 1)
    for *firsts, last in cells:
        padded = (c + " " * (w - _display_width(c)) for c, w in zip(firsts, widths, strict=False))
        print(_GAP.join([*padded, _wrapped(last, indent) if wrap_last else last]).rstrip())


def fits_terminal(rows: Sequence[Sequence[str]]) -> bool:
    """Whether `print_columns` keeps each row to one line. Anything fits a pipe."""
    widths, room = _column_widths(rows), _terminal_width()
    return room is None or sum(widths) + len(_GAP) * (len(widths) - 1) <= room


def _terminal_width() -> int | None:
    if not sys.stdout.isatty():
        return None
    # A terminal that was never given a size reports 0.
    return os.get_terminal_size(sys.stdout.fileno()).columns or None


def _wrapped(text: str, indent: int) -> str:
    from textwrap import wrap

    room = _terminal_width()
    lines = wrap(text, max(room - indent, 20), break_on_hyphens=False) if room else [text]
    return ("\n" + " " * indent).join(lines)


def _column_widths(rows: Sequence[Sequence[str]]) -> list[int]:
    return [max(map(_display_width, column)) for column in zip(*rows, strict=True)]


def _display_width(text: str) -> int:
    from unicodedata import east_asian_width

    return sum(2 if east_asian_width(c) in "WF" else 1 for c in text)


def size_text(size: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if size < 999.95:
            return f"{size:.0f} {unit}" if unit == "bytes" else f"{size:.1f} {unit}"
        size /= 1000
    return f"{size:.1f} TB"


def _bar(*figures: "ProgressColumn") -> "Progress":
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        *figures,
        console=Console(stderr=True, markup=False, highlight=False, emoji=False),
        transient=True,
        redirect_stdout=False,
    )


@contextmanager
def byte_progress(label: str) -> Iterator[Callable[[int, int | None], None] | None]:
    """A bar of bytes, rate and time left, if stderr is a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.progress import DownloadColumn, TimeRemainingColumn, TransferSpeedColumn

    with _bar(DownloadColumn(), TransferSpeedColumn(), TimeRemainingColumn()) as bar:
        task = bar.add_task(harmless(label), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


@contextmanager
def stage_progress() -> Iterator[Callable[[str, float | None], None]]:
    """A bar for work in named stages, if stderr is a terminal. Without a share done, it pulses."""
    if not sys.stderr.isatty():
        yield lambda stage, share: None
        return
    from rich.progress import TaskProgressColumn, TimeElapsedColumn

    with _bar(TaskProgressColumn(), TimeElapsedColumn()) as bar:
        bar.add_task("", total=None)
        (shown,) = bar.tasks

        def report(stage: str, share: float | None) -> None:
            # `update` cannot take a total away, and would stop the clock at each stage's end.
            shown.description, shown.completed = harmless(stage), share or 0
            shown.total = None if share is None else 1

        yield report
