"""The columns of a CSV or TSV file as fields, and the places of those that have a role."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from itertools import islice
from typing import Any

from vecconv.cells.lists import is_list
from vecconv.cells.numbers import INTEGER, is_number
from vecconv.core.errors import show
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.formats.delimited.header import VALUE_STEM, TableSample, lacks_first_name
from vecconv.formats.delimited.syntax import NO_VALUE, is_quoted, unquoted
from vecconv.formats.support.bit_strings import BIT_STRINGS, are_bit_strings
from vecconv.formats.support.numbers import mostly_distinct
from vecconv.roles import names
from vecconv.roles.asked import field_named
from vecconv.roles.choose import choose_roles
from vecconv.roles.fields import NUMBERS, SAMPLED_ROWS, Field, Kind, kind_of
from vecconv.roles.key import is_mostly_short
from vecconv.roles.vector import NoVectors, choose_vector
from vecconv.roles.vector_candidates import NUMBERED
from vecconv.streams.text import undecodable, utf8_errors

_PANDAS_INDEX = ("", "Unnamed: 0")
_DOC_ID = re.compile(r"doc_?id", re.IGNORECASE)


@dataclass(frozen=True)
class TableLayout:
    """Columns go by their places, from 0."""

    names: list[str]
    values: list[int]
    in_one_cell: bool
    unused: list[int]
    """Those with no name and, so far, no content."""
    key: int | None = None
    others: Sequence[int] = ()
    row_numbers: int | None = None
    """An unnamed column that only counts the rows."""
    text_name: str | None = None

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


class Columns:
    """The values are placed first, as the other cells of many rows are then cheap to look at."""

    def __init__(self, notes: Notes, sample: TableSample, options: ReadOptions) -> None:
        self._notes, self._sample, self._options = notes, sample, options
        self._given = given = self._given_names()
        self._names = [name or f"column {c + 1}" for c, name in enumerate(given)]
        self._used = [c for c, name in enumerate(given) if name or self.texts(c)]
        used_names = Counter(self._names[column] for column in self._used)
        if len(used_names) < len(self._used):
            name = used_names.most_common(1)[0][0]
            place = f"line {sample.header.line}" if sample.header else None
            raise notes.error(f"more than one column is named {show(name)}; rename one", place)
        has_index = sample.header and self._used and given[self._used[0]] in _PANDAS_INDEX
        self._index = self._used[0] if has_index else None

    def texts(self, column: int) -> list[bytes]:
        """Those that are not empty."""
        return [text for row in self._sample.rows if (text := row.text(column))]

    def cells(self, column: int, count: int | None = None) -> list[str | None]:
        """As text, for judging whether they spell vectors."""
        texts = (row.text(column) for row in self._sample.rows[:count])
        return [
            t.decode(errors="replace") if t and not NO_VALUE.fullmatch(t) else None for t in texts
        ]

    def with_values(self) -> TableLayout:
        values = self._own_values() or self._chosen_values() if self._options.needs_vectors else []
        in_one_cell = len(values) == 1 and not self._holds_numbers(values[0])
        unused = sorted(set(range(len(self._names))).difference(self._used))
        return TableLayout(self._names, values, in_one_cell, unused)

    def with_roles(
        self,
        layout: TableLayout,
        typed: Mapping[int, Sequence[Any]],
        literal: Mapping[int, Sequence[str | None]],
    ) -> TableLayout:
        """The first cells of the other columns are given both as values and as text."""
        options, own, values = self._options, self._sample.own_header, set(layout.values)
        fields = {
            column: self._field_beside(column, typed.get(column, ()), literal.get(column, ()))
            if column not in values
            else replace(self._field(column, Kind.FLOATS), declared="vector")
            for column in self._used
            if column not in values or column == layout.values[0]
        }
        if own and own.values == layout.values and options.key is None:
            if own.key is None and own.is_marked:
                options = replace(options, key="")
            elif own.key in fields and (own.is_marked or _leads_as_ours(list(fields.values()))):
                fields[0] = replace(fields[0], declared="key")
        if not fields:
            raise self._notes.error("expected a header that names the columns, found nothing")
        choose = partial(choose_roles, list(fields.values()), notes=self._notes)
        roles = choose(replace(options, vector=None))
        is_numbering = roles.key and not roles.key.is_named and roles.key.kind is Kind.INTEGER
        if is_numbering and options.keys_file is not None and options.key is None:
            roles = choose(replace(options, vector=None, key=""))
        places = {field: column for column, field in fields.items()}
        others, index = [places[field] for field in roles.columns], self._index
        cells = literal.get(index, []) if index is not None else []
        counts = index in others and cells == list(map(str, range(len(cells))))
        if index is not None and counts and self._names[index] not in options.named_columns:
            others.remove(index)
        else:
            index = None
        key, text = places[roles.key] if roles.key else None, roles.names["text_name"]
        return replace(layout, key=key, others=others, row_numbers=index, text_name=text)

    def _field(self, column: int, kind: Kind) -> Field:
        is_index = column == self._index
        return Field(
            (self._names[column],),
            kind,
            partial(self.cells, column),
            "index" if is_index else None,
            is_named=bool(self._given[column]) and not is_index,
        )

    def _field_beside(self, column: int, typed: Sequence[Any], texts: Sequence[Any]) -> Field:
        """Keys are literal, so an id such as 704.0001 is text. So are dates, as in JSON."""
        name, kind = self._names[column], kind_of(typed[:SAMPLED_ROWS])
        is_key = names.is_meant_as_key(name, self._options.key)
        if column == 0 and (own := self._sample.own_header):
            is_key |= own.is_marked
        is_date = kind is Kind.OTHER and any(isinstance(cell, date) for cell in typed)
        if is_date or (is_key and kind is not Kind.INTEGER and any(t is not None for t in texts)):
            typed, kind = texts, Kind.TEXT
        return replace(self._field(column, kind), first_cells=lambda count: typed[:count])

    def _own_values(self) -> list[int]:
        """Those that our header declares: by its mark, or as all the `d0, d1...` there are."""
        if (own := self._sample.own_header) is None:
            return []
        stem = self._names[own.values[0]][:-1].removesuffix("_")
        if self._options.vector not in (None, stem):
            return []
        beside = self._names[: own.values[0]] + self._names[own.values[-1] + 1 :]
        stems = [parts[1].lower() for name in beside if (parts := NUMBERED.fullmatch(name))]
        is_meant = stem in (VALUE_STEM, self._options.vector) and stem.lower() not in stems
        return own.values if own.is_marked or is_meant else []

    def _chosen_values(self) -> list[int]:
        places = {self._field(column, self._kind(column)): column for column in self._used}
        fields, options = list(places), self._options
        taken = [field_named(fields, name) for name in (options.key, options.text) if name]
        free = [field for field in fields if field not in taken]
        try:
            chosen, reason = choose_vector(free, options, self._notes)
        except NoVectors:
            for column in (places[field] for field in free):
                if column > self._used[0] and are_bit_strings(self.texts(column)):
                    remedy = f"if they are numbers, pass --vector {show(self._names[column])}"
                    raise self._notes.error(f"{BIT_STRINGS}; {remedy}") from None
            raise
        values = [places[field] for field in chosen]
        for field in free if reason == "the only numbers" else ():
            column = places[field]
            is_amid = values[0] < column < values[-1] and field.kind not in NUMBERS
            if is_amid or (column == values[-1] + 1 and not any(self.cells(column))):
                name = show(self._names[column])
                self._notes.warn(f"the column {name} is not numbers, so it is not a value")
        return values

    def _kind(self, column: int) -> Kind:
        """By most of its cells, as a damaged value makes a bad row, not a column of text."""
        if column in self._sample.packed_columns:
            return Kind.BYTES
        first = [row.text(column) for row in islice(self._sample.rows, 3)]
        if len(first) == 3 and all(b"." in text and is_number(text) for text in first):
            return Kind.FLOAT  # there may be thousands of such columns
        if not (texts := self.texts(column)):
            return Kind.NULL
        if all(map(INTEGER.fullmatch, texts)):
            is_padded = any(len(text) > 1 and text.startswith(b"0") for text in texts)
            return Kind.TEXT if is_padded else Kind.INTEGER
        return Kind.FLOAT if self._holds_numbers(column) else Kind.TEXT

    def _holds_numbers(self, column: int) -> bool:
        texts = self.texts(column)
        is_own = self._sample.own_header and self._sample.own_header.values == [column]
        are_most = 2 * sum(map(is_number, texts)) > len(texts)
        return column not in self._sample.packed_columns and (
            are_most or bool(is_own and not any(map(is_list, texts)))
        )

    def _given_names(self) -> list[str]:
        header, rows = self._sample.header, self._sample.rows
        if header is None:
            return [""] * Counter(len(row.cells) for row in rows).most_common(1)[0][0]
        given = [unquoted(cell) if is_quoted(cell) else cell.strip() for cell in header.cells]
        given[0] = given[0].removeprefix(b"# ")  # as numpy.savetxt writes it
        if rows and lacks_first_name(header, rows[-1]):
            given.insert(0, b"")
        try:
            return [name.decode("utf-8", utf8_errors(self._options)) for name in given]
        except UnicodeError as error:
            problem = f"the header is {undecodable(error, self._options)}"
            raise self._notes.error(problem, f"line {header.line}") from None


def _leads_as_ours(fields: list[Field]) -> bool:
    """Whether the one column before numbered values is the key, as in a file of ours with no mark.

    Those never have another column with an id's plainest names. Real files repeat a few keys.
    """
    first, rest = fields[0], fields[1:]
    if any(names.is_bare_id(f.name) or _DOC_ID.fullmatch(f.name) for f in rest):
        return False
    if not first.is_named or names.document_rank(first.name) is not None:
        return False
    return (
        first.kind in (Kind.TEXT, Kind.INTEGER)
        and mostly_distinct(first.present)
        and is_mostly_short(first)
    )
