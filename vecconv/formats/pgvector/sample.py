"""The first rows of COPY text: which columns hold vectors, and whether it is COPY text at all."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import islice
from typing import Any

from vecconv.cells.lists import Numerals
from vecconv.cells.numbers import NUMBER
from vecconv.cells.vector_decoder import type_of_lists
from vecconv.core.batch import DType
from vecconv.core.format import Fit
from vecconv.core.limits import MAX_ROW_BYTES
from vecconv.core.options import ReadOptions
from vecconv.formats.pgvector.converters import Converter, converter_by_look
from vecconv.formats.pgvector.fields import NULL, fields_of, unescaped
from vecconv.roles.fields import Kind

INTEGER_DIGITS = 20
"""No integer has more."""
_MOST_ROWS = 200
_LINE = re.compile(rb"[^\n]*+\n")
# PostgreSQL prints no spaces, which tells its vectors from the lists of Python and of jsonb.
_VECTOR = re.compile(rb"\[[-+.\deE,]++\] *+")
_ANY_LIST = re.compile(rb" *+\[ *+(?:[-+.\d]|nan|inf)[^\]\[]*+\] *+", re.IGNORECASE)
_VECTOR_FIELD = re.compile(rb"\[(?<![^\t\n]\[)[^\]\[\n\t]++\] *+[\t\r\n]")
_FIRST_ROW = re.compile(
    rb"(?:[^\t\n]*+\t\\N\r?\n|\\N\r?\n)*+(?:[^\t\n]*+\t)?\[[-+.\deE,]++(?:\] *(?:[\r\n]|\Z)|\Z)"
)
_SPARSE = re.compile(rb"\{(?:\d++:[-+.\deE]++,?)*+\}/\d++")
_BITS = re.compile(rb"[01]{8,}|0[01]++")
_ANY_BITS = re.compile(rb"[01]++")
_QUOTED = re.compile(rb'"[^"]*+(?:""[^"]*+)*+"')
_AS_COPY_ESCAPES = re.compile(rb"(?:[^\\]++|\\[\\bfnrtv]|\\357\\273\\277)*+|\\N")


def first_lines(peek: Callable[[int], tuple[bytes, bool]]) -> bytes:
    """Enough to hold a few vectors, however wide they are and however many NULLs come first."""
    size = 1 << 16
    while True:
        text, whole = peek(size)
        if whole:
            return text + b"\n"
        *earlier, _ = text.rsplit(b"\n", 3)
        past_nulls = len(earlier) == 3 and NULL not in earlier[-1]
        has_three = len(list(islice(_VECTOR_FIELD.finditer(text), 3))) == 3
        if past_nulls or has_three or size > MAX_ROW_BYTES:
            return text
        size *= 2


def texts_of(fields: list[bytes]) -> list[str]:
    """For judging only: reading proper reports the bytes that do not decode."""
    return [unescaped(field).decode(errors="replace") for field in fields]


@dataclass(frozen=True)
class CopySample:
    text: bytes

    @cached_property
    def rows(self) -> list[list[bytes]]:
        """The first rows, and the first from the first list on, in case NULLs lead."""
        first_list = _VECTOR_FIELD.search(self.text)
        start = self.text.rfind(b"\n", 0, first_list.start()) + 1 if first_list else 0
        end = self.text.rfind(b"\n") + 1
        parts = _LINE.finditer(self.text, 0, start), _LINE.finditer(self.text, start, end)
        lines = (line[0] for part in parts for line in islice(part, _MOST_ROWS))
        return list(filter(None, map(fields_of, lines)))

    @cached_property
    def with_nulls(self) -> list[tuple[bytes, ...]]:
        """By column, the fields of the rows that have the usual number of them."""
        with_lists = [row for row in self.rows if any(map(_ANY_LIST.fullmatch, row))]
        counts = Counter(map(len, with_lists or self.rows)).most_common(1)
        usual = (row for row in self.rows if len(row) == counts[0][0])
        return list(zip(*usual, strict=True))

    @cached_property
    def columns(self) -> list[list[bytes]]:
        return [[field for field in column if field != NULL] for column in self.with_nulls]

    def kind(self, column: int) -> Kind:
        """Of a column of vectors."""
        return Kind.FLOATS if _has_fractions(self.columns[column]) else Kind.INTEGERS

    def cells(self, column: int, convert: Converter | None, is_key: bool) -> list[Any]:
        """For choosing roles. Keys are literal, so only integers among them are numbers."""
        texts = [None if f == NULL else texts_of([f])[0] for f in self.with_nulls[column]]
        convert = convert or converter_by_look(text for text in texts if text is not None)
        values = [None if text is None else convert(text) for text in texts]
        is_literal = is_key and not all(type(value) is int for value in values if value is not None)
        return texts if is_literal or any(isinstance(v, date) for v in values) else values

    def lists(self) -> list[int]:
        """The columns that could be read as vectors."""
        return self._mostly(_ANY_LIST)

    def vectors(self) -> list[int]:
        """Those that look as pgvector prints them. jsonb prints a list of one number so too."""
        found = self._mostly(_VECTOR)
        found = [at for at in found if self.width(at) > 1] or found
        # Integers, such as token ids, do not win against fractions by their spelling alone.
        fractions = [at for at in self.lists() if _has_fractions(self.columns[at])]
        return found if not found or set(found) & set(fractions) else sorted(found + fractions)

    def width(self, column: int) -> int:
        """Of most of its lists; 0 if it has none."""
        widths = [f.count(b",") + 1 for f in self.columns[column] if _ANY_LIST.fullmatch(f)]
        return max(widths, key=widths.count, default=0)

    def dtype(self, column: int, dim: int, options: ReadOptions) -> DType:
        fields = self.columns[column] if column < len(self.columns) else []
        return type_of_lists((Numerals(field.strip()[1:-1]) for field in fields), dim, options)

    def bit_strings(self) -> dict[int, int]:
        """The columns that could be read as bits, each with the length of most of its fields."""
        lengths = {at: list(map(len, self.columns[at])) for at in self._mostly(_ANY_BITS)}
        return {at: max(found, key=found.count) for at, found in lengths.items()}

    def is_sparse(self) -> bool:
        return bool(self._mostly(_SPARSE)) and not self._has_other_values()

    def looks_like_bits(self) -> bool:
        """Whether bits stand in the place of a vector, and are unlikely to be numbers."""
        if self._has_other_values() or not self.rows or len(self.rows[0]) != len(self.columns):
            return False
        # A first column of zeros and ones is a key, as in a file of Brown clusters.
        beside = self._mostly(NUMBER)
        for at, cells in list(enumerate(self.columns))[len(self.columns) > 1 :]:
            is_even = len(set(map(len, cells))) == 1 and not b"".join(cells).strip(b"01")
            stands_out = is_even and (len(cells[0]) > INTEGER_DIGITS or beside in ([at], [0, at]))
            if stands_out and any(map(_BITS.fullmatch, cells)):
                return True
        return False

    def _has_other_values(self) -> bool:
        return bool(self.lists()) or any(map(_has_fractions, self.columns))

    def fit(self, filename: str) -> Fit:
        """Any COPY text is TSV too, so this outranks `tsv` only where nothing speaks for that."""
        if self.is_sparse() or self.looks_like_bits():
            return Fit.CERTAIN
        least = Fit.LIKELY if _FIRST_ROW.match(self.text) else Fit.NO
        vectors = self.vectors()
        if not vectors or len(self.columns) == 1 or not self._starts_with_a_row(vectors):
            return least
        # Beside values of another spelling, `[1]` or a leading `[1,2]` is a label.
        may_be_label = vectors == [0] or self.width(vectors[0]) == 1
        is_label = may_be_label and not _has_fractions(self.columns[vectors[0]])
        if is_label or self._is_tsv(filename.lower()):
            return max(least, Fit.POSSIBLE)
        return Fit.CERTAIN

    def _starts_with_a_row(self, vectors: list[int]) -> bool:
        first = self.rows[0]
        return len(first) == len(self.columns) and all(
            first[at] == NULL or _ANY_LIST.fullmatch(first[at]) for at in vectors
        )

    def _is_tsv(self, filename: str) -> bool:
        cells = [cell for row in self.rows for cell in row]
        if filename.endswith((".copy", ".pgcopy")):
            return False
        if not all(map(_AS_COPY_ESCAPES.fullmatch, cells)):
            return True
        if filename.endswith((".tsv", ".tab", ".csv")):
            return NULL not in cells or any(map(_QUOTED.fullmatch, cells))
        if self._has_gaps() and not any(b"\\" in cell for cell in cells):
            return True
        # A writer of TSV quotes each cell that has a quote, TAB or line break. One that quotes
        # other text as well would have quoted the lists.
        with_quotes = [cell for cell in cells if b'"' in cell]
        if any(len(row) != len(self.columns) for row in self.rows):
            return bool(with_quotes)
        needed = (_QUOTED.fullmatch(cell) and b'"' in cell[1:-1] for cell in with_quotes)
        return bool(with_quotes) and all(needed) and NULL not in cells

    def _has_gaps(self) -> bool:
        """A column of numbers has empty cells, where COPY would have written NULL."""
        return any(
            any(cells) and not all(cells) and all(map(NUMBER.fullmatch, filter(None, cells)))
            for cells in self.columns[1:]
        )

    def _mostly(self, pattern: re.Pattern[bytes]) -> list[int]:
        shares = ((sum(bool(pattern.fullmatch(f)) for f in c), len(c)) for c in self.columns)
        return [at for at, (some, count) in enumerate(shares) if 2 * some >= count > 0]


def _has_fractions(cells: list[bytes]) -> bool:
    """The cells are numbers or lists of them, and not all integers."""
    starts = (cell[:200] for cell in cells[:20])
    return any(re.fullmatch(rb"[-+\d, \[\]]*+[.eE][-+.\deE, \[\]]++", start) for start in starts)
