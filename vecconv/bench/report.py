"""Results as data and as tables of text. How those reach a terminal is not decided here."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import compress
from typing import Any, NamedTuple

from vecconv.bench.article import URL
from vecconv.bench.results import Cell, Figure, ResultRow, speedup
from vecconv.bench.runner import SLOW_SECONDS, RunSettings
from vecconv.bench.store import JOBS, READERS, STORE_CELLS, cell_name

DASH = "-"
_IN_MAIN_TABLE = ("article", "vecconv", "to_dict")
_STORE_LEGEND = (
    "np.load and gensim read copies in their own formats, mapped but for the last job. Only "
    "vecconv's load verifies checksums; np.load has no keys, and looks up by row."
)
_SMALL_BYTES = 10_000_000
_SMALL_LEGEND = (
    "Files this small show mostly a fixed cost. To compare speeds, run 'vecconv bench' alone."
)


class CellText(NamedTuple):
    main: str
    aside: str = ""
    """A spread or a remark: beneath in a terminal, beside in Markdown."""


class Grid(NamedTuple):
    headings: Sequence[str]
    rows: Sequence[Sequence[CellText]]
    labels: int = 1
    """How many columns at the left are words rather than figures."""

    def without(self, heading: str) -> "Grid":
        kept = [name != heading for name in self.headings]
        rows = [list(compress(row, kept)) for row in self.rows]
        return Grid(list(compress(self.headings, kept)), rows, self.labels)


def as_data(
    rows: Sequence[ResultRow], settings: RunSettings, machine: dict[str, Any]
) -> dict[str, Any]:
    return {"machine": machine, "settings": asdict(settings), "rows": list(map(row_data, rows))}


def row_data(row: ResultRow) -> dict[str, Any]:
    subject = row.subject
    return {
        "file": subject.path.name,
        "format": subject.format,
        "rows": subject.rows,
        "dim": subject.dim,
        "size": subject.size,
        "published_seconds": row.published_seconds,
        "loaders": {
            name: {
                "returns": cell.loader.returns,
                "status": cell.status,
                "detail": cell.detail,
                "seconds": cell.time and cell.time.value,
                "spread": cell.time and cell.time.spread,
                "noisy": cell.noisy,
                "peak_bytes": cell.peak_bytes,
                "samples": [sample._asdict() for sample in cell.samples],
            }
            for name, cell in row.cells.items()
        },
    }


def grids(rows: Sequence[ResultRow]) -> list[Grid]:
    lines = list(map(_main_line, rows))
    if not any(row.published_seconds for row in rows):
        lines = [[pair for pair in line if pair[0] != "published"] for line in lines]
    main = Grid([heading for heading, _ in lines[0]], [[text for _, text in ln] for ln in lines])
    headings = ("file", "loader", "returns", "time", "peak", "vecconv's speed-up")
    others = [line for row in rows if any(map(_is_peer, row.cells)) for line in _other_lines(row)]
    stores = [line for row in rows for line in _store_lines(row)]
    more = [Grid(headings, others, labels=3), Grid(("file", "job", *READERS), stores, labels=2)]
    return [main, *(grid for grid in more if grid.rows)]


def _is_peer(name: str) -> bool:
    return name not in _IN_MAIN_TABLE and name not in STORE_CELLS


def _store_lines(row: ResultRow) -> Iterator[list[CellText]]:
    for job, label in JOBS.items() if STORE_CELLS & row.cells.keys() else ():
        times = (time_text(row.cells.get(cell_name(reader, job))) for reader in READERS)
        yield [
            CellText(row.subject.path.name),
            CellText(label),
            *(CellText(" ".join(t).strip()) for t in times),
        ]


def _main_line(row: ResultRow) -> list[tuple[str, CellText]]:
    subject, published = row.subject, row.published_seconds
    article, ours, as_dict = map(row.cells.get, _IN_MAIN_TABLE)
    rate = _digits(subject.size / 1e6 / ours.time.value) if ours and ours.time else DASH
    return [
        ("file", CellText(subject.path.name, subject.format)),
        ("size", bytes_text(subject.size)),
        ("article", time_text(article)),
        ("published", CellText(f"{published} s" if published else DASH)),
        ("vecconv", time_text(ours)),
        ("speed-up", ratio_text(speedup(article, ours))),
        ("MB/s", CellText(rate)),
        ("peak", bytes_text(ours.peak_bytes if ours else None)),
        ("to_dict", time_text(as_dict)),
        ("as dict", ratio_text(speedup(article, as_dict))),
    ]


def _other_lines(row: ResultRow) -> Iterator[list[CellText]]:
    for name, cell in row.cells.items():
        if name == "article" or _is_peer(name):
            labels = map(CellText, (row.subject.path.name, name, cell.loader.returns))
            ratio = ratio_text(speedup(cell, row.cells.get("vecconv")))
            figures = (time_text(cell), bytes_text(cell.peak_bytes), ratio)
            yield [*labels, *(CellText(" ".join(figure).strip()) for figure in figures)]


def legend(rows: Sequence[ResultRow], settings: RunSettings) -> list[str]:
    """What the columns mean."""
    has_article = any("article" in row.cells for row in rows)
    runs = (
        f"Median of {settings.runs} runs ± half their range (one run if over {SLOW_SECONDS} s)"
        if settings.runs > 1
        else "One run each"
    )
    return [
        *([f"article: the loaders of {URL}, run here; most return a dict."] * has_article),
        "vecconv: load(), to keys and a matrix. to_dict: a dict of lists, like for like.",
        *([_STORE_LEGEND] if any(STORE_CELLS & row.cells.keys() for row in rows) else []),
        *([_SMALL_LEGEND] if all(row.subject.size < _SMALL_BYTES for row in rows) else []),
        f"{runs}, {'cold' if settings.cold else 'warm'} cache, imports not counted.",
    ]


def remarks(rows: Sequence[ResultRow]) -> list[str]:
    """Why a time does not count, or is not to be trusted."""
    found = []
    for row in rows:
        file = row.subject.path.name
        for name, cell in row.cells.items():
            if cell.status != "ok":
                found.append(f"{file}: {name}: {cell.status}: {cell.detail}")
    noisy = [
        (row.subject.path.name, n) for row in rows for n, cell in row.cells.items() if cell.noisy
    ]
    if noisy:
        files, names = (", ".join(dict.fromkeys(part)) for part in zip(*noisy, strict=True))
        found.append(f"{files}: noisy runs of {names}; stop other work or raise --runs")
    return found


def time_text(cell: Cell | None) -> CellText:
    if cell is None or cell.time is None:
        return CellText(cell.status if cell else DASH)
    return CellText(seconds_text(cell.time.value), _spread(cell.time))


def seconds_text(seconds: float) -> str:
    return f"{_digits(seconds * 1000)} ms" if seconds < 0.9995 else f"{_digits(seconds)} s"


def ratio_text(ratio: Figure | None) -> CellText:
    return CellText(DASH) if ratio is None else CellText(f"{_digits(ratio.value)}x", _spread(ratio))


def bytes_text(size: int | None) -> CellText:
    if size is None:
        return CellText(DASH)
    unit, scale = next((u for u in (("kB", 1e3), ("MB", 1e6)) if size < 999.5 * u[1]), ("GB", 1e9))
    return CellText(f"{_digits(size / scale)} {unit}")


def _digits(number: float) -> str:
    """Three digits, or below 0.1 two that are not zero."""
    places = 0 if number >= 99.95 else 1 if number >= 9.995 else 2
    return f"{number:.{1 - math.floor(math.log10(number)) if 0 < number < 0.0995 else places}f}"


def _spread(figure: Figure) -> str:
    return "" if figure.spread is None else f"±{figure.spread:.0%}"


def markdown(grid: Grid) -> list[str]:
    """The lines of a table."""
    rule = ["---"] * grid.labels + ["--:"] * (len(grid.headings) - grid.labels)
    body = [[_markdown_cell(text) for text in row] for row in grid.rows]
    return [f"| {' | '.join(cells)} |" for cells in (grid.headings, rule, *body)]


def _markdown_cell(text: CellText) -> str:
    bare = not text.aside or text.aside.startswith("±")
    joined = " ".join(text).strip() if bare else f"{text.main} ({text.aside})"
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", joined)
