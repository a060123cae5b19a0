"""A bar for each loader of each file."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from vecconv.bench.report import seconds_text
from vecconv.bench.results import Row
from vecconv.bench.store import STORE_CELLS
from vecconv.core.errors import UsageError, os_errors
from vecconv.core.location import Location
from vecconv.streams.outputs import check_target, open_output

_SUFFIXES = (".png", ".svg", ".pdf")
_COLOURS = {"vecconv": "#0072b2", "to_dict": "#56b4e9", "article": "#d55e00"}
_PEER_COLOUR = "#999999"


def check_plot(path: Path, overwrite: bool) -> None:
    """Refuse now what would otherwise fail after minutes of timing."""
    if not find_spec("matplotlib"):
        raise UsageError("--plot needs the plot extra: pip install '.[plot]'")
    if path.suffix.lower() not in _SUFFIXES:
        raise UsageError(f"--plot writes {', '.join(_SUFFIXES)}; {path} is none of them")
    check_target(Location.output(path), overwrite)
    with open_output(Location.output(path), overwrite=overwrite):
        pass


def write_plot(path: Path, rows: Sequence[Row], caption: str, overwrite: bool) -> None:
    from matplotlib.figure import Figure

    rows = [
        replace(r, cells={n: c for n, c in r.cells.items() if n not in STORE_CELLS}) for r in rows
    ]
    heights = [len(row.cells) + 1.5 for row in rows]
    figure = Figure(figsize=(9, 0.9 + 0.25 * sum(heights)), dpi=120, layout="constrained")
    panels = figure.subplots(len(rows), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for axes, row in zip(panels, rows, strict=True):
        for place, (name, cell) in enumerate(row.cells.items()):
            seconds = [sample.seconds for sample in cell.samples] if cell.time else [0.0]
            median = cell.time.value if cell.time else 0.0
            extent = [[median - min(seconds)], [max(seconds) - median]]
            bar = axes.barh(place, median, xerr=extent, color=_COLOURS.get(name, _PEER_COLOUR))
            axes.bar_label(bar, [seconds_text(median) if cell.time else cell.status], padding=4)
        axes.set_yticks(range(len(row.cells)), list(row.cells))
        axes.invert_yaxis()
        axes.margins(x=0.1)
        axes.spines[["top", "right"]].set_visible(False)
        # The default font has few scripts, and would draw the others as empty boxes.
        file = row.subject.path.name.encode("unicode_escape").decode()
        axes.set_title(f"{file} ({row.subject.format})", loc="left", size=10, parse_math=False)
    panels[-1].set_xlim(left=0)
    panels[-1].set_xlabel("seconds to load: median and range")
    figure.suptitle(caption, size=8, parse_math=False)
    with (
        os_errors(str(path), "write"),
        open_output(Location.output(path), overwrite=overwrite) as output,
    ):
        figure.savefig(output.stream, format=path.suffix.lower()[1:])
        output.commit()
