"""Reading the lines of COPY text that have other columns beside the key and the vector."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from vecconv.cells.bad_rows import skip_or_refuse
from vecconv.cells.keys import decode_key
from vecconv.cells.numbers import keeps_digits
from vecconv.cells.vector_decoder import VectorDecoder
from vecconv.core.batch import Array, Batch, Schema
from vecconv.core.errors import counted, show
from vecconv.core.limits import BATCH_BYTES, MAX_ROW_BYTES
from vecconv.core.options import ReadOptions
from vecconv.core.source import Source
from vecconv.formats.pgvector.bits import parse_bits
from vecconv.formats.pgvector.fields import NULL, cell_of, fields_of, unescaped
from vecconv.formats.pgvector.layout import CopyLayout
from vecconv.formats.support.scanning import BadRow
from vecconv.streams.text import as_transcoded, undecodable

Line = tuple[int, bytes]
"""With its number. One over the limit on a row comes in pieces."""

_CELL_BYTES = 64  # about what Python adds to each


def numbered_lines(stream: BinaryIO, number: int) -> Iterator[Line]:
    while line := stream.readline(MAX_ROW_BYTES + 1):
        yield number, line
        number += line.endswith(b"\n")


@dataclass
class TextRows:
    source: Source
    options: ReadOptions
    layout: CopyLayout
    schema: Schema
    converters: Mapping[int, Callable[[str], Any]] = field(default_factory=dict)
    """For the columns that are not text."""

    def batches(self, lines: Iterable[Line]) -> Iterator[Batch]:
        good, limit = 0, self.options.limit
        for group in self._groups(lines):
            block = self.source.allocate((len(group), self.schema.dim), self.schema.dtype)
            rows: list[list[Any]] = []
            for number, line in group:
                if good == limit:
                    break
                if len(line) > MAX_ROW_BYTES:
                    problem = f"the line is over the limit of {MAX_ROW_BYTES:,} bytes"
                    raise self.source.error(problem, f"line {number}")
                try:
                    if fields := fields_of(line):
                        rows.append(self._row(fields, block[len(rows)]))
                        good += 1
                except BadRow as bad:
                    skip_or_refuse(self.source, self.options, bad.problem, f"line {number}", [good])
            if rows:
                keys, *columns = map(list, zip(*rows, strict=True))
                named = dict(zip(self.layout.other_names, columns, strict=True))
                yield Batch(block[: len(rows)], keys if self.schema.has_keys else None, named)
            if good == limit:
                return

    def _groups(self, lines: Iterable[Line]) -> Iterator[list[Line]]:
        group: list[Line] = []
        size, most_rows = 0, self.source.batch_rows(self.schema)
        for line in lines:
            group.append(line)
            size += len(line[1]) + _CELL_BYTES * len(self.layout.names)
            if len(group) >= most_rows or size >= 2 * BATCH_BYTES:
                yield group
                group, size = [], 0
        if group:
            yield group

    def _row(self, fields: list[bytes], out: Array) -> list[Any]:
        """The key and the other cells. The vector goes to `out`."""
        layout = self.layout
        if len(fields) != len(layout.names):
            raise BadRow(f"expected {counted(len(layout.names), 'column')}, found {len(fields):,}")
        key = layout.key
        try:
            if self.schema.bits:
                parse_bits(fields[layout.vector], out, self.schema.bits)
            else:
                self._decoder.decode_into(cell_of(fields[layout.vector]), out)
            row = [None if key is None else decode_key(cell_of(fields[key]), None, self._as_utf8)]
        except ValueError as error:
            raise BadRow(str(error)) from None
        for at in layout.others:
            convert = self.converters.get(at, str)
            row.append(None if fields[at] == NULL else convert(self._text(fields[at])))
        return row

    def _text(self, field: bytes) -> str:
        try:
            return unescaped(field).decode("utf-8", self._as_utf8.encoding_errors)
        except UnicodeError as error:
            raise BadRow(f"the cell {show(field)} is {undecodable(error, self.options)}") from None

    def __post_init__(self) -> None:
        self._as_utf8, exact = as_transcoded(self.options), keeps_digits(self.options)
        self._decoder = VectorDecoder("", self.schema.dim, self.schema.dtype, exact=exact)
