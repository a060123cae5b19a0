"""Size against recall, for each way to shrink a table."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from vecconv.analysis.plots.lettering import BLUE, GREY, ORANGE, label

if TYPE_CHECKING:
    from vecconv.analysis.shrinking import Shrinking

_LINE_HEIGHT = 0.035


def draw(found: "Shrinking") -> Figure:
    points = [(f"{found.dtype}, as it is", found.bytes_per_row, 1.0, GREY)]
    for way in found.ways:
        points.append((way.name, way.bytes_per_row, way.recall, BLUE))
        if way.rescored_recall is not None:
            points.append((f"{way.name}, rescored", way.bytes_per_row, way.rescored_recall, ORANGE))
    figure = Figure(figsize=(9, 6), dpi=120, layout="constrained")
    axes, placed = figure.subplots(), list[tuple[float, float]]()
    for name, size, recall, colour in sorted(points, key=lambda point: -point[2]):
        # Each label goes below those of about its size that it would touch.
        near = [height for other, height in placed if abs(np.log2(size / other)) < 0.9]
        placed.append((size, height := min([recall, *(h - _LINE_HEIGHT for h in near)])))
        axes.scatter(size, recall, color=colour, zorder=3)
        line = {"arrowstyle": "-", "color": GREY, "linewidth": 0.6, "relpos": (0, 0.5)}
        axes.annotate(
            name, (size, recall), (size * 1.08, height), size=9, va="center", arrowprops=line
        )
    sizes = [size for _, size, _, _ in points]
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.set(xlabel="bytes a row", ylabel=f"recall@10 by {found.metric}", ylim=(0, 1.04))
    axes.set_xlim(min(sizes) / 1.3, max(sizes) * 2.2)
    axes.set_title(f"{label(found.file, 60)}: {found.rows:,} x {found.dim}", loc="left", size=12)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    return figure
