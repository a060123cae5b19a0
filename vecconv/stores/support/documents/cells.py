"""Columns as a dict for each row. A cell that the store would refuse or alter becomes JSON text.

Each row says itself which of its cells those are, so rows from other programs can stand beside.
"""

import json
import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import Any, Self

from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import Batch, Schema
from vecconv.core.column import to_arrow, values_of
from vecconv.core.errors import show
from vecconv.core.notes import Notes
from vecconv.formats.support.arrow_paths import is_list, is_text
from vecconv.formats.support.encoded_cells import plain_cells
from vecconv.formats.support.json_cells import SpelledFloat, float_of, json_text
from vecconv.stores.support.description import JSON, StoredDescription

OURS = "vecconv_"
_JSON_CELLS, _DIGITS, _ESCAPED = f"{OURS}json", f"{OURS}digits", f"{OURS}column_"
ROW_MARKS = (_JSON_CELLS, _DIGITS)
_DESCRIPTION = f"{OURS}description"
INCOMPLETE = f"{OURS}incomplete"
"""In a collection's metadata, while it has only some of its new rows."""
_RESERVED = (OURS, "hnsw:", "chroma:", "#")
"""Such metadata is an order to the store or to us."""
_SCALARS = frozenset({str, int, float, bool, type(None), SpelledFloat})

Cells = dict[str, Any]


@dataclass(frozen=True)
class CollectionDescription(StoredDescription):
    """Its `encoded` lists every column. Those with a type hold that type's values as JSON does."""

    is_incomplete: bool = field(default=False, kw_only=True)
    owners: Cells = field(default_factory=dict, kw_only=True)
    """The entries of the collection's metadata that are not ours, with their types."""

    @classmethod
    def of_rows(cls, schema: Schema, notes: Notes, store: str = "", is_new: bool = False) -> Self:
        """Such a store states neither the type of its ids nor, while it is empty, its width.

        Nor does it need a note of its own settings, or of the metadata that came from its kind.
        """
        own = cls.of(schema, _is_as_in_json, notes).without_settings(store)
        if is_new and type(forms := schema.settings.get(store, {}).get("metadata")) is dict:
            names = [n for n in own.metadata if n in forms and not n.startswith(_RESERVED)]
            owners = {name: _typed(own.metadata[name], forms[name]) for name in names}
            rest = {name: text for name, text in own.metadata.items() if name not in owners}
            own = replace(own, metadata=rest, owners=owners)
        columns = dict.fromkeys(schema.columns, JSON) | dict(own.encoded)
        return replace(own, encoded=columns, integer_keys=schema.integer_keys, dim=schema.dim)

    @classmethod
    def in_metadata(cls, metadata: Cells | None) -> Self:
        """With its owner's entries. Before version 1, two items had entries of their own."""
        stored = metadata or {}
        text, dim = stored.get(_DESCRIPTION), stored.get(f"{OURS}dim")
        own = cls.parse(text if isinstance(text, str) else None)
        owners = {n: cell for n, cell in stored.items() if not n.startswith((OURS, "hnsw:"))}
        theirs = {
            name: value if isinstance(value, str) else json_text(value).decode()
            for name, value in owners.items()
        }
        if own.integer_keys is None and type(flag := stored.get(f"{OURS}integer_keys")) is bool:
            own = replace(own, integer_keys=flag)
        return replace(
            own,
            dim=own.dim or (dim if type(dim) is int else None),
            metadata={**own.metadata, **theirs},
            is_incomplete=bool(stored.get(INCOMPLETE)),
            owners=owners,
        )

    def with_settings(self, store: str, stated: Cells) -> Self:
        """With those that the store states, and with which of the metadata is its owner's."""
        forms = {name: "text" if type(cell) is str else JSON for name, cell in self.owners.items()}
        own = {**self.settings.get(store, {}), **stated, **({"metadata": forms} if forms else {})}
        return replace(self, settings={**self.settings, store: own}, owners={}) if own else self

    @property
    def entries(self) -> Cells:
        """For the collection's metadata."""
        return {**self.owners, _DESCRIPTION: self.text}


def _typed(text: str, form: Any) -> Any:
    try:
        return json.loads(text) if form == JSON else text
    except (ValueError, RecursionError):  # --meta gave it another value
        return text


def _is_as_in_json(kind: Any) -> bool:
    """Whether the values alone show their Arrow type."""
    if kind is None or is_text(kind) or str(kind) in ("int64", "double", "bool", "null"):
        return True
    is_nested = is_list(kind) or pyarrow().types.is_struct(kind)
    is_nested = is_nested and not pyarrow().types.is_map(kind)
    return is_nested and all(_is_as_in_json(kind.field(n).type) for n in range(kind.num_fields))


def is_plain_json(cell: Any) -> bool:
    """Whether a parser with doubles and 64-bit integers gives it back."""
    kind = type(cell)
    if kind is str or kind is bool or cell is None:
        return True
    if kind is dict:
        return all(type(name) is str for name in cell) and all(map(is_plain_json, cell.values()))
    if kind is list:
        return all(map(is_plain_json, cell))
    return (kind is int and -(2**63) <= cell < 2**64) or (kind is float and math.isfinite(cell))


def may_round(cell: Any) -> bool:
    """Both engines parse a float as digits times a power of ten. That is exact only if both are."""
    if type(cell) is float:
        return bool(cell) and not (1e-8 <= abs(cell) < 1e14 and float(f"{cell:.14g}") == cell)
    if type(cell) is dict:
        return any(map(may_round, cell.values()))
    return type(cell) is list and any(map(may_round, cell))


