"""Tables that are about the same rows, side by side: by their ids, or else by position."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from vecconv.core.batch import KEY_NAME, Array
from vecconv.core.column import Column, concat, nulls, take, type_of, values_of
from vecconv.core.context import Context
from vecconv.core.errors import SeveralCollections, listed, show
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.reading.folders.names import split_suffix
from vecconv.reading.plain_file import PlainTable, as_labels, read_columns, read_entries
from vecconv.roles import names
from vecconv.roles.fields import SAMPLED_ROWS, Field, Kind
from vecconv.roles.key import choose_key, is_mostly_short


@dataclass
class LinedUp:
    rows: int
    keys: list[str] | None
    notes: Notes
    columns: dict[str, Column] = field(default_factory=dict)
    files: list[str] = field(default_factory=list)
    """Those that gave any."""
    key_name: str | None = None
    """The column whose ids led to a dict's entries."""

    def __post_init__(self) -> None:
        self.has_entry = np.ones(self.rows, bool)
        self._numbers = list(map(str, range(self.rows)))

    def add(self, tables: Sequence[PlainTable]) -> None:
        """A bare list goes first, as it may have the ids that the others are found by."""
        waiting = sorted(tables, key=lambda t: (t.labels is not None, len(t.columns)))
        for _ in range(2):
            waiting = [table for table in waiting if not self._add(table)]
        # If nothing else has ids, a dict's order is all that its program can have gone by.
        for table in waiting:
            has_ids = self.keys or any(map(names.is_id, self.columns))
            if table.labels and table.rows == self.rows and not has_ids and _is_in_order(table):
                self.notes.remark(f"took the entries of {table.file} in their order")
                self._add(_with_ids(table))

    def _add(self, table: PlainTable) -> bool:
        places, by = self._by_id(table)
        if places is None and (places := by_row_number(table, self.rows, self.keys)) is not None:
            table = _with_ids(table)
        if places is None:
            if table.labels not in (None, self._numbers) or table.rows != self.rows:
                return False
            # An index's ids that number the rows are what its program looks them up by.
            is_numbered = self.keys is not None and set(self.keys) == set(self._numbers)
            places = np.array(self.keys, int) if is_numbered else np.arange(self.rows)
        if len(np.unique(places[places >= 0])) == np.count_nonzero(places >= 0):
            self.has_entry &= places >= 0  # unlike a table that is only looked up in
        if left := table.rows - len(np.unique(places[places >= 0])):
            self.notes.warn(f"entries of {table.file} without a vector were left out: {left:,}")
        for name, column in table.columns.items():
            if name != by:
                cells = take(concat([column, nulls(1, type_of(column))]), places)
                if name in self.columns and list(self.columns[name]) == list(cells):
                    continue
                while name in self.columns:
                    name = f"{split_suffix(table.file)[0]}.{name}"
                self.columns[name] = cells
        self.files += [table.file] * (table.file not in self.files)
        return True

    def _by_id(self, table: PlainTable) -> tuple[Array | None, str | None]:
        """The entry of each row or -1, and the column that has its id."""
        ids = [n for n in table.columns if names.is_id(n) or names.is_word(n)]
        others = [
            n for n, c in table.columns.items() if n not in ids and _field(n, c).kind is Kind.TEXT
        ]
        others = others if len(table.columns) > 1 and (self.columns or self.keys) else []
        ours: list[str | None] = [name for name in self.columns if names.is_row_id(name)]
        ours += [None] if self.keys or table.labels is not None else []
        ours += [name for name in self.columns if name not in ours]
        for by in [*ids, *others] if table.labels is None else [None]:
            labels = table.labels or [] if by is None else as_labels(table.columns[by])
            if len(entries := {label: at for at, label in enumerate(labels)}) < len(labels):
                continue
            is_numbers = all(map(str.isdigit, labels))
            for name in ours:
                # Under other names, such as `path` and `image`, only the values show the link.
                is_named = not name or names.is_id(name) or names.is_word(name)
                if (is_loose := by in others or not (by is None or is_named)) and is_numbers:
                    continue
                own = as_labels(self.columns[name]) if name else self.keys or self._numbers
                shared = len(entries.keys() & {*own} - {""})
                # Numbers may meet by chance, so one side must have all of the other's.
                is_all = shared == min(len(entries), len({*own} - {""}))
                if own is self._numbers:  # any more would show that they count something else
                    is_all = shared == len(entries)
                if 2 * shared > len({*own} - {""}) and (is_all or not (is_numbers or is_loose)):
                    if name and by is None and self.key_name is None:
                        self._take_as_keys(name, own)
                    places = np.array([entries.get(label, -1) for label in own], int)
                    return places, None if is_loose else by
        return None, None

    def _take_as_keys(self, name: str, labels: list[str]) -> None:
        if len({*labels} - {""}) == len(labels) - labels.count(""):
            self.key_name = name if names.is_id(name) or KEY_NAME in self.columns else KEY_NAME
            self.columns = {self.key_name: self.columns.pop(name), **self.columns}


