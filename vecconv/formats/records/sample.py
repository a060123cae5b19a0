"""The first records of a file: how they are framed, which fields they have, and what those hold."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from vecconv.core.limits import MAX_ROW_BYTES
from vecconv.core.options import ReadOptions
from vecconv.core.source import Source
from vecconv.formats.json_keyed.entries import ENTRY
from vecconv.formats.records.syntax import Framing, Record, find_records, is_blank
from vecconv.formats.records.wrappers import has_places, is_sparse, list_in_text
from vecconv.formats.support.scanning import BadRow
from vecconv.streams.text import peek_text

EACH = None
Path = tuple[str | None, ...]
"""Names from a record down to a field. `EACH` stands for every object of a list."""

_ARRAY_START = re.compile(rb"\s*+\[(?=\s*+(?:[{\]]|null))")
_VECTOR_NAME = re.compile(
    r"(?:\A|_)(?:emb|embeddings?|vec|vectors?|values)(?:_?b(?:ase)?64)?\Z", re.I
)
_MOST_RECORDS = 1000
_DEEPEST_PATH = 12


@dataclass
class Sample:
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


def take_sample(source: Source, options: ReadOptions, size: int, as_text: ReadOptions) -> Sample:
    """About `size` bytes, but a few records however wide. `as_text` is how `source` is encoded."""
    while True:
        text, whole = peek_text(source, as_text, size)
        sample = _best_framed(text + b"\n" * whole, whole, options)
        if whole or len(sample.records) >= 3 or size > MAX_ROW_BYTES:
            return sample
        if not sample.records and _is_table_of_lists(text):
            return sample
        size = min(4 * size, MAX_ROW_BYTES + 4096)


def _best_framed(text: bytes, whole: bool, options: ReadOptions) -> Sample:
    if opening := _ARRAY_START.match(text):
        return _framed(text, opening.end(), Framing.ARRAY, whole, options)
    if re.match(rb"\s*+\{[ \t\r]*+\n", text):
        return _framed(text, 0, Framing.SEQUENCE, whole, options)
    lines = _framed(text, 0, Framing.LINES, whole, options)
    if lines.records and not lines.fault:
        return lines
    sequence = _framed(text, 0, Framing.SEQUENCE, whole, options)
    return sequence if sequence.covered > lines.covered else lines


def _framed(text: bytes, start: int, framing: Framing, whole: bool, options: ReadOptions) -> Sample:
    text, unit = text[start:], "line" if framing is Framing.LINES else "record"
    frames = find_records(text, framing, whole, _MOST_RECORDS)
    sample = Sample(framing, start, whole=whole and len(frames.spans) < _MOST_RECORDS)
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


@dataclass
class Field:
    """What the sample has at one path."""

    values: list[tuple[Record, Any]] = field(default_factory=list)
    kinds: set[type] = field(default_factory=set)
    widths: Counter[int] = field(default_factory=Counter)
    """Of its plain lists of numbers, and of such lists in strings under a vector's name."""
    is_sparse: bool = False
    has_places: bool = False
    """It has indices beside values, which is a sparse vector under any name."""
    has_objects: bool = False
    is_table: bool = False
    """It has rows of numbers, so a flat list beside it is as likely to be their index."""


def survey(records: list[Record]) -> dict[Path, Field]:
    """Every path, in order of appearance."""
    fields: dict[Path, Field] = {}

    def visit(record: Record, parent: Path, members: dict[str, Any]) -> None:
        for name, value in members.items():
            path = (*parent, name)
            found = fields.get(path) or fields.setdefault(path, Field())
            found.values.append((record, value))
            found.kinds.add(type(value))
            if span := record.lifted(value):
                found.widths[record.data.count(b",", *span) + 1] += 1
            elif type(value) is str:
                if value.lstrip().startswith("[") and is_vector_name(name) and list_in_text(value):
                    found.widths[value.count(",") + 1] += 1
            elif type(value) is dict and len(path) < _DEEPEST_PATH:
                found.is_sparse |= is_sparse(record, value)
                found.has_places |= has_places(record, value)
                visit(record, path, value)
            elif type(value) is list and EACH not in path:
                if value and type(row := value[0]) is list:
                    found.is_table |= any(map(record.lifted, (row, *row)))
                for item in value:
                    if type(item) is dict:
                        found.has_objects = True
                        visit(record, (*path, EACH), item)

    for record in records:
        visit(record, (), record.fields)
    return fields


def dotted(path: Path) -> str:
    return ".".join(name for name in path if name is not EACH)


def is_vector_name(name: str | None) -> bool:
    return _VECTOR_NAME.search(name or "") is not None