def in_json_types(value: Any) -> Any:
    """The same object if JSON has its types. Otherwise times, bytes and the like become text."""
    if type(value) in _SCALARS:
        return value
    if isinstance(value, dict):
        items = {str(name): in_json_types(item) for name, item in value.items()}
        return value if all(items.get(n, items) is v for n, v in value.items()) else items
    if isinstance(value, list | tuple):
        if type(value) is list and _SCALARS.issuperset(map(type, value)):
            return value
        cells = list(map(in_json_types, value))
        is_same = type(value) is list and all(a is b for a, b in zip(cells, value, strict=True))
        return value if is_same else cells
    return json.loads(json_text(value))


@dataclass(frozen=True)
class Encoder:
    description: StoredDescription
    holds: Callable[[Any], bool]
    """Whether the store gives this cell back as it is."""
    notes: Notes
    takes_name: Callable[[str], bool] = lambda name: True
    may_round: Callable[[Any], bool] = lambda cell: False
    """Of a float, list or dict that it holds. That stays as it is, with its digits beside it."""
    field_of: Callable[[str], str] = str
    """The name that a column is stored under."""

    def rows(self, batch: Batch) -> list[Cells]:
        """Null cells are left out."""
        rows: list[Cells] = [{} for _ in range(len(batch))]
        holds = self.holds
        for name in batch.columns:
            is_free = self.takes_name(name) and not name.startswith(OURS)
            stored = self.field_of(name) if is_free else _ESCAPED + name
            if not is_free:
                self.notes.remark(
                    f"the name {show(name)} is reserved, so that column is stored as "
                    f"{show(stored)}; vecconv restores it on reading"
                )
            for row, cell in zip(rows, self.cells(batch, name), strict=True):
                if cell is None:
                    continue
                row[stored] = cell
                if not holds(cell):
                    self._encode(row, stored, name)
                elif type(cell) in (float, list, dict) and self.may_round(cell):
                    row.setdefault(_DIGITS, {})[stored] = cell
        if rounded := dict.fromkeys(name for row in rows for name in row.get(_DIGITS, ())):
            self.notes.remark(
                f"the database may change the last digit of floats, as in {show(min(rounded))}, so "
                f"their digits are also kept in {_DIGITS}; vecconv restores them on reading"
            )
        for row in rows:
            for mark in ROW_MARKS:
                if mark in row:
                    row[mark] = json.dumps(row[mark])
        return rows

    def cells(self, batch: Batch, name: str) -> list[Any]:
        if (kind := self.description.kinds.get(name)) is None:
            return values_of(batch.columns[name])
        return plain_cells(to_arrow(batch.columns[name], kind))

    def _encode(self, row: Cells, stored: str, name: str) -> None:
        if (cell := in_json_types(row[stored])) is not row[stored]:
            self.notes.lose(f"the column {show(name)} has values that JSON has only as text")
            if self.holds(cell):
                row[stored] = cell
                return
        row[stored] = _exact_json(cell)
        row.setdefault(_JSON_CELLS, []).append(stored)
        self.notes.remark(
            f"the column {show(name)} has values that the database cannot hold as they are, so "
            "those are stored as JSON text, which it cannot filter by; vecconv restores them on "
            "reading"
        )


def _exact_json(value: Any) -> str:
    """The text, with NaN, infinity and every digit of a long number."""
    if isinstance(value, dict):
        items = (f"{json.dumps(name)}:{_exact_json(item)}" for name, item in value.items())
        return "{" + ",".join(items) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(_exact_json, value))}]"
    return value.text if isinstance(value, SpelledFloat) else json.dumps(value)


def restored(row: Cells) -> Cells:
    """The row as it was given. A cell that has since been set to another value keeps that."""
    if not any(name.startswith(OURS) for name in row):
        return row
    if isinstance(digits := _parsed(row.pop(_DIGITS, None)), dict):
        row |= {name: cell for name, cell in digits.items() if _is_near(cell, row.get(name))}
    if not isinstance(names := _parsed(row.pop(_JSON_CELLS, None)), list):
        names = []
    for name in names:
        if isinstance(name, str) and name in row:
            row[name] = _parsed(row[name])
    return {name.removeprefix(_ESCAPED): cell for name, cell in row.items()}


def merged(old: Cells | None, new: Cells, columns: Collection[str]) -> Cells:
    """Of two rows as they are stored: the new one, with the old one's cells of other columns."""
    old = dict(old or {})
    marks = {mark: _parsed(old.pop(mark, None)) for mark in (_JSON_CELLS, _DIGITS)}
    kept = {name: cell for name, cell in old.items() if name.removeprefix(_ESCAPED) not in columns}
    row = kept | new
    if isinstance(names := marks[_JSON_CELLS], list) and (own := [n for n in kept if n in names]):
        row[_JSON_CELLS] = json.dumps([*own, *json.loads(new.get(_JSON_CELLS, "[]"))])
    if isinstance(digits := marks[_DIGITS], dict) and (own := [n for n in kept if n in digits]):
        row[_DIGITS] = json.dumps({n: digits[n] for n in own} | json.loads(new.get(_DIGITS, "{}")))
    return row


def _is_near(given: Any, found: Any) -> bool:
    if type(given) is type(found) is list:
        return len(given) == len(found) and all(map(_is_near, given, found))
    if type(given) is type(found) is dict:
        return given.keys() == found.keys() and all(_is_near(given[n], found[n]) for n in given)
    if type(given) is type(found) is float:
        return math.isclose(given, found, rel_tol=1e-14)
    return type(given) is type(found) and bool(given == found)


def _parsed(cell: Any) -> Any:
    try:
        return json.loads(cell, parse_float=float_of) if isinstance(cell, str) else cell
    except ValueError:
        return cell


def is_encoded(row: Cells, name: str) -> bool:
    """Whether this cell of a row from `Encoder` is JSON text."""
    return _JSON_CELLS in row and name in json.loads(row[_JSON_CELLS])
