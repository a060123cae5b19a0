"""A bar for each loader of each file."""

from collections.abc import Sequence
from dataclasses import replace

from vecconv.analysis.plots.output import Plot
from vecconv.bench.report import seconds_text
from vecconv.bench.results import ResultRow
from vecconv.bench.store import STORE_CELLS

_COLOURS = {"vecconv": "#0072b2", "to_dict": "#56b4e9", "article": "#d55e00"}
_PEER_COLOUR = "#999999"


def write_plot(plot: Plot, rows: Sequence[ResultRow], caption: str) -> None:
    from matplotlib.figure import Figure

    from vecconv.analysis.plots.lettering import label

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
        file = label(row.subject.path.name, 80)
        axes.set_title(f"{file} ({row.subject.format})", loc="left", size=10, parse_math=False)
    panels[-1].set_xlim(left=0)
    panels[-1].set_xlabel("seconds to load: median and range")
    figure.suptitle(caption, size=8, parse_math=False)
    plot.write(figure)