def by_row_number(table: PlainTable, rows: int, keys: list[str] | None = None) -> Array | None:
    """The entry of each row or -1, if the entries state their rows, counted from 0 or from 1."""
    is_dict = table.labels is not None
    stated = [
        as_labels(column)
        for name, column in table.columns.items()
        if names.is_row_number(name) or (is_dict and name in ("index", "idx", "position"))
    ]
    for labels in [*stated, table.labels] if table.labels and not keys else stated:
        given = [label for label in labels if label not in ("", "-1")]
        entries = {label: at for at, label in enumerate(labels)}
        is_from_1 = {*given} == set(map(str, range(1, rows + 1)))
        numbers = list(map(str, range(is_from_1, rows + is_from_1)))
        own = keys if keys and all(map(str.isdigit, keys)) else numbers
        if rows < 2 * len(given) == 2 * len({*given}.intersection(own)):
            return np.array([entries.get(label, -1) for label in own], int)
    return None


def _field(name: str, column: Column) -> Field:
    return Field.of_cells((name,), values_of(column[:SAMPLED_ROWS]))


def _is_in_order(table: PlainTable) -> bool:
    """Settings have no documents, and numbers that are out of order mean something else."""
    numbers = [int(label) for label in table.labels or () if label.isdecimal() and len(label) < 20]
    texts = [f for f in map(_field, table.columns, table.columns.values()) if f.kind is Kind.TEXT]
    return (len(numbers) < table.rows or numbers == sorted(numbers)) and any(
        names.document_rank(text.name) is not None or not is_mostly_short(text) for text in texts
    )


def _with_ids(table: PlainTable) -> PlainTable:
    """The names of a dict's entries are its ids."""
    if table.labels is None or as_labels(table.columns.get(KEY_NAME, ())) == table.labels:
        return replace(table, labels=None)
    others = {f"document.{n}" if n == KEY_NAME else n: c for n, c in table.columns.items()}
    return replace(table, columns={KEY_NAME: table.labels, **others}, labels=None)


def as_one_table(tables: Sequence[PlainTable], notes: Notes) -> PlainTable:
    """Those of one file."""
    first = min(tables, key=lambda table: table.labels is not None)
    keys = None if first.labels == list(map(str, range(first.rows))) else first.labels
    found = LinedUp(first.rows, keys, notes)
    found.add(tables)
    return _with_ids(PlainTable(first.rows, found.columns, keys))


def in_row_order(table: PlainTable) -> PlainTable:
    """For rows without keys, which go by position."""
    if (places := by_row_number(table, table.rows)) is None or (places < 0).any():
        return table
    return replace(table, columns={n: take(c, places) for n, c in table.columns.items()})


def read_key_column(file: Location, options: ReadOptions, notes: Notes) -> list[str]:
    """The keys of a table, or its only column."""
    tables = read_entries(file, None, options, notes)
    try:
        table = (
            as_one_table(tables, notes) if tables else read_columns(file, options, Context(notes))
        )
    except SeveralCollections as several:
        remedy = "name it with --join instead, and choose with --collection NAME"
        raise notes.error(f"has the tables {listed(several.names, 100)}; {remedy}") from None
    table = in_row_order(table)
    fields = [_field(name, column) for name, column in table.columns.items()]
    is_open = len(fields) > 1
    key = choose_key(fields, None, fields[0], notes)[0] if is_open else next(iter(fields), None)
    if key is None:
        raise notes.error(
            f"cannot tell which of its columns has the keys: {listed(table.columns)}; "
            "--join adds them all"
        )
    if "" in (keys := as_labels(table.columns[key.name])):
        raise notes.error(f"{show(key.name)} has no key", f"row {keys.index('') + 1}")
    return keys
