"""Drawing a call's progress until it has ended."""

import time
from collections.abc import Iterator
from html import escape
from importlib import import_module

from vecconv.core.errors import harmless
from vecconv.core.printing import size_text
from vecconv.core.progress import Progress


def _moments(progress: Progress, pause: float) -> Iterator[tuple[str, float | None, str]]:
    """The stage, its share done and its figures, now and after each pause."""
    has_ended = False
    while True:
        share, done = progress.share, progress.bytes_done
        seconds = max(time.monotonic() - progress.started, 0.001)
        figures = [f"{share:.0%}"] if share else []
        figures += [size_text(done), f"{size_text(done / seconds)}/s"] if done else []
        is_on_the_way = share is not None and 0 < share < 1
        left = seconds / share - seconds if share and is_on_the_way else seconds
        figures.append(f"{left // 60:.0f}:{int(left % 60):02}" + " left" * is_on_the_way)
        yield harmless(progress.stage), share, "  ".join(figures)
        if has_ended:
            return
        has_ended = progress.ended.wait(pause)


def on_terminal(progress: Progress) -> None:
    from rich import progress as bars
    from rich.console import Console

    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TextColumn("{task.fields[figures]}"),
        console=Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
    ) as bar:
        bar.console.show_cursor()  # or else a program that is killed leaves it hidden
        bar.add_task("", total=None, figures="")
        (shown,) = bar.tasks
        for stage, share, figures in _moments(progress, 0.1):
            # `update` cannot take a total away, without which the bar pulses.
            shown.description, shown.completed = stage, share or 0
            shown.total, shown.fields["figures"] = None if share is None else 1, figures
            bar.refresh()


def in_notebook(progress: Progress) -> None:
    """In plain HTML, as Rich's bar needs ipywidgets there."""
    handle = import_module("IPython.display").DisplayHandle()
    for number, (stage, share, figures) in enumerate(_moments(progress, 0.25)):
        bar = "<progress></progress>" if share is None else f'<progress value="{share}"></progress>'
        shown = {
            "text/html": f"{escape(stage)} {bar} {figures}",
            "text/plain": f"{stage} {figures}",
        }
        (handle.update if number else handle.display)(shown, raw=True)
    handle.update({"text/html": "", "text/plain": ""}, raw=True)
