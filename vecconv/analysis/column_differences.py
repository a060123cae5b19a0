"""Which of two tables' other columns differ. Values count, and types do not."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import date, datetime, time
from decimal import Decimal
from functools import partial
from typing import Any

import numpy as np

from vecconv.cells.further_vectors import vector_of
from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import Schema
from vecconv.core.column import ArrowColumn, Column, plain, values_of
from vecconv.core.description import ALIKE_ON_UNIT_ROWS, VectorColumn
from vecconv.formats.support.json_cells import SpelledFloat
from vecconv.formats.support.text_cells import text_of
from vecconv.numeric.norms import are_unit

_NUMBERS = (int, float, Decimal)
_NANOSECONDS = re.compile(r"(?<=\.\d{6})(\d{3})")


class ColumnDifferences:
    def __init__(self, first: Schema, second: Schema, tolerance: float) -> None:
        self._names = dict.fromkeys(first.columns), dict.fromkeys(second.columns)
        self._vectors, self._tolerance = (first.carried_vectors, second.carried_vectors), tolerance
        self._rows: Counter[str] = Counter()
        self._examples: dict[str, str] = {}

    def add(self, labels: list[str], *sides: Mapping[str, Column]) -> dict[str, list[int]]:
        """The paired rows that differ, by column. A column that a batch lacks is null there."""
        found = {}
        for names, columns in zip(self._names, sides, strict=True):
            names |= dict.fromkeys(columns)
        for name in sides[0].keys() | sides[1].keys():
            a, b = (side.get(name, [None] * len(labels)) for side in sides)
            stated = [vectors[name] for vectors in self._vectors if name in vectors]
            equal = partial(self._same_vector, stated) if stated else same
            pairs = (
                enumerate(zip(values_of(a), values_of(b), strict=True)) if stated else _unlike(a, b)
            )
            if rows := [row for row, pair in pairs if not equal(*pair)]:
                self._rows[name] += len(rows)
                self._examples.setdefault(name, labels[rows[0]])
                found[name] = rows
        return found

    def _same_vector(self, stated: list[VectorColumn], a: Any, b: Any) -> bool:
        """Within the tolerance. In a sparse one, order and zeros do not count."""
        try:
            x, y = (vector_of(cell, VectorColumn(stated[0].kind), np.float64) for cell in (a, b))
        except ValueError:
            return same(a, b)
        if x is None or y is None:
            return x is y
        first, second = x.values, y.values
        if x.indices is not None and y.indices is not None:
            indices = np.union1d(x.indices, y.indices)
            first, second = np.zeros((2, len(indices)))
            first[indices.searchsorted(x.indices)] = x.values
            second[indices.searchsorted(y.indices)] = y.values
        if len(metrics := {its.metric for its in stated} - {None}) > 1 and not (
            metrics <= ALIKE_ON_UNIT_ROWS and are_unit(np.atleast_2d(first))
        ):
            return False  # they rank otherwise
        return first.shape == second.shape and np.allclose(first, second, 0, self._tolerance, True)

    def only_in(self, side: int) -> list[str]:
        return [name for name in self._names[side] if name not in self._names[1 - side]]

    def differing(self) -> dict[str, tuple[int, str]]:
        """For each shared column that differs: in how many rows, and the first one's key."""
        shared = (name for name in self._names[0] if name in self._names[1])
        return {
            name: (self._rows[name], self._examples[name]) for name in shared if self._rows[name]
        }


def _unlike(a: Column, b: Column) -> Iterable[tuple[int, tuple[Any, Any]]]:
    """The rows and their cells, but for those that are plainly the same."""
    if isinstance(a, ArrowColumn) and isinstance(b, ArrowColumn) and a.type == b.type:
        first, second = (pyarrow().chunked_array(c.chunks, c.type) for c in (a, b))
        if first.equals(second):
            return ()
        if "union<" not in str(a.type):  # in which True might meet 1
            return ((row, (x, y)) for row, (x, y) in enumerate(zip(a, b, strict=True)) if x != y)
    return enumerate(zip(values_of(a), values_of(b), strict=True))


def same(a: Any, b: Any) -> bool:
    """1 is 1.0, a null field is an absent one, and a date is the text that JSON has for it."""
    if type(a) is type(b) and type(a) in (str, int, bool, bytes):
        return bool(a == b)
    a, b = (Decimal(v.text) if type(v) is SpelledFloat else plain(v) for v in (a, b))
    if a is None or b is None or isinstance(a, bool) or isinstance(b, bool):
        return a is b
    if isinstance(a, dict) and isinstance(b, dict):
        return all(same(a.get(name), b.get(name)) for name in a.keys() | b.keys())
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(same, a, b))
    if isinstance(a, _NUMBERS) and isinstance(b, _NUMBERS):
        return a == b or (a != a and b != b)
    if isinstance(a, str) != isinstance(b, str):
        return _spells(a, b) if isinstance(a, str) else _spells(b, a)
    return bool(a == b)


def _spells(text: str, value: Any) -> bool:
    if isinstance(value, datetime | time):
        try:
            finer = _NANOSECONDS.search(text)
            return not (finer and int(finer[1])) and type(value).fromisoformat(text) == value
        except ValueError:
            return False
    has_no_json = isinstance(value, date) or not isinstance(
        value, int | float | list | tuple | dict
    )
    return has_no_json and text_of(value) == text
