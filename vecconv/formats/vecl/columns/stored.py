"""A column left on disk, which reads a block when one of its rows is asked for."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from vecconv.core.batch import Array
from vecconv.core.column import ArrowColumn, Column, concat, nulls, take, values_of
from vecconv.core.errors import show
from vecconv.formats.vecl.blocks import Bytes
from vecconv.formats.vecl.columns.arrow_messages import ArrowDecoder
from vecconv.formats.vecl.columns.header import ENTRY, MAX_BLOCK_ROWS, ColumnEntry, ColumnPlace
from vecconv.formats.vecl.columns.json_values import values_in
from vecconv.formats.vecl.layout import Section, checksum, damaged


class StoredColumn(Sequence[Any]):
    def __init__(self, file: Bytes, section: Section, place: ColumnPlace, rows: int) -> None:
        self._file, self._section, self._place, self._rows = file, section, place, rows
        self._index: bytes | None = None
        # The last of each that was read. They are replaced whole, so threads need no lock.
        self._block: tuple[range, Any] = range(0), None
        self._dictionaries = Section(0, 0), memoryview(b"")

    def __len__(self) -> int:
        return self._rows

    def __getitem__(self, index: Any) -> Any:
        rows = range(self._rows)[index]
        if isinstance(rows, int):
            return self._values(self._within_block(rows, rows + 1))[0]
        if not rows:
            with self._checking():
                return nulls(0, self._decoder and self._decoder.type)
        if rows.step == 1:
            return concat(list(self._pieces(rows.start, rows.stop)))
        if rows.step < 0:
            return take(self[rows[-1] : rows[0] + 1 : -rows.step], slice(None, None, -1))
        pieces = []
        while rows:
            pieces.append(self._within_block(rows.start, rows.stop)[:: rows.step])
            rows = rows[len(pieces[-1]) :]
        return concat(pieces)

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(map(self._values, self._pieces(0, self._rows)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | ArrowColumn | StoredColumn) and list(self) == list(other)

    def __reduce__(self) -> tuple[Any, ...]:
        return concat, ([self[:]],)

    def __repr__(self) -> str:
        return f"<column of {self._rows} on disk>"

    def load_index(self) -> Array:
        """The index, with a row for each `ColumnEntry`. It stays in memory from now on."""
        self._index = self._read_index(0, self._place.blocks)
        return np.frombuffer(self._index, "<u8").reshape(-1, len(ColumnEntry._fields))

    def _values(self, piece: Column) -> list[Any]:
        try:
            return values_of(piece)
        except ValueError as error:  # valid Arrow, such as a struct with one name twice
            problem = f"Python cannot hold its values ({show(str(error), 200)})"
            raise self._file.source.error(problem, f"column {show(self._place.name)}") from None

    def _pieces(self, start: int, stop: int) -> Iterator[Column]:
        while start < stop:
            yield (piece := self._within_block(start, stop))
            start += len(piece)

    def _within_block(self, start: int, stop: int) -> Column:
        """The rows from `start` to `stop`, or to the end of the block that has the first."""
        with self._checking(start):
            rows, content = self._block
            if start not in rows:
                rows, content = self._block = self._read_block(start)
            part = content[start - rows.start : min(stop, rows.stop) - rows.start]
            # JSON is parsed anew each time, so that a caller may change what it was given.
            return ArrowColumn(part) if self._decoder else values_in(part)

    def _read_block(self, row: int) -> tuple[range, Any]:
        blocks = range(self._place.blocks)
        number = bisect_right(blocks, row, key=lambda number: self._entry(number).end_row)
        if number not in blocks:
            raise ValueError("no block has this row")
        entry, first = self._entry(number), self._entry(number - 1).end_row if number else 0
        if entry.end_row > min(self._rows, first + MAX_BLOCK_ROWS):
            raise ValueError("its block has too many rows")
        data = self._unsealed(Section(entry.offset, entry.size))
        if self._decoder:
            content = self._decoder.array(self._dictionaries_of(entry), data)
        else:
            *content, _ = bytes(data).split(b"\n", MAX_BLOCK_ROWS + 1)
        if len(content) != len(rows := range(first, entry.end_row)):
            raise ValueError("its block has other rows than the index says")
        return rows, content

    def _dictionaries_of(self, entry: ColumnEntry) -> memoryview:
        wanted = Section(entry.dictionaries_offset, entry.dictionaries_size)
        if (last := self._dictionaries)[0] != wanted:
            last = self._dictionaries = wanted, self._unsealed(wanted)
        return last[1]

    def _entry(self, number: int) -> ColumnEntry:
        if self._index is None:
            return ColumnEntry(*ENTRY.unpack(self._read_index(number, 1)))
        return ColumnEntry(*ENTRY.unpack_from(self._index, ENTRY.size * number))

    def _read_index(self, first: int, count: int) -> bytes:
        offset = self._section.offset + self._place.index + ENTRY.size * first
        return self._file.read(offset, ENTRY.size * count)

    def _unsealed(self, part: Section) -> memoryview:
        if sum(part) > self._section.size:
            raise ValueError("the index points outside the section")
        data = memoryview(self._file.read(self._section.offset + part.offset, part.size))
        if checksum(data[:-8]) != data[-8:]:
            raise ValueError("its block fails its checksum")
        return data[:-8]

    @cached_property
    def _decoder(self) -> ArrowDecoder | None:
        schema = self._place.arrow_schema
        return None if schema is None else ArrowDecoder(schema)

    @contextmanager
    def _checking(self, row: int | None = None) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            place = f"column {show(self._place.name)}" + ("" if row is None else f", row {row + 1}")
            raise damaged(
                self._file.source, f"unreadable ({show(str(error), 200)})", place
            ) from None
