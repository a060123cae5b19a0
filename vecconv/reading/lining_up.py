"""Tables that are about the same rows, side by side: by their ids, or else by position."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from vecconv.core.batch import KEY_NAME, Array
from vecconv.core.column import Column, concat, nulls, take, type_of, values_of
from vecconv.core.context import Context
from vecconv.core.errors import listed, show
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.reading.folders.names import split_suffix
from vecconv.reading.plain_file import PlainTable, as_labels, read_columns, read_entries
from vecconv.roles import names
from vecconv.roles.fields import SAMPLED_ROWS, Field
from vecconv.roles.key import choose_key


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

    def _add(self, table: PlainTable) -> bool:
        places, by = self._by_id(table)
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
        theirs: dict[str | None, list[str]] = {n: as_labels(table.columns[n]) for n in ids}
        ours: list[str | None] = [name for name in self.columns if names.is_row_id(name)]
        ours += [None] if self.keys or table.labels is not None else []
        ours += [name for name in self.columns if name not in ours]
        for by, labels in (theirs if table.labels is None else {None: table.labels}).items():
            if len(entries := {label: at for at, label in enumerate(labels)}) < len(labels):
                continue
            for name in ours:
                if by and name and not (names.is_id(name) or names.is_word(name)):
                    continue
                own = as_labels(self.columns[name]) if name else self.keys or self._numbers
                shared = len(entries.keys() & {*own} - {""})
                # Numbers may meet by chance, so one side must have all of the other's.
                is_numbers = all(map(str.isdigit, labels))
                is_all = shared == min(len(entries), len({*own} - {""}))
                if own is self._numbers:  # any more would show that they count something else
                    is_all = shared == len(entries)
                if 2 * shared > len({*own} - {""}) and (is_all or not is_numbers):
                    if name and by is None and self.key_name is None:
                        self._take_as_keys(name, own)
                    return np.array([entries.get(label, -1) for label in own], int), by
        return None, None

    def _take_as_keys(self, name: str, labels: list[str]) -> None:
        if len({*labels} - {""}) == len(labels) - labels.count(""):
            self.key_name = name if names.is_id(name) or KEY_NAME in self.columns else KEY_NAME
            self.columns = {self.key_name: self.columns.pop(name), **self.columns}


def as_one_table(tables: Sequence[PlainTable], notes: Notes) -> PlainTable:
    """Those of one file. The names of a dict's entries are its ids."""
    first = min(tables, key=lambda table: table.labels is not None)
    keys = None if first.labels == list(map(str, range(first.rows))) else first.labels
    found = LinedUp(first.rows, keys, notes)
    found.add(tables)
    if keys is None or as_labels(found.columns.get(KEY_NAME, ())) == keys:
        return PlainTable(first.rows, found.columns)
    others = {f"document.{n}" if n == KEY_NAME else n: c for n, c in found.columns.items()}
    return PlainTable(first.rows, {KEY_NAME: keys, **others})


def read_key_column(file: Location, options: ReadOptions, notes: Notes) -> list[str]:
    """The keys of a table, or its only column."""
    tables = read_entries(file, None, options, notes)
    table = as_one_table(tables, notes) if tables else read_columns(file, options, Context(notes))
    fields = [Field.of_cells((n,), values_of(c[:SAMPLED_ROWS])) for n, c in table.columns.items()]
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
