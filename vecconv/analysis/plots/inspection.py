"""One page about a table: where its rows lie, their norms, their cosines and their components."""

from collections import Counter
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from vecconv.analysis.geometry import Geometry
from vecconv.analysis.plots.lettering import BLUE, GREY, ORANGE, label
from vecconv.core.batch import Array
from vecconv.formats.support.text_cells import text_of

_MOST_COLOURS = 9
_COLOURS = ("C0", "C1", "C2", "C3", "C4", "C5", "C6", "C8", "C9")  # C7 is grey
_LABEL_GRID = 7, 12


def draw(
    title: str,
    geometry: Geometry,
    names: list[Any] | None,
    colour: tuple[str, list[Any]] | None,
    norms: Array,
) -> Figure:
    figure = Figure(figsize=(13, 8.5), dpi=120, layout="constrained")
    panels = figure.subplot_mosaic("PN;PC;PV", width_ratios=(2, 1))
    figure.suptitle(title, x=0.01, ha="left", size=12)
    _projection(panels["P"], geometry, names, colour)
    histogram(panels["N"], norms)
    panels["N"].set(title="Norms of all rows", xlabel="length", ylabel="rows")
    _cosines(panels["C"], geometry)
    _variance(panels["V"], geometry.shares)
    for axes in panels.values():
        axes.spines[["top", "right"]].set_visible(False)
        axes.title.set_fontsize(10)
    return figure


def histogram(axes: Any, values: Array) -> None:
    low, high = float(values.min()), float(values.max())
    if high - low <= 1e-3 * max(abs(low), abs(high)):  # or rounding would look like a spread
        low, high = low - (0.05 * abs(low) or 1), high + (0.05 * abs(high) or 1)
    axes.hist(values, 61, range=(low, high), color=BLUE)


def _projection(
    axes: Any, geometry: Geometry, names: list[Any] | None, colour: tuple[str, list[Any]] | None
) -> None:
    places, shares = geometry.projection(), [*geometry.shares, 0]
    if colour is None:
        axes.scatter(*places.T, s=9, color=BLUE, alpha=0.45, linewidths=0)
    else:
        _coloured(axes, places, *colour)
    named = [row for row, name in enumerate(names or ()) if name is not None]
    labels = [label(text_of(name)) for name in names or () if name is not None]
    for at in _spaced_rows(places[named], labels) if labels else ():
        row = named[at]
        box = {"boxstyle": "square,pad=0.1", "facecolor": "white", "alpha": 0.7, "linewidth": 0}
        axes.annotate(labels[at], places[row], (3, 3), textcoords="offset points", size=8, bbox=box)
        axes.scatter(*places[row], s=14, facecolors="none", edgecolors="black", linewidths=0.6)
    axes.margins(0.08)
    axes.set(
        title=f"{len(places):,} sampled rows, by their first two principal components",
        xlabel=f"component 1 ({shares[0]:.1%} of the variance)",
        ylabel=f"component 2 ({shares[1]:.1%})",
    )


def _spaced_rows(places: Array, labels: list[str]) -> list[int]:
    """The one nearest the middle of each cell of a grid, so that labels seldom touch."""
    spans = np.ptp(places, axis=0)
    scaled = (places - places.min(axis=0)) / np.where(spans > 0, spans, 1) * _LABEL_GRID
    cells = np.minimum(scaled.astype(int), np.subtract(_LABEL_GRID, 1))
    order = np.argsort(np.abs(scaled - cells - 0.5).max(axis=1), kind="stable")
    chosen: list[int] = []
    widths = np.array([0.2 + 0.08 * len(text.encode()) for text in labels])  # in cells
    for row in order[np.sort(np.unique(cells[order], axis=0, return_index=True)[1])].tolist():
        across, up = (scaled[chosen] - scaled[row]).T
        are_beside = (across > widths[row]) | (-across > widths[chosen])
        if (are_beside | (np.abs(up) > 0.35)).all():
            chosen.append(row)
    return chosen


def _coloured(axes: Any, places: Array, name: str, values: list[Any]) -> None:
    present = [value for value in values if value is not None]
    if (
        all(type(v) in (int, float) and not abs(v) > 1e300 for v in present)
        and len(set(present)) > _MOST_COLOURS
    ):
        numbers = np.array([np.nan if value is None else value for value in values], np.float64)
        axes.scatter(*places[np.isnan(numbers)].T, s=9, color=GREY, linewidths=0)
        dots = axes.scatter(*places.T, s=9, c=numbers, linewidths=0)
        axes.figure.colorbar(dots, label=label(name, 40), shrink=0.6, pad=0.01)
        return
    texts = np.array(
        ["(null)" if value is None else text_of(value)[:100] for value in values], object
    )
    common = [text for text, _ in Counter(texts).most_common(_MOST_COLOURS)]
    others, dots = np.array([text not in common for text in texts]), []
    grey = axes.scatter(*places[others].T, s=9, color=GREY, alpha=0.5, linewidths=0)
    for text, colour in zip(common, _COLOURS, strict=False):
        dots.append(
            axes.scatter(*places[texts == text].T, s=9, color=colour, alpha=0.7, linewidths=0)
        )
    # With a space first, as matplotlib hides a name that starts with an underscore.
    names = [f" {label(text, 24)}" for text in [*common, *["(others)"] * bool(others.any())]]
    axes.legend(
        [*dots, grey][: len(names)],
        names,
        title=label(name, 24),
        fontsize=8,
        markerscale=2,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
    )


def _cosines(axes: Any, geometry: Geometry) -> None:
    spread = geometry.spread()
    axes.hist(geometry.cosines, 100, range=(-1, 1), color=BLUE)
    axes.axvline(spread.mean_cosine, color=ORANGE, linewidth=1)
    title = (
        f"Cosines of random pairs: mean {spread.mean_cosine:.2f}" + ", collapsed" * spread.collapsed
    )
    axes.set(title=title, xlabel="cosine", ylabel="pairs", xticks=(-1, -0.5, 0, 0.5, 1))


def _variance(axes: Any, shares: Array) -> None:
    numbers = np.arange(1, len(shares) + 1)
    axes.plot(numbers, shares.cumsum(), color=BLUE, label="cumulative")
    axes.plot(numbers, shares, color=ORANGE, label="each")
    axes.set(title="Variance by component", xlabel="component", xscale="log", ylim=(0, 1.02))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.legend(fontsize=8, frameon=False)
