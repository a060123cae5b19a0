from pathlib import Path

import pytest

from vecconv.bench import report
from vecconv.bench.loaders import loaders_for
from vecconv.bench.results import Cell, ResultRow, Timing, speedup
from vecconv.bench.subjects import Subject


def made_up(name="a.json", rows=10, **seconds):
    subject = Subject(Path(name), "jsonl", 10**9, rows, 768, True, True, True)
    cells = {
        loader.name: Cell(loader, [Timing(s, 10**8) for s in seconds.get(loader.name, [1.0])])
        for loader in loaders_for(subject, with_peers=False)
    }
    return ResultRow(subject, cells)


def columns(row):
    grid = report.grids([row])[0]
    return list(zip(grid.headings, (" ".join(text).strip() for text in grid.rows[0]), strict=True))


def test_a_ratio_carries_both_spreads():
    cells = made_up(article=[9.7, 10, 10.3], vecconv=[0.48, 0.5, 0.52]).cells
    assert speedup(cells["article"], cells["vecconv"]) == pytest.approx((20, 0.05))


def test_a_row():
    assert columns(made_up(article=[12.0], vecconv=[0.49, 0.5, 0.51], to_dict=[3.0])) == [
        ("file", "a.json jsonl"),
        ("size", "1.00 GB"),
        ("article", "12.0 s"),
        ("vecconv", "500 ms ±2%"),
        ("speed-up", "24.0x ±2%"),
        ("MB/s", "2000"),
        ("peak", "100 MB"),
        ("to_dict", "3.00 s"),
        ("as dict", "4.00x"),
    ]


def test_no_figure_is_rounded_to_nothing():
    found = dict(columns(made_up(article=[0.002], vecconv=[4000.0])))
    assert (found["speed-up"], found["MB/s"]) == ("0.00000050x", "0.25")


def test_published_seconds_appear_only_at_the_articles_shape():
    assert ("published", "19 s") in columns(made_up(rows=100_000))
    assert made_up(rows=99_999).published_seconds is None


def test_a_time_that_does_not_count_gives_no_ratio():
    row = made_up()
    row.cells["article"].status, row.cells["article"].detail = "differs", "other values"
    assert [text for name, text in columns(row) if name in ("article", "speed-up", "as dict")] == [
        "differs",
        "-",
        "-",
    ]
    assert report.remarks([row]) == ["a.json: article: differs: other values"]


def test_only_runs_that_vary_by_more_than_jitter_are_noisy():
    row = made_up(article=[1, 1.5, 2], vecconv=[0.001, 0.002, 0.003], to_dict=[1, 1.01, 1.02])
    assert [name for name, cell in row.cells.items() if cell.noisy] == ["article"]
    assert "noisy runs of article" in report.remarks([row])[0]


def test_markdown_escapes_file_names():
    lines = report.markdown(report.grids([made_up("a|*b*<i>")])[0])
    assert lines[2].startswith(r"| a\|\*b\*\<i\> (jsonl) |")
