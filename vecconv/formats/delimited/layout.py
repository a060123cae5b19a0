"""Which columns of a CSV or TSV file are the values, the keys and the others."""

import re
from dataclasses import dataclass

from vecconv.cells.lists import list_values
from vecconv.core.errors import show
from vecconv.formats.delimited.columns import Columns
from vecconv.formats.delimited.keys import key_beside, key_by_name
from vecconv.formats.delimited.own_header import VALUE_STEM
from vecconv.formats.support.bit_strings import BIT_STRINGS, are_bit_strings
from vecconv.formats.support.choosing import choose_vector, is_key_name, refuse_stand_in
from vecconv.formats.support.numbers import mostly_distinct

NUMBERED = re.compile(r"(.*?)[ _.\[-]?(\d{1,9})\]?", re.DOTALL | re.ASCII)
_NAME_THEM = "name the columns of the values with --vector A,B,C or --vector FIRST..LAST"
_INTEGERS = re.compile(rb"[-\d\s,;]++")


@dataclass(frozen=True)
class Layout:
    """Columns go by their places, from 0."""

    names: list[str]
    values: list[int]
    in_one_cell: bool
    key: int | None
    others: list[int]
    row_numbers: int | None
    """An unnamed column that only counts the rows."""
    unused: list[int]
    """Those with no name and, so far, no content."""

    def name_of(self, column: int | None) -> str | None:
        """None unless the header gives one."""
        is_named = column is not None and self.names[column] != f"column {column + 1}"
        return self.names[column] if is_named and column is not None else None

    @property
    def stem(self) -> str | None:
        """What the names of the value columns share, unless that is our own `d`."""
        found = [NUMBERED.fullmatch(self.name_of(column) or "") for column in self.values]
        stems = {parts and parts[1] for parts in found} - {"", VALUE_STEM}
        return stems.pop() if len(stems) == 1 else None


