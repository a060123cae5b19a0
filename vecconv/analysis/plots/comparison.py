"""How far the rows of two tables lie apart, and which lie furthest."""

from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from vecconv.analysis.plots.inspection import histogram
from vecconv.analysis.plots.lettering import BLUE, ORANGE, label
from vecconv.core.batch import Array

if TYPE_CHECKING:
    from vecconv.analysis.comparison import Comparison


def draw(names: tuple[str, str], found: "Comparison", cosines: Array) -> Figure:
    figure = Figure(figsize=(12, 5), dpi=120, layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=(3, 2))
    figure.suptitle(" and ".join(label(name, 50) for name in names), x=0.01, ha="left", size=12)
    # Rounding moves a cosine in its ninth digit, which only its distance from 1 can show.
    histogram(left, 1 - cosines)
    left.set(xlabel="1 - cosine between a row and its partner", ylabel="rows", yscale="log")
    left.set_title(f"{len(cosines):,} paired rows", size=10)
    for percent, style in (("50", "-"), ("5", "--"), ("1", ":")):
        cosine = (found.cosine_percentiles or {})[percent]
        name = "median" if percent == "50" else f"lowest {percent}%"
        left.axvline(
            1 - cosine, color=ORANGE, linestyle=style, label=f"{name}: cosine {cosine:.9g}"
        )
    left.yaxis.set_major_formatter("{x:,.0f}")
    left.yaxis.set_minor_formatter("")
    # Below the axes, as its lines cross them from top to bottom.
    figure.legend(loc="outside lower left", ncols=3, fontsize=8, frameon=False)
    moved = found.moved_most
    bars = right.barh(range(len(moved)), [1 - row.cosine for row in moved], color=BLUE)
    right.bar_label(bars, [f"{1 - row.cosine:.3g}" for row in moved], padding=3, size=8)
    for place, row in enumerate(moved):  # not as ticks, whose text is set again on drawing
        right.text(
            -0.02,
            place,
            label(row.key, 24),
            ha="right",
            va="center",
            size=9,
            transform=right.get_yaxis_transform(),
        )
    right.set(xlabel="1 - cosine", yticks=[])
    right.set_title("Keys that moved most" if moved else "No key moved", size=10)
    right.invert_yaxis()
    right.margins(x=0.18)
    for axes in (left, right):
        axes.locator_params("x", nbins=4)
        axes.spines[["top", "right"]].set_visible(False)
    return figure
