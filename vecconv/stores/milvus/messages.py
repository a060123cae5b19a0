"""Milvus' protobuf messages for a schema and a column, which every kind of Milvus gives.

The numbers are those of its schema.proto. No client is needed, and vectors stay arrays.
"""

import json
from collections import defaultdict
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Self

import numpy as np

from vecconv.formats.support.encoded_cells import parsed_json
from vecconv.stores.support.documents.cells import OURS, CollectionDescription

INT64, FLOAT, VARCHAR, ARRAY, JSON, FLOAT_VECTOR, SPARSE = 5, 10, 21, 22, 23, 101, 104
FIRST_VECTOR, DENSE = 100, (FLOAT_VECTOR, 102, 103, 105)
DYNAMIC = "$meta"
_SYSTEM_FIELDS = ("RowID", "Timestamp", DYNAMIC)
_VECTOR_DTYPES = {2: "<f4", 3: "u1", 4: "<f2", 5: "bfloat16", 7: "i1"}
_SPARSE_ENTRY = np.dtype([("indices", "<u4"), ("values", "<f4")])

Message = defaultdict[int, list[Any]]


def _varint(raw: bytes, at: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        if at >= len(raw):
            break
        value, at = value | (raw[at] & 0x7F) << shift, at + 1
        if raw[at - 1] < 0x80:
            return value, at
    raise ValueError("a protobuf message is damaged")


def parsed(raw: bytes) -> Message:
    """The values of each field by its number, as integers or bytes."""
    found: Message = defaultdict(list)
    at = 0
    while at < len(raw):
        tag, at = _varint(raw, at)
        size, at = _varint(raw, at) if tag & 7 in (0, 2) else ({1: 8, 5: 4}.get(tag & 7, -1), at)
        if tag & 7 and not 0 <= size <= len(raw) - at:
            raise ValueError("a protobuf message is damaged")
        found[tag >> 3].append(raw[at : (at := at + size)] if tag & 7 else size)
    return found


def _text(values: list[bytes]) -> str:
    return b"".join(values).decode()


def pairs(entries: list[bytes]) -> dict[str, str]:
    return {_text(pair[1]): _text(pair[2]) for pair in map(parsed, entries)}


@dataclass(frozen=True)
class MilvusField:
    name: str
    type: int
    settings: dict[str, str]
    is_key: bool
    is_computed: bool
    """As an automatic id, or by a function."""
    is_optional: bool
    element_type: int

    @classmethod
    def parse(cls, raw: bytes) -> Self:
        own = parsed(raw)
        flags = any(own[3]), any(own[8] + own[16]), any(own[11] + own[15])
        return cls(_text(own[2]), sum(own[5]), pairs(own[6]), *flags, sum(own[10]))

    @property
    def usual_index(self) -> str:
        return "SPARSE_INVERTED_INDEX" if self.type == SPARSE else "AUTOINDEX"


@dataclass(frozen=True)
class MilvusCollection:
    fields: dict[str, MilvusField]
    """By the name that the rows give each, which Milvus may not take."""
    is_dynamic: bool
    has_structs: bool
    properties: dict[str, str]
    indexes: dict[str, dict[str, str]]
    """The settings of each, by its field."""
    description: CollectionDescription

    @classmethod
    def parse(cls, raw: bytes, properties: dict[str, str], indexes: dict[str, Any]) -> Self:
        ours = {name: text for name, text in properties.items() if name.startswith(OURS)}
        own, description = parsed(raw), CollectionDescription.in_metadata(ours)
        stored = (f for f in map(MilvusField.parse, own[4]) if f.name not in _SYSTEM_FIELDS)
        fields = {description.renamed.get(field.name, field.name): field for field in stored}
        indexes = {name: indexes[f.name] for name, f in fields.items() if f.name in indexes}
        return cls(fields, any(own[5]), any(own[9]), properties, indexes, description)

    @property
    def key(self) -> MilvusField:
        return next(field for field in self.fields.values() if field.is_key)


def column(raw: bytes) -> tuple[str, Any]:
    """The name and the cells of a FieldData. Dense vectors without nulls are a matrix."""
    own = parsed(raw)
    inner = parsed(b"".join(own[4] or own[3]))
    valid = b"".join(own[7] + inner.pop(9 if own[4] else 17, []))
    cells = _vectors(inner) if own[4] else _scalars(inner)
    if not all(valid):  # the nulls have either a filler or no cell
        given = iter(cells)
        cells = [
            (cells[row] if len(cells) == len(valid) else next(given)) if is_valid else None
            for row, is_valid in enumerate(valid)
        ]
    return _text(own[2]), cells


def _vectors(own: Message) -> Any:
    if own[6]:
        rows = (np.frombuffer(row, _SPARSE_ENTRY) for row in parsed(own[6][0])[1])
        return [{name: row[name].tolist() for name in ("indices", "values")} for row in rows]
    for slot, dtype in _VECTOR_DTYPES.items():
        if own[slot]:
            if dtype == "bfloat16":
                import_module("ml_dtypes")  # which teaches NumPy the name
            raw = b"".join(parsed(own[slot][0])[1] if slot == 2 else own[slot])
            return np.frombuffer(raw, dtype).reshape(-1, sum(own[1]) // (8 if slot == 3 else 1))
    return []


def _scalars(own: Message) -> list[Any]:
    slot = next(iter(own), 6)
    items = parsed(b"".join(own[slot]))[1]
    if slot in (4, 5):
        return list(np.frombuffer(b"".join(items), "<f4" if slot == 4 else "<f8").tolist())
    if slot in (1, 2, 3, 11):
        raw, at, numbers = b"".join(items), 0, []
        while at < len(raw):
            number, at = _varint(raw, at)
            numbers.append(bool(number) if slot == 1 else number - (number >> 63 << 64))
        return numbers
    if slot == 8:
        return [_scalars(parsed(item)) for item in items]
    if slot not in (6, 7, 9, 10, 12):
        raise ValueError("a field has a type that vecconv does not know")
    return items if slot in (7, 10) else list(map(_json if slot == 9 else bytes.decode, items))


def _json(raw: bytes) -> Any:
    """Milvus Lite also gives NaN, and a cell that is text without its quotes."""
    for parse in (parsed_json, json.loads):
        try:
            return parse(raw.decode())
        except ValueError:
            continue
    return raw.decode()
