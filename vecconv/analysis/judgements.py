"""Relevance judgements ("qrels"): TREC's and BEIR's lines, nested JSON, or a table of them."""

import csv
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from vecconv.api.arguments import Rows, input_name, is_in_memory
from vecconv.api.query_file import query_columns
from vecconv.core.column import Column, values_of
from vecconv.core.context import Context
from vecconv.core.errors import VecconvError, listed, show
from vecconv.core.location import Location
from vecconv.core.options import ReadOptions
from vecconv.formats.support.vocabulary import read_json, read_lines
from vecconv.reading.plain_file import as_labels, read_columns
from vecconv.streams.inputs import open_source

Judgements = dict[str, dict[str, float]]
"""For each query, the grade of each document that was judged."""
_Lines = Iterator[tuple[str, Sequence[Any]]]

_HEADINGS = (
    re.compile(r"(q|query|question|topic).?id|query|topic", re.IGNORECASE),
    re.compile(r"(d|p|doc|document|corpus|passage|chunk).?(id|no)|doc|document", re.IGNORECASE),
    re.compile(r"score|rel|relevance|grade|label|rating", re.IGNORECASE),
)
_SPACED_TREC = re.compile(r"\s*\S+ +Q?[\d.]+\s+\S+\s+-?\d+\s*")
_PLACES = {2: [0, 1], 3: [0, 1, 2], 4: [0, 2, 3]}
"""Without a header, by the number of cells. TREC's second is not used."""


def read_judgements(given: Rows, read: ReadOptions) -> Judgements:
    judged: Judgements = {}
    name = input_name(given)
    for place, cells in _entries(given, name, read):
        (query, document), grade = as_labels(cells[:2]), _number(cells[2]) if cells[2:] else 1.0
        if not (query and document and math.isfinite(grade)):
            raise VecconvError(
                f"{name}: {place}: expected a query's id, a document's id and a number, "
                f"found {listed(map(str, cells), 6)}; correct or remove it"
            )
        if (first := judged.setdefault(query, {}).setdefault(document, grade)) != grade:
            raise VecconvError(
                f"{name}: {place}: {show(document)} has the grade {grade:g} for the query "
                f"{show(query)}, and {first:g} before; keep one of them"
            )
    if not any(grade > 0 for grades in judged.values() for grade in grades.values()):
        raise VecconvError(f"{name}: no document is relevant, with a grade above 0")
    return judged


def _entries(given: Rows, name: str, read: ReadOptions) -> _Lines:
    if isinstance(given, Mapping):
        return _nested(given, name)
    if is_in_memory(given):
        return _rows(query_columns(given, ReadOptions()), name)
    location = Location.input(given)
    if re.search(r"\.(parquet|arrow|feather|jsonl|xlsx)\b", location.filename.lower()):
        return _rows(read_columns(location, read, Context()).columns, name)
    return _lines(location, read)


def _nested(queries: Mapping[Any, Any], name: str) -> _Lines:
    for query, grades in queries.items():
        if not isinstance(grades, dict | list | set):
            raise VecconvError(f'{name}: expected {{"query id": {{"document id": grade}}}}')
        for judged in grades.items() if isinstance(grades, dict) else zip(grades):
            yield f"query {show(str(query))}", (query, *judged)


def _lines(location: Location, read: ReadOptions) -> _Lines:
    with open_source(location) as source:
        if re.match(rb"(\xef\xbb\xbf)?\s*\{", source.peek(64)):
            yield from _nested(read_json(source, read), source.name)
            return
        lines = [(n, line) for n, line in enumerate(read_lines(source, read), 1) if line.strip()]
    first = lines[0][1] if lines else ""
    mark = next((mark for mark in "\t,;" if mark in first), None)
    if _SPACED_TREC.fullmatch(first):
        mark = None

    def split(line: str) -> list[str]:
        try:
            cells = next(csv.reader([line], delimiter=mark, strict=True)) if mark else line.split()
        except csv.Error:
            cells = line.split(mark)
        return [cell.strip() for cell in cells]

    width, named = len(split(first)), _named_places(split(first))
    places = named or _PLACES.get(width)
    for number, line in lines[bool(named) :]:
        if places is None or len(cells := split(line)) != width:
            raise VecconvError(
                f"{location.name}: line {number}: expected lines of query, document and grade, or "
                f"TREC's query, 0, document and grade; found {show(line)}"
            )
        yield f"line {number}", [cells[place] for place in places]


def _rows(columns: Mapping[str, Column], name: str) -> _Lines:
    if not (places := _named_places(names := list(columns))):
        raise VecconvError(
            f"{name}: expected the columns query-id, corpus-id and score, found {listed(names, 10)}"
        )
    rows = zip(*(values_of(columns[names[place]]) for place in places), strict=True)
    return ((f"row {number}", cells) for number, cells in enumerate(rows, 1))


def _named_places(names: list[str]) -> list[int] | None:
    """The query's, the document's and any grade's, if no column that may be a grade is left."""
    found = [
        sorted(
            (at for at, name in enumerate(names) if heading.fullmatch(name)),
            key=lambda at: not names[at].lower().endswith("id"),
        )[:1]
        for heading in _HEADINGS
    ]
    return list(chain(*found)) if all(found) or (all(found[:2]) and len(names) == 2) else None


def _number(cell: Any) -> float:
    try:
        return float(cell)
    except (TypeError, ValueError):
        return math.nan
