"""Which columns of a CSV or TSV file are the values, the keys and the others."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cache

from vecconv.core.errors import show
from vecconv.core.options import ReadOptions
from vecconv.core.source import Source
from vecconv.formats.delimited.sample import Sample, lacks_first_name
from vecconv.formats.delimited.syntax import is_list, is_number, is_quoted, unquoted
from vecconv.formats.support.choosing import (
    KeyCandidates,
    choose_key,
    choose_vector,
    refuse_stand_in,
)
from vecconv.formats.support.numbers import INTEGER
from vecconv.streams.text import undecodable, utf8_errors

VALUE_STEM = "d"
NUMBERED = re.compile(r"(.*?)[ _.\[-]?(\d{1,9})\]?", re.DOTALL | re.ASCII)
_NAME_THEM = "name the columns of the values with --vector A,B,C or --vector FIRST..LAST"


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
    def __init__(self, source: Source, sample: Sample, options: ReadOptions) -> None:
        self._source, self._sample, self._options = source, sample, options
        self._kind = cache(self._judge_kind)
        given = self._given_names()
        self._unused = [c for c, name in enumerate(given) if not name and not self._texts(c)]
        self._names = [name or f"column {c + 1}" for c, name in enumerate(given)]
        self._columns = sorted(set(range(len(given))).difference(self._unused))
        self._places = {self._names[column]: column for column in self._columns}
        if len(self._places) < len(self._columns):
            name = Counter(self._names).most_common(1)[0][0]
            place = f"line {sample.header.line}" if sample.header else None
            raise source.error(f"more than one column is named {show(name)}; rename one", place)
        first = self._columns[0] if self._columns and sample.header else None
        unnamed = first is not None and given[first] in ("", "Unnamed: 0")
        self._index = first if unnamed else None

    def layout(self) -> Layout:
        values, in_one_cell = self._values()
        rest = sorted(set(self._columns).difference(values))
        if self._options.vector is None and self._names[values[0]] != f"{VALUE_STEM}0":
            beside = [self._names[c] for c in rest if self._names[c] != self._options.key]
            refuse_stand_in(self._source.notes, [self._names[column] for column in values], beside)
        key = self._key(rest)
        others = [column for column in rest if column != key]
        index = self._index if self._index in others else None
        if index is not None and self._texts(index) == self._row_numbers():
            others.remove(index)
        else:
            index = None
        return Layout(self._names, values, in_one_cell, key, others, index, self._unused)

    def _given_names(self) -> list[str]:
        header, rows = self._sample.header, self._sample.rows
        if header is None:
            return [""] * Counter(len(row.cells) for row in rows).most_common(1)[0][0]
        names = [unquoted(cell) if is_quoted(cell) else cell.strip() for cell in header.cells]
        names[0] = names[0].removeprefix(b"# ")  # as numpy.savetxt writes it
        if rows and lacks_first_name(header, rows[-1]):
            names.insert(0, b"")
        try:
            return [name.decode("utf-8", utf8_errors(self._options)) for name in names]
        except UnicodeError as error:
            problem = f"the header is {undecodable(error, self._options)}"
            raise self._source.error(problem, f"line {header.line}") from None

    def _texts(self, column: int) -> list[bytes]:
        return [text for row in self._sample.rows if (text := row.text(column))]

    def _row_numbers(self) -> list[bytes]:
        return [b"%d" % number for number in range(len(self._sample.rows))]

    def _judge_kind(self, column: int) -> str:
        texts = self._texts(column)
        if not texts:
            return "empty"
        if all(map(INTEGER.fullmatch, texts)):
            padded = any(len(text) > 1 and text.startswith(b"0") for text in texts)
            return "text" if padded else "integer"
        if 2 * sum(map(is_list, texts)) >= len(texts):
            return "list"
        return "number" if 2 * sum(map(is_number, texts)) > len(texts) else "text"

    def _values(self) -> tuple[list[int], bool]:
        asked, families = self._options.vector, self._families()
        if asked is not None and asked not in self._places and re.search(r",|\.\.", asked):
            return self._as_listed(asked), False
        members = {column for family in families.values() for column in family}
        loose = [c for c in self._columns if c not in members and c != self._index]
        lists = {self._names[c]: c for c in loose if self._kind(c) == "list"}
        if asked is None and f"{VALUE_STEM}0" in self._names[:2] and VALUE_STEM in families:
            asked = VALUE_STEM  # as we write it, whatever the other columns hold
        if not families and not lists and asked is None:
            return self._number_columns(loose), False
        candidates = list({**lists, **families})
        name = choose_vector(
            self._source.notes, asked, candidates, "column or numbered set of columns"
        )
        if name in lists and not (name == VALUE_STEM and name in families):
            return [lists[name]], True
        family = families[name]
        rivals = [self._names[c] for c in loose if self._kind(c) == "number"]
        if asked is None and len(rivals) >= len(family):
            raise self._source.error(
                f"{show(rivals[0])} could be a value as well as {show(self._names[family[0]])}; "
                + _NAME_THEM
            )
        if family != sorted(family):
            self._source.notes.warn("the value columns were put in the order of their numbers")
        return family, False

    def _families(self) -> dict[str, list[int]]:
        """Columns such as emb_0, emb_1..., in the order of their numbers, by their stem."""
        found: dict[str, list[tuple[int, int]]] = {}
        for column in self._columns:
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
            names = [
                choose_vector(self._source.notes, end, list(self._places), "column") for end in ends
            ]
            columns += range(self._places[names[0]], self._places[names[-1]] + 1)
        if not columns or len(set(columns)) < len(columns):
            raise self._source.error(f"--vector {show(asked)} must name each column once, in order")
        return columns

    def _number_columns(self, loose: list[int]) -> list[int]:
        """Where names are no help, the values are the numbers that are not the keys."""
        key = self._key(loose, takes_index=False)
        columns = [c for c in loose if c != key and self._kind(c) in ("number", "integer")]
        if not columns:
            raise self._source.error("found no column of numbers, or of lists of numbers")
        integers = [column for column in columns if self._kind(column) == "integer"]
        if 0 < len(integers) < len(columns):
            if self._sample.header:
                name = show(self._names[integers[0]])
                raise self._source.error(
                    f"the column {name} holds only integers, so it may not be a value; choose it "
                    f"with --key NAME, or {_NAME_THEM}"
                )
            if key is None and self._options.key is None and self._could_be_ids(columns[0]):
                self._index = columns.pop(0)
                self._source.notes.warn(
                    "the first column, all distinct integers, was read as keys; "
                    "--key '' reads it as values"
                )
        later = {column for column in loose if column > columns[0]}
        if left_out := later.difference(columns, [key]):
            name = show(self._names[min(left_out)])
            self._source.notes.warn(f"the column {name} is not numbers, so it is not a value")
        return columns

    def _could_be_ids(self, column: int) -> bool:
        texts = self._texts(column)
        return self._kind(column) == "integer" and len(set(texts)) == len(texts)

    def _key(self, columns: list[int], *, takes_index: bool = True) -> int | None:
        texts = [self._names[c] for c in columns if self._kind(c) == "text"]
        rest = [self._names[c] for c in columns if self._kind(c) != "text"]
        asked = self._options.key
        if self._options.keys_file is not None and asked is None and not texts:
            takes_index = False
        name = choose_key(self._source.notes, asked, KeyCandidates(texts, rest), "column")
        if name is not None:
            return self._places[name]
        return self._index if asked is None and takes_index and self._index in columns else None