class ColumnChooser:
    def __init__(self, columns: Columns, format_was_named: bool = False) -> None:
        self._format_was_named = format_was_named
        self._all, self._notes, self._options = columns, columns.notes, columns.options
        self._names, self._kind, self._places = columns.names, columns.kind, columns.places
        self._sample, self._index = columns.sample, columns.index

    def layout(self) -> Layout:
        values, in_one_cell = self._values()
        rest = sorted(set(self._all.used).difference(values))
        ours = self._sample.is_ours or self._names[values[0]] == f"{VALUE_STEM}0"
        if self._options.vector is None and not ours:
            beside = [self._names[c] for c in rest if self._names[c] != self._options.key]
            refuse_stand_in(self._notes, [self._names[column] for column in values], beside)
        key = key_beside(self._all, values, rest)
        others = [column for column in rest if column != key]
        index = self._index if self._index in others else None
        if index is not None and self._all.counts_rows(index):
            others.remove(index)
        else:
            index = None
        return Layout(self._names, values, in_one_cell, key, others, index, self._all.unused)

    def _values(self) -> tuple[list[int], bool]:
        asked, families, own = self._options.vector, self._families(), self._sample.own_header
        if own and own.is_marked:
            stem = self._names[own.values[0]][:-1].removesuffix("_")
            if asked in (None, stem):
                return own.values, False
        if asked is not None and asked not in self._places and re.search(r",|\.\.", asked):
            return self._as_listed(asked), False
        members = {column for family in families.values() for column in family}
        loose = [c for c in self._all.used if c not in members and c != self._index]
        lists = {self._names[c]: c for c in loose if self._kind(c) in ("list", "packed")}
        if asked is None and f"{VALUE_STEM}0" in self._names[:2] and VALUE_STEM in families:
            asked = VALUE_STEM  # as we write it, whatever the other columns hold
        if not families and not lists and asked is None:
            return self._number_columns(loose), False
        rivals = [self._names[c] for c in loose if self._kind(c) == "number"]
        integers = [name for name, column in lists.items() if self._lists_integers(column)]
        name = choose_vector(
            self._notes,
            asked,
            list({**lists, **families}),
            "column or numbered set of columns" if families else "column",
            integers if self._sample.header or rivals else (),
        )
        if name in lists and not (name == VALUE_STEM and name in families):
            return [lists[name]], True
        family = families[name]
        if asked is None and len(rivals) >= len(family):
            raise self._notes.error(
                f"{show(rivals[0])} could be a value as well as {show(self._names[family[0]])}; "
                + _NAME_THEM
            )
        if family != sorted(family):
            self._notes.warn("the value columns were put in the order of their numbers")
        return family, False

    def _lists_integers(self, column: int) -> bool:
        lists = filter(None, map(list_values, self._all.texts(column)))
        return self._kind(column) == "list" and all(_INTEGERS.fullmatch(v) for v, _ in lists)

    def _families(self) -> dict[str, list[int]]:
        """Columns such as emb_0, emb_1..., in the order of their numbers, by their stem."""
        found: dict[str, list[tuple[int, int]]] = {}
        for column in self._all.used:
            name = self._names[column]
            made_up = name == f"column {column + 1}" or column == self._index
            if not made_up and (parts := NUMBERED.fullmatch(name.strip())):
                found.setdefault(parts[1].lower() or "0", []).append((int(parts[2]), column))
        families = {}
        for stem, members in found.items():
            columns = [column for _, column in sorted(members)]
            numbers = any(self._kind(column) in ("number", "integer") for column in columns)
            from_zero = min(members)[0] == 0
            if (from_zero and stem == VALUE_STEM) or (numbers and (from_zero or len(members) > 1)):
                families[stem] = columns
        return families

    def _as_listed(self, asked: str) -> list[int]:
        columns: list[int] = []
        for part in asked.split(","):
            ends = [part] if part in self._places else part.split("..", 1)
            names = [choose_vector(self._notes, end, list(self._places), "column") for end in ends]
            columns += range(self._places[names[0]], self._places[names[-1]] + 1)
        if not columns or len(set(columns)) < len(columns):
            raise self._notes.error(f"--vector {show(asked)} must name each column once, in order")
        return columns

    def _number_columns(self, loose: list[int]) -> list[int]:
        """Where names are no help, the values are the numbers that are not the keys."""
        key = key_by_name(self._all, loose)
        columns = [c for c in loose if c != key and self._kind(c) in ("number", "integer")]
        if len(columns) <= 1 and not self._format_was_named:
            self._refuse_bits([c for c in loose if c != key or self._is_guess(key)])
        if not columns:
            raise self._notes.error("found no column of numbers, or of lists of numbers")
        integers = [column for column in columns if self._kind(column) == "integer"]
        if 0 < len(integers) < len(columns):
            if self._sample.header:
                name = show(self._names[integers[0]])
                raise self._notes.error(
                    f"the column {name} holds only integers, so it may not be a value; choose it "
                    f"with --key NAME, or {_NAME_THEM}"
                )
            if integers[0] == columns[0] and self._are_ids(columns, key):
                columns.pop(0)
        later = {column for column in loose if column > columns[0]}
        if left_out := later.difference(columns, [key]):
            name = show(self._names[min(left_out)])
            self._notes.warn(f"the column {name} is not numbers, so it is not a value")
        return columns

    def _is_guess(self, key: int) -> bool:
        return self._options.key is None and not is_key_name(self._names[key])

    def _refuse_bits(self, columns: list[int]) -> None:
        for column in columns:
            if column > self._all.used[0] and are_bit_strings(self._all.texts(column)):
                name = self._names[column]
                raise self._notes.error(
                    f"{BIT_STRINGS}; if they are numbers, pass --vector {show(f'{name}..{name}')}"
                )

    def _are_ids(self, numbers: list[int], key: int | None) -> bool:
        """Whether the first of these columns, of integers beside fractions, is no value."""
        if key is not None or self._options.key is not None:
            return key is not None and numbers[0] < key < numbers[1]
        if mostly_distinct(self._all.texts(numbers[0])):
            self._notes.warn(
                "the first column, of distinct integers, was read as keys; "
                "--key '' reads it as values"
            )
            return True
        self._notes.warn(
            "the first column, of integers that repeat, was read as values; if they are ids, "
            f"--key {show(self._names[numbers[0]])} reads them as keys"
        )
        return False
