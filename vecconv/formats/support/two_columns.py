"""Lists of a key and a second cell, as people save them: labels, or pairs of keys."""

import csv
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from vecconv.core.errors import counted, show
from vecconv.core.options import ReadOptions
from vecconv.core.source import Source
from vecconv.formats.support.vocabulary import read_lines

_SAMPLE_LINES = 1000

Splitter = Callable[[str], list[str]]


class Entry(NamedTuple):
    line: int
    key: str
    value: str


def read_entries(source: Source, options: ReadOptions, second: str) -> list[Entry]:
    """`second` names the second column in messages. A header is the caller's to recognise."""
    # Some spreadsheets end lines with CR alone.
    numbered = enumerate((p for line in read_lines(source, options) for p in line.split("\r")), 1)
    lines = [(number, line) for number, line in numbered if line.strip(" \t")]
    split = _splitter([line for _, line in lines[:_SAMPLE_LINES]])
    entries = []
    for number, line in lines:
        cells = _cells(split, line)
        if len(cells) == 2:
            entries.append(Entry(number, *cells))
        elif cells:  # a spreadsheet saves an empty row as its separators
            raise source.error(
                f"expected a key, a TAB and a {second}, found {_described(cells, line)}",
                f"line {number}",
            )
    if not entries:
        raise source.error(f"is empty; expected lines of a key, a TAB and a {second}")
    return entries


def _splitter(sample: list[str]) -> Splitter:
    """The first way that splits most lines."""
    # Between TABs a quote is a key like any other, unless the writer has quoted every key.
    quoted = all(line.startswith('"') and '"\t' in line[1:] for line in sample)
    ways: list[Splitter] = [
        partial(_csv_cells, "\t") if quoted else lambda line: line.split("\t"),
        partial(_csv_cells, ";"),
        partial(_csv_cells, ","),
        lambda line: line.split(" "),
    ]
    for split in ways:
        if 2 * sum(len(split(line)) > 1 for line in sample) > len(sample):
            return split
    return ways[0]


def _csv_cells(delimiter: str, line: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return [line]  # which is reported as the one cell that it is


def _cells(split: Splitter, line: str) -> list[str]:
    cells = list(filter(None, split(line)))
    while cells and not cells[-1].strip(" "):
        cells.pop()
    return cells


def _described(cells: list[str], line: str) -> str:
    if "\0" in line:
        return "NUL bytes; save it as UTF-8 text, or name its encoding with --encoding"
    return f"{counted(len(cells), 'cell')}: {show(line)}; correct or remove the line"
