"""The keys and the columns of a pickle's table: its own fields, and what lies beside it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vecconv.core.column import Column, plain
from vecconv.core.errors import counted, listed, show
from vecconv.core.options import ReadOptions
from vecconv.core.source import Source
from vecconv.formats.documents.names import says_id
from vecconv.formats.pickled.arrays import Strided
from vecconv.formats.pickled.cells import NotData, as_array, as_cell, as_sequence
from vecconv.formats.pickled.checksums import verify
from vecconv.formats.pickled.tables import Contents, Table
from vecconv.formats.pickled.values import Blob, Budget, described
from vecconv.formats.pickled.vector_choice import Choice
from vecconv.formats.pickled.vectors import is_missing, sample
from vecconv.formats.support.arrow_layout import ENDS_IN_ID
from vecconv.formats.support.choosing import KeyCandidates, choose_key, is_key_name

_LONGEST_SHARED = 64 << 10


@dataclass
class Fields:
    keys: Sequence[Any] | None = None
    """As the file has them."""
    key_name: str | None = None
    columns: dict[str, Column] = field(default_factory=dict)


def fields_of(choice: Choice, found: Contents, options: ReadOptions, kind: str) -> Fields:
    table, budget, source = choice.table, found.budget, found.budget.source
    own = {name: cells for name, cells in table.fields.items() if name not in choice.fields}
    beside = _Beside(choice, found, options)
    cells = {**beside.parallel, **own}
    if beside.unread and options.vector is None:
        source.notes.warn(f"also holds {listed(beside.unread)}, not read")
    result = Fields()
    if table.entries is not None and _entries_are_keys(table.entries, cells, options):
        result.keys = table.entries
    else:
        result.key_name = _key_name(source, table, cells, options, kind)
        if result.key_name is not None:
            result.keys = _values(cells.pop(result.key_name), budget, source)
        if table.entries is not None:
            name = "index" if type(next(iter(table.entries), None)) is int else "key"
            cells[f"entry {name}" if name in cells else name] = table.entries
    kept = options.kept_columns
    for name, values in (
        cells | {n: v for n, v in beside.shared.items() if n not in cells}
    ).items():
        try:
            is_wanted = kept is None or name in kept
            result.columns[name] = _column(values, budget) if is_wanted else [None] * table.rows
        except NotData as what:
            source.notes.warn(f"the column {show(name)} was left out, as it holds {what}")
    return result


class _Beside:
    """What lies outside the table, by what becomes of it."""

    def __init__(self, choice: Choice, found: Contents, options: ReadOptions) -> None:
        table, self._budget = choice.table, found.budget
        self.parallel: dict[str, Any] = {}
        self.shared: dict[str, Any] = {}
        self.unread = [".".join(other.path) for other in found.tables if other is not table]
        # The arrays and numbers beside a layer's weights belong to the model, not to its rows.
        is_layer = "weight" in choice.name.rpartition(".")[2]
        for path, value in found.others.items():
            is_near = path[:-1] == table.path[:-1] and path != table.path
            name = path[-1] if is_near else ".".join(path)
            is_array = type(value) is Strided and value.dtype.kind not in "USO"
            if value is None or path == table.path or (type(value) in (list, dict) and not value):
                continue
            if is_layer and is_array and name != options.key:
                self.unread.append(".".join(path))
            elif isinstance(value, str | int | float | np.floating):
                is_short = not isinstance(value, str) or len(value) <= _LONGEST_SHARED
                if is_short and not (is_layer or name.isdigit()):
                    self.shared[f"document.{name}" if says_id(name) else name] = _Shared(
                        value, table.rows
                    )
                else:
                    self.unread.append(".".join(path))
            elif (cells := self._for_each_row(value, table)) is not None:
                self._add(name, cells)
            else:
                if is_near and options.key in (None, name) and (says_id(name) or options.key):
                    self._refuse_count(name, value, table)
                self.unread.append(".".join(path))

    def _add(self, name: str, cells: Any) -> None:
        """Records with ids give their fields. A vocabulary that is there twice counts once."""
        first = None if type(cells) is Strided else next(iter(sample(cells)), None)
        has_ids = type(first) is dict and any(isinstance(n, str) and says_id(n) for n in first)
        if has_ids and not any(map(says_id, self.parallel)):
            self.parallel = Contents(self._budget).fields(cells) | self.parallel
        elif not (
            isinstance(first, str) and any(_same_texts(cells, c) for c in self.parallel.values())
        ):
            self.parallel[name] = cells

    def _for_each_row(self, value: Any, table: Table) -> Any:
        if type(value) is Strided and not value.dtype.hasobject:
            return value if value.shape[:1] == (table.rows,) else None
        if type(value) is not dict:
            items = as_sequence(value, self._budget)
            fits = items is not None and len(items) == table.rows and table.entries is None
            return items if fits else None
        self._budget.spend(8 * (len(value) + table.rows))
        rows = table.entries or range(table.rows)
        if 2 * sum(name in value for name in rows) > len(rows):
            if table.entries is not None or len(value) == table.rows:
                if extra := len(value) - sum(name in value for name in rows):
                    self._budget.source.notes.warn(
                        f"entries without a vector were left out: {extra:,}"
                    )
                return [value.get(name) for name in rows]
        elif table.entries is None and all(type(row) is int for row in value.values()):
            by_row = {row: key for key, row in value.items() if 0 <= row < table.rows}
            if len(by_row) == len(value) == table.rows:
                return [by_row[row] for row in rows]
        return None

    def _refuse_count(self, name: str, value: Any, table: Table) -> None:
        is_sized = type(value) in (list, tuple, dict) or (type(value) is Strided and value.shape)
        count = bool(is_sized) and (value.shape[0] if type(value) is Strided else len(value))
        held = counted(int(count), "item") if count != table.rows else "items that go to no row"
        raise self._budget.source.error(
            f"{show(name)} has {held if is_sized else described(value)}, but there are "
            f"{counted(table.rows, 'vector')}; to read those without it, pass --key ''"
        )


@dataclass(frozen=True)
class _Shared:
    value: Any
    rows: int


def _same_texts(one: Sequence[Any], other: Any) -> bool:
    if type(other) is Strided:
        return False
    return all(isinstance(a, str) and a == b for a, b in zip(one, other, strict=True))


def _entries_are_keys(entries: list[Any], cells: dict[str, Any], options: ReadOptions) -> bool:
    """Unless they only number records that have ids. A record's own copy of its key is dropped."""
    if options.key is not None:
        return False
    ids = [n for n, c in cells.items() if n.strip().lower() == "id" and type(c) is list]
    if ids and _same_texts(entries, cells[ids[0]]):
        return False if len(ids) > 1 else bool(cells.pop(ids[0]))
    return not (ids and all(type(name) is int for name in sample(entries)))


