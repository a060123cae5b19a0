"""The first records of a file: how they are framed, which fields they have, and what those hold."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from vecconv.core.limits import MAX_ROW_BYTES
from vecconv.core.options import ReadOptions
from vecconv.core.source import Source
from vecconv.formats.json_keyed.entries import ENTRY
from vecconv.formats.records.syntax import Framing, Record, find_records, is_blank
from vecconv.formats.support.scanning import BadRow
from vecconv.roles.fields import LISTS, SAMPLED_ROWS, Field, kind_of
from vecconv.streams.text import peek_text

EACH = None
Path = tuple[str | None, ...]
"""Names from a record down to a field. `EACH` stands for every object of a list."""

_ARRAY_START = re.compile(rb"\s*+\[(?=\s*+(?:[{\]]|null))")
_DEEPEST_PATH = 12


@dataclass
class RecordSample:
    framing: Framing
    start: int = 0
    records: list[Record] = field(default_factory=list)
    covered: int = 0
    """The bytes of those records."""
    first_place: str | None = None
    fault: tuple[str, str] | None = None
    """The first problem and its place."""
    whole: bool = False
    """These are all the records there are."""
    key: Path | None = None
    """The field that the syntax makes the key."""
    shared: tuple[Path, ...] = ()
    """Fields that say where a record goes, and so do not tell records apart."""


def take_sample(
    source: Source, options: ReadOptions, size: int, as_text: ReadOptions
) -> RecordSample:
    """About `size` bytes, but a few records however wide. `as_text` is how `source` is encoded."""
    while True:
        text, whole = peek_text(source, as_text, size)
        sample = _best_framed(text + b"\n" * whole, whole, options)
        if whole or len(sample.records) >= 3 or size > MAX_ROW_BYTES:
            return sample
        if not sample.records and _is_table_of_lists(text):
            return sample
        size = min(4 * size, MAX_ROW_BYTES + 4096)


def _best_framed(text: bytes, whole: bool, options: ReadOptions) -> RecordSample:
    if opening := _ARRAY_START.match(text):
        return _framed(text, opening.end(), Framing.ARRAY, whole, options)
    if re.match(rb"\s*+\{[ \t\r]*+\n", text):
        return _framed(text, 0, Framing.SEQUENCE, whole, options)
    lines = _framed(text, 0, Framing.LINES, whole, options)
    if lines.records and not lines.fault:
        return lines
    sequence = _framed(text, 0, Framing.SEQUENCE, whole, options)
    return sequence if sequence.covered > lines.covered else lines


def _framed(
    text: bytes, start: int, framing: Framing, whole: bool, options: ReadOptions
) -> RecordSample:
    text, unit = text[start:], "line" if framing is Framing.LINES else "record"
    frames = find_records(text, framing, whole, SAMPLED_ROWS)
    sample = RecordSample(framing, start, whole=whole and len(frames.spans) < SAMPLED_ROWS)
    for number, span in enumerate(frames.spans, 1):
        try:
            if not is_blank(text, span):
                sample.records.append(Record(text, span, options))
                sample.first_place = sample.first_place or f"{unit} {number}"
                sample.covered += span[1] - span[0]
        except BadRow as bad:
            sample.fault = sample.fault or (bad.problem, f"{unit} {number}")
    if frames.fault:
        sample.fault = sample.fault or (frames.fault, f"{unit} {len(frames.spans) + 1}")
    return sample


def _is_table_of_lists(text: bytes) -> bool:
    """One object of key to list is no record, and its end may be gigabytes away."""
    at, lists = text.find(b"{"), 0
    while lists < 16 and (entry := ENTRY.match(text, at + 1)):
        at, lists = entry.end(), lists + (entry["values"] is not None)
    return lists == 16


def survey(records: list[Record]) -> dict[Path, Field]:
    """Every path, in order of appearance. Of two that are spelled alike, the shorter."""
    fields: dict[Path, Field] = {}

    def visit(parent: Path, objects: Iterable[tuple[int, Any]], rows: int) -> None:
        # By row, as most rows may lack most names.
        members: dict[str, dict[int, Any]] = defaultdict(dict)
        for row, value in objects:
            for name, cell in value.items() if type(value) is dict else ():
                members[name][row] = cell
        for name, cells in members.items():
            path, kind = (*parent, name), kind_of(cells.values())
            fields[path] = Field(names_on(path), kind, partial(_first_cells, cells, rows))
            types = set(map(type, cells.values()))
            if dict in types and len(path) < _DEEPEST_PATH:
                visit(path, cells.items(), rows)
            if list in types and EACH not in path and kind not in LISTS:
                items = [item for cell in cells.values() if type(cell) is list for item in cell]
                visit((*path, EACH), enumerate(items[:SAMPLED_ROWS]), len(items))

    visit((), enumerate(each.restored(each.fields, SAMPLED_ROWS) for each in records), len(records))
    shortest = {fields[path].name: path for path in sorted(fields, key=len, reverse=True)}
    return {path: field for path, field in fields.items() if shortest[field.name] == path}


def _first_cells(cells: dict[int, Any], rows: int, count: int) -> list[Any]:
    return list(map(cells.get, range(min(rows, count))))


def names_on(path: Path) -> tuple[str, ...]:
    return tuple(name for name in path if name is not EACH)


def dotted(path: Path) -> str:
    return ".".join(names_on(path))
