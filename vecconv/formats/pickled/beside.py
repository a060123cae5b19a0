"""What lies outside a pickle's table, by what becomes of it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from vecconv.core.errors import counted, listed, show
from vecconv.core.options import ReadOptions
from vecconv.formats.documents.names import says_id
from vecconv.formats.pickled.arrays import Strided
from vecconv.formats.pickled.cells import as_array, as_sequence
from vecconv.formats.pickled.pandas_values import pandas_items
from vecconv.formats.pickled.tables import Contents, Path, Table
from vecconv.formats.pickled.values import Unordered, described
from vecconv.formats.pickled.vector_choice import Choice, is_weight, names_one_row
from vecconv.formats.pickled.vectors import sample

_LONGEST_SHARED = 64 << 10
_TO_ROW = re.compile(r"(?:2|to_?)(?:i|ix|idx|ind|index|row)\Z", re.IGNORECASE)
_FROM_ROW = re.compile(r"(?:i|ix|idx|ind|index|row)(?:2|_?to)", re.IGNORECASE)


@dataclass(frozen=True)
class Shared:
    value: Any
    rows: int


class Beside:
    def __init__(self, choice: Choice, found: Contents, options: ReadOptions) -> None:
        self._table, self._budget, self._options = choice.table, found.budget, options
        # The arrays and numbers beside a layer's weights belong to the model, not to its rows.
        self._is_layer = is_weight(choice.name)
        self.parallel: dict[str, Any] = {}
        """Each has an item for each row."""
        self.shared: dict[str, Shared] = {}
        self.vocabularies: list[str] = []
        """Those of `parallel` that were a dict of key to row."""
        self._unread: list[str] = []
        for other in found.tables:
            if other.path != self._table.path:
                self._take_table(other)
        for path, value in found.others.items():
            is_empty = value is None or (type(value) in (list, dict) and not value)
            if not is_empty and path != self._table.path:
                self._take(path, value)
        is_model = any(is_weight(".".join(table.path)) for table in found.tables)
        if self._unread and not (is_model and options.vector):
            self._budget.source.notes.warn(f"also holds {listed(self._unread)}, not read")

    def _name(self, path: Path) -> str:
        return path[-1] if path[:-1] == self._table.path[:-1] else ".".join(path)

    def _take_table(self, other: Table) -> None:
        """A frame gives its columns. Other vectors are held in memory only if they are named."""
        table, options, name = self._table, self._options, self._name(other.path)
        fits = other.rows == table.rows and table.entries is None and other.entries is None
        matrix = other.fields.get("")
        if fits and other.index is not None and not (self._is_layer or self._points_to_rows(other)):
            is_series = other.is_series and not name.isdigit()
            for own, cells in other.fields.items():
                self._add(name if is_series and own not in other.index else own, cells, name)
        elif fits and type(matrix) is Strided and matrix.shape[1:] == (1,) and not self._is_layer:
            self._add(name, matrix.with_axes([0]))
        elif fits and matrix is not None and name in options.named_columns:
            self._add(name, matrix)
        elif other.is_series and self._must_be_keys(other.path):
            self._refuse(name, counted(other.rows, "item"))
        elif other.path == table.path[:-1]:
            pass  # the table is one entry of it
        elif options.vector is None or other.rows == table.rows:
            self._unread.append(".".join(other.path))

    def _points_to_rows(self, other: Table) -> bool:
        """A series of key to row is not in the order of the rows, unless it only counts them."""
        values = next(iter(other.fields.values()), None)
        if not (other.is_series and other.index and type(values) is Strided):
            return False
        numbers = as_array(values, self._budget).tolist() if values.dtype.kind in "iu" else []
        return numbers != sorted(numbers) == list(range(other.rows))

    def _take(self, path: Path, value: Any) -> None:
        table, name = self._table, self._name(path)
        is_asked = name == self._options.key
        is_array = type(value) is Strided and value.dtype.kind not in "USO"
        if self._is_layer and is_array and not is_asked:
            self._unread.append(".".join(path))
        elif isinstance(value, str | int | float | np.floating):
            is_short = not isinstance(value, str) or len(value) <= _LONGEST_SHARED
            if table.rows == 1 and table.entries is None and (is_asked or names_one_row(name)):
                self._add(name, [value])
            elif is_short and not (self._is_layer or name.isdigit()):
                name = f"document.{name}" if says_id(name) else name
                self.shared[name] = Shared(value, table.rows)
            else:
                self._unread.append(".".join(path))
        elif (cells := self._for_each_row(name, value)) is not None:
            self._add_list(name, cells)
        elif self._must_be_keys(path):
            self._refuse(name, self._held(value))
        else:
            self._unread.append(".".join(path))

    def _add(self, name: str, cells: Any, holder: str = "document") -> None:
        """A name that is taken gets that of its holder before it."""
        for free in filter(None, (name, f"{holder}.{name}".strip("."))):
            if free not in self.parallel and free not in self._table.fields:
                self.parallel[free] = cells
                return
        self._unread.append(f"{holder}.{name}")

    def _add_list(self, name: str, cells: Any) -> None:
        """Records with ids give their fields. A vocabulary that is there twice counts once."""
        first = None if type(cells) is Strided else next(iter(sample(cells)), None)
        has_ids = type(first) is dict and any(isinstance(n, str) and says_id(n) for n in first)
        if has_ids and not any(map(says_id, self.parallel)):
            for own, values in Contents(self._budget).fields(cells).items():
                self._add(own, values, name)
        elif name == self._options.key or not (
            isinstance(first, str) and any(same_texts(cells, c) for c in self.parallel.values())
        ):
            self._add(name, cells)

    def _for_each_row(self, name: str, value: Any) -> Any:
        table = self._table
        if type(value) is dict:
            self._budget.spend(8 * (len(value) + table.rows))
            return self._by_row(name, value) if table.entries is None else self._by_entry(value)
        if table.entries is not None:
            return None
        if type(value) is Strided and not value.dtype.hasobject:
            return value if value.shape[:1] == (table.rows,) else None
        if type(value) is Unordered and name != self._options.key:
            return None
        items = as_sequence(value, self._budget) or pandas_items(value, self._budget)
        return items if items is not None and len(items) == table.rows else None

    def _by_entry(self, value: dict[Any, Any]) -> list[Any] | None:
        entries = self._table.entries or []
        if 2 * (shared := sum(entry in value for entry in entries)) <= len(entries):
            return None
        if extra := len(value) - shared:
            self._budget.source.notes.warn(f"entries without a vector were left out: {extra:,}")
        return [value.get(entry) for entry in entries]

    def _by_row(self, name: str, value: dict[Any, Any]) -> list[Any] | None:
        """Of a dict of row to value, or of key to row. Where it could be either, its name says."""
        rows = range(self._table.rows)
        has_all_rows = len(value) == len(rows) and all(row in value for row in rows)
        by_row = {row: key for key, row in value.items() if type(row) is int and row in rows}
        # A vocabulary may skip rows, such as one for padding. Asked for, it makes bad rows of them.
        is_vocabulary = len(by_row) == len(value) and (
            len(value) == len(rows) or name == self._options.key
        )
        if has_all_rows and is_vocabulary:
            has_all_rows, is_vocabulary = bool(_FROM_ROW.match(name)), bool(_TO_ROW.search(name))
        if has_all_rows:
            return [value[row] for row in rows]
        if is_vocabulary:
            self.vocabularies.append(name)
            return [by_row.get(row) for row in rows]
        return None

    def _must_be_keys(self, path: Path) -> bool:
        name, asked = self._name(path), self._options.key
        return name == asked or (asked is None and name == path[-1] and says_id(name))

    def _held(self, value: Any) -> str:
        if type(value) is Unordered:
            return "a set, which has no order"
        if type(value) is Strided and value.shape:
            count = value.shape[0]
        elif type(value) in (list, tuple, dict):
            count = len(value)
        else:
            return described(value)
        return counted(count, "item") if count != self._table.rows else "items that go to no row"

    def _refuse(self, name: str, held: str) -> None:
        raise self._budget.source.error(
            f"{show(name)} has {held}, but there are {counted(self._table.rows, 'vector')}; "
            "to read those without it, pass --key ''"
        )


def same_texts(one: Sequence[Any], other: Any) -> bool:
    if not isinstance(other, Sequence):
        return False
    return all(isinstance(a, str) and a == b for a, b in zip(one, other, strict=True))
