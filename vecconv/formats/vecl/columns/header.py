"""The header that ends the section: which columns there are, and where their indexes lie."""

import json
import struct
from base64 import b64decode, b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from vecconv.core.batch import Schema
from vecconv.core.source import Source
from vecconv.formats.vecl import layout as parts
from vecconv.formats.vecl.layout import Section, VeclLayout, damaged, sealed

ENTRY = struct.Struct("<5Q")
MAX_BLOCK_ROWS = 1 << 16
MAX_HEADER_BYTES = 100_000_000
_KEY_TYPES = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


class ColumnEntry(NamedTuple):
    """A block, in its column's index. Offsets count from the start of the section."""

    end_row: int
    offset: int
    size: int
    dictionaries_offset: int
    dictionaries_size: int


@dataclass(frozen=True)
class ColumnPlace:
    name: str
    index: int
    blocks: int
    arrow_schema: bytes | None
    """None for a column in JSON."""


@dataclass(frozen=True)
class ColumnsHeader:
    section: Section
    columns: list[ColumnPlace]
    facts: dict[str, Any]
    """Fields of the `Schema`."""


def header_bytes(schema: Schema, columns: Sequence[ColumnPlace]) -> bytes:
    def described(column: ColumnPlace) -> dict[str, Any]:
        entry = {"name": column.name, "encoding": "json"}
        if column.arrow_schema is not None:
            entry |= {"encoding": "arrow", "schema": b64encode(column.arrow_schema).decode()}
        return {**entry, "index": column.index, "blocks": column.blocks}

    key_type = schema.key_type if schema.has_keys and schema.integer_keys else None
    facts = {
        "columns": list(map(described, columns)),
        "key_type": None if key_type is None else key_type.name,
        "fixed_size": schema.fixed_size,
        "key_name": schema.key_name if schema.has_keys else None,
        "vector_name": schema.vector_name,
    }
    if schema.text_name in ("", *schema.columns):
        facts["text_name"] = schema.text_name
    header = sealed(json.dumps(facts, separators=(",", ":")).encode())
    return header + len(header).to_bytes(8, "little")


def read_header(source: Source, layout: VeclLayout) -> ColumnsHeader:
    section = layout.sections[parts.COLUMNS]
    end = sum(section) - 8
    size, place = int.from_bytes(source.read(end, 8), "little"), f"byte {end}"
    raw = source.read(end - size, size) if size <= min(section.size - 8, MAX_HEADER_BYTES) else b""
    if sealed(raw[:-8]) != raw:
        raise damaged(source, "the header of the columns fails its checksum", place)
    try:
        found = json.loads(raw[:-8])
        if any(entry["encoding"] not in ("json", "arrow") for entry in found["columns"]):
            raise source.error("the encoding of a column needs a newer vecconv", place)
        columns = [_place_of(entry, section) for entry in found["columns"]]
        _require(len({column.name for column in columns}) == len(columns))
        return ColumnsHeader(section, columns, _facts_of(found, layout))
    except (ValueError, TypeError, KeyError, RecursionError):
        raise damaged(source, "the header of the columns is malformed", place) from None


def _place_of(entry: dict[str, Any], section: Section) -> ColumnPlace:
    name, index, blocks = entry["name"], entry["index"], entry["blocks"]
    _require((type(name), type(index), type(blocks)) == (str, int, int))
    _require(0 <= index <= index + ENTRY.size * blocks <= section.size)
    schema = b64decode(entry["schema"]) if entry["encoding"] == "arrow" else None
    return ColumnPlace(name, index, blocks, schema)


def _facts_of(found: dict[str, Any], layout: VeclLayout) -> dict[str, Any]:
    names = {role: found[role] for role in ("key_name", "vector_name")}
    names["text_name"] = found.get("text_name")
    _require(all(isinstance(name, str | None) for name in names.values()))
    if (key_type := found["key_type"]) is not None:
        _require(key_type in _KEY_TYPES and parts.INTEGER_KEYS in layout.sections)
        key_type = np.dtype(key_type)
    return {**names, "key_type": key_type, "fixed_size": found["fixed_size"] is True}


def _require(holds: bool) -> None:
    if not holds:
        raise ValueError
