"""Cutting each column into blocks of about one size, as the batches pass."""

from collections.abc import Mapping
from typing import IO, Any

from xxhash import xxh3_128_digest

from vecconv.core.arrow_compaction import Compacted
from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import Schema
from vecconv.core.column import ArrowColumn, Column, to_arrow, values_of
from vecconv.core.errors import VecconvError, show
from vecconv.core.notes import Notes
from vecconv.formats.vecl.columns.arrow_messages import ArrowDecoder, block_messages, schema_message
from vecconv.formats.vecl.columns.header import (
    ENTRY,
    MAX_BLOCK_ROWS,
    MAX_HEADER_BYTES,
    ColumnPlace,
    header_bytes,
)
from vecconv.formats.vecl.columns.json_values import json_line
from vecconv.formats.vecl.layout import Section, sealed

_BLOCK_BYTES, _LEAST_BLOCK_BYTES = 64 << 10, 1 << 10
_WAITING_BYTES = 4 << 20
"""For the unfinished blocks of all the columns: a table with very many has smaller blocks."""
_MOST_WAITING_ARRAYS = 64


class ColumnsWriter:
    def __init__(self, file: IO[bytes], schema: Schema, notes: Notes) -> None:
        self._file, self._schema, self._notes = file, schema, notes
        share = _WAITING_BYTES // (len(schema.columns) or 1)
        block_bytes = max(_LEAST_BLOCK_BYTES, min(_BLOCK_BYTES, share))
        self._columns: list[_Blocks] = [
            _ArrowBlocks(name, file, block_bytes, notes).of_type(schema.column_types[name])
            if name in schema.column_types
            else _JsonBlocks(name, file, block_bytes, notes)
            for name in schema.columns
        ]

    def add(self, columns: Mapping[str, Column]) -> None:
        for blocks in self._columns:
            blocks.add(columns[blocks.name])

    def finish(self) -> None:
        for blocks in self._columns:
            blocks.flush()
        header = header_bytes(self._schema, [blocks.write_index() for blocks in self._columns])
        if len(header) > MAX_HEADER_BYTES:
            limit = f"{MAX_HEADER_BYTES:,} bytes of columns' names and types"
            raise self._notes.error(f"vecl holds at most {limit}; choose with --keep")
        self._file.write(header)


class _Blocks:
    arrow_schema: bytes | None = None

    def __init__(self, name: str, file: IO[bytes], block_bytes: int, notes: Notes) -> None:
        self.name, self._file, self._block_bytes, self._notes = name, file, block_bytes, notes
        self._index, self._dictionaries = bytearray(), {xxh3_128_digest(b""): Section(0, 0)}
        self._waiting: list[Any] = []
        self._waiting_rows = self._waiting_bytes = self._written_rows = 0

    def add(self, column: Column) -> None:
        raise NotImplementedError

    def _encoded(self, waiting: list[Any]) -> tuple[bytes, bytes]:
        """The dictionaries and the rows of a block."""
        raise NotImplementedError

    def flush(self) -> None:
        if not self._waiting:
            return
        dictionaries, rows = self._encoded(self._waiting)
        if (digest := xxh3_128_digest(dictionaries)) not in self._dictionaries:
            self._dictionaries[digest] = self._write(sealed(dictionaries))
        self._written_rows += self._waiting_rows
        place = self._write(sealed(rows))
        self._index += ENTRY.pack(self._written_rows, *place, *self._dictionaries[digest])
        self._waiting, self._waiting_rows, self._waiting_bytes = [], 0, 0

    def write_index(self) -> ColumnPlace:
        offset, size = self._write(self._index)
        return ColumnPlace(self.name, offset, size // ENTRY.size, self.arrow_schema)

    def _hold(self, piece: Any, rows: int, size: int) -> None:
        is_full = self._waiting_bytes + size > self._block_bytes
        if is_full or self._waiting_rows + rows > MAX_BLOCK_ROWS:
            self.flush()
        self._waiting.append(piece)
        self._waiting_rows += rows
        self._waiting_bytes += size

    def _write(self, data: bytes | bytearray) -> Section:
        return Section(self._file.tell(), self._file.write(data))

    def _warn(self, change: str) -> None:
        self._notes.warn(f"in the column {show(self.name)}, {change}")

    def _refusal(self, why: str) -> VecconvError:
        problem = f"vecl cannot hold the column {show(self.name)} ({why}); choose with --keep"
        return self._notes.error(problem)


class _JsonBlocks(_Blocks):
    def add(self, column: Column) -> None:
        try:
            for value in values_of(column):
                # This copies the line: orjson's own bytes keep a buffer of a KiB or more.
                line = json_line(value, self._warn) + b"\n"
                self._hold(line, 1, len(line))
        except RecursionError:
            raise self._refusal("a value is nested too deeply") from None

    def _encoded(self, waiting: list[Any]) -> tuple[bytes, bytes]:
        return b"", b"".join(waiting)


class _ArrowBlocks(_Blocks):
    _step = 1024
    """How many rows should fill a block, going by the last that were seen."""

    def of_type(self, kind: Any) -> "_ArrowBlocks":
        self._type, self.arrow_schema = kind, schema_message(kind)
        try:
            stored = ArrowDecoder(self.arrow_schema).type
        except ValueError as error:
            raise self._refusal(show(str(error), 200)) from None
        if stored != kind:
            self._warn(f"{kind} will be read as {stored}, as it is not one of Arrow's own types")
        return self

    def add(self, column: Column) -> None:
        try:
            if not isinstance(column, ArrowColumn) or column.type != self._type:
                column = ArrowColumn(to_arrow(column, self._type))
            for chunk in column.chunks:
                self._add_array(chunk)
        except (pyarrow().ArrowException, OverflowError, UnicodeError) as error:
            raise self._refusal(show(str(error), 200)) from None

    def _add_array(self, array: Any) -> None:
        while len(array):
            piece = Compacted(array.slice(0, self._step))
            rows = len(piece.array)
            fitting = rows * self._block_bytes // max(piece.size, 1)
            self._step = max(1, min(fitting, 4 * self._step, MAX_BLOCK_ROWS))
            if piece.size > 2 * self._block_bytes and rows > 1:
                continue
            self._hold(piece.array, rows, piece.size)
            array = array.slice(rows)
            if piece.has_dictionary:  # joining would merge dictionaries, and may overflow them
                self.flush()
            elif len(self._waiting) >= _MOST_WAITING_ARRAYS:
                self._waiting = [pyarrow().concat_arrays(self._waiting)]

    def _encoded(self, waiting: list[Any]) -> tuple[bytes, bytes]:
        return block_messages(waiting[0] if len(waiting) == 1 else pyarrow().concat_arrays(waiting))
