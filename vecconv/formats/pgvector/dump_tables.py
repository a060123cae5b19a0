"""Going through the COPY blocks of a plain pg_dump, in one pass."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain

from vecconv.core.errors import show
from vecconv.core.options import ReadOptions
from vecconv.core.source import Source
from vecconv.formats.pgvector.fields import END_OF_DATA
from vecconv.formats.pgvector.layout import numbered_names
from vecconv.formats.pgvector.sample import CopySample
from vecconv.formats.pgvector.sql import TableName, copied_table, created_table, statements
from vecconv.formats.pgvector.text_rows import Line, numbered_lines

_SAMPLE_BYTES = 1 << 16
_LONGEST_SAMPLE = 8 << 20  # while the vectors are NULL
_LAST_LINES = (END_OF_DATA + b"\n", END_OF_DATA + b"\r\n", END_OF_DATA)
_DENSE = re.compile(r"(?:vector|halfvec)(?:\((\d{1,9})\))?")
_BITS = re.compile(r"bit(?:\((?:[89]|\d\d+)\)| varying.*)")
_A_VECTOR = re.compile(rb"(?:^|\t)\[[-+.\deE,]++\][\t\r\n]")


@dataclass(frozen=True)
class DumpedTable:
    """One that has rows. They can be read until the next table is asked for."""

    name: TableName
    columns: list[str]
    types: Mapping[str, str]
    """From its CREATE TABLE, if the dump has that."""
    sample: CopySample
    lines: Iterator[Line]

    def vectors(self) -> list[str]:
        """The columns that are declared as vectors or, with no declaration, look so."""
        by_look = self.sample.vectors() if len(self.sample.columns) == len(self.columns) else []
        return [
            name
            for at, name in enumerate(self.columns)
            if (_DENSE.fullmatch(self.types[name]) if name in self.types else at in by_look)
        ]

    def fields(self, column: str) -> list[bytes]:
        """The first that are not NULL."""
        columns = self.sample.columns
        return columns[self.columns.index(column)] if len(columns) == len(self.columns) else []

    def width(self, column: str) -> int:
        declared = _DENSE.fullmatch(self.types.get(column, ""))
        if declared and declared[1]:
            return int(declared[1])
        return self.sample.width(self.columns.index(column)) if self.fields(column) else 0

    def bit_columns(self) -> dict[str, int]:
        """Those that are declared as a byte of bits or more, or look so, each with its width."""
        if len(self.sample.columns) != len(self.columns):
            return {}
        widths = {self.columns[at]: width for at, width in self.sample.bit_strings().items()}
        if not self.types:
            return widths if self.sample.looks_like_bits() else {}
        return {name: n for name, n in widths.items() if _BITS.fullmatch(self.types.get(name, ""))}

    def is_sparse(self) -> bool:
        declared = any(kind.startswith("sparsevec") for kind in self.types.values())
        return declared if self.types else self.sample.is_sparse()


class Dump:
    def __init__(self, data: Source, start: int, options: ReadOptions) -> None:
        self._data, self._options = data, options
        self._lines = numbered_lines(data.open(start), 1)
        self._statements = statements(self._lines)
        self._block: Iterator[Line] = iter(())
        self._awaited: dict[TableName, dict[str, str]] = {}
        self.has_inserts = False

    def __iter__(self) -> "Dump":
        return self

    def __next__(self) -> DumpedTable:
        for _ in self._block:
            pass
        for number, raw in self._statements:
            self.has_inserts |= raw[:11].upper() == b"INSERT INTO"
            if not raw[:6].upper().startswith((b"COPY", b"CREATE")):
                continue
            statement = raw.decode(errors="replace")
            if created := created_table(statement):
                if not re.search(r"\)\s*+PARTITION BY ", statement):  # its parts have the rows
                    self._awaited[created[0]] = created[1]
            elif copied := copied_table(statement):
                name, columns, copy_options = copied
                if copy_options:
                    problem = f"COPY with options ({show(copy_options)}) is not pg_dump's"
                    raise self._data.error(f"{problem}; save the rows alone", f"line {number}")
                if table := self._table(name, columns, number):
                    return table
        raise StopIteration

    def awaited_vectors(self) -> Iterator[tuple[TableName, str]]:
        """The vector columns of the tables that were declared, and whose rows have not come."""
        for table, types in self._awaited.items():
            yield from ((table, name) for name, kind in types.items() if _DENSE.fullmatch(kind))

    def _table(self, name: TableName, columns: list[str], number: int) -> DumpedTable | None:
        types, self._block = self._awaited.pop(name, {}), self._rows(number)
        may_have_vectors = not types or any(map(_DENSE.fullmatch, types.values()))
        head, seen = bytearray(), False
        for _, line in self._block:
            head += line
            seen = seen or not may_have_vectors or bool(_A_VECTOR.search(line))
            if len(head) > (_SAMPLE_BYTES if seen else _LONGEST_SAMPLE):
                break
        if not head:
            return None
        sample = CopySample(text := bytes(head) + b"\n" * (not head.endswith(b"\n")))
        names = columns or list(types) or numbered_names(len(sample.columns))
        first = enumerate((line[0] for line in re.finditer(rb"[^\n]*+\n", text)), number + 1)
        return DumpedTable(name, names, types, sample, chain(first, self._block))

    def _rows(self, copy_line: int) -> Iterator[Line]:
        for line in self._lines:
            if line[1] in _LAST_LINES:
                return
            yield line
        problem = f"the COPY on line {copy_line} has no end mark; the dump is cut short"
        if not self._options.ignore_count:
            raise self._data.error(f"{problem}. --ignore-count reads the rows that are there")
        self._data.notes.warn(problem)
