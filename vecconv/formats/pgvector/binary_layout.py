"""Finding the vector among the fields of binary COPY, which names neither columns nor types."""

import io
import struct
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from vecconv.core.errors import listed
from vecconv.core.limits import MAX_ROW_BYTES
from vecconv.core.options import ReadOptions
from vecconv.core.source import Source
from vecconv.formats.pgvector.binary_rows import Fields, read_row, vector_width
from vecconv.formats.pgvector.bits import bit_width
from vecconv.formats.pgvector.copy_format import SPARSEVEC
from vecconv.formats.pgvector.layout import CopyLayout, layout_around, numbered_names, vector_place
from vecconv.formats.support.scanning import BadRow
from vecconv.roles.fields import Kind

_MOST_ROWS = 200


def find_layout(source: Source, options: ReadOptions, start: int) -> CopyLayout:
    columns = _first_columns(source, start)
    names = numbered_names(len(columns) or 1)
    found = _columns_of(vector_width, columns, names)
    bits = _columns_of(bit_width, columns, names)
    if options.vector in bits or not found:
        found += bits
    if not found and any(fields and all(map(_is_sparse, fields)) for fields in columns):
        raise source.error(SPARSEVEC)
    # With none found, reading the last column says what is wrong with it.
    kinds = {names.index(name): Kind.FLOATS for name in found or names[-1:]}
    vector = vector_place(names, kinds, options, source.notes)
    # With no types to go by, only the first column is the key unasked.
    asked = replace(options, key="") if options.key is None and not vector else options
    cells = {at: [b""] for at in range(len(names))}
    layout = layout_around(vector, names, cells, asked, source.notes, key_leads=vector > 0)
    layout = replace(layout, is_bits=names[vector] in bits)
    if found and layout.others and options.kept_columns is None:
        raise source.error(
            f"binary COPY does not say what types its columns have, so {listed(layout.other_names)}"
            " cannot be read; export in COPY's text format, or leave them out with --keep ''"
        )
    return layout


def _columns_of(
    width: Callable[[bytes], int], columns: list[list[bytes]], names: list[str]
) -> list[str]:
    """The names of those in which most fields have a width."""
    counts = ((sum(map(bool, map(width, fields))), len(fields)) for fields in columns)
    return [names[at] for at, (some, count) in enumerate(counts) if 2 * some >= count > 0]


def _is_sparse(field: bytes) -> bool:
    """A sparsevec starts with its width, its count of values and a zero, in four bytes each."""
    width, count = int.from_bytes(field[:4]), int.from_bytes(field[4:8])
    return width > 0 and field[8:12] == bytes(4) and len(field) == 12 + 8 * count


def _has_vector(fields: Fields) -> bool:
    """Bits do not count beside a NULL, which may be a vector of floats."""
    given = [field for field in fields if field is not None]
    return any(map(vector_width, given)) or (given == fields and any(map(bit_width, given)))


def _first_columns(source: Source, start: int) -> list[list[bytes]]:
    """The fields that are not NULL, of the first rows that have a vector or else of any."""
    size = 1 << 16
    while True:
        head = source.peek(min(start, MAX_ROW_BYTES) + size)
        rows: list[Fields] = []
        with_vectors: list[Fields] = []
        read = io.BytesIO(head[start:]).read
        with suppress(BadRow, EOFError, struct.error):  # reading proper names these
            while len(with_vectors) < _MOST_ROWS and (
                row := read_row(read, len(rows[0]) if rows else None)
            ):
                if len(rows) < _MOST_ROWS:
                    rows.append(row[0])
                if _has_vector(row[0]):
                    with_vectors.append(row[0])
        if len(with_vectors) >= 3 or len(head) < start + size or size > MAX_ROW_BYTES:
            columns = zip(*(with_vectors or rows), strict=True)
            return [[field for field in column if field is not None] for column in columns]
        size *= 4