def _key_name(
    source: Source, table: Table, cells: dict[str, Any], options: ReadOptions, kind: str
) -> str | None:
    texts, integers, unusable = [], [], {}
    for name, values in cells.items():
        match _held(values):
            case "text":
                texts.append(name)
            case "integers":
                integers.append(name)
            case "whole floats" if name == options.key or says_id(name):
                integers.append(name)
            case held:
                unusable[name] = held
    asked = options.key
    if asked is not None and asked not in cells:
        asked = next(
            (n for n in cells if f".{asked}".endswith(f".{n}") or n.endswith(f".{asked}")), asked
        )
    if asked is None and not any(map(is_key_name, cells)):
        usable = [*texts, *integers]
        ids = [name for name in usable if says_id(name.rpartition(".")[2])]
        if table.index and len(table.index) == 1 and (index := table.index[0]) in usable:
            is_meant = len(cells) == 1 and not index.startswith("__")
            if index in texts or is_meant or ENDS_IN_ID.search(index):
                return index
        if len(ids) == 1 or (
            not table.has_names and "0" in usable and (len(cells) == 1 or "0" in texts)
        ):
            return ids[0] if ids else "0"
    return choose_key(source.notes, asked, KeyCandidates(texts, integers, unusable), kind)


def _held(values: Any) -> str:
    if isinstance(values, NotData):
        return str(values)
    if type(values) is Strided:
        if len(values.shape) == 1 and values.dtype.kind in "USiuf":
            return {"U": "text", "S": "text", "f": "whole floats"}.get(
                values.dtype.kind, "integers"
            )
        return f"values of type {values.dtype.name}"
    first = sample(values)
    if any(isinstance(value, str) for value in first):
        return "text"
    if first and all(
        type(v) in (int, bytes) or getattr(v, "name", "") == "uuid.UUID" for v in first
    ):
        return "integers"
    if first and all(type(value) is float and value.is_integer() for value in first):
        return "whole floats"
    return described(first[0]) if first else "only nulls"


def _array(values: Strided, budget: Budget) -> Any:
    if type(values.data) is Blob:
        verify(values.data)
    return as_array(values, budget)


def _values(values: Any, budget: Budget, source: Source) -> Sequence[Any]:
    try:
        return plain(_array(values, budget)) if type(values) is Strided else values  # type: ignore[no-any-return]
    except NotData as what:
        raise source.error(
            f"the keys are {what}; --key '' reads the vectors without them"
        ) from None


def _column(values: Any, budget: Budget) -> Column:
    if isinstance(values, NotData):
        raise values
    if isinstance(values, _Shared):
        return [as_cell(values.value, budget)] * values.rows
    if type(values) is Strided:
        return plain(_array(values, budget))  # type: ignore[no-any-return]
    cells = [as_cell(value, budget) for value in values]
    if not any(type(cell) is float and cell == cell for cell in cells) and not all(
        map(is_missing, cells)
    ):
        return [None if is_missing(cell) else cell for cell in cells]
    return cells
