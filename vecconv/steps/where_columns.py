"""A batch as the columns that a condition names, each with one type for the whole table."""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import KEY_NAME, VECTOR_NAME, Batch, Schema
from vecconv.core.column import Column, arrow_view, to_arrow, values_of
from vecconv.core.seen_values import SeenValues
from vecconv.formats.support.text_cells import is_integer, text_of
from vecconv.numeric.quantize import dequantize


class NamedColumns:
    def __init__(self, condition: str, schema: Schema) -> None:
        self._condition, self._schema = condition, schema
        self._columns = dict.fromkeys(schema.columns)
        self._seen: dict[str, SeenValues] = defaultdict(SeenValues)
        self._types = dict(schema.column_types)
        for name in self._key_names():
            if not schema.integer_keys:
                self._types[name] = pyarrow().string()
            elif schema.key_type is not None:
                self._types[name] = pyarrow().from_numpy_dtype(schema.key_type)

    @property
    def need_survey(self) -> bool:
        """In JSON and CSV, the last row may change a type, and so what a comparison means."""
        return self._schema.late_columns or bool(self._untyped())

    def needs(self) -> tuple[list[str], bool] | None:
        """The columns that are named, and whether the keys are. None if the vectors are."""
        if self._vector_name() in (names := self._named()):
            return None
        columns = [name for name in names if name in self._columns]
        return columns, len(columns) < len(names)

    def survey(self, batch: Batch) -> None:
        self._columns |= dict.fromkeys(batch.columns)
        for name in self._untyped():
            self._seen[name].add(values_of(self._column(name, batch)))

    def arrays(self, batch: Batch) -> dict[str, Any]:
        arrays = {}
        for name in self._named():
            if name == self._vector_name():
                arrays[name] = _vectors(batch)
                continue
            column, kind = self._column(name, batch), self._type(name)
            if isinstance(column, list) or name not in self._types:
                column = list(map(_conformer(kind), values_of(column)))
            arrays[name] = to_arrow(column, kind)
        return arrays

    def paths(self) -> list[str]:
        names = [*self._key_names()[:1], *self._columns]
        return [path for name in names for path in _paths(name, self._type(name))]

    def ambiguous(self) -> list[str]:
        """SQL ignores case, so of names that differ only in that, one must be spelled exactly."""
        groups = (alike for alike in self._by_lower_case() if len(self._meant(alike)) != 1)
        return next(groups, [])

    def _named(self) -> list[str]:
        return [meant[0] for meant in map(self._meant, self._by_lower_case()) if len(meant) == 1]

    def _by_lower_case(self) -> list[list[str]]:
        groups, takes_all = defaultdict(list), re.search(r"(?i)\bcolumns\s*\(", self._condition)
        for name in filter(None, (*self._columns, *self._key_names(), self._vector_name())):
            if takes_all or _has_word(self._condition.lower(), name.lower()):
                groups[name.lower()].append(name)
        return list(groups.values())

    def _meant(self, alike: list[str]) -> list[str]:
        return [name for name in alike if len(alike) == 1 or _has_word(self._condition, name)]

    def _untyped(self) -> list[str]:
        return [n for n in self._named() if n not in self._types and n != self._vector_name()]

    def _type(self, name: str) -> Any:
        return self._types[name] if name in self._types else _type_for(self._seen[name])

    def _key_names(self) -> list[str]:
        names = dict.fromkeys((self._schema.key_name or KEY_NAME, KEY_NAME))
        return [name for name in names if self._schema.has_keys and name not in self._columns]

    def _vector_name(self) -> str | None:
        name = self._schema.vector_name or VECTOR_NAME
        return None if name in (*self._columns, *self._key_names()) else name

    def _column(self, name: str, batch: Batch) -> Column:
        if name in self._columns:
            return batch.columns.get(name, [None] * len(batch))
        as_numbers = self._schema.integer_keys
        return [int(key) if as_numbers and is_integer(key) else key for key in batch.keys or ()]


def _has_word(text: str, name: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text.replace('""', '"')) is not None


def _vectors(batch: Batch) -> Any:
    values = batch.vectors if batch.scales is None else dequantize(batch.vectors, batch.scales)
    flat = arrow_view(values.astype(np.float64).reshape(-1))
    return pyarrow().FixedSizeListArray.from_arrays(flat, values.shape[1])


def _type_for(seen: SeenValues) -> Any:
    """Values that no one type holds are text. That does not spread to the fields beside them."""
    pa = pyarrow()
    if seen.kinds == ["dict"] and seen.fields:
        return pa.struct({name: _type_for(inner) for name, inner in seen.fields.items()})
    if seen.kinds == ["list"] and seen.items:
        return pa.list_(_type_for(seen.items))
    return pa.string() if (kind := seen.arrow_type()) is None else kind


def _conformer(kind: Any) -> Callable[[Any], Any]:
    """A function that spells a value as text wherever the type has text."""
    types = pyarrow().types
    if types.is_string(kind):
        return lambda v: None if v is None else text_of(v).encode(errors="replace")
    if types.is_struct(kind):
        inner = {field.name: _conformer(field.type) for field in kind}
        return lambda v: None if v is None else {n: f(v.get(n)) for n, f in inner.items()}
    if types.is_list(kind):
        item = _conformer(kind.value_type)
        return lambda v: None if v is None else list(map(item, v))
    return lambda v: v


def _paths(name: str, kind: Any) -> list[str]:
    if not pyarrow().types.is_struct(kind):
        return [name]
    return [path for inner in kind for path in _paths(f"{name}.{inner.name}", inner.type)] or [name]
