"""The tables of the README and of docs/benchmarks.md, from the results file."""

import re
from pathlib import Path
from statistics import median
from typing import Any

from scripts.benchmarks.comparing import timed_cell
from vecconv.bench import report
from vecconv.bench.machine import machine_text
from vecconv.bench.results import Cell, Timing, speedup

ROOT = Path(__file__).parents[2]
RESULTS = ROOT / "bench_data/results.json"
_PAGES = ROOT / "README.md", ROOT / "docs/benchmarks.md"
_PLACE = re.compile(r"(?s)(<!-- results: (\w+) -->\n).*?(<!-- end -->)")
_HEADLINES = {
    "load word2vec text": "load 100,000 word vectors from a `.vec` file",
    "load JSON Lines records": "load 60,000 embeddings with their texts from JSON Lines",
    "convert records to Parquet": "convert those to Parquet",
    "load Parquet": "load that Parquet file",
}
_LOSSES = {
    "`similar --where`, 60,000 x 384": "search a tenth of a Parquet file's 60,000 rows",
    "one key of 200,000 out of `sqlite`": "connect to SQLite and fetch one of 200,000 vectors",
    "load Arrow, 150,000 x 384": "load 150,000 embeddings from an Arrow file",
}
_YARDSTICKS = ("starting", "sync", "frameworks")
"""Tables of fixed costs, or of vecconv beside itself."""


def written(results: dict[str, Any]) -> dict[Path, str]:
    """Each page's text, with each table in the place that names it."""
    tables = {name: t for section in results.values() for name, t in section["tables"].items()}
    parts = {name: table_lines(table) for name, table in tables.items()}
    parts["machine"], parts["headline"] = _machines(results), _headline(tables)

    def filled(place: re.Match[str]) -> str:
        return place[1] + "".join(f"{line}\n" for line in parts[place[2]]) + place[3]

    return {page: _PLACE.sub(filled, page.read_text("utf-8")) for page in _PAGES}


def table_lines(table: dict[str, Any], in_full: bool = True) -> list[str]:
    if "lines" not in table:
        return _markdown(table["headings"], table["rows"], 1)
    rows = [_row(line, in_full) for line in table["lines"]]
    headings = [name for name in rows[0] if any(row[name] != report.DASH for row in rows)]
    labels = 1 + ("beside" in headings)
    return _markdown(headings, [[row[name] for name in headings] for row in rows], labels)


def _row(line: dict[str, Any], in_full: bool) -> dict[str, str]:
    mine, theirs = _cell(line["vecconv"]), _cell(line.get("theirs"))
    figures = {
        "its time": report.time_text(theirs),
        "vecconv": report.time_text(mine),
        "speed-up": report.CellText(report.ratio_text(speedup(theirs, mine)).main),
    }
    if in_full:
        figures["its peak"] = report.bytes_text(theirs and theirs.peak_bytes)
        figures["vecconv's peak"] = report.bytes_text(mine.peak_bytes)
    texts = {name: " ".join(text[: 1 + in_full]).strip() for name, text in figures.items()}
    return {"job": line["job"], "beside": line.get("peer", report.DASH), **texts}


def _cell(recorded: dict[str, Any] | None) -> Cell | None:
    if recorded is None:
        return None
    cell = timed_cell("", *(Timing(s, recorded["peak_bytes"]) for s in recorded["seconds"]))
    cell.status = recorded["status"]
    return cell


def _markdown(headings: list[str], rows: list[list[str]], labels: int) -> list[str]:
    rule = ["---"] * labels + ["--:"] * (len(headings) - labels)
    return [f"| {' | '.join(cells)} |" for cells in (headings, rule, *rows)]


def _headline(tables: dict[str, Any]) -> list[str]:
    """A few common jobs, each beside its fastest peer, and the worst loss on the same job."""

    def gain(line: dict[str, Any]) -> float:
        return median(line["theirs"]["seconds"]) / median(line["vecconv"]["seconds"])

    contests = [
        line
        for name, table in tables.items()
        for line in table.get("lines", ())
        if "theirs" in line and name not in _YARDSTICKS and "without" not in line["peer"]
    ]
    chosen = [
        min((line for line in contests if line["job"] == job), key=gain) | {"job": words}
        for job, words in _HEADLINES.items()
    ]
    worst = min(contests, key=gain)
    words = _LOSSES.get(worst["job"], worst["job"])
    return table_lines({"lines": [*chosen, worst | {"job": words}]}, in_full=False)


def _machines(results: dict[str, Any]) -> list[str]:
    sections: dict[str, list[str]] = {}
    for name, section in results.items():
        libraries = ", ".join(map(" ".join, section["machine"]["libraries"].items()))
        sections.setdefault(f"{machine_text(section['machine'])}; {libraries}", []).append(name)
    if len(sections) == 1:
        return [f"{text}." for text in sections]
    return [f"- {', '.join(names)}: {text}." for text, names in sections.items()]
