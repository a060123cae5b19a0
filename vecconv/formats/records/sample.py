"""The first records of a file: how they are framed, which fields they have, and what those hold."""

import binascii
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from vecconv.core.limits import MAX_ROW_BYTES
from vecconv.core.options import ReadOptions
from vecconv.core.source import Source
from vecconv.formats.json_keyed.entries import ENTRY
from vecconv.formats.records.syntax import Framing, Record, find_records, is_blank
from vecconv.formats.support.scanning import BadRow
from vecconv.streams.text import peek_text

EACH = None
Path = tuple[str | None, ...]
"""Names from a record down to a field. `EACH` stands for every object of a list."""

_ARRAY_START = re.compile(rb"\s*+\[(?=\s*+(?:[{\]]|null))")
_VECTOR_NAME = re.compile(
    r"(?:\A|_)(?:emb|embeddings?|vec|vectors?|values)(?:_?b(?:ase)?64)?\Z", re.I
)
_LIST_IN_TEXT = re.compile(r"\s*\[([-+.,\w\s]*)\]\s*", re.ASCII)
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

    kinds: set[type] = field(default_factory=set)
    widths: Counter[int] = field(default_factory=Counter)
    """Of its lists of numbers, and of its strings that could be vectors."""
    is_sparse: bool = False
    is_table: bool = False
    """It has rows of numbers, so a flat list beside it is as likely to be their index."""


def survey(records: list[Record], asked: str | None = None) -> dict[Path, Field]:
    """Every path, in order of appearance. `asked` is the vectors' path, if the user gave it."""
    fields: dict[Path, Field] = {}

    def visit(record: Record, parent: Path, members: dict[str, Any]) -> None:
        for name, value in members.items():
            path = (*parent, name)
            found = fields.get(path) or fields.setdefault(path, Field())
            found.kinds.add(type(value))
            if span := record.lifted(value):
                found.widths[record.data.count(b",", *span) + 1] += 1
            elif type(value) is str:
                wanted = is_vector_name(name) or dotted(path).lower() == (asked or "").lower()
                if wanted and (values := values_in_text(value)):
                    is_text = isinstance(values, memoryview)
                    found.widths[value.count(",") + 1 if is_text else len(values) // 4] += 1
            elif type(value) is dict and len(path) < _DEEPEST_PATH:
                found.is_sparse |= is_sparse(value)
                visit(record, path, value)
            elif type(value) is list and EACH not in path:
                if value and type(row := value[0]) is list:
                    found.is_table |= any(map(record.lifted, (row, *row)))
                for item in value:
                    if type(item) is dict:
                        visit(record, (*path, EACH), item)

    for record in records:
        visit(record, (), record.fields)
    return fields


def vector_paths(fields: dict[Path, Field]) -> list[Path]:
    """Those that hold vectors, and those that seem to but cannot be read, to be told why."""

    def could_hold(path: Path, found: Field) -> bool:
        if len(path) > 1 and path[-2] is not EACH and fields[path[:-1]].is_sparse:
            return False
        unreadable = found.is_sparse or found.kinds <= {type(None), list}
        is_parent = any(other[:-2] == path for other in fields) if list in found.kinds else False
        return bool(found.widths) or (unreadable and not is_parent)

    return [
        path
        for path, found in fields.items()
        if (found.widths or found.is_table or is_vector_name(path[-1])) and could_hold(path, found)
    ]


def dotted(path: Path) -> str:
    return ".".join(name for name in path if name is not EACH)


def is_vector_name(name: str | None) -> bool:
    return _VECTOR_NAME.search(name or "") is not None


def is_sparse(value: dict[str, Any]) -> bool:
    """`{term: weight}`, or indices beside values."""
    if "values" in value and value.keys() & {"indices", "indexes"}:
        return True
    return bool(value) and all(type(weight) in (int, float) for weight in value.values())


def values_in_text(text: str) -> memoryview | bytes | None:
    """The numbers of a list that was stored as a string, or the float32 bytes of base64."""
    if inside := _LIST_IN_TEXT.fullmatch(text):
        return memoryview(inside[1].encode())
    with suppress(ValueError):
        raw = binascii.a2b_base64(text, strict_mode=True)
        return None if len(raw) % 4 else raw
    return None
